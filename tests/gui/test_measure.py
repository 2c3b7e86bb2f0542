"""The Measure page: objects, regions, comparing, the heatmap and spectra."""

import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from gui.driving import LEFT, click, click_row, labels_layer, rename_row, run, settle, stripes
from napari.layers import Labels
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_clusterseg as cs
from napari_clusterseg import samples
from napari_clusterseg.gui import segment_layer
from napari_clusterseg.gui.contributions.image_layer import image_layer


def segmented(viewer, open_dock, image, count, part):
    data, keywords, _ = image_layer([image], "picture")
    viewer.add_image(data, **keywords)
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=count)
    run(dock)
    click(dock.measure.switches[part])
    return dock


def press(dock, button):
    click(button)
    settle(dock)


def exported(dock, tool, answer, folder):
    answer(folder / "table.csv")
    press(dock, tool.export)
    return pd.read_csv(folder / "table.csv")


def click_cell(view, row, column, keys=Qt.KeyboardModifier.NoModifier):
    view.scrollTo(view.model().index(row, column))
    point = view.visualRect(view.model().index(row, column)).center()
    QTest.mouseClick(view.viewport(), LEFT, keys, point)


def test_counting_again_updates_the_layer_unless_it_is_the_users(viewer, open_dock):
    image = np.zeros((30, 40), np.uint8)
    image[2:4, 2:4] = image[10:20, 10:20] = 200
    dock = segmented(viewer, open_dock, cs.Image(image, "YX"), 2, "Objects")
    tool = dock.measure.objects
    tool.split.setChecked(False)
    click_row(dock.classes.table, 2)
    press(dock, tool.run)
    first = tool.layer
    assert first.data.max() == 2
    tool.min_size.setValue(10)
    press(dock, tool.run)
    assert tool.layer is first
    assert (first.data.max(), first.features["pixels"].tolist()[1:]) == (1, [100])

    for change in (
        lambda: tool.layer.paint((25, 30), 7),
        lambda: setattr(tool.layer, "name", "kept"),
        lambda: dock.controller.select([1]),
    ):
        before = tool.layer
        change()
        kept = before.data.copy()
        press(dock, tool.run)
        assert tool.layer is not before
        assert_array_equal(before.data, kept)


def test_objects_become_a_layer_with_features_and_a_file(viewer, open_dock, answer, tmp_path):
    frames = np.stack([samples.nuclei(seed).image.data[0, :120, :160] for seed in (0, 1)])
    image = cs.Image(frames, "TYX", (0.5, 0.5), "µm")
    dock = segmented(viewer, open_dock, image, 2, "Objects")
    tool = dock.measure.objects
    assert not tool.run.isEnabled()
    click_row(dock.classes.table, 2)
    press(dock, tool.run)
    expected = dock.result.object_table(2, split=True)
    assert_array_equal(tool.layer.data, dock.result.objects(2, split=True))
    assert_allclose(tool.layer.features["area"][1:], expected["area"])
    assert f"{len(expected)} objects in 2 frames" in tool.summary.text()
    saved = exported(dock, tool, answer, tmp_path)
    assert_allclose(saved["mean_0"], expected["mean_0"])
    assert saved.loc[0, ["image", "class", "unit"]].tolist() == ["picture", "Class 2", "µm²"]

    click_cell(tool.table, len(expected) - 1, 0)
    assert tool.layer.get_value(viewer.dims.point, world=True) == len(expected)

    labels_layer(dock).paint((0, 5, 5), 2)
    settle(dock)
    assert (tool.export.isEnabled(), tool.table.frame) == (False, None)


@pytest.mark.parametrize("kind", ["labels", "coarse labels", "lazy labels", "shapes", "polygons"])
def test_the_composition_of_regions(viewer, open_dock, answer, tmp_path, kind):
    regions = np.zeros((40, 60), np.uint16)
    regions[:20, :20], regions[20:, 40:] = 1, 2
    boxes = [[(-0.5, -0.5), (19.5, 19.5)], [(19.5, 39.5), (39.5, 59.5)]]
    dock = segmented(viewer, open_dock, cs.Image(stripes()), 4, "Regions")
    tool = dock.measure.regions
    if kind == "shapes":
        viewer.add_shapes(boxes, shape_type="rectangle")
    elif kind == "coarse labels":
        viewer.add_labels(regions[::2, ::2], scale=(2, 2), translate=(0.5, 0.5))
    elif kind == "polygons":
        pytest.importorskip("pyogrio")
        features = [
            {
                "type": "Feature",
                "properties": {"core": name},
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [[(x, y), (x + 20, y), (x + 20, y + 20), (x, y + 20), (x, y)]],
                },
            }
            for name, x, y in (("A1", 0, 0), ("A2", 40, 20))
        ]
        path = tmp_path / "cores.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        answer(path)
        tool.regions.source.activated.emit(0)
    else:
        viewer.add_labels(da.from_array(regions, 16) if "lazy" in kind else regions)
    press(dock, tool.run)
    assert tool.table.frame.to_numpy().tolist() == [[400, 75, 25, 0, 0], [400, 0, 0, 25, 75]]
    assert list(tool.table.frame.index) == (["A1", "A2"] if kind == "polygons" else [1, 2])
    saved = exported(dock, tool, answer, tmp_path)
    assert_array_equal(saved["pixels"], dock.result.table(regions=regions)["pixels"])


