"""The mean field of a Potts prior on one grid."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES, zeros
from napari_clusterseg.kernels.powers import LOG2_E
from napari_clusterseg.methods.components import single, strongest
from napari_clusterseg.methods.markov import kernels
from napari_clusterseg.methods.markov.looks import Looks
from napari_clusterseg.pixels.grid import Grid

_BLUR_PASSES = {False: 6, True: 2}  # Either way, about 40 pixels are pooled.
_POOLED = 12.0  # How many pixels' worth the pooled evidence counts for.
_MOST_SWEEPS = 20
_SETTLED = 0.01


class Field:
    """The memberships of a grid's pixels, and the evidence of their own values."""

    def __init__(self, grid: Grid, count: int, corner: tuple[int, ...]) -> None:
        self.grid = grid
        self.evidence, self.shares = grid.planes(count), grid.planes(count)
        rows, places = grid.rows()
        self._rows = rows[np.lexsort(((places[:, 1:] + corner[:2]) % 2).T)]
        self._offsets, distances = grid.neighbours()
        couplings = 1 / distances
        self._couplings = couplings * (LOG2_E / (2 * couplings.sum() or 1))
        if not grid.reach[2]:  # The sweep expects a neighbour in the row.
            self._offsets, self._couplings = (
                np.append(1, self._offsets),
                np.append(0, self._couplings),
            )
        self._turns = single((np.arange(LANES) + corner[2] + np.arange(2)[:, None] + 1) % 2)
        self._scores = zeros(2, count, LANES)
        self._fixed = zeros(2 * count, grid.width + LANES - grid.width % LANES)

    def observe(self, looks: Looks) -> None:
        """Weigh the pixels' own values."""
        looks.weigh(self.grid.block, len(self.grid.keep), self.evidence)

    def sweep(self, pull: float) -> float:
        """Update the memberships once, and return the largest change. `pull` is that of all of a
        pixel's neighbours together, in nats."""
        return kernels.sweep(
            self.evidence,
            self.grid.keep,
            self._rows,
            self.grid.width,
            self._offsets,
            single(self._couplings * pull),
            self._turns,
            self._scores[0],
            self._fixed,
            self.shares,
        )

    def settle(self, looks: Looks, pull: float) -> Array:
        """The memberships from scratch.

        Sweeps alone would take very long to dissolve a wrong patch, so they start from evidence
        that is pooled over a wide area. A pixel whose own evidence is strong, as on a thin line,
        overrules that at once.
        """
        grid, scores = self.grid, self._scores[0]
        self.observe(looks)
        kernels.bound(self.evidence, grid.keep, _POOLED, self.shares)
        blurred(grid, self.shares, grid.planes(len(self.shares)))
        kernels.mix(self.shares, grid.keep, np.zeros(len(scores), np.float32), scores, self.shares)
        self.shares *= grid.keep
        for _ in range(_MOST_SWEEPS):
            if self.sweep(pull) < _SETTLED:
                break
        return self.shares

    def leftover(self, means: Array) -> Array:
        """The sums of `kernels.leftover`, over the nearest neighbours."""
        (offsets, distances), grid, sums = self.grid.neighbours(), self.grid, np.zeros(4)
        kernels.leftover(
            grid.block, grid.weights, strongest(self.shares), means, offsets[distances == 1], sums
        )
        return sums

    def pseudo_likelihood(self, pull: float) -> float:
        """How well the neighbours predict each pixel's value, in nats over the grid's weights."""
        grid, window = self.grid, (self._offsets, single(self._couplings * pull))
        bits = kernels.predict(
            self.evidence, grid.weights, self._rows, grid.width, *window, self._scores, self.shares
        )
        return bits / LOG2_E


def blurred(grid: Grid, planes: Array, spare: Array) -> Array:
    """Blur planes over a grid's included pixels, in place. `spare` is overwritten."""
    offsets, distances = grid.neighbours()
    window = grid.rows()[0], grid.width, offsets, single(1 / distances)
    for _ in range(_BLUR_PASSES[all(grid.reach)] // 2):
        kernels.blur(planes, grid.keep[None], *window, spare)
        kernels.blur(spare, grid.keep[None], *window, planes)
    return planes
