"""The FLICM sweep."""

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.distances import squared_distance
from napari_clusterseg.kernels.fuzzy import costs_to_shares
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
from napari_clusterseg.kernels.neighbours import neighbour_sum
from napari_clusterseg.kernels.powers import power


@helper
def _distance(block: Array, i: int, centers: Array, j: int, squared: bool) -> Lanes:
    distance = squared_distance(block, i, centers, j)
    return distance if squared else sqrt(distance)


@kernel
def sweep(
    block: Array,
    keep: Array,
    weights: Array,
    rows: Array,
    width: int,
    offsets: Array,
    couplings: Array,
    centers: Array,
    fuzziness: float,
    squared: bool,
    shares: Array,
    dissent: Array,
    costs: Array,
) -> tuple[float, float]:
    """Update `shares` once. Returns the largest change and, if there are `weights`, the objective.

    `dissent` is `(1 - u)**m * d` of the previous sweep. It is written just ahead of the rows that
    read it, so both stay in cache. `costs` is scratch, of shape `(3, k, LANES)`.
    """
    reach = offsets[-1] + width if len(offsets) else 0
    ahead, change, objective = 0, spread(0.0), 0.0
    cost, own, penalty = costs[0], costs[1], costs[2]
    for row in rows:
        while ahead < len(rows) and rows[ahead] <= row + reach:
            for i in range(rows[ahead], rows[ahead] + width, LANES):
                for j in range(len(centers)):
                    doubt = power(1.0 - get(shares, (j, i)), fuzziness) * get(keep, i)
                    put(dissent, (j, i), doubt * _distance(block, i, centers, j, squared))
            ahead += 1
        for i in range(row, row + width, LANES):
            for j in range(len(centers)):
                distance = _distance(block, i, centers, j, squared)
                around = neighbour_sum(dissent, j, i, offsets, couplings)
                put(cost, (j, 0), distance + around)
                put(own, (j, 0), distance)
                put(penalty, (j, 0), around)
            factor = costs_to_shares(cost, fuzziness) * get(keep, i)
            value = spread(0.0)
            for j in range(len(centers)):
                share = get(cost, (j, 0)) * factor
                change = larger(absolute(share - get(shares, (j, i))), change)
                put(shares, (j, i), share)
                if len(weights):
                    value += power(share, fuzziness) * get(own, (j, 0)) + get(penalty, (j, 0))
            if len(weights):
                objective += total(value * get(weights, i))
    return largest(change), objective
