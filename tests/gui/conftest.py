import gc
import os
import sys

import napari
import napari.settings
import pytest
from gui.driving import Gate, settle
from napari.utils.notifications import notification_manager
from qtpy.QtWidgets import QFileDialog

from napari_clusterseg.gui import ClusterDock


@pytest.fixture(scope="session")
def screen():
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        pytest.skip("needs a screen: run the tests under xvfb-run")


@pytest.fixture(scope="session")
def window(screen, qapp):
    """One real napari window for all the tests, as each takes a second to open."""
    with pytest.MonkeyPatch.context() as patch:
        # The user's own preferences are neither read nor written.
        patch.setattr(
            napari.settings, "_SETTINGS", napari.settings.NapariSettings(config_path=None)
        )
        viewer = napari.Viewer(show_welcome_screen=False)
        viewer.window.resize(1300, 950)
        # napari collects garbage whenever a layer is removed, which this makes quick.
        gc.freeze()
        yield viewer
        gc.unfreeze()
        viewer.close()


@pytest.fixture
def viewer(window, qtbot):
    yield window
    window.layers.clear()
    for dock in list(window.window.dock_widgets.values()):
        if isinstance(dock, ClusterDock):
            window.window.remove_dock_widget(dock)
    window.dims.ndisplay, window.theme = 2, "dark"


@pytest.fixture(autouse=True)
def messages(monkeypatch):
    """The warnings and errors that were shown, as (severity, text). A bug fails the test."""
    sent, bugs = [], []

    def record(notification):
        if str(notification.severity) != "info":
            sent.append((str(notification.severity), notification.message))
        if error := getattr(notification, "exception", None):
            bugs.append(error)

    monkeypatch.setattr(notification_manager, "dispatch", record)
    yield sent
    for bug in bugs:
        if "on purpose" not in str(bug):
            raise bug


@pytest.fixture
def open_dock(viewer):
    def open_(title="K-means"):
        dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[1]
        settle(dock)
        return dock

    return open_


@pytest.fixture
def answer(monkeypatch):
    """Makes the next file dialogs return a path. It returns the paths that they proposed."""

    def answer_(path):
        proposed = []

        def dialog(parent, title, start, filters):
            proposed.append(start)
            return str(path), filters.split(";;")[0]

        monkeypatch.setattr(QFileDialog, "getSaveFileName", dialog)
        monkeypatch.setattr(QFileDialog, "getOpenFileName", dialog)
        return proposed

    return answer_


@pytest.fixture
def gate(monkeypatch):
    gate = Gate(monkeypatch)
    yield gate
    gate.open()
