"""Compressed TIFF pages with a pyramid: what OME-TIFF and GeoTIFF have in common."""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from tifffile import TiffWriter

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.io.legend import Legend
from napari_clusterseg.io.writers import pyramid
from napari_clusterseg.kernels.pool import each
from napari_clusterseg.progress import Tick, ignore
from napari_clusterseg.tiling.lazy import compute

_TILE = 512
_HELD_BYTES = 2**26
_BAND = 2048
_STRIP_PIXELS = 2**18
_TILES_AT_ONCE = 64


class Pages:
    """The levels of an array that ends in Y and X, or in S, Y and X if it is `rgb`.

    A TIFF's tiles must be written in order, and dask computes chunks in any. So a large lazy
    array goes to a scratch folder first, and its tiles are copied from there.
    """

    def __init__(self, array: AnyArray, scratch: Path, tick: Tick = ignore, rgb: bool = False):
        share = 0.0 if isinstance(array, np.ndarray) else 0.8
        if share and array.size * array.dtype.itemsize <= _HELD_BYTES:
            (array,) = compute([array], lambda fraction: tick(share * fraction))
        self.levels = (
            pyramid.views(array)
            if isinstance(array, np.ndarray)
            else pyramid.store(scratch, array, lambda fraction: tick(share * fraction))
        )
        # Classic TIFF ends at 4 GB, and noise doesn't shrink.
        self.needs_bigtiff = math.prod(array.shape) * array.dtype.itemsize > 2**31
        self._rgb = rgb
        self._tick: Tick = lambda fraction: tick(share + (1 - share) * fraction)
        self._done, self._total = 0, sum(math.prod(level.shape) for level in self.levels)

    def write(
        self, tiff: TiffWriter, index: int, tiled: bool = True, empty: bool = False, **options: Any
    ) -> None:
        """Append one level, in tiles or else in strips. `options` go to tifffile.

        An `empty` level is only its directory, for a caller that places the tiles itself.
        """
        level = self.levels[index]
        shape = tuple(level.shape)
        if self._rgb:
            shape = (*shape[:-3], *shape[-2:], shape[-3])
            options |= {"photometric": "rgb", "planarconfig": "contig"}
        settings: dict[str, Any] = {
            "shape": shape,
            "dtype": level.dtype,
            "photometric": "minisblack",
            "compression": "zlib",
            "subfiletype": int(index > 0),
            "metadata": None,
        }
        if tiled:
            tiles = itertools.repeat(b"") if empty else self.tiles(index)
            tiff.write(tiles, tile=self.tile_shape(index), **settings | options)
        else:
            rows = 2 ** max(0, (_STRIP_PIXELS // level.shape[-1]).bit_length() - 1)
            rows = min(rows, _BAND)
            tiff.write(self._strips(level, rows), rowsperstrip=rows, **settings | options)

    def tile_shape(self, index: int) -> tuple[int, int]:
        """The height and the width of a level's tiles."""
        height, width = (min(_TILE, -(-size // 16) * 16) for size in self.levels[index].shape[-2:])
        return height, width

    def tiles(self, index: int, as_bits: bool = False) -> Iterator[bytes]:
        """A level's compressed tiles, in the order of a TIFF."""
        shape, tiles = self.tile_shape(index), self._raw_tiles(index)
        encode = partial(_encoded_tile, shape, as_bits)
        while batch := list(itertools.islice(tiles, _TILES_AT_ONCE)):
            yield from each(encode, batch, cost=8 * math.prod(shape))

    def _raw_tiles(self, index: int) -> Iterator[Array]:
        height, width = self.tile_shape(index)
        for band in self._bands(self.levels[index]):
            for top in range(0, band.shape[0], height):
                for left in range(0, band.shape[1], width):
                    yield band[top : top + height, left : left + width]

    def _strips(self, level: AnyArray, rows: int) -> Iterator[bytes]:
        """Strips come compressed, because tifffile would otherwise ask for whole planes."""
        for band in map(np.ascontiguousarray, self._bands(level)):
            strips = [band[top : top + rows] for top in range(0, len(band), rows)]
            yield from each(_deflated, strips)

    def _bands(self, level: AnyArray) -> Iterator[Array]:
        for plane in np.ndindex(level.shape[: -3 if self._rgb else -2]):
            for start in range(0, level.shape[-2], _BAND):
                band = np.asarray(level[(*plane, ..., slice(start, start + _BAND), slice(None))])
                yield np.moveaxis(band, 0, -1) if self._rgb else band
                self._done += band.size
                self._tick(self._done / self._total)


def color_table(legend: Legend | None, dtype: np.dtype[Any]) -> dict[str, Any]:
    """tifffile's options for a palette, where the labels' type can have one."""
    if legend is None or not legend.colors or dtype not in (np.uint8, np.uint16):
        return {}
    colormap = legend.palette(2 ** (8 * dtype.itemsize)).T.astype(np.uint16) * 257
    return {"photometric": "palette", "colormap": colormap}


def _encoded_tile(shape: tuple[int, int], as_bits: bool, tile: Array) -> bytes:
    # Most of a map may lie outside its study area.
    if tile.dtype.kind != "f" and not tile.any():
        return _blank(shape + tile.shape[2:], as_bits, tile.dtype)
    whole = np.zeros(shape + tile.shape[2:], tile.dtype)
    whole[: tile.shape[0], : tile.shape[1]] = tile
    return _deflated(whole, as_bits)


@lru_cache(maxsize=8)
def _blank(shape: tuple[int, ...], as_bits: bool, dtype: np.dtype[Any]) -> bytes:
    return _deflated(np.zeros(shape, dtype), as_bits)


def _deflated(pixels: Array, as_bits: bool = False) -> bytes:
    # ISA-L writes ordinary deflate, three times as fast as libdeflate and about 6% larger.
    return isal_zlib.compress((np.packbits(pixels) if as_bits else pixels).data, 1)
