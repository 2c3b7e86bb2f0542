"""A Gaussian blur that honours spacing and excluded pixels, and is the same in any tile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.planes import is_exact_in_single
from napari_clusterseg.kernels.blocks import LANES, as_block, padded, zeros
from napari_clusterseg.kernels.filtering import (
    Band,
    RowFilter,
    band_of,
    blur_rows,
    mix_across,
    mix_rows,
)
from napari_clusterseg.tiling.boxes import Box, Shape, within

_TRUNCATE = 3.0
_SIGMA_PER_CELL = 3.0
_FULL_WEIGHT = 1 - 2e-6


@dataclass
class Blur:
    """Averages over the included pixels of one box, in float32.

    A wide blur works on the means of cells that are fixed in the whole image, and interpolates
    between them, so that its cost doesn't grow with sigma. One `Blur` serves any number of planes.

    Attributes:
        sigma: In the units of `spacing`.
        spacing: The pixel size along Z, Y and X.
        box: The pixels that it is given. They must cover `target` and its `blur_halo`.
        keep: Bool, of the box's shape, or None if no pixel is excluded.
        target: The part of the box that it returns. All of it, if not given.
    """

    sigma: float
    spacing: tuple[float, ...]
    box: Box
    keep: Array | None = None
    target: Box | None = None

    def __post_init__(self) -> None:
        self._axes = self._filters()
        self._weight: CoarsePlane | None = None
        if self.keep is not None and not self.keep.all():
            self._weight = CoarsePlane(self._reduce(self.keep.astype(np.float32)), self._axes)

    def __call__(self, plane: Array, out: Array | None = None) -> Array:
        """The blur of a finite `(T, Z, Y, X)` plane, which is 0 where no included pixel is near.
        `out` must be contiguous float32 of the target's shape."""
        z, y, x = self._axes
        if self._weight is None and x.taps and not (y.expanding or z.expanding):
            return self._reduce(_readable(plane), out)
        return self.coarse(plane).expand(out)

    def coarse(self, plane: Array) -> CoarsePlane:
        """The same blur, left at the resolution of its cells."""
        if self._weight is not None and self.keep is not None:
            plane = np.asarray(plane, np.float32) * self.keep
        return CoarsePlane(self._reduce(_readable(plane)), self._axes, self._weight)

    def _filters(self) -> list[_AxisFilter]:
        inner = within(self.target or self.box, self.box)
        filters = []
        for axis, step in enumerate(self.spacing, 1):
            span, sigma = self.box[axis], self.sigma / step if len(self.box[axis]) > 1 else 0.0
            phase = span.start % _plan(sigma)[0]
            filters.append(
                _axis_filter(sigma, phase, len(span), inner[axis].start, inner[axis].stop)
            )
        return filters

    def _reduce(self, plane: Array, out: Array | None = None) -> Array:
        z, y, x = self._axes
        for band in z.reducing:
            plane = _along(plane, 1, band)
        for band in y.reducing[:-1]:
            plane = _along(plane, 2, band)
        last = y.reducing[-1] if y.reducing else _identity(plane.shape[2])
        if x.taps:
            return _blur_rows(plane, last, x, out)
        # Bands run along rows, so the cells of a wide blur along X are transposed.
        pooling, blurring = x.reducing
        return _along(_across(plane, last, pooling), 2, blurring)


@dataclass(frozen=True)
class CoarsePlane:
    """A blurred plane before it is interpolated to the pixels. For a wide blur it is small.

    Attributes:
        weight: The blur of the included pixels, if any is excluded.
    """

    cells: Array
    axes: list[_AxisFilter]
    weight: CoarsePlane | None = None

    def expand(self, out: Array | None = None) -> Array:
        """The blur at each pixel of the target, as contiguous float32 `(T, Z, Y, X)`."""
        z, y, x = self.axes
        plane, target = self.cells, None if z.expanding else out
        if x.expanding:
            rows = y.expanding[0] if y.expanding else _identity(plane.shape[3])
            plane = _across(plane, x.expanding[0], rows, target)
        elif y.expanding:
            plane = _along(plane, 2, y.expanding[0], target)
        if z.expanding:
            plane = _along(plane, 1, z.expanding[0], out)
        if plane is self.cells:
            plane = np.positive(plane, out=out)
        if self.weight is not None:
            weight = self.weight.expand()
            # Far from any excluded pixel, the result must be that of a tile that has none.
            np.divide(plane, weight, out=plane, where=(weight > 1e-30) & (weight <= _FULL_WEIGHT))
        return plane

    def rows(self, out: Array) -> tuple[Array, Band]:
        """`expand` but for a last band along Y, which the caller applies as it goes. `out` is as
        there, and may hold the rows."""
        z, y, x = self.axes
        if z.expanding or self.weight is not None or not y.expanding:
            return self.expand(out), _identity(out.shape[2])
        return CoarsePlane(self.cells, [z, _AxisFilter(()), x]).expand(), y.expanding[0]


def blur_halo(sigma: float, spacing: tuple[float, ...], shape: Shape) -> Shape:
    """How far a `Blur` reads along T, Z, Y and X, in an image of this shape."""
    plans = (_plan(sigma / step) for step in spacing)
    reaches = (radius if cell == 1 else (radius + 2) * cell for cell, _, radius in plans)
    return (0, *(reach if size > 1 else 0 for reach, size in zip(reaches, shape[1:], strict=True)))


