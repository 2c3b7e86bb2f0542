"""Kernels for the mean field of a Potts prior."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import helper, kernel
from napari_clusterseg.kernels.lanes import (
    Lanes,
    absolute,
    evens,
    get,
    larger,
    largest,
    odds,
    put,
    spread,
    total,
    weave_high,
    weave_low,
)
from napari_clusterseg.kernels.neighbours import Neighbourhood, first_columns, window_sum
from napari_clusterseg.kernels.powers import exponentiate, log2

_MOST_BITS = 6.0


@kernel
def mix(scores: Array, keep: Array, weights: Array, priors: Array) -> float:
    """Turn evidence into the posteriors of pixels that have no neighbours, times `keep`. Returns
    their base-2 likelihood."""
    likelihood = 0.0
    for i in range(0, scores.shape[1], LANES):
        for j in range(len(scores)):
            put(scores, (j, i), get(scores, (j, i)) + priors[j])
        most, whole = exponentiate(scores, i)
        factor = get(keep, i) / whole
        for j in range(len(scores)):
            put(scores, (j, i), get(scores, (j, i)) * factor)
        likelihood += total((most + log2(whole)) * get(weights, i))
    return likelihood


@kernel
def update(
    evidence: Array,
    keep: Array,
    rows: Array,
    pitch: int,
    window: Neighbourhood,
    along: float,
    first_turn: int,
    scratch: Array,
    memberships: Array,
) -> float:
    """Update `memberships` once, and return the largest change.

    No two neighbours move at once: `rows` take turns by parity, and a row is split into its
    even and its odd pixels, which take turns. So `window` leaves out the pixel's own row, whose
    coupling is `along`. `scratch` is `(5, k, pitch + 4 * LANES)`.
    """
    change, half, count = spread(0.0), pitch // 2, len(memberships)
    around, scores, halves = scratch[0], scratch[1:3], scratch[3:5]
    for row in rows:
        for j in range(count):
            held = first_columns(memberships, j, row, pitch, window)
            for x in range(0, pitch, LANES):
                pulled, held = window_sum(memberships, j, row, pitch, x, window, held)
                put(around, (j, x), get(evidence, (j, row + x)) + pulled)
            for x in range(0, half, LANES):
                low, high = get(around, (j, 2 * x)), get(around, (j, 2 * x + LANES))
                put(scores, (0, j, x), evens(low, high))
                put(scores, (1, j, x), odds(low, high))
                low = get(memberships, (j, row + 2 * x))
                high = get(memberships, (j, row + 2 * x + LANES))
                put(
                    halves,
                    (1 - first_turn, j, LANES + x),
                    evens(low, high) if first_turn else odds(low, high),
                )
        for turn in (first_turn, 1 - first_turn):
            own, moved, other = scores[turn], halves[turn], halves[1 - turn]
            for j in range(count):
                for x in range(0, half, LANES):
                    beside = get(other, (j, LANES + x + turn - 1)) + get(
                        other, (j, LANES + x + turn)
                    )
                    put(own, (j, x), get(own, (j, x)) + beside * along)
            for x in range(0, half, LANES):
                low, high = get(keep, row + 2 * x), get(keep, row + 2 * x + LANES)
                factor = (odds(low, high) if turn else evens(low, high)) / exponentiate(own, x)[1]
                for j in range(count):
                    put(moved, (j, LANES + x), get(own, (j, x)) * factor)
        for j in range(count):
            for x in range(0, half, LANES):
                even = get(halves, (0, j, LANES + x))
                odd = get(halves, (1, j, LANES + x))
                i = row + 2 * x
                change = _store(memberships, j, i, weave_low(even, odd), change)
                if 2 * x + LANES < pitch:
                    change = _store(memberships, j, i + LANES, weave_high(even, odd), change)
    return float(largest(change))


@helper
def _store(memberships: Array, j: int, i: int, membership: Lanes, change: Lanes) -> Lanes:
    change = larger(absolute(membership - get(memberships, (j, i))), change)
    put(memberships, (j, i), membership)
    return change


@kernel
def predict(
    evidence: Array,
    weights: Array,
    spans: Array,
    window: Neighbourhood,
    scratch: Array,
    memberships: Array,
) -> float:
    """The base-2 pseudo-likelihood: how well each pixel's neighbours predict its value."""
    likelihood, prior, joint = 0.0, scratch[0], scratch[1]
    for n in range(len(spans)):
        start, size, value = spans[n, 0], spans[n, 1], spread(0.0)
        for j in range(len(memberships)):
            held = first_columns(memberships, j, start, size, window)
            for x in range(0, size, LANES):
                pulled, held = window_sum(memberships, j, start, size, x, window, held)
                put(prior, (j, x), pulled)
                put(joint, (j, x), get(prior, (j, x)) + get(evidence, (j, start + x)))
        for x in range(0, size, LANES):
            (most, whole), (best, found) = exponentiate(prior, x), exponentiate(joint, x)
            value += (best - most + log2(found / whole)) * get(weights, start + x)
        likelihood += total(value)
    return likelihood


@kernel
def blur(
    planes: Array, keep: Array, spans: Array, window: Neighbourhood, scratch: Array, out: Array
) -> None:
    """Write the mean of each pixel and its included neighbours. `keep` has the shape `(1, n)`,
    and `scratch` that of a span."""
    only = len(keep) - 1  # A literal 0 would compile the helpers a second time.
    for n in range(len(spans)):
        start, size = spans[n, 0], spans[n, 1]
        held = first_columns(keep, only, start, size, window)
        for x in range(0, size, LANES):
            around, held = window_sum(keep, only, start, size, x, window, held)
            put(scratch, x, get(keep, (0, start + x)) / (1.0 + around))
        for c in range(len(planes)):
            held = first_columns(planes, c, start, size, window)
            for x in range(0, size, LANES):
                around, held = window_sum(planes, c, start, size, x, window, held)
                whole = get(planes, (c, start + x)) + around
                put(out, (c, start + x), whole * get(scratch, x))


@kernel
def add_residual_products(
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
