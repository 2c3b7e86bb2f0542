"""The temporary layer that shows a suggestion while the mouse is over its thumbnail."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.layers.colors import color_classes
from napari_clusterseg.gui.layers.outputs import move, new_layer
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.specs import LayerSpec, labels_spec
from napari_clusterseg.gui.layers.view import Region, count_pixels
from napari_clusterseg.pipeline.segmentation import Model
from napari_clusterseg.progress import Progress

_ENOUGH_PIXELS = 2**22
_MOST_PIXELS = 2**25


def part_spec(
    placed: PlacedImage, labels: Array, starts: Sequence[float], steps: Sequence[float]
) -> LayerSpec:
    """A layer for labels of a part of the image, whose pixels are `steps` of the image's wide."""
    spec, axes = labels_spec(placed, "suggestion", [labels]), placed.image.label_axes
    start, step = (
        np.array([dict(zip(axes, values, strict=True)).get(axis, other) for axis in spec.axes])
        for values, other in ((starts, 0), (steps, 1))
    )
    return replace(spec, transform=spec.transform.shifted(start).coarsened(step))


def label_region(
    placed: PlacedImage, model: Model, region: Region, progress: Progress
) -> Iterator[LayerSpec]:
    """The model's labels in a region, on the pyramid level that suits a screen."""
    axes = placed.image.label_axes
    for level in placed.levels:
        factors = placed.factors(level, axes)
        part = {
            axis: slice(int(region[axis].start / factor), math.ceil(region[axis].stop / factor))
            for axis, factor in zip(axes, factors, strict=True)
        }
        if count_pixels(part) <= _ENOUGH_PIXELS:
            break
    if count_pixels(part) <= _MOST_PIXELS:
        result = placed.model_for(level, model).apply(level.crop(part), progress=progress)
        starts = factors * [part[axis].start for axis in axes]
        yield part_spec(placed, np.asarray(result.labels), starts.tolist(), factors.tolist())


class Glimpse:
    """Adds, updates and removes that layer, and hides the result's layers while it is shown."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.layer: Labels | None = None
        self._covered: list[Layer] = []

    def show(self, spec: LayerSpec, colors: Sequence[str], others: Sequence[Layer]) -> None:
        """Show these labels, and hide the `others` meanwhile."""
        layers = self._viewer.layers
        if self.layer is not None and self.layer in layers and self.layer.ndim == len(spec.axes):
            self.layer.data = spec.levels[0]
            move(self.layer, spec.transform)
        else:
            self.remove()
            selected, layer = set(layers.selection), new_layer(spec, "suggestion")
            assert isinstance(layer, Labels)
            self.layer = layer
            self._viewer.add_layer(layer)
            layers.selection = selected
        color_classes(self.layer, colors)
        self.layer.editable, self.layer.visible = False, True
        for other in others:
            if other.visible:
                other.visible = False
                self._covered.append(other)

    def hide(self) -> None:
        """Show again what was there before."""
        while self._covered:
            self._covered.pop().visible = True
        if self.layer is not None:
            self.layer.visible = False

    def remove(self) -> None:
        """Take the layer out of the viewer."""
        self.hide()
        layer, self.layer = self.layer, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)
