"""The few hundred weighted points that stand for the pixels in affinity propagation."""

from bisect import bisect_left

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.methods.fitting import Run
from napari_clusterseg.methods.kmeans.engine import descend
from napari_clusterseg.methods.kmeans.starts import plus_plus
from napari_clusterseg.pixels.summary import Summary

_MOST_AS_THEY_ARE = 512
_SIZE = 256
_MOST_GRID_FEATURES = 3  # In more dimensions, even a coarse grid has too many cells.
_FINENESSES = 2 ** (np.arange(-12, 116) / 6)
_CROWDED = 1 / 8  # The share of the pixels above which a cell is divided.
_MOST_DIVISIONS = 16


def palette(summary: Summary, run: Run) -> tuple[Array, Array]:
    """Points and their weights: the summary's own if they are few, or else small clusters."""
    if summary.size <= _MOST_AS_THEY_ARE:
        return summary.space.forward(summary.features), summary.weights
    if summary.space.n_features <= _MOST_GRID_FEATURES:
        owners = _cells(summary)
    else:
        start = plus_plus(summary.thin(16 * _SIZE), _SIZE, run.random())
        owners = descend(summary, start, 25, 1e-3, run.tick).owners
    count = int(owners.max()) + 1
    masses = summary.masses(owners, count)
    return summary.means(owners, count)[masses > 0], masses[masses > 0]


def _cells(summary: Summary) -> Array:
    """Each point's cell in the finest grid with at most `_SIZE` filled ones. Unlike k-means, a
    grid hardly changes with the sample, and so neither does the class count.

    Long tails make that grid coarse, so crowded cells are then halved along every axis.
    """
    block = summary.block[:, : summary.size].astype(np.float64)
    mix = np.sqrt([2, 3, 5])[: len(block), None]  # Unlike cells get unlike keys.

    def keys(fineness: Array) -> Array:
        cells: Array = (np.floor(block * fineness + 0.5) * mix).sum(axis=0) + fineness * np.pi
        return cells

    too_fine = bisect_left(_FINENESSES, True, key=lambda each: len(np.unique(keys(each))) > _SIZE)
    fineness = np.full(summary.size, _FINENESSES[max(too_fine - 1, 0)])
    for _ in range(_MOST_DIVISIONS):
        _, owners, sizes = np.unique(keys(fineness), return_inverse=True, return_counts=True)
        crowded = (summary.masses(owners, len(sizes)) > _CROWDED * summary.total) & (sizes > 1)
        if not crowded.any() or len(sizes) > _MOST_AS_THEY_ARE:
            break
        fineness[crowded[owners]] *= 2
    return owners
