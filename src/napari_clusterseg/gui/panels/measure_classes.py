"""What the classes look like: a histogram, their spectra, or a heatmap against the channels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSignalBlocker
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QComboBox, QDialog, QSizePolicy, QVBoxLayout

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.widgets.chart import Chart
from napari_clusterseg.gui.widgets.heatmap import Heatmap, HeatmapData
from napari_clusterseg.gui.widgets.layout import Column, Note, Row, button
from napari_clusterseg.measure.profiles import class_means, class_profiles, spectral_axis
from napari_clusterseg.pipeline.segmentation import Segmentation

if TYPE_CHECKING:
    import pandas as pd

_MOST_CURVES = 64
_MOST_DOTS = 16
_FEW_CHANNELS = 6
_LEAST_HEATMAP_HEIGHT = 170
_SCALE = "In each channel, purple is the lowest class and yellow the highest."


class ClassCharts(Column):
    """The Classes tool of the Measure page. Its charts are drawn only while they are visible."""

    def __init__(self, controller: DockController) -> None:
        self.kind, self.chart, self.heatmap = QComboBox(), Chart(controller.viewer), Heatmap()
        self.kind.addItems(["Curves", "Heatmap"])
        self.enlarge = button("Enlarge", "Show the heatmap in a window of its own.")
        self.note, self._choices = Note(), Row(self.kind, self.enlarge)
        super().__init__(self._choices, self.chart, self.heatmap, self.note)
        self.heatmap.setMinimumHeight(_LEAST_HEATMAP_HEIGHT)
        self.heatmap.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.box.setStretchFactor(self.heatmap, 1)
        self.large, self._window = Heatmap(), QDialog(self)
        self._window.setWindowTitle("Classes against channels")
        layout = QVBoxLayout(self._window)
        layout.addWidget(self.large, 1)
        layout.addWidget(Note(f"{_SCALE} Similar classes are neighbours. Click to choose one."))
        self._controller, self._n_channels = controller, 0
        self._drawn: pd.DataFrame | None = None
        self.kind.currentIndexChanged.connect(self._draw)
        self.enlarge.clicked.connect(self._open_window)
        for heatmap in (self.heatmap, self.large):
            heatmap.chosen.connect(controller.select)
        for signal in (controller.changed, controller.measured):
            signal.connect(self._redraw)
        controller.selection_changed.connect(self._draw)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._draw()

    def _redraw(self) -> None:
        self._drawn = None
        self._draw()

    def _draw(self) -> None:
        shown, measured = self._controller.shown, self._controller.measurements
        if not (self.isVisible() or self._window.isVisible()):
            return
        if shown is None or measured is None:
            self.chart.clear()
            for heatmap in (self.heatmap, self.large):
                heatmap.show_data(HeatmapData())
            if shown is None or shown.result.image.is_lazy:
                self._arrange(has_choice=False, is_heatmap=False)
                self.chart.hide()
                self.note.say(
                    "Click Measure, by the table." if shown else "There is no result yet."
                )
            return
        result, image = shown.result, shown.result.image
        if image.n_channels != self._n_channels:
            self._n_channels = image.n_channels
            with QSignalBlocker(self.kind):
                is_spectrum = spectral_axis(image) is not None
                self.kind.setCurrentIndex(int(image.n_channels > _FEW_CHANNELS and not is_spectrum))
        is_heatmap = measured.histogram is None and self.kind.currentText() == "Heatmap"
        self._arrange(has_choice=measured.histogram is None, is_heatmap=is_heatmap)
        if is_heatmap or self._window.isVisible():
            self._draw_heatmaps(result, measured.table)
        if is_heatmap:
            return
        labels = (self._controller.selected or result.model.classes.in_use)[:_MOST_CURVES]
        if measured.histogram is None:
            self._draw_spectra(result, measured.table, labels)
            return
        edges, counts = measured.histogram
        self.chart.begin("Value", "Pixels")
        for label in labels:
            self.chart.bars(edges, counts[label - 1], result.colors[label - 1])

    def _arrange(self, *, has_choice: bool, is_heatmap: bool) -> None:
        self._choices.setVisible(has_choice)
        self.enlarge.setVisible(is_heatmap)
        self.heatmap.setVisible(is_heatmap)
        self.chart.setVisible(not is_heatmap)
        self.note.say(_SCALE if is_heatmap else "")

    def _draw_spectra(self, result: Segmentation, table: pd.DataFrame, labels: list[int]) -> None:
        image, means = result.image, class_means(table).iloc[:, : result.image.n_channels]
        spectrum, dots = spectral_axis(image), image.n_channels <= _MOST_DOTS
        self.chart.begin("" if spectrum is None else "Wavelength (nm)", "Mean")
        if spectrum is None:
            self.chart.name_ticks(range(image.n_channels), list(means.columns))
            self.chart.plot.setXRange(-0.4, image.n_channels - 0.6)
        x, channels = spectrum or (np.arange(image.n_channels),) * 2
        is_gap = (channels < 0) | np.isin(channels, image.bad_channels)
        for label in labels:
            if label in means.index:
                y = np.where(is_gap, np.nan, means.loc[label].to_numpy()[channels])
                self.chart.line(x, y, result.colors[label - 1], dots=dots)

    def _draw_heatmaps(self, result: Segmentation, table: pd.DataFrame) -> None:
        if self._drawn is None:
            self._drawn = scaled = class_profiles(table, result.model.similarity_order())
            data = HeatmapData(
                labels=scaled.index.tolist(),
                names=[result.names[label - 1] for label in scaled.index],
                colors=[result.colors[label - 1] for label in scaled.index],
                channels=list(scaled.columns),
                scaled=scaled.to_numpy(),
                means=class_means(table).reindex_like(scaled).to_numpy(),
            )
            for heatmap in (self.heatmap, self.large):
                heatmap.show_data(data)
        for heatmap in (self.heatmap, self.large):
            heatmap.mark(self._controller.selected)

    def _open_window(self) -> None:
        if screen := self.screen():
            wanted = self._window.sizeHint() * 1.2
            self._window.resize(wanted.boundedTo(screen.availableSize() * 0.9))
        self._window.show()
        self._window.raise_()
