"""Windows of a TIFF file's pixels, and the check that they are all there."""

import math
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from napari_clusterseg.arrays import Array
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.windows import Window, Windowed, whole

_OPENING = threading.Lock()


class TiffPixels(Windowed):
    """One pyramid level of some series. With several series, the first axis runs over them."""

    def __init__(self, path: Path, tiff: TiffFile, indices: list[int], level: int) -> None:
        self._path, self._indices, self._level = path, indices, level
        series = tiff.series[indices[0]].levels[level]
        page = series.keyframe
        self._shape = series.shape
        self._stored_dtype = series.dtype.newbyteorder(tiff.byteorder)
        self._offsets = [_plain_offset(tiff.series[index].levels[level]) for index in indices]
        self._opened: tuple[int, list[Any]] | None = None
        tile = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
        if None not in self._offsets:
            tile = {"Y": 64, "X": 1024}
        chunks = [tile.get(letter) or 1 for letter in series.axes]
        stacked = len(indices) > 1
        super().__init__(
            [len(indices)] * stacked + list(series.shape), series.dtype, [1] * stacked + chunks
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def __getitem__(self, window: Window) -> Array:
        stacked = len(self._indices) > 1
        with naming(self._path):
            if window == whole(self.shape):
                with TiffFile(self._path) as tiff:
                    parts = [tiff.series[i].levels[self._level].asarray() for i in self._indices]
            else:
                chosen = range(len(self._indices))[window[0] if stacked else slice(1)]
                parts = [self._part(i, window[stacked:]) for i in chosen]
        return np.stack(parts) if stacked else parts[0]

    def _part(self, i: int, window: Window) -> Array:
        if (offset := self._offsets[i]) is None:
            return np.asarray(self._arrays()[i][window])
        # The map lasts for one window, so that its pages don't pile up in memory.
        mapped = np.memmap(self._path, self._stored_dtype, "r", offset, self._shape)
        return np.array(mapped[window], self.dtype)

    def _arrays(self) -> list[Any]:
        """The series as Zarr arrays, opened once per process: a fork would share file offsets."""
        from napari_clusterseg.io.readers.tiff_store import open_series

        with _OPENING:
            if self._opened is None or self._opened[0] != os.getpid():
                tiff = TiffFile(self._path)
                weakref.finalize(self, tiff.close)
                arrays = [open_series(tiff.series[i], self._level) for i in self._indices]
                self._opened = os.getpid(), arrays
            return self._opened[1]


def checked_files(tiff: TiffFile, indices: list[int]) -> list[Path]:
    """The files that hold these series. tifffile would read a damaged one as fewer planes."""
    kind = tiff.series[0].kind
    # GDAL copies a description that no longer fits, so in a GeoTIFF that is no sign of damage.
    fell_back = kind == "generic" and tiff.is_imagej and not tiff.is_geotiff
    if fell_back or (kind in ("generic", "uniform", "shaped") and _cut(tiff)):
        raise ValueError("it is truncated or damaged: some of its planes are missing")
    files: dict[str, None] = {}
    for series in (tiff.series[index] for index in indices):
        if (offset := _plain_offset(series)) is not None:
            ends = [(tiff, offset + math.prod(series.shape) * series.dtype.itemsize)]
        elif any(page is None for page in series):
            raise ValueError("some of its planes are missing, or lie in files that aren't there")
        else:
            ends = [(page.parent, _end(page)) for page in series if page is not None]
        for parent, end in ends:
            if end > parent.filehandle.size:
                raise ValueError("it is truncated: it ends before its pixels do")
            files[parent.filehandle.path] = None
    return [Path(name) for name in files]


def _plain_offset(series: Any) -> int | None:
    """Where the pixels start, if they lie in this file as they would in memory."""
    return None if series.is_multifile else series.dataoffset


def _end(page: Any) -> int:
    return int(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0))


def _cut(tiff: TiffFile) -> bool:
    """Whether the last page that could be read points to a further one."""
    position = tiff.pages.next_page_offset
    if position is None:
        return False
    tiff.filehandle.seek(position)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))
