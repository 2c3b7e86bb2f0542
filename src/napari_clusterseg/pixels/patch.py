"""A box of pixels in memory, in the one form that kernels read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import padded
from napari_clusterseg.kernels.counting import add_moments
from napari_clusterseg.kernels.loading import Layout, split_channels
from napari_clusterseg.kernels.transpose import SQUARE

_LONGEST_FIXED_STEP = 4  # Each fixed step is compiled anew, so only the common ones are.
KEEP_ALL = np.empty(0, np.uint8)
NO_GAP = (math.inf, math.inf)
"""A range of nodata values that holds no finite one."""


@dataclass
class Patch:
    """Pixels as the rows of `values`, a view of the image wherever its memory order allows."""

    values: Array
    channels: Array
    """The columns of `values` that are in use, in order."""
    shape: tuple[int, ...]
    keep: Array | None = None
    """One bool per pixel, or None if none is excluded."""

    @classmethod
    def of(
        cls, box: Array, channels: Sequence[int] | None = None, keep: Array | None = None
    ) -> Patch:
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
    def keep_bytes(self) -> Array:
        """`keep` as kernels take it: empty if no pixel is excluded."""
        return KEEP_ALL if self.keep is None else self.keep.view(np.uint8)

    @cached_property
    def layout(self) -> Layout:
        """The values, read-only, as kernels address them."""
        return self.address(writeable=False)

    @cached_property
    def quick_layout(self) -> Layout:
        """The same for kernels that go through one channel at a time. Widely interleaved channels
        are copied into planes, which costs less than reading them one value at a time."""
        flat, starts, step, fixed = self.layout
        if fixed:
            return self.layout
        bits = f"u{flat.itemsize}"  # As bare bits, every dtype of one size shares one kernel.
        planes = np.empty((-(-len(starts) // SQUARE) * SQUARE, padded(self.size)), bits)
        split_channels(flat.view(bits), starts, step, self.size, planes)
        values = planes.view(flat.dtype).ravel()
        values.flags.writeable = False
        return values, np.arange(len(starts)) * planes.shape[1], 1, (0,)

    def address(self, writeable: bool) -> Layout:
        """The values as kernels address them."""
        values, item = self.values, self.values.itemsize
        step, across = (
            stride // item if size > 1 else 1
            for stride, size in zip(values.strides, values.shape, strict=True)
        )
        length = (len(values) - 1) * step + (values.shape[1] - 1) * across + 1
        flat = as_strided(values, (length,), (item,), writeable=writeable)
        return (
            flat,
            self.channels * across,
            step,
            (0,) * (step if step <= _LONGEST_FIXED_STEP else 0),
        )

    def rows(self, pixels: Array) -> Array:
        """The channels in use of some pixels, one row each."""
        if self.values.flags.c_contiguous:
            rows = self.values.take(pixels, axis=0)
        else:
            rows = self.values[pixels]
        whole = np.array_equal(self.channels, np.arange(rows.shape[1]))
        return rows if whole else rows[:, self.channels]

    def planes(self) -> Array:
        """A float64 copy with one row per channel in use, and 0 at the excluded pixels."""
        planes, (flat, starts, step, _) = (
            np.empty((len(self.channels), self.size)),
            self.quick_layout,
        )
        for plane, start in zip(planes, starts, strict=True):
            plane[:] = flat[start::step][: self.size]
        if self.keep is not None and not self.keep.all():
            planes[:, ~self.keep] = 0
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
        sums = np.zeros((*pivot.shape, 3))
        add_moments(
            self.layout, labels, np.empty(0) if weights is None else weights, pivot, gap, sums
        )
        return sums


def compact(box: Array, dtype: np.dtype[np.generic]) -> Array:
    """A gapless copy that keeps the channels interleaved or in planes, as they were."""
    if abs(box.strides[-1]) > abs(box.strides[-2]):
        return np.moveaxis(np.array(np.moveaxis(box, -1, 0), dtype, order="C"), 0, -1)
    return np.array(box, dtype, order="C")


def _rows(box: Array) -> Array | None:
    """`box` as a 2D view with forward strides, if there is one."""
    try:
        rows = np.reshape(box, (math.prod(box.shape[:-1]), box.shape[-1]), copy=False)
    except ValueError:
        return None
    steps = (stride for stride, size in zip(rows.strides, rows.shape, strict=True) if size > 1)
    return rows if all(step > 0 and step % rows.itemsize == 0 for step in steps) else None
