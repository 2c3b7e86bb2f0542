"""The sums by class of 8- and 16-bit pixels whose few channels lie side by side.

A pixel is one vector, so all its channels, their squares and its count take a single addition.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import zeros
from napari_clusterseg.kernels.jit import kernel

_BANKS = 4  # Neighbours mostly share a class. Each adds to a bank of its own, and none waits.
_SHIFT = 24
MOST_CHANNELS = 7
"""The last lane of a vector counts the pixels."""


def row_sums(rows: Array, labels: Array, n_labels: int) -> tuple[Array, Array]:
    """The pixel count of each label, and the `(2, labels, channels)` sums of values and squares.

    `rows` is contiguous uint8 or uint16 `(pixels, channels)`, and `labels` are below `n_labels`.
    """
    channels = rows.shape[1]
    lanes = (0,) * (4 if channels < 4 else 8)
    banks = zeros(n_labels * _BANKS * len(lanes), dtype=np.uint64)
    sums = np.zeros((2, n_labels, len(lanes)), np.int64)
    # A vector reads beyond its own pixel, so the last pixels are copied to where there is room.
    body = max(len(rows) - len(lanes), 0)
    tail = np.concatenate([rows[body:].ravel(), np.zeros(len(lanes), rows.dtype)])
    for flat, own in ((rows.ravel(), labels[:body]), (tail, labels[body:])):
        flat = flat.view()
        flat.flags.writeable = False  # Read-only and writable arrays would each be compiled for.
        _add_rows(flat, channels, own, lanes, banks, sums)
    return sums[0, :, -1], sums[:, :, :channels]


@kernel
def _add_rows(
    flat: Array, step: int, labels: Array, lanes: tuple[int, ...], banks: Array, sums: Array
) -> None:
    """Add to `sums[:, label]`, through `banks`. The length of `lanes` is that of a vector."""
    # A lane holds a sum in its low bits and a sum of squares above, and is emptied before either
    # can overflow: after 65,536 8-bit values, or 256 16-bit ones.
    run = (2**16 if flat.itemsize == 1 else 2**8) * _BANKS
    width = len(lanes)
    for start in range(0, len(labels), run):
        own = labels[start : start + run]
        for group in range(len(own) // _BANKS):
            for bank in range(_BANKS):
                i = group * _BANKS + bank
                slot = np.int64(own[np.uint64(i)]) * _BANKS + bank
                _add_pixel(flat, (start + i) * step, banks, slot * width, lanes)
        for i in range(len(own) // _BANKS * _BANKS, len(own)):
            slot = np.int64(own[i]) * _BANKS + i % _BANKS
            _add_pixel(flat, (start + i) * step, banks, slot * width, lanes)
        for label in range(sums.shape[1]):
            for bank in range(_BANKS):
                for lane in range(width):
                    at = np.uint64((label * _BANKS + bank) * width + lane)
                    sums[0, label, lane] += np.int64(banks[at] & np.uint64((1 << _SHIFT) - 1))
                    sums[1, label, lane] += np.int64(banks[at] >> np.uint64(_SHIFT))
                    banks[at] = 0


def _add_pixel_code(typing: Any, flat: Any, start: Any, banks: Any, at: Any, lanes: Any) -> Any:
    """Add `value + (value**2 << _SHIFT)` to `banks[at:]`, for the values of `flat[start:]` in each
    lane but the last, whose value is 1. Bounds are not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def address(kind: Any, array: Any, index: Any) -> Any:
            item = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            vector = ir.VectorType(context.get_data_type(kind.dtype), len(lanes))
            return builder.bitcast(item, vector.as_pointer())

        wide, last = ir.VectorType(ir.IntType(64), len(lanes)), ir.IntType(32)(len(lanes) - 1)
        pixel = builder.load(address(flat, values[0], values[1]), align=1)
        pixel = builder.zext(builder.insert_element(pixel, pixel.type.element(1), last), wide)
        squares = builder.shl(builder.mul(pixel, pixel), wide([_SHIFT] * len(lanes)))
        target = address(banks, values[2], values[3])
        total = builder.add(builder.load(target, align=8), builder.add(pixel, squares))
        builder.store(total, target, align=8)

    return types.none(flat, types.intp, banks, types.intp, lanes), lower


_add_pixel = intrinsic(_add_pixel_code)
