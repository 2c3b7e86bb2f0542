"""Kernels for the Markov field: each class's evidence, and the mean-field sweep."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import (
    Lanes,
    absolute,
    get,
    larger,
    largest,
    put,
    spread,
    total,
    where,
)
from napari_clusterseg.kernels.neighbours import neighbour_sum
from napari_clusterseg.kernels.powers import LOG2_E, exp2, log2
from napari_clusterseg.methods.mixture.kernels import Densities, log_density

FREEDOM = 8.0
"""The degrees of freedom of each class's Student's t distribution."""

_MOST_BITS = 6.0

Looks = tuple[Densities, Array, Array, float]
"""The classes' bodies, and the base-2 logs of: each feature's chance to be clipped low, clipped
high or free, `(k, d, 3)`; a pixel's chance to be all low, all high or neither, `(k, 3)`; and the
outliers' density."""


@helper
def _body(block: Array, i: int, looks: Looks, j: int) -> tuple[Lanes, Lanes]:
    """The base-2 log of a class's t density, and `1 + distance**2 / FREEDOM`."""
    peak = looks[0][2][j]
    tail = 1.0 + (peak - log_density(block, i, looks[0], j)) * (2 / LOG2_E / FREEDOM)
    return peak - log2(tail) * ((FREEDOM + len(block)) / 2), tail


@helper
def _poles(block: Array, i: int, ends: Array) -> tuple[Lanes, Lanes]:
    """1 where all features are clipped low, and 1 where all are clipped high."""
    low = high = spread(len(ends) > 0)
    for c in range(len(ends)):
        low = where(get(block, (c, i)) > ends[c, 0], 0.0, low)
        high = where(get(block, (c, i)) < ends[c, 1], 0.0, high)
    return low, high


@kernel
def weigh_evidence(block: Array, size: int, looks: Looks, out: Array) -> None:
    """Write the base-2 log-likelihood of each class."""
    ends, clipping, poles, outliers = looks[0][3], looks[1], looks[2], looks[3]
    for i in range(0, size, LANES):
        low, high = _poles(block, i, ends)
        for j in range(len(out)):
            body = _body(block, i, looks, j)[0]
            value = larger(body, outliers) + log2(1.0 + exp2(0.0 - absolute(body - outliers)))
            for c in range(len(ends)):
                x, chances = get(block, (c, i)), clipping[j, c]
                value += where(
                    x > ends[c, 0], where(x < ends[c, 1], chances[2], chances[1]), chances[0]
                )
            value = where(high > 0.0, poles[j, 1], value + poles[j, 2])
            put(out, (j, i), where(low > 0.0, poles[j, 0], value))


@kernel
def weigh_members(
    block: Array, weights: Array, shares: Array, looks: Looks, out: Array, counts: Array
) -> None:
    """Write how much each pixel counts towards each class's mean and covariance.

    Add to `counts[j]` the weight of the class's pixels that are all low, all high and neither. Of
    the last, add the weight that is no outlier, and that at each end of each feature.
    """
    ends, outliers, run = looks[0][3], looks[3], 32 * LANES
    for begin in range(0, block.shape[1], run):
        stop = begin + run if begin + run < block.shape[1] else block.shape[1]
        for j in range(len(shares)):
            lows = highs = rest = inliers = spread(0.0)
            for i in range(begin, stop, LANES):
                low, high = _poles(block, i, ends)
                weight = get(shares, (j, i)) * get(weights, i)
                lows, highs = lows + weight * low, highs + weight * high
                put(out, (j, i), get(shares, (j, i)) * (1.0 - low - high))
            for c in range(len(ends)):
                low = high = spread(0.0)
                for i in range(begin, stop, LANES):
                    weight, x = get(out, (j, i)) * get(weights, i), get(block, (c, i))
                    low += where(x > ends[c, 0], 0.0, weight)
                    high += where(x < ends[c, 1], 0.0, weight)
                counts[j, 4 + 2 * c] += total(low)
                counts[j, 5 + 2 * c] += total(high)
            for i in range(begin, stop, LANES):
                body, tail = _body(block, i, looks, j)
                own = get(out, (j, i)) / (1.0 + exp2(0.0 - larger(body - outliers, -30.0)))
                own = where(own > 1e-9, own, 0.0)  # Smaller ones would breed slow denormals.
                rest += get(out, (j, i)) * get(weights, i)
                inliers += own * get(weights, i)
                put(out, (j, i), own * (1 + len(block) / FREEDOM) / tail)
            for n, part in enumerate((total(lows), total(highs), total(rest), total(inliers))):
                counts[j, n] += part


@helper
def _exponentiate(scores: Array) -> tuple[Lanes, Lanes]:
    """Replace a vector of scores per class by `2**(score - most)`. Returns `most` and their sum."""
    most, whole = spread(-np.inf), spread(0.0)
    for j in range(len(scores)):
        most = larger(get(scores, (j, 0)), most)
    for j in range(len(scores)):
        share = exp2(get(scores, (j, 0)) - most)
        put(scores, (j, 0), share)
        whole += share
    return most, whole


