"""A saved result as a Labels layer that lies on its image, whichever of them is opened first."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import napari
import numpy as np
from napari.components import LayerList
from napari.layers import Image, Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer

from napari_clusterseg import io
from napari_clusterseg.gui.contributions.image_layer import LayerData, image_layer
from napari_clusterseg.gui.layers.colors import color_classes
from napari_clusterseg.gui.layers.map_frame import MAP_KEY
from napari_clusterseg.gui.layers.origin import RESULT_KEY, SAVED_KEY, file_of
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.io.formats import base_name
from napari_clusterseg.io.results import SavedResult
from napari_clusterseg.model.classes import class_color

_CALIBRATION = ("scale", "translate", "rotate", "shear", "affine", "units")
_PLACEMENT = ("multiscale", "axis_labels", *_CALIBRATION)
_MOST_COLORS = 2**16
_NO_COLOR = "#808080"


def result_layer(path: Path) -> LayerData:
    """The labels in their classes' colours and names.

    They have their calibration, unless their image has none in the viewer, as when napari's own
    reader opens it. Calibrated labels would not lie on such a layer.
    """
    saved, viewer = io.read_result(path), napari.current_viewer()
    data, placed, _ = image_layer(saved.levels, base_name(path))
    keywords = {key: placed[key] for key in ("name", *_PLACEMENT) if key in placed}
    keywords["metadata"] = {RESULT_KEY: path.absolute(), SAVED_KEY: saved}
    if viewer:
        viewer.layers.events.inserted.connect(_on_inserted)
    if viewer and any(map(_is_in_pixels, _layers_of_image(saved, viewer.layers))):
        keywords = {key: keywords[key] for key in keywords if key not in _CALIBRATION}
    elif MAP_KEY in placed["metadata"]:
        keywords["metadata"] |= placed["metadata"]
    colors = {label: class_color(label - 1) for label in range(1, len(saved.names) + 1)}
    colors |= saved.colors
    if colors and max(colors) < _MOST_COLORS:
        swatch = Labels(np.zeros((1, 1), np.uint8))
        color_classes(swatch, [colors.get(i, _NO_COLOR) for i in range(1, max(colors) + 1)])
        keywords["colormap"] = swatch.colormap
    if saved.names:
        names = ["excluded", *saved.names]
        keywords["features"] = {"index": np.arange(len(names)), "name": names}
    return data, keywords, "labels"


def _on_inserted(event: Event) -> None:
    """Put the results that were opened before this image onto it."""
    image, layers = event.value, event.source
    for labels in layers:
        saved = labels.metadata.get(SAVED_KEY)
        if not saved or _layers_of_image(saved, layers) != [image]:
            continue
        if _is_in_pixels(image):
            labels.metadata.pop(MAP_KEY, None)
            labels.units = ["pixel"] * labels.ndim
            labels.affine = np.eye(labels.ndim + 1)
            labels.scale, labels.translate = np.ones(labels.ndim), np.zeros(labels.ndim)
            if viewer := napari.current_viewer():
                viewer.reset_view()
        # The list can't be rearranged while it announces a layer, and a composite may follow.
        QTimer.singleShot(0, partial(_raise_to_top, labels, layers))


def _raise_to_top(layer: Layer, layers: LayerList) -> None:
    if layer in layers:
        layers.move(layers.index(layer), len(layers))


def _layers_of_image(saved: SavedResult, layers: Iterable[Layer]) -> list[Image]:
    """The layers that show the image of which this is a result."""
    return [
        layer
        for layer in layers
        if isinstance(layer, Image)
        and (file := file_of(layer)) is not None
        and file.resolve() in saved.image_paths
        and tuple(layer.data.shape)[: layer.ndim][-2:] == saved.levels[0].data.shape[-2:]
    ]


def _is_in_pixels(layer: Layer) -> bool:
    transform = LayerTransform.of(layer)
    is_unmoved = np.array_equal(transform.matrix(), np.eye(layer.ndim + 1))
    return is_unmoved and not transform.calibration()
