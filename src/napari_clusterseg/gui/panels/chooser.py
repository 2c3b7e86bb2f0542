"""Which layers are segmented. This row is above every page of the dock."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari import layers
from napari.utils.events import Event
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QSizePolicy

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layer_watcher import TRANSFORM_EVENTS
from napari_clusterseg.gui.layers.checksum import layer_checksum
from napari_clusterseg.gui.layers.class_map import looks_like_classes
from napari_clusterseg.gui.layers.composite import composite_of, partner_of
from napari_clusterseg.gui.layers.layer_input import LayerInput, Snapshot, can_be_channels
from napari_clusterseg.gui.layers.outputs import OUTPUT_KEY
from napari_clusterseg.gui.layers.placed_image import PlacedImage, open_input
from napari_clusterseg.gui.messages import in_labels
from napari_clusterseg.gui.state.state import DockState
from napari_clusterseg.gui.widgets.layout import Column, Note, fill
from napari_clusterseg.gui.wording import describe_image
from napari_clusterseg.progress import Progress

_CHANGES = ("data", *TRANSFORM_EVENTS)


@dataclass(frozen=True)
class ImageOptions:
    """What the user has said about one image. Text is as it was typed.

    Attributes:
        as_channels: Whether several layers are the channels of one image, or images that share a
            model. None leaves that to how they lie.
        mask: A layer, or a file, that covers the pixels to segment.
        mask_values: The mask's values that count as inside, separated by commas.
    """

    as_channels: bool | None = None
    axes: str = ""
    nodata: str = ""
    mask: layers.Layer | Path | None = None
    mask_values: str = ""
    invert: bool = False


class ImageChooser(Column):
    """Follows the selected image layers, and keeps each one's `ImageOptions`.

    `changed` follows any change to what is segmented, `listed` one to the layer list, and
    `described` carries the first chosen image once it has been looked at.
    """

    changed = Signal()
    listed = Signal()
    described = Signal(object)

    def __init__(self, controller: DockController) -> None:
        self.image, self.note = QComboBox(), Note()
        super().__init__(self.image, self.note)
        self.image.setToolTip("The image to segment. Select several in the layer list.")
        self.image.setPlaceholderText("No image")
        self.image.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._controller, self._layers = controller, controller.viewer.layers
        self.chosen: list[layers.Image] = []
        self.placed: PlacedImage | None = None
        self._options: dict[tuple[Hashable, ...], ImageOptions] = {}
        self._inputs: tuple[LayerInput, ...] | None = None
        self._summary = ""
        self._class_maps: dict[Hashable, bool] = {}
        self.image.currentIndexChanged.connect(self._on_picked)
        controller.runner.failed.connect(self._on_failed)
        self._layers.selection.events.changed.connect(self._follow_selection)
        self._layers.events.inserted.connect(self._on_layers_changed)
        self._layers.events.removed.connect(self._on_layers_changed)
        self._layers.events.connect(self._on_layer_event)

    def start(self) -> None:
        """Choose the selected image, or else the topmost."""
        self.choose(self._selected_images() or self._topmost())

    def choose(self, chosen: list[layers.Image]) -> None:
        """Make these layers the ones to segment."""
        self.chosen, self.placed = chosen, None
        self._list()
        self._describe()

    def has(self, state: DockState) -> bool:
        """Whether the chosen layers are those that the state's result is of."""
        return set(_key(self.chosen)) == {each for ids in state.key for each in ids}

    @property
    def options(self) -> ImageOptions:
        """What the user has said about the chosen layers."""
        return self._options.get(_key(self.chosen), ImageOptions())

    def set_options(self, **changes: Any) -> None:
        """Change some of the chosen layers' `ImageOptions`."""
        self._options[_key(self.chosen)] = replace(self.options, **changes)
        if {"as_channels", "axes"} & set(changes):
            self._describe()
        else:
            self._on_changed()
        self._say()

    def leave_out(self, value: float) -> None:
        """Make `value` the chosen image's nodata."""
        self.set_options(nodata=repr(float(value)).removesuffix(".0"))
        self.listed.emit()

    @property
    def as_channels(self) -> bool:
        """Whether the chosen layers are one image."""
        if len(self.chosen) < 2 or self.options.as_channels is not None:
            return len(self.chosen) < 2 or bool(self.options.as_channels)
        return can_be_channels([Snapshot.of(layer) for layer in self.chosen])

    def inputs(self, *, fresh: bool = False) -> tuple[LayerInput, ...]:
        """What is to be segmented. It stays the same object until something about it changes."""
        if fresh or self._inputs is None or self._has_stale_mask():
            self._inputs = tuple(_input(*each) for each in self._groups())
        return self._inputs

    def _has_stale_mask(self) -> bool:
        """Whether a mask was changed without an event, as by napari's undo or by a script."""
        present = {layer.unique_id: layer for layer in self._layers}
        masks = (each.mask for each in self._inputs or () if each.mask and each.mask.id in present)
        changed = (layer_checksum(present[mask.id]) != mask.checksum for mask in masks)
        return not self._controller.dragging and any(changed)

    def _groups(self) -> list[tuple[list[layers.Image], ImageOptions]]:
        """The layers of each image. Of several, each keeps its own options unless all have one."""
        if self.as_channels:
            return [(self.chosen, self.options)]
        shared = {name: value for name, value in vars(self.options).items() if value}
        return [
            ([layer], replace(self._options.get(_key([layer]), ImageOptions()), **shared))
            for layer in self.chosen
        ]

    def _images(self) -> list[layers.Image]:
        """The image layers, less the composites whose bands are among them."""
        return [
            layer
            for layer in self._layers
            if isinstance(layer, layers.Image)
            and (composite_of(layer) is None or partner_of(layer, self._layers) is None)
        ]

    def _users_images(self) -> list[layers.Image]:
        return [layer for layer in self._images() if OUTPUT_KEY not in layer.metadata]

    def _topmost(self) -> list[layers.Image]:
        return [layer for layer in self._users_images() if not self._is_reference(layer)][-1:]

    def _selected_images(self) -> list[layers.Image]:
        """The user's images that are selected. A class map alone is there for reference."""
        selection = self._layers.selection
        selected = [
            layer
            for layer in self._users_images()
            if layer in selection or partner_of(layer, self._layers) in selection
        ]
        return [] if len(selected) == 1 and self._is_reference(selected[0]) else selected

    def _is_class_map(self, layer: layers.Image) -> bool:
        if layer.unique_id not in self._class_maps:
            self._class_maps[layer.unique_id] = looks_like_classes(layer)
        return self._class_maps[layer.unique_id]

    def _is_reference(self, layer: layers.Layer | None) -> bool:
        """Whether this is a class map that was not chosen, and another image is none."""
        return (
            isinstance(layer, layers.Image)
            and layer not in self.chosen
            and self._is_class_map(layer)
            and not all(map(self._is_class_map, self._users_images()))
        )

    def _list(self) -> None:
        images, several = self._images(), len(self.chosen) > 1
        names = [layer.name for layer in images]
        if several:
            names.append(f"{len(self.chosen)} layers: " + ", ".join(x.name for x in self.chosen))
        current = len(images) if several else images.index(self.chosen[0]) if self.chosen else -1
        fill(self.image, names, current)
        self.listed.emit()

    def _say(self, summary: str | None = None) -> None:
        self._summary = self._summary if summary is None else summary
        lines, options = [self._summary], self.options
        if self.chosen and options.mask is not None:
            lines.append(f"Only {'outside' if options.invert else 'within'} {options.mask.name!r}.")
        if self.chosen and options.nodata:
            lines.append(f"Leaving out the value {options.nodata}.")
        active = self._layers.selection.active
        if not self.chosen and isinstance(active, layers.Labels) and active.source.path:
            lines.append("If napari took your image for labels, right-click it: Convert to Image.")
        if active is not None and self._is_reference(active):
            lines.append(f"{active.name!r} looks like a class map. To segment it, choose it above.")
        self.note.say(" ".join(lines).strip())

    def _describe(self) -> None:
        self._on_changed()
        try:
            group, options = self._groups()[0]
            chosen = _input(group, ImageOptions(axes=options.axes))
        except ValueError as error:
            self._controller.runner.cancel("describe")
            self._say(in_labels(str(error)))
            return
        self._controller.runner.start("describe", partial(_open, chosen), self._on_described)

    def _on_described(self, placed: PlacedImage) -> None:
        self.placed = placed
        self._say(describe_image(placed))
        self.described.emit(placed)

    def _on_failed(self, purpose: str, error: Exception) -> None:
        if purpose == "describe":
            self._say(in_labels(str(error)))

    def _on_picked(self, index: int) -> None:
        if picked := self._images()[index : index + 1]:
            self.choose(picked)
            self._controller.turn_to(picked[0])

    def _follow_selection(self) -> None:
        selected = self._selected_images()
        if selected and selected != self.chosen and not self._controller.layers.is_changing:
            self.choose(selected)
        self._say()

    def _on_layers_changed(self) -> None:
        present = {layer.unique_id for layer in self._layers}
        self._options = {key: own for key, own in self._options.items() if present >= set(key)}
        for key, own in self._options.items():
            if isinstance(own.mask, layers.Layer) and own.mask.unique_id not in present:
                self._options[key] = replace(own, mask=None, mask_values="", invert=False)
                self._on_changed()
        remaining = [layer for layer in self.chosen if layer in self._layers]
        if remaining and remaining == self.chosen:
            self._list()
            self._say()
        else:
            self.choose(remaining or self._selected_images() or self._topmost())

    def _on_layer_event(self, event: Event) -> None:
        layer = event.sources[0]
        is_mask = any(layer is own.mask for own in self._options.values())
        if event.type in ("name", "reordered") and all(x in self._layers for x in self.chosen):
            self._inputs = None
            self._list()
        if is_mask and event.type in (*_CHANGES, "paint"):
            self._on_changed()
        elif event.type in (*_CHANGES, "axis_labels") and any(layer is x for x in self.chosen):
            self._describe()

    def _on_changed(self) -> None:
        self._inputs = None
        self.changed.emit()


def _key(chosen: list[layers.Image]) -> tuple[Hashable, ...]:
    return tuple(layer.unique_id for layer in chosen)


def _input(group: list[layers.Image], options: ImageOptions) -> LayerInput:
    nodata = _numbers(options.nodata, "The value to leave out must be a number, such as -9999")
    if len(nodata) > 1:
        raise ValueError(
            f"Give one value to leave out, with a point for decimals: {options.nodata!r}."
        )
    values = _numbers(options.mask_values, "The mask's values must be numbers, such as 4, 5")
    axes, value = options.axes or None, nodata[0] if nodata else None
    return LayerInput.of(group, axes, options.mask, value, values, options.invert)


def _numbers(text: str, rule: str) -> list[float]:
    try:
        return [
            float(part) for part in text.replace("\N{MINUS SIGN}", "-").replace(",", " ").split()
        ]
    except ValueError:
        raise ValueError(f"{rule}, not {text!r}.") from None


def _open(chosen: LayerInput, progress: Progress) -> Iterator[PlacedImage]:
    yield open_input(chosen)
