import gc
import os
import sys

import napari
import napari.settings
import pytest
from gui.driving import Gate, run, settle, stripes
from napari.components import ViewerModel
from napari.utils.notifications import notification_manager
from npe2 import PluginManager
from qtpy.QtWidgets import QFileDialog

from napari_clusterseg.gui import ClusterDock
from napari_clusterseg.gui.runs.warm_up import WarmUp
from napari_clusterseg.methods import METHODS


@pytest.fixture(scope="session")
def screen():
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        pytest.skip("needs a screen: run the tests under xvfb-run")


@pytest.fixture(scope="session", autouse=True)
def _own_settings():
    with pytest.MonkeyPatch.context() as patch:
        # The user's own preferences are neither read nor written.
        patch.setattr(
            napari.settings, "_SETTINGS", napari.settings.NapariSettings(config_path=None)
        )
        PluginManager.instance().discover()
        yield


@pytest.fixture(scope="session")
def _one_window(screen, qapp):
    viewer = napari.Viewer(show_welcome_screen=False)
    viewer.window.resize(1366, 700)
    # napari collects garbage whenever a layer is removed, which this makes quick.
    gc.freeze()
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def window(_one_window, qtbot):
    """A real napari window. All tests share it, as each takes a second to open."""
    yield _one_window
    _one_window.layers.clear()
    for dock in list(_one_window.window.dock_widgets.values()):
        if isinstance(dock, ClusterDock):
            _one_window.window.remove_dock_widget(dock)
    _one_window.dims.ndisplay, _one_window.theme = 2, "dark"


@pytest.fixture
def viewer(request):
    """The window for a test that asks for one, and else a viewer that draws nothing."""
    return request.getfixturevalue("window") if "window" in request.fixturenames else ViewerModel()


@pytest.fixture(autouse=True)
def warm_ups(monkeypatch):
    """Docks compile nothing ahead, which would only slow the tests. This is the real method."""
    start = WarmUp.start
    monkeypatch.setattr(WarmUp, "start", lambda *args, **keywords: None)
    return start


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
def open_dock(viewer, screen, qtbot):
    def open_(title="K-means"):
        if isinstance(viewer, napari.Viewer):
            dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[1]
        else:
            dock = ClusterDock(viewer, {kind.title: kind for kind in METHODS.values()}.get(title))
            qtbot.addWidget(dock)
            dock.show()
        settle(dock)
        return dock

    return open_


@pytest.fixture
def dock(viewer, open_dock):
    """A dock that has segmented the stripes."""
    viewer.add_image(stripes(), name="s")
    dock = open_dock()
    run(dock)
    return dock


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
