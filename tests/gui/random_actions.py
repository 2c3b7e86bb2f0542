"""Random dock actions in a process of their own: `python -m gui.random_actions COUNT`.

It prints what the process held after the first fifth of them, and at the end.
"""

import gc
import json
import random
import sys
import threading
import time

import napari
import numpy as np
import psutil
from gui.driving import drag, settle, stripes, wait_for_workers, wait_until
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_clusterseg.gui import ClusterDock
from napari_clusterseg.gui.layers.outputs import is_painted, output_of

TITLES = ["K-means", "Affinity propagation", "Fuzzy c-means"]


class User:
    def __init__(self, viewer, seed):
        self.viewer, self.random, self.docks = viewer, random.Random(seed), {}

    def dock(self):
        title = self.random.choice(TITLES)
        if title not in self.docks:
            self.docks[title] = self.viewer.window.add_plugin_dock_widget(
                "napari-clusterseg", title
            )[1]
        self.docks[title].parent().raise_()
        return self.docks[title]

    def run(self):
        self.dock().status.run.click()

    def cancel(self):
        self.dock().cancel()

    def drag(self):
        dock = self.dock()
        dock.status.live.setChecked(True)
        slider = dock.settings.slider
        drag(slider, *(self.random.randint(slider.minimum(), slider.maximum()) for _ in range(3)))

    def sweep(self):
        dock = self.dock()
        if not dock.choose_k.isHidden():
            dock.choose_k.sweep()

    def merge(self):
        classes = self.dock().classes
        classes.table.selectAll()
        classes.merge.click()

    def clean(self):
        self.dock().settings.cleanup.controls["majority"].widget.value = self.random.choice([1, 3])

    def wait(self):
        until = time.monotonic() + self.random.uniform(0, 0.1)
        wait_until(lambda: time.monotonic() > until)

    def delete(self):
        self.dock()
        if self.viewer.layers:
            self.viewer.layers.remove(self.random.choice(list(self.viewer.layers)))

    def add(self):
        self.dock()
        if len(self.viewer.layers) > 6:
            self.viewer.layers.clear()
        self.viewer.add_image(stripes((300, 400), seed=self.random.randrange(99)))

    def close(self):
        if self.docks:
            self.viewer.window.remove_dock_widget(
                self.docks.pop(self.random.choice(list(self.docks)))
            )

    def act(self, count):
        actions = [self.run, self.drag, self.wait, self.cancel, self.delete, self.add]
        actions += [self.sweep, self.merge, self.clean, self.close]
        for action in self.random.choices(actions, [5, 3, 6, 2, 2, 2, 1, 1, 1, 1], k=count):
            action()
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.check()

    def check(self):
        """A result has at most one layer in each role, and the dock's shows the dock's result."""
        owned = {
            layer: output
            for layer in self.viewer.layers
            if (output := output_of(layer)) and output.owner == layer.unique_id
        }
        assert len({(output.group, output.picture.role) for output in owned.values()}) == len(owned)
        for dock in self.docks.values():
            shown = dock.session.shown
            if shown and (layer := dock.session.outputs(shown).find("labels")) is not None:
                assert not is_painted(layer)
                assert np.array_equal(layer.data, dock.result.labels)

    def holdings(self):
        """What is left once every dock is closed and every layer is gone."""
        for dock in self.docks.values():
            settle(dock)
        dock = None
        self.check()
        self.dock()
        self.viewer.layers.clear()
        while self.docks:
            self.close()
        wait_for_workers()
        for _ in range(3):
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            gc.collect()
        return {
            "megabytes": psutil.Process().memory_info().rss / 2**20,
            "threads": threading.active_count(),
            "docks": sum(ClusterDock in type(each).__mro__ for each in gc.get_objects()),
            "widgets": len(QApplication.allWidgets()),
        }


def main(count):
    bugs = []
    sys.excepthook = lambda kind, error, trace: bugs.append(error)
    notification_manager.dispatch = lambda note: bugs.extend(
        [note.exception] if hasattr(note, "exception") else []
    )
    viewer = napari.Viewer()
    # napari collects garbage whenever a layer is removed, which this makes quick.
    gc.freeze()
    user = User(viewer, seed=0)
    user.add()
    for title in TITLES:
        dock = user.docks[title] = viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[
            1
        ]
        dock.run()
        settle(dock)
    del dock
    user.act(count // 5)
    early = user.holdings()
    user.act(count - count // 5)
    print(json.dumps({"early": early, "late": user.holdings()}))
    viewer.close()
    if bugs:
        raise bugs[0]


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    finally:
        sys.excepthook = sys.__excepthook__
