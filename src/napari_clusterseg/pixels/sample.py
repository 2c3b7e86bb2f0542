"""An importance sample of the pixels that is the same however the image is cut.

Each pixel rolls a number by a hash of its index. The sample is the pixels with the lowest rolls,
together with those with the lowest roll over squared distance from the mean (priority sampling:
Duffield, Lund and Thorup, 2007). The second half is what finds a rare, distinct class. Lowest
values merge exactly, so the parts of an image can be drawn in any order.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.sampling import pick, roll
from napari_clusterseg.pixels.boxes import Box, Shape
from napari_clusterseg.pixels.canvas import Canvas
from napari_clusterseg.pixels.patch import Patch
from napari_clusterseg.pixels.space import Space

HALF = 12288
"""The size of each half. They overlap, and come to about 17,000 pixels together."""


@dataclass(frozen=True)
class Sample:
    """The pixels that may still be drawn, one row each."""

    index: Array
    """Counted through all the images in turn."""
    rolls: Array
    squares: Array
    features: Array
    values: Array
    """Every channel of the image. It has no columns if `features` is just that."""

    @classmethod
    def merge(cls, parts: list[Sample]) -> Sample:
        """The pixels of several parts that may still be drawn."""
        rolls, squares = (np.concatenate([getattr(p, name) for p in parts]) for name in _KEYS)
        masks = np.split(_contenders(rolls, squares), np.cumsum([len(p.index) for p in parts]))
        kept = [
            p if m.all() else p.take(np.flatnonzero(m)) for p, m in zip(parts, masks, strict=False)
        ]
        return cls(*(np.concatenate([getattr(p, f.name) for p in kept]) for f in fields(cls)))

    def take(self, rows: Array) -> Sample:
        """Some of the pixels."""
        return Sample(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))


_KEYS = ("rolls", "squares")


@dataclass(frozen=True)
class Sampler:
    """Draws from boxes. The caps spare it the pixels that have no hope of being drawn."""

    reference: Space
    """Centred near the mean. A rough one makes the sample less efficient, but never biased."""
    salt: np.uint64
    near_cap: float
    far_cap: float

    def draw(
        self, canvas: Canvas, box: Box, patch: Patch, start: int, order: Array | None
    ) -> Sample:
        """The contenders among the features `patch` of a box, in an image whose first pixel has
        the index `start`. Their values are kept too if `order` lists the channels for that."""
        rows, width = _row_starts(box, canvas.shape) + start, len(box[-1])
        found = [(np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.float32))]
        scratch = None
        for pixels, block in self.reference.blocks(patch):
            if scratch is None:
                scratch = (
                    np.empty((2, block.shape[1]), np.float32),
                    np.empty(block.shape[1], np.int64),
                )
            (rolls, squares), chosen = scratch
            size = pixels.stop - pixels.start
            roll(rows, width, pixels.start, size, self.salt, rolls)
            if patch.keep is not None:
                np.copyto(rolls[:size], np.inf, where=~patch.keep[pixels])
            chosen = chosen[
                : pick(block, size, rolls, self.near_cap, self.far_cap, squares, chosen)
            ]
            found.append((chosen + pixels.start, rolls[chosen], squares[chosen]))
        local, rolls, squares = (np.concatenate(column) for column in zip(*found, strict=True))
        if len(local) > HALF:
            kept = np.flatnonzero(_contenders(rolls, squares))
            local, rolls, squares = local[kept], rolls[kept], squares[kept]
        values = np.empty((len(local), 0)) if order is None else _values(canvas, box, local, order)
        return Sample(
            rows[local // width] + local % width, rolls, squares, patch.rows(local), values
        )

    def weigh(self, sample: Sample) -> Array:
        """The inverse of each contender's chance to be drawn, or 0 if it was not."""
        near_keys, far_keys = _keys(sample.rolls, sample.squares)
        near, far = min(_bar(near_keys), self.near_cap), min(_bar(far_keys), self.far_cap)
        chance = np.clip(sample.squares.astype(np.float64) * far, near, None).clip(max=1)
        weights: Array = ((near_keys < near) | (far_keys < far)) / chance
        return weights


def _keys(rolls: Array, squares: Array) -> tuple[Array, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return rolls.astype(np.float64), np.divide(rolls, squares, dtype=np.float64)


def _bar(keys: Array) -> float:
    """The first key that a half has no room for."""
    return float(np.partition(keys, HALF)[HALF]) if len(keys) > HALF else np.inf


def _contenders(rolls: Array, squares: Array) -> Array:
    near, far = _keys(rolls, squares)
    flags: Array = (near <= _bar(near)) | ((far <= _bar(far)) & (squares > 0))
    return flags


def _row_starts(box: Box, shape: Shape) -> Array:
    t, z, y = (np.arange(span.start, span.stop) for span in box[:3])
    rows: Array = ((t[:, None, None] * shape[1] + z[:, None]) * shape[2] + y).ravel()
    rows *= shape[3]
    rows += box[3].start
    return rows


def _values(canvas: Canvas, box: Box, pixels: Array, order: Array) -> Array:
    """The channels of some pixels, with NaN for the gaps in those that are not in use."""
    values = canvas.values(box)
    rows = values[np.unravel_index(pixels, values.shape[:-1])][:, order]
    if canvas.nodata is not None and not canvas.is_color:
        rows = np.ma.masked_equal(rows, canvas.nodata)
    filled: Array = (
        np.ma.filled(rows.astype(np.float64), np.nan) if np.ma.is_masked(rows) else np.asarray(rows)
    )
    return filled
