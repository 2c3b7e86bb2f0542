"""One-dimensional filters on float64 arrays of the shape `(outer, length, inner)`.

They do what `scipy.ndimage` does, several times as fast, because their inner loops vectorise.
Beyond the ends, values are 0.
"""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.jit import kernel

_RUN = 1024  # Values that stay in the first-level cache while every tap is added to them.


@kernel
def correlate(values: Array, taps: Array, inner: int, out: Array) -> None:
    """Filter along `length` with symmetric `taps`, of which the middle and the later ones are
    given. The last two axes of `values` and `out` are flattened into one."""
    size = values.shape[1]
    for outer in range(len(values)):
        source, target = values[outer], out[outer]
        for begin in range(0, size, _RUN):
            stop = begin + _RUN if begin + _RUN < size else size
            for i in range(begin, stop):
                target[np.uint64(i)] = source[np.uint64(i)] * taps[0]
            for n in range(1, len(taps)):
                shift, tap = n * inner, taps[n]
                for i in range(begin if begin > shift else shift, stop):
                    target[np.uint64(i)] += source[np.uint64(i - shift)] * tap
                for i in range(begin, stop if stop < size - shift else size - shift):
                    target[np.uint64(i)] += source[np.uint64(i + shift)] * tap


@kernel
def add_to_cells(values: Array, cells: Array, out: Array) -> None:
    """Add each slice along `length` to its cell's slice of `out`."""
    for outer in range(len(values)):
        for at in range(len(cells)):
            cell = np.uint64(cells[at])
            for i in range(values.shape[2]):
                out[outer, cell, i] += values[outer, at, i]


@kernel
def interpolate(values: Array, below: Array, rest: Array, out: Array) -> None:
    """Fill each slice along `length` from between the slice `below` and the next."""
    for outer in range(len(values)):
        for at in range(len(below)):
            low, high, share = np.uint64(below[at]), np.uint64(below[at] + 1), rest[at]
            for i in range(values.shape[2]):
                start = values[outer, low, i]
                out[outer, at, i] = start + (values[outer, high, i] - start) * share
