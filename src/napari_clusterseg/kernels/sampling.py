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
def roll(rows: Array, width: int, first: int, size: int, salt: np.uint64, out: Array) -> None:
    """A number from 0 to 1 for each of `size` pixels from `first` on, in a box whose rows are
    `width` long and start at the image-wide indices `rows`."""
    done = 0
    while done < size:
        row, column = (first + done) // width, (first + done) % width
        part = out[done : done + width - column]
        index = np.uint64(rows[row] + column)
        for i in range(len(part)):
            z = (index + np.uint64(i)) * _GAMMA + salt
            z = (z ^ (z >> np.uint64(30))) * _MIX_1
            z = (z ^ (z >> np.uint64(27))) * _MIX_2
            part[i] = np.float32(np.int64(z >> np.uint64(1))) * np.float32(2.0**-63)
        done += len(part)


@kernel
def pick(
    block: Array, size: int, rolls: Array, near: float, far: float, squares: Array, out: Array
) -> int:
    """List in `out` the pixels whose roll is below `near`, or below `far` times their squared
    length, which goes to `squares`. Returns how many there are."""
    found = 0
    for i in range(0, size, LANES):
        square = spread(0.0)
        for c in range(block.shape[0]):
            x = get(block, (c, i))
            square += x * x
        put(squares, i, square)
        chosen = bits(get(rolls, i) < larger(square * far, near))
        while chosen:
            out[found] = i + lowest_bit(chosen)
            found += out[found] < size
            chosen &= chosen - 1
    return found
