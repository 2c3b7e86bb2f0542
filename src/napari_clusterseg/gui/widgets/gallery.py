"""A grid of thumbnails that tells which one the mouse is over."""

import numpy as np
from qtpy.QtCore import QEvent, QSize, Qt, Signal
from qtpy.QtGui import QImage, QKeyEvent, QPainter, QPixmap, QResizeEvent
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem, QSizePolicy

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.widgets.layout import rich_text, untinted_icon

_COLUMNS = 4
_TITLE_HEIGHT = 54
_SIDE = 256


class Gallery(QListWidget):
    """Thumbnails with titles, in four columns.

    `hovered` carries the index of the thumbnail under the mouse, or -1. `picked` carries that of
    one that was clicked or chosen with the keyboard.
    """

    hovered = Signal(int)
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setWordWrap(True)
        self.setMouseTracking(True)
        self.setStyleSheet("QListWidget { font-size: 8pt; background: transparent; }")
        self.itemEntered.connect(self._on_entered)
        self.viewportEntered.connect(self._on_left)
        self.itemClicked.connect(self._on_picked)

    def add(self, title: str, tooltip: str, picture: Array) -> None:
        """Add a thumbnail from a `(rows, columns, 3)` array of bytes."""
        height, width, _ = picture.shape
        data = np.ascontiguousarray(picture).tobytes()
        image = QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888)
        item = QListWidgetItem(untinted_icon(QPixmap.fromImage(_square(image))), title)
        item.setTextAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        item.setSizeHint(self.gridSize())
        item.setToolTip(rich_text(tooltip))
        self.addItem(item)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """Have the thumbnails grow with the dock."""
        super().resizeEvent(event)
        bar = self.verticalScrollBar()
        width = (self.width() - (bar.sizeHint().width() if bar else 0) - 4) // _COLUMNS
        self.setIconSize(QSize(width - 6, width - 6))
        self.setGridSize(QSize(width, width + _TITLE_HEIGHT))
        for row in range(self.count()):
            if item := self.item(row):
                item.setSizeHint(self.gridSize())

    def leaveEvent(self, event: QEvent | None) -> None:
        super().leaveEvent(event)
        self._on_left()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Space) and self.currentItem():
            self.picked.emit(self.currentRow())
        else:
            super().keyPressEvent(event)

    def _on_entered(self, item: QListWidgetItem) -> None:
        self.hovered.emit(self.row(item))

    def _on_left(self) -> None:
        self.hovered.emit(-1)

    def _on_picked(self, item: QListWidgetItem) -> None:
        self.picked.emit(self.row(item))


def _square(image: QImage) -> QImage:
    """The image at the full size of a square, in its middle."""
    mode = Qt.TransformationMode.SmoothTransformation
    scaled = image.scaled(_SIDE, _SIDE, Qt.AspectRatioMode.KeepAspectRatio, mode)
    square = QImage(_SIDE, _SIDE, QImage.Format.Format_ARGB32)
    square.fill(0)
    painter = QPainter(square)
    painter.drawImage((_SIDE - scaled.width()) // 2, (_SIDE - scaled.height()) // 2, scaled)
    painter.end()
    return square
