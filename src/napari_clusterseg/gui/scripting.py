"""What the dock does, as plain functions that block."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from napari import layers
from napari.components import ViewerModel

import napari_clusterseg as cs
from napari_clusterseg.features.settings import Features
from napari_clusterseg.gui.layers.layer_input import LayerInput, unwrapped
from napari_clusterseg.gui.layers.outputs import Outputs
from napari_clusterseg.gui.layers.placed_image import open_input
from napari_clusterseg.gui.runs.rendering import Extras, with_layers
from napari_clusterseg.image.image import Image
from napari_clusterseg.methods import Method
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    from napari_clusterseg.pipeline.segmentation import Model, Segmentation


def layer_image(
    layer: layers.Image | Sequence[layers.Image],
    *,
    axes: str | None = None,
    mask: layers.Layer | Path | str | None = None,
    nodata: float | None = None,
    mask_values: Sequence[float] | None = None,
    invert: bool = False,
) -> Image:
    """The `Image` that the dock makes of a layer, at full resolution.

    Args:
        layer: An image layer, or several that are the channels of one image.
        axes: One letter for each of a layer's axes. By default they come from its file, its
            axis labels or its shape.
        mask: A Labels, Shapes or Image layer, or a file, that covers the pixels to segment.
        nodata: A value that excludes a pixel, in place of the file's.
        mask_values: The mask's values that are inside. By default all but 0 are.
        invert: Whether to segment what lies outside the mask instead.
    """
    return open_input(_source(layer, axes, mask, nodata, mask_values, invert)).image


def segment_layer(
    viewer: ViewerModel,
    layer: layers.Image | Sequence[layers.Image],
    method: Method | Model,
    *,
    axes: str | None = None,
    mask: layers.Layer | Path | str | None = None,
    nodata: float | None = None,
    mask_values: Sequence[float] | None = None,
    invert: bool = False,
    features: Features | None = None,
    seed: int = 0,
    memberships: bool = False,
    iterations: bool = False,
    title: str | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Segment a layer, add the layers that the dock adds, and return the result.

    `layer` and the keywords that describe it and its mask are those of `layer_image`; `features`,
    `seed` and `progress` are those of `cs.segment`.

    Args:
        viewer: The viewer to add the layers to.
        method: A method to fit, or a fitted `Model` to apply.
        memberships: Also add a layer of each pixel's membership of each class.
        iterations: Also add the labels of each iteration, behind a slider.
        title: What follows the image's name in the layers' names; by default the method's
            title. A later call with the same layer and title updates them in place, unless
            they have been renamed or painted on.
    """
    placed = open_input(_source(layer, axes, mask, nodata, mask_values, invert))
    if isinstance(method, cs.Model):
        result = method.apply(placed.image, progress=progress)
    else:
        result = cs.segment(placed.image, method, features=features, seed=seed, progress=progress)
    shown = with_layers(placed, result, Extras(memberships, iterations), progress)
    title = title or result.model.method.title
    outputs = Outputs(unwrapped(viewer), placed, title)
    outputs.release_users_work()
    outputs.show(result, shown.specs, title)
    if not placed.image.is_lazy:
        outputs.annotate(result, result.table(progress=progress))
    return result


def _source(
    layer: layers.Image | Sequence[layers.Image],
    axes: str | None,
    mask: layers.Layer | Path | str | None,
    nodata: float | None,
    mask_values: Sequence[float] | None,
    invert: bool,
) -> LayerInput:
    several = [unwrapped(each) for each in (layer if isinstance(layer, Sequence) else [layer])]
    return LayerInput.of(several, axes, unwrapped(mask), nodata, mask_values, invert)
