"""The few layouts that the dock is made of."""

from collections.abc import Sequence
from html import escape

from qtpy.QtCore import QEvent, QObject, QSignalBlocker, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

_LABEL_WIDTH = 108
_SPACING = 4


class Column(QWidget):
    """Widgets one above another."""

    def __init__(self, *widgets: QWidget) -> None:
        super().__init__()
        self.box = QVBoxLayout(self)
        self.box.setContentsMargins(0, 0, 0, 0)
        self.box.setSpacing(_SPACING)
        self.add(*widgets)

    def add(self, *widgets: QWidget) -> None:
        """Put more widgets below."""
        for widget in widgets:
            self.box.addWidget(widget)


class Row(QWidget):
    """Widgets side by side."""

    def __init__(self, *widgets: QWidget) -> None:
        super().__init__()
        self.box = QHBoxLayout(self)
        self.box.setContentsMargins(0, 0, 0, 0)
        self.box.setSpacing(_SPACING)
        for widget in widgets:
            self.box.addWidget(widget)


class Fields(QWidget):
    """Labelled controls, which line up with those of every other `Fields`."""

    def __init__(self) -> None:
        super().__init__()
        self.form = QFormLayout(self)
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setSpacing(_SPACING)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, title: str, control: QWidget, tooltip: str) -> None:
        """Add a row. A long text in the control is cut, and never widens the dock."""
        label = QLabel(title)
        label.setFixedWidth(_LABEL_WIDTH)
        label.setWordWrap(True)
        for widget in (label, control):
            widget.setToolTip(rich_text(tooltip))
        control.setSizePolicy(QSizePolicy.Policy.Ignored, control.sizePolicy().verticalPolicy())
        for widget in (control, *control.findChildren(QWidget)):
            if widget.focusPolicy() == Qt.FocusPolicy.WheelFocus or widget.inherits("QSlider"):
                widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                widget.installEventFilter(self)
        self.form.addRow(label, control)

    def show_row(self, control: QWidget, visible: bool) -> None:
        """Show or hide a control with its label."""
        self.form.setRowVisible(control, visible)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Let the wheel scroll the dock, and not change the setting that happens to be under it."""
        wheel = event is not None and event.type() == QEvent.Type.Wheel
        if event and wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


class Heading(QLabel):
    """The title of a group of controls."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.setStyleSheet("font-weight: bold; padding-top: 6px;")


class Page(QScrollArea):
    """One tab of the dock. It scrolls by itself, so that what is below it stays in view."""

    def __init__(self, content: Column) -> None:
        super().__init__()
        content.box.setContentsMargins(2, 6, 4, 4)
        content.box.addStretch()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)


class Note(QLabel):
    """A line of plain text that wraps, and takes no room while it is empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.setStyleSheet("font-size: 9pt;")
        self.setText(text)
        if not text:
            self.hide()

    def say(self, text: str) -> None:
        """Show `text`."""
        self.setText(text)
        self.setVisible(bool(text))


def rich_text(text: str) -> str:
    """Plain text in the form that Qt wraps in a tooltip."""
    return f"<qt>{escape(text)}</qt>"


def button(text: str, tooltip: str) -> QPushButton:
    """A push button with a tooltip that wraps."""
    widget = QPushButton(text)
    widget.setToolTip(rich_text(tooltip))
    return widget


class Offer(Row):
    """A remark with a button that acts on it. It takes no room while there is nothing to offer."""

    def __init__(self, action: str, tooltip: str) -> None:
        self.note, self.accept = Note(), button(action, tooltip)
        super().__init__(self.note, self.accept)
        self.box.setStretch(0, 1)
        self.hide()

    def say(self, text: str) -> None:
        """Show the offer with `text`, or hide it if that is empty."""
        self.note.say(text)
        self.setVisible(bool(text))


def number_box(low: int, high: int, value: int, suffix: str = "") -> QSpinBox:
    """A box for a whole number, which reports a typed one only when it is complete."""
    box = QSpinBox()
    box.setRange(low, high)
    box.setValue(value)
    box.setSuffix(suffix)
    box.setKeyboardTracking(False)
    box.setAlignment(Qt.AlignmentFlag.AlignCenter)
    box.setStyleSheet("min-width: 36px;")
    return box


def fill(combo: QComboBox, names: Sequence[str], current: int) -> None:
    """Replace a combo box's entries, without any signal."""
    with QSignalBlocker(combo):
        combo.clear()
        combo.addItems(names)
        combo.setCurrentIndex(current)


class Folding(QCollapsible):
    """superqt's collapsible section, with an arrow that follows napari's theme.

    superqt only shrinks folded widgets to no height. Here they are hidden too, so that they don't
    draw and the Tab key passes them by.
    """

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__(title, expandedIcon="▼", collapsedIcon="▶")
        self.setDuration(0)
        for layout in (self.layout(), self.content().layout()):
            assert layout is not None
            layout.setContentsMargins(0, 0, 0, 0)
        self.addWidget(Column(*widgets))
        self.content().hide()
        self.toggled.connect(self._show_content)

    def changeEvent(self, event: QEvent | None) -> None:
        super().changeEvent(event)
        if event and event.type() == QEvent.Type.PaletteChange:
            self.setExpandedIcon("▼")
            self.setCollapsedIcon("▶")

    def _show_content(self, is_expanded: bool) -> None:
        self.content().setVisible(is_expanded)


def untinted_icon(pixmap: QPixmap) -> QIcon:
    """An icon that keeps its colours in a selected row, where Qt would tint it."""
    icon = QIcon()
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        icon.addPixmap(pixmap, mode)
    return icon
