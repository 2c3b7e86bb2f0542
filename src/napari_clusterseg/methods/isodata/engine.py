"""Fitting ISODATA (Ball and Hall, 1965): k-means, with a change of classes between its runs."""

from dataclasses import dataclass, replace

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.methods.components import Components
from napari_clusterseg.methods.dropped_pixels import report_dropped
from napari_clusterseg.methods.fitting import FitContext, FitResult, Iteration
from napari_clusterseg.methods.isodata import ISODATA
from napari_clusterseg.methods.isodata.projection import Projection
from napari_clusterseg.methods.kmeans.engine import (
    along_leading_axes,
    best_centers,
    inertia,
    run_lloyd,
)

COMPONENTS = Components

_MOST_FEATURES = 512
_LEAST_AXES = 64
_POINTS = 6144  # Enough to see the shapes of classes.
_WIDEST_STEP = 0.1  # Levels further apart than this share of the spread are classes themselves.


def fit(method: ISODATA, coreset: Coreset, context: FitContext) -> FitResult:
    """Fit ISODATA. Very many features are first reduced to as many axes as there can be classes."""
    n_axes = max(method.max_clusters, method.n_clusters, _LEAST_AXES)
    if coreset.scaler.n_features <= max(_MOST_FEATURES, 2 * n_axes):
        result, dropped = _split_and_merge(method, coreset, context)
        return report_dropped(result, coreset, dropped)
    reduced, axes = along_leading_axes(coreset, n_axes)
    result, dropped = _split_and_merge(method, reduced, context)
    last, reduced_inertia = result.iterations[-1]
    centers = coreset.means(last.winners(reduced), len(last))
    centers = centers[~np.isnan(centers[:, 0])]
    whole, unit = inertia(coreset, centers), coreset.scaler.unit**2
    iterations = [
        Iteration(Components(each.centers @ axes), (value + whole - reduced_inertia) * unit)
        for each, value in result.iterations[:-1]
    ]
    iterations.append(Iteration(Components(centers), whole * unit))
    result = replace(result, iterations=iterations, scores={"inertia": whole * unit})
    return report_dropped(result, coreset, dropped)


def _split_and_merge(
    method: ISODATA, coreset: Coreset, context: FitContext
) -> tuple[FitResult, float]:
    """The fit, and the share of the pixels that it dropped. It has settled when no class changes,
    or the changes go round in a circle."""
    few = coreset.thin(_POINTS)
    spread = Projection.of(few.points, few.weights).deviation
    rules = _Rules(method, few, spread, np.minimum(coreset.quantisation, _WIDEST_STEP * spread))
    centers = best_centers(coreset, method.n_clusters, context)
    iterations: list[Iteration] = []
    converged, dropped = False, 0.0
    for _ in context.iterate(method.max_iter):
        while True:
            run = run_lloyd(coreset, centers, 100, 1e-4)
            shares = coreset.masses(run.assignments, len(centers)) / coreset.total
            centers = coreset.means(run.assignments, len(centers))
            small = (shares < min(method.min_share, shares.max())) | (shares == 0)
            if not small.any():
                break
            centers, dropped = centers[~small], max(dropped, float(shares[small].sum()))
        objective = inertia(coreset, run.iterates[-1]) * coreset.scaler.unit**2
        repeats = any(
            len(before) == len(centers) and np.isclose(value, objective, rtol=1e-3, atol=0)
            for before, value in iterations
        )
        iterations.append(Iteration(Components(centers), objective))
        changed = None if repeats else rules.change(centers)
        if changed is None:
            converged = True
            break
        centers = changed
    return FitResult(iterations, converged, {"inertia": objective}, chose_count=True), dropped


@dataclass(frozen=True)
class _Rules:
    method: ISODATA
    coreset: Coreset
    spread: float
    quantisation: Array

    def change(self, centers: Array) -> Array | None:
        """The centres after splitting or, if no class needs that, merging. None if neither."""
        assignments = Components(centers).winners(self.coreset)
        room, parts = self.method.max_clusters - len(centers), []
        for label, center in enumerate(centers):
            halves = self._halves(assignments == label) if room > 0 else None
            room -= halves is not None
            parts += halves or [center]
        return np.array(parts) if len(parts) > len(centers) else self._merged(centers, assignments)

    def _halves(self, members: Array) -> list[Array] | None:
        """The two centres that these points should be split into, if they should."""
        coreset, method = self.coreset, self.method
        if members.sum() < 2:
            return None
        projection = Projection.of(coreset.points[members], coreset.weights[members])
        thresholds = (
            [projection.gap(coreset.twins[members], self.quantisation)]
            if method.follow_gaps
            else []
        )
        thresholds += [0.0] if projection.deviation > method.split_deviation * self.spread else []
        for halves in (
            projection.halves(threshold) for threshold in thresholds if threshold is not None
        ):
            if (
                len(halves) == 2
                and min(mass for _, mass in halves) >= method.min_share * coreset.total
            ):
                return [center for center, _ in halves]
        return None

    def _merged(self, centers: Array, assignments: Array) -> Array | None:
        masses = self.coreset.masses(assignments, len(centers)) + 1e-9
        distances = np.array([np.linalg.norm(centers - center, axis=1) for center in centers])
        close = np.argwhere(np.triu(distances < self.method.merge_distance * self.spread, 1))
        free, merged = np.ones(len(centers), bool), []
        for pair in close[np.argsort(distances[*close.T], kind="stable")]:
            if free[pair].all() and self._halves(np.isin(assignments, pair)) is None:
                free[pair] = False
                merged.append(np.average(centers[pair], 0, masses[pair]))
        return np.array([*centers[free], *merged]) if merged else None
