"""Memory for chunks that is used again once nothing refers to it.

The system clears every page of a new array, which takes longer than filling it does.
"""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from napari_clusterseg.arrays import Array

_MOST_SPARES = 4
_LEAST_BYTES, _MOST_BYTES = 2**22, 2**26


class Recycler:
    """Makes arrays, and keeps the memory of a few that are gone. A pickled one starts empty."""

    def __init__(self) -> None:
        self._spares: deque[Array] = deque(maxlen=_MOST_SPARES)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """What `np.empty` gives."""
        size = math.prod(shape) * dtype.itemsize
        if not _LEAST_BYTES <= size <= _MOST_BYTES:
            return np.empty(shape, dtype)
        try:
            memory = self._spares.pop()
        except IndexError:
            memory = None
        if memory is None or memory.size < size:
            memory = np.empty(size, np.uint8)
        # Behind a memoryview, `flat` and not `memory` is the base that all later views keep alive.
        flat = np.frombuffer(memory.data[:size], dtype)
        weakref.finalize(flat, self._spares.append, memory)
        return flat.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()
