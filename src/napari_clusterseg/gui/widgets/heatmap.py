"""A heatmap of classes against channels, whose names stay in view and at full size."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.widgets.layout import rich_text
from napari_clusterseg.gui.wording import readable

_SWATCH, _GAP = 7, 4
_WIDEST_CELL, _LONGEST_NAME = 48, 170
_SELECTED = QColor("#ff4fa3")  # It is far from every colour of the scale.


@dataclass(frozen=True)
class HeatmapData:
    """What a heatmap shows, with its classes and channels in order.

    Attributes:
        scaled: `(classes, channels)`, from 0 to 1, or NaN where there is no value.
        means: The same, in the image's own units.
    """

    labels: Sequence[int] = ()
    names: Sequence[str] = ()
    colors: Sequence[str] = ()
    channels: Sequence[str] = ()
    scaled: Array | None = None
    means: Array | None = None


class _Cells(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.shown, self.selected = HeatmapData(), frozenset[int]()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.shown.channels)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.shown.labels)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        shown, row, column = self.shown, index.row(), index.column()
        if role != Qt.ItemDataRole.ToolTipRole or shown.means is None:
            return None
        mean = readable(shown.means[column, row]) or "no value"
        return rich_text(f"{shown.names[column]}, mean of {shown.channels[row]}: {mean}")

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        is_class = orientation == Qt.Orientation.Horizontal
        names = self.shown.names if is_class else self.shown.channels
        if role == Qt.ItemDataRole.ToolTipRole and section < len(names):
            return rich_text(names[section])
        return None


class _Painter(QStyledItemDelegate):
    def __init__(self, cells: _Cells) -> None:
        super().__init__(cells)
        self._cells, self._scale = cells, ensure_colormap("viridis").map(np.linspace(0, 1, 256))

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        shown, rect = self._cells.shown, option.rect
        assert painter is not None
        assert shown.scaled is not None
        if np.isfinite(value := shown.scaled[index.column(), index.row()]):
            painter.fillRect(rect, QColor.fromRgbF(*self._scale[round(255 * value)]))
        if shown.labels[index.column()] in self._cells.selected:
            for x in (rect.left(), rect.right() - 1):
                painter.fillRect(QRect(x, rect.top(), 2, rect.height()), _SELECTED)


class _Names(QHeaderView):
    """The channels' names at the left, or the classes' upright above their colours."""

    def __init__(self, orientation: Qt.Orientation, cells: _Cells) -> None:
        super().__init__(orientation)
        self._cells, self._is_top = cells, orientation == Qt.Orientation.Horizontal
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setMinimumSectionSize(1)
        self.setSectionsClickable(self._is_top)
        self._length = 0

    @property
    def names(self) -> Sequence[str]:
        return self._cells.shown.names if self._is_top else self._cells.shown.channels

    def fit_names(self) -> None:
        longest = max(map(self.fontMetrics().horizontalAdvance, self.names), default=0)
        self._length = min(longest + 1, _LONGEST_NAME)

    def sizeHint(self) -> QSize:
        depth = self._length + 2 * _GAP + _SWATCH * self._is_top
        return QSize(depth, depth)

    def paintSection(self, painter: QPainter | None, rect: QRect, index: int) -> None:
        assert painter is not None
        shown, flags = self._cells.shown, Qt.AlignmentFlag.AlignVCenter
        name = self.fontMetrics().elidedText(
            self.names[index], Qt.TextElideMode.ElideMiddle, self._length
        )
        painter.save()
        painter.setPen(QPen(self.palette().color(self.foregroundRole())))
        if self._is_top:
            if shown.labels[index] in self._cells.selected:
                painter.setPen(_SELECTED)
            swatch = rect.adjusted(1, rect.height() - _SWATCH, -1, -1)
            painter.fillRect(swatch, QColor(shown.colors[index]))
            painter.translate(rect.left(), rect.bottom() - _SWATCH - _GAP)
            painter.rotate(-90)
            painter.drawText(QRect(0, 0, rect.height(), rect.width()), flags, name)
        else:
            painter.drawText(
                rect.adjusted(0, 0, -_GAP, 0), flags | Qt.AlignmentFlag.AlignRight, name
            )
        painter.restore()


class Heatmap(QTableView):
    """A column for each class and a row for each channel. It scrolls if their names don't fit.

    `chosen` carries the classes that a click has chosen. Ctrl or Shift adds one.
    """

    chosen = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self._cells = _Cells()
        self._top = _Names(Qt.Orientation.Horizontal, self._cells)
        self._left = _Names(Qt.Orientation.Vertical, self._cells)
        self.setHorizontalHeader(self._top)
        self.setVerticalHeader(self._left)
        self.setModel(self._cells)
        self.setItemDelegate(_Painter(self._cells))
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setStyleSheet(
            "QTableView, QHeaderView, QTableCornerButton::section"
            "{ font-size: 8pt; background: transparent; border: none; }"
        )
        self.clicked.connect(lambda index: self._choose(index.column()))
        self._top.sectionClicked.connect(self._choose)

    @property
    def shown(self) -> HeatmapData:
        """The data that is drawn."""
        return self._cells.shown

    def show_data(self, data: HeatmapData) -> None:
        """Draw these classes and channels."""
        self._cells.beginResetModel()
        self._cells.shown = data
        self._cells.endResetModel()
        self._lay_out()

    def mark(self, labels: Collection[int]) -> None:
        """Outline these classes."""
        self._cells.selected = frozenset(labels)
        if len(labels) == 1 and (label := min(labels)) in self.shown.labels:
            self.scrollTo(self._cells.index(self.rowAt(0), self.shown.labels.index(label)))
        for view in (self, self._top):
            if viewport := view.viewport():
                viewport.update()

    def sizeHint(self) -> QSize:
        """The size at which nothing scrolls."""
        line, shown = self._line, self.shown
        width = self._left.sizeHint().width() + line * len(shown.labels)
        return QSize(width + line, self._top.sizeHint().height() + line * (len(shown.channels) + 1))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._lay_out()

    @property
    def _line(self) -> int:
        return self._left.fontMetrics().height()

    def _lay_out(self) -> None:
        for header in (self._top, self._left):
            header.ensurePolished()
            header.fit_names()
        free = (
            self.width() - self._left.sizeHint().width(),
            self.height() - self._top.sizeHint().height(),
        )
        for header, room in zip((self._top, self._left), free, strict=True):
            share = (room - self._line) // max(1, len(header.names))
            header.setDefaultSectionSize(min(max(share, self._line), _WIDEST_CELL))
        self.updateGeometries()

    def _choose(self, column: int) -> None:
        label, keys = self.shown.labels[column], Qt.KeyboardModifier
        adds = QApplication.keyboardModifiers() & (keys.ControlModifier | keys.ShiftModifier)
        self.chosen.emit(sorted(self._cells.selected ^ {label}) if adds else [label])
