"""Ways in which a dock could give a wrong number, or lose work, without a word."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from gui.driving import (
    assert_all_agree,
    cells,
    click,
    click_row,
    labels_layer,
    names,
    rename_row,
    run,
    run_script,
    settle,
    stripes,
    type_into,
)
from qtpy.QtCore import Qt

import napari_clusterseg as cs
from napari_clusterseg.gui import segment_layer
from napari_clusterseg.gui.runs import fitting, rendering


def merge(dock, *labels):
    dock.controller.select(labels)
    click(dock.classes.merge)


def discard(dock, *labels):
    dock.controller.select(labels)
    click(dock.classes.discard)


def split(dock, label):
    dock.controller.select([label])
    click(dock.correct.split)


AFTER_PAINTING = {
    "merge": (lambda dock: merge(dock, 1, 2), 3),
    "merge its class": (lambda dock: merge(dock, 2, 4), 2),
    "discard": (lambda dock: discard(dock, 1), 4),
    "split": (lambda dock: split(dock, 1), 4),
    "clean up": (lambda dock: dock.correct.cleanup.controls["min_size"].box.setValue(200), 4),
    "watch it converge": (lambda dock: click(dock.tune.report.iterations), 4),
    "rename": (lambda dock: rename_row(dock.classes.table, 1, "dark"), 4),
}


@pytest.mark.parametrize("how", ["brush", "script"])
@pytest.mark.parametrize("edit", AFTER_PAINTING)
def test_painting_survives_every_edit(dock, tmp_path, edit, how):
    layer, (act, label) = labels_layer(dock), AFTER_PAINTING[edit]
    if how == "brush":
        layer.paint((5, 5), 4)
    else:
        layer.data[3:8, 3:8] = 4
    act(dock)
    assert_all_agree(dock, tmp_path)
    assert labels_layer(dock) is layer
    assert (layer.data[4:7, 4:7] == label).all()


def test_painting_while_a_merge_is_on_its_way_is_merged_too(dock, tmp_path):
    dock.controller.select([1, 2])
    dock.classes.merge.click()
    labels_layer(dock).paint((5, 5), 4)
    assert_all_agree(dock, tmp_path)
    assert labels_layer(dock).data[5, 5] == labels_layer(dock).data[0, -1] == 3


@pytest.mark.parametrize("label", [5, 9])
def test_a_painted_label_above_k_is_a_class_that_can_be_named(dock, tmp_path, label):
    labels_layer(dock).paint((20, 20), label)
    settle(dock)
    table = dock.classes.table
    assert [row.label for row in table.classes.rows] == [1, 2, 3, 4, label]
    table.classes.setData(table.classes.index(4, 0), "scratch")
    assert_all_agree(dock, tmp_path)
    assert dock.painted_result.names[label - 1] == "scratch"
    assert dock.painted_result.table()["fraction"].sum() == pytest.approx(1)


@pytest.mark.parametrize("chosen_before", [False, True])
def test_renaming_a_class_does_not_change_what_is_chosen(dock, chosen_before):
    table = dock.classes.table
    if chosen_before:
        click_row(table, 1)
    rename_row(table, 1, "dark")
    settle(dock)
    click_row(table, 2)
    click_row(table, 3)
    chosen = [1, 2, 3] if chosen_before else [2, 3]
    assert sorted({index.row() + 1 for index in table.selectedIndexes()}) == chosen
    assert dock.classes.merge.text() == f"Merge {len(chosen)}"
    click(dock.classes.merge)
    settle(dock)
    assert dock.result.n_clusters == 5 - len(chosen)
    assert dock.result.names[0] == "dark"


def test_a_renamed_layer_follows_edits_and_is_kept_by_the_next_run(viewer, dock):
    layer = labels_layer(dock)
    layer.name = "mine"
    merge(dock, 1, 2)
    settle(dock)
    dock.method = cs.KMeans(n_clusters=2)
    run(dock)
    assert (layer.name, layer.data.max()) == ("mine", 3)
    assert viewer.layers["s K-means"].data.max() == 2


def test_a_second_dock_leaves_the_layers_of_the_first_alone(viewer, dock, open_dock, tmp_path):
    cs.fit(stripes(), cs.KMeans(n_clusters=2)).save(tmp_path / "two.json")
    second = open_dock("FLICM")
    second.apply_model(tmp_path / "two.json")
    settle(second)
    assert (labels_layer(dock).data.max(), labels_layer(second).data.max()) == (4, 2)
    assert_all_agree(dock, tmp_path)


def test_the_table_and_its_file_say_whose_they_are(viewer, open_dock, tmp_path):
    first = viewer.add_image(stripes(), name="first", scale=(2, 2), units="um")
    dock = open_dock()
    run(dock)
    viewer.add_image(stripes(levels=(9, 99)), name="second", scale=(2, 2), units="um")
    first.name = "=first"
    dock.export(tmp_path / "t.csv", "table")
    settle(dock)
    assert dock.classes.caption.text() == "Classes of =first"
    assert (
        pd.read_csv(tmp_path / "t.csv")[["image", "unit"]].values.tolist()
        == [["'=first", "µm²"]] * 4
    )


def test_each_image_keeps_its_result_and_its_undo(viewer, dock, tmp_path):
    merge(dock, 1, 2)
    settle(dock)
    viewer.add_image(stripes(seed=1), name="other")
    run(dock)
    assert (dock.classes.caption.text(), dock.result.n_clusters) == ("Classes of other", 4)
    viewer.layers["s K-means"].paint((5, 5), 3)
    assert dock.classes.caption.text() == "Classes of s"
    assert_all_agree(dock, tmp_path)
    dock.undo()
    dock.undo()
    settle(dock)
    assert viewer.layers["s K-means"].data.max() == viewer.layers["other K-means"].data.max() == 4


def test_the_table_of_a_series_is_of_the_frame_in_view(viewer, open_dock):
    frames = np.stack([stripes(), stripes(levels=(20, 20, 20, 230))])
    viewer.add_image(frames, name="s", axis_labels=list("tyx"), scale=(30, 1, 1))
    dock = open_dock()
    run(dock)
    for frame, pixels in enumerate([["600"] * 4, ["1,800", "0", "0", "600"]]):
        viewer.dims.set_current_step(0, frame)
        assert cells(dock.classes.table)["Pixels"] == pixels
        assert f"frame {frame} " in dock.classes.caption.text()
    assert labels_layer(dock).features["pixels"].tolist()[1:] == [1800, 0, 0, 600]


def test_what_is_said_of_an_image_stays_with_it(viewer, open_dock):
    first = viewer.add_image(stripes(), name="first")
    viewer.add_labels(np.tri(40, 60, dtype=np.uint8), name="m")
    dock = open_dock()
    type_into(dock.image.nodata, "20")
    dock.image.mask_choice.setCurrentText("m")
    viewer.add_image(stripes(), name="second")
    assert (dock.image.nodata.text(), dock.image.mask_choice.currentText()) == ("", "none")
    assert run(dock).labels.all()
    viewer.layers.selection.active = first
    assert (dock.image.nodata.text(), dock.image.mask_choice.currentText()) == ("20", "m")
    assert np.array_equal(run(dock).labels > 0, (first.data != 20) & np.tri(40, 60, dtype=bool))


@pytest.mark.parametrize("normalize", ["image", "frame"])
def test_the_preview_of_a_normalised_image_has_the_final_labels(
    viewer, open_dock, monkeypatch, normalize
):
    monkeypatch.setattr(rendering, "PREVIEW_ABOVE", 0)
    gains = np.linspace(0.3, 1, 4)[:, None, None]
    viewer.add_image(stripes((4, 40, 60)) * gains, axis_labels=list("tyx"))
    dock = open_dock()
    run(dock)
    viewer.scene.camera.zoom, viewer.scene.camera.center = 30, (20, 10)
    previews, make = [], fitting._preview
    monkeypatch.setattr(fitting, "_preview", lambda *a: previews.append(make(*a)) or previews[-1])
    dock.features = cs.Features(normalize=normalize)
    labels, (preview,) = run(dock).labels, previews
    assert preview.specs[1].levels[0].size < labels.size / 4
    assert np.array_equal(preview.specs[1].levels[0], labels[tuple(preview.region.values())])


def test_normalising_frames_of_an_image_without_any_is_an_error(dock, messages):
    dock.features = cs.Features(normalize="frame")
    run(dock)
    assert [severity for severity, _ in messages] == ["error"]


def test_live_sees_pixels_that_were_changed_in_place(viewer, dock):
    click(dock.status.live)
    settle(dock)
    viewer.layers["s"].data[:] = viewer.layers["s"].data[:, ::-1] // 2
    dock.tune.method.controls["n_clusters"].number.box.setValue(3)
    settle(dock)
    expected = cs.segment(viewer.layers["s"].data, cs.KMeans(n_clusters=3))
    assert np.array_equal(dock.result.centers, expected.centers)


def test_the_script_is_current_after_an_edit_in_place_a_rename_and_nan(viewer, open_dock, tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", stripes((400, 600)).astype(np.float32))
    (layer,) = viewer.open(tmp_path / "s.tif")
    dock = open_dock()
    run(dock)
    assert "cs.read(" in dock.script()
    layer.data[:9, :9] = 230
    with pytest.raises(ValueError, match="Click Run"):
        dock.script()
    run(dock)
    assert_all_agree(dock, tmp_path)
    type_into(dock.image.nodata, "nan")
    mask = viewer.add_labels(np.tri(400, 600, 300, dtype=np.uint8), name="m")
    dock.image.mask_choice.setCurrentText("m")
    run(dock)
    layer.name, mask.name = "renamed", "renamed too"
    assert_all_agree(dock, tmp_path)
    mask.data[:50] = 0
    with pytest.raises(ValueError, match="Click Run"):
        dock.script()


@pytest.mark.parametrize("scaled", [["s"], ["s K-means"], ["s", "s K-means"], "in the dock"])
def test_a_scale_that_is_set_after_a_run_is_exported(viewer, dock, tmp_path, scaled):
    if scaled == "in the dock":
        type_into(dock.image.pixel_size, "0,5")
    else:
        for name in scaled:
            viewer.layers[name].scale = (0.5, 0.5)
        for name in scaled:
            viewer.layers[name].units = ("um", "um")
    merge(dock, 1, 2)
    settle(dock)
    dock.undo()
    dock.export(tmp_path / "labels.ome.tif")
    settle(dock)
    saved = cs.read(tmp_path / "labels.ome.tif")
    assert (saved.spacing, saved.unit) == ((0.5, 0.5), "µm")
    assert cells(dock.classes.table)["Area (µm²)"] == ["150"] * 4
    assert tuple(labels_layer(dock).scale) == (0.5, 0.5)
    assert run_script(dock)["result"].table()["area"].tolist() == [150] * 4


def test_the_pixel_size_of_a_stack_moves_its_mask_too(viewer, open_dock, messages):
    viewer.add_image(stripes((6, 40, 60)))
    mask = viewer.add_labels(np.tri(40, 60, dtype=np.uint8), name="m")
    dock = open_dock()
    dock.image.mask_choice.setCurrentText("m")
    type_into(dock.image.plane_step, "2")
    type_into(dock.image.pixel_size, "0.25")
    result = run(dock)
    assert (result.image.spacing, result.image.unit) == ((2, 0.25, 0.25), "µm")
    assert np.array_equal(result.labels[0] > 0, mask.data)
    type_into(dock.image.pixel_size, "-1")
    assert "above 0" in messages[-1][1]


def test_merge_is_off_during_a_fit(dock, gate):
    dock.controller.select([1, 2])
    dock.method = cs.KMeans(n_clusters=3)
    dock.run()
    gate.reached()
    assert not any(each.isEnabled() for each in (dock.classes.merge, dock.classes.discard))
    dock.classes.merge.click()
    gate.open()
    settle(dock)
    assert (gate.fits, dock.result.n_clusters) == (1, 3)


def test_painting_during_a_fit_is_kept(viewer, dock, gate):
    layer = labels_layer(dock)
    dock.run()
    gate.reached()
    layer.data[:5, :5] = 4
    gate.open()
    settle(dock)
    assert labels_layer(dock) is not layer
    assert layer in viewer.layers
    assert (layer.data[:5, :5] == 4).all()


def test_a_class_of_one_exact_value_can_be_left_out(viewer, open_dock):
    data = stripes(levels=(60, 120, 180))
    data[30:] = 255
    viewer.add_image(data)
    dock = open_dock()
    run(dock)
    assert "255" in dock.offers.fill.note.text()
    click(dock.offers.fill.accept)
    settle(dock)
    assert np.array_equal(dock.result.labels > 0, data != 255)
    assert (dock.image.nodata.text(), dock.offers.isVisible()) == ("255", False)


def test_a_model_for_another_scale_is_refused_and_can_be_applied_anyway(
    viewer, open_dock, tmp_path
):
    cs.fit(stripes(), cs.KMeans()).save(tmp_path / "bytes.json")
    viewer.add_image(stripes() / 255, name="s")
    dock = open_dock()
    dock.apply_model(tmp_path / "bytes.json")
    settle(dock)
    assert names(viewer) == ["s"]
    click(dock.offers.mismatch.accept)
    settle(dock)
    assert_all_agree(dock, tmp_path)


def test_a_name_that_is_typed_just_before_run_is_kept(dock):
    table = dock.classes.table.classes
    table.setData(table.index(3, 0), "bright")
    dock.run()
    assert not table.flags(table.index(0, 0)) & Qt.ItemFlag.ItemIsEditable
    settle(dock)
    assert dock.result.names[3] == "bright"
    assert "Undo" not in dock.status.text
    merge(dock, 1, 2)
    settle(dock)
    run(dock)
    assert "Undo brings back your corrections" in dock.status.text


def test_a_scale_set_on_a_scripted_result_is_saved_with_its_layer(viewer, tmp_path):
    segment_layer(viewer, viewer.add_image(stripes(), name="s"), cs.KMeans())
    layer = viewer.layers["s K-means"]
    layer.scale, layer.units = (0.5, 0.5), ("um", "um")
    layer.save(str(tmp_path / "labels.ome.tif"), plugin="napari-clusterseg")
    saved = cs.read(tmp_path / "labels.ome.tif")
    assert (saved.spacing, saved.unit) == ((0.5, 0.5), "µm")
