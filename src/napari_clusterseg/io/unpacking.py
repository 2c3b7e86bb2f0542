"""Physical values from stored counts, a window at a time."""

from collections.abc import Sequence

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.image.packing import Packing, unpacked_dtype
from napari_clusterseg.io.recycling import Recycler
from napari_clusterseg.io.windows import Window, Windowed

# So many values stay in the processor's cache through all the steps.
_CACHED_VALUES = 2**17


class Unpacked(Windowed):
    """Each band of `(C, Y, X)` counts times its scale plus its offset, with NaN at its fills."""

    def __init__(
        self, counts: Windowed, packing: Packing, fills: Sequence[Sequence[float]]
    ) -> None:
        self._counts, self._packing, self._fills = counts, packing, fills
        self._recycler = Recycler()
        super().__init__(counts.shape, unpacked_dtype(counts.dtype, packing), counts.chunks)

    def __getitem__(self, window: Window) -> Array:
        counts = self._counts[window]
        block = self._recycler.empty(counts.shape, self.dtype)
        rows = max(1, _CACHED_VALUES // block.shape[-1])
        described = zip(self._packing[window[0]], self._fills[window[0]], strict=True)
        for band, stored, ((scale, offset), fills) in zip(block, counts, described, strict=True):
            for top in range(0, len(band), rows):
                values, numbers = band[top : top + rows], stored[top : top + rows]
                values[...] = numbers
                values *= scale
                values += offset
                for fill in fills:
                    if (found := numbers == fill).any():
                        values[found] = np.nan
        return block


def physical(scale: float, offset: float, fill: float | None, stored: Array) -> Array:
    """Float64 `stored * scale + offset`, of any shape, with NaN where `fill` was stored."""
    values = stored.astype(np.float64) * scale + offset
    return values if fill is None else np.where(stored == fill, np.nan, values)
