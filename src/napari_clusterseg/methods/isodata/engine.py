"""Fitting ISODATA (Ball and Hall, 1965): k-means, with a change of classes between its runs."""

from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.methods.components import Components
from napari_clusterseg.methods.fitting import Fit, Iteration, Run
from napari_clusterseg.methods.isodata import ISODATA
from napari_clusterseg.methods.isodata.shape import Profile
from napari_clusterseg.methods.kmeans.engine import best_centers, descend
from napari_clusterseg.methods.strays import report_dropped
from napari_clusterseg.pixels.summary import Summary

COMPONENTS = Components

_POINTS = 6144  # Enough to see the shapes of classes.
_WIDEST_STEP = 0.1  # Levels further apart than this share of the spread are classes themselves.


def fit(method: ISODATA, summary: Summary, run: Run) -> Fit:
    """Fit ISODATA. It has settled when no class changes, or the changes go round in a circle."""
    few = summary.thin(_POINTS)
    spread = Profile.of(few.points, few.weights).deviation
    rules = _Rules(method, few, spread, np.minimum(summary.steps, _WIDEST_STEP * spread))
    centers = best_centers(summary, method.n_clusters, run)
    iterations: list[Iteration] = []
    converged, dropped = False, 0.0
    for _ in run.iterate(method.max_iter):
        while True:
            descent = descend(summary, centers, 100, 1e-4)
            shares = summary.masses(descent.owners, len(centers)) / summary.total
            centers = summary.means(descent.owners, len(centers))
            small = (shares < min(method.min_share, shares.max())) | (shares == 0)
            if not small.any():
                break
            centers, dropped = centers[~small], max(dropped, float(shares[small].sum()))
        inertia = descent.inertias[-1] * summary.space.unit**2
        repeats = any(
            len(before) == len(centers) and np.isclose(value, inertia, rtol=1e-3, atol=0)
            for before, value in iterations
        )
        iterations.append(Iteration(Components(centers), inertia))
        changed = None if repeats else rules.change(centers)
        if changed is None:
            converged = True
            break
        centers = changed
    result = Fit(iterations, converged, {"inertia": inertia}, chose_count=True)
    return report_dropped(result, summary, dropped)


@dataclass(frozen=True)
class _Rules:
    method: ISODATA
    summary: Summary
    spread: float
    steps: Array

    def change(self, centers: Array) -> Array | None:
        """The centres after splitting or, if no class needs that, merging. None if neither."""
        owners = Components(centers).winners(self.summary)
        room, parts = self.method.max_clusters - len(centers), []
        for label, center in enumerate(centers):
            halves = self._halves(owners == label) if room > 0 else None
            room -= halves is not None
            parts += halves or [center]
        return np.array(parts) if len(parts) > len(centers) else self._merged(centers, owners)

    def _halves(self, members: Array) -> list[Array] | None:
        """The two centres that these points should be split into, if they should."""
        summary, method = self.summary, self.method
        if members.sum() < 2:
            return None
        profile = Profile.of(summary.points[members], summary.weights[members])
        cuts = [profile.gap(summary.twins[members], self.steps)] if method.follow_gaps else []
        cuts += [0.0] if profile.deviation > method.split_deviation * self.spread else []
        for halves in (profile.halves(cut) for cut in cuts if cut is not None):
            if (
                len(halves) == 2
                and min(mass for _, mass in halves) >= method.min_share * summary.total
            ):
                return [center for center, _ in halves]
        return None

    def _merged(self, centers: Array, owners: Array) -> Array | None:
        masses = self.summary.masses(owners, len(centers)) + 1e-9
        distances = np.array([np.linalg.norm(centers - center, axis=1) for center in centers])
        close = np.argwhere(np.triu(distances < self.method.merge_distance * self.spread, 1))
        free, merged = np.ones(len(centers), bool), []
        for pair in close[np.argsort(distances[*close.T], kind="stable")]:
            if free[pair].all() and self._halves(np.isin(owners, pair)) is None:
                free[pair] = False
                merged.append(np.average(centers[pair], 0, masses[pair]))
        return np.array([*centers[free], *merged]) if merged else None
