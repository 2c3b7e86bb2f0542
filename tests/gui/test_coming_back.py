"""Saving, coming back to a saved result, and checking it against a reference."""

import numpy as np
import pytest
import tifffile
from gui.driving import (
    OURS,
    assert_all_agree,
    click,
    click_row,
    dab,
    run,
    settle,
    stripes,
    wait_until,
    write_map,
)

import napari_clusterseg as cs


def saved_result(folder, on_map):
    image, labels = folder / "s.tif", folder / "labels.tif"
    if on_map:
        write_map(image, stripes())
    else:
        tifffile.imwrite(image, stripes(), resolution=(2e4, 2e4), resolutionunit="CENTIMETER")
    cs.segment(cs.read(image), cs.KMeans(n_clusters=4)).save(labels)
    return image, labels


@pytest.mark.parametrize("labels_first", [False, True])
@pytest.mark.parametrize("on_map", [False, True])
@pytest.mark.parametrize("reader", ["napari", OURS])
def test_saved_labels_lie_on_their_image_whichever_reader_opened_it(
    window, tmp_path, reader, on_map, labels_first
):
    image, labels = saved_result(tmp_path, on_map)
    if labels_first:
        (over,), (under,) = window.open(labels, plugin=OURS), window.open(image, plugin=reader)
    else:
        (under,), (over,) = window.open(image, plugin=reader), window.open(labels, plugin=OURS)
    assert np.allclose(window.scene.camera.center[-2:], under.extent.world.mean(axis=0))
    assert np.allclose(over.extent.world, under.extent.world)
    assert over.units == under.units
    wait_until(lambda: window.layers[-1] is over)
    over.save(str(tmp_path / "again.ome.tif"), plugin=OURS)
    assert np.allclose(cs.read(tmp_path / "again.ome.tif").spacing, cs.read(image).spacing)


def test_labels_stay_on_their_calibrated_image_when_it_is_opened_again(window, tmp_path):
    image, labels = saved_result(tmp_path, on_map=False)
    (over,), (under,) = window.open(labels, plugin=OURS), window.open(image, plugin=OURS)
    window.open(image, plugin="napari")
    assert np.allclose(over.extent.world, under.extent.world)


@pytest.mark.parametrize("reader", ["napari", OURS])
def test_opening_a_reference_leaves_the_dock_on_its_image(viewer, open_dock, tmp_path, reader):
    (scene,) = viewer.open(write_map(tmp_path / "s.tif", stripes()), plugin=reader)
    dock = open_dock()
    result = run(dock)
    covers = np.tile(np.uint8([1, 2, 3, 3]).repeat(15), (40, 1))
    (truth,) = viewer.open(write_map(tmp_path / "truth.tif", covers), plugin=reader)
    settle(dock)
    assert (dock.chooser.chosen, dock.result) == ([scene], result)
    assert "'truth' looks like a class map" in dock.chooser.note.text()
    assert open_dock().chooser.chosen == [scene]
    if reader == OURS:
        assert (list(truth.contrast_limits), truth.opacity, scene.opacity) == ([0, 3], 0.6, 1)

    dock.chooser.image.setCurrentText("truth")
    settle(dock)
    assert dock.chooser.chosen == [truth]
    assert "class map" not in dock.chooser.note.text()
    (other,) = viewer.open(write_map(tmp_path / "t.tif", stripes(seed=1)), plugin=reader)
    assert dock.chooser.chosen == [other]
    viewer.layers.selection = {scene, truth}
    assert dock.chooser.chosen == [scene, truth]
    for layer in (scene, other):
        viewer.layers.remove(layer)
    settle(dock)
    assert open_dock().chooser.chosen == [truth]


def test_dialogs_start_beside_the_image_and_then_where_the_user_saved(
    viewer, open_dock, answer, tmp_path
):
    for name in ("in", "other", "out"):
        (tmp_path / name).mkdir()
    viewer.open(write_map(tmp_path / "in" / "s.tif", stripes()), plugin=OURS)
    dock = open_dock()
    run(dock)
    viewer.open(write_map(tmp_path / "other" / "t.tif", stripes()), plugin=OURS)
    proposed = answer(tmp_path / "out" / "saved")
    for button in (dock.save.export, dock.save.save_model):
        click(button)
        settle(dock)
    assert proposed == [str(tmp_path / "in/s_labels.tif"), str(tmp_path / "out/classes.json")]


def test_an_open_raster_is_offered_as_reference_and_a_saved_result_is_no_default(
    viewer, open_dock, tmp_path
):
    image, labels = saved_result(tmp_path, on_map=True)
    truth = write_map(tmp_path / "truth.tif", np.tile(np.uint8([1, 2, 3, 3]).repeat(15), (40, 1)))
    for path in (labels, truth, image):
        viewer.open(path, plugin=OURS)
    dock = open_dock()
    dock.open_result(labels)
    settle(dock)
    click(dock.measure.switches["Compare"])
    tool = dock.measure.compare
    box = tool.reference.source
    assert [box.itemText(i) for i in range(box.count())] == ["labels", "truth.tif", "A file…"]
    assert box.currentIndex() == -1
    box.activated.emit(1)
    click(tool.run)
    settle(dock)
    assert "Accuracy 75.0%" in tool.summary.text()


def test_an_export_straight_after_run_is_of_that_run(viewer, open_dock, tmp_path):
    viewer.add_image(stripes())
    dock = open_dock()
    for count in (2, 4):
        dock.method = cs.KMeans(n_clusters=count)
        dock.run()
        dock.export(tmp_path / "labels.tif")
        dock.wait()
        assert cs.read(tmp_path / "labels.tif").data.max() == count


def test_the_dock_says_when_a_stroke_lies_on_discarded_pixels(viewer, open_dock):
    viewer.add_image(stripes())
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=4)
    run(dock)
    click_row(dock.classes.table, 4)
    click(dock.classes.discard)
    settle(dock)
    for label, column, is_ignored in ((1, 7, False), (3, 52, True), (2, 22, False)):
        dab(dock, label, 20, column)
        assert ("was ignored" in dock.status.text) == is_ignored


@pytest.mark.parametrize("name", ["labels.tif", "labels.ome.zarr", "classes.json"])
def test_no_script_starts_from_a_file_that_was_saved_over(
    viewer, open_dock, answer, tmp_path, name
):
    path, is_model = tmp_path / name, name.endswith(".json")
    result = cs.segment(stripes(), cs.KMeans(n_clusters=4))
    (result.model if is_model else result).save(path)
    viewer.add_image(stripes())
    dock = open_dock()
    take_up = dock.apply_model if is_model else dock.open_result
    take_up(path)
    settle(dock)
    for label in (1, 2):
        click_row(dock.classes.table, label)
    click(dock.classes.merge)
    settle(dock)
    assert_all_agree(dock, tmp_path)
    answer(path)
    click(dock.save.save_model if is_model else dock.save.export)
    settle(dock)
    with pytest.raises(ValueError, match="has changed since it was opened"):
        dock.script()
    take_up(path)
    settle(dock)
    assert len(dock.classes.table.classes.rows) == 3
    assert_all_agree(dock, tmp_path)
