"""What a fit is given beside the coreset, and what it returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.grid import Grid
from napari_clusterseg.kernels.fuzzy import RUN, add_weighted, masses_of, partition_sums
from napari_clusterseg.methods.components import Components, strongest
from napari_clusterseg.progress import Tick


@dataclass(frozen=True)
class FitContext:
    """What a method's `fit` is given beside the coreset: its seed, its progress, and the images."""

    seed: tuple[int, ...]
    tick: Tick
    grids: Callable[[int, int], list[Grid]]
    """Representative tiles, for a window's radius and a number of classes."""
    locate: Callable[[Array], Array]
    """Points in the coreset's space, from rows in the image's own units."""

    def random(self, *stream: int) -> np.random.Generator:
        """A generator that depends on the seed and `stream` alone."""
        return np.random.default_rng([*self.seed, *stream])

    def iterate(self, most: int) -> Iterator[int]:
        """Count up to `most`, and report progress. Most fits settle long before, so the
        fraction rises quickly at first."""
        for iteration in range(most):
            self.tick(iteration / (iteration + 20))
            yield iteration


class Iteration(NamedTuple):
    """The components after one iteration, and the objective that they reached."""

    components: Components
    objective: float


@dataclass(frozen=True)
class FitResult:
    """The last of `iterations` is the result."""

    iterations: list[Iteration]
    converged: bool
    scores: dict[str, float] = field(default_factory=dict)
    curve: dict[int, float] = field(default_factory=dict)
    """The silhouette by k, if the method chose its own k by that."""
    notes: tuple[str, ...] = ()
    chose_count: bool = False
    """Whether `n_clusters` was only a start, so that fewer classes are no surprise."""
    masses: Array | None = None
    """The pixels that each component wins, if the fit knows them already or alone can tell."""


def weighted_sums(block: Array, weights: Array, memberships: Array, exponent: float = 1.0) -> Array:
    """For each row of `memberships`: the weighted sum of each feature, and last of the weights."""
    sums = np.zeros((len(memberships), len(block) + 1))
    add_weighted(block, weights, memberships, exponent, np.empty(RUN, np.float32), sums)
    return sums


def means_from(sums: Array, before: Array) -> Array:
    """The means that `weighted_sums` give. A component with no weight stays where it was."""
    return np.divide(sums[:, :-1], sums[:, -1:], out=before.copy(), where=sums[:, -1:] > 0)


def partition_scores(parts: Iterable[tuple[Array, Array]], total: float) -> dict[str, float]:
    """The partition coefficient and entropy of blocks of memberships, each with its weights."""
    squares, entropy = np.sum([partition_sums(*part) for part in parts], axis=0) / total
    return {"partition_coefficient": float(squares), "partition_entropy": float(entropy)}


def field_fit(
    iterations: list[Iteration], converged: bool, parts: list[tuple[Array, Array]]
) -> FitResult:
    """The fit of a neighbourhood method, from the last memberships and weights of its grids."""
    masses = np.sum([masses_of(strongest(u), weights, len(u)) for u, weights in parts], axis=0)
    return FitResult(iterations, converged, partition_scores(parts, masses.sum()), masses=masses)
