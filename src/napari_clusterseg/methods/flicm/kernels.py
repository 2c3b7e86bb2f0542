"""The FLICM update."""

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.distances import squared_distance
from napari_clusterseg.kernels.fuzzy import add_inverse, costs_to_memberships
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import (
    Lanes,
    absolute,
    get,
    larger,
    largest,
    put,
    spread,
    sqrt,
    total,
)
from napari_clusterseg.kernels.neighbours import Neighbourhood, first_columns, window_sum
from napari_clusterseg.kernels.powers import power
from napari_clusterseg.kernels.transpose import prefetch


@helper
def _distance(
    block: Array, i: int, centers: Array, j: int, few: tuple[int, ...], root: bool | None
) -> Lanes:
    if len(few):
        distance = spread(0.0)
        for c in range(len(few)):
            step = get(block, (c, i)) - centers[j, c]
            distance += step * step
    else:
        distance = squared_distance(block, i, centers, j)
    return distance if root is None else sqrt(distance)


@helper
def _raised(x: Lanes, fuzziness: float | None) -> Lanes:
    return x * x if fuzziness is None else power(x, fuzziness)


@kernel
def update(
    block: Array,
    few: tuple[int, ...],
    keep: Array,
    weights: Array | None,
    spans: Array,
    window: Neighbourhood,
    centers: Array,
    fuzziness: float | None,
    root: bool | None,
    memberships: Array,
    penalties: Array,
    costs: Array,
) -> tuple[float, float]:
    """Update `memberships` once. Returns the largest change and, given `weights`, the objective.

    `penalties` holds the terms `(1 - u)**m * d` of the fuzzy factor, from the last update. It
    covers a stretch of the grid that slides along just ahead of the spans that read it, so that it
    stays in cache. `costs` is scratch: `k + 1` rows of a span.

    The usual cases are compiled by themselves, so that the innermost loops run along the pixels and
    hold no branch. `few` is as long as the features if those are few, and else empty. `fuzziness`
    is None for 2, and `root` is None for squared distances.
    """
    count, reach = len(centers), window[0][-1] if len(window[0]) else 0
    base, ahead, change, objective = 0, 0, spread(0.0), 0.0
    for n in range(len(spans)):
        start, size = spans[n, 0], spans[n, 1]
        low, high = start - reach, start + size + reach
        if high - base > penalties.shape[1]:
            for j in range(count):
                for i in range(low, ahead, LANES):
                    put(penalties, (j, i - low), get(penalties, (j, i - base)))
            base = low
        value = spread(0.0)
        for x in range(0, size, LANES):
            put(costs, (count, x), 0.0)
        for j in range(count):
            for i in range(ahead if ahead > low else low, high, LANES):
                weight = _raised(1.0 - get(memberships, (j, i)), fuzziness) * get(keep, i)
                put(penalties, (j, i - base), weight * _distance(block, i, centers, j, few, root))
            held = first_columns(penalties, j, start - base, size, window)
            for x in range(0, size, LANES):
                around, held = window_sum(penalties, j, start - base, size, x, window, held)
                cost = _distance(block, start + x, centers, j, few, root) + around
                prefetch(memberships[j], high + x)  # The next span's, which are two cache lines.
                prefetch(memberships[j], high + x + LANES // 2)
                if fuzziness is None:
                    add_inverse(costs, j, x, cost)
                else:
                    put(costs, (j, x), cost)
                if weights is not None:
                    value += around * get(weights, start + x)
        ahead = high
        if fuzziness is not None:
            costs_to_memberships(costs, size, fuzziness)
        for x in range(0, size, LANES):
            put(costs, (count, x), get(keep, start + x) / get(costs, (count, x)))
        for j in range(count):
            for x in range(0, size, LANES):
                i, membership = start + x, get(costs, (j, x)) * get(costs, (count, x))
                change = larger(absolute(membership - get(memberships, (j, i))), change)
                put(memberships, (j, i), membership)
                if weights is not None:
                    distance = _distance(block, i, centers, j, few, root)
                    value += _raised(membership, fuzziness) * distance * get(weights, i)
        objective += total(value)
    return largest(change), objective
