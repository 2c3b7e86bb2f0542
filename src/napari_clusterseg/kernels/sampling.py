"""Kernels that draw pixels by a hash of their index, which no layout or chunking can change."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import bits, get, larger, lowest_bit, put, spread

# The multipliers of the SplitMix64 generator (Steele, Lea and Flood, 2014).
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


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