def test_comparing_with_a_labels_layer(viewer, open_dock, answer, tmp_path, messages):
    dock = segmented(viewer, open_dock, cs.Image(stripes()), 4, "Compare")
    tool = dock.measure.compare
    press(dock, tool.run)
    assert "Choose a Labels layer" in dock.status.note.text() + str(messages)
    truth = 5 - dock.result.labels
    truth[:10], truth[10:13, :15] = 0, 1
    viewer.add_labels(truth)
    press(dock, tool.run)
    assert "Accuracy 97.5%" in tool.summary.text()
    assert list(tool.table.frame["Paired with"]) == [f"Class {n}" for n in (4, 3, 2, 1)]
    saved = exported(dock, tool, answer, tmp_path)
    assert saved.loc[0, ["labelled_1", "labelled_4", "accuracy"]].tolist() == [450, 45, 0.975]
    press(dock, tool.differences)
    assert_array_equal(viewer.layers[-1].data > 0, (truth == 1) & (dock.result.labels == 1))
    click(tool.match)
    press(dock, tool.run)
    assert "Accuracy 2.5%" in tool.summary.text()


def test_named_classes_are_compared_by_their_names(viewer, open_dock):
    dock = segmented(viewer, open_dock, cs.Image(stripes()), 4, "Compare")
    truth = dock.result.model.rename(dict(enumerate("abcd", 1)))
    for label, name in enumerate("bacd", 1):
        rename_row(dock.classes.table, label, name)
    dock.wait()
    segment_layer(viewer, viewer.layers[0], truth, title="truth")
    tool = dock.measure.compare
    tool.reference.choose(
        next(x for x in viewer.layers if "truth" in x.name and isinstance(x, Labels))
    )
    press(dock, tool.run)
    assert "Accuracy 50.0%" in tool.summary.text()


def test_the_heatmap_names_everything_and_a_click_chooses_a_class(viewer, open_dock):
    image = samples.markers().image.crop({"Y": slice(100), "X": slice(100)})
    dock = segmented(viewer, open_dock, replace(image, whole=None, origin=None), 8, "Classes")
    charts, profiles = dock.measure.classes, dock.result.profiles()
    heatmap = charts.heatmap
    assert heatmap.isVisible()
    assert (heatmap.shown.labels, heatmap.shown.channels) == (list(profiles.index), list(profiles))
    assert_allclose(heatmap.shown.scaled, profiles)
    line = heatmap.verticalHeader().fontMetrics().height()
    assert min(heatmap.rowHeight(0), heatmap.columnWidth(0)) >= line
    click_cell(heatmap, 0, 2)
    assert dock.controller.selected == [profiles.index[2]]
    click(charts.enlarge)
    click_cell(charts.large, 1, 5, Qt.KeyboardModifier.ControlModifier)
    assert dock.controller.selected == sorted(profiles.index[[2, 5]])


def test_spectra_run_over_wavelength_with_gaps(viewer, open_dock):
    wavelengths = np.r_[900:700:-10, 400:600:10].astype(float)
    cube = stripes((40, 20, 24), (30, 200)) + np.arange(40, dtype=np.uint8)[:, None, None]
    image = cs.Image(cube, "CYX", wavelengths=wavelengths, bad_channels=(25,))
    dock = segmented(viewer, open_dock, image, 2, "Classes")
    curve = dock.measure.classes.chart.plot.listDataItems()[0]
    x, y = curve.xData, curve.yData
    assert list(x[np.isnan(y)]) == [450, 710]
    assert (x[0], y[0]) == (400, dock.result.table()["mean_20"][0])
    assert (np.diff(x) >= 0).all()
