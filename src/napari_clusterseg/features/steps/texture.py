"""A small bank of texture features that do not depend on the direction of a pattern."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Self

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.blur import Blur, CoarsePlane, blur_halo
from napari_clusterseg.features.planes import ROUNDING, Planes
from napari_clusterseg.features.step import Output, StepInput, WideStep
from napari_clusterseg.features.steps.gray import mix
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import (
    absolute,
    get,
    larger,
    put,
    where,
)
from napari_clusterseg.tiling.boxes import Box, Shape, grow, overlap

_SCALES = (0.5, 1.0, 2.0, 4.0)


@kernel
def detail(gray: Array, finer: Array, coarser: Array, out: Array) -> None:
    """The size of the difference of two blurs of `gray`, less what rounding explains."""
    for i in range(0, len(out), LANES):
        step = absolute(get(finer, i) - get(coarser, i))
        put(out, i, larger(step - absolute(get(gray, i)) * ROUNDING, 0.0))


@kernel
def balance(strength: Array, before: Array, out: Array) -> None:
    """One octave's share of its strength and the finer octave's, or a half if both have none."""
    for i in range(0, len(out), LANES):
        both = get(strength, i) + get(before, i)
        put(out, i, where(both > 0.0, get(strength, i) / both, 0.5))


@dataclass(frozen=True, eq=False)
class Texture(WideStep):
    """Adds the local strength of each octave of the grey image's detail, and the balance of each
    with the one before, which doesn't depend on contrast.

    It also blurs the planes that it is given. Sharp values would split each pattern into its light
    and dark parts.
    """

    window: float
    smoothing: float

    name = "texture"
    takes_integers = True
    expands_alone = True
    keeps_units = True
    is_linear = True

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        window, smoothing = given.features.texture, given.features.smoothing
        return cls(given.planes, window, smoothing or window / 2) if window else None

    @property
    def outputs(self) -> tuple[Output, ...]:
        names = [f"{kind} {scale:g}" for scale in _SCALES for kind in ("strength", "balance")]
        del names[1]
        return (*self.inputs, *(Output(name, "derived") for name in names))

    def halo(self, spacing: tuple[float, ...], shape: Shape) -> Shape:
        window, octave, smoothing = (
            blur_halo(sigma, spacing, shape) for sigma in (self.window, _SCALES[-1], self.smoothing)
        )
        return tuple(max(a + b, c) for a, b, c in zip(window, octave, smoothing, strict=True))

    def condense(self, planes: Planes, box: Box) -> list[CoarsePlane]:
        smooth = Blur(self.smoothing, planes.spacing, planes.box, planes.keep, box)
        gray = planes.blank(1)
        blurs = [smooth.coarse(plane) for plane in planes.array]
        mix(planes, (1 / self.n_values,) * self.n_values, gray.block)
        beyond = tuple(span.stop for span in planes.box)
        halo = blur_halo(self.window, planes.spacing, beyond)
        work = planes.blank(4, overlap(grow(box, halo, beyond), planes.box))
        average = Blur(self.window, planes.spacing, work.box, work.keep, box)
        # The rows of `work`: the grey, two blurs of it in turn, and their difference.
        work.array[0] = gray.array[0][planes.slices(work.box)]
        finer = 0
        for octave, scale in enumerate(_SCALES):
            coarser = 1 + octave % 2
            blur = Blur(scale, planes.spacing, planes.box, planes.keep, work.box)
            blur(gray.array[0], work.array[coarser])
            detail(work.block[0], work.block[finer], work.block[coarser], work.block[3])
            blurs.append(average.coarse(work.array[3]))
            finer = coarser
        return blurs

    def expand(self, planes: Planes, box: Box, blurs: list[CoarsePlane]) -> Planes:
        out, first = planes.blank(len(self.outputs), box), len(self.inputs)
        strengths = [first, *range(first + 1, len(out), 2)]
        for blur, row in zip(blurs, [*range(first), *strengths], strict=True):
            blur.expand(out.array[row])
        for before, row in itertools.pairwise(strengths):
            balance(out.block[row], out.block[before], out.block[row + 1])
        return out


STEP = Texture
