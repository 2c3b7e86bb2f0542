"""The k-sweep, the live sliders and the class table."""

import threading

import numpy as np
import pandas as pd
import pytest
from gui.driving import (
    cells,
    click,
    click_chart,
    click_row,
    drag,
    grab,
    names,
    release,
    rename_row,
    reveal,
    run,
    settle,
    slide,
    slider_of,
    stripes,
    type_into,
    wait_until,
)
from PIL import Image as Picture
from skimage import data as pictures

import napari_clusterseg as cs
from napari_clusterseg import samples
from napari_clusterseg.gui import controller
from napari_clusterseg.gui.runs import fitting, rendering


@pytest.fixture
def swept(viewer, open_dock):
    viewer.add_image(stripes(levels=(20, 120, 230)), name="s")
    dock = open_dock()
    type_into(dock.tune.choose_k.high, "6")
    click(dock.tune.choose_k.start)
    settle(dock)
    return dock


def test_the_sweep_draws_the_curve_of_the_function_and_marks_the_best(viewer, swept):
    expected = cs.sweep(viewer.layers["s"].data, cs.KMeans(), range(2, 7))
    curve, star = swept.tune.choose_k.chart.plot.listDataItems()
    assert curve.getData()[0].tolist() == [2, 3, 4, 5, 6]
    assert np.allclose(curve.getData()[1], expected.table["silhouette"])
    assert star.getData()[0].tolist() == [expected.best_k] == [3]
    assert len(swept.tune.choose_k.profile.plot.listDataItems()) == 3
    assert names(viewer) == ["s"]


def test_clicking_a_point_shows_it_and_sets_the_form(viewer, swept):
    silhouette = swept.tune.choose_k.so_far.trials[5].silhouette
    click_chart(swept.tune.choose_k.chart, 5, silhouette)
    settle(swept)
    assert swept.method.n_clusters == 5
    assert len(swept.tune.choose_k.profile.plot.listDataItems()) == 5
    clicked = viewer.layers["s K-means"].data.copy()
    assert np.array_equal(clicked, run(swept).labels)


def test_the_second_curve_and_the_exports(swept, answer, tmp_path):
    panel = swept.tune.choose_k
    assert "Spread within classes" in panel.chart.plot.getAxis("right").labelText
    panel.second.setCurrentText("Stability")
    settle(swept)
    assert "Stability" in panel.chart.plot.getAxis("right").labelText
    answer(tmp_path / "sweep")
    click(panel.save_table)
    click(panel.save_chart)
    settle(swept)
    assert {"k", "silhouette", "stability"} <= set(pd.read_csv(tmp_path / "sweep.csv"))
    with Picture.open(tmp_path / "sweep.png") as picture:
        assert len(picture.getcolors(2**24)) > 10


def test_the_chart_is_not_saved_over_the_mask(swept, answer, tmp_path, messages):
    mask = tmp_path / "mask.png"
    Picture.fromarray(np.full((40, 60), 255, np.uint8)).save(mask)
    before = mask.read_bytes()
    swept.chooser.set_options(mask=mask)
    swept.tune.choose_k.sweep()
    settle(swept)
    answer(mask)
    click(swept.tune.choose_k.save_chart)
    assert mask.read_bytes() == before
    assert messages[-1][0] == "error"


def test_the_sweep_is_forgotten_with_its_image(viewer, swept):
    viewer.add_image(stripes())
    assert not swept.tune.choose_k.chart.isVisible()


def test_the_sweep_is_forgotten_when_other_pixels_count(swept):
    swept.image.nodata.setText("20")
    assert not swept.tune.choose_k.chart.isVisible()


def test_a_constant_image_can_be_swept(viewer, open_dock):
    viewer.add_image(np.ones((9, 9)))
    dock = open_dock()
    dock.tune.choose_k.sweep()
    settle(dock)
    assert "only one class" in dock.tune.choose_k.note.text()


def test_charts_follow_the_theme(viewer, swept):
    def brightness():
        return swept.tune.choose_k.chart.plot.getViewWidget().backgroundBrush().color().lightness()

    dark = brightness()
    viewer.theme = "light"
    assert dark < 100 < brightness()


