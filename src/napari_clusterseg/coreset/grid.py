"""The grid: scaled pixels in their spatial order, for the methods that look at neighbours."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels.blocks import LANES, padded, zeros
from napari_clusterseg.kernels.neighbours import Neighbourhood
from napari_clusterseg.tiling.memory import require
from napari_clusterseg.tiling.tile import Tile

_SPAN = 512


@dataclass
class Grid:
    """Tiles laid end to end in one block, with excluded pixels between their rows and planes.

    A neighbour is then a fixed offset away, in 2D and 3D alike, and no kernel tests for an edge.
    """

    block: Array
    keep: Array
    """1 for an included pixel and 0 for any other."""
    weights: Array
    """How many pixels each stands for in a fit. It is 0 for those that are only neighbours."""
    shape: tuple[int, ...]
    """Tiles, Z, Y and X, without the gaps."""
    reach: tuple[int, ...]
    """The window's radius along Z, Y and X."""
    spacing: tuple[float, ...]
    occupied: Array
    """Bool `(tiles, Z, Y)`: whether a row holds an included pixel."""
    order: tuple[int, ...] = (0, 1, 2)
    """The image's axes that serve as the grid's Z, Y and X. Rows are padded to whole vectors, so
    in a narrow image they run along its longest axis."""

    @classmethod
    def of(
        cls, tiles: Sequence[Tile], scaler: Scaler, spacing: tuple[float, ...], radius: int
    ) -> Grid:
        """From tiles that each lie in one frame."""
        sizes = np.max([tile.shape[1:] for tile in tiles], axis=0).tolist()
        order = _axis_order(sizes)
        shape, spacing = (len(tiles), *(sizes[a] for a in order)), tuple(spacing[a] for a in order)
        reach = tuple(min(radius, size - 1) for size in shape[1:])
        margin, pitches = _geometry(shape, reach)
        length = padded(2 * margin + shape[0] * pitches[0])
        block, keep = zeros(scaler.n_features, length), zeros(length)
        grid = cls(block, keep, keep, shape, reach, spacing, np.zeros(shape[:3], bool), order)
        values, kept = grid.image_view(block), grid.image_view(keep)
        scaled, start = scaler.block(_joined(tiles)), 0
        for number, tile in enumerate(tiles):
            own, extent = scaled[:, start : start + tile.size], tile.shape[1:]
            (z, y, x), start = map(slice, extent), start + tile.size
            rows = grid.occupied[number, : extent[order[0]], : extent[order[1]]]
            if tile.keep is None:
                kept[number, z, y, x] = rows[...] = True
            else:
                own *= tile.keep
                kept[number, z, y, x] = flags = tile.keep.reshape(extent)
                rows[...] = flags.transpose(order).any(axis=-1)
            values[:, number, z, y, x] = own.reshape(-1, *extent)
        return grid

    @property
    def pitch(self) -> int:
        """The length of a row with its gap."""
        return _geometry(self.shape, self.reach)[1][2]

    @property
    def longest_span(self) -> int:
        """Short rows are updated several at a time, up to this many pixels."""
        return max(1, _SPAN // self.pitch) * self.pitch

    @property
    def is_volume(self) -> bool:
        """Whether windows reach along all three axes."""
        return all(self.reach)

    def planes(self, count: int) -> Array:
        """Zeroed float32 planes of the block's length."""
        require(4 * count * len(self.keep), "A tile's memberships", "Ask for fewer classes.")
        return zeros(count, len(self.keep))

    def view(self, planes: Array) -> Array:
        """Planes of the block's length, as a view with the grid's shape."""
        margin, (number, plane, row) = _geometry(self.shape, self.reach)
        body = planes[..., margin : margin + self.shape[0] * number]
        shaped = body.reshape(*planes.shape[:-1], self.shape[0], number // plane, plane // row, row)
        return shaped[..., : self.shape[1], : self.shape[2], : self.shape[3]]

    def image_view(self, planes: Array) -> Array:
        """Like `view`, with the axes in the image's own order."""
        view, lead = self.view(planes), planes.ndim
        return view.transpose(*range(lead), *(lead + self.order.index(axis) for axis in range(3)))

    def rows(self) -> tuple[Array, Array]:
        """Where each row with an included pixel starts, and its tile, Z and Y."""
        margin, pitches = _geometry(self.shape, self.reach)
        places = np.argwhere(self.occupied)
        return margin + (places * pitches).sum(axis=1), places

    def spans(self) -> Array:
        """The start and length of runs of those rows, none longer than `longest_span`."""
        starts, pitch = self.rows()[0], self.pitch
        number = np.arange(len(starts))
        run_start = np.maximum.accumulate(np.where(np.diff(starts, prepend=-1) != pitch, number, 0))
        first = np.flatnonzero((number - run_start) % (self.longest_span // pitch) == 0)
        return np.stack([starts[first], np.diff(first, append=len(starts)) * pitch], axis=1)

    def window(
        self, coupling: Callable[[Array], Array], total: float | None = None
    ) -> Neighbourhood:
        """The window as kernels take it. A neighbour weighs `coupling` of its distance, in units
        of the finest spacing, and all of them are scaled to sum to `total` if that is given."""
        rows = np.array(list(itertools.product(*(range(-r, r + 1) for r in self.reach[:2]))))
        rows, aside = rows[len(rows) // 2 :], np.arange(self.reach[2] + 1)
        steps = np.divide(self.spacing, self._finest)
        distances = np.hypot(np.hypot(*(rows * steps[:2]).T), aside[:, None] * steps[2])
        couplings = coupling(np.where(distances > 0, distances, 1)) * (distances > 0)
        if total is not None:
            copies = np.outer(1 + (aside > 0), 1 + rows.any(axis=1))
            couplings *= total / ((couplings * copies).sum() or 1)
        offsets = (rows[1:] * _geometry(self.shape, self.reach)[1][1:]).sum(axis=1)
        columns = zeros(len(aside), self.longest_span + 2 * LANES)
        fixed = (0,) * len(offsets) if self.reach[2] == max(self.reach) == 1 else ()
        return offsets, couplings.astype(np.float32), columns, fixed

    def nearest_offsets(self) -> Array:
        """The offset of the next pixel along each of the finest axes."""
        pitches = (*_geometry(self.shape, self.reach)[1][1:], 1)
        axes = zip(pitches, self.spacing, self.reach, strict=True)
        return np.array([p for p, step, r in axes if r and step < 1.5 * self._finest], np.int64)

    @property
    def _finest(self) -> float:
        return min((s for s, r in zip(self.spacing, self.reach, strict=True) if r), default=1.0)


def _joined(tiles: Sequence[Tile]) -> Tile:
    """The values of all the tiles in turn. Small tiles are far quicker to scale together."""
    if len(tiles) == 1:
        return tiles[0]
    return Tile.of(np.concatenate([tile.values.T[tile.channels] for tile in tiles], axis=1).T)


def _axis_order(sizes: Sequence[int]) -> tuple[int, ...]:
    """The `order` of a grid whose tiles have these sizes along Z, Y and X."""
    if sizes[2] >= LANES // 2 or max(sizes) < LANES:
        return (0, 1, 2)
    return (0, 2, 1) if sizes[1] >= sizes[0] else (2, 1, 0)


def _geometry(shape: tuple[int, ...], reach: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """The margin at each end of the block, and the pitch of tiles, planes and rows."""
    row = -(-(shape[3] + reach[2]) // LANES) * LANES
    plane = (shape[2] + reach[1]) * row
    margin = reach[0] * plane + reach[1] * row + LANES
    return margin, ((shape[1] + reach[0]) * plane, plane, row)
