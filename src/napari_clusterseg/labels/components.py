"""Connected components. Pixels connect through their faces.

They are found on runs, in bands of rows side by side, and the bands' seams are joined afterwards.
The libraries that do this use one core, apart from OpenCV, whose wheels clash with Qt's.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels import pool, runs
from napari_clusterseg.kernels.blocks import LANES, zeros
from napari_clusterseg.tiling.memory import require

_BAND_PIXELS = 2**21
_LEAST_PLANES = 8  # In a band of a volume, so that the seams are a small part of it.
_BYTES_PER_RUN = 12
_MOST_RUNS = 2**32 - 1


class Runs(NamedTuple):
    """The stretches of equal values along the rows of an array, and the patches that they form.

    Attributes:
        starts: The flat index of each run's first pixel, and then the array's size.
        patches: The uint32 number of each run's patch. Numbers run from 1 in the order of the
            patches' first pixels, and the value 0 has the number 0.
        n_patches: The last number.
        shape: The array's shape.
    """

    starts: Array
    patches: Array
    n_patches: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, frame: Array) -> Runs:
        """From integers or bools with up to three axes."""
        (height, width), is_mask = (1, *frame.shape)[-2:], frame.dtype == bool
        rows = np.ascontiguousarray(frame).view(f"u{frame.itemsize}").reshape(-1, width)
        rows.flags.writeable = False  # Or the kernels would be compiled for both kinds.
        bands, values = _bands(len(rows), height, width), rows.ravel()
        firsts = np.zeros(len(rows) + 1, np.int64)
        _each(lambda a, b: runs.count_runs(rows[a:b], firsts[a + 1 : b + 1]), bands)
        count = int(np.cumsum(firsts, out=firsts)[-1])
        if count > _MOST_RUNS:
            raise ValueError("The image has too many patches to number. Crop it first.")
        require(_BYTES_PER_RUN * count, "Finding connected patches", "Crop the image first.")
        starts, parents = np.empty(count + 1, np.int64), np.arange(count, dtype=np.uint32)
        starts[-1] = rows.size

        def join(span: tuple[int, int], partners: tuple[int, int]) -> None:
            runs.join_rows(
                values, is_mask, (height, width), span, partners, firsts, starts, parents
            )

        _each(lambda *span: runs.list_runs(rows, span, zeros(32 * LANES), firsts, starts), bands)
        _each(lambda *span: join(span, span), bands)
        for first, stop in bands[1:]:
            join((first, min(first + height, stop)), (0, first))
        return cls(starts, parents, runs.number_roots(values, starts, parents), frame.shape)

    def sizes(self) -> Array:
        """The pixels of each number, from 0 on."""
        return np.bincount(self.patches, np.diff(self.starts), self.n_patches + 1).astype(np.int64)

    def painted(self, numbers: Array | None = None) -> Array:
        """Each pixel's patch number as uint32, or that patch's entry in the uint32 `numbers`."""
        own = self.patches if numbers is None else numbers[self.patches]
        ids = np.empty(self.shape, np.uint32)
        cuts = np.searchsorted(self.starts, np.arange(0, ids.size, _BAND_PIXELS)).tolist()
        parts = list(itertools.pairwise([*cuts, len(own)]))
        _each(lambda a, b: runs.paint_runs(self.starts[a : b + 1], own[a:b], ids.ravel()), parts)
        return ids


def connected_components(frame: Array) -> tuple[Array, int]:
    """Number the patches of equal value in an array of up to three axes, and count them.

    The numbers are uint32, and run from 1 in the order of the patches' first pixels. 0 stays 0.
    """
    found = Runs.of(frame)
    return found.painted(), found.n_patches


def _bands(n_rows: int, height: int, width: int) -> list[tuple[int, int]]:
    step = max(1, _BAND_PIXELS // width, _LEAST_PLANES * height * (n_rows > height))
    return list(itertools.pairwise([*range(0, n_rows, step), n_rows]))


def _each(work: Callable[[int, int], None], spans: list[tuple[int, int]]) -> None:
    list(pool.each(lambda span: work(*span), spans))
