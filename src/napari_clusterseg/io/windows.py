"""Arrays that are read one window at a time, and views that rearrange them without reading.

A reader describes its file with these. The same description is then read whole, or becomes a dask
array with one read per chunk, however many files and views lie behind it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array

Window: TypeAlias = tuple[slice, ...]
"""One slice per axis, each with its start and stop, and no step."""


class Windowed(ABC):
    """A picklable array that is indexed only by a `Window`. `chunks` is what it decodes at once."""

    def __init__(self, shape: Sequence[int], dtype: Any, chunks: Sequence[int]) -> None:
        self.shape = tuple(int(size) for size in shape)
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.chunks = tuple(int(min(pair)) for pair in zip(chunks, self.shape, strict=True))
        self.ndim = len(self.shape)

    @abstractmethod
    def __getitem__(self, window: Window) -> Array: ...


def whole(shape: Sequence[int]) -> Window:
    """The window that covers an array."""
    return tuple(slice(0, size) for size in shape)


def extent(window: Window) -> tuple[int, ...]:
    """The shape of what lies in a window."""
    return tuple(part.stop - part.start for part in window)


def _chunks(array: AnyArray) -> tuple[int, ...]:
    return tuple(getattr(array, "chunks", array.shape))


class Rearranged(Windowed):
    """Each new axis joins a group of the source's axes. An axis of length 1 may be left out."""

    def __init__(self, source: AnyArray, groups: Sequence[Sequence[int]]) -> None:
        self._source, self._groups = source, groups
        shape = [math.prod(source.shape[axis] for axis in group) for group in groups]
        chunks = [_chunks(source)[group[-1]] if group else 1 for group in groups]
        super().__init__(shape, source.dtype, chunks)

    def __getitem__(self, window: Window) -> Array:
        outer = list(whole(self._source.shape))
        cut, sizes = [], []
        for group, part in zip(self._groups, window, strict=True):
            first, last, stride = part.start, part.stop - 1, self._size(group)
            for axis in group:
                stride //= self._source.shape[axis]
                outer[axis] = slice(first // stride, last // stride + 1)
                same = first // stride == last // stride
                first, last = first % stride, last % stride
                if not same:
                    break
            cut.append(slice(first, first + part.stop - part.start))
            sizes.append(math.prod(outer[axis].stop - outer[axis].start for axis in group))
        order = [axis for group in self._groups for axis in group]
        order += sorted(set(range(len(outer))) - set(order))
        block: Array = self._source[tuple(outer)]
        return block.transpose(order).reshape(sizes)[tuple(cut)]

    def _size(self, group: Sequence[int]) -> int:
        return math.prod(self._source.shape[axis] for axis in group)


class Taken(Windowed):
    """The source's entries at the given rising indices, along some of its axes."""

    def __init__(self, source: AnyArray, indices: Mapping[int, Array]) -> None:
        self._source, self._indices = source, indices
        shape = [len(indices[i]) if i in indices else n for i, n in enumerate(source.shape)]
        super().__init__(shape, source.dtype, _chunks(source))

    def __getitem__(self, window: Window) -> Array:
        wanted = {axis: indices[window[axis]] for axis, indices in self._indices.items()}
        outer = list(window)
        for axis, indices in wanted.items():
            outer[axis] = slice(int(indices[0]), int(indices[-1]) + 1)
        block: Array = self._source[tuple(outer)]
        for axis, indices in wanted.items():
            block = block.take(indices - indices[0], axis)
        return block


class Joined(Windowed):
    """Arrays end to end along their first axis, in a dtype that holds them all."""

    def __init__(self, parts: Sequence[AnyArray]) -> None:
        self._parts = parts
        shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        dtype = np.result_type(*{part.dtype for part in parts})
        super().__init__(shape, dtype, _chunks(parts[0]))

    def __getitem__(self, window: Window) -> Array:
        block = np.empty(extent(window), self.dtype)
        at = -window[0].start
        for part in self._parts:
            start, stop = max(at, 0), min(at + part.shape[0], len(block))
            if start < stop:
                block[start:stop] = part[(slice(start - at, stop - at), *window[1:])]
            at += part.shape[0]
        return block
