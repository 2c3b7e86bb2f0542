"""What the user does while the dock is still at work, and what stopping that work leaves."""

import threading

import numpy as np
import pytest
from gui.driving import (
    assert_all_agree,
    cells,
    click,
    click_row,
    labels_layer,
    rename_row,
    run,
    settle,
    stripes,
    wait_until,
)

import napari_clusterseg as cs
from napari_clusterseg.gui.runs.serial_queue import Job


@pytest.fixture
def held(monkeypatch):
    """The purposes whose jobs wait before they start, for as long as they are in this set."""
    purposes, run_job, pause = set(), Job.run, threading.Event()

    def run_when_free(job):
        while threading.current_thread().name.rpartition("-")[2] in purposes:
            pause.wait(0.002)
        run_job(job)

    monkeypatch.setattr(Job, "run", run_when_free)
    yield purposes
    purposes.clear()


def stroke(dock, label, *point):
    """Dab with the brush, and return without waiting for what it teaches."""
    dock.brush.layer.brush_size = 3
    dock.brush.layer.paint(point, label)
    dock.controller.take_in_painting()


def painted_labels(result):
    return sorted(set(result.examples.labels.tolist()))


def test_taking_the_brush_again_keeps_a_stroke_that_is_being_learned(dock, held, tmp_path):
    click(dock.correct.paint)
    held.add("edit")
    stroke(dock, 1, 10, 22)
    click(dock.correct.erase)
    click(dock.correct.paint)
    assert dock.brush.layer.data[10, 22] == 1
    stroke(dock, 4, 30, 37)
    held.clear()
    settle(dock)
    assert painted_labels(dock.result) == [1, 4]
    assert_all_agree(dock, tmp_path)


def test_a_stroke_on_one_image_keeps_that_on_another(viewer, open_dock, held):
    images = [viewer.add_image(stripes((40 + n, 60), seed=n)) for n in range(2)]
    viewer.layers.selection = images
    dock = open_dock()
    dock.chooser.set_options(as_channels=False)
    run(dock)
    held.add("edit")
    for image, label in zip(images, (1, 4), strict=True):
        viewer.layers.selection.active = image
        dock.brush.use("paint")
        stroke(dock, label, 10, 22)
    held.clear()
    settle(dock)
    assert [painted_labels(each.result) for each in dock.controller.rendered.shown] == [[1], [4]]


def test_known_places_do_not_wipe_out_a_later_stroke(viewer, dock, held, messages):
    places = np.zeros((40, 60), np.uint8)
    places[:3, :3] = 1
    dock.correct.known.reference.choose(viewer.add_labels(places))
    click(dock.correct.paint)
    held.add("task")
    click(dock.correct.known.learn)
    stroke(dock, 4, 30, 37)
    held.clear()
    settle(dock)
    assert 4 in painted_labels(dock.result)
    assert "Click again" in messages[-1][1]


def test_objects_are_not_counted_by_numbers_that_are_about_to_change(dock, held):
    click(dock.measure.switches["Objects"])
    click_row(dock.classes.table, 2)
    held.add("edit")
    click(dock.classes.discard)
    assert not dock.measure.objects.run.isEnabled()


def test_measuring_leaves_an_unfinished_edit_to_a_worker(dock, held, monkeypatch):
    threads, refine = [], cs.Segmentation.refine

    def recorded(*arguments, **keywords):
        threads.append(threading.current_thread())
        return refine(*arguments, **keywords)

    monkeypatch.setattr(cs.Segmentation, "refine", recorded)
    click(dock.correct.paint)
    held.add("edit")
    stroke(dock, 1, 10, 22)
    click(dock.measure.switches["Objects"])
    click(dock.measure.objects.run)
    dock.classes.extract.trigger()
    held.clear()
    settle(dock)
    assert threading.main_thread() not in threads
    assert dock.measure.objects.outcome.numbers[10, 22] > 0
    assert dock.controller.viewer.layers["s K-means mask"].data[10, 22] == 1


def test_one_measurement_does_not_drop_another(viewer, dock, held):
    dock.measure.compare.reference.choose(viewer.add_labels(dock.result.labels.copy()))
    click_row(dock.classes.table, 2)
    held.add("task")
    for tool in (dock.measure.objects, dock.measure.objects, dock.measure.compare):
        tool.measure()
    held.clear()
    settle(dock)
    assert dock.measure.compare.outcome.accuracy == 1
    assert sum(layer.name.startswith("s K-means objects") for layer in viewer.layers) == 1


