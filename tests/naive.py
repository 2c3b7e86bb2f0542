"""Slow, obvious twins of the kernels, written straight from the formulas."""

import itertools

import numpy as np


def squared(points, centers):
    return ((points[..., None, :] - centers) ** 2).sum(axis=-1)


def best_inertia_on_a_line(values, k):
    """By trying every way to cut the sorted distinct values."""
    levels = np.unique(values)
    return min(
        sum(
            part.var() * part.size
            for part in (values[np.digitize(values, cuts) == c] for c in range(k))
        )
        for cuts in itertools.combinations(levels[1:], k - 1)
    )


def window(shape, radius, spacing):
    """Each step to a neighbour, with its length in units of the finest spacing."""
    for step in itertools.product(range(-radius, radius + 1), repeat=len(shape)):
        if any(step):
            yield step, np.linalg.norm(np.multiply(step, spacing)) / min(spacing)


def shifted(field, step):
    """`field[place + step]` over the leading axes, and 0 outside."""
    reach = max(map(abs, step))
    wide = np.pad(field, [(reach, reach)] * len(step) + [(0, 0)] * (field.ndim - len(step)))
    return wide[
        tuple(slice(reach + s, reach + s + n) for s, n in zip(step, field.shape, strict=False))
    ]


def flicm(image, keep, centers, m, width, sweeps, spacing, absolute=False, frozen=False):
    """The memberships, last axis the class, and the centres. `image` has channels last."""

    def distances():
        return squared(image, centers) ** (0.5 if absolute else 1)

    def shares(cost):
        inverse = (cost + 1e-12) ** (-1 / (m - 1))
        return inverse / inverse.sum(axis=-1, keepdims=True) * keep[..., None]

    steps = [(step, 1 / (1 + length)) for step, length in window(keep.shape, width // 2, spacing)]
    flat = sum(1 / (1 + length) for _, length in window((0, 0), width // 2, (1, 1)))
    scale = flat / sum(weight for _, weight in steps) if keep.ndim == 3 else 1
    u = shares(distances())
    for _ in range(sweeps):
        d = distances()
        dissent = (1 - u) ** m * d * keep[..., None]
        u = shares(d + sum(scale * weight * shifted(dissent, step) for step, weight in steps))
        if not frozen:
            weights = (u**m).reshape(-1, len(centers))
            centers = weights.T @ image.reshape(-1, image.shape[-1]) / weights.sum(axis=0)[:, None]
    return u, centers


def potts_sweep(evidence, u, keep, pull, spacing):
    """One mean-field sweep by parity groups. The last axis is the class; evidence is in nats."""
    steps = [(step, 1 / length) for step, length in window(keep.shape, 1, spacing)]
    scale, u = pull / sum(weight for _, weight in steps), u.copy()
    for parity in itertools.product((0, 1), repeat=keep.ndim):
        score = evidence + sum(scale * weight * shifted(u, step) for step, weight in steps)
        new = np.exp(score - score.max(axis=-1, keepdims=True))
        group = tuple(slice(p, None, 2) for p in parity)
        u[group] = (new / new.sum(axis=-1, keepdims=True) * keep[..., None])[group]
    return u


def cure(points, weights, k, most, shrink):
    """Each cluster's members, with no outlier step."""

    def outline(members):
        own = points[members]
        mean, chosen = np.average(own, 0, weights[members]), []
        while len(chosen) < min(most, len(own)):
            chosen.append(squared(own, own[chosen] if chosen else mean[None]).min(axis=1).argmax())
        return own[chosen] + shrink * (mean - own[chosen])

    clusters = [([i], points[[i]]) for i in range(len(points))]
    while len(clusters) > k:
        pairs = itertools.combinations(range(len(clusters)), 2)
        a, b = min(pairs, key=lambda p: squared(clusters[p[0]][1], clusters[p[1]][1]).min())
        members = sorted(clusters[a][0] + clusters.pop(b)[0])
        clusters[a] = members, outline(members)
    return [members for members, _ in clusters]


def majority(labels, radius):
    out = labels.copy()
    for place in zip(*np.nonzero(labels), strict=True):
        around = labels[tuple(slice(max(p - radius, 0), p + radius + 1) for p in place)]
        counts = np.bincount(around[around > 0])
        if counts[labels[place]] < counts.max():
            out[place] = counts.argmax()
    return out


def region_contrast(gray, labels):
    classes = [c for c in np.unique(labels) if c]
    mean, score = {c: gray[labels == c].mean() for c in classes}, 0.0
    for c in classes:
        touching = np.concatenate(
            [
                shifted(labels, step)[labels == c]
                for step, length in window(labels.shape, 1, [1] * labels.ndim)
                if length == 1
            ]
        )
        others = [abs(mean[c] - mean[o]) / (mean[c] + mean[o]) for o in touching if o not in (0, c)]
        score += np.mean(others or [0]) * (labels == c).sum()
    return score / np.count_nonzero(labels)
