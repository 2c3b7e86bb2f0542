"""Choosing the layer or the file that holds regions or a reference."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from napari import layers
from napari.utils.events import Event
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox

from napari_clusterseg import io
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.class_map import may_hold_classes
from napari_clusterseg.gui.layers.masks import VECTOR_KEY, mask_of
from napari_clusterseg.gui.layers.origin import SAVED_KEY, file_of
from napari_clusterseg.gui.layers.outputs import is_aid, output_of
from napari_clusterseg.gui.layers.regions import RegionsInput
from napari_clusterseg.gui.widgets.dialogs import ask_open_path
from napari_clusterseg.gui.widgets.layout import Fields, fill
from napari_clusterseg.io.regions import is_vector

_FILES = "Polygons or labels ({} *.tif *.tiff *.png)"


class RegionsChoice(Fields):
    """A list of the layers and files that may hold regions, and the column that names polygons.

    It leaves out the result's own layer. `changed` follows another choice in either box.
    """

    changed = Signal()

    def __init__(self, controller: DockController, title: str, tooltip: str) -> None:
        super().__init__()
        self.source, self.column = QComboBox(), QComboBox()
        self.source.setPlaceholderText("Choose…")
        self.add(title, self.source, tooltip)
        self.add("Named by", self.column, "The polygons that share a value here count as one.")
        self._controller = controller
        self._entries: list[layers.Labels | layers.Shapes | Path] = []
        self._chosen: layers.Labels | layers.Shapes | Path | None = None
        self.source.activated.connect(self._on_picked)
        self.column.activated.connect(self.changed)
        events = controller.viewer.layers.events
        events.inserted.connect(self._list)
        events.removed.connect(self._list)
        events.connect(self._on_layer_event)
        controller.changed.connect(self._list)
        self._list()

    @property
    def path(self) -> Path | None:
        """The chosen file, if it is no layer."""
        return self._chosen if isinstance(self._chosen, Path) else None

    @property
    def _vectors(self) -> tuple[Path, str | None] | None:
        """The chosen vector file and its layer, also where it is open as unedited shapes."""
        chosen = self._chosen
        if isinstance(chosen, layers.Shapes) and chosen.nshapes and VECTOR_KEY in chosen.metadata:
            mask = mask_of(chosen)
            return (mask.path, mask.layer) if isinstance(mask.path, Path) else None
        return (chosen, None) if isinstance(chosen, Path) and is_vector(chosen) else None

    def choose(self, source: layers.Labels | layers.Shapes | Path) -> None:
        """Choose a layer or a file."""
        self._take(source)
        self._list()

    def _take(self, source: layers.Labels | layers.Shapes | Path | None) -> None:
        before, self._chosen = self._chosen, source
        if source != before:
            self.changed.emit()
        self.column.clear()
        if vectors := self._vectors:
            from napari_clusterseg.io.vectors.reading import read_vectors

            columns = read_vectors(vectors[0], layer=vectors[1]).columns
            texts = [i for i, values in enumerate(columns.values(), 1) if values.dtype.kind in "OU"]
            fill(self.column, ["Each polygon by itself", *columns], min(texts, default=0))

    def input(self) -> RegionsInput:
        """What is chosen, as it is now."""
        if self._chosen is None:
            raise ValueError("Choose a Labels layer, a Shapes layer or a file first.")
        if self.column.currentIndex() > 0:
            if (vectors := self._vectors) is None:
                raise ValueError(
                    "The shapes were edited, so their file no longer names them. Choose them again."
                )
            return RegionsInput(vectors[0], column=self.column.currentText(), layer=vectors[1])
        if isinstance(self._chosen, Path):
            return RegionsInput(self._chosen)
        return RegionsInput.of_layer(self._chosen)

    def _list(self) -> None:
        controller, path = self._controller, self.path
        own = controller.labels_layer
        found = [
            layer
            for layer in reversed(controller.viewer.layers)
            if isinstance(layer, layers.Labels | layers.Shapes)
            and layer is not own
            and not is_aid(layer)
        ]
        self._entries = [*found, *dict.fromkeys([*self._open_rasters(), *([path] if path else [])])]
        if self._chosen not in self._entries:
            # A result is never the default, as it would be scored against its own copy.
            given = (x for x in found if output_of(x) is None and SAVED_KEY not in x.metadata)
            with suppress(ValueError):
                self._take(next(given, None))
        current = -1 if self._chosen is None else self._entries.index(self._chosen)
        fill(self.source, [*(entry.name for entry in self._entries), "A file…"], current)
        self.show_row(self.column, self.column.count() > 0)

    def _open_rasters(self) -> list[Path]:
        """The files of other one-band images of integers, since a class map opens as an image."""
        if (shown := self._controller.shown) is None:
            return []
        return [
            file
            for layer in reversed(self._controller.viewer.layers)
            if isinstance(layer, layers.Image)
            and layer.unique_id not in shown.placed.input.ids
            and may_hold_classes(layer)
            and (file := file_of(layer))
        ]

    def _on_layer_event(self, event: Event) -> None:
        if event.type == "name":
            self._list()

    def _on_picked(self, index: int) -> None:
        with self._controller.reporting():
            if index < len(self._entries):
                if self._entries[index] is not self._chosen or self._vectors is None:
                    self.choose(self._entries[index])
            else:
                pattern = _FILES.format(" ".join(f"*{suffix}" for suffix in io.VECTOR_SUFFIXES))
                if path := ask_open_path(
                    self, self._controller, "Choose polygons or labels", pattern
                ):
                    self.choose(path)
        self._list()
