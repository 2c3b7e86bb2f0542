"""The feature extractor: the channels that are read, and the steps that they go through."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.blur import CoarsePlane
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.settings import STEP_ORDER, Features
from napari_clusterseg.features.step import Output, Step, StepInput, WideStep, count
from napari_clusterseg.features.steps.rescale import Rescale
from napari_clusterseg.kernels.heap import keep_freed_memory
from napari_clusterseg.kernels.pool import thread_count
from napari_clusterseg.tiling.boxes import NO_HALO, Box, Shape, Tiling, grow, whole
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import Tile

# Plain values need so little work that their boxes must be large. This is for all the threads.
_PLAIN_BYTES = 32 * 2**20
_SCRATCH_PER_PIXEL = 8
_LEAST_BOXES = 8
_LEAST_BYTES = 3 * 2**20
# The float32 values in a box's widest planes. A box with a halo is larger, to keep that cheap.
_POINTWISE_VALUES = 2**21
_FILTERED_VALUES = 3 * 2**20
_FILTERED_PIXELS = 2**19


def step_kinds(features: Features) -> Iterator[type[Step]]:
    """Every kind of step, in order. Plain values need none, and none is then imported."""
    if not features.is_plain:
        yield from (import_module(f"{__package__}.steps.{name}").STEP for name in STEP_ORDER)


class _Kept(NamedTuple):
    """What a wide step leaves of one box for a later pass."""

    blurs: list[CoarsePlane]
    outline: Planes | None
    """The box and its excluded pixels, without planes, if the step needs no more."""

    @property
    def nbytes(self) -> int:
        keep = None if self.outline is None else self.outline.keep
        return sum(blur.cells.nbytes for blur in self.blurs) + (0 if keep is None else keep.nbytes)


@dataclass(frozen=True, eq=False)
class FeatureExtractor:
    """Computes the features of any box of an image, before they are scaled.

    Attributes:
        channels: The channels that are read.
        inputs: The planes that those are, for the first step.
        is_color: Whether they are display colours.
    """

    features: Features
    channels: tuple[int, ...]
    inputs: tuple[Output, ...]
    is_color: bool
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, given: StepInput, rescales: bool = False) -> FeatureExtractor:
        """The steps that the settings ask for, after a `Rescale` if the fit needed one. They have
        learned nothing yet."""
        inputs = given.planes
        steps: list[Step] = [Rescale(inputs)] if rescales else []
        for kind in step_kinds(given.features):
            if step := kind.of(given):
                steps.append(step)
                given = replace(given, planes=step.outputs, is_first=False)
        return cls(given.features, given.channels, inputs, given.is_color, tuple(steps))

    def before(self, index: int) -> FeatureExtractor:
        """With only the steps before this one. `before(0)` gives the plain values."""
        return replace(self, steps=self.steps[:index])

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        """The features, before any principal components are taken."""
        return self.steps[-1].outputs if self.steps else self.inputs

    @property
    def n_features(self) -> int:
        """How many features there are."""
        return len(self.outputs)

    @cached_property
    def n_values(self) -> int:
        """How many of the first features are channel values."""
        return count(self.outputs, "value")

    @cached_property
    def coordinate_axes(self) -> str:
        """The axes whose coordinates are the last features."""
        return "".join(output.name for output in self.outputs if output.kind == "coordinate")

    @property
    def is_plain(self) -> bool:
        """Whether the features are simply the channels."""
        return not self.steps

    @property
    def is_pointwise(self) -> bool:
        """Whether equal values give equal features, anywhere in the image."""
        return all(step.is_pointwise for step in self.steps)

    @property
    def learns_from_image(self) -> bool:
        """Whether a step learns from each image by itself. Each then has its own scale, and with
        that its own fill and hot pixels."""
        return any(step.scope in ("image", "frame") for step in self.steps)

    def is_pointwise_over(self, n_images: int) -> bool:
        """Whether equal values give equal features in any of this many images."""
        return self.is_pointwise and (n_images == 1 or not self.learns_from_image)

    @property
    def keeps_units(self) -> bool:
        """Whether the first features are the channels, in the image's own units."""
        return self.n_values == len(self.channels) and all(s.keeps_units for s in self.steps)

    @property
    def standardises_by_default(self) -> bool:
        """Whether "auto" scaling gives each value the same variance. It does for measured
        channels, whose gains are arbitrary."""
        features = self.features
        is_measured = not self.is_color and features.color_space == "native" and not features.mnf
        return features.scaling == "auto" and is_measured and self.n_values > 1

    def halo(self, canonical: CanonicalImage) -> Shape:
        """How far beyond a box `read` reads."""
        halos = [step.halo(canonical.spacing, canonical.shape) for step in self.steps]
        return tuple(map(sum, zip(NO_HALO, *halos, strict=True)))

    def tiling(self, canonical: CanonicalImage) -> Tiling:
        """Boxes that bound the memory of a pass over the features."""
        if self.is_plain:
            itemsize = canonical.data.dtype.itemsize
            per_pixel = canonical.data.shape[-1] * itemsize + _SCRATCH_PER_PIXEL
            most = _PLAIN_BYTES // (per_pixel * max(2, thread_count()))
            least = _LEAST_BYTES // per_pixel
            return Tiling(max(1024, min(most, max(canonical.size // _LEAST_BOXES, least))))
        halo, widest = self.halo(canonical), max(self.n_features, len(self.channels))
        if not any(halo):
            return Tiling(max(1024, _POINTWISE_VALUES // widest))
        if canonical.size * widest > _FILTERED_VALUES:
            keep_freed_memory()
        return Tiling(max(4096, min(_FILTERED_PIXELS, _FILTERED_VALUES // widest)), halo)

    def read(self, canonical: CanonicalImage, box: Box) -> Tile:
        """The features of a box."""
        if self.is_plain:
            return canonical.tile(box, self.channels)
        if canonical.feature_cache is None:
            return self._compute(canonical, box)
        return canonical.feature_cache.read(self, box, lambda: self._compute(canonical, box))

    def read_neighbourhoods(self, canonical: CanonicalImage, box: Box) -> Tile:
        """`read`, for a method that lets a pixel sway its neighbours: hot pixels are repaired,
        as they always are before a filter."""
        if any(self.halo(canonical)):
            return self.read(canonical, box)
        if self.is_plain:
            return canonical.repaired_tile(box, self.channels)
        return self._compute(canonical, box, repair=True)

    def of_values(self, rows: Array) -> Array:
        """The features of a pointwise extractor, for `(n, channels)` rows of values."""
        if self.is_plain:
            return rows
        box = whole((1, 1, 1, len(rows)))
        planes, skipped = self._load(Tile.of(rows), box, 0)
        for step in self.steps[skipped:]:
            planes = step.apply(planes, box)
        return planes.tile().values

    def _compute(self, canonical: CanonicalImage, box: Box, repair: bool = False) -> Tile:
        cache, boxes = canonical.feature_cache, [box]  # Each step goes from one box to the next.
        for step in reversed(self.steps):
            halo = step.halo(canonical.spacing, canonical.shape)
            if cache is not None and (kept := cache.recall((step, boxes[0]))):
                if kept.outline is not None:
                    return self._through(canonical, kept.outline, boxes)
                halo = tuple(min(reach, 1) for reach in halo)  # Enough to repair a hot pixel.
            boxes.insert(0, grow(boxes[0], halo, canonical.shape) if any(halo) else boxes[0])
        read = canonical.repaired_tile if repair or any(self.halo(canonical)) else canonical.tile
        planes, skipped = self._load(read(boxes[0], self.channels), boxes[0], canonical.origin[0])
        planes = replace(planes, spacing=canonical.spacing, origin=canonical.origin)
        return self._through(canonical, planes, boxes[1 + skipped :])

    def _through(self, canonical: CanonicalImage, planes: Planes, targets: list[Box]) -> Tile:
        """Apply the last steps, one for each of the `targets`."""
        cache = canonical.feature_cache
        for step, target in zip(self.steps[len(self.steps) - len(targets) :], targets, strict=True):
            if cache is None or not isinstance(step, WideStep):
                planes = step.apply(planes, target)
                continue
            if not (kept := cache.recall((step, target))):
                outline = planes.blank(0, target) if step.expands_alone else None
                kept = _Kept(step.condense(planes, target), outline)
                cache.remember((step, target), kept, kept.nbytes)
            planes = step.expand(planes, target, kept.blurs)
        return planes.tile()

    def _load(self, tile: Tile, box: Box, first_frame: int) -> tuple[Planes, int]:
        """A tile as planes, and how many steps that has done already."""
        if (planes := self.steps[0].read(tile, box, first_frame)) is not None:
            return planes, 1
        if self.steps[0].takes_integers and (planes := Planes.of_integers(tile, box)) is not None:
            return planes, 0
        ones = np.ones((1, len(self.channels)))
        return Planes.of(tile, box, 0 * ones, ones), 0
