"""An 8-bit picture of one plane of an image, for thumbnails and colour composites."""

from collections.abc import Sequence

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import RGB
from napari_clusterseg.image.image import Image

_STRETCH_PERCENTILES = (0.5, 99.5)
_NATURAL_NANOMETRES, _NATURAL_SLACK = (660, 560, 480), 40
# Bands 4, 3 and 2 are red, green and blue on Sentinel-2 and Landsat 8, and false colour before.
_NATURAL_NAMES = (RGB, ("b4", "b3", "b2"), ("b04", "b03", "b02"))


def display_picture(
    values: Array, included: Array, channels: Sequence[int], is_color: bool
) -> Array:
    """Uint8 `(Y, X, 3)` from `(Y, X, channels)` values.

    A colour picture keeps its colours. Other images show up to three of `channels`, each stretched
    over the `included` pixels.
    """
    if is_color and values.dtype == np.uint8:
        return np.array(values[..., :3], order="C")
    picked = [0, 1, 2] if is_color else _spread(channels)
    values = _stretched(values[..., picked], included, is_color)
    return np.ascontiguousarray(values[..., np.arange(3) % len(picked)])


def shown_channels(image: Image) -> list[int]:
    """The three channels to show as red, green and blue: the natural ones, if they are known."""
    good = [i for i in range(image.n_channels) if i not in image.bad_channels]
    good = good if len(good) >= 3 else list(range(image.n_channels))
    if image.wavelengths:
        gaps = np.abs(np.take(image.wavelengths, good)[:, None] - np.array(_NATURAL_NANOMETRES))
        gaps = np.nan_to_num(gaps, nan=np.inf)
        if gaps.min(axis=0).max() <= _NATURAL_SLACK:
            return [good[i] for i in gaps.argmin(axis=0)]
    names = [name.lower() for name in image.channel_names or ()]
    natural = next((each for each in _NATURAL_NAMES if set(each) <= set(names)), None)
    return _spread(good) if natural is None else [names.index(name) for name in natural]


def stretched(values: Array, low: Array | float, high: Array | float) -> Array:
    """Uint8 shades that run from `low` to `high`. NaN is black."""
    with np.errstate(all="ignore"):
        gain = np.where(high > low, 255 / np.subtract(high, low), 255)
        scaled = (values - low) * gain.astype(np.float32)
    shades: Array = np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)
    return shades


def _spread(channels: Sequence[int]) -> list[int]:
    """Up to three of the channels, last first, away from the noisy ends of a long spectrum."""
    spread = np.linspace(len(channels) - 1, 0, min(len(channels), 3) + 2 * (len(channels) > 6))
    return [channels[round(i)] for i in (spread[1:-1] if len(channels) > 6 else spread)]


def _stretched(values: Array, included: Array, together: bool) -> Array:
    seen = values[::3, ::3][included[::3, ::3]]
    seen = seen if len(seen) else values.reshape(-1, values.shape[-1])
    seen = np.sort(np.nan_to_num(seen.T.astype(np.float64, order="C"), posinf=0, neginf=0))
    low, high = (seen[:, int(part / 100 * seen.shape[1])] for part in _STRETCH_PERCENTILES)
    high = np.where(high > low, high, seen[:, -1])
    if together:
        low, high = low.min(), high.max()
    return stretched(values, low, high)
