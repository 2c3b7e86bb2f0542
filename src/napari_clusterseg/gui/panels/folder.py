"""Running the dock's model on a folder of images, as the command does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QLineEdit, QMessageBox

from napari_clusterseg import batch
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.masks import Mask
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.state.replay import Replay, placed_now
from napari_clusterseg.gui.state.state import DockState
from napari_clusterseg.gui.widgets.dialogs import ask_folder
from napari_clusterseg.gui.widgets.layout import Column, Fields, Heading, Note, Offer, Row, button
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.reading import describe
from napari_clusterseg.io.remote import Location
from napari_clusterseg.progress import Progress


class FolderPanel(Column):
    """Two folders, a button, and afterwards a line that leads to the batch's report."""

    def __init__(self, controller: DockController) -> None:
        self.images, self.results = QLineEdit(), QLineEdit()
        self.results.setPlaceholderText("results, in that folder")
        self.recursive = QCheckBox("With subfolders")
        self.start = button("Run on the folder", "Label every image with this result's classes.")
        self.outcome = Offer("Open the report", "See each image with its classes, in a browser.")
        fields = Fields()
        self._browse = {}
        for title, box, tooltip in (
            ("Images in", self.images, "The folder of images to label."),
            ("Results in", self.results, "The folder for the labels, the table and the report."),
        ):
            self._browse[box] = browse = button("…", "Choose a folder.")
            browse.clicked.connect(self._on_browse)
            fields.add(title, Row(box, browse), tooltip)
        self.note = Note()
        super().__init__(
            Heading("Repeat on a folder"),
            fields,
            self.note,
            Row(self.recursive, self.start),
            self.outcome,
        )
        self._controller = controller
        self._report: Path | None = None
        self.start.clicked.connect(self._on_start)
        self.outcome.accept.clicked.connect(self._open_report)
        self.images.textChanged.connect(self._enable)
        controller.changed.connect(self._enable)
        controller.runner.busy_changed.connect(self._enable)
        self._enable()

    def run(self, inputs: batch.Inputs, outputs: batch.Outputs) -> None:
        """Start a batch with the model as it is now."""
        controller = self._controller
        work = partial(_run, controller.state(), controller.replay, inputs, outputs)
        self.outcome.say("")
        controller.runner.start("batch", work, partial(self._receive, inputs, outputs))
        self._enable()

    def _enable(self) -> None:
        controller = self._controller
        is_ready = controller.shown is not None and not controller.runner.is_running("batch")
        self.note.say(_carried_over(controller.shown.placed) if controller.shown else "")
        self.start.setEnabled(is_ready and bool(self.images.text().strip()))

    def _on_browse(self) -> None:
        box = next(box for box, browse in self._browse.items() if browse is self.sender())
        if folder := ask_folder(
            self, self._controller, "Choose a folder", Path(box.text()) if box.text() else None
        ):
            box.setText(str(folder))

    def _on_start(self) -> None:
        with self._controller.reporting():
            folder = Path(self.images.text().strip()).expanduser().absolute()
            results = folder / Path(self.results.text().strip() or "results").expanduser()
            placed = placed_now(self._controller.state())[self._controller.focus]
            inputs = _read_like(placed, batch.Inputs((folder,), self.recursive.isChecked()))
            self.run(inputs, batch.Outputs(results, per_frame="T" in placed.image.axes))

    def _receive(self, inputs: batch.Inputs, outputs: batch.Outputs, outcome: Any) -> None:
        if isinstance(outcome, batch.ExistingResultsError):
            if choice := self._ask_about_existing(outcome.resumable):
                resume = choice == "resume"
                self.run(inputs, replace(outputs, resume=resume, overwrite=not resume))
            return
        self._report = outcome.report
        self.outcome.say(outcome.summary())
        self.outcome.accept.setVisible(outcome.report is not None)
        self._controller.reported.emit(outcome.summary())

    def _ask_about_existing(self, resumable: bool) -> str | None:
        """Either "resume" or "overwrite", or None if the user wants neither."""
        box, role = QMessageBox(self), QMessageBox.ButtonRole
        box.setWindowTitle("Run on the folder")
        box.setText("That folder already holds the results of a batch.")
        choices = {"overwrite": box.addButton("Replace them", role.DestructiveRole)}
        if resumable:
            choices["resume"] = box.addButton("Do only the rest", role.AcceptRole)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        box.exec()
        return next((name for name, own in choices.items() if own is box.clickedButton()), None)

    def _open_report(self) -> None:
        if self._report:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report)))


def _read_like(placed: PlacedImage, inputs: batch.Inputs) -> batch.Inputs:
    """The inputs, with the axes, nodata, mask and pixel size that the user gave this image."""
    image, chosen = placed.image, placed.input
    inputs = replace(inputs, axes=chosen.axes, nodata=chosen.nodata)
    if (mask := chosen.mask) and (file := _mask_file(mask, image)):
        own = batch.Companion(file, mask.values, mask.invert, layer=mask.layer)
        inputs = replace(inputs, masks=(own,))
    if image.spacing and not image.georeference and not _file_has_spacing(image):
        inputs = replace(inputs, spacing=tuple(image.spacing), unit=image.unit)
    return inputs


def _carried_over(placed: PlacedImage) -> str:
    """A note on whether this image's nodata value and mask also apply to the folder's images."""
    chosen, parts = placed.input, []
    if chosen.nodata is not None:
        parts.append(f"The value {chosen.nodata:g} is left out of every image.")
    if mask := chosen.mask:
        applies = _mask_file(mask, placed.image)
        parts.append(
            f"The mask {mask.name!r} applies to {'every image' if applies else 'none of them'}."
        )
    return " ".join(parts)


def _mask_file(mask: Mask, image: Image) -> Location | None:
    """The mask's file, if it was chosen as one or lies on the map, and so fits other images."""
    return mask.path or (None if mask.follows_viewer(image) else next(iter(mask.files), None))


def _file_has_spacing(image: Image) -> bool:
    """Whether the pixel size is the file's own, so that the other files' own are to be trusted."""
    try:
        own = describe(image.sources[0]).spacing if image.sources else None
    except (ValueError, OSError):
        return False
    return own is not None and np.allclose(own[-2:], (image.spacing or ())[-2:])


def _run(
    state: DockState,
    replay: Replay,
    inputs: batch.Inputs,
    outputs: batch.Outputs,
    progress: Progress,
) -> Iterator[object]:
    model = replay.results(state, progress)[0].model
    try:
        yield batch.run_batch(
            batch.Saved(model, strict=state.fit.strict), inputs, outputs, progress=progress
        )
    except batch.ExistingResultsError as refusal:
        yield refusal
