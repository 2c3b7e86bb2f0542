"""Where k-means starts."""

import itertools
import math

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.kernels.distances import nearest_squares
from napari_clusterseg.methods.kmeans.kernels import join_closest, spread_centers

_MOST_CORNER_AXES = 10
_LEAST_MASS = 1e-9  # A class that is empty is joined first.


def plus_plus(
    coreset: Coreset, count: int, random: np.random.Generator, given: Array | None = None
) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007), which adds to any `given` centres."""
    block, weights = coreset.block, coreset.block_weights
    centers = np.empty((count, len(block)), np.float32)
    if given is None:
        first = coreset.cached(plus_plus, coreset.weights.cumsum).searchsorted(
            random.random() * coreset.total
        )
        given = coreset.points[min(int(first), coreset.size - 1)][None]
    centers[: len(given)] = given
    least = np.empty(block.shape[1], np.float32)
    nearest_squares(block, centers[: len(given)], least)
    draws = np.sort(random.random((count, 2 + int(math.log(count)))), axis=1)
    spread_centers(block, weights, draws, len(given), count, least, centers)
    return centers


def joined(centers: Array, masses: Array, count: int) -> Array:
    """`count` centres from more, by joining the classes that are closest for their weight."""
    centers, masses = centers.copy(), masses.clip(_LEAST_MASS)
    join_closest(centers, masses, len(centers) - count, np.empty((len(centers), len(centers))))
    kept: Array = centers[masses > 0]
    return kept


def at_random(coreset: Coreset, count: int, random: np.random.Generator) -> Array:
    """The values of pixels drawn at random."""
    return coreset.points[
        random.choice(coreset.size, count, False, coreset.weights / coreset.total)
    ]


def corners(coreset: Coreset, count: int, random: np.random.Generator) -> Array:
    """The corners of the bounding box, each the farthest from those before it."""
    low, high = coreset.points.min(axis=0), coreset.points.max(axis=0)
    # With many features, the narrowest ones go up and down together.
    axis = np.minimum(np.argsort(np.argsort(low - high, kind="stable")), _MOST_CORNER_AXES - 1)
    flags = np.array(list(itertools.product([False, True], repeat=axis.max() + 1)))
    box = np.where(flags[:, axis], high, low).astype(np.float64)
    chosen, least = [0], np.full(len(box), np.inf)
    while len(chosen) < count:
        least = np.minimum(least, ((box - box[chosen[-1]]) ** 2).sum(axis=1))
        if not least.any():
            break
        chosen.append(int(least.argmax()))
    return plus_plus(coreset, count, random, box[chosen])
