"""The Save page: taking a result out of the viewer, and using its model again."""

from collections.abc import Iterator
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QApplication, QCheckBox, QComboBox

from napari_clusterseg import io
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.panels.folder import FolderPanel
from napari_clusterseg.gui.state.export import Content, export, paths_for
from napari_clusterseg.gui.state.script import script
from napari_clusterseg.gui.widgets.dialogs import ask_open_path, ask_save_path, may_replace
from napari_clusterseg.gui.widgets.layout import Column, Heading, Row, button
from napari_clusterseg.gui.wording import count
from napari_clusterseg.progress import Progress

_CONTENTS = {
    "labels": "The result, to open again",
    "table": "The class table",
    "recolored": "The recoloured image",
    "memberships": "Each pixel's memberships",
}
_IMAGE_FORMATS = {
    "TIFF or GeoTIFF": (".tif", ".tiff"),
    "OME-TIFF": (".ome.tif", ".ome.tiff"),
    "OME-Zarr": (".ome.zarr", ".zarr"),
    "PNG": (".png",),
}
_POLYGON_FORMATS = {"Polygons": tuple(io.POLYGON_SUFFIXES)}
_RESULT_FILES = "Saved results (*.tif *.tiff *.png zarr.json)"


class SavePage(Column):
    """`model_chosen` and `result_chosen` carry the path of a file to apply or take up again."""

    model_chosen = Signal(object)
    result_chosen = Signal(object)

    def __init__(self, controller: DockController) -> None:
        self.what, self.every_image = QComboBox(), QCheckBox()
        for key, title in _CONTENTS.items():
            self.what.addItem(title, key)
        self.every_image.setChecked(True)
        self.export = button("Export…", "Save it as it is shown, with any painting.")
        self.save_model = button("Save model…", "Save the classes, to apply to other images.")
        self.copy = button("Copy the Python", "Copy a script that repeats this result.")
        self.apply_model = button("Apply a model…", "Label this image with saved classes.")
        self.open_result = button("Continue a result…", "Take up a saved result of this image.")
        self.folder = FolderPanel(controller)
        exporting = Row(self.what, self.export)
        exporting.box.setStretch(0, 1)
        self._saving = Column(exporting, self.every_image, Row(self.save_model, self.copy))
        super().__init__(
            self._saving,
            self.folder,
            Heading("Use earlier work"),
            Row(self.apply_model, self.open_result),
        )
        self._controller = controller
        self._enable()
        controller.changed.connect(self._enable)
        self.export.clicked.connect(self._ask_export)
        self.save_model.clicked.connect(self._ask_save_model)
        self.apply_model.clicked.connect(self._ask_model)
        self.open_result.clicked.connect(self._ask_result)
        self.copy.clicked.connect(self._copy)

    def export_to(self, path: Path, what: Content, *, every_image: bool = False) -> None:
        """Start writing the result in focus, or those of all the images that share its model."""
        controller, state = self._controller, self._controller.state()
        names, replay = [controller.name_of(placed) for placed in state.images], controller.replay
        wanted = slice(None) if every_image else slice(controller.focus, controller.focus + 1)
        protect = self._controller.open_files()

        def work(progress: Progress) -> Iterator[str]:
            progress("Saving", 0)
            results = list(zip(names, replay.results(state, progress), strict=True))[wanted]
            first, *others = export(results, path, what, protect, progress)
            more = f" and {count(len(others), 'more file')}" if others else ""
            yield f"Saved {first.name}{more}."

        controller.runner.start("save", work, controller.reported.emit)

    def script(self) -> str:
        """The Python that repeats the result."""
        return script(self._controller.state(), self._controller.viewer.layers)

    def _enable(self) -> None:
        rendered = self._controller.rendered
        n_images = len(rendered.shown) if rendered else 0
        self._saving.setEnabled(n_images > 0)
        self.every_image.setText(f"Of all {n_images} images")
        self.every_image.setVisible(n_images > 1)

    def _ask_export(self) -> None:
        controller, what = self._controller, self.what.currentData()
        if controller.rendered is None or controller.shown is None:
            return
        image = controller.shown.result.image
        suffix = io.label_suffix(image)
        formats = dict(sorted(_IMAGE_FORMATS.items(), key=lambda item: suffix not in item[1]))
        if what == "table":
            formats = {"CSV": (".csv",)}
        elif what == "labels" and image.georeference:
            formats |= _POLYGON_FORMATS
        names = [controller.name_of(shown.placed) for shown in controller.rendered.shown]
        several = len(names) > 1 and self.every_image.isChecked()
        path = ask_save_path(
            self,
            self._controller,
            "Export",
            what if several else f"{names[controller.focus]}_{what}",
            formats,
        )
        if path and (
            what == "table" or not several or may_replace(self, "Export", paths_for(names, path))
        ):
            with controller.reporting():
                self.export_to(path, what, every_image=several)

    def _ask_save_model(self) -> None:
        if path := ask_save_path(
            self, self._controller, "Save the model", "classes", {"Model": (".json",)}
        ):
            with self._controller.reporting():
                state, replay = self._controller.state(), self._controller.replay
                self._controller.save(
                    path, lambda progress: replay.results(state, progress)[0].model.save(path)
                )

    def _ask_model(self) -> None:
        if path := ask_open_path(self, self._controller, "Apply a model", "Model (*.json)"):
            self.model_chosen.emit(path)

    def _ask_result(self) -> None:
        if path := ask_open_path(self, self._controller, "Continue a saved result", _RESULT_FILES):
            self.result_chosen.emit(path.parent if path.name == "zarr.json" else path)

    def _copy(self) -> None:
        with self._controller.reporting():
            if clipboard := QApplication.clipboard():
                clipboard.setText(self.script())
                self._controller.reported.emit("Copied the Python.")
