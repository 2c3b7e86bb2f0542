"""Kernels that read an image's own dtype and memory order.

Channel `c` of pixel `i` is `flat[starts[c] + i * step]`.
"""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import (
    get,
    get_scaled,
    larger,
    largest,
    put,
    smaller,
    spread,
    total,
)
from napari_clusterseg.kernels.transpose import SQUARE, prefetch, transpose_square

Layout = tuple[Array, Array, int]
"""`flat`, `starts` and `step`."""

Planar = tuple[Array, Array]
"""`flat` and `starts`, where the step is 1."""

_RUN = 4096  # Pixels whose flags or labels stay in the first-level cache over all the channels.
INTERLEAVED_RUN = 4 * LANES
_FAR = np.float32(1e9)  # No scaled feature is further out, so squares stay finite.
_HUGE = np.float32(1e37)  # Sums of a few such values are still finite.


@kernel
def split_few(flat: Array, step: tuple[int, ...], size: int, out: Array) -> None:
    """Copy interleaved channels into the rows of `out`. The step is the length of the tuple,
    which is part of its type: LLVM then knows it, and vectorises the loop."""
    for i in range(size - 1):
        for c in range(len(step)):
            out[c, i] = flat[i * len(step) + c]
    last = (size - 1) * len(step)
    for c in range(len(flat) - last):
        out[c, size - 1] = flat[last + c]


@kernel
def split_many(layout: Layout, in_squares: bool, size: int, out: Array) -> None:
    """The same for any step. If `in_squares`, the channels are adjacent and in order, and `out`
    has a multiple of `SQUARE` rows."""
    flat, starts, step = layout
    done = 0
    # Squares read past the last channel, so the last pixels are left to the plain loop.
    while in_squares and done + SQUARE <= size:
        if starts[0] + (done + SQUARE - 1) * step + len(out) > len(flat):
            break
        for c in range(0, len(starts), SQUARE):
            transpose_square(flat, starts[c] + done * step, step, out, (c, done))
        done += SQUARE
    for begin in range(done, size, SQUARE**2):
        for c in range(len(starts)):
            for i in range(begin, begin + SQUARE**2 if begin + SQUARE**2 < size else size):
                out[c, np.uint64(i)] = flat[np.uint64(starts[c] + i * step)]


@kernel
def load(planes: Planar, first: int, size: int, offset: Array, gain: Array, block: Array) -> None:
    """Fill `block` with `size` pixels from `first` on, centred and scaled as by `get_scaled`.
    NaN becomes finite."""
    flat, starts = planes
    for c in range(len(starts)):
        source, shift, scale = starts[c] + first, offset[c], gain[c]
        whole = size - size % LANES
        for i in range(0, whole, LANES):
            put(
                block,
                (c, i),
                smaller(larger(get_scaled(flat, source + i, shift, scale), -_FAR), _FAR),
            )
        if whole < size:
            for i in range(whole, size):
                block[c, i] = gain.dtype.type(np.float64(flat[source + i]) - shift) * scale
            put(block, (c, whole), smaller(larger(get(block, (c, whole)), -_FAR), _FAR))


