"""Make the manual's pictures of the dock, from bundled and generated images.

Usage: python scripts/screenshots.py [FOLDER]     (without a screen, under `xvfb-run -a`)
"""

import sys
from collections.abc import Callable
from pathlib import Path

import napari

import napari_clusterseg as cs
from napari_clusterseg.gui import ClusterDock
from napari_clusterseg.gui.demo import save_window


def open_dock(viewer: napari.Viewer, sample: str, title: str) -> ClusterDock:
    viewer.open_sample("napari-clusterseg", sample)
    return viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[1]


def dock(viewer: napari.Viewer) -> None:
    panel = open_dock(viewer, "tissue", "K-means")
    panel.run()
    panel.wait()


def choose_k(viewer: napari.Viewer) -> None:
    panel = open_dock(viewer, "scene", "K-means")
    panel.choose_k.set_open(True)
    panel.choose_k.high.setValue(9)
    panel.choose_k.sweep()
    panel.wait()
    panel.choose_k.chart.clicked.emit(4)
    panel.wait()


def preference(viewer: napari.Viewer) -> None:
    panel = open_dock(viewer, "coffee", "Affinity propagation")
    panel.settings.slider.setValue(-10)
    panel.wait()
    viewer.layers["coffee Affinity propagation"].visible = False
    viewer.layers["coffee Affinity propagation recoloured"].visible = True


def classes(viewer: napari.Viewer) -> None:
    viewer.theme = "light"
    panel = open_dock(viewer, "stack", "Gaussian mixture")
    panel.method = cs.GaussianMixture(n_clusters=3)
    panel.run()
    panel.wait()
    names = panel.classes.table.classes
    for row, name in enumerate(("medium", "cytoplasm", "nuclei")):
        names.setData(names.index(row, 0), name)
    panel.classes.table.selectRow(1)
    panel.classes.table.selectRow(2)


def converge(viewer: napari.Viewer) -> None:
    panel = open_dock(viewer, "blobs", "K-means")
    panel.method, panel.features = cs.KMeans(init="random"), cs.Features(position=1)
    panel.source.mask_choice.setCurrentText("blobs foreground")
    panel.extras.set_open(True)
    panel.classes.set_open(False)
    panel.extras.iterations.setChecked(True)
    panel.run()
    panel.wait()
    viewer.dims.set_current_step(0, 1)


PICTURES: dict[str, Callable[[napari.Viewer], None]] = {
    "dock": dock,
    "choose-k": choose_k,
    "preference": preference,
    "classes": classes,
    "converge": converge,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images"
    for name, arrange in PICTURES.items():
        viewer = napari.Viewer(title="ClusterSeg")
        viewer.theme = "dark"
        viewer.window.resize(1360, 860)
        arrange(viewer)
        save_window(viewer, folder / f"{name}.png")
        viewer.close()
