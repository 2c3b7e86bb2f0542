"""Kernels that read an image's own dtype and memory order.

Channel `c` of pixel `i` is `flat[starts[c] + i * step]`. A small step also comes as the length of
the tuple `fixed`, which is part of its type: LLVM then knows the step, and vectorises the loads.
"""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import get, put, spread
from napari_clusterseg.kernels.transpose import SQUARE, transpose_square

Layout = tuple[Array, Array, int, tuple[int, ...]]
"""`flat`, `starts`, `step` and `fixed`."""

_RUN = 256  # Pixels whose channels are all read while they are still in the first-level cache.
_FAR = np.float32(1e9)  # No scaled feature is further out, so squares stay finite.


@helper
def _step(layout: Layout) -> int:
    return len(layout[3]) if len(layout[3]) else layout[2]


@kernel
def split_channels(flat: Array, starts: Array, step: int, size: int, out: Array) -> None:
    """Copy `size` pixels of widely interleaved channels into the rows of `out`, where loads can
    be vectorised. `out` has a multiple of `SQUARE` rows."""
    done = 0
    if len(starts) > SQUARE // 4:
        first, last = starts[0], starts[len(starts) - 1]
        in_order = True
        for c in range(len(starts)):
            in_order &= starts[c] == first + c
        # Squares read past the last channel, so the last pixels are left to the plain loop.
        while (
            in_order
            and done + SQUARE <= size
            and last + (done + SQUARE - 1) * step + SQUARE <= len(flat)
        ):
            for c in range(0, len(starts), SQUARE):
                transpose_square(flat, first + c + done * step, step, out, (c, done))
            done += SQUARE
    for begin in range(done, size, _RUN):
        for c in range(len(starts)):
            for i in range(begin, begin + _RUN if begin + _RUN < size else size):
                out[c, np.uint64(i)] = flat[np.uint64(starts[c] + i * step)]


@kernel
def load(layout: Layout, first: int, size: int, offset: Array, gain: Array, block: Array) -> None:
    """Fill `block` with `size` pixels from `first` on, centred and scaled. NaN becomes finite."""
    flat, starts, step = layout[0], layout[1], _step(layout)
    run = _RUN if step > 1 else size
    for begin in range(0, size, run):
        count = run if begin + run < size else size - begin
        for c in range(len(starts)):
            source, shift, scale = starts[c] + (first + begin) * step, offset[c], gain[c]
            for i in range(count):
                value = np.float32((flat[np.uint64(source + i * step)] - shift) * scale)
                value = value if value > -_FAR else -_FAR
                block[c, np.uint64(begin + i)] = value if value < _FAR else _FAR


@kernel
def screen(layout: Layout, low: float, high: float, in_all: bool, keep: Array) -> None:
    """Clear `keep` where a channel is not finite, or where any channel (every channel, if
    `in_all`) lies from `low` to `high`."""
    flat, starts, step = layout[0], layout[1], _step(layout)
    run = _RUN if step > 1 else 16 * _RUN
    for begin in range(0, len(keep), run):
        part = keep[begin : begin + run]
        # Bit 0 stays while all channels pass, and bit 1 comes with the first that holds data.
        for c in range(len(starts)):
            source = starts[c] + begin * step
            for i in range(len(part)):
                value = np.float64(flat[np.uint64(source + i * step)])
                data = (value < low) | (value > high)
                fine = (value - value == 0) & (data | in_all)
                part[i] = (part[i] & (2 | fine)) | (2 * data)
        for i in range(len(part)):
            part[i] = part[i] == 3


@kernel
def project(block: Array, size: int, matrix: Array, out: Array) -> None:
    """`out = matrix @ block`, for the first `size` pixels."""
    for i in range(0, size, LANES):
        for row in range(matrix.shape[0]):
            value = spread(0.0)
            for c in range(matrix.shape[1]):
                value += get(block, (c, i)) * matrix[row, c]
            put(out, (row, i), value)


@kernel
def look_up(table: Array, indices: Array, out: Array) -> None:
    """`out = table[indices]` for unsigned indices, without the index copy that NumPy makes."""
    for i in range(len(out)):
        out[i] = table[indices[i]]


@kernel
def paint(layout: Layout, labels: Array, palette: Array) -> None:
    """Overwrite each labelled pixel with its row of `palette`."""
    flat, starts, step = layout[0], layout[1], _step(layout)
    run = _RUN if step > 1 else len(labels)
    for begin in range(0, len(labels), run):
        part = labels[begin : begin + run]
        for c in range(len(starts)):
            target, values = starts[c] + begin * step, palette[c]
            for i in range(len(part)):
                if part[i]:
                    flat[np.uint64(target + i * step)] = values[part[i]]