@pytest.mark.parametrize("is_finished", [False, True])
def test_scores_go_when_another_reference_is_chosen(viewer, dock, is_finished):
    tool = dock.measure.compare
    first, second = (viewer.add_labels(dock.result.labels // n) for n in (1, 2))
    tool.reference.choose(first)
    tool.measure()
    if is_finished:
        settle(dock)
    tool.reference.choose(second)
    settle(dock)
    assert (tool.outcome, tool.summary.text(), tool.export.isEnabled()) == (None, "", False)


def test_a_scale_that_is_set_during_a_run_reaches_its_result(viewer, open_dock, gate, tmp_path):
    image = viewer.add_image(stripes(), name="s")
    dock = open_dock()
    dock.run()
    gate.reached()
    image.scale, image.units = (0.5, 0.5), "um"
    gate.open()
    settle(dock)
    assert labels_layer(dock).scale.tolist() == [0.5, 0.5]
    assert dock.result.table()["area"].sum() == 40 * 60 / 4
    assert_all_agree(dock, tmp_path)


def test_a_refused_name_leaves_the_table(dock, messages):
    before = cells(dock.classes.table)
    rename_row(dock.classes.table, 2, "x" * 400)
    settle(dock)
    assert "at most" in messages[-1][1]
    assert cells(dock.classes.table) == before


def test_a_cancelled_measurement_can_be_asked_for_again(dock, held):
    held.add("measure")
    dock.method = cs.KMeans(n_clusters=3)
    dock.run()
    wait_until(lambda: dock.result.n_clusters == 3)
    assert not dock.classes.measure.isVisible()
    dock.cancel()
    held.clear()
    click(dock.classes.measure)
    settle(dock)
    assert len(cells(dock.classes.table)["Pixels"]) == 3
    assert not dock.classes.measure.isVisible()


def test_a_cancelled_new_class_does_not_take_up_the_brush_later(dock, held):
    held.add("edit")
    click(dock.correct.new_class)
    dock.cancel()
    held.clear()
    rename_row(dock.classes.table, 1, "dark")
    settle(dock)
    assert (dock.brush.tool, dock.controller.selected) == (None, [])


def test_a_cancelled_undo_does_not_reset_the_form_later(dock, held):
    rename_row(dock.classes.table, 1, "dark")
    settle(dock)
    held.add("edit")
    dock.undo()
    dock.cancel()
    held.clear()
    dock.method = cs.KMeans(n_clusters=7)
    rename_row(dock.classes.table, 2, "grey")
    settle(dock)
    assert dock.method.n_clusters == 7


def test_the_histogram_waits_for_the_measurements_of_more_classes(dock):
    click(dock.measure.switches["Classes"])
    click_row(dock.classes.table, 2)
    dock.method = cs.KMeans(n_clusters=6)
    run(dock)
    assert len(dock.measure.classes.chart.plot.listDataItems()) == 6


def test_turning_from_the_second_of_two_images_to_a_lone_one(viewer, dock):
    pair = [viewer.add_image(stripes((41 + n, 60), seed=n)) for n in range(2)]
    viewer.layers.selection = pair
    dock.chooser.set_options(as_channels=False)
    run(dock)
    viewer.layers.selection.active = pair[1]
    assert dock.controller.focus == 1
    viewer.layers.selection.active = viewer.layers["s"]
    assert dock.result.labels.shape == (40, 60)


def test_classes_fade_only_in_the_result_that_the_table_describes(viewer, dock):
    first = labels_layer(dock)
    viewer.add_image(stripes(seed=1))
    click_row(dock.classes.table, 2)
    rename_row(dock.classes.table, 1, "dark")
    settle(dock)
    assert first.get_color(1)[3] < first.get_color(2)[3] == 1
    run(dock)
    assert labels_layer(dock) is not first
    assert first.get_color(1)[3] == 1


def test_a_class_from_the_picker_gives_a_script_that_runs(dock, tmp_path):
    layer = labels_layer(dock)
    layer.selected_label = layer.get_value((10, 22))
    click_row(dock.classes.table, 3)
    click(dock.classes.merge)
    settle(dock)
    assert dock.result.n_clusters == 3
    assert_all_agree(dock, tmp_path)
