"""What the Measure page's tools share: running in the background, and exporting a table."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from qtpy.QtWidgets import QWidget

from napari_clusterseg import io
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.state.state import DockState
from napari_clusterseg.gui.widgets.dialogs import ask_save_path
from napari_clusterseg.gui.widgets.frame_view import FrameView
from napari_clusterseg.gui.widgets.layout import Column, Note, Row, button
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

Outcome = TypeVar("Outcome")


class MeasureTool(Column, Generic[Outcome]):
    """Settings, a button that measures the result in focus, and a table of what it found.

    The table is cleared as soon as the result changes, so that it never describes another one.
    """

    def __init__(
        self, controller: DockController, name: str, action: tuple[str, str], *settings: QWidget
    ) -> None:
        self.run = button(*action)
        self.export = button("Export…", "Save the whole table as CSV.")
        self.summary, self.table = Note(), FrameView()
        super().__init__(*settings, Row(self.run, self.export), self.summary, self.table)
        self.outcome: Outcome | None = None
        self._controller, self._name = controller, name
        self._measured: tuple[DockState, int] | None = None
        self.run.clicked.connect(self.measure)
        self.export.clicked.connect(self._ask_export)
        controller.changed.connect(self._follow)
        controller.pending_changed.connect(self._follow)
        self._follow()

    def measure(self) -> None:
        """Start measuring, with the present settings."""
        controller = self._controller
        with controller.reporting():
            measured, job = (controller.state(), controller.focus), self._job()

            def compute(shown: Shown, progress: Progress) -> Outcome:
                progress("Measuring", 0)
                return job(shown, progress)

            controller.start_on_current(self._name, compute, partial(self._receive, measured))

    def export_to(self, path: Path) -> None:
        """Start writing the table."""
        controller = self._controller
        controller.take_in_painting()
        if self.outcome is None or controller.shown is None:
            raise ValueError(f"The result has changed. Click {self.run.text()} again.")
        table = self._exported(self.outcome).copy()
        table.insert(0, "image", controller.name_of(controller.shown.placed))
        protect = [*controller.open_files(), *self._inputs()]
        controller.save(path, lambda progress: io.write_csv(path, table, protect=protect))

    def forget(self) -> None:
        """Drop the table, and any that is on its way, because another input was chosen."""
        self._controller.runner.drop("task", self._name)
        self._clear()
        self._follow()

    def _job(self) -> Callable[[Shown, Progress], Outcome]:
        """The measurement with the present settings. It runs on a worker, so it reads no widget."""
        raise NotImplementedError

    def _show(self, shown: Shown, outcome: Outcome) -> None:
        """Fill the summary and the table, and add any layer."""
        raise NotImplementedError

    def _exported(self, outcome: Outcome) -> pd.DataFrame:
        """The table to save."""
        raise NotImplementedError

    def _inputs(self) -> list[Path]:
        """The files that it reads besides the image, which its export must not overwrite."""
        return []

    def _clear(self) -> None:
        self.outcome = self._measured = None
        self.summary.say("")
        self.table.show_frame(None)

    def _is_current(self, measured: tuple[DockState, int] | None) -> bool:
        history, focus = self._controller.history, self._controller.focus
        return bool(
            history and measured and measured[0] is history.present and measured[1] == focus
        )

    def _follow(self) -> None:
        if self._measured and not self._is_current(self._measured):
            self._clear()
        self.run.setEnabled(self._controller.shown is not None)
        self.export.setEnabled(self.outcome is not None)

    def _receive(self, measured: tuple[DockState, int], shown: Shown, outcome: Outcome) -> None:
        if not self._is_current(measured):
            self._controller.reported.emit(f"The result changed. Click {self.run.text()} again.")
            return
        self.outcome, self._measured = outcome, measured
        self._show(shown, outcome)
        self._follow()

    def _ask_export(self) -> None:
        if shown := self._controller.shown:
            name = f"{self._controller.name_of(shown.placed)}_{self._name}"
            if path := ask_save_path(self, self._controller, "Export", name, {"CSV": (".csv",)}):
                with self._controller.reporting():
                    self.export_to(path)