@pytest.mark.parametrize("title", ["Affinity propagation", "AP + CURE"])
def test_dragging_the_preference_gives_the_result_of_where_it_ends(viewer, open_dock, title):
    image = pictures.camera()[::4, ::4]
    viewer.add_image(image, name="c")
    dock = open_dock(title)
    assert not dock.tune.choose_k.isVisible()
    drag(slider_of(dock), 20, -40, 30, -10)
    settle(dock)
    assert dock.method.preference == pytest.approx(-0.5, abs=0.06)
    expected = cs.segment(image, dock.method)
    assert np.array_equal(viewer.layers[f"c {title}"].data, expected.labels)
    assert np.array_equal(viewer.layers[f"c {title} recoloured"].data, expected.recolored())
    assert dock.status.text.startswith(f"{expected.n_clusters} classes")
    reveal(dock.tune.report)
    assert (
        dock.tune.report.own_k.isVisible() == bool(expected.model.curve) == (title == "AP + CURE")
    )
    assert len(viewer.layers[f"c {title}"].features) == expected.n_clusters + 1


def test_the_slider_is_live_spans_one_to_dozens_and_keeps_the_summary(
    viewer, open_dock, monkeypatch
):
    viewer.add_image(pictures.camera(), name="c")
    dock = open_dock("Affinity propagation")
    slider, counts, studies = slider_of(dock), [], []
    grab(slider)
    for position in (slider.minimum(), 0, slider.maximum()):
        slide(slider, position)
        settle(dock)
        counts.append(viewer.layers["c Affinity propagation"].data.max())
        studies.append(dock.controller.cache._study[1])
    release(slider)
    assert counts[0] <= 2 < counts[1] < 24 <= counts[2]
    assert studies[0] is studies[1] is studies[2]


def test_a_drag_that_outruns_the_fit_still_shows_steps_and_ends_right(
    viewer, open_dock, gate, monkeypatch
):
    monkeypatch.setattr(controller, "_PATIENCE", -1)
    viewer.add_image(stripes(), name="s")
    dock = open_dock()
    dock.status.live.blockSignals(True)
    dock.status.live.setChecked(True)
    seen, slider = [], slider_of(dock)
    dock.controller.changed.connect(lambda: dock.result and seen.append(dock.result.n_clusters))
    grab(slider)
    slide(slider, 6)
    gate.reached()
    slide(slider, 9)
    slide(slider, 3)
    gate.open()
    settle(dock)
    release(slider)
    settle(dock)
    assert seen[-1] == 3
    assert 9 not in seen
    assert len(seen) == 2


@pytest.mark.parametrize("is_visible", [False, True])
def test_a_hidden_recoloured_layer_waits_for_the_end_of_a_drag(viewer, open_dock, is_visible):
    viewer.add_image(pictures.camera()[::4, ::4], name="c")
    dock = open_dock("Affinity propagation")
    run(dock)
    layer, slider = viewer.layers["c Affinity propagation recoloured"], slider_of(dock)
    layer.visible = is_visible
    grab(slider)
    for position in (-40, 20):
        slide(slider, position)
        settle(dock)
    assert np.array_equal(layer.data, dock.result.recolored()) == is_visible
    release(slider)
    assert np.array_equal(layer.data, dock.result.recolored())

    grab(slider)
    slide(slider, -40)
    settle(dock)
    slide(slider, 0)
    release(slider)
    settle(dock)
    assert layer in viewer.layers
    assert np.array_equal(layer.data, dock.result.recolored())


def test_a_folded_report_is_not_drawn(viewer, open_dock):
    viewer.add_image(stripes())
    dock = open_dock()
    run(dock)
    assert not dock.tune.report.scores.text()
    dock.tune.advanced.toggleButton().click()
    assert dock.tune.report.scores.text().startswith("Settled after")
    wait_until(lambda: dock.tune.advanced.content().height() >= dock.tune.report.height() > 0)


