"""A small pyqtgraph chart in napari's theme."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QSizePolicy

from napari_clusterseg.gui.widgets.layout import Column
from napari_clusterseg.io.atomic import replacing

BLUE, ORANGE = "#3d9be9", "#e08a1e"
"""The colours of a first and a second curve. Both read well on dark and on light."""

_HEIGHT = 170
_MOST_TICKS = 12


class Chart(Column):
    """A chart that stays hidden, and costs nothing, until something is drawn on it.

    `clicked` carries the x coordinate of a click.
    """

    clicked = Signal(float)

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._widget: Any = None
        self._second: Any = None
        self.hide()
        viewer.events.theme.connect(self._follow_theme)

    @property
    def plot(self) -> Any:
        """The pyqtgraph `PlotItem`."""
        if self._widget is None:
            self._build()
        return self._widget.getPlotItem()

    def begin(self, x_title: str, y_title: str, color: str | None = None) -> None:
        """Clear the chart and show it, with these titles on its axes."""
        plot = self.plot
        self.clear()
        plot.hideAxis("right")
        plot.getAxis("bottom").setTicks(None)
        plot.setLabel("bottom", escape(x_title))
        plot.setLabel("left", _colored(y_title, color))
        plot.enableAutoRange()
        self.show()

    def clear(self) -> None:
        """Remove the curves, and keep the chart's place."""
        if self._widget is not None:
            self.plot.clear()
            self._second.clear()

    def line(self, x: Any, y: Any, color: str, *, dots: bool = False) -> None:
        """Draw a curve. It has gaps where `y` is not finite."""
        self.plot.addItem(_curve(x, y, color, dots))

    def bars(self, edges: Any, heights: Any, color: str) -> None:
        """Draw touching bars, through which others can be seen."""
        style = {"stepMode": "center", "fillLevel": 0, "brush": color + "c0"}
        self.plot.addItem(pg.PlotDataItem(edges, heights, pen=color, **style))

    def second_line(self, x: Any, y: Any, title: str) -> None:
        """Draw a curve against an axis of its own, on the right."""
        self.plot.showAxis("right")
        self.plot.setLabel("right", _colored(title, ORANGE))
        self._second.addItem(_curve(x, y, ORANGE, True))
        self._second.enableAutoRange(axis="y")

    def mark(self, x: float, y: float, symbol: str, size: int) -> None:
        """Single out a point."""
        pen, brush = pg.mkPen(BLUE, width=1.5), pg.mkBrush(BLUE if symbol == "star" else None)
        self.plot.addItem(
            pg.ScatterPlotItem([x], [y], symbol=symbol, size=size, pen=pen, brush=brush)
        )

    def name_ticks(self, positions: Sequence[int], names: Sequence[str] | None = None) -> None:
        """Put ticks at whole numbers only, and as many of them as there is room for."""
        names = [str(position) for position in positions] if names is None else names
        letters = sum(len(name) + 2 for name in names)
        step = int(np.ceil(max(len(names) / _MOST_TICKS, letters / 40, 1)))
        self.plot.getAxis("bottom").setTicks([list(zip(positions, names, strict=True))[::step]])

    def save(self, path: Path, protect: Sequence[Path]) -> None:
        """Write the chart as a picture, at three times its size on the screen."""
        from pyqtgraph.exporters import ImageExporter

        exporter = ImageExporter(self.plot)
        exporter.parameters()["width"] = 3 * self._widget.width()
        picture: QImage = exporter.export(toBytes=True)
        with replacing(path, protect) as temporary:
            if not picture.save(str(temporary)):
                raise OSError(f"The chart could not be written to {path}.")

    def _build(self) -> None:
        self._widget = pg.PlotWidget(enableMenu=False)
        self._widget.setFixedHeight(_HEIGHT)
        self._widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.box.addWidget(self._widget)
        plot = self._widget.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.layout.setContentsMargins(0, 8, 4, 3)
        self._second = pg.ViewBox(enableMenu=False, enableMouse=False)
        self._second.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self._second.setZValue(-1)
        plot.scene().addItem(self._second)
        plot.getAxis("right").linkToView(self._second)
        self._second.setXLink(plot)
        plot.vb.sigResized.connect(self._align_second)
        plot.scene().sigMouseClicked.connect(self._on_click)
        for side in ("left", "bottom", "right"):
            plot.getAxis(side).enableAutoSIPrefix(False)
            plot.getAxis(side).setStyle(maxTickLevel=0, tickLength=3)
        self._follow_theme()

    def _align_second(self) -> None:
        self._second.setGeometry(self.plot.vb.sceneBoundingRect())

    def _on_click(self, event: Any) -> None:
        self.clicked.emit(self.plot.vb.mapSceneToView(event.scenePos()).x())

    def _follow_theme(self) -> None:
        if self._widget is None:
            return
        theme = get_theme(self._viewer.theme)
        self._widget.setBackground(theme.background.as_hex())
        for side in ("left", "bottom", "right"):
            self.plot.getAxis(side).setPen(theme.secondary.as_hex())
            self.plot.getAxis(side).setTextPen(theme.text.as_hex())


def _curve(x: Any, y: Any, color: str, dots: bool) -> Any:
    x, y = np.asarray(x, float), np.asarray(y, float)
    if not np.isfinite(y).any():
        return pg.PlotDataItem()
    style = (
        {"symbol": "o", "symbolSize": 7, "symbolBrush": color, "symbolPen": None} if dots else {}
    )
    pen = pg.mkPen(color, width=1.5)
    return pg.PlotDataItem(x, y, pen=pen, connect="finite", antialias=True, **style)


def _colored(title: str, color: str | None) -> str:
    return f'<span style="color: {color}">{escape(title)}</span>' if color else escape(title)
