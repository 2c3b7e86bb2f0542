"""A box of pixels in memory, in the one form that kernels read."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import padded
from napari_clusterseg.kernels.counting import add_moments, add_row_moments
from napari_clusterseg.kernels.loading import (
    INTERLEAVED_RUN,
    Layout,
    Planar,
    extremes,
    load,
    load_interleaved,
    split_few,
    split_many,
)
from napari_clusterseg.kernels.transpose import SQUARE

_FEW = 4  # Up to this many interleaved channels, each count has a kernel of its own.
_MANY = 16
_PIXELS_PER_ROW = 256
KEEP_ALL = np.empty(0, np.uint8)
NO_GAP = (math.inf, math.inf)
"""A range of nodata values that holds no finite one."""


@dataclass
class Tile:
    """Pixels as the rows of `values`, a view of the image wherever its memory order allows."""

    values: Array
    """`(pixels, channels)`, in the image's own dtype."""
    channels: Array
    """The columns of `values` that are in use, in order."""
    shape: tuple[int, ...]
    """The size of its box along T, Z, Y and X."""
    keep: Array | None = None
    """One bool per pixel, or None if none is excluded."""
    filled: Counter[float] = field(default_factory=Counter)
    """How many pixels each fill value excluded."""

    @classmethod
    def of(
        cls, box: Array, channels: Sequence[int] | None = None, keep: Array | None = None
    ) -> Tile:
        """From an array of any real dtype and strides, whose last axis is the channel."""
        if box.dtype == bool:
            box = box.view(np.uint8)
        dtype = np.dtype(np.float32) if box.dtype.char == "e" else box.dtype.newbyteorder("=")
        if dtype.itemsize > 8:
            dtype = np.dtype(np.float64)
        values = _rows(box) if dtype == box.dtype and box.flags.aligned else None
        if values is None:
            values = _rows(compact(box, dtype))
        assert values is not None
        columns = np.arange(box.shape[-1]) if channels is None else np.asarray(channels)
        return cls(values, columns, box.shape[:-1], keep)

    @property
    def size(self) -> int:
        """The number of pixels."""
        return len(self.values)

    @property
    def n_included(self) -> int:
        """The number of pixels that are not excluded."""
        return self.size if self.keep is None else int(np.count_nonzero(self.keep))

    @cached_property
    def extremes(self) -> Array:
        """Float32 `(channels, 3)`: the least and the greatest value, excluded pixels too, and 0
        if all the values are finite in float32."""
        tile, values = self, self.values
        is_interleaved = values.flags.c_contiguous and "planar" not in vars(self)
        if is_interleaved and values.dtype.kind in "iu" and min(values.shape) > 1:
            tile = Tile(_extreme_rows(values), self.channels, self.shape)
        out = np.empty((len(self.channels), 3), np.float32)
        extremes(tile.planar, tile.size, out)
        return out

    def plane(self, index: int) -> Array:
        """The values of one of the channels in use, flat and read-only."""
        flat, starts = self.planar
        return flat[starts[index] : starts[index] + self.size]

    def included_rows(self, every: int = 1) -> Array:
        """`rows` of the pixels that are not excluded, or of one in `every`. It may be a view."""
        if self.keep is None and self._uses_all_channels:
            return self.values[::every]
        pixels = np.arange(self.size) if self.keep is None else np.flatnonzero(self.keep)
        return self.rows(pixels[::every])

    @property
    def keep_bytes(self) -> Array:
        """`keep` as kernels take it: empty if no pixel is excluded."""
        return KEEP_ALL if self.keep is None else self.keep.view(np.uint8)

    @cached_property
    def layout(self) -> Layout:
        """The values, read-only, as kernels address them."""
        return self.address(writeable=False)

    @cached_property
    def planar(self) -> Planar:
        """The same for kernels that go through one channel at a time. Interleaved channels are
        copied into planes, which costs less than reading them one value at a time."""
        flat, starts, step = self.layout
        if step == 1:
            return flat, starts
        bits = flat.view(f"u{flat.itemsize}")  # As bare bits, dtypes of one size share a kernel.
        if step <= _FEW and len(flat) <= self.size * step:
            rows, out = starts, np.empty((step, padded(self.size)), bits.dtype)
            split_few(bits, (0,) * step, self.size, out)
        else:
            rows = np.arange(len(starts))
            in_squares = len(rows) > _FEW and bool((starts == starts[0] + rows).all())
            height = -(-len(rows) // SQUARE) * SQUARE if in_squares else len(rows)
            out = np.empty((height, padded(self.size)), bits.dtype)
            split_many((bits, starts, step), in_squares, self.size, out)
        values = out.view(flat.dtype).ravel()
        values.flags.writeable = False
        return values, rows * out.shape[1]

    def load(self, first: int, size: int, offset: Array, gain: Array, block: Array) -> None:
        """Fill `block` with `size` pixels from `first` on, as `(values - offset) * gain`."""
        if self._square_scratch is None or "planar" in vars(self):
            load(self.planar, first, size, offset, gain, block)
        else:
            load_interleaved(self.layout, first, size, offset, gain, self._square_scratch, block)

    @cached_property
    def _square_scratch(self) -> Array | None:
        """Room to transpose a run of pixels, if they have many channels that lie side by side."""
        flat, starts, step = self.layout
        if (
            step <= _FEW
            or len(starts) <= _FEW
            or (starts != starts[0] + np.arange(len(starts))).any()
        ):
            return None
        return np.empty((SQUARE, INTERLEAVED_RUN), flat.dtype)

    def address(self, writeable: bool) -> Layout:
        """The values as kernels address them."""
        values, item = self.values, self.values.itemsize
        step, across = (
            stride // item if size > 1 else 1
            for stride, size in zip(values.strides, values.shape, strict=True)
        )
        if values.flags.c_contiguous:  # `as_strided` would take longer than a small kernel.
            flat = values.reshape(-1)
            flat.flags.writeable = writeable and values.flags.writeable
            return flat, self.channels * across, step
        length = (len(values) - 1) * step + (values.shape[1] - 1) * across + 1
        flat = as_strided(values, (length,), (item,), writeable=writeable)
        return flat, self.channels * across, step

    def rows(self, pixels: Array) -> Array:
        """The channels in use of some pixels, one row each."""
        if self.values.flags.c_contiguous:
            rows = self.values.take(pixels, axis=0)
        else:
            rows = self.values[pixels]
        return rows if self._uses_all_channels else rows[:, self.channels]

    @property
    def _uses_all_channels(self) -> bool:
        channels: list[int] = self.channels.tolist()
        return channels == list(range(self.values.shape[1]))

    def planes(self) -> Array:
        """A float64 copy with one row per channel in use, and 0 at the excluded pixels."""
        planes = np.empty((len(self.channels), self.size))
        for index, plane in enumerate(planes):
            plane[:] = self.plane(index)
        if self.keep is not None and not self.keep.all():
            np.copyto(planes, 0, where=~self.keep)
        return planes

    def moments(
        self,
        labels: Array,
        pivot: Array,
        weights: Array | None = None,
        gap: tuple[float, float] = NO_GAP,
    ) -> Array:
        """`(labels, channels, 3)`: the weighted sums of `value - pivot[label]` to the powers 0, 1
        and 2. A pivot near the values keeps their precision. Values in the range `gap` are
        left out, as are those that are not finite."""
        weights, count = np.empty(0) if weights is None else weights, len(self.channels)
        if count >= _MANY and self.values.flags.c_contiguous and self._uses_all_channels:
            sums = np.zeros((len(pivot), 3, count))
            add_row_moments(self.layout[0].reshape(-1, count), labels, weights, pivot, gap, sums)
            return sums.transpose(0, 2, 1)
        sums = np.zeros((*pivot.shape, 3))
        add_moments(self.layout, labels, weights, pivot, gap, sums)
        return sums


def compact(box: Array, dtype: np.dtype[np.generic]) -> Array:
    """A gapless copy, in planes unless its rows can be copied whole or its pixels are long."""
    whole_rows = box.strides[-2] == box.shape[-1] * box.strides[-1]
    is_long = box.shape[-1] > _FEW and box.strides[-1] == box.itemsize
    if not (whole_rows or is_long):
        return np.moveaxis(np.array(np.moveaxis(box, -1, 0), dtype, order="C"), 0, -1)
    return np.array(box, dtype, order="C")


def _extreme_rows(values: Array) -> Array:
    """A few rows with the same extremes as the contiguous `(pixels, channels)`. NumPy uses vectors
    along rows of many pixels, which is quicker than a copy into planes."""
    whole = len(values) - len(values) % _PIXELS_PER_ROW
    rows = values[:whole].reshape(-1, _PIXELS_PER_ROW, values.shape[1])
    ends = [rows.min(axis=0), rows.max(axis=0)] if whole else []
    return np.concatenate([*ends, values[whole:]])


def _rows(box: Array) -> Array | None:
    """`box` as a 2D view with forward strides, if there is one."""
    shape = math.prod(box.shape[:-1]), box.shape[-1]
    if box.flags.c_contiguous:
        return box.reshape(shape)
    try:
        rows = box.reshape(shape, copy=False)
    except ValueError:
        return None
    steps = (stride for stride, size in zip(rows.strides, rows.shape, strict=True) if size > 1)
    is_forward = all(step > 0 and step % rows.itemsize == 0 for step in steps)
    return rows if is_forward or not rows.size else None
