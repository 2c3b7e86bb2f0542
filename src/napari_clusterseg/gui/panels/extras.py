"""The layers that are added on request: memberships, and each iteration of the fit."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox

from napari_clusterseg.gui.layers.iterations import SLIDER
from napari_clusterseg.gui.runs.request import Extras
from napari_clusterseg.gui.runs.session import Session
from napari_clusterseg.gui.widgets.chart import BLUE, Chart
from napari_clusterseg.gui.widgets.layout import Note, Section
from napari_clusterseg.gui.wording import count


class ExtrasPanel(Section):
    """Two ticks, and a chart of the objective that follows the iteration slider."""

    edited = Signal()

    def __init__(self, session: Session, soft: bool) -> None:
        self.memberships, self.iterations = QCheckBox("Memberships"), QCheckBox("Watch it converge")
        self.memberships.setToolTip("Add a layer of how much each pixel belongs to each class.")
        self.iterations.setToolTip("Add the labels of each iteration, behind a slider.")
        self.chart, self.note = Chart(session.viewer), Note()
        super().__init__("More layers", self.memberships, self.iterations, self.chart, self.note)
        self._session = session
        self.memberships.setVisible(soft)
        self.memberships.toggled.connect(self.edited)
        self.iterations.toggled.connect(self.edited)
        session.changed.connect(self._draw)
        session.viewer.dims.events.current_step.connect(self._draw)

    @property
    def extras(self) -> Extras:
        """What is ticked."""
        return Extras(self.memberships.isChecked(), self.iterations.isChecked())

    def _draw(self) -> None:
        outcome, dims = self._session.outcome, self._session.viewer.dims
        if outcome is None or not outcome.request.extras.iterations:
            self.chart.hide()
            self.note.say("")
            return
        objective = [step.objective for step in outcome.model.history]
        if not objective:
            self.chart.hide()
            self.note.say("This model has no iterations to show.")
            return
        self.chart.begin("Iteration", "Objective")
        self.chart.name_ticks(range(len(objective)))
        self.chart.line(range(len(objective)), objective, BLUE, dots=len(objective) <= 40)
        if SLIDER in dims.axis_labels:
            step = min(dims.current_step[dims.axis_labels.index(SLIDER)], len(objective) - 1)
            self.chart.mark(step, objective[step], "o", 16)
        ending = "Settled after" if outcome.model.converged else "Had not settled after"
        self.note.say(f"{ending} {count(len(objective), 'iteration')}.")
