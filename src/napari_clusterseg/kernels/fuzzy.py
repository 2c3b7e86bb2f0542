"""The two halves of a fuzzy update: memberships from costs, and centres from memberships."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import Lanes, get, put, smaller, spread, total
from napari_clusterseg.kernels.powers import LOG2_E, log2, power

RUN = 32 * LANES
"""Pixels that are summed in float32 before the sum moves to float64."""

_TALLIES = 8  # Neighbours with one label add to different sums, and so need not wait.
_TINY = 1e-15  # A pixel exactly on a centre has no cost.


@helper
def costs_to_memberships(costs: Array, size: int, fuzziness: float) -> None:
    """Turn `size` costs per class into unnormalised memberships. The last row of `costs` is no
    class, and gets their sum."""
    count, exponent = len(costs) - 1, np.float32(1 / (fuzziness - 1))
    for i in range(0, size, LANES):
        least, whole = spread(1.0), spread(0.0)
        if exponent != 1:  # Powers of ratios to the least cost can't overflow.
            least = get(costs, (0, i))
            for j in range(1, count):
                least = smaller(get(costs, (j, i)), least)
        for j in range(count):
            membership = power((least + _TINY) / (get(costs, (j, i)) + _TINY), exponent)
            put(costs, (j, i), membership)
            whole += membership
        put(costs, (count, i), whole)


@helper
def add_inverse(costs: Array, j: int, i: int, cost: Lanes) -> None:
    """`costs_to_memberships` at a fuzziness of 2, for one cost. The last row must start at 0."""
    membership = 1.0 / (cost + _TINY)
    put(costs, (j, i), membership)
    put(costs, (len(costs) - 1, i), get(costs, (len(costs) - 1, i)) + membership)


@kernel
def add_weighted(
    block: Array, weights: Array, memberships: Array, exponent: float, scratch: Array, sums: Array
) -> None:
    """Add to `sums[j]` the features, and last the count, weighted by
    `weights * memberships[j]**exponent`. `scratch` is `RUN` long."""
    for begin in range(0, block.shape[1], RUN):
        size = RUN if begin + RUN < block.shape[1] else block.shape[1] - begin
        for j in range(len(memberships)):
            mass = spread(0.0)
            for i in range(0, size, LANES):
                weight = power(get(memberships, (j, begin + i)), exponent) * get(weights, begin + i)
                put(scratch, i, weight)
                mass += weight
            sums[j, len(block)] += total(mass)
            for c in range(len(block)):
                moment = spread(0.0)
                for i in range(0, size, LANES):
                    moment += get(scratch, i) * get(block, (c, begin + i))
                sums[j, c] += total(moment)


def masses_of(labels: Array, weights: Array, count: int) -> Array:
    """The float64 sum of a block's `weights` for each of `count` uint16 labels."""
    sums = np.zeros((count, _TALLIES))
    _add_masses(labels, weights, sums)
    masses: Array = sums.sum(axis=1)
    return masses


@kernel
def _add_masses(labels: Array, weights: Array, sums: Array) -> None:
    for i in range(len(labels)):
        sums[labels[i], i & (_TALLIES - 1)] += weights[i]


@kernel
def partition_sums(memberships: Array, weights: Array) -> tuple[float, float]:
    """The weighted sums of `u**2` and of `-u ln u`."""
    squares = entropy = 0.0
    for i in range(0, memberships.shape[1], LANES):
        square, surprise = spread(0.0), spread(0.0)
        for j in range(len(memberships)):
            u = get(memberships, (j, i))
            square += u * u
            surprise -= u * log2(u)
        squares += total(square * get(weights, i))
        entropy += total(surprise * get(weights, i))
    return squares, entropy / LOG2_E
