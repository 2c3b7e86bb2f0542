"""Strokes, class edits, Undo, and coming back to a saved result."""

import threading

import dask.array as da
import numpy as np
import pytest
import tifffile
from gui.driving import (
    assert_all_agree,
    cells,
    click,
    click_row,
    dab,
    drag,
    drag_on_canvas,
    has_learned,
    labels_layer,
    names,
    rename_row,
    run,
    settle,
    slider_of,
    stripe_labels,
    stripes,
    type_into,
    wait_until,
)
from gui.random_actions import Editor
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_clusterseg as cs
from napari_clusterseg.gui.layers import stroke_window
from napari_clusterseg.gui.runs import rendering


@pytest.fixture
def dock(viewer, open_dock):
    """Three classes on four stripes, so that one class holds two of them."""
    viewer.add_image(stripes(levels=(20, 60, 160, 230)), name="s")
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=3)
    run(dock)
    return dock


def test_a_stroke_with_the_mouse_teaches_and_the_keys_undo_it(window, dock, tmp_path):
    click(dock.correct.paint)
    click_row(dock.classes.table, 2)
    drag_on_canvas(window, (10, 22), (25, 23))
    settle(dock)
    assert has_learned(labels_layer(dock).data, 2)
    assert dock.brush.tool == "paint"
    assert labels_layer(dock).get_color(1)[3] == 1
    assert np.array_equal(dock.result.examples.dense(), dock.brush.layer.data)
    assert_all_agree(dock, tmp_path)
    QTest.keyClick(dock.window().centralWidget(), Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    settle(dock)
    assert stripe_labels(labels_layer(dock).data) == [1, 1, 2, 3]
    assert not dock.brush.layer.data.any()


def test_erasing_the_strokes_brings_the_clustering_back(dock):
    before = dock.result.labels
    dock.correct.cleanup.controls["min_size"].box.setValue(2)
    dab(dock, 2, 20, 22)
    assert np.array_equal(
        dock.result.labels,
        cs.segment(dock.result.image, dock.method)
        .clean(min_size=2)
        .refine(dock.brush.layer.data)
        .labels,
    )
    click(dock.correct.erase)
    assert (dock.brush.tool, dock.correct.paint.isChecked()) == ("erase", False)
    dock.brush.layer.brush_size = 15
    dock.brush.layer.paint((20, 22), 0)
    settle(dock)
    assert np.array_equal(labels_layer(dock).data, before)
    assert dock.result.model.cleanup.min_size == 2


def test_a_new_class_is_painted_and_its_strokes_follow_a_merge(dock, tmp_path):
    click(dock.correct.new_class)
    settle(dock)
    assert (dock.brush.tool, dock.brush.layer.selected_label) == ("paint", 4)
    dab(dock, 4, 20, 22)
    assert has_learned(dock.result.labels, 4)
    dock.show_page("Tune")
    assert dock.brush.tool is None
    dock.controller.select([2, 3])
    click(dock.classes.merge)
    assert_all_agree(dock, tmp_path)
    assert has_learned(dock.result.labels, 3)
    assert np.unique(dock.brush.layer.data).tolist() == [0, 3]


def test_touching_up_teaches_nothing(viewer, dock):
    click_row(dock.classes.table, 3)
    click(dock.correct.touch_up)
    layer = viewer.layers.selection.active
    assert (layer, str(layer.mode), layer.selected_label) == (labels_layer(dock), "paint", 3)
    layer.paint((20, 22), 3)
    settle(dock)
    assert stripe_labels(layer.data) == [1, 1, 2, 3]
    assert (layer.data[20, 22], dock.brush.tool) == (3, "touch up")


def test_a_stroke_on_excluded_pixels_is_refused_and_taken_back(dock, messages):
    dock.controller.select([3])
    click(dock.classes.discard)
    settle(dock)
    assert cells(dock.classes.table)["Share"] == ["66.7%", "33.3%"]
    mask = dock.controller.viewer.add_labels(np.tri(40, 60, dtype=np.uint8), name="m")
    dock.image.mask_choice.setCurrentText(mask.name)
    run(dock)
    dab(dock, 1, 5, 50)
    assert [severity for severity, _ in messages] == ["error"]
    assert not dock.brush.layer.data.any()
    assert dock.controller.history.undo_title == "the run"


@pytest.mark.parametrize("kind", ["pyramid", "lazy", "channel inside"])
def test_strokes_work_where_napari_cannot_paint(viewer, open_dock, monkeypatch, kind):
    monkeypatch.setattr(stroke_window, "WHOLE_UP_TO", 0)
    data, place = stripes((64, 128), levels=(20, 60, 160, 230)), {"translate": (100, 200)}
    if kind == "channel inside":
        viewer.add_image(
            np.stack([[data, data]] * 3), axis_labels=list("zcyx"), translate=(0, 0, 100, 200)
        )
    else:
        viewer.add_image(
            [data, data[::2, ::2]] if kind == "pyramid" else da.from_array(data, 64), **place
        )
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=3)
    run(dock)
    assert not dock.correct.touch_up.isEnabled()
    viewer.scene.camera.center, viewer.scene.camera.zoom = (132, 250), 30
    dab(dock, 2, *viewer.dims.point[:-2], 132, 248)
    assert dock.brush.layer.data.size < data.size / 4
    assert dock.result.examples.coordinates[:, -2:].mean(axis=0).tolist() == [32, 48]
    layer = labels_layer(dock)
    for level in layer.data if layer.multiscale else [layer.data]:
        assert has_learned(level, 2)
    viewer.scene.camera.center = (130, 255)
    corner = tuple(dock.brush.layer.translate)
    wait_until(lambda: tuple(dock.brush.layer.translate) != corner)
    assert dock.brush.layer.get_value((*viewer.dims.point[:-2], 132, 248), world=True) == 2