@kernel
def mix(evidence: Array, weights: Array, priors: Array, scores: Array, shares: Array) -> float:
    """Write the posteriors of pixels that have no neighbours. Returns their base-2 likelihood."""
    likelihood = 0.0
    for i in range(0, evidence.shape[1], LANES):
        for j in range(len(shares)):
            put(scores, (j, 0), get(evidence, (j, i)) + priors[j])
        most, whole = _exponentiate(scores)
        for j in range(len(shares)):
            put(shares, (j, i), get(scores, (j, 0)) / whole)
        likelihood += total((most + log2(whole)) * get(weights, i))
    return likelihood


@kernel
def sweep(
    evidence: Array,
    keep: Array,
    rows: Array,
    width: int,
    offsets: Array,
    couplings: Array,
    turns: Array,
    scores: Array,
    fixed: Array,
    shares: Array,
) -> float:
    """Update `shares` once, and return the largest change.

    No two neighbours move at once: `rows` come in groups by parity, and in each row the lanes
    that `turns[0]` marks move before the others. `offsets[0]` is the next pixel in the row.
    `fixed` is scratch for one row, and holds what the two turns have in common.
    """
    change = spread(0.0)
    along, across = (offsets[:1], couplings[:1]), (offsets[1:], couplings[1:])
    for row in rows:
        for j in range(len(shares)):
            for x in range(0, width, LANES):
                around = neighbour_sum(shares, j, row + x, across[0], across[1])
                put(fixed, (j, x), get(evidence, (j, row + x)) + around)
        for turn in range(2):
            moves = get(turns, (turn, 0)) > 0.0
            for x in range(0, width, LANES):
                i = row + x
                for j in range(len(shares)):
                    beside = neighbour_sum(shares, j, i, along[0], along[1])
                    put(scores, (j, 0), get(fixed, (j, x)) + beside)
                factor = get(keep, i) / _exponentiate(scores)[1]
                for j in range(len(shares)):
                    before = get(shares, (j, i))
                    share = where(moves, get(scores, (j, 0)) * factor, before)
                    change = larger(absolute(share - before), change)
                    put(fixed, (len(shares) + j, x), share)
            for j in range(len(shares)):  # Stored late, since a load across a fresh store stalls.
                for x in range(0, width, LANES):
                    put(shares, (j, row + x), get(fixed, (len(shares) + j, x)))
    return largest(change)


@kernel
def predict(
    evidence: Array,
    weights: Array,
    rows: Array,
    width: int,
    offsets: Array,
    couplings: Array,
    scores: Array,
    shares: Array,
) -> float:
    """The base-2 pseudo-likelihood: how well each pixel's neighbours predict its value."""
    likelihood, prior, joint = 0.0, scores[0], scores[1]
    for row in rows:
        value = spread(0.0)
        for i in range(row, row + width, LANES):
            for j in range(len(shares)):
                around = neighbour_sum(shares, j, i, offsets, couplings)
                put(prior, (j, 0), around)
                put(joint, (j, 0), around + get(evidence, (j, i)))
            (most, whole), (best, found) = _exponentiate(prior), _exponentiate(joint)
            value += (best - most + log2(found / whole)) * get(weights, i)
        likelihood += total(value)
    return likelihood


@kernel
def blur(
    planes: Array,
    keep: Array,
    rows: Array,
    width: int,
    offsets: Array,
    couplings: Array,
    out: Array,
) -> None:
    """Write the mean of each pixel and its included neighbours. `keep` has the shape `(1, n)`."""
    for row in rows:
        for i in range(row, row + width, LANES):
            factor = get(keep, (0, i)) / (1.0 + neighbour_sum(keep, 0, i, offsets, couplings))
            for c in range(len(planes)):
                around = neighbour_sum(planes, c, i, offsets, couplings)
                put(out, (c, i), (get(planes, (c, i)) + around) * factor)


@kernel
def leftover(
    block: Array, weights: Array, labels: Array, means: Array, offsets: Array, out: Array
) -> None:
    """Add to `out` the weighted products of the residuals of pixels of one class that are
    `offsets` apart, the squares of those, the weights, and the weighted squared residuals.
    Excluded pixels have no weight."""
    for offset in offsets:
        for i in range(len(labels) - offset):
            other, label = np.uint64(i + offset), labels[i]
            if label == labels[other] and weights[i] > 0 and weights[other] > 0:
                product = square = 0.0
                for c in range(len(block)):
                    residual = block[c, i] - means[label, c]
                    product += residual * (block[c, other] - means[label, c])
                    square += residual * residual
                out[0] += weights[i] * product
                out[1] += (weights[i] * product) ** 2
                out[2] += weights[i]
                out[3] += weights[i] * square


@kernel
def bound(evidence: Array, keep: Array, gain: float, out: Array) -> None:
    """Write `gain` times the evidence relative to the best class's, bounded below, so that no one
    pixel outweighs many."""
    for i in range(0, evidence.shape[1], LANES):
        most = spread(-np.inf)
        for j in range(len(out)):
            most = larger(get(evidence, (j, i)), most)
        for j in range(len(out)):
            put(
                out, (j, i), larger(get(evidence, (j, i)) - most, -_MOST_BITS) * get(keep, i) * gain
            )
