"""Telling whether pixels were changed in place, which napari doesn't announce."""

from collections.abc import Iterable, Sequence

import numpy as np
from isal import isal_zlib
from napari.layers import Layer

from napari_clusterseg.arrays import Sliceable

_BUFFER_ITEMS = 2**20


def checksum(arrays: Iterable[Sliceable]) -> int:
    """A number that changes with any value of the arrays that are in memory."""
    total = 0
    for array in arrays:
        if isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            parts = np.nditer(array, ("external_loop", "buffered"), buffersize=_BUFFER_ITEMS)
            for part in parts:
                total = isal_zlib.crc32(np.ascontiguousarray(part).data, total)
    return total


def layer_checksum(layer: Layer) -> int:
    """The `checksum` of a layer's pixels, or of the corners of its shapes."""
    return checksum(layer.data if isinstance(layer.data, Sequence) else [layer.data])


def finest_level(layer: Layer) -> Sliceable:
    """An Image or Labels layer's data at full resolution."""
    data: Sliceable = layer.data[0] if layer.multiscale else layer.data
    return data
