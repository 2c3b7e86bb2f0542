"""Working the dock as a user does."""

import threading
import time

import numpy as np
import pandas as pd
import rasterio
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

import napari_clusterseg as cs
from napari_clusterseg import io
from napari_clusterseg.errors import muted
from napari_clusterseg.gui.widgets.layout import Folding, Page
from napari_clusterseg.gui.wording import axes_title

OURS = "napari-clusterseg"
LEFT = Qt.MouseButton.LeftButton


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    QApplication.processEvents()
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
        QApplication.processEvents()


def settle(dock):
    wait_until(lambda: not dock.busy and not dock.controller.runner.is_running("describe"))


def wait_for_workers():
    wait_until(lambda: not any(t.name.startswith("clusterseg-dock") for t in threading.enumerate()))


def reveal(widget):
    """Turn to the page that holds the widget, and unfold it."""
    parent = widget
    while (parent := parent.parentWidget()) is not None:
        if isinstance(parent, Folding):
            parent.expand(animate=False)
        elif isinstance(parent, Page):
            parent.parentWidget().parentWidget().setCurrentWidget(parent)
    QApplication.processEvents()


def click(widget):
    reveal(widget)
    assert widget.isVisible()
    assert widget.isEnabled()
    # Near the left edge, where a check box has its box.
    QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))


def run(dock):
    click(dock.status.run)
    settle(dock)
    return dock.result


def slider_of(dock):
    form = dock.tune.method
    return form.controls[form.kind.count_setting].slider


def choose_axes(dock, axes):
    dock.image.axes.setCurrentText(axes_title(axes))
    assert dock.chooser.options.axes == axes


def labels_layer(dock):
    return dock.controller.layers.outputs(dock.controller.shown).labels


def cells(table):
    """The text of the class table, by column."""
    model, text = table.classes, Qt.ItemDataRole.DisplayRole
    return {
        model.headerData(column, Qt.Orientation.Horizontal, text): [
            model.data(model.index(row, column), text) for row in range(model.rowCount())
        ]
        for column in range(model.columnCount())
    }


def run_script(dock):
    """The variables that the copied Python leaves."""
    variables = {"viewer": dock.controller.viewer}
    with muted():
        exec(dock.script(), variables)
    return variables


def assert_all_agree(dock, folder):
    """The layer, the table, the exported labels and table, and the copied script."""
    dock.export(folder / "agree.tif")
    dock.export(folder / "agree.csv", "table")
    settle(dock)
    layer, rows = labels_layer(dock), dock.classes.table.classes.rows
    counts = np.bincount(layer.data.ravel(), minlength=rows[-1].label + 1)
    pixels, titles = [counts[row.label] for row in rows], [row.name for row in rows]
    assert sum(pixels) == np.count_nonzero(layer.data)
    assert cells(dock.classes.table)["Pixels"] == [f"{n:,}" for n in pixels]
    assert [layer.features["name"][row.label] for row in rows] == titles
    saved = io.read_result(folder / "agree.tif")
    assert np.array_equal(saved.levels[0].data, layer.data)
    assert [saved.names[row.label - 1] for row in rows] == titles
    exported = pd.read_csv(folder / "agree.csv")
    assert (exported["pixels"].tolist(), exported["name"].tolist()) == (pixels, titles)
    variables = run_script(dock)
    assert np.array_equal(variables["result"].labels, layer.data)
    assert variables["model"].names == dock.result.names
    for row in rows:
        assert variables["model"].colors[row.label - 1] == row.color
        assert np.allclose(layer.get_color(row.label)[:3], transform_color(row.color)[0, :3])


def type_into(widget, text):
    editor = widget.lineEdit() if hasattr(widget, "lineEdit") else widget
    editor.selectAll()
    QTest.keyClicks(widget, text)
    QTest.keyClick(widget, Qt.Key.Key_Return)


def _handle(slider, position):
    share = (position - slider.minimum()) / (slider.maximum() - slider.minimum())
    return QPoint(round(8 + share * (slider.width() - 16)), slider.height() // 2)


def grab(slider):
    reveal(slider)
    QTest.mousePress(slider, LEFT, pos=_handle(slider, slider.value()))
    assert slider.isSliderDown()


def slide(slider, position):
    point = QPointF(_handle(slider, position))
    no_button, no_keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    move = QMouseEvent(QEvent.Type.MouseMove, point, point, no_button, LEFT, no_keys)
    QApplication.sendEvent(slider, move)


def release(slider):
    QTest.mouseRelease(slider, LEFT, pos=_handle(slider, slider.value()))


def drag(slider, *positions, between=QApplication.processEvents):
    grab(slider)
    for position in positions:
        slide(slider, position)
        between()
    release(slider)


def drag_on_canvas(viewer, *points):
    """Press, move and release the mouse at these points of the world."""
    QApplication.processEvents()
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    middle = np.array([canvas.height(), canvas.width()]) / 2
    places = [
        QPointF(*(middle + camera.zoom * np.subtract(p, camera.center[-2:]))[::-1]) for p in points
    ]
    QTest.mousePress(canvas, LEFT, pos=places[0].toPoint())
    for place in places[1:]:
        none, keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(
            canvas, QMouseEvent(QEvent.Type.MouseMove, place, place, none, LEFT, keys)
        )
        QTest.qWait(30)
    QTest.mouseRelease(canvas, LEFT, pos=places[-1].toPoint())


def click_row(table, label):
    QApplication.processEvents()
    row = [each.label for each in table.classes.rows].index(label)
    cell = table.visualRect(table.classes.index(row, 0))
    QTest.mouseClick(table.viewport(), LEFT, pos=cell.center())


def dab(dock, label, *world):
    """Take the brush, choose a class, and dab at a point of the viewer's world."""
    if dock.brush.tool != "paint":
        click(dock.correct.paint)
    click_row(dock.classes.table, label)
    layer = dock.brush.layer
    layer.brush_size = 5
    layer.paint(layer.world_to_data(world), layer.selected_label)
    settle(dock)


def rename_row(table, label, name):
    QApplication.processEvents()
    point = table.visualRect(table.classes.index(label - 1, 0)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=point)
    QTest.mouseDClick(table.viewport(), LEFT, pos=point)
    type_into(table.indexWidget(table.currentIndex()), name)
    QApplication.processEvents()


def click_chart(chart, x, y):
    reveal(chart)
    chart.grab()
    view = chart.plot.getViewWidget()
    point = view.mapFromScene(chart.plot.vb.mapViewToScene(QPointF(x, y)))
    QTest.mouseClick(view.viewport(), LEFT, pos=point)


def stripes(shape=(40, 60), levels=(20, 90, 160, 230), seed=0):
    """Noisy upright stripes, one for each level."""
    truth = np.arange(shape[-1]) * len(levels) // shape[-1]
    noise = np.random.default_rng(seed).integers(-8, 9, shape)
    return (np.take(levels, truth) + noise).astype(np.uint8)


def write_map(path, values):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.001, 0, 10, 0, -0.001, 50)}
    with rasterio.open(path, "w", "GTiff", 60, 40, 1, dtype=values.dtype, **place) as out:
        out.write(values, 1)
    return path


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


def stripe_labels(labels):
    parts = np.array_split(np.asarray(labels), 4, axis=-1)
    return [int(np.bincount(part.ravel()).argmax()) for part in parts]


def has_learned(labels, label):
    """Whether the class has spread well beyond a dab in the second stripe, and only there."""
    first, second, _, _ = np.array_split(np.asarray(labels) == label, 4, axis=-1)
    return first.mean() < 0.05 and second.mean() > 0.25
