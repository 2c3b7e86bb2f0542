"""The layers of one dock: showing a rendered state in them, and reading what the user did there."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_clusterseg.gui.layers.outputs import Outputs, output_of
from napari_clusterseg.gui.layers.preview import Preview, Undo
from napari_clusterseg.gui.runs.rendering import Rendered, Shown
from napari_clusterseg.gui.state.edits import Paint
from napari_clusterseg.refine.examples import Examples


class ResultLayers:
    """Shows results in a viewer, and never in the layers of another dock.

    Attributes:
        is_changing: Whether the dock is adding or changing layers now, so that their events are
            not the user's doing.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer, self._owner = viewer, uuid.uuid4()
        self._undo_preview: list[Undo] = []
        self._reported: dict[Shown, Examples | None] = {}
        self.is_changing = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Mark what happens to the layers meanwhile as the dock's own doing."""
        before, self.is_changing = self.is_changing, True
        try:
            yield
        finally:
            self.is_changing = before

    def outputs(self, shown: Shown) -> Outputs:
        """The layers of one image's result."""
        return Outputs(self._viewer, shown.placed, self._owner)

    def show(self, rendered: Rendered, *, is_new_fit: bool) -> None:
        """Update the layers. A new fit leaves alone those that the user renamed or painted on."""
        self.end_preview()
        self.forget_painting()
        selection = self._viewer.layers.selection
        brush = selection.active if isinstance(selection.active, Labels) else None
        is_painting = brush is not None and str(brush.mode) != "pan_zoom"
        with self.changing():
            for shown in rendered.shown:
                outputs = self.outputs(shown)
                if is_new_fit:
                    outputs.release_users_work()
                outputs.show(shown.result, shown.specs, shown.result.model.method.title)
            # A new layer becomes the active one, and would take the brush out of the user's hand.
            if is_painting and not is_new_fit and brush in self._viewer.layers:
                selection.active = brush

    def is_hidden(self, rendered: Rendered, role: str) -> bool:
        """Whether each image has a layer in this role, and none of those is visible."""
        layers = (self.outputs(shown).find(role) for shown in rendered.shown)
        return all(layer is not None and not layer.visible for layer in layers)

    def preview(self, preview: Preview, rendered: Rendered) -> None:
        """Show a region of a coming result in the layers of the present one."""
        self.end_preview()
        for shown in rendered.shown:
            if shown.placed.input.ids == preview.placed.input.ids:
                with self.changing():
                    self._undo_preview = preview.show(self.outputs(shown))

    def end_preview(self) -> None:
        """Put back what a preview has covered."""
        with self.changing():
            while self._undo_preview:
                self._undo_preview.pop()()

    def new_painting(self, rendered: Rendered) -> Iterator[Paint]:
        """An edit for each Labels layer that has been painted on since this was last asked."""
        self.end_preview()
        for index, shown in enumerate(rendered.shown):
            changed = self.outputs(shown).new_painting()
            if changed != self._reported.get(shown):
                self._reported[shown] = changed
                none = Examples.empty(shown.result.image.label_shape)
                yield Paint(index, (shown.result.painting or none).under(changed or none))

    def forget_painting(self) -> None:
        """Have `new_painting` report again what it has already reported."""
        self._reported.clear()

    def index_of(self, layer: Layer | None, rendered: Rendered) -> int | None:
        """Which of the rendered images the layer is, or shows a result of."""
        if layer is None:
            return None
        output = output_of(layer)
        for index, shown in enumerate(rendered.shown):
            is_result = output is not None and output.result.image is shown.result.image
            if is_result or layer.unique_id in shown.placed.input.ids:
                return index
        return None

    def is_gone(self, rendered: Rendered) -> bool:
        """Whether neither the images nor their labels are left in the viewer."""
        present = {layer.unique_id for layer in self._viewer.layers}
        return not any(
            present.issuperset(shown.placed.input.ids) or self.outputs(shown).labels is not None
            for shown in rendered.shown
        )
