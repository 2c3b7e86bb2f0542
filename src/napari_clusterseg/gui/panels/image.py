"""The Image page: how the chosen layers are read, and which of their pixels count."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from napari import layers
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox, QComboBox, QInputDialog, QLineEdit

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.axes import axes_choices
from napari_clusterseg.gui.layers.outputs import is_managed
from napari_clusterseg.gui.layers.pixel_size import set_pixel_size
from napari_clusterseg.gui.panels.chooser import ImageChooser
from napari_clusterseg.gui.panels.composite import CompositeBands
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.widgets.dialogs import ask_open_path
from napari_clusterseg.gui.widgets.layout import Column, Fields, Heading, Row, fill
from napari_clusterseg.gui.wording import axes_title
from napari_clusterseg.image.image import Image

_USES = ["channels of one image", "images with one model"]
_UNITS = ["nm", "\N{MICRO SIGN}m", "mm", "m", "km"]
_MASK_FILES = "Masks (*.geojson *.json *.gpkg *.shp *.tif *.tiff *.png);;All files (*)"


class ImagePage(Column):
    """Shows and edits the `ImageOptions` of the chosen image, and its pixel size."""

    def __init__(self, controller: DockController, chooser: ImageChooser) -> None:
        self.use, self.axes, self.unit, self.mask_choice = (QComboBox() for _ in range(4))
        self.pixel_size, self.plane_step = QLineEdit(), QLineEdit()
        self.nodata, self.mask_values = QLineEdit(), QLineEdit()
        self.invert, self.in_view = (
            QCheckBox("Segment outside it"),
            QCheckBox("only the part in view"),
        )
        self.composite = CompositeBands(controller)
        self.use.addItems(_USES)
        self.unit.addItems(_UNITS)
        self.unit.setCurrentIndex(1)
        self.nodata.setPlaceholderText("a value, such as 0")
        self.mask_values.setPlaceholderText("any but 0")
        for box in (self.pixel_size, self.plane_step):
            box.setPlaceholderText("not known")
        self._size_row = Row(self.pixel_size, self.unit)
        self._reading, self._pixels = reading, pixels = Fields(), Fields()
        reading.add("Layers are", self.use, "What the selected layers are to each other.")
        reading.add("Axes", self.axes, "What each axis of the layer is, from first to last.")
        reading.add("Pixel size", self._size_row, "The width of a pixel, for areas and volumes.")
        reading.add("Plane spacing", self.plane_step, "The distance between planes, in that unit.")
        reading.add("Colours", self.composite, "The bands that are shown as red, green and blue.")
        pixels.add("Mask", self.mask_choice, "Segment only what this layer or file covers.")
        pixels.add("Mask values", self.mask_values, "The values that are inside, such as 4, 5.")
        pixels.add("", self.invert, "Leave out what the mask covers, such as clouds.")
        pixels.add(
            "Leave out",
            self.nodata,
            "Pixels with this value (nodata) get no class. It replaces the file's own.",
        )
        pixels.add("Learn from", self.in_view, "Find the classes on screen, then label all.")
        super().__init__(reading, Heading("Pixels to segment"), pixels)
        self._controller, self._chooser = controller, chooser
        self._axes: list[str] = []
        self._masks: list[layers.Layer | Path | None] = []

        self.use.currentIndexChanged.connect(self._on_use_picked)
        self.axes.currentIndexChanged.connect(self._on_axes_picked)
        self.mask_choice.currentIndexChanged.connect(self._on_mask_picked)
        self.nodata.textChanged.connect(self._on_typed)
        self.mask_values.textChanged.connect(self._on_typed)
        self.invert.toggled.connect(self._on_typed)
        self.pixel_size.editingFinished.connect(self._on_size_typed)
        self.plane_step.editingFinished.connect(self._on_size_typed)
        self.unit.activated.connect(self._apply_size)
        chooser.listed.connect(self.refresh)
        chooser.described.connect(self.refresh)

    def refresh(self) -> None:
        """Show what is known about the chosen image."""
        chooser, options = self._chooser, self._chooser.options
        self.setEnabled(bool(chooser.chosen))
        self._reading.show_row(self.use, len(chooser.chosen) > 1)
        fill(self.use, _USES, 0 if chooser.as_channels else 1)
        self._reading.show_row(self.composite, self.composite.follow(list(chooser.chosen)))
        self._list_axes()
        self._list_masks()
        self._show_size()
        for box, text in ((self.nodata, options.nodata), (self.mask_values, options.mask_values)):
            if box.text().strip() != text:
                with QSignalBlocker(box):
                    box.setText(text)
        with QSignalBlocker(self.invert):
            self.invert.setChecked(options.invert)

    def adopt(self, shown: Shown) -> None:
        """Take over the nodata and the mask of a saved result, so that the next run has them."""
        chooser, image = self._chooser, shown.result.image
        own = chooser.placed.image if chooser.placed else image
        if image.nodata is not None and repr(image.nodata) != repr(own.nodata):
            chooser.leave_out(image.nodata)
        if image.mask is not None and chooser.options.mask is None and not _has_mask_of(own, image):
            inside = np.broadcast_to((image.mask != 0).astype(np.uint8), image.label_shape)
            with self._controller.layers.changing():
                selected = set(self._controller.viewer.layers.selection)
                layer = self._controller.add_labels(shown, "mask", inside)
                layer.visible, self._controller.viewer.layers.selection = False, selected
            chooser.set_options(mask=layer)
        self.refresh()

    def _list_axes(self) -> None:
        chooser = self._chooser
        layer = chooser.chosen[0] if chooser.chosen else None
        current = chooser.options.axes or (chooser.placed.layer_axes if chooser.placed else "")
        likely = axes_choices(tuple(layer.data.shape), layer.rgb) if layer else []
        self._axes = list(dict.fromkeys([*likely, *filter(None, [current])]))
        titles = [*map(axes_title, self._axes), "another order…"]
        fill(self.axes, titles, self._axes.index(current) if current else -1)
        self._reading.show_row(self.axes, len(self._axes) > 1)

    def _list_masks(self) -> None:
        mask, chosen = self._chooser.options.mask, self._chooser.chosen
        usable = [
            layer
            for layer in self._controller.viewer.layers
            if isinstance(layer, layers.Labels | layers.Shapes | layers.Image)
            and not (is_managed(layer) or layer in chosen or getattr(layer, "rgb", False))
        ]
        self._masks = [None, *usable, *([] if mask is None or mask in usable else [mask])]
        names = ["none" if each is None else each.name for each in self._masks]
        fill(self.mask_choice, [*names, "a file…"], self._masks.index(mask))
        has_values = mask is not None and not isinstance(mask, layers.Shapes)
        self._pixels.show_row(self.mask_values, has_values)
        self._pixels.show_row(self.invert, mask is not None)

    def _show_size(self) -> None:
        image = self._chooser.placed.image if self._chooser.placed else None
        can_set = image is not None and image.georeference is None
        self._reading.show_row(self._size_row, can_set)
        self._reading.show_row(self.plane_step, bool(image and can_set and "Z" in image.axes))
        steps = dict(zip(image.spatial_axes, image.spacing or (), strict=False)) if image else {}
        for box, axis in ((self.pixel_size, "X"), (self.plane_step, "Z")):
            if not box.isModified():
                box.setText(f"{steps[axis]:.6g}" if axis in steps else "")
        if image and image.unit:
            units = list(dict.fromkeys([*_UNITS, image.unit]))
            fill(self.unit, units, units.index(image.unit))

    def _on_size_typed(self) -> None:
        if self.pixel_size.isModified() or self.plane_step.isModified():
            self._apply_size()

    def _apply_size(self) -> None:
        texts = [box.text().strip() for box in (self.pixel_size, self.plane_step)]
        for box in (self.pixel_size, self.plane_step):
            box.setModified(False)
        if self._chooser.placed and texts[0]:
            with self._controller.reporting():
                width, depth = (_length(text or texts[0]) for text in texts)
                placed, viewer = self._chooser.placed, self._controller.viewer
                steps = dict(
                    zip(placed.image.spatial_axes, placed.image.spacing or (), strict=False)
                )
                height = width * steps.get("Y", 1) / steps.get("X", 1)
                sizes = {"Z": depth, "Y": height, "X": width}
                set_pixel_size(viewer, self._chooser.chosen, placed, sizes, self.unit.currentText())

    def _on_use_picked(self, index: int) -> None:
        self._chooser.set_options(as_channels=index == 0)

    def _on_axes_picked(self, index: int) -> None:
        if index < len(self._axes):
            self._chooser.set_options(axes=self._axes[index])
            return
        hint = "One letter for each axis: T time, Z depth, Y rows, X columns, C channels, S colour."
        text, accepted = QInputDialog.getText(self, "Axes", hint)
        if accepted:
            self._chooser.set_options(axes=text.strip().upper())
        self._list_axes()

    def _on_mask_picked(self, index: int) -> None:
        if index < len(self._masks):
            self._chooser.set_options(mask=self._masks[index], mask_values="", invert=False)
        elif path := ask_open_path(self, self._controller, "Choose a mask", _MASK_FILES):
            self._chooser.set_options(mask=path, mask_values="", invert=False)
        self.refresh()

    def _on_typed(self) -> None:
        self._chooser.set_options(
            nodata=self.nodata.text().strip(),
            mask_values=self.mask_values.text().strip(),
            invert=self.invert.isChecked(),
        )


def _has_mask_of(own: Image, saved: Image) -> bool:
    """Whether the saved mask is only the file's own. A lazy one is taken to be, unread."""
    if own.mask is None or saved.mask is None:
        return False
    return own.is_lazy or np.array_equal(np.asarray(own.mask) != 0, np.asarray(saved.mask) != 0)


def _length(text: str) -> float:
    try:
        length = float(text.replace(",", "."))
    except ValueError:
        length = math.nan
    if not 0 < length < math.inf:
        raise ValueError(f"A pixel size must be a number above 0, such as 0.25, not {text!r}.")
    return length
