"""Evening out the illumination, which a wide blur estimates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.errors import UnusableValuesError
from napari_clusterseg.features.blur import Blur, CoarsePlane, blur_halo
from napari_clusterseg.features.planes import ROUNDING, Planes
from napari_clusterseg.features.step import StepInput, WideStep
from napari_clusterseg.kernels.filtering import Band, mix_into
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.tiling.boxes import Box, Shape


@kernel
def remove_background(
    values: Array, corner: tuple[int, ...], rows: Array, band: Band, divide: bool, out: Array
) -> bool:
    """Fill `out` with the flattened part of `values` that starts at `corner`. The background is a
    band along Y of `rows`. All have the axes T, Z, Y and X. Returns whether any was negative."""
    (first, weights, _), negative = band, False
    for t in range(out.shape[0]):
        for z in range(out.shape[1]):
            for y in range(out.shape[2]):
                source = values[corner[0] + t, corner[1] + z, corner[2] + y, corner[3] :]
                target = out[t, z, y]
                mix_into(rows[t, z, first[y]], len(target), weights[y], target)
                if divide:
                    for x in range(len(target)):
                        negative |= target[x] < 0
                        divisor = target[x] if target[x] > 0 else np.float32(1)
                        target[x] = np.float32(source[x]) / divisor
                else:
                    for x in range(len(target)):
                        rest = np.float32(source[x]) - target[x]
                        is_noise = abs(rest) <= np.float32(ROUNDING) * abs(target[x])
                        target[x] = np.float32(0) if is_noise else rest
    return negative


@dataclass(frozen=True, eq=False)
class Flatten(WideStep):
    """Divides the values by their blur, or subtracts it."""

    sigma: float
    divides: bool

    name = "flatten"
    takes_integers = True

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        features = given.features
        if given.flattens_by not in ("divide", "subtract"):
            return None
        return cls(given.planes, features.flatten, given.flattens_by == "divide")

    @property
    def is_linear(self) -> bool:
        return not self.divides

    @property
    def ignores_gain(self) -> bool:
        return self.divides

    def halo(self, spacing: tuple[float, ...], shape: Shape) -> Shape:
        return blur_halo(self.sigma, spacing, shape)

    def condense(self, planes: Planes, box: Box) -> list[CoarsePlane]:
        blur = Blur(self.sigma, planes.spacing, planes.box, planes.keep, box)
        return [blur.coarse(plane) for plane in planes.array[: self.n_values]]

    def expand(self, planes: Planes, box: Box, blurs: list[CoarsePlane]) -> Planes:
        out = planes.replacing(self.n_values, self.n_values, box)
        corner = tuple(part.start for part in planes.slices(box))
        for blur, plane, target in zip(blurs, planes.array, out.array, strict=False):
            if remove_background(plane, corner, *blur.rows(target), self.divides, target):
                raise UnusableValuesError(
                    "Flattening can't divide by an illumination that is negative. "
                    'Set flatten_mode="subtract".'
                )
        return out


STEP = Flatten
