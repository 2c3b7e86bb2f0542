"""The Correct page: teaching the model with a brush, splitting, grouping and cleaning up."""

from collections.abc import Callable

from qtpy.QtCore import QSignalBlocker
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QCheckBox, QPushButton

from napari_clusterseg.features.settings import Features
from napari_clusterseg.gui.brush import Brush, Tool
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.panels.known_classes import KnownClassesPanel
from napari_clusterseg.gui.state.edits import AddClass, Group, Split
from napari_clusterseg.gui.widgets.form import Form
from napari_clusterseg.gui.widgets.layout import (
    Column,
    Fields,
    Heading,
    Note,
    Row,
    button,
    number_box,
)
from napari_clusterseg.labels.cleanup import Cleanup
from napari_clusterseg.methods import Method
from napari_clusterseg.settings import MAX_CLUSTERS


class CorrectPage(Column):
    """The page's controls. `recipe` returns the method and features with which Split clusters."""

    def __init__(
        self,
        controller: DockController,
        brush: Brush,
        recipe: Callable[[], tuple[Method, Features]],
    ) -> None:
        super().__init__()
        self.paint = button("Brush", "Dab where the map is wrong. Similar pixels follow.")
        self.erase = button("Eraser", "Erase strokes. The map forgets what they taught it.")
        self.touch_up = button("Touch up", "Paint on the map itself. Nothing else changes.")
        self.new_class = button("New class", "Add a class, and paint examples of it.")
        self.hint, self.doubt = Note(), QCheckBox("Show where it is least sure")
        self.doubt.setToolTip("A stroke helps most where the image glows.")
        self.parts = number_box(2, MAX_CLUSTERS, 2, " parts")
        self.groups = number_box(1, MAX_CLUSTERS, 2, " classes")
        self.split = button("Split", "Cluster the chosen class again, as the Tune page says.")
        self.group = button("Group", "Join the most similar classes until this many are left.")
        self.cleanup = Form(Cleanup, self)
        fields = Fields()
        for title, box, action in (
            ("This class into", self.parts, self.split),
            ("All classes into", self.groups, self.group),
        ):
            row = Row(box, action)
            row.box.setStretch(0, 1)
            action.setFixedWidth(58)
            fields.add(title, row, "")
        self._buttons: dict[Tool, QPushButton] = {
            "paint": self.paint,
            "erase": self.erase,
            "touch up": self.touch_up,
        }
        for widget in self._buttons.values():
            widget.setCheckable(True)
            widget.clicked.connect(self._on_tool_clicked)
        self._tools = Column(
            *(Row(self.paint, self.erase, self.new_class, self.touch_up), self.hint, self.doubt),
            *(Heading("Split and join"), fields),
        )
        self.known = KnownClassesPanel(controller)
        self.add(self._tools, Heading("Clean up"), self.cleanup.basic, self.known)
        self._controller, self._brush, self._recipe = controller, brush, recipe
        self._awaited_class: AddClass | None = None
        self.new_class.clicked.connect(self._add_class)
        self.split.clicked.connect(self._split)
        self.group.clicked.connect(self._group)
        self.doubt.toggled.connect(self._show_doubt)
        brush.tool_changed.connect(self._refresh)
        controller.changed.connect(self._on_changed)
        controller.pending_changed.connect(self._refresh)
        controller.selection_changed.connect(self._refresh)
        self._refresh()

    def hideEvent(self, event: QHideEvent | None) -> None:
        """Put the brush down with the page, so that a drag on the canvas pans again."""
        if event and not event.spontaneous():
            self._brush.use(None)

    def _refresh(self) -> None:
        controller, tool = self._controller, self._brush.tool
        shown, chosen = controller.shown, controller.selected
        n_classes = len(shown.result.model.classes.in_use) if shown else 0
        self._tools.setEnabled(shown is not None)
        for own, widget in self._buttons.items():
            widget.setChecked(tool == own)
        self.touch_up.setEnabled(self._brush.can_touch_up)
        self.new_class.setEnabled(controller.can_renumber)
        self.split.setEnabled(controller.can_renumber and len(chosen) == 1)
        self.group.setEnabled(controller.can_renumber and n_classes > 1)
        with QSignalBlocker(self.doubt):
            self.doubt.setChecked(controller.extras.uncertainty)
        name = repr(shown.result.names[chosen[-1] - 1]) if shown and chosen else "a class"
        hints = {
            "paint": f"Dab on {name} where the map has missed it. Click a row for another class.",
            "erase": "Drag over a stroke to erase it.",
            "touch up": f"Only the pixels that you paint become {name}.",
        }
        idle = "Choose a class in the table, take the brush, and dab where the map is wrong."
        self.hint.say(hints.get(tool or "", idle) if shown else "Pick or run a segmentation first.")

    def _on_tool_clicked(self, is_down: bool) -> None:
        tool = next(name for name, widget in self._buttons.items() if widget is self.sender())
        with self._controller.reporting():
            self._brush.use(tool if is_down else None)
        self._refresh()

    def _add_class(self) -> None:
        with self._controller.reporting():
            self._awaited_class = AddClass()
            self._controller.edit(self._awaited_class)

    def _on_changed(self) -> None:
        """Take up the brush for a new class, as soon as the table has it."""
        rendered = self._controller.rendered
        if rendered and self._awaited_class in rendered.state.edits:
            self._awaited_class = None
            self._controller.select([rendered.model.n_clusters])
            with self._controller.reporting():
                self._brush.use(self._brush.tool or "paint")

    def _split(self) -> None:
        controller = self._controller
        with controller.reporting():
            method, features = self._recipe()
            if method.takes_count():
                method = method.replace(n_clusters=self.parts.value())
            controller.edit(Split(controller.focus, controller.selected[0], method, features))

    def _group(self) -> None:
        with self._controller.reporting():
            self._controller.edit(Group(self.groups.value()))

    def _show_doubt(self, shown: bool) -> None:
        self._controller.show_extras(uncertainty=shown)
