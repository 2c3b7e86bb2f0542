"""Counting and measuring the objects of the chosen classes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QCheckBox

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.outputs import output_of
from napari_clusterseg.gui.layers.specs import labels_spec
from napari_clusterseg.gui.panels.measure_tool import MeasureTool
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.state.export import with_unit
from napari_clusterseg.gui.widgets.layout import Fields, Note, number_box, rich_text
from napari_clusterseg.gui.wording import count, fitting_unit, readable
from napari_clusterseg.measure.columns import length_unit, size_name
from napari_clusterseg.pipeline.segmentation import Segmentation
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

_LENGTHS = ("diameter", "major_axis", "minor_axis", "perimeter")


class Objects(NamedTuple):
    """The objects of some classes.

    Attributes:
        title: The names of those classes.
        numbers: In the labels' shape: each pixel's object from 1 on, or 0.
        table: A row for each object.
        left_out: The share of the classes' pixels that is in no object, from 0 to 1.
    """

    title: str
    numbers: Array
    table: pd.DataFrame
    left_out: float


class ObjectsTool(MeasureTool[Objects]):
    """The Objects tool. It adds a Labels layer of the objects, whose `features` are the table.

    A click on a row of the table moves the view to that object.
    """

    def __init__(self, controller: DockController) -> None:
        self.hint, self.split = Note(), QCheckBox("Part objects that touch")
        self.split.setChecked(True)
        self.split.setToolTip(rich_text("Cut at the necks between round objects, such as nuclei."))
        self.min_size, fields = number_box(0, 10**9, 0, " px"), Fields()
        fields.add("Least size", self.min_size, "Leave out the objects of fewer pixels.")
        action = ("Count objects", "Number and measure each object of the chosen class.")
        super().__init__(controller, "objects", action, self.hint, self.split, fields)
        self.layer: Labels | None = None
        self._layer_title = ""
        self.table.clicked.connect(self._go_to)
        self.split.toggled.connect(self._follow)
        controller.selection_changed.connect(self._follow)

    def _follow(self) -> None:
        super()._follow()
        shown, chosen = self._controller.shown, self._controller.selected
        self.run.setEnabled(self._controller.can_renumber and bool(chosen))
        self.min_size.setSpecialValueText("automatic" if self.split.isChecked() else "any")
        title = _title(shown.result, chosen) if shown else ""
        self.hint.say(f"The objects of {title}." if title else "Choose a class in the table below.")

    def _job(self) -> Callable[[Shown, Progress], Objects]:
        chosen, min_size = list(self._controller.selected), self.min_size.value() or None
        return partial(_find, chosen, self.split.isChecked(), min_size)

    def _show(self, shown: Shown, outcome: Objects) -> None:
        table, image = outcome.table, shown.result.image
        self._show_layer(shown, outcome)
        size, words = size_name(image), f"{outcome.title}: {count(len(table), 'object')}"
        factor, unit = fitting_unit(table[size].to_numpy().max(initial=0), table.attrs["unit"])
        if "frame" in table:
            words += f" in {count(image.data.shape[image.axes.index('T')], 'frame')}"
        self._controller.reported.emit(f"{words}.")
        if len(table):
            words += f", {table['touches_border'].sum():,} of them at the edge. "
            words += f"The median {size} is {readable(table[size].median() / factor)} {unit}"
        if outcome.left_out:
            words += f". Specks are left out, and hold {outcome.left_out:.1%} of the class"
        self.summary.say(f"{words}.")
        units = dict.fromkeys(_LENGTHS, length_unit(image)) | {size: unit, "time": image.time_unit}
        readable_table = table.assign(**{size: table[size] / factor}).set_index("label")
        readable_table = readable_table.drop(
            columns=["pixels", *table.filter(regex="^(centroid|position|map)_")]
        )
        self.table.show_frame(readable_table.rename(columns=partial(_heading, units)))

    def _show_layer(self, shown: Shown, outcome: Objects) -> None:
        """Update the layer if the same classes are counted again. Otherwise add another."""
        # napari wants a row for the background too.
        table, layer = outcome.table, self.layer
        features = table.set_index("label", drop=False).reindex(range(len(table) + 1))
        features = features.assign(label=features.index, index=features.index)
        if layer is not None and outcome.title == self._layer_title:
            spec = labels_spec(shown.placed, "objects", [outcome.numbers])
            if self._controller.layers.outputs(shown).update_extract(layer, shown.result, spec):
                layer.features, layer.visible = features, True
                return
        if layer is not None:
            layer.visible = False
        self.layer = self._controller.add_labels(shown, "objects", outcome.numbers, features)
        self.layer.opacity, self._layer_title = 0.9, outcome.title

    def _exported(self, outcome: Objects) -> pd.DataFrame:
        table = with_unit(outcome.table)
        table.insert(0, "class", outcome.title)
        return table

    def _go_to(self, index: QModelIndex) -> None:
        layer, viewer = self.layer, self._controller.viewer
        if self.outcome is None or layer is None or layer not in viewer.layers:
            return
        row, output = self.outcome.table.iloc[index.row()], output_of(layer)
        assert output is not None
        columns = ["frame" if a == "T" else f"centroid_{a.lower()}" for a in output.spec.axes]
        point = np.array(viewer.dims.point)
        place = layer.data_to_world([float(row.get(column, 0)) for column in columns])
        is_known = [column in row for column in columns]
        point[-layer.ndim :] = np.where(is_known, place, point[-layer.ndim :])
        viewer.dims.point = tuple(point)
        viewer.scene.camera.center = tuple(point[list(viewer.dims.displayed)])
        layer.selected_label = int(row["label"])


def _title(result: Segmentation, labels: list[int]) -> str:
    return " + ".join(result.names[label - 1] for label in labels if label <= result.n_clusters)


def _heading(units: dict[str, str | None], column: str) -> str:
    if column.startswith("mean_"):
        return f"Mean {column.removeprefix('mean_')}"
    words = column.replace("_", " ").capitalize()
    return f"{words} ({units[column]})" if units.get(column) else words


def _find(
    labels: list[int], split: bool, min_size: int | None, shown: Shown, progress: Progress
) -> Objects:
    result = shown.result
    numbers = result.objects(labels, split, min_size, progress)
    table = result.measure_objects(numbers, progress).to_frame(result.image)
    # Sixteen bits leave room to paint more objects, and napari draws them quickly.
    dtype = np.uint16 if len(table) < 2**15 else np.int32
    left_out = 0.0
    if (split or min_size) and (pixels := int(np.count_nonzero(result.mask(labels)))):
        left_out = 1 - table["pixels"].sum() / pixels
    return Objects(_title(result, labels), numbers.astype(dtype, copy=False), table, left_out)
