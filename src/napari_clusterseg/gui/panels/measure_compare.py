"""Scoring the result against a reference, and showing where they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtWidgets import QCheckBox

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.drawing import resized
from napari_clusterseg.gui.panels.measure_choice import RegionsChoice
from napari_clusterseg.gui.panels.measure_tool import MeasureTool
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.widgets.frame_view import FrameView
from napari_clusterseg.gui.widgets.layout import Column, Note, button, rich_text
from napari_clusterseg.metrics import Agreement, agreement
from napari_clusterseg.metrics.reference import goes_by_names
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

_SCORES = {"producers_accuracy": "Found (%)", "users_accuracy": "Right (%)", "iou": "IoU (%)"}
_WRONG = "white"  # No class has this colour.


class CompareTool(MeasureTool[Agreement]):
    """The scores of `metrics.agreement`, with its confusion matrix and a layer of differences."""

    def __init__(self, controller: DockController) -> None:
        tooltip = "The true classes, or the map of an earlier date. Its 0 counts as unknown."
        self.reference = RegionsChoice(controller, "Reference", tooltip)
        self.match = QCheckBox("Pair the classes by their overlap")
        self.match.setChecked(True)
        self.match.setToolTip(
            rich_text(
                "Untick it if the same number means the same class. Classes that are named "
                "after the reference's always go by their names."
            )
        )
        self.differences = button(
            "Show the differences", "Add a layer that is white where the two differ."
        )
        self.confusion = FrameView()
        self._details = Column(
            Note(
                "Found is the share of a true class that the result has (producer's accuracy). "
                "Right is the share of the result's class that is true (user's accuracy)."
            ),
            self.differences,
            Note("Pixels of each true class (rows) in each class of the result (columns):"),
            self.confusion,
        )
        self._details.hide()
        action = ("Compare", "Score the result where the reference knows the class.")
        super().__init__(controller, "agreement", action, self.reference, self.match)
        self.box.addWidget(self._details)
        self.reference.changed.connect(self.forget)
        self.differences.clicked.connect(self._find_differences)

    def _job(self) -> Callable[[Shown, Progress], Agreement]:
        chosen, match = self.reference.input(), self.match.isChecked()

        def job(shown: Shown, progress: Progress) -> Agreement:
            truth = chosen.on(shown.placed)
            pairs = match and not goes_by_names(shown.result, truth)
            return agreement(shown.result, truth, pairs, progress=progress)

        return job

    def _show(self, shown: Shown, outcome: Agreement) -> None:
        kappa = f", kappa {outcome.kappa:.3f}" if np.isfinite(outcome.kappa) else ""
        self.summary.say(
            f"Accuracy {outcome.accuracy:.1%}, mean IoU {outcome.mean_iou:.1%}{kappa}, "
            f"on {outcome.per_class['pixels'].sum():,} pixels."
        )
        scores = (100 * outcome.per_class[list(_SCORES)]).round(1).rename(columns=_SCORES)
        self.table.show_frame(scores.assign(**{"Paired with": _partners(shown, outcome)}))
        self.confusion.show_frame(
            outcome.confusion.rename({0: "no class"}, axis="columns").loc[scores.index]
        )
        self._details.show()

    def _exported(self, outcome: Agreement) -> pd.DataFrame:
        counts = outcome.confusion.loc[outcome.per_class.index].add_prefix("labelled_")
        overall = {name: getattr(outcome, name) for name in ("accuracy", "mean_iou", "kappa")}
        return outcome.per_class.assign(**overall).join(counts)

    def _inputs(self) -> list[Path]:
        return [self.reference.path] if self.reference.path else []

    def _clear(self) -> None:
        super()._clear()
        self._details.hide()

    def _find_differences(self) -> None:
        shown, score = self._controller.shown, self.outcome
        if shown is None or score is None:
            return

        def work(progress: Progress) -> Iterator[list[AnyArray]]:
            wrong = score.differences()
            yield [resized(wrong, level.label_shape) for level in shown.placed.levels]

        self._controller.start("differences", work, partial(self._add_differences, shown, score))

    def _add_differences(self, shown: Shown, score: Agreement, levels: list[AnyArray]) -> None:
        classes = score.per_class
        features = {"index": [0, *classes["label"]], "true class": ["", *classes["name"]]}
        layer = self._controller.add_labels(shown, "differences", levels, features)
        layer.colormap = DirectLabelColormap(color_dict={0: "transparent", None: _WRONG})
        layer.opacity = 1.0


def _partners(shown: Shown, score: Agreement) -> list[str]:
    """The name of the result's class that counted as each true class."""
    names = {true: shown.result.names[own - 1] for own, true in score.matching.items() if own}
    return [names.get(label, "none") for label in score.per_class["label"]]