@dataclass(frozen=True)
class _AxisFilter:
    """The blur along one axis, which leaves a constant as it is, at the ends too.

    Attributes:
        reducing: The bands that pool into cells, if it is wide, and then blur.
        expanding: The band that interpolates between the cells, if it is wide.
        taps: If it is not, the same blur as `blur_rows` takes it.
    """

    reducing: tuple[Band, ...]
    expanding: tuple[Band, ...] = ()
    taps: RowFilter | None = None
    size: int = 0


def _plan(sigma: float) -> tuple[int, float, int]:
    """The cell size in pixels, and the sigma and radius in cells."""
    cell = max(1, int(sigma / _SIGMA_PER_CELL))
    if cell > 1:  # Pooling and interpolating blur too, by a quarter of a cell squared together.
        sigma = math.sqrt((sigma / cell) ** 2 - 0.25)
    return cell, sigma, math.ceil(_TRUNCATE * sigma)


@lru_cache(maxsize=256)
def _axis_filter(sigma: float, phase: int, length: int, start: int, stop: int) -> _AxisFilter:
    """From `length` pixels, whose first lies `phase` into its cell, to those of `start:stop`."""
    cell, sigma, radius = _plan(sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    taps /= taps.sum()
    targets = np.arange(start, stop)
    if cell == 1:
        first, weights = _band(targets - radius, taps, length)
        # Summed in the taps' own order, the weights of a whole window are the same in any tile.
        reached = (targets[:, None] + np.arange(-radius, radius + 1) + length) // length == 1
        scale = 1 / np.where(reached.all(axis=1), 1, reached @ taps)
        is_identity = not radius and len(targets) == length
        bands = () if is_identity else (band_of(first, weights * scale[:, None], slides=True),)
        along_row = (taps[radius:].astype(np.float32), start, as_block(scale))
        return _AxisFilter(bands, (), along_row, len(targets))
    n_cells = -(-(phase + length) // cell)
    pooling = _band(np.arange(n_cells) * cell - phase, np.full(cell, 1 / cell), length)
    below, rest = np.divmod(2 * (targets + phase) + 1 - cell, 2 * cell)
    blurring = _band(np.arange(below[0], below[-1] + 2) - radius, taps, n_cells)
    filled = np.minimum(np.arange(1, n_cells + 1) * cell - phase, length)
    shares = np.diff(filled, prepend=0) / cell
    mass = (blurring[1] * shares[blurring[0][:, None] + np.arange(blurring[1].shape[1])]).sum(
        axis=1
    )
    mass[abs(mass - 1) < 1e-12] = 1
    below -= below[0]
    mixing = np.stack([1 - rest / (2 * cell), rest / (2 * cell)], axis=1)
    mixing /= (mixing * mass[below[:, None] + [0, 1]]).sum(axis=1, keepdims=True)
    return _AxisFilter(
        (band_of(*pooling), band_of(*blurring, slides=True)), (band_of(below, mixing),)
    )


def _band(first: Array, taps: Array, length: int) -> tuple[Array, Array]:
    """The same taps from each of `first` on, without those that fall outside `length` inputs."""
    width = min(len(taps), length)
    inside = first.clip(0, length - width)
    tap = (inside - first)[:, None] + np.arange(width)
    return inside, np.where((tap >= 0) & (tap < len(taps)), taps[tap.clip(0, len(taps) - 1)], 0)


@lru_cache(maxsize=16)
def _identity(length: int) -> Band:
    return band_of(np.arange(length), np.ones((length, 1)))


def _readable(plane: Array) -> Array:
    return np.ascontiguousarray(plane, None if is_exact_in_single(plane.dtype) else np.float32)


def _along(plane: Array, axis: int, band: Band, out: Array | None = None) -> Array:
    before, size = plane.shape[:axis], len(band[0])
    if out is None:
        out = _empty(*before, size, *plane.shape[axis + 1 :])
    outer = math.prod(before)
    mix_rows(plane.reshape(outer, plane.shape[axis], -1), band, out.reshape(outer, size, -1))
    return out


def _blur_rows(plane: Array, rows: Band, x: _AxisFilter, out: Array | None) -> Array:
    assert x.taps is not None
    if out is None:
        out = _empty(*plane.shape[:2], len(rows[0]), x.size)
    scratch = zeros(4, padded(plane.shape[3] + 2 * len(x.taps[0]) + 3 * LANES))
    values, target = (array.reshape(-1, *array.shape[2:]) for array in (plane, out))
    blur_rows(values, rows, x.taps, scratch, target)
    return out


def _across(plane: Array, before: Band, after: Band, out: Array | None = None) -> Array:
    """One band along Y, and then another along X, with those two axes swapped."""
    t, z, y, x = plane.shape
    height, width = len(before[0]), len(after[0])
    if out is None:
        out = _empty(t, z, width, height)
    mixed, turned = _empty(1, height, x), _empty(1, x, height)
    values, target = plane.reshape(-1, y, x), out.reshape(-1, width, height)
    mix_across(values, before, after, mixed.ravel(), mixed, turned, target)
    return out


def _empty(*shape: int) -> Array:
    """Rows have any length here, so nothing is gained by starting on a cache line."""
    return np.empty(shape, np.float32)
