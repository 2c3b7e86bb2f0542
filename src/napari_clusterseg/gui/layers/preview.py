"""A new result for the region in view, shown while the rest is still being labelled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from napari.layers import Layer

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.layers.colors import color_classes
from napari_clusterseg.gui.layers.outputs import OUTPUT_KEY, Outputs, is_painted
from napari_clusterseg.gui.layers.pictures import Picture
from napari_clusterseg.gui.layers.scene import Scene
from napari_clusterseg.gui.layers.view import Region

Undo: TypeAlias = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Preview:
    """The pictures of one region of a scene, and the colours of their classes."""

    scene: Scene
    region: Region
    pictures: Sequence[Picture]
    colors: Sequence[str]

    def show(self, outputs: Outputs) -> list[Undo]:
        """Write the region into the layers. The returned steps put back what was there."""
        labels = outputs.find("labels")
        if labels is None or labels.multiscale or is_painted(labels):
            return []
        undo = [
            self._patch(layer, picture)
            for picture in self.pictures
            if (layer := outputs.find(picture.role)) is not None and self._fits(layer, picture)
        ]
        if undo:
            colors = labels.metadata[OUTPUT_KEY].result.colors
            undo.append(lambda: color_classes(labels, colors))
            color_classes(labels, self.colors)
        return undo

    def _fits(self, layer: Layer, picture: Picture) -> bool:
        output = layer.metadata[OUTPUT_KEY]
        return bool(
            isinstance(layer.data, np.ndarray)
            and output.picture.axes == picture.axes
            and output.result.image.data.shape == self.scene.image.data.shape
            and layer.data.dtype == picture.levels[0].dtype
        )

    def _patch(self, layer: Layer, picture: Picture) -> Undo:
        window = tuple(self.region.get(axis, slice(None)) for axis in picture.axes)
        original, patch = layer.data, picture.levels[0]
        if not original.flags.writeable:
            patched = original.copy()
            patched[window] = patch
            _swap(layer, patched)
            return lambda: _swap(layer, original)
        before = original[window].copy()
        original[window] = patch
        layer.refresh()

        def undo() -> None:
            # Pixels that the user has painted since then stay.
            np.copyto(
                original[window], before, where=(original[window] == patch) | (patch != patch)
            )
            layer.refresh()

        return undo


def _swap(layer: Layer, data: Array) -> None:
    editable = layer.editable
    layer.data = data
    layer.editable = editable
