"""A small bank of texture features that don't depend on a pattern's direction."""

from collections.abc import Iterator

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.pixels.blur import Blur, blur_halo
from napari_clusterseg.pixels.boxes import Box, Shape

_SCALES = (0.7, 1.4, 2.8, 5.6)
TEXTURE_FEATURES = len(_SCALES)


def texture_planes(
    gray: Array, window: float, spacing: tuple[float, ...], box: Box, keep: Array
) -> Iterator[Array]:
    """The local strength of each octave of detail."""
    average = Blur(window, spacing, box, keep)
    finer = gray
    for scale in _SCALES:
        coarser = Blur(scale, spacing, box, keep)(gray)
        yield average(np.abs(finer - coarser))
        finer = coarser


def texture_halo(window: float, spacing: tuple[float, ...], shape: Shape) -> Shape:
    """How far `texture_planes` reads."""
    halos = (blur_halo(sigma, spacing, shape) for sigma in (window, _SCALES[-1]))
    return tuple(map(sum, zip(*halos, strict=True)))
