"""The dock, which joins its pages to one controller."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, QSize
from qtpy.QtWidgets import QSizePolicy, QTabWidget

from napari_clusterseg.features.settings import Features
from napari_clusterseg.gui.brush import Brush
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layer_watcher import LayerWatcher
from napari_clusterseg.gui.layers.layer_input import unwrapped
from napari_clusterseg.gui.layers.view import View
from napari_clusterseg.gui.panels.chooser import ImageChooser
from napari_clusterseg.gui.panels.classes import ClassesPanel
from napari_clusterseg.gui.panels.correct import CorrectPage
from napari_clusterseg.gui.panels.image import ImagePage
from napari_clusterseg.gui.panels.look import LookPage
from napari_clusterseg.gui.panels.measure import MeasurePage
from napari_clusterseg.gui.panels.offers import OffersPanel
from napari_clusterseg.gui.panels.save import SavePage
from napari_clusterseg.gui.panels.status import StatusPanel
from napari_clusterseg.gui.panels.tune import Seed, TunePage
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.runs.warm_up import WarmUp
from napari_clusterseg.gui.state.edits import Clean
from napari_clusterseg.gui.state.export import Content
from napari_clusterseg.gui.widgets.canvas_guard import CanvasGuard
from napari_clusterseg.gui.widgets.layout import Column, Page
from napari_clusterseg.labels.cleanup import Cleanup
from napari_clusterseg.methods import METHODS, Method
from napari_clusterseg.pipeline.segmentation import Segmentation


class ClusterDock(Column):
    """The dock. It opens on the gallery, or on the settings of a `kind` of method.

    Scripts set `method`, `features`, `cleanup` and `seed`, call `run`, and read `result` once
    `busy` is false. The form follows what they set.
    """

    def __init__(self, napari_viewer: ViewerModel, kind: type[Method] | None = None) -> None:
        super().__init__()
        self.controller = controller = DockController(unwrapped(napari_viewer), self)
        self._watcher, self.brush = LayerWatcher(controller), Brush(controller)
        self._guard, self.warm_up = CanvasGuard(controller.viewer, self), WarmUp(controller.runner)
        self.chooser = chooser = ImageChooser(controller)
        self.image = ImagePage(controller, chooser)
        self.look = LookPage(controller, self._fresh_request)
        self.tune = TunePage(controller, kind or next(iter(METHODS.values())), self._fresh_request)
        self.correct = CorrectPage(controller, self.brush, self._recipe)
        self.measure, self.save = MeasurePage(controller), SavePage(controller)
        self.offers, self.status = OffersPanel(controller, chooser), StatusPanel(controller)
        self.classes, self.tabs = ClassesPanel(controller, self.brush), QTabWidget()
        self._lay_out()
        self.show_page("Tune" if kind else "Look")
        self._connect()
        chooser.start()

    @property
    def method(self) -> Method:
        """The method, with the form's settings."""
        return self.tune.method.get()

    @method.setter
    def method(self, method: Method) -> None:
        self.tune.set_method(method)

    @property
    def features(self) -> Features:
        """What is clustered."""
        return self.tune.features.get()

    @features.setter
    def features(self, features: Features) -> None:
        self.tune.set_features(features)

    @property
    def cleanup(self) -> Cleanup:
        """How the labels are tidied."""
        return self.correct.cleanup.get()

    @cleanup.setter
    def cleanup(self, cleanup: Cleanup) -> None:
        self.correct.cleanup.set(cleanup)

    @property
    def seed(self) -> int:
        """The seed of the fit."""
        return self.tune.seed.get().seed

    @seed.setter
    def seed(self, seed: int) -> None:
        self.tune.seed.set(Seed(seed=seed))

    @property
    def busy(self) -> bool:
        """Whether a run, an edit, a measurement, an export or the like is under way."""
        return self.controller.runner.busy

    @property
    def result(self) -> Segmentation | None:
        """The latest result. Painting on its layer doesn't change its labels."""
        shown = self.controller.shown
        if shown is None:
            return None
        return shown.result.with_painting(None) if shown.result.painting else shown.result

    @property
    def painted_result(self) -> Segmentation | None:
        """The latest result as its layer shows it and Export saves it, painting included."""
        return self.controller.current().result if self.controller.shown else None

    def run(self) -> None:
        """Start segmenting, in place of any run that is under way, and return at once."""
        with self.controller.reporting(stop="run"):
            self.controller.run(self._fresh_request())

    def wait(self) -> None:
        """Return once the dock is no longer busy. The window stays alive meanwhile."""
        self.controller.take_in_painting()
        self.controller.runner.wait()

    def cancel(self) -> None:
        """Stop whatever is under way. The last result stays."""
        self.controller.runner.cancel()
        self.controller.take_in_painting()

    def undo(self) -> None:
        """Start taking back the last run, edit or stroke."""
        self.controller.undo()

    def redo(self) -> None:
        """Start bringing back what was last undone."""
        self.controller.redo()

    def apply_model(self, path: str | Path, *, strict: bool = True) -> None:
        """Start labelling the chosen image with a saved model. `strict` is `Model.apply`'s."""
        with self.controller.reporting():
            request = replace(self._fresh_request(), model_path=Path(path).absolute())
            self.controller.run(replace(request, strict=strict))

    def open_result(self, path: str | Path) -> None:
        """Start taking up a saved result of the chosen image, with its model and strokes."""
        with self.controller.reporting():
            self.controller.run(replace(self._fresh_request(), result_path=Path(path).absolute()))

    def export(self, path: str | Path, what: Content = "labels") -> None:
        """Start saving "labels", "table", "recolored" or "memberships", with any painting.

        If a run is under way, this waits for it, so that the file is of that run.
        """
        if self.controller.request is not None:
            self.wait()
        self.save.export_to(Path(path), what)

    def script(self) -> str:
        """The Python that repeats the result, as Copy the Python gives it."""
        return self.save.script()

    def show_page(self, title: str) -> None:
        """Turn to "Image", "Look", "Tune", "Correct", "Measure" or "Save"."""
        titles = [self.tabs.tabText(index) for index in range(self.tabs.count())]
        if title not in titles:
            raise ValueError(f"There is no page {title!r}. The pages are {', '.join(titles)}.")
        self.tabs.setCurrentIndex(titles.index(title))

    def sizeHint(self) -> QSize:
        return QSize(350, 600)

    def event(self, event: QEvent | None) -> bool:
        """Stop the work when napari takes the dock out of its window."""
        kind = event and event.type()
        if kind == QEvent.Type.ParentChange and (parent := self.parent()):
            parent.installEventFilter(self)
        elif kind in (QEvent.Type.ParentChange, QEvent.Type.Close):
            self._stop_work()
        return super().event(event)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Stop the work when the frame around the dock is closed."""
        if event and event.type() == QEvent.Type.Close:
            self._stop_work()
        return super().eventFilter(watched, event)

    def _stop_work(self) -> None:
        self.controller.runner.close()
        self.warm_up.stop()

    def _lay_out(self) -> None:
        pages = (self.image, self.look, self.tune, self.correct, self.measure, self.save)
        for title, page in zip(
            ("Image", "Look", "Tune", "Correct", "Measure", "Save"), pages, strict=True
        ):
            self.tabs.addTab(Page(page), title)
        self.tabs.setUsesScrollButtons(False)
        for widget in (self.chooser, self.offers, self.tabs, self.status, self.classes):
            self.box.addWidget(widget, int(widget is self.tabs))
        self.box.setContentsMargins(6, 2, 6, 4)
        self.setMinimumWidth(340)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _connect(self) -> None:
        self.status.run.clicked.connect(self.run)
        self.status.cancel.clicked.connect(self.cancel)
        self.status.live.toggled.connect(self._on_setting_edited)
        self.chooser.changed.connect(self._on_image_changed)
        self.chooser.described.connect(self.tune.suit)
        self.chooser.described.connect(self._prepare)
        self.tabs.currentChanged.connect(self._prepare)
        self.warm_up.resumed.connect(self._prepare)
        self.look.picked.connect(self.tune.choose_k.clear)
        self.look.picked.connect(self._on_picked)
        self.tune.edited.connect(self._on_setting_edited)
        self.tune.dragged.connect(self.controller.set_dragging)
        self.tune.choose_k.picked.connect(self._on_picked)
        self.correct.cleanup.edited.connect(self._on_cleanup_edited)
        self.save.model_chosen.connect(self.apply_model)
        self.save.result_chosen.connect(self.open_result)
        self.offers.result_chosen.connect(self.open_result)
        self.offers.value_excluded.connect(self._on_value_excluded)
        self.brush.tool_changed.connect(self._on_tool_changed)
        self.controller.fitted.connect(self._on_fitted)
        self.controller.revisited.connect(self._show_settings)

    def _request(self, *, fresh: bool = False) -> Request:
        return Request(
            self.chooser.inputs(fresh=fresh),
            self.method,
            self.features,
            self.seed,
            self.cleanup,
            View.of(self.controller.viewer),
            self.image.in_view.isChecked(),
        )

    def _fresh_request(self) -> Request:
        """A request that reads the layers again, as a script may have changed their data."""
        return self._request(fresh=True)

    def _recipe(self) -> tuple[Method, Features]:
        return self.method, self.features

    def _on_setting_edited(self, at_once: bool) -> None:
        if self.chooser.chosen and (at_once or self.status.live.isChecked()):
            with self.controller.reporting(stop="run"):
                self.controller.run(self._request())
        else:
            self._prepare()

    def _on_cleanup_edited(self) -> None:
        """Clean up the chosen image's result, or that of the run which will replace it."""
        controller = self.controller
        with controller.reporting():
            if request := controller.request:
                controller.run(replace(request, cleanup=self.cleanup))
            elif controller.rendered and self.chooser.has(controller.rendered.state):
                controller.edit(Clean(self.cleanup))

    def _on_picked(self, request: Request) -> None:
        """Make a model from the gallery or the sweep the result, and fill the form from it."""
        with self.controller.reporting():
            self.method, self.features, self.seed = request.method, request.features, request.seed
            self.controller.run(replace(request, cleanup=self.cleanup))

    def _on_value_excluded(self, value: float) -> None:
        self.chooser.leave_out(value)
        self.run()

    def _on_image_changed(self) -> None:
        for widget in (self.status.run, self.look.start):
            widget.setEnabled(bool(self.chooser.chosen))
        self.tune.choose_k.clear()
        self.look.clear()

    def _on_tool_changed(self) -> None:
        self._watcher.fades = self.brush.tool is None
        self._watcher.mark_selected()
        self._prepare()

    def _on_fitted(self) -> None:
        if (rendered := self.controller.rendered) and rendered.state.fit.path:
            self._show_settings()
            if rendered.state.fit.saved and self.chooser.has(rendered.state):
                self.image.adopt(rendered.shown[0])
        self._prepare()

    def _show_settings(self) -> None:
        """Have the form show the settings of the result, after a step back or a loaded model."""
        if rendered := self.controller.rendered:
            model = rendered.model
            self.method, self.features, self.seed = model.method, model.features, model.seed
            self.cleanup = model.cleanup

    def _prepare(self) -> None:
        """Get ready, while the user chooses, for what they are likely to ask for next."""
        if placed := self.chooser.placed:
            page = self.tabs.tabText(self.tabs.currentIndex())
            self.warm_up.start(
                placed.image,
                self.tune.method.kind,
                gallery=page == "Look",
                brushed=self.controller.rendered if self.brush.tool == "paint" else None,
            )
