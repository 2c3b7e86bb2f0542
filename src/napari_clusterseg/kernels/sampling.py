"""Kernels that draw pixels by a hash of their index, which no layout or chunking can change."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import (
    bits,
    get,
    larger,
    largest,
    lowest_bit,
    put,
    smaller,
    spread,
    total,
)
from napari_clusterseg.kernels.transpose import prefetch

# The multipliers of the SplitMix64 generator (Steele, Lea and Flood, 2014).
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_HUGE = np.float32(1e30)
_AHEAD = 8192  # Bytes.


@kernel
def roll(rows: Array, width: int, salt: np.uint64, out: Array) -> None:
    """A number from 0 to 1 for each pixel of a box whose rows are `width` long, and start at the
    image-wide indices `rows`."""
    for row in range(len(rows)):
        part, index = out[row * width : (row + 1) * width], np.uint64(rows[row])
        for i in range(width):
            z = (index + np.uint64(i)) * _GAMMA + salt
            z = (z ^ (z >> np.uint64(30))) * _MIX_1
            z = (z ^ (z >> np.uint64(27))) * _MIX_2
            part[i] = np.float32(np.int64(z >> np.uint64(1))) * np.float32(2.0**-63)


@kernel
def shortlist(
    flat: Array,
    step: int,
    size: int,
    rolls: Array,
    near: float,
    far: float,
    rows: Array,
    out: Array,
) -> int:
    """List the pixels that `pick` might, from interleaved values that need not be transposed.
    Returns how many there are. Their squared lengths are only as exact as float32 allows.

    `rows` has four of `(LANES + 1) * step` values or more. The first two are the offset and the
    gain of each value, pixel after pixel. The third is 1 for a pixel's values and 0 beyond, and the
    last is scratch, which must be finite. Pixels too near the end to be read so are all listed.
    """
    found, run, turn = 0, LANES * step, LANES % step
    whole = min(size, len(flat) // step) // LANES * LANES
    for i in range(0, whole, LANES):
        most, channel = spread(0.0), 0
        for at in range(0, run, LANES):
            prefetch(flat, i * step + at + _AHEAD // flat.itemsize)
            x = (get(flat, i * step + at) - get(rows, (0, channel))) * get(rows, (1, channel))
            channel += turn if channel + turn < step else turn - step
            square = smaller(x * x, _HUGE)
            put(rows, (3, at), square)
            most = larger(square, most)
        flags = bits(get(rolls, i) < larger(spread(largest(most) * step * far), near))
        while flags:
            lane, square = lowest_bit(flags), spread(0.0)
            for at in range(0, step, LANES):
                square += get(rows, (3, lane * step + at)) * get(rows, (2, at))
            out[found] = i + lane
            found += (rolls[i + lane] < near) | (rolls[i + lane] < total(square) * far)
            flags &= flags - 1
    for i in range(whole, size):
        out[found] = i
        found += 1
    return found


@kernel
def pick(
    block: Array, size: int, rolls: Array, near: float, far: float, chosen: Array, squares: Array
) -> int:
    """List the pixels whose roll is below `near`, or below `far` times their squared length, and
    those squares. Returns how many there are. Both lists have room for two more vectors."""
    found, spare = 0, len(squares) - LANES
    for i in range(0, size, LANES):
        square = spread(0.0)
        for c in range(block.shape[0]):
            x = get(block, (c, i))
            square += x * x
        put(squares, spare, square)
        flags = bits(get(rolls, i) < larger(square * far, near))
        while flags:
            lane = lowest_bit(flags)
            chosen[found], squares[found] = i + lane, squares[spare + lane]
            found += i + lane < size
            flags &= flags - 1
    return found
