"""The class table, and what can be done to the chosen classes. They stay in view on any page."""

from functools import partial

import numpy as np
from napari.utils.events import Event
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QInputDialog, QMenu

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.brush import Brush
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.runs.levels import results_by_level
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.state.edits import Edit, Merge, Recode, Rename, SetColors
from napari_clusterseg.gui.widgets.class_table import ClassRow, ClassTable
from napari_clusterseg.gui.widgets.layout import Column, Note, Row, button
from napari_clusterseg.progress import Progress
from napari_clusterseg.settings import MAX_CLUSTERS


class ClassesPanel(Column):
    """The table under the pages, with its buttons. It is hidden until there is a result."""

    def __init__(self, controller: DockController, brush: Brush) -> None:
        self.caption, self.table = Note(), ClassTable()
        self.merge = button("Merge", "Join the chosen classes into one.")
        self.discard = button("Discard", "Leave the chosen classes out, so shares are of the rest.")
        self.color = button("Colour…", "Give the chosen class another colour.")
        self.more = button("More", "Renumber the chosen classes, or make a mask of them.")
        self.measure = button("Measure all pixels", "This reads and labels the whole image.")
        menu = QMenu(self.more)
        self.renumber = menu.addAction("Give another number…", self._renumber)
        self.extract = menu.addAction("Make a mask layer", self._extract)
        menu.addAction("Choose none", self._choose_none)
        self.more.setMenu(menu)
        actions = Row(self.merge, self.discard, self.color, self.more)
        super().__init__(self.caption, self.table, self.measure, actions)
        self.caption.setWordWrap(False)
        self._controller, self._brush = controller, brush
        self.hide()
        self.table.toggled.connect(self._toggle)
        self.table.restored.connect(controller.select)
        self.table.classes.renamed.connect(self._rename)
        self.merge.clicked.connect(self._merge)
        self.discard.clicked.connect(self._discard)
        self.color.clicked.connect(self._ask_color)
        self.measure.clicked.connect(controller.measure)
        controller.changed.connect(self._refresh)
        controller.measured.connect(self._refresh)
        controller.selection_changed.connect(self._show_selection)
        controller.pending_changed.connect(self._enable)
        controller.runner.failed.connect(self._on_unfinished)
        controller.runner.stopped.connect(self._on_unfinished)
        controller.viewer.layers.events.connect(self._on_layer_event)

    def give_number(self, number: int) -> None:
        """Give the chosen classes this number. 0 discards them."""
        self._edit(Recode(dict.fromkeys(sorted(self._controller.selected), number)))

    def give_color(self, color: str) -> None:
        """Give the chosen classes this colour, as "#rrggbb"."""
        self._edit(SetColors(dict.fromkeys(self._controller.selected, color)))

    def _refresh(self) -> None:
        shown, measured = self._controller.shown, self._controller.measurements
        self.setVisible(shown is not None)
        if shown is None:
            return
        result = shown.result
        rows = [
            ClassRow(label, result.names[label - 1], result.colors[label - 1])
            for label in result.model.classes.in_use
        ]
        self.table.set_classes(rows, measured.table if measured else None)
        self.measure.setVisible(measured is None and result.image.is_lazy)
        self._write_caption()
        self._show_selection()

    def _on_unfinished(self, purpose: str) -> None:
        if purpose == "edit":
            self._refresh()  # A name that was typed may not have reached the result.
        elif purpose == "measure" and self._controller.request is None:
            self.measure.show()

    def _on_layer_event(self, event: Event) -> None:
        if event.type == "name":
            self._write_caption()

    def _write_caption(self) -> None:
        controller = self._controller
        if shown := controller.shown:
            frame = controller.measurements and controller.measurements.frame
            part = "" if frame is None else f" in frame {frame}"
            self.caption.say(f"Classes{part} of {controller.name_of(shown.placed)}")

    def _show_selection(self) -> None:
        self.table.show_selected(self._controller.selected)
        self._enable()

    def _enable(self) -> None:
        chosen, may = len(self._controller.selected), self._controller.can_renumber
        self.table.classes.may_rename = self._controller.request is None
        self.merge.setText(f"Merge {chosen}" if chosen > 1 else "Merge")
        self.merge.setEnabled(may and chosen > 1)
        self.discard.setEnabled(may and 0 < chosen < len(self.table.classes.rows))
        self.color.setEnabled(may and chosen == 1)
        self.more.setEnabled(may and chosen > 0)

    def _toggle(self, label: int) -> None:
        chosen = self._controller.selected
        if self._brush.tool:
            self._controller.select([label])
        else:
            self._controller.select(
                [n for n in chosen if n != label] if label in chosen else [*chosen, label]
            )

    def _choose_none(self) -> None:
        self._controller.select(())

    def _edit(self, edit: Edit) -> None:
        with self._controller.reporting():
            self._controller.edit(edit)

    def _rename(self, label: int, name: str) -> None:
        self._edit(Rename({label: name}))

    def _merge(self) -> None:
        self._edit(Merge(sorted(self._controller.selected)))

    def _discard(self) -> None:
        self.give_number(0)

    def _renumber(self) -> None:
        chosen = sorted(self._controller.selected)
        hint = "New number (that of another class joins them):"
        number, accepted = QInputDialog.getInt(self, "Renumber", hint, chosen[0], 1, MAX_CLUSTERS)
        if accepted:
            self.give_number(number)

    def _ask_color(self) -> None:
        if shown := self._controller.shown:
            label = self._controller.selected[0]
            color = QColorDialog.getColor(QColor(shown.result.colors[label - 1]), self)
            if color.isValid():
                self.give_color(color.name())

    def _extract(self) -> None:
        with self._controller.reporting():
            compute = partial(_mask_levels, list(self._controller.selected))
            self._controller.start_on_current("mask", compute, self._add_mask)

    def _add_mask(self, shown: Shown, levels: list[AnyArray]) -> None:
        self._controller.add_labels(shown, "mask", levels)
        self._controller.reported.emit("To segment within the new layer, choose it under Image.")


def _mask_levels(labels: list[int], shown: Shown, progress: Progress) -> list[AnyArray]:
    results = results_by_level(shown.placed, shown.result, progress)
    return [result.mask(labels).astype(np.uint8) for result in results]
