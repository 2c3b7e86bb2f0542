"""Separable linear filters, from float32 or integers of up to 16 bits to float32.

A band is a linear map along one axis, whose output `j` is the sum over `n` of
`weights[j, n] * input[first[j] + n]`. Blurring, pooling, interpolating and cropping are all bands.
Each pixel takes the same instructions wherever it lies, so tiles agree with the whole image.
"""

from typing import Any

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import get, put, spread
from napari_clusterseg.kernels.transpose import prefetch, transpose

Band = tuple[Array, Array, Array]
"""`first`, `weights`, and the regular weights. Those are what a band whose window moves by one
input at a time has away from the ends, with three zeros on each side. Other bands have none."""

RowFilter = tuple[Array, int, Array]
"""Symmetric taps, from the middle one on; the input on which the first output is centred; and a
factor for each output, padded to whole vectors."""

_ZERO: Any = np.int64(0)  # A literal 0 would compile the helpers a second time.


def band_of(first: Array, weights: Array, slides: bool = False) -> Band:
    """A band as kernels take it. It `slides` if its window moves by one input at a time."""
    moving = np.flatnonzero(first[2:] - first[:-2] == 2)
    regular = np.pad(weights[moving[0] + 1], 3) if slides and len(moving) else np.empty(0)
    singles = np.ascontiguousarray(weights, np.float32), regular.astype(np.float32)
    return first.astype(np.int64), *singles


@helper
def _fetch(array: Array, i: int) -> None:
    """Start to bring a vector into the cache. Planes are too large to stay there, and filters hop
    between their rows, so the processor would not fetch the next rows in time by itself."""
    prefetch(array, i)
    if array.itemsize > 2:
        prefetch(array, i + LANES // 2)


@helper
def mix_into(source: Array, pitch: int, weights: Array, target: Array) -> None:
    """`target[:pitch]` is the weighted sum of the rows of `source`, which are `pitch` long."""
    if pitch < LANES:
        for i in range(pitch):
            total = np.float32(0)
            for n in range(len(weights)):
                total += np.float32(source[n * pitch + i]) * weights[n]
            target[i] = total
    elif len(weights) == 2:  # As in all interpolation. A loop over two would take most of the time.
        first, second = weights[0], weights[1]
        for begin in range(0, pitch, LANES):
            i = min(begin, pitch - LANES)  # The last vectors overlap, and read nothing beyond.
            _fetch(target, 2 * pitch + i)
            _fetch(source, 2 * pitch + 2 * begin)
            _fetch(source, 2 * pitch + 2 * begin + LANES)
            put(target, i, (0.0 + get(source, i) * first) + get(source, pitch + i) * second)
    else:
        for begin in range(0, pitch, 2 * LANES):
            a, b = min(begin, pitch - LANES), min(begin + LANES, pitch - LANES)
            at_a, at_b = spread(0.0), spread(0.0)
            for n in range(len(weights)):
                at_a += get(source, n * pitch + a) * weights[n]
                at_b += get(source, n * pitch + b) * weights[n]
            put(target, a, at_a)
            put(target, b, at_b)


@helper
def _mix_next(values: Array, band: Band, j: int, rows: Array, corner: tuple[int, int]) -> int:
    """Write a band's outputs from `j` on to `rows`, from `corner` on. Returns how many it wrote.

    Where each starts one row of `values` later, four share their loads, which take most of the
    time. Near an end the band's windows stop moving, and their weights change instead.
    """
    (first, weights, regular), (top, left), pitch = band, corner, values.shape[1]
    source = values[first[j]]
    is_regular = len(regular) and 0 < j < len(first) - 4 and first[j + 4] == first[j - 1] + 5
    if not is_regular or pitch < LANES:
        mix_into(source, pitch, weights[j], rows[top][left:])
        return 1
    for begin in range(0, pitch, LANES):
        i = min(begin, pitch - LANES)
        a, b, c, d = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
        for n in range(len(regular) - 3):
            x = get(source, n * pitch + i)
            a, b = a + x * regular[n + 3], b + x * regular[n + 2]
            c, d = c + x * regular[n + 1], d + x * regular[n]
        for n in range(4):
            _fetch(source, (len(regular) - 3) * pitch + 4 * begin + n * LANES)
            _fetch(rows[top], 4 * pitch + 4 * begin + n * LANES)
        put(rows, (top, left + i), a)
        put(rows, (top + 1, left + i), b)
        put(rows, (top + 2, left + i), c)
        put(rows, (top + 3, left + i), d)
    return 4


@helper
def _filter_row(row: Array, taps: Array, start: int, scale: Array, target: Array) -> None:
    size, spare, origin = len(target), len(row) - LANES, len(taps) - 1 + start
    for begin in range(0, size, 2 * LANES):
        last = max(0, size - LANES)
        a, b = min(begin, last), min(begin + LANES, last)
        at_a, at_b = get(row, origin + a) * taps[0], get(row, origin + b) * taps[0]
        for n in range(1, len(taps)):
            at_a += (get(row, origin + a - n) + get(row, origin + a + n)) * taps[n]
            at_b += (get(row, origin + b - n) + get(row, origin + b + n)) * taps[n]
        _fetch(target, 4 * size + a)
        _fetch(target, 4 * size + b)
        if size >= LANES:
            put(target, a, at_a * get(scale, a))
            put(target, b, at_b * get(scale, b))
        else:
            put(row, spare, at_a * get(scale, a))
            for n in range(size):
                target[n] = row[spare + n]


@kernel
def mix_rows(values: Array, band: Band, out: Array) -> None:
    """Apply a band along the middle one of three axes."""
    for outer in range(len(values)):
        j = _ZERO
        while j < len(band[0]):
            j += _mix_next(values[outer], band, j, out[outer], (j, _ZERO))


@kernel
def mix_across(
    values: Array, before: Band, after: Band, flat: Array, mixed: Array, turned: Array, out: Array
) -> None:
    """Apply a band along the middle one of three axes, swap the last two, and apply another.
    `mixed` and `turned` are scratch for one matrix before and after the swap, and `flat` is a flat
    view of `mixed`."""
    for outer in range(len(values)):
        mix_rows(values[outer : outer + 1], before, mixed)
        transpose(flat, mixed.shape[1], mixed.shape[2], turned[0])
        mix_rows(turned, after, out[outer : outer + 1])


@kernel
def blur_rows(values: Array, band: Band, along_x: RowFilter, rows: Array, out: Array) -> None:
    """Apply a band along Y, and then a filter along X, a few rows at a time.

    `rows` is zeroed scratch for four rows, each with the taps' reach on both sides and three more
    vectors.
    """
    taps, start, scale = along_x
    for outer in range(len(values)):
        j = _ZERO
        while j < len(band[0]):
            count = _mix_next(values[outer], band, j, rows, (_ZERO, len(taps) - 1))
            for n in range(count):
                _filter_row(rows[n], taps, start, scale, out[outer, j + n])
            j += count
