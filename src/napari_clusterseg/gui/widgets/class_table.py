"""The table of classes: colour, name, size and means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QSizePolicy, QTableView

from napari_clusterseg.gui.wording import readable

if TYPE_CHECKING:
    import pandas as pd

_ROW_HEIGHT = 22
_MOST_ROWS = 8
_Role = Qt.ItemDataRole


class ClassModel(QAbstractTableModel):
    """One row for each class. `renamed` carries a label and the name that the user typed."""

    renamed = Signal(int, str)

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self._names: list[str] = []
        self._colors: Sequence[str] = ()
        self._columns: list[tuple[str, Sequence[float]]] = []

    def set_classes(
        self, names: Sequence[str], colors: Sequence[str], table: pd.DataFrame | None
    ) -> None:
        """Show these classes, with their measurements if there are any."""
        self.beginResetModel()
        self._names, self._colors = list(names), colors
        self._columns = [] if table is None else _columns(table)
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self._names)

    def columnCount(self, parent: Any = None) -> int:
        return 1 + len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role != _Role.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            return str(section + 1)
        return self._columns[section - 1][0] if section else "Name"

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        row, column = index.row(), index.column()
        if column == 0:
            if role == _Role.DecorationRole:
                return QColor(self._colors[row])
            return self._names[row] if role in (_Role.DisplayRole, _Role.EditRole) else None
        if role == _Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        title, values = self._columns[column - 1]
        if role == _Role.DisplayRole:
            return f"{values[row]:.1%}" if title == "Share" else readable(values[row])
        return None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags if index.column() else flags | Qt.ItemFlag.ItemIsEditable

    def setData(self, index: QModelIndex, value: Any, role: int = _Role.EditRole) -> bool:
        name = str(value).strip()
        if not name or name == self._names[index.row()]:
            return False
        self._names[index.row()] = name
        self.dataChanged.emit(index, index)
        self.renamed.emit(index.row() + 1, name)
        return True


class ClassTable(QTableView):
    """Shows a `ClassModel`, and is as tall as its rows, up to a limit."""

    chosen_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.classes = ClassModel(self)
        self.setModel(self.classes)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        # Each click toggles its row, so that several can be chosen, and all let go again.
        self.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        self.setToolTip("Click rows to highlight classes. Double-click a name to change it.")
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None
        assert columns is not None
        rows.setMinimumSectionSize(_ROW_HEIGHT)
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        columns.setFixedHeight(_ROW_HEIGHT + 2)
        columns.setHighlightSections(False)
        columns.setResizeContentsPrecision(_MOST_ROWS)

    @property
    def chosen(self) -> list[int]:
        """The labels of the selected rows."""
        return sorted({index.row() + 1 for index in self.selectedIndexes()})

    def set_classes(
        self, names: Sequence[str], colors: Sequence[str], table: pd.DataFrame | None
    ) -> None:
        """Show these classes. Measurements that arrive later keep the selection."""
        chosen = [] if table is None else self.chosen
        self.classes.set_classes(names, colors, table)
        for column in range(1, min(self.classes.columnCount(), 16)):
            self.resizeColumnToContents(column)
        self.setColumnWidth(0, 96)
        self.setFixedHeight((min(len(names), _MOST_ROWS) + 1) * _ROW_HEIGHT + 20)
        flags = QItemSelectionModel.SelectionFlag
        if selection := self.selectionModel():
            for label in chosen:
                selection.select(self.classes.index(label - 1, 0), flags.Select | flags.Rows)
        self.chosen_changed.emit()

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        self.chosen_changed.emit()


def _columns(table: pd.DataFrame) -> list[tuple[str, Sequence[float]]]:
    titles = {"pixels": "Pixels", "fraction": "Share"}
    unit = table.attrs["unit"]
    for size in ("area", "volume"):
        if size in table and unit != "px":
            titles[size] = f"{size.capitalize()} ({unit})"
    means = [name for name in table.columns if name.startswith("mean_")]
    for name in means:
        titles[name] = f"Mean {name.removeprefix('mean_')}" if len(means) > 1 else "Mean"
    return [(title, table[name].tolist()) for name, title in titles.items()]
