"""The curve by which a method chose its own number of classes."""

from napari_clusterseg.gui.runs.session import Session
from napari_clusterseg.gui.widgets.chart import BLUE, Chart
from napari_clusterseg.gui.widgets.layout import Section


class OwnKPanel(Section):
    """Appears only for a model that has such a curve."""

    def __init__(self, session: Session) -> None:
        self.chart = Chart(session.viewer)
        super().__init__("How k was chosen", self.chart)
        self._session = session
        self.set_open(True)
        self.hide()
        session.rested.connect(self._draw)
        session.changed.connect(self._hide_without_result)
        self.toggled.connect(self._draw)

    def _hide_without_result(self) -> None:
        if self._session.outcome is None:
            self.hide()

    def _draw(self) -> None:
        curve = self._session.outcome.model.curve if self._session.outcome else {}
        self.setVisible(bool(curve))
        if curve and self.is_open:
            ks, best = sorted(curve), max(curve, key=curve.__getitem__)
            self.chart.begin("k", "Silhouette")
            self.chart.name_ticks(ks)
            self.chart.line(ks, [curve[k] for k in ks], BLUE, dots=True)
            self.chart.mark(best, curve[best], "star", 19)
