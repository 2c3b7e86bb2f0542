"""Telling from a picture's colours whether it is a stained slide, and which stains it has."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.steps.stains import DARKEST, DENSITIES, glass_color

_NEUTRAL = 0.75  # The least that the light's weakest colour is of its strongest.
_CLEAR, _LEAST_CLEAR = 0.15, 0.15  # An optical density, and the share of pixels below it.
_COLORED = (0.1, 2.0)  # The densities between which a pixel's hue can be trusted.
_MOST_MISFIT = 0.22  # The mean distance of the hues from any mixture of the stains.
_BETTER_THAN_GREY = 0.7  # The most that this may be of their distance from grey.


def likely_stains(colors: Array, shares: Array) -> str | None:
    """The colour space, "hdab" or "he", whose stains explain `(n, 3)` colours, if either does.

    `shares` are the colours' weights, and sum to 1. A slide has some nearly white pixels, and
    the others are that light seen through two dyes.
    """
    white = glass_color(colors, shares)
    if white is None or white.min() < _NEUTRAL * white.max():
        return None
    densities = -np.log10(np.maximum(colors / white, DARKEST))
    depths = np.linalg.norm(densities, axis=1)
    is_colored = (depths > _COLORED[0]) & (depths < _COLORED[1])
    if shares[depths < _CLEAR].sum() < _LEAST_CLEAR or not is_colored.any():
        return None
    hues, weights = densities[is_colored] / depths[is_colored, None], shares[is_colored]
    misfits = {name: _misfit(hues, weights, np.array(dyes)) for name, dyes in DENSITIES.items()}
    best = min(misfits, key=misfits.__getitem__)
    limit = min(_MOST_MISFIT, _BETTER_THAN_GREY * _misfit(hues, weights, np.ones((1, 3))))
    return best if misfits[best] < limit else None


def _misfit(hues: Array, weights: Array, dyes: Array) -> float:
    """The mean length of what is left of unit vectors, when these dyes are unmixed from them."""
    amounts = np.maximum(hues @ np.linalg.pinv(dyes), 0)
    return float(np.average(np.linalg.norm(hues - amounts @ dyes, axis=1), weights=weights))
