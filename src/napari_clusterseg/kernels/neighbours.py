"""The sum over a pixel's window, on a `Grid`."""

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.jit import helper
from napari_clusterseg.kernels.lanes import Lanes, get, spread


@helper
def neighbour_sum(field: Array, j: int, i: int, offsets: Array, couplings: Array) -> Lanes:
    """The weighted sum of row `j` of `field` around the pixels that start at `i`.

    A window is symmetric, so `offsets` holds only the forward half of it.
    """
    result = spread(0.0)
    for n in range(len(offsets)):
        offset = offsets[n]
        result += (get(field, (j, i + offset)) + get(field, (j, i - offset))) * couplings[n]
    return result
