"""What the dock compiles and computes ahead, while the user chooses."""

import numpy as np
from gui.driving import (
    click,
    run,
    run_script,
    stripes,
    wait_until,
)
from numba.core.event import trigger_event

import napari_clusterseg as cs
from napari_clusterseg.gui.runs.warm_up import WarmUp
from napari_clusterseg.refine.learner import EmbeddedImages


def test_the_dock_compiles_while_the_user_chooses(viewer, open_dock, warm_ups, monkeypatch):
    monkeypatch.setattr(WarmUp, "start", warm_ups)
    monkeypatch.setattr(WarmUp, "_compiled", set())
    viewer.add_image(stripes())
    dock = open_dock("Segment")
    assert not dock.busy
    wait_until(lambda: not dock.warm_up.is_pending, 300)
    assert {name for name, _ in WarmUp._compiled} == {cs.KMeans, "gallery", "brush"}


def test_work_done_ahead_waits_while_the_user_does(viewer, open_dock, warm_ups, monkeypatch, gate):
    viewer.add_image(stripes())
    dock = open_dock()
    monkeypatch.setattr(WarmUp, "start", warm_ups)
    monkeypatch.setattr(WarmUp, "_compiled", set())
    dock.show_page("Correct")
    assert dock.controller.runner.is_running("warm")
    dock.run()
    gate.reached()
    assert not dock.controller.runner.is_running("warm")
    gate.open()
    wait_until(lambda: not dock.warm_up.is_pending, 300)
    assert {name for name, _ in WarmUp._compiled} == {cs.KMeans, "brush"}


def test_the_brush_has_its_features_before_the_first_stroke(
    viewer, open_dock, warm_ups, monkeypatch
):
    viewer.add_image(stripes())
    dock = open_dock()
    run(dock)
    monkeypatch.setattr(WarmUp, "start", warm_ups)
    click(dock.correct.paint)
    wait_until(lambda: not dock.warm_up.is_pending, 300)
    with monkeypatch.context() as patch:
        patch.delattr(EmbeddedImages, "of")
        dock.brush.layer.paint((10, 22), 1)
        dock.wait()
    assert dock.result.examples
    assert np.array_equal(dock.result.labels, run_script(dock)["result"].labels)


def test_the_bar_says_when_kernels_are_compiled(viewer, open_dock, gate):
    viewer.add_image(stripes())
    dock = open_dock()
    dock.run()
    gate.reached()
    wait_until(lambda: dock.status.bar.format().startswith("Waiting"))
    with trigger_event("numba:compile"):
        wait_until(lambda: dock.status.bar.format().startswith("First use: compiling"))
    wait_until(lambda: dock.status.bar.format().startswith("Waiting"))
