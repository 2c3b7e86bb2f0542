"""How a fit went: its scores, its curves and its extra layers."""

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.iterations import SLIDER
from napari_clusterseg.gui.widgets.chart import BLUE, Chart
from napari_clusterseg.gui.widgets.layout import Column, Note
from napari_clusterseg.gui.wording import count, readable, score_title
from napari_clusterseg.methods import Method
from napari_clusterseg.pipeline.segmentation import Model


class FitReport(Column):
    """The end of the Advanced section. It is drawn only while visible, to keep sliders quick."""

    def __init__(self, controller: DockController) -> None:
        self.memberships = QCheckBox("Show each pixel's share in each class")
        self.iterations = QCheckBox("Watch it converge")
        self.memberships.setToolTip("Add a layer of memberships, with a slider for the class.")
        self.iterations.setToolTip("Add the labels of each iteration, behind a slider.")
        self.objective, self.own_k = Chart(controller.viewer), Chart(controller.viewer)
        self.scores = Note()
        super().__init__(self.memberships, self.iterations, self.objective, self.scores, self.own_k)
        self._controller = controller
        self.memberships.toggled.connect(self._on_ticked)
        self.iterations.toggled.connect(self._on_ticked)
        controller.changed.connect(self._draw)
        controller.measured.connect(self._draw)
        controller.pending_changed.connect(self._show_ticks)
        controller.viewer.dims.events.current_step.connect(self._draw_objective)

    def suit(self, kind: type[Method]) -> None:
        """Offer memberships only for a method that has any."""
        self.memberships.setVisible(kind.soft or self.memberships.isChecked())

    def showEvent(self, event: object) -> None:
        self._draw()

    def _on_ticked(self) -> None:
        self._controller.show_extras(
            memberships=self.memberships.isChecked(), iterations=self.iterations.isChecked()
        )

    def _show_ticks(self) -> None:
        extras = self._controller.extras
        for box, on in (
            (self.memberships, extras.memberships),
            (self.iterations, extras.iterations),
        ):
            with QSignalBlocker(box):
                box.setChecked(on)

    def _model(self) -> Model | None:
        rendered = self._controller.rendered
        return rendered.state.fit.model if rendered else None

    def _draw(self) -> None:
        if not self.isVisible():
            return
        model, measured = self._model(), self._controller.measurements
        scores = {**(model.scores if model else {}), **(measured.scores if measured else {})}
        lines = [f"{score_title(name)}: {readable(value)}" for name, value in scores.items()]
        if model and model.history:
            ending = "Settled after" if model.converged else "Had not settled after"
            lines.insert(0, f"{ending} {count(len(model.history), 'iteration')}.")
        self.scores.say("\n".join(lines))
        self._draw_objective()
        self.own_k.hide()
        if model and (curve := model.curve):
            ks, best = sorted(curve), max(curve, key=curve.__getitem__)
            self.own_k.begin("Classes that it considered", "Silhouette")
            self.own_k.name_ticks(ks)
            self.own_k.line(ks, [curve[k] for k in ks], BLUE, dots=True)
            self.own_k.mark(best, curve[best], "star", 19)

    def _draw_objective(self) -> None:
        model, dims = self._model(), self._controller.viewer.dims
        if not (model and model.history and self._controller.extras.iterations):
            self.objective.hide()
            return
        values = [step.objective for step in model.history]
        self.objective.begin("Iteration", "Objective")
        self.objective.name_ticks(range(len(values)))
        self.objective.line(range(len(values)), values, BLUE, dots=len(values) <= 40)
        if SLIDER in dims.axis_labels:
            step = min(dims.current_step[dims.axis_labels.index(SLIDER)], len(values) - 1)
            self.objective.mark(step, values[step], "o", 16)
