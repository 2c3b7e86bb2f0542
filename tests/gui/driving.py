"""Working the dock as a user does."""

import threading
import time

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

import napari_clusterseg as cs

LEFT = Qt.MouseButton.LeftButton


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    QApplication.processEvents()
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
        QApplication.processEvents()


def settle(dock):
    wait_until(lambda: not dock.busy and not dock.session.runner.is_running("describe"))


def wait_for_workers():
    wait_until(lambda: not any(t.name.startswith("clusterseg-dock") for t in threading.enumerate()))


def click(widget):
    QApplication.processEvents()
    assert widget.isVisible()
    assert widget.isEnabled()
    # Near the left edge, where a check box has its box.
    QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))


def run(dock):
    click(dock.status.run)
    settle(dock)
    return dock.result


def unfold(section):
    if not section.is_open:
        click(section.heading)
    QApplication.processEvents()


def type_into(widget, text):
    editor = widget.lineEdit() if hasattr(widget, "lineEdit") else widget
    editor.selectAll()
    QTest.keyClicks(widget, text)
    QTest.keyClick(widget, Qt.Key.Key_Return)


def _handle(slider, position):
    share = (position - slider.minimum()) / (slider.maximum() - slider.minimum())
    return QPoint(round(8 + share * (slider.width() - 16)), slider.height() // 2)


def grab(slider):
    QApplication.processEvents()
    QTest.mousePress(slider, LEFT, pos=_handle(slider, slider.value()))
    assert slider.isSliderDown()


def slide(slider, position):
    point = QPointF(_handle(slider, position))
    no_button, no_keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    move = QMouseEvent(QEvent.Type.MouseMove, point, point, no_button, LEFT, no_keys)
    QApplication.sendEvent(slider, move)


def release(slider):
    QTest.mouseRelease(slider, LEFT, pos=_handle(slider, slider.value()))


def drag(slider, *positions):
    grab(slider)
    for position in positions:
        slide(slider, position)
        QApplication.processEvents()
    release(slider)


def click_row(table, label):
    QApplication.processEvents()
    cell = table.visualRect(table.classes.index(label - 1, 1))
    QTest.mouseClick(table.viewport(), LEFT, pos=cell.center())


def rename_row(table, label, name):
    QApplication.processEvents()
    point = table.visualRect(table.classes.index(label - 1, 0)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=point)
    QTest.mouseDClick(table.viewport(), LEFT, pos=point)
    type_into(table.indexWidget(table.currentIndex()), name)
    QApplication.processEvents()


def click_chart(chart, x, y):
    chart.grab()
    view = chart.plot.getViewWidget()
    point = view.mapFromScene(chart.plot.vb.mapViewToScene(QPointF(x, y)))
    QTest.mouseClick(view.viewport(), LEFT, pos=point)


def stripes(shape=(40, 60), levels=(20, 90, 160, 230), seed=0):
    """Noisy upright stripes, one for each level."""
    truth = np.arange(shape[-1]) * len(levels) // shape[-1]
    noise = np.random.default_rng(seed).integers(-8, 9, shape)
    return (np.take(levels, truth) + noise).astype(np.uint8)


def names(viewer):
    return [layer.name for layer in viewer.layers]


class Gate:
    """Holds every fit at its start until opened, so that a test can act during a run."""

    def __init__(self, monkeypatch):
        self._open, self.entered, self.fits = threading.Event(), threading.Event(), 0
        fit = cs.Study.fit

        def held_fit(study, method, progress=None):
            if threading.current_thread().name.endswith("run"):
                self.entered.set()
                while not self._open.wait(0.002):
                    progress("Waiting", 0.5)
                self.fits += 1
            return fit(study, method, progress=progress)

        monkeypatch.setattr(cs.Study, "fit", held_fit)

    def reached(self):
        wait_until(self.entered.is_set)

    def open(self):
        self._open.set()

    def close(self):
        self._open.clear()
        self.entered.clear()