def test_k_is_live_only_when_asked(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    dock = open_dock()
    drag(slider_of(dock), 6)
    assert (dock.method.n_clusters, dock.busy) == (6, False)
    click(dock.status.live)
    drag(slider_of(dock), 9, 2, 3)
    settle(dock)
    assert viewer.layers["s K-means"].data.max() == 3


@pytest.mark.parametrize("axes", ["ZYX", "ZCYX"])
def test_the_plane_in_view_updates_first_and_cancel_takes_it_back(
    viewer, open_dock, monkeypatch, axes
):
    monkeypatch.setattr(rendering, "PREVIEW_ABOVE", 0)
    viewer.add_image(stripes((8, 2, 40, 60) if "C" in axes else (8, 40, 60)), name="s")
    dock = open_dock()
    old = run(dock)
    viewer.dims.set_current_step(0, 5)
    viewer.reset_view()
    go, label = threading.Event(), fitting.render
    monkeypatch.setattr(fitting, "render", lambda *args: go.wait(60) and label(*args))
    layer = viewer.layers["s K-means"]
    dock.method = cs.KMeans(n_clusters=2)
    dock.run()
    wait_until(lambda: layer.data[5].max() == 2)
    assert layer.data[4].max() == dock.result.labels[5].max() == 4
    dock.cancel()
    assert layer.data[5].max() == 4
    assert np.array_equal(viewer.layers["s K-means recoloured"].data, old.recolored())
    go.set()
    run(dock)
    assert (len(viewer.layers), layer.data.max()) == (3, 2)


@pytest.fixture
def scene(viewer, open_dock):
    viewer.open_sample("napari-clusterseg", "scene")
    dock = open_dock()
    run(dock)
    return dock


def test_the_table_has_physical_areas_and_is_the_layers_features(viewer, scene):
    counts = np.bincount(scene.result.labels.ravel())[1:]
    shown = cells(scene.classes.table)
    assert shown["Pixels"] == [f"{n:,}" for n in counts]
    assert shown["Area (km²)"] == [f"{n / 10_000:.4g}" for n in counts]
    assert "Mean nir" in shown
    features = viewer.layers["scene K-means"].features
    assert features["index"].tolist() == [0, 1, 2, 3, 4]
    assert features["area"].tolist()[1:] == (100 * counts).tolist()
    reveal(scene.measure)
    spectra = [item.getData()[1] for item in scene.measure.classes.chart.plot.listDataItems()]
    assert np.allclose(spectra, scene.result.table().filter(like="mean_"))


def test_a_grey_image_gets_a_histogram_split_by_class(viewer, open_dock):
    viewer.add_image(stripes())
    dock = open_dock()
    run(dock)
    reveal(dock.measure)
    assert [item.yData.sum() for item in dock.measure.classes.chart.plot.listDataItems()] == [
        600
    ] * 4


def test_selecting_rows_highlights_their_classes(viewer, scene):
    def opaque():
        return [n for n in range(1, 5) if viewer.layers["scene K-means"].get_color(n)[3] == 1]

    click_row(scene.classes.table, 2)
    assert opaque() == [2]
    click_row(scene.classes.table, 4)
    assert opaque() == [2, 4]
    click_row(scene.classes.table, 2)
    click_row(scene.classes.table, 4)
    assert opaque() == [1, 2, 3, 4]


def test_names_and_merges_become_part_of_the_model(viewer, scene):
    before, table = scene.result, scene.classes.table
    click_row(table, 2)
    click_row(table, 3)
    click(scene.classes.merge)
    scene.classes.merge.click()
    settle(scene)
    rename_row(table, 1, "<b>water</b>")
    settle(scene)
    expected = before.merge([2, 3]).labels
    assert np.array_equal(viewer.layers["scene K-means"].data, expected)
    assert np.array_equal(scene.result.model.apply(before.image).labels, expected)
    assert scene.result.model.names[0] == cells(table)["Class"][0] == "<b>water</b>"
    assert viewer.layers["scene K-means"].features["name"][1] == "<b>water</b>"


def test_an_extracted_mask_can_be_clustered_again(viewer, scene):
    inside = scene.result.mask([2, 3])
    click_row(scene.classes.table, 2)
    click_row(scene.classes.table, 3)
    scene.classes.extract.trigger()
    settle(scene)
    scene.image.mask_choice.setCurrentText("scene K-means mask")
    assert np.array_equal(run(scene).labels > 0, inside)
    assert np.array_equal(viewer.layers["scene K-means mask"].data, inside)


def test_a_class_is_split_into_its_objects(viewer, open_dock):
    viewer.add_image(samples.blobs().image.data, name="b")
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=2)
    run(dock)
    click_row(dock.classes.table, 2)
    click(dock.measure.switches["Objects"])
    click(dock.measure.objects.run)
    settle(dock)
    assert dock.status.text.endswith(": 4 objects.")
    assert viewer.layers["b K-means objects"].data.max() == 4
