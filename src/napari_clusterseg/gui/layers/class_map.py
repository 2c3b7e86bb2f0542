"""Telling a map of classes, such as a reference raster, from an image to segment."""

import numpy as np
from napari.layers import Image

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.layers.origin import file_of

_ROWS, _LAZY_COLUMNS = 64, 1024
_MOST_CHANGES = 0.4  # The share of steps to a neighbour. Measured values change at most steps.


def may_hold_classes(layer: Image) -> bool:
    """Whether the layer is a file's one band of integers, as which a class map opens."""
    is_plane = len(layer.data.shape) == 2 and np.issubdtype(layer.dtype, np.integer)
    return is_plane and file_of(layer) is not None


def looks_like_classes(layer: Image) -> bool:
    """Whether it also consists of flat patches."""
    return may_hold_classes(layer) and is_patchy(layer.data[0] if layer.multiscale else layer.data)


def is_patchy(data: AnyArray) -> bool:
    """Whether most pixels of a plane equal their neighbour. This reads a few of its rows."""
    height, width = data.shape
    if isinstance(data, np.ndarray):
        rows = data[:: max(1, height // _ROWS)]
    else:
        top, left = max(0, height - _ROWS) // 2, max(0, width - _LAZY_COLUMNS) // 2
        rows = np.asarray(data[top : top + _ROWS, left : left + _LAZY_COLUMNS])
    # An empty background is flat in any image, so it doesn't count.
    foreground = np.count_nonzero(rows != np.median(rows))
    return bool(np.count_nonzero(rows[:, 1:] != rows[:, :-1]) <= _MOST_CHANGES * foreground)
