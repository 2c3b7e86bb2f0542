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
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels.blocks import LANES, as_block, padded, zeros
from napari_clusterseg.kernels.sampling import pick, roll, shortlist
from napari_clusterseg.tiling.boxes import Box, Shape
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import Tile

HALF = 12288
"""The size of each half. They overlap, and come to about 17,000 pixels together."""

NO_CAP = 1e30

_ROOM = 3 * HALF  # More candidates than this are worth sorting out at once.
_FEW_ROLLS = 0.08
_USUAL_REACH = 32  # The farthest value usually has this many times the mean chance.
_MOST_UNUSED = 4  # Interleaved channels are scanned whole if one in this many is in use.
_ROUGH_MARGIN = 1.01  # It covers the rounding of a shortlist's squares.
_NO_FEATURES = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Candidates:
    """The pixels that may still enter the sample, one row each. Merging drops outranked ones.

    Attributes:
        index: `(n,)`: where each is, counted through all the images in turn.
        rolls: `(n,)`: its random number, from 0 to 1.
        squares: `(n,)`: its squared distance from the rough mean, in scaled features.
        features: `(n, features)`, before scaling.
        values: `(n, channels)`: every channel of the image. It has no columns if `features` is
            just that.
    """

    index: Array
    rolls: Array
    squares: Array
    features: Array
    values: Array

    @classmethod
    def merge(cls, parts: list[Candidates]) -> Candidates:
        """The candidates of several parts of the images together."""
        rolls, squares = (np.concatenate([getattr(p, name) for p in parts]) for name in _KEYS)
        masks = np.split(_are_candidates(rolls, squares), np.cumsum([len(p.index) for p in parts]))
        rows = [np.flatnonzero(mask) for mask in masks[:-1]]
        return cls(*(_gathered([getattr(p, f.name) for p in parts], rows) for f in fields(cls)))


_KEYS = ("rolls", "squares")


