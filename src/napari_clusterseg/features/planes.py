"""The features of one box as float32 planes, which is what steps pass to each other."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES, empty, padded
from napari_clusterseg.kernels.loading import convert
from napari_clusterseg.tiling.boxes import Box, extent, n_pixels, within
from napari_clusterseg.tiling.tile import Tile

ROUNDING = 1e-6
"""Differences this small, relative to the values, are the noise of float32 arithmetic."""


def is_exact_in_single(dtype: np.dtype[np.generic]) -> bool:
    """Whether it is a type of integers that float32 holds exactly, and that filters read as is."""
    return dtype.kind in "iu" and dtype.itemsize <= 2 and dtype.isnative


@dataclass(frozen=True)
class Planes:
    """A step may overwrite the planes that it is given.

    Attributes:
        block: Float32 `(planes, pixels)`, with its rows padded to whole vectors. The values at
            excluded pixels are finite, and mean nothing.
        box: The pixels that it holds.
        keep: Bool, of the box's shape, or None if no pixel is excluded.
        spacing: The pixel size along Z, Y and X, in the units of the settings' lengths.
        origin: Along T, Z, Y and X, where the image starts in the one that it was cropped from.
    """

    block: Array
    box: Box
    keep: Array | None = None
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    origin: tuple[int, ...] = (0, 0, 0, 0)

    @classmethod
    def of(cls, tile: Tile, box: Box, offset: Array, gain: Array) -> Planes:
        """`(values - offset) * gain`, worked out in float64. Both have the shape
        `(frames or 1, channels)`."""
        block = empty(len(tile.channels), padded(tile.size))
        convert(tile.planar, tile.size, offset, gain, block)
        if tile.keep is None or tile.keep.all():
            return cls(block, box)
        np.copyto(block[:, : tile.size], 0, where=~tile.keep)
        return cls(block, box, tile.keep.reshape(extent(box)))

    @classmethod
    def of_integers(cls, tile: Tile, box: Box) -> Planes | None:
        """A read-only view of a tile's small integers, without padding, which spares a filter a
        float copy. It is None for other values, excluded pixels, less than a vector, or channels
        that don't follow each other evenly."""
        if not is_exact_in_single(tile.values.dtype) or tile.n_included < max(tile.size, LANES):
            return None
        flat, starts = tile.planar
        step = int(starts[1] - starts[0]) if len(starts) > 1 else tile.size
        if step <= 0 or (starts != starts[0] + step * np.arange(len(starts))).any():
            return None
        strides = (step * flat.itemsize, flat.itemsize)
        return cls(as_strided(flat[starts[0] :], (len(starts), tile.size), strides), box)

    def __len__(self) -> int:
        return len(self.block)

    @cached_property
    def size(self) -> int:
        """The number of pixels."""
        return n_pixels(self.box)

    @cached_property
    def array(self) -> Array:
        """A view of the shape `(planes, T, Z, Y, X)`. Each plane of it is contiguous."""
        return self.block[:, : self.size].reshape(len(self), *extent(self.box))

    def blank(self, count: int, box: Box | None = None) -> Planes:
        """Room for `count` planes of this box, or of one inside it."""
        box = box or self.box
        keep = None if self.keep is None else np.ascontiguousarray(self.keep[self.slices(box)])
        return Planes(empty(count, padded(n_pixels(box))), box, keep, self.spacing, self.origin)

    def replacing(self, n_old: int, n_new: int, box: Box | None = None) -> Planes:
        """Room for `n_new` planes in place of the first `n_old`, with the others copied."""
        out = self.blank(len(self) - n_old + n_new, box)
        if n_old < len(self):
            out.array[n_new:] = self.array[n_old:][:, *self.slices(out.box)]
        return out

    def slices(self, box: Box) -> tuple[slice, ...]:
        """The slices that take a box from one of these planes."""
        return within(box, self.box)

    def coordinates(self, axis: int) -> Array:
        """The box's pixel indices along T, Z, Y or X, counted in the uncropped image."""
        return np.arange(self.box[axis].start, self.box[axis].stop) + self.origin[axis]

    def tile(self) -> Tile:
        """The same memory, as the scaler and the sampler read it."""
        keep = None if self.keep is None else self.keep.ravel()
        return Tile(self.block[:, : self.size].T, np.arange(len(self)), extent(self.box), keep)
