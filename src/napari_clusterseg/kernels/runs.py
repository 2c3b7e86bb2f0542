"""Kernels on runs, the stretches of equal values along the rows of an array.

Run `n` holds the flat pixels from `starts[n]` to `starts[n + 1]`, and row `r` holds the runs from
`firsts[r]` to `firsts[r + 1]`. The rows of a volume are counted through all its planes.
"""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.forest import root
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import bits, get, lowest_bit

_STROKE = 16  # The pixels that are painted at once.


@kernel
def count_runs(rows: Array, counts: Array) -> None:
    """Fill `counts` with the number of runs in each row."""
    for r in range(len(rows)):
        row, count = rows[r], 1
        for x in range(len(row) - 1):
            count += row[x] != row[x + 1]
        counts[r] = count


@kernel
def list_runs(
    rows: Array, span: tuple[int, int], flags: Array, firsts: Array, starts: Array
) -> None:
    """Fill `starts` for a span of rows. `flags` is float32 scratch of a few whole vectors."""
    width = rows.shape[1]
    for r in range(span[0], span[1]):
        run = np.uint64(firsts[r])
        starts[run] = r * width
        for begin in range(1, width, len(flags)):
            size = len(flags) if begin + len(flags) < width else width - begin
            left, right = rows[r, begin - 1 :], rows[r, begin:]
            for x in range(size):
                flags[x] = left[x] != right[x]
            for x in range(0, size, LANES):
                changes = bits(get(flags, x) > 0.0)
                if size - x < LANES:
                    changes &= (1 << (size - x)) - 1
                while changes:
                    run += np.uint64(1)
                    starts[run] = r * width + begin + x + lowest_bit(changes)
                    changes &= changes - 1


@kernel
def join_rows(
    values: Array,
    is_mask: bool,
    shape: tuple[int, int],
    span: tuple[int, int],
    partners: tuple[int, int],
    firsts: Array,
    starts: Array,
    parents: Array,
) -> None:
    """Join the runs in a span of rows to the equal ones that they touch in the row above and in the
    plane before, where those rows lie in the span `partners`. `values` is flat, and `shape` is the
    height and width of a plane. A run's parent never comes after it."""
    height, width = shape
    one, step = np.uint64(1), np.uint64(1 + is_mask)  # Every other run of a mask is background.
    for r in range(span[0], span[1]):
        for back in (1 if r % height else 0, height):
            if not (back and partners[0] <= r - back < partners[1]):
                continue
            shift = back * width
            own = np.uint64(firsts[r] + (is_mask & (values[r * width] == 0)))
            other = np.uint64(firsts[r - back] + (is_mask & (values[r * width - shift] == 0)))
            own_stop, other_stop = np.uint64(firsts[r + 1]), np.uint64(firsts[r - back + 1])
            while own < own_stop and other < other_stop:
                left, right = starts[own], starts[own + one]
                above_left, above_right = starts[other] + shift, starts[other + one] + shift
                if (left < above_right) & (above_left < right):
                    value = values[np.uint64(left)]
                    if is_mask or (value != 0) & (value == values[np.uint64(starts[other])]):
                        a, b = root(parents, own), root(parents, other)
                        parents[a if a > b else b] = b if a > b else a
                own += step * np.uint64(right <= above_right)
                other += step * np.uint64(right >= above_right)


@kernel
def number_roots(values: Array, starts: Array, parents: Array) -> int:
    """Replace each run's parent by the number of its patch, or by 0. Returns the last number."""
    count = 0
    for run in range(len(parents)):
        is_root, is_patch = parents[run] == run, values[np.uint64(starts[run])] != 0
        count += is_root & is_patch
        inherited = parents[parents[run]]
        parents[run] = count * is_patch if is_root else inherited
    return count


@kernel
def paint_runs(starts: Array, numbers: Array, out: Array) -> None:
    """Give the pixels of each run its number in the flat `out`. `starts` has one entry more."""
    end = starts[len(numbers)]
    for run in range(len(numbers)):
        at, stop, number = starts[run], starts[run + 1], numbers[run]
        if stop + _STROKE > end:
            for i in range(at, stop):
                out[np.uint64(i)] = number
            continue
        while at < stop:  # The next run paints over what is too much.
            for i in range(_STROKE):
                out[np.uint64(at + i)] = number
            at += _STROKE
