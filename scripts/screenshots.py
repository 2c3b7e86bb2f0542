"""Make the manual's pictures of the dock, from bundled and generated images.

Usage: python scripts/screenshots.py [NAME ...]     (without a screen, under `xvfb-run -a`)
"""

import sys
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QFont, QImage, QPainter
from qtpy.QtWidgets import QApplication

import napari_clusterseg as cs
from napari_clusterseg.gui import ClusterDock
from napari_clusterseg.gui.demo import save_window

FOLDER = Path(__file__).parents[1] / "docs" / "images"

# For each class of the tissue sample, the two ends of each stroke, as (row, column).
TISSUE_STROKES = {
    "glands": [((255, 70), (390, 130)), ((345, 305), (450, 340)), ((30, 140), (70, 170))],
    "stroma": [((285, 190), (270, 300)), ((330, 450), (430, 440))],
    "lumen": [((95, 318), (170, 365))],
}


def open_dock(viewer: napari.Viewer, sample: str, title: str = "Segment") -> ClusterDock:
    viewer.open_sample("napari-clusterseg", sample)
    dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[1]
    idle(dock)
    viewer.reset_view()
    return dock


def idle(dock: ClusterDock) -> None:
    dock.wait()
    while any(map(dock.controller.runner.is_running, ("describe", "hover"))):
        QApplication.processEvents()
    for _ in range(5):
        QApplication.processEvents()


def look(dock: ClusterDock, n_classes: int) -> None:
    dock.look.count.setValue(n_classes)  # 1 is "any".
    dock.look.suggest()
    idle(dock)


def pick(dock: ClusterDock, index: int) -> None:
    dock.look.gallery.setCurrentRow(index)
    dock.look.gallery.picked.emit(index)
    idle(dock)


def name_classes(dock: ClusterDock, names: tuple[str, ...]) -> None:
    table = dock.classes.table.classes
    for row, name in enumerate(names):
        table.setData(table.index(row, 0), name)
    idle(dock)


def scroll_to_end(dock: ClusterDock, short_by: int = 0) -> None:
    idle(dock)
    bar = dock.tabs.currentWidget().verticalScrollBar()
    bar.setValue(bar.maximum() - short_by)


def overview(viewer: napari.Viewer) -> None:
    dock = open_dock(viewer, "tissue")
    look(dock, 2)
    pick(dock, 0)


def gallery(viewer: napari.Viewer) -> None:
    dock = open_dock(viewer, "coffee")
    look(dock, 4)
    dock.look.gallery.setCurrentRow(1)
    dock.look.gallery.hovered.emit(1)
    idle(dock)


def dab_on_tissue(dock: ClusterDock) -> None:
    dock.show_page("Correct")
    dock.brush.use("paint")
    for label, strokes in enumerate(TISSUE_STROKES.values(), 1):
        if label > dock.result.n_clusters:
            dock.correct.new_class.click()
            idle(dock)
        dock.controller.select([label])
        layer = dock.brush.layer
        layer.brush_size = 9
        for start, end in strokes:
            with layer.block_history():
                for point in np.linspace(start, end, 60):
                    layer.paint(point, label)
            idle(dock)
    name_classes(dock, tuple(TISSUE_STROKES))


def correct(viewer: napari.Viewer) -> None:
    dock = open_dock(viewer, "tissue")
    look(dock, 1)
    pick(dock, 0)
    dab_on_tissue(dock)


def choose_k(viewer: napari.Viewer) -> None:
    viewer.window.resize(1366, 940)
    dock = open_dock(viewer, "scene", "K-means")
    dock.tune.choose_k.high.setValue(9)
    dock.tune.choose_k.sweep()
    dock.wait()
    dock.tune.choose_k.chart.clicked.emit(4)
    scroll_to_end(dock, 55)


def preference(viewer: napari.Viewer) -> None:
    dock = open_dock(viewer, "coffee", "Affinity propagation")
    dock.tune.method.controls["preference"].slider.setValue(-10)
    idle(dock)
    viewer.layers["coffee Affinity propagation"].visible = False
    viewer.layers["coffee Affinity propagation recoloured"].visible = True


def classes(viewer: napari.Viewer) -> None:
    viewer.theme = "light"
    dock = open_dock(viewer, "stack", "Gaussian mixture")
    dock.method = cs.GaussianMixture(n_clusters=3)
    dock.run()
    idle(dock)
    name_classes(dock, ("medium", "cytoplasm", "nuclei"))
    dock.show_page("Correct")
    dock.controller.select([2, 3])


def converge(viewer: napari.Viewer) -> None:
    dock = open_dock(viewer, "blobs", "K-means")
    dock.method, dock.features = cs.KMeans(init="random"), cs.Features(position=1)
    dock.image.mask_choice.setCurrentText("blobs foreground")
    dock.tune.advanced.expand(animate=False)
    dock.tune.report.iterations.setChecked(True)
    dock.run()
    scroll_to_end(dock)
    viewer.dims.set_current_step(0, 1)


def look_pick_correct(viewer: napari.Viewer) -> QImage:
    """The three steps side by side: the gallery, the picked map, and that map after a few dabs."""

    def canvas() -> QImage:
        idle(dock)
        pixels = np.ascontiguousarray(viewer.export_figure(scale_factor=1, flash=False))
        height, width, _ = pixels.shape
        return QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).copy()

    dock = open_dock(viewer, "tissue")
    look(dock, 1)
    pick(dock, 0)
    thumbnails = dock.look.gallery
    shown = thumbnails.visualItemRect(thumbnails.item(thumbnails.count() - 1)).bottom()
    panels = {
        "1  Look at several": thumbnails.grab(QRect(0, 0, thumbnails.width(), shown)).toImage()
    }
    panels["2  Pick the closest"] = canvas()
    dab_on_tissue(dock)
    panels["3  Correct with a brush"] = canvas()

    height, gap, top = shown, 14, 44
    smooth = Qt.TransformationMode.SmoothTransformation
    panels = {title: image.scaledToHeight(height, smooth) for title, image in panels.items()}
    width = sum(image.width() + gap for image in panels.values()) + gap
    sheet = QImage(width, top + height + gap, QImage.Format.Format_RGB32)
    sheet.fill(dock.grab().toImage().pixelColor(1, 1))
    painter, left = QPainter(sheet), gap
    painter.setFont(QFont(painter.font().family(), 14, QFont.Weight.Bold))
    painter.setPen(QColor("white"))
    for title, image in panels.items():
        painter.drawText(left, top - 14, title)
        painter.drawImage(left, top, image)
        left += image.width() + gap
    painter.end()
    return sheet


PICTURES: dict[str, Callable[[napari.Viewer], QImage | None]] = {
    "look-pick-correct": look_pick_correct,
    "dock": overview,
    "gallery": gallery,
    "correct": correct,
    "choose-k": choose_k,
    "preference": preference,
    "classes": classes,
    "converge": converge,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        viewer = napari.Viewer(title="ClusterSeg")
        viewer.theme = "dark"
        viewer.window.resize(1366, 768)
        if picture := PICTURES[name](viewer):
            picture.save(str(FOLDER / f"{name}.png"))
        else:
            save_window(viewer, FOLDER / f"{name}.png")
        viewer.close()
