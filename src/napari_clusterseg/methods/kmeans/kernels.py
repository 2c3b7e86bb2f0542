"""Kernels for k-means on several features: its start, and Lloyd's iteration."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.distances import nearest, squared_distance
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import bits, get, lowest_bit, put, smaller, total, where


@helper
def _copy_point(block: Array, i: int, centers: Array, j: int) -> None:
    for c in range(len(block)):
        centers[j, c] = block[c, i]


@kernel
def spread_centers(
    block: Array, weights: Array, draws: Array, first: int, stop: int, least: Array, centers: Array
) -> None:
    """Add centres `first` to `stop` by greedy k-means++, with one trial per column of `draws`.

    `least` holds each point's squared distance to the centres so far, and is kept up to date.
    """
    for j in range(first, stop):
        potential = 0.0
        for i in range(0, len(least), LANES):
            potential += total(get(least, i) * get(weights, i))
        best, lowest, i, passed = 0, np.inf, 0, 0.0
        for trial in range(draws.shape[1]):  # The draws ascend, so one scan serves them all.
            target = draws[j, trial] * potential
            while i + LANES < len(least):
                ahead = passed + total(get(least, i) * get(weights, i))
                if ahead > target:
                    break
                i, passed = i + LANES, ahead
            point, reached = 0, passed
            for candidate in range(i, i + LANES):
                if reached <= target and least[candidate] * weights[candidate] > 0:
                    point = candidate
                    reached += least[candidate] * weights[candidate]
            _copy_point(block, point, centers, j)
            left = 0.0
            for at in range(0, len(least), LANES):
                distance = smaller(squared_distance(block, at, centers, j), get(least, at))
                left += total(distance * get(weights, at))
            if left < lowest:
                best, lowest = point, left
        _copy_point(block, best, centers, j)
        for at in range(0, len(least), LANES):
            put(least, at, smaller(squared_distance(block, at, centers, j), get(least, at)))


@kernel
def join_closest(centers: Array, masses: Array, joins: int, gaps: Array) -> None:
    """Join the two classes whose union adds least to the inertia (Ward, 1963), `joins` times.

    One of the two takes their mean and their mass, and the other gets the mass -1. `gaps` is room
    for the squared distance between each two centres.
    """
    count, moved = len(centers), -1
    for _ in range(joins):
        first, second, least = 0, 0, np.inf
        for a in range(count):
            for b in range(a):
                if moved < 0 or a == moved or b == moved:
                    gap = 0.0
                    for c in range(centers.shape[1]):
                        gap += (centers[a, c] - centers[b, c]) * (centers[a, c] - centers[b, c])
                    gaps[a, b] = gap
                added = gaps[a, b] * masses[a] * masses[b] / (masses[a] + masses[b])
                if masses[a] > 0 and masses[b] > 0 and added < least:
                    first, second, least = b, a, added
        share = masses[second] / (masses[first] + masses[second])
        for c in range(centers.shape[1]):
            centers[first, c] += share * (centers[second, c] - centers[first, c])
        masses[first] += masses[second]
        masses[second], moved = -1, first


@kernel
def lloyd(
    block: Array,
    weights: Array,
    state: Array,
    sums: Array,
    iterates: Array,
    inertias: Array,
    tol: float,
) -> tuple[int, bool]:
    """Iterate from `iterates[0]`, and return how many iterations ran and whether they settled.

    Iteration n writes the inertia of `iterates[n]`, and the next centres to `iterates[n + 1]`.
    Between calls `state` keeps each point's assignment, previous assignment and squared distance,
    and `sums` each class's weighted features and weight, which only the points that change class
    touch. At first every point is assigned to k, which is no class.
    """
    count, size = iterates.shape[1], len(block)
    for n in range(len(inertias)):
        centers, moved = iterates[n], iterates[n + 1]
        inertia = mass = 0.0
        for i in range(0, block.shape[1], LANES):
            winner, distance = nearest(block, i, centers, None)
            before = get(state, (0, i))
            put(state, (0, i), winner)
            put(state, (2, i), distance)
            inertia += total(distance * get(weights, i))
            changed = bits(winner != before)
            put(state, (1, i), before)
            while changed:
                point = np.uint64(i + lowest_bit(changed))
                to, away = np.uint32(state[0, point]), np.uint32(state[1, point])
                if away == count:  # All the points are new, so a class takes its own at once.
                    own = where(winner != to, 0.0, get(weights, i))
                    for c in range(size):
                        sums[to, c] += total(own * get(block, (c, i)))
                    joined = changed & ~bits(winner != to)
                    changed ^= joined
                    weight = 0.0
                    while joined:  # The weights are summed exactly, to show when a class empties.
                        weight += weights[np.uint64(i + lowest_bit(joined))]
                        joined &= joined - 1
                else:
                    changed &= changed - 1
                    weight = np.float64(weights[point])
                    for c in range(size):
                        sums[to, c] += weight * block[c, point]
                        sums[away, c] -= weight * block[c, point]
                    sums[away, size] -= weight
                sums[to, size] += weight
        inertias[n], movement = inertia, 0.0
        for j in range(count):
            mass += sums[j, size]
            if sums[j, size] > 1e-3:  # Every point weighs about a pixel or more.
                for c in range(size):
                    moved[j, c] = sums[j, c] / sums[j, size]
            else:
                worst, most = 0, 0.0
                for i in range(block.shape[1]):
                    if state[2, i] * weights[i] > most:
                        worst, most = i, state[2, i] * weights[i]
                state[2, worst] = 0
                for c in range(size):
                    moved[j, c] = block[c, worst] if most > 0 else centers[j, c]
            for c in range(size):
                step = moved[j, c] - centers[j, c]
                movement += step * step
        if movement <= tol * inertia / mass:
            return n + 1, True
    return len(inertias), False


@kernel
def inertia_of(block: Array, weights: Array, centers: Array, winners: Array) -> float:
    """The weighted sum of squared distances to the nearest centre, which goes to `winners`."""
    inertia = 0.0
    for i in range(0, block.shape[1], LANES):
        winner, distance = nearest(block, i, centers, None)
        put(winners, i, winner)
        inertia += total(distance * get(weights, i))
    return inertia
