"""The chosen layers as an image to segment, together with where it lies in the viewer."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.gui.layers.describe import describe
from napari_clusterseg.gui.layers.drawing import resized
from napari_clusterseg.gui.layers.joining import joined
from napari_clusterseg.gui.layers.layer_input import LayerInput
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.image.image import Image, as_image

if TYPE_CHECKING:
    from napari_clusterseg.pipeline.segmentation import Model

_OVERVIEW_SIDE = 2048


@dataclass(frozen=True, eq=False)
class PlacedImage:
    """An image with its pyramid, and the transform that lays its results over its layers.

    Attributes:
        input: The layers that it was made from.
        levels: The image at each resolution that results are shown at, finest first.
        layer_axes: How each layer's array is read, colour samples included.
        guessed: Whether `layer_axes` were guessed from the array's shape alone.
        is_its_file: Whether reading the layer's file gives the same image.
        shown_axes: The viewer's axes that `transform` describes.
        needs_view: Whether the layer has its channels where napari expects rows or columns,
            so that results lie on a channel-first view of it.
    """

    input: LayerInput
    levels: tuple[Image, ...]
    layer_axes: str
    guessed: bool
    is_its_file: bool
    shown_axes: str
    transform: LayerTransform
    needs_view: bool

    @property
    def image(self) -> Image:
        """The image at full resolution."""
        return self.levels[0]

    def factors(self, level: Image, axes: str) -> Array:
        """How many times coarser `level` is along each of `axes`."""
        return _factors(self.image, level, axes)

    def model_for(self, level: Image, model: Model) -> Model:
        """The model that finds on `level` what `model` finds at full resolution."""
        factors = tuple(self.factors(level, level.spatial_axes).tolist())
        return model if level is self.image else model.coarsened(factors)


def open_input(chosen: LayerInput) -> PlacedImage:
    """Describe the chosen layers and join them. This may read their files."""
    several = len(chosen.layers) > 1
    described = [describe(layer, chosen.axes, several) for layer in chosen.layers]
    first, guessed, is_its_file = described[0]
    layer = chosen.layers[0]
    shown_axes = layer.viewer_axes(first.axes)
    image, coarser, transform = first, list(layer.levels[1:]), layer.transform
    if several:
        image, coarser, transform = joined(chosen.layers, [each.image for each in described])
        shown_axes = image.label_axes
    needs_view = any(axis not in image.label_axes for axis in shown_axes[-2:])
    if needs_view:
        shown_axes, transform = _channel_first(first, transform)

    mask, by_level = chosen.mask, False
    if mask is not None:
        # A mask follows the viewer if the user has moved the image off its place on the map.
        mask = mask if layer.is_where_opened else replace(mask, is_on_map=False)
        by_level = mask.follows_viewer(image)
        covered = None if by_level else mask.on(image, transform, shown_axes)
        image = as_image(image, mask=covered, mask_sources=mask.files)
    levels = [image, *(_level(image, data) for data in coarser or _overviews(image))]
    levels = [as_image(level, nodata=chosen.nodata) for level in levels]
    if mask is not None and by_level:
        for index, level in enumerate(levels):
            where = transform.coarsened(_factors(image, level, shown_axes))
            levels[index] = as_image(level, mask=mask.on(level, where, shown_axes))
    is_its_file = is_its_file and not several
    return PlacedImage(
        chosen, tuple(levels), first.axes, guessed, is_its_file, shown_axes, transform, needs_view
    )


def sizes(image: Image) -> dict[str, int]:
    """The length of each axis, by its letter."""
    return dict(zip(image.axes, image.data.shape, strict=True))


def coarse_mask(image: Image, level: Image) -> AnyArray | None:
    """The image's mask, if it has one, at the resolution of one of its coarser levels."""
    mask = image.crop({}).mask
    return None if mask is None else resized(mask, tuple(sizes(level)[a] for a in image.mask_axes))


def _factors(image: Image, level: Image, axes: str) -> Array:
    fine, coarse = sizes(image), sizes(level)
    return np.array([fine[axis] / coarse[axis] for axis in axes])


def _channel_first(image: Image, transform: LayerTransform) -> tuple[str, LayerTransform]:
    """The axes and the transform of a view of the layer that has its channels in front."""
    channel = image.axes[image.channel_axis or 0]
    axes = channel + image.label_axes
    moved = transform.take(image.axes, image.label_axes).take(image.label_axes, axes)
    # The layer's own first axis still sets the length of the slider, so the channels are spread
    # along all of it. Otherwise most of its positions would show nothing.
    step = transform.scale[0] * max(image.data.shape[0] / sizes(image)[channel], 1)
    start = transform.translate[0] + (step - transform.scale[0]) / 2
    return axes, replace(
        moved, scale=np.r_[step, moved.scale[1:]], translate=np.r_[start, moved.translate[1:]]
    )


def _overviews(image: Image) -> list[AnyArray]:
    """Ever sparser views of a wide lazy image, so that zooming out doesn't label every pixel."""
    if not image.is_lazy:
        return []
    side = max(sizes(image)[axis] for axis in "YX")
    data = image.crop({}).data
    return [
        data[tuple(slice(None, None, 2**level if axis in "YX" else 1) for axis in image.axes)]
        for level in range(1, math.ceil(math.log2(side / _OVERVIEW_SIDE)) + 1)
    ]


def _level(image: Image, data: AnyArray) -> Image:
    level = replace(image, data=data, mask=None, georeference=None)
    factors = _factors(image, level, image.spatial_axes)
    spacing = (factors * (image.spacing or 1)).tolist()
    return replace(level, spacing=spacing, mask=coarse_mask(image, level))
