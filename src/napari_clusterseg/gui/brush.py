"""The layer on which the user paints the strokes that the model learns from."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, TypeAlias

import numpy as np
from napari.layers import Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QObject, QTimer, Signal

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layer_watcher import bind_undo
from napari_clusterseg.gui.layers.colors import color_classes, contrasting_shade
from napari_clusterseg.gui.layers.outputs import move, new_layer
from napari_clusterseg.gui.layers.specs import LayerSpec
from napari_clusterseg.gui.layers.stroke_window import StrokeWindow
from napari_clusterseg.gui.layers.view import View
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.state.edits import Teach, strokes_of
from napari_clusterseg.refine.examples import Examples

Tool: TypeAlias = Literal["paint", "erase", "touch up"]
"""Making strokes, erasing them, or painting on the result itself, which teaches nothing."""

_SETTLE_MS = 120
_BRUSH_ON_SCREEN = 12
_STROKE_TOOLS: dict[str, Tool] = {"paint": "paint", "erase": "erase"}


class Brush(QObject):
    """Shows the strokes of the result in focus, and makes a `Teach` edit of each new one.

    The layer exists while the user corrects, or the result has strokes. `tool_changed` follows a
    change of `tool`, in the dock or in napari's own controls.
    """

    tool_changed = Signal()

    def __init__(self, controller: DockController) -> None:
        super().__init__(controller)
        self._controller, viewer = controller, controller.viewer
        self.layer: Labels | None = None
        self._window: StrokeWindow | None = None
        self._strokes: Examples | None = None
        self._drawn: Array = np.empty(0)
        self._image_ids: tuple[Hashable, ...] = ()
        self._has_new_stroke = False
        self._view_timer = QTimer(self)
        self._view_timer.setSingleShot(True)
        self._view_timer.setInterval(_SETTLE_MS)
        self._view_timer.timeout.connect(self.refresh)
        viewer.layers.events.connect(self._on_layer_event)
        viewer.layers.selection.events.active.connect(self._on_active_layer)
        for moved in (viewer.scene.camera.events, viewer.dims.events.point):
            moved.connect(self._on_view_moved)
        controller.collecting.connect(self._take_in_stroke)
        controller.pending_changed.connect(self.refresh)
        controller.selection_changed.connect(self._take_class)

    @property
    def tool(self) -> Tool | None:
        """What a drag on the canvas does, if it paints."""
        active = self._controller.viewer.layers.selection.active
        mode = None if active is None else str(active.mode)
        if mode == "paint" and active is self._controller.labels_layer:
            return "touch up"
        return _STROKE_TOOLS.get(mode) if mode and active is self.layer else None

    @property
    def can_touch_up(self) -> bool:
        """Whether napari can paint on the result itself."""
        layer = self._controller.labels_layer
        return layer is not None and bool(layer.editable)

    def use(self, tool: Tool | None) -> None:
        """Take up a tool, or put the brush down."""
        controller, shown = self._controller, self._controller.shown
        if self.tool and (active := controller.viewer.layers.selection.active) is not None:
            active.mode = "pan_zoom"
        if tool and shown:
            if tool != "touch up":
                self._draw(shown)
            layer = controller.labels_layer if tool == "touch up" else self.layer
            if layer is None:
                raise ValueError(f"No part of {shown.name!r} is in view. Pan to it first.")
            self._activate(layer)
            layer.visible, layer.mode = True, "erase" if tool == "erase" else "paint"
            controller.select(controller.selected[-1:] or shown.result.model.classes.in_use[:1])
        self.tool_changed.emit()

    def refresh(self) -> None:
        """Bring the layer into step with the state and the view."""
        controller = self._controller
        shown, active = controller.shown, controller.viewer.layers.selection.active
        if self._has_new_stroke:
            return
        if shown and (shown.result.examples or self.layer is not None):
            self._draw(shown)
        elif self.layer is not None:
            with controller.layers.changing():
                controller.viewer.layers.remove(self.layer)
        if self.layer is not None and active is not None and active in controller.viewer.layers:
            self._activate(active)

    def _all_strokes(self) -> list[Examples]:
        """The strokes on each image, including those that are still being learned."""
        history, rendered = self._controller.history, self._controller.rendered
        assert history is not None
        assert rendered is not None
        newer = history.present.strokes_since(rendered.state)
        every = newer or [strokes_of(shown.result) for shown in rendered.shown]
        # A discarded class leaves its strokes with the label 0.
        return [strokes.where(strokes.labels > 0) for strokes in every]

    def _draw(self, shown: Shown) -> None:
        controller, viewer = self._controller, self._controller.viewer
        window = StrokeWindow.of(shown.placed, View.of(viewer))
        strokes = self._all_strokes()[controller.focus]
        if window is None:
            return
        transform = window.transform(shown.placed)
        with controller.layers.changing():
            if self.layer is not None and self.layer.ndim != len(window.axes):
                viewer.layers.remove(self.layer)
            if self.layer is None or (window, strokes) != (self._window, self._strokes):
                self._window, self._strokes, self._drawn = window, strokes, window.draw(strokes)
                if self.layer is None:
                    spec = LayerSpec("strokes", "labels", [self._drawn], window.axes, transform)
                    self.layer = self._add(spec, f"{shown.name} strokes")
                else:
                    self.layer.data = self._drawn.copy()
            if shown.placed.input.ids != self._image_ids:
                self._image_ids, self.layer.name = shown.placed.input.ids, f"{shown.name} strokes"
            move(self.layer, transform)
            color_classes(self.layer, [contrasting_shade(color) for color in shown.result.colors])
        self._take_class()

    def _add(self, spec: LayerSpec, name: str) -> Labels:
        viewer, layer = self._controller.viewer, new_layer(spec, name)
        assert isinstance(layer, Labels)
        on_screen = viewer.scene.camera.zoom * abs(layer.scale[-1])
        layer.opacity, layer.brush_size = 1, min(max(round(_BRUSH_ON_SCREEN / on_screen), 1), 40)
        bind_undo(layer, self._controller)
        viewer.add_layer(layer)
        return layer

    def _activate(self, layer: Layer) -> None:
        layers = self._controller.viewer.layers
        with self._controller.layers.changing():
            if layer is self.layer and layers[-1] is not layer:
                layers.move(layers.index(layer), len(layers))
            if layers.selection.active is not layer:
                layers.selection.active = layer

    def _take_class(self) -> None:
        if self.layer is not None and self._controller.selected:
            with self._controller.layers.changing():
                self.layer.selected_label = self._controller.selected[-1]

    def _on_view_moved(self) -> None:
        if self.layer is not None:
            self._view_timer.start()

    def _on_active_layer(self) -> None:
        if not self._controller.layers.is_changing:
            self.tool_changed.emit()

    def _on_layer_event(self, event: Event) -> None:
        layer, controller = self.layer, self._controller
        if event.type == "removed" and event.value is layer:
            self.layer = None
            self.tool_changed.emit()
        elif event.type == "mode":
            self.tool_changed.emit()
        if layer is None or event.sources[0] is not layer or controller.layers.is_changing:
            return
        if event.type == "selected_label" and layer.selected_label:
            controller.select([layer.selected_label])
        elif event.type == "paint":
            # A script's `paint` sends the event before it changes the pixels.
            self._has_new_stroke = True
            QTimer.singleShot(0, self._take_in_stroke)

    def _take_in_stroke(self) -> None:
        is_due, self._has_new_stroke = self._has_new_stroke, False
        if not is_due or self.layer is None or self._window is None or self._strokes is None:
            return
        data = np.asarray(self.layer.data)
        strokes = self._window.read(self._strokes, self._drawn, data)
        controller = self._controller
        if strokes != self._strokes and controller.rendered:
            self._strokes, self._drawn = strokes, data.copy()
            every = self._all_strokes()
            every[controller.focus] = strokes
            with controller.reporting():
                controller.edit(Teach(tuple(every)))
