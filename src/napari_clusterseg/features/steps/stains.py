"""The amounts of two stains, by colour deconvolution (Ruifrok and Johnston, 2001)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.errors import UnusableValuesError
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.settings import STAINS
from napari_clusterseg.features.statistics import weighted_quantile
from napari_clusterseg.features.step import Observations, Output, Step, StepInput
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import (
    get,
    larger,
    put,
)
from napari_clusterseg.kernels.powers import log2
from napari_clusterseg.tiling.boxes import Box

# Each stain's optical density in red, green and blue, as in scikit-image.
DENSITIES = {
    "hdab": ((0.650, 0.704, 0.286), (0.268, 0.570, 0.776)),
    "he": ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11)),
}
DARKEST = 1 / 512  # Of white. An 8-bit picture holds no more than that.
_GLASS = 0.95


@kernel
def unmix(block: Array, gains: Array, matrix: Array, out: Array) -> None:
    """Write each stain's amount, from 0 up, to a row of `out`. `gains` bring the first three rows
    of `block` to transmittances, and `matrix` takes their base-2 logarithms to the amounts."""
    for i in range(0, block.shape[1], LANES):
        red = log2(larger(get(block, (0, i)) * gains[0], DARKEST))
        green = log2(larger(get(block, (1, i)) * gains[1], DARKEST))
        blue = log2(larger(get(block, (2, i)) * gains[2], DARKEST))
        for s in range(len(matrix)):
            amount = red * matrix[s, 0] + green * matrix[s, 1] + blue * matrix[s, 2]
            put(out, (s, i), larger(amount, 0.0))


def glass_color(colors: Array, weights: Array) -> Array | None:
    """The median of the `(n, 3)` colours that are nearly as bright as the brightest, or None if
    that lacks red, green or blue."""
    brightness = colors.sum(axis=1)
    glass = brightness >= _GLASS * weighted_quantile(brightness, weights, 0.995)
    if not glass.any():
        return None
    white = weighted_quantile(colors[glass], weights[glass], 0.5)
    return white if white.min() > 0 else None


@dataclass(frozen=True, eq=False)
class Stains(Step):
    """Replaces red, green and blue by the stains' amounts, in optical density (base 10).

    Attributes:
        color_space: Which two stains the slide has.
        stains: Which of those are given.
        white: The red, green and blue of bare glass, unless it is learned from each image.
    """

    color_space: str
    stains: tuple[int, ...]
    white: tuple[float, ...] | None

    name = "stains"

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        features = given.features
        if features.color_space not in STAINS:
            return None
        given.require_rgb()
        # Flattening has divided by the glass already.
        white = (1.0,) * 3 if given.flattens_by == "glass" else features.white
        return cls(given.planes, features.color_space, features.stains, white)

    @property
    def outputs(self) -> tuple[Output, ...]:
        names = STAINS[self.color_space]
        return (*(Output(names[stain]) for stain in self.stains), *self.inputs[3:])

    @cached_property
    def matrix(self) -> Array:
        """`(stains, 3)`, as `unmix` takes it."""
        first, second = np.array(DENSITIES[self.color_space])
        unmixing = np.linalg.inv([first, second, np.cross(first, second)]).T
        matrix: Array = (-np.log10(2) * unmixing[list(self.stains)]).astype(np.float32)
        return matrix

    @property
    def ignores_gain(self) -> bool:
        return self.white is None

    @property
    def scope(self) -> Literal["image"] | None:
        return None if self.white else "image"

    def learn(self, seen: Observations) -> Array:
        """The colour of the glass."""
        rows, weights = seen.sample()
        if (white := glass_color(rows[:, :3].astype(np.float64), weights)) is None:
            raise UnusableValuesError(
                "Stains are measured against bright glass, and this image has none. "
                "Check that it is a brightfield picture, or set white."
            )
        return white

    def apply(self, planes: Planes, box: Box) -> Planes:
        white = self.learned if self.white is None else np.array(self.white)
        assert white is not None
        out = planes.replacing(3, len(self.stains))
        unmix(planes.block, (1 / white).astype(np.float32), self.matrix, out.block)
        return out


STEP = Stains
