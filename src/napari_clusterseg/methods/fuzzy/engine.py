"""Fitting fuzzy c-means (Bezdek, 1981), from the k-means solution."""

from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES, zeros
from napari_clusterseg.kernels.distances import squared_distance
from napari_clusterseg.kernels.fuzzy import costs_to_shares
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import get, put, total
from napari_clusterseg.kernels.powers import power
from napari_clusterseg.methods.components import NO_WEIGHTS, SoftComponents, single
from napari_clusterseg.methods.fitting import (
    Fit,
    Iteration,
    Run,
    means_from,
    partition_scores,
    weighted_sums,
)
from napari_clusterseg.methods.fuzzy import Fuzziness, FuzzyCMeans
from napari_clusterseg.methods.kmeans.engine import best_centers
from napari_clusterseg.pixels.summary import Summary


@dataclass(frozen=True, eq=False)
class FuzzyCenters(SoftComponents):
    """The largest membership is always that of the nearest centre."""

    fuzziness: Fuzziness

    def share(self, block: Array, size: int, out: Array) -> None:
        self.update(block, size, out)

    def update(self, block: Array, size: int, out: Array, weights: Array = NO_WEIGHTS) -> float:
        """Write the memberships, and return their objective if there are `weights`."""
        costs = zeros(len(self), LANES)
        return _memberships(block, size, weights, single(self.centers), self.fuzziness, costs, out)


COMPONENTS = FuzzyCenters


def fit(method: FuzzyCMeans, summary: Summary, run: Run) -> Fit:
    """Fit fuzzy c-means."""
    block, weights = summary.block, summary.block_weights
    centers = best_centers(summary, method.n_clusters, run)
    shares = zeros(len(centers), block.shape[1])
    iterations, converged = [], False
    for _ in run.iterate(method.max_iter):
        components = FuzzyCenters(centers, method.fuzziness)
        objective = components.update(block, summary.size, shares, weights)
        iterations.append(Iteration(components, objective * summary.space.unit**2))
        centers = means_from(weighted_sums(block, weights, shares, method.fuzziness), centers)
        if converged := bool(np.abs(centers - components.centers).max() <= method.tol):
            break
    return Fit(iterations, converged, partition_scores([(shares, weights)], summary.total))


@kernel
def _memberships(
    block: Array,
    size: int,
    weights: Array,
    centers: Array,
    fuzziness: float,
    costs: Array,
    out: Array,
) -> float:
    objective = 0.0
    for i in range(0, size, LANES):
        for j in range(len(centers)):
            distance = squared_distance(block, i, centers, j)
            put(costs, (j, 0), distance)
            put(out, (j, i), distance)
        factor = costs_to_shares(costs, fuzziness)
        cost = factor * 0.0
        for j in range(len(centers)):
            share = get(costs, (j, 0)) * factor
            if len(weights):
                cost += power(share, fuzziness) * get(out, (j, i))
            put(out, (j, i), share)
        if len(weights):
            objective += total(cost * get(weights, i))
    return objective
