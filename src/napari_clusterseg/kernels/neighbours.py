"""The weighted sum over each pixel's window, on a `Grid`.

It goes along a span of whole rows, a vector at a time. The window's columns are summed from aligned
loads, and then shifted sideways: in registers for a radius of 1, and through scratch for any other.
"""

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper
from napari_clusterseg.kernels.lanes import Lanes, from_left, from_right, get, put, spread

Neighbourhood = tuple[Array, Array, Array, tuple[int, ...]]
"""A pixel's window, as kernels take it:

1. `(rows,)`: the offsets of the rows after the pixel's own. Those before it mirror them.
2. `(radius + 1, 1 + rows)`: the couplings, by distance along the row and then by row.
3. Scratch for the sums of the outer columns.
4. For a radius of 1, a tuple as long as the offsets, so that LLVM unrolls the loops over them.
"""

Columns = tuple[Lanes, Lanes, Lanes]
"""What one vector of a span leaves for the next: the sums of the outer column at itself and at the
next, and that of the middle column at the next."""


@helper
def _column(field: Array, j: int, i: int, window: Neighbourhood, aside: int) -> Lanes:
    offsets, couplings, _, fixed = window
    column = get(field, (j, i)) * couplings[aside, 0]
    for n in range(len(fixed) if len(fixed) else len(offsets)):
        pair = get(field, (j, i + offsets[n])) + get(field, (j, i - offsets[n]))
        column += pair * couplings[aside, n + 1]
    return column


@helper
def first_columns(field: Array, j: int, start: int, size: int, window: Neighbourhood) -> Columns:
    """Prepare `window_sum` for a span of whole rows of `field[j]`."""
    columns, zero = window[2], spread(0.0)
    if len(window[3]):
        return zero, _column(field, j, start, window, 1), _column(field, j, start, window, 0)
    for aside in range(1, len(window[1])):
        for x in range(0, size, LANES):
            put(columns, (aside, LANES + x), _column(field, j, start + x, window, aside))
        put(columns, (aside, LANES + size), 0.0)
    return zero, zero, zero


@helper
def window_sum(
    field: Array, j: int, start: int, size: int, x: int, window: Neighbourhood, held: Columns
) -> tuple[Lanes, Columns]:
    """The sum around the pixels from `start + x` on, and what to hold for the next vector."""
    if len(window[3]):
        before, here, middle = held
        # A span ends in a gap, so it doesn't matter what its last vector takes for the next.
        i = start + (x + LANES if x + LANES < size else x)
        after = _column(field, j, i, window, 1)
        result = middle + (from_left(before, here) + from_right(here, after))
        return result, (here, after, _column(field, j, i, window, 0))
    result, columns = _column(field, j, start + x, window, 0), window[2]
    for aside in range(1, len(window[1])):
        left, right = LANES + x - aside, LANES + x + aside
        result += get(columns, (aside, left)) + get(columns, (aside, right))
    return result, held
