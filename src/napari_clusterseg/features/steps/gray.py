"""Grey: the luminance of RGB, or the mean of other channels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.step import Output, Step, StepInput
from napari_clusterseg.kernels.blocks import LANES, empty, padded
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import get_scaled, put, spread
from napari_clusterseg.kernels.loading import Planar, project
from napari_clusterseg.tiling.boxes import Box
from napari_clusterseg.tiling.tile import Tile

_LUMINANCE = (0.2125, 0.7154, 0.0721)  # ITU-R BT.709, as in scikit-image.


@kernel
def mix_integers(planes: Planar, size: int, weights: Array, out: Array) -> None:
    """`mix` for at least one vector of integer pixels, with the same bits. It spares making a
    float32 plane of each channel."""
    flat, starts = planes
    for begin in range(0, size, LANES):
        i, value = min(begin, size - LANES), spread(0.0)
        for c in range(len(starts)):
            value += get_scaled(flat, starts[c] + i, 0.0, 1.0) * weights[c]
        put(out, i, value)
    for i in range(size, len(out)):
        out[i] = 0


def mix(planes: Planes, weights: tuple[float, ...], out: Array) -> None:
    """Write the weighted sum of the first planes to the first row of the block `out`."""
    singles = np.array(weights, np.float32)
    if planes.block.dtype == np.float32:
        project(planes.block, planes.block.shape[1], singles[None], out)
    else:
        flat, starts = planes.tile().planar
        mix_integers((flat, starts[: len(weights)]), planes.size, singles, out[0])


@dataclass(frozen=True, eq=False)
class Gray(Step):
    """Replaces the values by their weighted sum."""

    weights: tuple[float, ...]

    name = "gray"
    is_linear = True

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        n = given.n_values
        if given.features.color_space != "gray" or n == 1:
            return None
        is_rgb = given.is_color and given.channels[:n] == (0, 1, 2)
        return cls(given.planes, _LUMINANCE if is_rgb else (1 / n,) * n)

    @property
    def outputs(self) -> tuple[Output, ...]:
        return (Output("grey"), *self.inputs[self.n_values :])

    def read(self, tile: Tile, box: Box, first_frame: int) -> Planes | None:
        if tile.values.dtype.kind == "f" or tile.size < LANES:
            return None
        block = empty(1, padded(tile.size))
        mix_integers(tile.planar, tile.size, np.array(self.weights, np.float32), block[0])
        return Planes(block, box, None if tile.keep is None else tile.keep.reshape(tile.shape))

    def apply(self, planes: Planes, box: Box) -> Planes:
        out = planes.replacing(len(self.weights), 1)
        mix(planes, self.weights, out.block)
        return out


STEP = Gray
