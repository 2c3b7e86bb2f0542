"""A table that shows a pandas DataFrame, however long."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QSizePolicy, QTableView

from napari_clusterseg.gui.wording import readable

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS_IN_VIEW = 8
_ROWS_THAT_SET_WIDTHS = 30
_WIDEST_NAME = 110


class _Cells(QAbstractTableModel):
    def __init__(self, frame: pd.DataFrame, parent: QTableView) -> None:
        super().__init__(parent)
        self._frame = frame

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return self._frame.shape[0]

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return self._frame.shape[1]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value: Any = self._frame.iat[index.row(), index.column()]
        if isinstance(value, np.bool_):
            return "yes" if value else "no"
        if isinstance(value, np.floating):
            return readable(float(value))
        return f"{value:,}" if isinstance(value, np.integer) else str(value)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        is_column = orientation == Qt.Orientation.Horizontal
        names = self._frame.columns if is_column else self._frame.index
        shows = role == Qt.ItemDataRole.DisplayRole and 0 <= section < len(names)
        return str(names[section]) if shows else None


class FrameView(QTableView):
    """A read-only view of a DataFrame. It is hidden while it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.frame: pd.DataFrame | None = None
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setCornerButtonEnabled(False)
        self.setStyleSheet("QTableView, QHeaderView { font-size: 9pt; }")
        self.hide()

    def show_frame(self, frame: pd.DataFrame | None) -> None:
        """Show a table, or nothing."""
        old, self.frame = self.model(), frame
        self.setModel(None if frame is None else _Cells(frame, self))
        if old is not None:
            old.deleteLater()
        self.setVisible(frame is not None)
        top, left, bar = self.horizontalHeader(), self.verticalHeader(), self.horizontalScrollBar()
        if frame is None or top is None or left is None or bar is None:
            return
        self.ensurePolished()
        line = self.fontMetrics().height() + 4
        left.setMinimumSectionSize(line)
        left.setDefaultSectionSize(line)
        left.setMaximumWidth(_WIDEST_NAME)
        top.setResizeContentsPrecision(_ROWS_THAT_SET_WIDTHS)
        self.resizeColumnsToContents()
        frames = top.sizeHint().height() + bar.sizeHint().height() + 2 * self.frameWidth()
        self.setFixedHeight(frames + line * min(len(frame), _MOST_ROWS_IN_VIEW))