@kernel
def load_interleaved(
    layout: Layout, first: int, size: int, offset: Array, gain: Array, scratch: Array, block: Array
) -> None:
    """`load` for channels that are adjacent and in order. They are transposed a few at a time into
    `scratch`, `(SQUARE, INTERLEAVED_RUN)` of their own dtype, which stays in the first-level cache.
    """
    flat, starts, step = layout
    for begin in range(0, size, INTERLEAVED_RUN):
        length = min(size - begin, INTERLEAVED_RUN)
        # Squares hop through memory, which the processor can't foresee, so the next run is fetched.
        ahead = starts[0] + (first + begin + INTERLEAVED_RUN) * step
        for top in range(0, len(starts), SQUARE):
            source, rows = starts[top] + (first + begin) * step, min(len(starts) - top, SQUARE)
            for i in range(0, length, SQUARE):
                at = source + i * step
                for line in range(0, SQUARE * rows, 64 // flat.itemsize):
                    prefetch(flat, ahead + line)
                ahead += SQUARE * rows
                if at + (SQUARE - 1) * step + SQUARE <= len(flat):
                    transpose_square(flat, at, step, scratch, (0, i))
                else:  # A square would read past the end.
                    for pixel in range(min(length - i, SQUARE)):
                        for c in range(rows):
                            scratch[c, i + pixel] = flat[at + pixel * step + c]
            for c in range(rows):
                shift, scale = offset[top + c], gain[top + c]
                for i in range(length, (length + LANES - 1) // LANES * LANES):
                    scratch[c, i] = scratch[c, 0]
                for i in range(0, length, LANES):
                    value = get_scaled(scratch, (c, i), shift, scale)
                    put(block, (top + c, begin + i), smaller(larger(value, -_FAR), _FAR))


@kernel
def convert(planes: Planar, size: int, offset: Array, gain: Array, block: Array) -> None:
    """Fill `block` with `(values - offset) * gain`, and its padding with 0. `offset` and `gain`
    have a row for each equal part of the pixels. Values beyond float32 become finite."""
    flat, starts = planes
    length = size // len(offset)
    for c in range(len(starts)):
        for part in range(len(offset)):
            begin, shift, scale = part * length, offset[part, c], gain[part, c]
            whole = begin + length - length % LANES
            for i in range(begin, whole, LANES):
                value = get_scaled(flat, starts[c] + i, shift, scale)
                put(block, (c, i), smaller(larger(value, -_HUGE), _HUGE))
            for i in range(whole, begin + length):
                single = np.float32((flat[starts[c] + i] - shift) * scale)
                block[c, i] = min(single, _HUGE) if single > -_HUGE else -_HUGE
        for i in range(size, block.shape[1]):
            block[c, i] = 0


@kernel
def extremes(planes: Planar, size: int, out: Array) -> None:
    """Fill a row of `out` for each channel: its least and greatest value as float32, NaN aside,
    and 0 if all of them are finite."""
    flat, starts = planes
    for c in range(len(starts)):
        low, high, zero = spread(np.inf), spread(-np.inf), spread(0.0)
        whole = size - size % LANES
        for i in range(0, whole, LANES):
            value = get_scaled(flat, starts[c] + i, 0.0, 1.0)
            low, high, zero = smaller(value, low), larger(value, high), zero + value * 0.0
        for i in range(whole, size):
            value = spread(flat[starts[c] + i])
            low, high, zero = smaller(value, low), larger(value, high), zero + value * 0.0
        out[c, 0], out[c, 1], out[c, 2] = -largest(0.0 - low), largest(high), total(zero)


@kernel
def screen(planes: Planar, low: float, high: float, in_all: bool, keep: Array) -> None:
    """Clear `keep` where a channel is not finite, or where any channel (every channel, if
    `in_all`) lies from `low` to `high`."""
    flat, starts = planes
    for begin in range(0, len(keep), _RUN):
        part = keep[begin : begin + _RUN]
        # Bit 0 stays while all channels pass, and bit 1 comes with the first that holds data.
        for c in range(len(starts)):
            source = starts[c] + begin
            for i in range(len(part)):
                value = np.float64(flat[np.uint64(source + i)])
                data = np.uint8((value < low) | (value > high))
                fine = np.uint8(abs(value) < np.inf) & (data | np.uint8(in_all))
                part[i] = (part[i] & (2 | fine)) | (data + data)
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
    flat, starts, step = layout
    run = _RUN if step <= 4 else SQUARE**2
    for begin in range(0, len(labels), run):
        part = labels[begin : begin + run]
        for c in range(len(starts)):
            target, values = starts[c] + begin * step, palette[c]
            for i in range(len(part)):
                if part[i]:
                    flat[np.uint64(target + i * step)] = values[part[i]]