@dataclass(frozen=True)
class Sampler:
    """Draws from boxes. It passes over a pixel whose roll is at least `near_cap`, and at least
    `far_cap` times its squared distance, since that one could not be drawn anyway."""

    reference: Scaler
    """Centred near the mean. A rough one makes the sample less efficient, but never biased."""
    salt: np.uint64
    near_cap: float
    far_cap: float

    @classmethod
    def even(cls, n_features: int, salt: np.uint64, cap: float = NO_CAP) -> Sampler:
        """One that gives every pixel the same chance."""
        return cls(Scaler(np.zeros(n_features), np.zeros(n_features)), salt, cap, 0.0)

    def draw(
        self, canonical: CanonicalImage, box: Box, tile: Tile, start: int, order: Array | None
    ) -> Candidates:
        """The candidates among the features `tile` of a box, in an image whose first pixel has
        the index `start`. Their values are kept too if `order` lists the channels for that."""
        rows, width = _row_starts(box, canonical.shape) + start, len(box[-1])
        rolls = np.empty(padded(tile.size), np.float32)
        roll(rows, width, self.salt, rolls)
        if tile.keep is not None:
            np.copyto(rolls[: tile.size], np.inf, where=~tile.keep)
        likely = self._likely(tile, rolls)
        if likely is not None:
            tile, rolls = Tile.of(tile.rows(likely)), as_block(rolls[likely])
        found, squares = self._measure(tile, rolls)
        rolls = rolls[found]
        if len(found) > _ROOM:
            kept = np.flatnonzero(_are_candidates(rolls, squares))
            found, rolls, squares = found[kept], rolls[kept], squares[kept]
        local = found if likely is None else likely[found]
        values = np.empty((len(local), 0))
        if order is not None:
            values = _values(canonical, box, local, order)
        if rows[-1] - rows[0] == (len(rows) - 1) * width:  # The rows follow each other.
            index = local + rows[0]
        else:
            index = rows[local // width] + local % width
        return Candidates(index, rolls, squares, tile.rows(found), values)

    def weigh(self, sample: Candidates) -> Array:
        """The inverse of each candidate's chance to be drawn, or 0 if it was not."""
        near_keys, far_keys = _keys(sample.rolls, sample.squares)
        near = min(_threshold(near_keys), self.near_cap)
        far = min(_threshold(far_keys), self.far_cap)
        chance = np.clip(sample.squares.astype(np.float64) * far, near, None).clip(max=1)
        weights: Array = ((near_keys < near) | (far_keys < far)) / chance
        return weights

    def _likely(self, tile: Tile, rolls: Array) -> Array | None:
        """Pixels among which all the candidates are, if that is quicker than measuring them all.
        In a large image few rolls are low enough to matter."""
        step = tile.layout[2]
        if step == 1 or tile.values.dtype == np.uint8:
            highest = self._highest_roll(tile)
            if highest < _FEW_ROLLS:
                return _picked(_NO_FEATURES, tile.size, rolls, highest, 0.0)[0]
        is_interleaved = 1 < step <= _MOST_UNUSED * len(tile.channels)
        if is_interleaved and self.near_cap < _FEW_ROLLS and tile.layout[1].max() < step:
            return self._shortlist(tile, rolls)
        return None

    def _shortlist(self, tile: Tile, rolls: Array) -> Array | None:
        """`_likely` for interleaved channels, unless float32 is too coarse for their values."""
        (flat, starts, step), (offset, gain) = tile.layout, self.reference.factors
        if self.far_cap == NO_CAP or gain.dtype != np.float32:
            return None
        rows = zeros(4, 2 * LANES, step)
        rows[0, : LANES + 1, starts], rows[1, : LANES + 1, starts] = offset[:, None], gain[:, None]
        rows[2, 0] = 1
        near, far = (_ROUGH_MARGIN * cap for cap in (self.near_cap, self.far_cap))
        out = np.empty(tile.size, np.int64)
        return out[: shortlist(flat, step, tile.size, rolls, near, far, rows.reshape(4, -1), out)]

    def _highest_roll(self, tile: Tile) -> float:
        """A roll above which no pixel of an 8-bit or planar tile can be a candidate."""
        if self.near_cap * _USUAL_REACH >= _FEW_ROLLS:
            return 1.0
        if tile.values.dtype == np.uint8:
            ends = np.array([[0.0], [255.0]])
        else:  # These were rounded to float32.
            ends = tile.extremes[:, :2].T.astype(float)
            with np.errstate(invalid="ignore"):  # A tile that is all NaN has infinite ends.
                ends = ends + np.abs(ends) * [[-1e-6], [1e-6]] + [[-1e-37], [1e-37]]
        with np.errstate(all="ignore"):
            farthest = np.square(self.reference.forward(ends)).max(axis=0).sum()
            return float(np.maximum(self.near_cap, 1.001 * self.far_cap * farthest))

    def _measure(self, tile: Tile, rolls: Array) -> tuple[Array, Array]:
        """The pixels whose rolls are under the caps, and their squared distances."""
        chosen, squares = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        for pixels, block in self.reference.blocks(tile):
            size, own = pixels.stop - pixels.start, rolls[pixels.start :]
            found, lengths = _picked(block, size, own, self.near_cap, self.far_cap)
            chosen.append(found + pixels.start)
            squares.append(lengths)
        return np.concatenate(chosen), np.concatenate(squares)


def salt_of(seed: int) -> np.uint64:
    """What a seed adds to the hash of each pixel's index."""
    salt: np.uint64 = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    return salt


def _gathered(arrays: list[Array], rows: list[Array]) -> Array:
    """Some rows of each array, one after the other, with no copy in between."""
    dtype, start = np.result_type(*arrays), 0
    out = np.empty((sum(map(len, rows)), *arrays[0].shape[1:]), dtype)
    for array, own in zip(arrays, rows, strict=True):
        # With its default mode, `take` would write to a buffer first.
        array.astype(dtype, copy=False).take(own, 0, out[start : start + len(own)], "clip")
        start += len(own)
    return out


def _picked(block: Array, size: int, rolls: Array, near: float, far: float) -> tuple[Array, Array]:
    chosen, squares = (np.empty(size + 2 * LANES, dtype) for dtype in (np.int32, np.float32))
    found = pick(block, size, rolls, near, far, chosen, squares)
    return chosen[:found].astype(np.int64), squares[:found].copy()


def _keys(rolls: Array, squares: Array) -> tuple[Array, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return rolls.astype(np.float64), np.divide(rolls, squares, dtype=np.float64)


def _threshold(keys: Array) -> float:
    """The first key that a half has no room for."""
    return float(np.partition(keys, HALF)[HALF]) if len(keys) > HALF else np.inf


def _are_candidates(rolls: Array, squares: Array) -> Array:
    near, far = _keys(rolls, squares)
    flags: Array = (near <= _threshold(near)) | ((far <= _threshold(far)) & (squares > 0))
    return flags


def _row_starts(box: Box, shape: Shape) -> Array:
    t, z, y = (np.arange(span.start, span.stop) for span in box[:3])
    rows: Array = ((t[:, None, None] * shape[1] + z[:, None]) * shape[2] + y).ravel()
    rows *= shape[3]
    rows += box[3].start
    return rows


def _values(canonical: CanonicalImage, box: Box, pixels: Array, order: Array) -> Array:
    """The channels of some pixels, with NaN for the gaps in those that are not in use."""
    values = canonical.values(box)
    return canonical.without_nodata(values[np.unravel_index(pixels, values.shape[:-1])][:, order])
