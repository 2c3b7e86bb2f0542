"""The result that is on screen: its layers, its measurements and its chosen classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_clusterseg import io
from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.specs import labels_spec
from napari_clusterseg.gui.layers.view import View
from napari_clusterseg.gui.result_layers import ResultLayers
from napari_clusterseg.gui.runs.measurements import Measurements, measure
from napari_clusterseg.gui.runs.rendering import Rendered, Shown
from napari_clusterseg.gui.runs.runner import Purpose, Runner
from napari_clusterseg.gui.runs.serial_queue import Work
from napari_clusterseg.progress import Progress


class Presenter(QObject):
    """Shows rendered states, and runs the jobs that only read them. `DockController` changes them.

    Attributes:
        rendered: The state that is on screen.
        focus: Of several images that share a model, the one that the table describes.
        measurements: Those of the result in focus, once they are known.
        selected: The classes that are chosen in the table, the latest last.
        dragging: Whether a slider is held, during which nothing is measured.
    """

    changed = Signal()
    """Another result is on screen or in focus."""
    measured = Signal()
    """`measurements` has been set."""
    selection_changed = Signal()
    """`selected` has changed."""
    reported = Signal(str)
    """Something has been done. It carries a message for the user."""
    refused = Signal(object)
    """A request was refused. It carries the error, which the user can mend."""

    def __init__(self, viewer: ViewerModel, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.viewer, self.runner, self.layers = viewer, Runner(self), ResultLayers(viewer)
        self.rendered: Rendered | None = None
        self.measurements: Measurements | None = None
        self.selected: list[int] = []
        self.focus, self.dragging = 0, False

    @property
    def shown(self) -> Shown | None:
        """The result in focus, as it is on screen."""
        return self.rendered.shown[self.focus] if self.rendered else None

    @property
    def labels_layer(self) -> Labels | None:
        """The Labels layer of the result in focus."""
        return self.layers.outputs(self.shown).labels if self.shown else None

    def name_of(self, placed: PlacedImage) -> str:
        """What an image's layers are called now."""
        names = {layer.unique_id: layer.name for layer in self.viewer.layers}
        first = placed.input.layers[0]
        return names.get(first.id, first.name) + placed.input.name.removeprefix(first.name)

    def open_files(self) -> list[Path]:
        """The files of every image in the viewer, which no export may overwrite."""
        rendered, layers = self.rendered, self.viewer.layers
        opened = [layer.source.path for layer in layers if hasattr(layer, "rgb")]
        read = (io.input_files(shown.result.image) for shown in rendered.shown) if rendered else ()
        return [*(path for paths in read for path in paths), *map(Path, filter(None, opened))]

    def select(self, labels: Iterable[int]) -> None:
        """Choose these classes."""
        known = self.shown.result.model.classes.in_use if self.shown else ()
        # napari's picker gives NumPy integers, which would not read as numbers in a script.
        chosen = [int(label) for label in dict.fromkeys(labels) if label in known]
        if chosen != self.selected:
            self.selected = chosen
            self.selection_changed.emit()

    def measure(self) -> None:
        """Measure the result in focus."""
        if shown := self.shown:
            self.runner.start("measure", partial(measure, shown.result), self._set_measurements)

    def follow_frame(self) -> None:
        """Have the table describe the time frame that is in view."""
        known, shown = self.measurements, self.shown
        if known and shown and known.frame != View.of(self.viewer).frame(shown.placed):
            self._set_measurements(known)

    def start(self, key: str, work: Work, receive: Callable[[Any], object]) -> None:
        """Run `work` on the result in the background, and call `receive` with what it yields.

        It replaces an unfinished task with the same `key`.
        """
        layers = self.shown.placed.input.ids if self.shown else ()
        self.runner.start("task", work, receive, layers, key)

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """Call `write` in the background, and say so when `path` is written."""

        def work(progress: Progress) -> Iterator[str]:
            progress("Saving", 0)
            write(progress)
            yield f"Saved {path.name}."

        self.runner.start("save", work, self.reported.emit)

    def add_labels(
        self, shown: Shown, role: str, labels: AnyArray | list[AnyArray], features: Any = None
    ) -> Labels:
        """Add a Labels layer on the image, from one array or one for each level, for the user."""
        spec = labels_spec(shown.placed, role, labels if isinstance(labels, list) else [labels])
        spec = spec if features is None else replace(spec, look={**spec.look, "features": features})
        title = shown.result.model.method.title
        layer = self.layers.outputs(shown).add_extract(shown.result, spec, title)
        assert isinstance(layer, Labels)
        return layer

    @contextmanager
    def reporting(self, stop: Purpose | None = None) -> Iterator[None]:
        """Emit `refused` for a ValueError or an OSError, and then cancel the job for `stop`."""
        try:
            yield
        except (ValueError, OSError) as error:
            if stop:
                self.runner.cancel(stop)
            self.refused.emit(error)

    def _show(self, rendered: Rendered, *, is_new_fit: bool) -> None:
        before, old = self.rendered, self.measurements
        self.rendered, self.measurements = rendered, None
        self.focus = min(self.focus, len(rendered.shown) - 1)
        self.layers.show(rendered, is_new_fit=is_new_fit)
        active = self.layers.index_of(self.viewer.layers.selection.active, rendered)
        focus = self.focus if active is None else active
        same = before and focus == self.focus and rendered.state.has_labels_of(before.state)
        known = old.named(rendered.model.names) if same and old else None
        keeps_numbers = before and rendered.state.is_numbered_like(before.state)
        self._announce(focus, known, self.selected if keeps_numbers else ())

    def _announce(
        self, focus: int, measurements: Measurements | None = None, selected: Iterable[int] = ()
    ) -> None:
        """Tell the panels of another result. All that they read is set before the first signal."""
        self.focus, self.measurements = focus, measurements
        self.runner.cancel("measure")
        self.select(selected)
        self.changed.emit()
        if measurements:
            self._set_measurements(measurements)
        self._measure_if_cheap()

    def _measure_if_cheap(self) -> None:
        shown = self.shown
        if shown and not (self.measurements or self.dragging or shown.result.image.is_lazy):
            self.measure()

    def _set_measurements(self, measurements: Measurements) -> None:
        if shown := self.shown:
            frame = View.of(self.viewer).frame(shown.placed)
            self.measurements = replace(measurements, frame=frame)
            self.layers.outputs(shown).annotate(shown.result, self.measurements.table)
            self.measured.emit()
