"""Fitting and applying FLICM (Krinidis and Chatzis, 2010), from the fuzzy c-means solution."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.coreset.grid import Grid
from napari_clusterseg.kernels import pool
from napari_clusterseg.kernels.blocks import padded, zeros
from napari_clusterseg.methods.components import FieldComponents, single
from napari_clusterseg.methods.dropped_pixels import report_dropped
from napari_clusterseg.methods.fitting import (
    FitContext,
    FitResult,
    Iteration,
    field_fit,
    means_from,
    weighted_sums,
)
from napari_clusterseg.methods.flicm import FLICM, WindowWidth
from napari_clusterseg.methods.flicm.kernels import update
from napari_clusterseg.methods.fuzzy import Fuzziness, FuzzyCMeans
from napari_clusterseg.methods.fuzzy import engine as fuzzy

_LARGE = 2**19  # Pixels above which the start is fitted on a few points.
_START_POINTS = 4096
_FEW_FEATURES = 3


@dataclass(frozen=True, eq=False)
class LocalCenters(FieldComponents):
    """Frozen centres, and the settings of the updates that label with them."""

    fuzziness: Fuzziness
    window: WindowWidth
    distance: Literal["squared", "absolute"]
    max_iter: Annotated[int, Field(ge=1, le=100_000)]
    tol: float

    @property
    def radius(self) -> int:
        return self.window // 2

    def halo(self, is_volume: bool) -> int:
        return self.radius * (6 if is_volume else 12)

    def solve(self, grid: Grid, corner: tuple[int, ...]) -> Array:
        field = MembershipField(grid, self)
        for _ in range(self.max_iter):
            if field.update(self.centers)[0] <= self.tol:
                break
        return field.memberships


COMPONENTS = LocalCenters


def _coupling(distances: Array) -> Array:
    couplings: Array = 1 / (1 + distances)
    return couplings


class MembershipField:
    """The memberships of one grid, from one update to the next."""

    def __init__(self, grid: Grid, start: LocalCenters) -> None:
        count = len(start)
        self.grid, self._settings = grid, start
        self.memberships: Array = grid.planes(count)
        self._costs, self._spans = zeros(count + 1, grid.longest_span), grid.spans()
        # A voxel's many neighbours would over-smooth, so together they weigh what a pixel's do.
        across = np.arange(-start.radius, start.radius + 1)
        flat = _coupling(np.hypot(across[:, None], across)).sum() - 1
        window = grid.window(_coupling, flat if grid.is_volume else None)
        stretch = 6 * int(window[0].max(initial=0)) + 2 * grid.longest_span
        self._penalties = zeros(count, padded(min(stretch, len(grid.keep))))
        self._window = (window[0], 0 * window[1], *window[2:])
        self.update(start.centers)  # With no coupling, this gives the fuzzy c-means memberships.
        self._window = window

    def update(self, centers: Array, weights: Array | None = None) -> tuple[float, float]:
        """Update the memberships. Returns the largest change and, given weights, the objective."""
        grid, settings = self.grid, self._settings
        return update(
            grid.block,
            (0,) * len(grid.block) if len(grid.block) <= _FEW_FEATURES else (),
            grid.keep,
            weights,
            self._spans,
            self._window,
            single(centers),
            None if settings.fuzziness == 2 else settings.fuzziness,
            None if settings.distance == "squared" else True,
            self.memberships,
            self._penalties,
            self._costs,
        )


def fit(method: FLICM, coreset: Coreset, context: FitContext) -> FitResult:
    """Fit FLICM. Its updates don't minimise its objective, so it stops on the memberships."""
    start = FuzzyCMeans(n_clusters=method.n_clusters, fuzziness=method.fuzziness)
    few = coreset.thin(_START_POINTS) if coreset.total > _LARGE else coreset
    centers = fuzzy.fit(start, few, context).iterations[-1].components.centers
    components = LocalCenters(centers, **method.model_dump(exclude={"n_clusters"}))
    fields = list(
        pool.each(
            lambda grid: MembershipField(grid, components),
            context.grids(components.radius, method.n_clusters),
        )
    )
    unit = coreset.scaler.unit ** (2 if method.distance == "squared" else 1)

    def iterate(field: MembershipField) -> tuple[float, float, Array]:
        grid = field.grid
        change, objective = field.update(centers, grid.weights)
        return (
            change,
            objective,
            weighted_sums(grid.block, grid.weights, field.memberships, method.fuzziness),
        )

    iterations, converged = [], False
    cost = 4 * fields[0].memberships.size  # An update goes over them about four times.
    for _ in context.iterate(method.max_iter):
        changes, objectives, sums = zip(*pool.each(iterate, fields, cost=cost), strict=True)
        centers = means_from(np.sum(sums, axis=0), centers)
        iterations.append(Iteration(replace(components, centers=centers), sum(objectives) * unit))
        if converged := max(changes) <= method.tol:
            break
    parts = [(field.memberships, field.grid.weights) for field in fields]
    return report_dropped(field_fit(iterations, converged, parts), coreset)
