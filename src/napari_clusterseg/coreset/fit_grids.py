"""The tiles on which a neighbourhood method is fitted: a whole image, or a weighted choice."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset, evenly
from napari_clusterseg.coreset.drawing import WeightedPixels, locate
from napari_clusterseg.coreset.grid import Grid
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels.distances import assign_nearest
from napari_clusterseg.kernels.fuzzy import masses_of
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import Box, Shape, box_at, grow, split, whole, within

_MOST_WHOLE = 2**19
_PIXELS = 2**18
_STRATA = 48
_LEAST_CELL = 1024
_MOST_VALUES = 2**24  # Many features or classes leave room for fewer pixels.
_GROUPS = 4  # Grids are updated side by side. Their number is fixed, so that sums don't vary.
_CONTEXT = 2  # Pixels around a tile that serve only as neighbours.


class _WeightedBox(NamedTuple):
    box: Box
    pixels: float | None
    """How many pixels it stands for, or None if just its own."""


def room_for(n_features: int, count: int) -> int:
    """The most pixels that a fit of `count` classes takes."""
    return min(_MOST_WHOLE, _MOST_VALUES // max(n_features, count))


def representative_grids(
    images: Sequence[PreparedImage],
    coreset: Coreset,
    radius: int,
    room: int,
    sample: Callable[[], WeightedPixels],
) -> list[Grid]:
    """Grids whose weighted pixels stand for the images, rare classes included. `sample` is
    called only if they are too large to take whole."""
    scaler = coreset.scaler
    is_whole = sum(image.canonical.size for image in images) <= room
    if is_whole:
        chosen = [_frames(image.canonical.shape) for image in images]
    else:
        chosen = _choose(images, scaler, min(_PIXELS, room), sample())
    grids = []
    for image, parts in zip(images, chosen, strict=True):
        canonical, extractor = image.canonical, image.extractor
        boxes = [grow(part.box, (0, *[_CONTEXT] * 3), canonical.shape) for part in parts]
        tiles = passes.visit(
            canonical, boxes, extractor.halo(canonical), extractor.read_neighbourhoods
        )
        groups = min(len(parts), math.ceil(_GROUPS / len(images)))
        for group in (slice(first, None, groups) for first in range(groups)):
            grid = Grid.of(tiles[group], scaler, canonical.spacing, radius)
            grid.weights = _weights(grid, parts[group], boxes[group])
            grids.append(grid)
    if not is_whole:
        _match(grids, coreset)
    return grids


def _frames(shape: Shape) -> list[_WeightedBox]:
    return [_WeightedBox(box, None) for box in split(whole(shape), (1, *shape[1:]))]


def _match(grids: list[Grid], coreset: Coreset) -> None:
    """Reweigh the pixels so that each range of values counts as much as in the whole image. A few
    tiles would otherwise get the classes' shares, and with them the centres, only roughly right."""
    strata = np.ascontiguousarray(coreset.thin(_STRATA).points)

    def nearest(block: Array) -> Array:
        out = np.empty(block.shape[1], np.uint16)
        assign_nearest(block, len(out), strata, np.arange(len(strata), dtype=np.float32), out)
        return out

    members = [nearest(grid.block) for grid in grids]
    have = sum(masses_of(m, g.weights, len(strata)) for m, g in zip(members, grids, strict=True))
    want = coreset.masses(nearest(coreset.block)[: coreset.size], len(strata))
    factors = np.divide(want, have, out=np.ones(len(strata)), where=(want > 0) & (have > 0))
    for own, grid in zip(members, grids, strict=True):
        grid.weights *= factors.astype(np.float32).take(own)


def _weights(grid: Grid, parts: list[_WeightedBox], boxes: list[Box]) -> Array:
    weights: Array = grid.planes(1)[0]
    for part, box, weight, keep in zip(
        parts, boxes, grid.image_view(weights), grid.image_view(grid.keep), strict=True
    ):
        inner = within(part.box, box)[1:]
        own = weight[inner]
        own[...] = keep[inner]
        if part.pixels is not None:
            own *= part.pixels / own.sum()
    return weights


def _choose(
    images: Sequence[PreparedImage], scaler: Scaler, budget: int, sample: WeightedPixels
) -> list[list[_WeightedBox]]:
    """Choose among the cells that the sample falls in, half by pixels and half by variance."""
    assert sample.index is not None
    shapes = [image.canonical.shape for image in images]
    sizes = np.array([_cell_shape(shape) for shape in shapes])
    starts = np.cumsum([0, *map(math.prod, shapes)])
    corners = np.empty(len(sample.index), np.int64)
    numbers = np.searchsorted(starts, sample.index, side="right") - 1
    cell_corners(sample.index, numbers, starts, np.array(shapes), sizes, corners)
    corners, member = np.unique(corners, return_inverse=True)
    pixels = np.bincount(member, sample.weights)
    far = np.bincount(member, sample.weights * (scaler.forward(sample.features) ** 2).sum(axis=1))
    count = max(_GROUPS, budget // int(sizes.prod(axis=1).max()))
    picks, chances = evenly(pixels / pixels.sum() + far / (far.sum() or 1), count)
    chosen: list[list[_WeightedBox]] = [[] for _ in images]
    numbers, places = locate(images, corners[picks])
    for number, corner, own in zip(numbers, places.tolist(), pixels[picks] / chances, strict=True):
        box = box_at(corner, sizes[number].tolist(), shapes[number])
        chosen[number].append(_WeightedBox(box, own))
    return chosen


def _cell_shape(shape: Shape) -> Shape:
    """With its context and a gap, a cell's row fills whole vectors."""
    edges = (1, 16, 16, 26) if shape[1] > 1 else (1, 1, 58, 58)
    cell, longest = list(map(min, edges, shape)), 1 + int(np.argmax(shape[1:]))
    if math.prod(cell) < _LEAST_CELL:  # A thin image would need thousands of them.
        cell[longest] = min(shape[longest], _LEAST_CELL * cell[longest] // math.prod(cell))
    return tuple(cell)


@kernel
def cell_corners(
    index: Array, numbers: Array, starts: Array, shapes: Array, sizes: Array, out: Array
) -> None:
    """The index of the first pixel of each pixel's cell. The pixels lie in the images `numbers`,
    which begin at the indices `starts` and have these `shapes` and `sizes` of cells."""
    for n in range(len(index)):
        image = numbers[n]
        rest, stride, out[n] = index[n] - starts[image], 1, index[n]
        for axis in range(3, 0, -1):
            if shapes[image, axis] > 1:
                rest, place = divmod(rest, shapes[image, axis])
                out[n] -= place % sizes[image, axis] * stride
                stride *= shapes[image, axis]
