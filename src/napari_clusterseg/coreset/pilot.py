"""A first look at a few small windows of an image, which costs no pass over it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.sampling import Candidates, Sampler
from napari_clusterseg.features.extractor import FeatureExtractor
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import Box, Shape, Tiling, box_at, whole
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import Tile

WINDOWS = 16
_WINDOW_EDGE = 24
_MOST_IMAGES = 8
_TOO_FEW = 1 / 8
_PLENTY = 16 * WINDOWS


class Pilot(NamedTuple):
    """What the windows hold, without the hot pixels.

    Attributes:
        features: The features of each window.
        values: The channels that those were computed from.
        pixels: About how many pixels the images include. It errs on the low side.
    """

    features: list[Tile]
    values: list[Tile]
    pixels: float

    @classmethod
    def of(
        cls,
        images: Sequence[PreparedImage],
        count: int = WINDOWS,
        seek: bool = True,
        cover: bool = False,
    ) -> "Pilot":
        """From `count` windows in each of up to eight of the images. With `seek`, windows that
        a mask leaves nearly empty are moved into it. With `cover`, an image that holds no
        more pixels than they would is taken whole."""
        some = images[:: math.ceil(len(images) / _MOST_IMAGES)]
        features, values, shares = [], [], []
        for image in some:
            canonical, extractor = image.canonical, image.extractor
            look = partial(passes.visit, canonical, halo=extractor.halo(canonical))
            is_whole = cover and canonical.size <= count * _WINDOW_EDGE**2
            boxes = [whole(canonical.shape)] if is_whole else _spread(canonical.shape, count)
            seen = look(boxes, work=partial(_read, extractor))
            share = _included_share([tile for tile, _ in seen])
            shares.append(share**2)
            if seek and not is_whole and share < _TOO_FEW and canonical.mask is not None:
                boxes, masked_share = _within_mask(canonical, count)
                seen = look(boxes, work=partial(_read, extractor)) or seen
                shares[-1] = masked_share * _included_share([tile for tile, _ in seen]) ** 2
            features += [tile for tile, _ in seen]
            values += [tile for _, tile in seen]
        return cls(features, values, sum(image.canonical.size for image in images) * min(shares))

    def rows(self, most: int | None = None) -> Array:
        """`(n, features)`, for the included pixels, or for about `most` of them."""
        every = 1 + sum(tile.n_included for tile in self.features) // most if most else 1
        return np.concatenate([tile.included_rows(every) for tile in self.features])


def _read(extractor: FeatureExtractor, canonical: CanonicalImage, box: Box) -> tuple[Tile, Tile]:
    values = canonical.without_hot_pixels(canonical.tile(box, extractor.channels), box)
    if extractor.is_plain:
        return values, values
    return replace(extractor.read(canonical, box), keep=values.keep), values


def _included_share(tiles: list[Tile]) -> float:
    return sum(tile.n_included for tile in tiles) / max(1, sum(tile.size for tile in tiles))


def _window_shape(shape: Shape) -> Shape:
    height = min(shape[2], _WINDOW_EDGE)
    return 1, 1, height, min(shape[3], _WINDOW_EDGE**2 // height)


def _boxes(corners: Array, size: Shape, shape: Shape) -> list[Box]:
    return [box_at(corner, size, shape) for corner in corners.astype(np.int64).tolist()]


def _spread(shape: Shape, count: int) -> list[Box]:
    """Windows spread evenly by a Kronecker sequence, the first of them in the middle."""
    size = _window_shape(shape)
    places = (0.5 + np.arange(count)[:, None] * np.sqrt([7, 3, 2, 13])) % 1
    return _boxes(places * (np.subtract(shape, size) + 1), size, shape)


def _within_mask(canonical: CanonicalImage, count: int) -> tuple[list[Box], float]:
    """Windows around pixels that the mask includes, and the share of the pixels that it does.
    Only the mask is read."""
    assert canonical.mask is not None
    shape, size = canonical.shape, _window_shape(canonical.shape)
    mask = CanonicalImage(canonical.mask, canonical.mask, None, canonical.held, shape)
    pixels, sample = passes.reduce(mask, Tiling(2**20), _draw_from_mask, _merge)
    index = sample.index[np.lexsort((sample.index, sample.rolls))[:count]]
    corners = np.transpose(np.unravel_index(index, shape)) - np.array(size) // 2
    corners = corners.clip(0, np.subtract(shape, size))
    return _boxes(corners, size, shape), pixels / canonical.size


def _draw_from_mask(mask: CanonicalImage, box: Box) -> tuple[int, Candidates]:
    tile = mask.tile(box)
    cap = _PLENTY / max(1, tile.n_included)  # Only the few lowest rolls of a box can matter.
    return tile.n_included, Sampler.even(1, np.uint64(0), cap).draw(mask, box, tile, 0, None)


def _merge(parts: list[tuple[int, Candidates]]) -> tuple[int, Candidates]:
    return sum(pixels for pixels, _ in parts), Candidates.merge([sample for _, sample in parts])