def test_after_a_stroke_the_view_comes_first(viewer, dock, monkeypatch):
    monkeypatch.setattr(rendering, "PREVIEW_ABOVE", 0)
    go, render = threading.Event(), rendering.render
    monkeypatch.setattr(rendering, "render", lambda *args: go.wait(60) and render(*args))
    viewer.scene.camera.center, viewer.scene.camera.zoom = (8, 22), 60
    click(dock.correct.paint)
    dock.brush.layer.brush_size = 3
    dock.brush.layer.paint((5, 22), 2)
    layer = labels_layer(dock)
    wait_until(lambda: layer.data[8, 22] == 2)
    early = layer.data.copy()
    assert (early[20:, :30] == 1).all()
    go.set()
    settle(dock)
    assert np.array_equal(layer.data[4:12, 17:28], early[4:12, 17:28])
    assert np.array_equal(layer.data, dock.result.labels)


def test_strokes_on_one_image_teach_all_that_share_the_model(viewer, open_dock):
    layers = [
        viewer.add_image(
            stripes(levels=(20, 60, 160, 230), seed=n), name=str(n), translate=(50 * n, 0)
        )
        for n in (0, 1)
    ]
    dock = open_dock()
    viewer.layers.selection = set(layers)
    dock.method = cs.KMeans(n_clusters=3)
    run(dock)
    dab(dock, 2, 70, 22)
    assert all(has_learned(viewer.layers[f"{n} K-means"].data, 2) for n in (0, 1))
    viewer.layers.selection.active = viewer.layers["0 K-means"]
    assert not dock.brush.layer.data.any()
    assert dock.brush.layer.name == "0 strokes"


def test_where_it_is_least_sure_is_a_layer_under_the_brush(viewer, dock):
    click(dock.correct.paint)
    click(dock.correct.doubt)
    settle(dock)
    assert np.array_equal(viewer.layers["s K-means least sure"].data, dock.result.uncertainty())
    assert (viewer.layers[-1], dock.brush.tool) == (dock.brush.layer, "paint")
    click(dock.correct.doubt)
    settle(dock)
    assert "s K-means least sure" not in names(viewer)


def test_split_group_recode_and_colour_and_undo_all_of_them(dock):
    def seen():
        settle(dock)
        return labels_layer(dock).data.tolist(), list(dock.classes.table.classes.rows)

    steps = [seen()]
    click_row(dock.classes.table, 1)
    click(dock.correct.split)
    steps.append(seen())
    assert stripe_labels(dock.result.labels) == [1, 4, 2, 3]
    dock.controller.select([4])
    dock.classes.give_number(7)
    steps.append(seen())
    assert stripe_labels(dock.result.labels) == [1, 7, 2, 3]
    dock.controller.select([7])
    dock.classes.give_color("#010203")
    steps.append(seen())
    assert dock.result.colors[6] == "#010203"
    click(dock.correct.group)
    steps.append(seen())
    assert stripe_labels(dock.result.labels) == [1, 1, 2, 2]
    for button, order in ((dock.status.undo, steps[-2::-1]), (dock.status.redo, steps[1:])):
        for step in order:
            click(button)
            assert seen() == step
        assert not button.isEnabled()


