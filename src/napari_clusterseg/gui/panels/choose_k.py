"""The k-sweep: a silhouette curve that grows as results arrive, and that can be clicked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QLabel

import napari_clusterseg as cs
from napari_clusterseg import io
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.runs.fit_cache import FitCache
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.widgets.chart import BLUE, Chart
from napari_clusterseg.gui.widgets.dialogs import ask_save_path
from napari_clusterseg.gui.widgets.layout import (
    Column,
    Fields,
    Heading,
    Note,
    Row,
    button,
    number_box,
)
from napari_clusterseg.gui.wording import score_title
from napari_clusterseg.methods import Method
from napari_clusterseg.progress import Progress
from napari_clusterseg.settings import MAX_CLUSTERS

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from napari_clusterseg.pipeline.sweep import Trial


class _SoFar(NamedTuple):
    """The trials that have finished, by k, with their table and the files that they read."""

    trials: dict[int, Trial]
    table: pd.DataFrame
    inputs: tuple[Path, ...]

    @property
    def best_k(self) -> int | None:
        scored = self.table["silhouette"].notna().any()
        return cs.Sweep(list(self.trials.values())).best_k if scored else None


class ChooseKPanel(Column):
    """The sweep's controls and charts, on the Tune page.

    After a click on the curve, `picked` carries the request that shows that number of classes.
    """

    picked = Signal(object)

    def __init__(self, controller: DockController, request: Callable[[], Request]) -> None:
        self.low, self.high = (number_box(2, MAX_CLUSTERS, value) for value in (2, 12))
        self.second = QComboBox()
        self.kind: type[Method] | None = None
        fields, span = Fields(), Row(self.low, QLabel("to"), self.high)
        for index in (0, 2):
            span.box.setStretch(index, 1)
        fields.add("Try from", span, "The numbers of classes to compare.")
        fields.add(
            "Second curve",
            self.second,
            "The silhouette favours few classes, so compare it with the method's own criterion, "
            "or with stability: how well restarts agree.",
        )
        self.start = button(
            "Compare them",
            "Fit each number of classes, and score how well its classes are separated.",
        )
        self.chart, self.profile, self.note = (
            Chart(controller.viewer),
            Chart(controller.viewer),
            Note(),
        )
        self.save_table = button("Save table…", "Save the scores as CSV.")
        self.save_chart = button("Save chart…", "Save the curves as a picture.")
        self._exports = Row(self.save_table, self.save_chart)
        super().__init__(
            Heading("How many classes?"),
            fields,
            self.start,
            self.chart,
            self.note,
            self.profile,
            self._exports,
        )
        self._controller, self._make_request = controller, request
        self._request: Request | None = None
        self.so_far: _SoFar | None = None
        self._ks = range(0)
        self._chosen: int | None = None
        self._exports.hide()
        self.start.clicked.connect(self.sweep)
        self.second.currentIndexChanged.connect(self._on_second_changed)
        self.chart.clicked.connect(self._on_chart_clicked)
        self.save_table.clicked.connect(self._save_table)
        self.save_chart.clicked.connect(self._save_chart)

    def suit(self, kind: type[Method]) -> None:
        """Offer the curves that this method has. One that finds its own number has none."""
        self.kind = kind
        self.clear()
        self.setVisible(kind.takes_count())
        self.second.clear()
        for column in filter(None, (kind.criterion, "stability")):
            self.second.addItem(score_title(column), column)
        self.second.addItem("None", None)

    def sweep(self) -> None:
        """Start a sweep with the dock's settings."""
        with self._controller.reporting():
            request = self._make_request()
            self.clear()
            low, high = sorted((self.low.value(), self.high.value()))
            self._request, self._ks = request, range(low, high + 1)
            stability = self.second.currentData() == "stability"
            work = partial(_sweep, request, self._controller.cache, self._ks, stability)
            self._controller.runner.start("sweep", work, self._receive, request.layer_ids)

    def clear(self) -> None:
        """Forget the last sweep, which no longer describes the image."""
        self._controller.runner.cancel("sweep")
        self._request = self.so_far = self._chosen = None
        for widget in (self.chart, self.profile, self.note, self._exports):
            widget.hide()

    def _receive(self, so_far: _SoFar) -> None:
        self.so_far = so_far
        self._exports.show()
        self._draw()

    def _draw(self) -> None:
        if self.so_far is None:
            return
        trials, table, _ = self.so_far
        best, column = self.so_far.best_k, self.second.currentData()
        self.chart.begin("Classes", "Silhouette", BLUE)
        self.chart.plot.setXRange(self._ks[0] - 0.3, self._ks[-1] + 0.3, padding=0)
        self.chart.name_ticks(self._ks)
        self.chart.line(table["k"], table["silhouette"], BLUE, dots=True)
        if column in table:
            self.chart.second_line(table["k"], table[column], score_title(column))
        for k, symbol in ((best, "star"), (self._chosen, "o")):
            if k is not None and np.isfinite(trials[k].silhouette):
                self.chart.mark(k, trials[k].silhouette, symbol, 19)
        if best is None:
            self.note.say("The image has only one class, so there is no silhouette.")
            return
        self.note.say(f"{best} classes are the best separated. Click a point to see it.")
        self._draw_profile(trials[self._chosen or best])

    def _draw_profile(self, trial: Trial) -> None:
        self.profile.begin(f"Pixels of each of the {trial.k} classes (%)", "Silhouette")
        total, start = sum(map(len, trial.profile)), 0
        for values, color in zip(trial.profile, trial.model.colors, strict=False):
            if len(values):
                edges = 100 * (start + np.arange(len(values) + 1)) / total
                self.profile.bars(edges, values, color)
            start += len(values)

    def _on_second_changed(self) -> None:
        column = self.second.currentData()
        if self.so_far is not None and column == "stability" and column not in self.so_far.table:
            self.sweep()
        self._draw()

    def _on_chart_clicked(self, x: float) -> None:
        if self.so_far is None or self._request is None or round(x) not in self.so_far.trials:
            return
        self._chosen = round(x)
        self._draw()
        method = self._request.method.replace(n_clusters=self._chosen)
        model = self.so_far.trials[self._chosen].model
        self.picked.emit(replace(self._request, method=method, model=model))

    def _save_table(self) -> None:
        path = ask_save_path(self, self._controller, "Save the sweep", "k_sweep", {"CSV": [".csv"]})
        if path and self.so_far:
            table, protect = self.so_far.table, self._protected(self.so_far)
            self._controller.save(path, lambda progress: io.write_csv(path, table, protect=protect))

    def _save_chart(self) -> None:
        path = ask_save_path(self, self._controller, "Save the chart", "k_sweep", {"PNG": [".png"]})
        if path and self.so_far:
            with self._controller.reporting():
                self.chart.save(path, self._protected(self.so_far))
                self._controller.reported.emit(f"Saved {path.name}.")

    def _protected(self, so_far: _SoFar) -> list[Path]:
        return [*so_far.inputs, *self._controller.open_files()]


def _sweep(
    request: Request, cache: FitCache, ks: range, stability: bool, progress: Progress
) -> Iterator[_SoFar]:
    opened = cache.open(request)
    study, trials = cache.study(request, opened, progress), {}
    inputs = tuple(path for placed in opened.images for path in io.input_files(placed.image))
    for trial in study.trials(request.method, ks, stability=stability, progress=progress):
        trials[trial.k] = trial
        yield _SoFar(dict(trials), cs.Sweep(list(trials.values())).table, inputs)
