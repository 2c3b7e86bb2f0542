"""A Gaussian blur, which quiets noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from napari_clusterseg.features.blur import Blur, blur_halo
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.step import Step, StepInput
from napari_clusterseg.tiling.boxes import Box, Shape


@dataclass(frozen=True, eq=False)
class Smoothing(Step):
    """Blurs every plane."""

    sigma: float

    name = "smoothing"
    takes_integers = True
    is_pointwise = False
    keeps_units = True
    is_linear = True

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        features = given.features  # Textures need the sharp values, so that step blurs them.
        return (
            cls(given.planes, features.smoothing)
            if features.smoothing and not features.texture
            else None
        )

    def halo(self, spacing: tuple[float, ...], shape: Shape) -> Shape:
        return blur_halo(self.sigma, spacing, shape)

    def apply(self, planes: Planes, box: Box) -> Planes:
        out = planes.blank(len(planes), box)
        blur = Blur(self.sigma, planes.spacing, planes.box, planes.keep, box)
        for plane, target in zip(planes.array, out.array, strict=True):
            blur(plane, target)
        return out


STEP = Smoothing
