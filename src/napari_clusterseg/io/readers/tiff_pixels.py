"""Windows of a TIFF file's pixels. The file is open only while one is read."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.readers.tiff_images import TRUNCATED, TiffImage, open_images, plain_offset
from napari_clusterseg.io.windows import Window, Windowed, whole

_OPENING = threading.Lock()


class TiffPixels(Windowed):
    """One pyramid level of some of a file's images. With several, the first axis runs over them."""

    def __init__(
        self, path: Path, images: Sequence[TiffImage], indices: Sequence[int], level: int
    ) -> None:
        self._path, self._indices, self._level = path, indices, level
        every = [images[index].series.levels[level] for index in indices]
        series, page = every[0], every[0].keyframe
        self._shape = series.shape
        self._stored_dtype = series.dtype.newbyteorder(page.parent.byteorder)
        self._places = [
            (s.keyframe.parent.filehandle.path, None if s.transform else plain_offset(s))
            for s in every
        ]
        self._opened: tuple[int, list[Any]] | None = None
        self._readers = 0
        tile = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
        self._is_plain = all(offset is not None for _, offset in self._places)
        if self._is_plain:
            tile = {"Y": 64, "X": 1024}
        chunks = [tile.get(letter) or 1 for letter in series.axes]
        stacked = len(indices) > 1
        super().__init__(
            [len(indices)] * stacked + list(series.shape), series.dtype, [1] * stacked + chunks
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None, "_readers": 0}

    def __getitem__(self, window: Window) -> Array:
        stacked = len(self._indices) > 1
        with naming(self._path):
            if window == whole(self.shape) and self._is_plain:
                parts = [self._plain(file, offset) for file, offset in self._places]
            elif window == whole(self.shape):
                with open_images(self._path) as (_, images):
                    parts = [images[i].series.levels[self._level].asarray() for i in self._indices]
            else:
                chosen = range(len(self._indices))[window[0] if stacked else slice(1)]
                parts = [self._part(i, window[stacked:]) for i in chosen]
        return np.stack(parts) if stacked else parts[0]

    def _plain(self, file: str, offset: int | None) -> Array:
        pixels = np.empty(self._shape, self._stored_dtype)
        with Path(file).open("rb") as opened:
            opened.seek(offset or 0)
            if opened.readinto(pixels.reshape(-1).view(np.uint8).data) < pixels.nbytes:
                raise ValueError(TRUNCATED)
        return pixels if pixels.dtype.isnative else pixels.byteswap(inplace=True).view(self.dtype)

    def _part(self, i: int, window: Window) -> Array:
        file, offset = self._places[i]
        if offset is None:
            with self._arrays() as arrays:
                return np.asarray(arrays[i][window])
        # The map lasts for one window, so that its pages don't pile up in memory.
        mapped = np.memmap(file, self._stored_dtype, "r", offset, self._shape)
        return np.array(mapped[window], self.dtype)

    @contextmanager
    def _arrays(self) -> Iterator[list[Any]]:
        """The series as Zarr arrays, parsed once per process: a fork would share file offsets.

        Their stores open files as they need them. The last reader closes those, because Windows
        lets no one move or delete an open file.
        """
        from napari_clusterseg.io.readers.tiff_store import close_files, open_series

        with _OPENING:
            if self._opened is None or self._opened[0] != os.getpid():
                with open_images(self._path) as (_, images):
                    arrays = [open_series(images[i].series, self._level) for i in self._indices]
                self._opened, self._readers = (os.getpid(), arrays), 0
            arrays = self._opened[1]
            self._readers += 1
        try:
            yield arrays
        finally:
            with _OPENING:
                self._readers -= 1
                if not self._readers:
                    close_files(arrays)