def test_undo_takes_back_a_run_and_a_whole_drag_with_their_settings(dock):
    dab(dock, 2, 20, 22)
    taught = dock.result.labels
    dock.status.live.blockSignals(True)
    dock.status.live.setChecked(True)
    dock.features = cs.Features(smoothing=1)
    slider = slider_of(dock)
    drag(slider, 8, 5, 6, between=lambda: settle(dock))
    settle(dock)
    assert (dock.result.n_clusters, dock.brush.layer.data.any()) == (6, False)
    dock.undo()
    settle(dock)
    assert np.array_equal(labels_layer(dock).data, taught)
    assert (dock.method.n_clusters, dock.features) == (3, cs.Features())
    assert dock.brush.layer.data.any()


def test_picking_a_label_selects_its_row(dock):
    labels_layer(dock).selected_label = 3
    assert {index.row() for index in dock.classes.table.selectedIndexes()} == {2}


def test_running_again_keeps_the_names_and_colours_of_the_same_classes(dock, tmp_path):
    rename_row(dock.classes.table, 3, "bright")
    settle(dock)
    color = dock.result.colors[2]
    dock.method = cs.KMeans(n_clusters=4)
    result = run(dock)
    assert (result.names[3], result.colors[3]) == ("bright", color)
    assert len(set(result.colors)) == len(set(result.names)) == 4
    assert_all_agree(dock, tmp_path)


def test_a_saved_result_is_taken_up_with_its_settings_strokes_and_mask(viewer, open_dock, tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", stripes(levels=(20, 60, 160, 230)))
    viewer.open(tmp_path / "s.tif")
    viewer.add_labels(np.tri(40, 60, 40, dtype=np.uint8), name="m")
    first = open_dock("Fuzzy c-means")
    first.method, first.features = cs.FuzzyCMeans(n_clusters=3), cs.Features(smoothing=0.5)
    first.image.mask_choice.setCurrentText("m")
    type_into(first.image.nodata, "20")
    run(first)
    dab(first, 2, 20, 22)
    rename_row(first.classes.table, 2, "middle")
    labels_layer(first).paint((35, 5), 3)
    first.export(tmp_path / "result.tif")
    settle(first)
    saved, strokes = labels_layer(first).data.copy(), first.brush.layer.data.copy()
    first.close()
    viewer.layers.clear()

    viewer.open(tmp_path / "s.tif")
    viewer.open(tmp_path / "result.tif", plugin="napari-clusterseg")
    dock = open_dock("Segment")
    click(dock.offers.saved.accept)
    settle(dock)
    assert np.array_equal(labels_layer(dock).data, saved)
    assert np.array_equal(dock.brush.layer.data, strokes)
    assert (dock.method, dock.features) == (
        cs.FuzzyCMeans(n_clusters=3),
        cs.Features(smoothing=0.5),
    )
    assert (dock.result.names[1], dock.offers.isVisible()) == ("middle", False)
    dab(dock, 3, 30, 37)
    assert_all_agree(dock, tmp_path)
    assert np.array_equal(run(dock).labels[:28] > 0, saved[:28] > 0)


def test_a_saved_result_of_a_crop_lies_on_its_part(viewer, open_dock, tmp_path):
    part = cs.Image(stripes()).crop({"Y": slice(10, 30), "X": slice(20, 60)})
    cs.segment(part, cs.KMeans(n_clusters=3)).save(tmp_path / "part.tif")
    viewer.add_image(stripes(), scale=(2, 2))
    dock = open_dock()
    dock.open_result(tmp_path / "part.tif")
    settle(dock)
    assert labels_layer(dock).extent.world.tolist() == [[20, 40], [58, 118]]
    assert_all_agree(dock, tmp_path)


@pytest.mark.parametrize("seed", [0, 1])
def test_after_each_random_edit_all_agree(dock, tmp_path, seed):
    editor = Editor(seed)
    actions = editor.edits()
    editor.suggest(dock)
    settle(dock)
    for action in editor.random.choices(list(actions), list(actions.values()), k=35):
        action(dock)
        if editor.random.random() < 0.25:
            # A second action, before the viewer has caught up with the first.
            editor.random.choice(list(actions))(dock)
        settle(dock)
        assert_all_agree(dock, tmp_path)


def test_drawn_shapes_are_not_taken_for_classes(viewer, dock, messages):
    viewer.add_shapes(np.array([[1, 1], [9, 9]]), shape_type="rectangle")
    click(dock.correct.known.learn)
    assert "which class" in messages[-1][1]


def test_the_last_stroke_can_be_erased_after_another_class_was_discarded(dock, messages):
    dab(dock, 3, 20, 52)
    dab(dock, 2, 20, 22)
    dock.controller.select([3])
    click(dock.classes.discard)
    settle(dock)
    dock.brush.layer.brush_size = 15
    dock.brush.layer.paint((20, 22), 0)
    settle(dock)
    assert not dock.brush.layer.data.any()
    assert (stripe_labels(dock.result.labels)[-1], messages) == (0, [])
