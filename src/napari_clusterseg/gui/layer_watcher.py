"""Passes on to the controller what the user does to layers, and marks the chosen classes."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial

from napari.layers import Image, Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QObject, QTimer

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.colors import color_classes
from napari_clusterseg.gui.layers.layer_input import Snapshot
from napari_clusterseg.gui.layers.outputs import is_managed, output_of
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.gui.state.state import DockState

TRANSFORM_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")


class LayerWatcher(QObject):
    """Follows painting, picking, rescaling, removing and selecting.

    Attributes:
        fades: Whether the classes that are not chosen fade. They don't under a brush.
    """

    def __init__(self, controller: DockController) -> None:
        super().__init__(controller)
        self._controller, viewer = controller, controller.viewer
        self.fades = True
        self._picked = 0
        self._marked: weakref.ref[Labels] | None = None
        self._bound: weakref.WeakSet[Layer] = weakref.WeakSet()
        viewer.layers.events.connect(self._on_layer_event)
        viewer.layers.selection.events.active.connect(self._on_active_layer)
        viewer.dims.events.point.connect(controller.follow_frame)
        controller.fitted.connect(self._follow_moves_during_run)
        controller.changed.connect(self.mark_selected)
        controller.selection_changed.connect(self.mark_selected)

    def mark_selected(self) -> None:
        """Fade the other classes in the Labels layer, and give its brush the chosen one."""
        controller, layer = self._controller, self._controller.labels_layer
        self._unfade_others(layer)
        if layer is None or controller.shown is None:
            return
        if layer not in self._bound:
            self._bound.add(layer)
            bind_undo(layer, controller)
        fades = self.fades and str(layer.mode) == "pan_zoom"
        with controller.layers.changing():
            color_classes(layer, controller.shown.result.colors, controller.selected * fades)
            if controller.selected:
                layer.selected_label = controller.selected[-1]
        self._picked = layer.selected_label

    def _unfade_others(self, layer: Labels | None) -> None:
        """Give all its colours back to the layer that was marked last, if it is not this one."""
        last = self._marked() if self._marked else None
        self._marked = None if layer is None else weakref.ref(layer)
        if last is not None and last is not layer and (output := output_of(last)):
            with self._controller.layers.changing():
                color_classes(last, output.result.colors, ())

    def _on_active_layer(self) -> None:
        controller = self._controller
        if not controller.layers.is_changing:
            controller.turn_to(controller.viewer.layers.selection.active)

    def _on_layer_event(self, event: Event) -> None:
        controller, layer = self._controller, event.sources[0]
        if controller.layers.is_changing:
            return
        if event.type == "removed":
            controller.forget_removed(event.value.unique_id)
        elif event.type in TRANSFORM_EVENTS:
            self._on_moved(layer)
        elif event.type in ("paint", "data") and isinstance(layer, Labels) and is_managed(layer):
            controller.turn_to(layer)
            # A script's `paint` sends the event before it changes the pixels.
            QTimer.singleShot(0, controller.take_in_painting)
        elif event.type == "mode" and layer is controller.labels_layer:
            self.mark_selected()
        elif event.type == "selected_label" and layer is controller.labels_layer:
            self._on_picked(event.sources[0].selected_label)

    def _on_picked(self, label: int) -> None:
        # napari also sends this event, with the same label, when the colours change.
        if label != self._picked:
            self._picked = label
            self._controller.select([label])

    def _follow_moves_during_run(self) -> None:
        """A run lays its result where the image was when it began, so catch up with any move."""
        controller = self._controller
        if controller.rendered is None or controller.dragging:
            return
        began = {
            each.input.ids[0]: each.input.layers[0] for each in controller.rendered.state.images
        }
        images = [each for each in controller.viewer.layers if isinstance(each, Image)]
        for layer in [each for each in images if each.unique_id in began]:
            then, now = began[layer.unique_id].transform, Snapshot.of(layer).transform
            if now.units != then.units or not now.coincides_with(then):
                self._on_moved(layer)

    def _on_moved(self, layer: Layer) -> None:
        """The result takes the scale and position that the user gave its image or its labels."""
        controller, output = self._controller, output_of(layer)
        controller.turn_to(layer)
        for shown in controller.rendered.shown if controller.rendered else ():
            if output and layer is controller.layers.outputs(shown).labels:
                axes = output.spec.axes
            elif layer.unique_id == shown.placed.input.ids[0]:
                axes = shown.placed.layer_axes[: layer.ndim]
            else:
                continue
            transform = LayerTransform.of(layer).take(axes, shown.placed.shown_axes)
            ids = shown.placed.input.ids
            controller.amend(partial(DockState.with_transform, ids=ids, transform=transform))


def bind_undo(layer: Layer, controller: DockController) -> None:
    """Have the undo and redo keys on a layer step through the dock's history.

    napari's own would put back numbers from before a merge.
    """
    for key, step in (("Control-Z", "undo"), ("Control-Shift-Z", "redo")):
        layer.bind_key(key, _key_action(weakref.ref(controller), step), overwrite=True)


def _key_action(reference: weakref.ref[DockController], step: str) -> Callable[[Labels], None]:
    def act(layer: Labels) -> None:
        """Undo or redo."""
        controller = reference()
        owner = controller if controller and is_managed(layer) else layer
        if step == "undo":
            owner.undo()
        else:
            owner.redo()

    return act
