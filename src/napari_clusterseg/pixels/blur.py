"""A Gaussian blur that honours spacing and excluded pixels, and is the same in any tile."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.pixels.boxes import Box, Shape

ROUNDING = 1e-14
"""Differences this small, relative to the values, are the noise of float64 arithmetic."""

_TRUNCATE = 3.0
_SIGMA_PER_CELL = 3.0


@dataclass
class Blur:
    """Averages over the included pixels of one box.

    A wide blur works on the means of cells that are fixed in the whole image, and interpolates
    between them, so that its cost doesn't grow with sigma.
    """

    sigma: float
    spacing: tuple[float, ...]
    box: Box
    keep: Array
    """Of the box's shape."""

    def __call__(self, plane: Array) -> Array:
        """The blur of a plane of the box's shape. It is 0 where no included pixel is near."""
        blurred = self._sum(plane if self._keeps_all else plane * self.keep)
        blurred *= self._inverse_weight
        return blurred

    @cached_property
    def _keeps_all(self) -> bool:
        return bool(self.keep.all())

    @cached_property
    def _inverse_weight(self) -> Array:
        weight = self._sum(self.keep.astype(np.float64))
        return np.divide(1, weight, out=weight, where=weight > 0)

    def _sum(self, plane: Array) -> Array:
        from scipy.ndimage import gaussian_filter1d

        steps = [
            (axis, *_plan(self.sigma / step))
            for axis, step in enumerate(self.spacing, 1)
            if len(self.box[axis]) > 1
        ]
        for axis, cell, _, _ in steps:
            if cell > 1:
                plane = _pool(plane, axis, self.box[axis], cell)
        for axis, _, sigma, radius in steps:
            plane = gaussian_filter1d(plane, sigma, axis, mode="constant", radius=radius)
        for axis, cell, _, _ in reversed(steps):
            if cell > 1:
                plane = _interpolate(plane, axis, self.box[axis], cell)
        return plane if steps else plane.copy()


def blur_halo(sigma: float, spacing: tuple[float, ...], shape: Shape) -> Shape:
    """How far a `Blur` reads along T, Z, Y and X."""
    plans = (_plan(sigma / step) for step in spacing)
    reaches = (radius if cell == 1 else (radius + 2) * cell for cell, _, radius in plans)
    return (0, *(reach if size > 1 else 0 for reach, size in zip(reaches, shape[1:], strict=True)))


def _plan(sigma: float) -> tuple[int, float, int]:
    """The cell size, and the sigma and radius in cells."""
    cell = max(1, int(sigma / _SIGMA_PER_CELL))
    if cell > 1:  # Pooling and interpolating blur too, by a quarter of a cell squared together.
        sigma = math.sqrt((sigma / cell) ** 2 - 0.25)
    return cell, sigma, math.ceil(_TRUNCATE * sigma)


def _pool(plane: Array, axis: int, span: range, cell: int) -> Array:
    """Sums over cells, with an empty cell added at each end for interpolation to lean on."""
    first = span.start // cell
    shape = list(plane.shape)
    shape[axis] = (span.stop - 1) // cell - first + 3
    pooled = np.zeros(shape)
    source, target = np.moveaxis(plane, axis, 0), np.moveaxis(pooled, axis, 0)
    for phase in range(cell):
        skip = (phase - span.start) % cell
        part = source[skip::cell]
        target[(span.start + skip) // cell - first + 1 :][: len(part)] += part
    return pooled


def _interpolate(pooled: Array, axis: int, span: range, cell: int) -> Array:
    below, rest = np.divmod(2 * np.array(span) + 1 - cell, 2 * cell)
    below -= span.start // cell - 1
    plane: Array = np.diff(pooled, axis=axis).take(below, axis)
    plane *= (rest / (2 * cell)).reshape(-1, *[1] * (pooled.ndim - axis - 1))
    plane += pooled.take(below, axis)
    return plane
