"""The few layouts that the dock is made of."""

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import (
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

_LABEL_WIDTH = 114
_SPACING = 4


class Column(QWidget):
    """Widgets one above another."""

    def __init__(self, *widgets: QWidget) -> None:
        super().__init__()
        self.box = QVBoxLayout(self)
        self.box.setContentsMargins(0, 0, 0, 0)
        self.box.setSpacing(_SPACING)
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
            # As rich text, which Qt wraps.
            widget.setToolTip(f"<qt>{tooltip}</qt>")
        control.setSizePolicy(QSizePolicy.Policy.Ignored, control.sizePolicy().verticalPolicy())
        for widget in (control, *control.findChildren(QWidget)):
            if widget.focusPolicy() == Qt.FocusPolicy.WheelFocus or widget.inherits("QSlider"):
                widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                widget.installEventFilter(self)
        self.form.addRow(label, control)

    def show_row(self, control: QWidget, visible: bool) -> None:
        """Show or hide a control with its label."""
        for widget in (control, self.form.labelForField(control)):
            if widget is not None:
                widget.setVisible(visible)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Let the wheel scroll the dock, and not change the setting that happens to be under it."""
        wheel = event is not None and event.type() == QEvent.Type.Wheel
        if event and wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


class Section(Column):
    """A heading that folds its content away."""

    toggled = Signal(bool)

    def __init__(self, title: str, *widgets: QWidget) -> None:
        self.heading, self.content = QPushButton(), Column(*widgets)
        super().__init__(self.heading, self.content)
        self.title = title
        self.heading.setStyleSheet("text-align: left; background: transparent; padding: 3px 0;")
        self.heading.clicked.connect(self._toggle)
        self.set_open(False)

    @property
    def is_open(self) -> bool:
        """Whether the content is unfolded."""
        return not self.content.isHidden()

    def set_open(self, is_open: bool) -> None:
        """Unfold or fold the content."""
        self.content.setVisible(is_open)
        self.heading.setText(f"{'▾' if is_open else '▸'}  {self.title}")

    def _toggle(self) -> None:
        self.set_open(not self.is_open)
        self.toggled.emit(self.is_open)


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


def button(text: str, tooltip: str) -> QPushButton:
    """A push button with a tooltip that wraps."""
    widget = QPushButton(text)
    widget.setToolTip(f"<qt>{tooltip}</qt>")
    return widget
