import subprocess
import sys
from importlib import resources

import numpy as np
import pytest
from gui.driving import (
    click,
    names,
    reveal,
    run,
    settle,
    stripes,
    type_into,
)
from napari.utils.colormaps.standardize_color import transform_color
from npe2 import PluginManifest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication
from skimage import data as pictures

import napari_clusterseg as cs
from napari_clusterseg import samples
from napari_clusterseg.gui.widgets.channels import matching_channels

MANIFEST = resources.files("napari_clusterseg") / "napari.yaml"
KINDS = list(cs.METHODS.values())


def test_the_manifest_is_valid():
    command = [sys.executable, "-m", "npe2", "validate", "--imports", str(MANIFEST)]
    assert "valid!" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_every_method_is_in_both_menus():
    contributions = PluginManifest.from_file(MANIFEST).contributions
    assert [w.display_name for w in contributions.widgets] == ["Segment", *(k.title for k in KINDS)]
    segment_menu = contributions.menus["napari/layers/segment"]
    assert [item.command for item in segment_menu] == [w.command for w in contributions.widgets]


def test_the_segment_menu_opens_the_dock(window, viewer):
    menus = {action.text(): action for action in viewer.window.layers_menu.actions()}
    entries = menus["Segment"].menu().actions()
    next(entry for entry in entries if entry.text().startswith("FLICM")).trigger()
    (dock,) = (d for name, d in viewer.window.dock_widgets.items() if "FLICM" in name)
    assert dock.method == cs.FLICM()


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_each_dock_gives_the_labels_of_the_function(viewer, open_dock, messages, kind):
    image = pictures.coffee()[::5, ::5]
    viewer.add_image(image, name="cup")
    dock = open_dock(kind.title)
    assert dock.method == kind()
    result, expected = run(dock), cs.segment(image, kind())
    assert np.array_equal(result.labels, expected.labels)
    assert np.array_equal(viewer.layers[f"cup {kind.title}"].data, expected.labels)
    assert np.array_equal(viewer.layers[f"cup {kind.title} recoloured"].data, expected.recolored())
    assert not messages

    assert dock.tune.purpose.text() == kind.purpose
    assert all(control.native.toolTip() for control in dock.tune.method.controls.values())
    reveal(dock.tune.report)
    scores = dock.tune.report.scores.text()
    assert ("Region contrast" in scores) == kind.shows_contrast
    assert ("Crispness" in scores) == kind.soft


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_run_and_the_table_stay_in_view_on_a_small_screen(window, open_dock, theme):
    window.theme = theme
    window.open_sample("napari-clusterseg", "scene")
    dock = open_dock("Segment")
    dock.method = cs.KMeans(n_clusters=9)
    run(dock)
    dock.tune.advanced.expand(animate=False)
    for index in range(dock.tabs.count()):
        dock.tabs.setCurrentIndex(index)
        QApplication.processEvents()
        page = dock.tabs.currentWidget()
        assert (dock.window().width(), dock.window().height()) == (1366, 700)
        assert page.widget().width() <= page.viewport().width()
        assert page.height() > 250
        for widget in (dock.status.run, dock.classes.table):
            assert widget.visibleRegion().boundingRect() == widget.rect()


def test_another_method_keeps_the_image_the_mask_the_features_and_the_count(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    viewer.add_labels(np.tri(40, 60, dtype=np.uint8), name="m")
    dock = open_dock("Segment")
    dock.image.mask_choice.setCurrentText("m")
    dock.method, dock.features = cs.KMeans(n_clusters=3, n_init=2), cs.Features(smoothing=1)
    run(dock)
    dock.tune.kinds.setCurrentText("Fuzzy c-means")
    model = run(dock).model
    assert (model.method, model.features) == (cs.FuzzyCMeans(n_clusters=3), dock.features)
    assert dock.features.smoothing == 1
    assert np.array_equal(dock.result.labels > 0, np.tri(40, 60))
    assert names(viewer) == ["s", "m", "s Fuzzy c-means recoloured", "s Fuzzy c-means"]
    dock.tune.kinds.setCurrentText("K-means")
    assert dock.method.n_init == 2


def test_settings_that_do_nothing_are_hidden(viewer, open_dock):
    def shown():
        settle(dock)
        return {name for name, each in form.controls.items() if each.native.isVisible()}

    def choices(name):
        box = form.controls[name].box
        return [box.itemText(index) for index in range(box.count())]

    viewer.add_image(stripes())
    dock = open_dock()
    form = dock.tune.features
    assert not shown() & {"channels", "color_space", "indices", "cofactor", "flatten_mode"}
    assert "Each time frame" not in choices("normalize")
    form.controls["flatten"].box.setValue(30)
    assert "flatten_mode" in shown()
    assert form.controls["flatten"].box.text().endswith(" px")
    dock.features = cs.Features(color_space="lab")
    assert "color_space" in shown()
    dock.features = cs.Features()
    viewer.add_image(stripes((3, 2, 40, 60)), axis_labels=list("tcyx"))
    assert {"channels", "color_space", "indices"} <= shown()
    assert "Each time frame" in choices("normalize")
    assert "H and E stains" not in choices("color_space")


def test_cure_hides_what_its_graph_linkage_does_not_use(viewer, open_dock):
    def shown():
        settle(dock)
        return {name for name, each in dock.tune.method.controls.items() if each.native.isVisible()}

    viewer.add_image(stripes())
    dock = open_dock("CURE")
    dock.tune.advanced.expand(animate=False)
    assert shown() == set(cs.CURE.model_fields)
    linkage = dock.tune.method.controls["linkage"]
    height = linkage.native.y()
    linkage.box.setCurrentText("Strongest connection")
    assert shown() == {"n_clusters", "linkage"}
    assert linkage.native.y() == height
    dock.method = cs.APCURE()
    assert shown() >= {"n_representatives", "shrink"}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("", range(5)),
        ("cd", [1, 2, 4]),
        ("0, 3-9", [0, 3, 4]),
        ("dapi,2 - 1", [0, 1, 2]),
        ("x", []),
    ],
)
def test_the_channel_filter(query, found):
    assert matching_channels(["DAPI", "CD3", "CD8", "Ki67", "CD20"], query) == list(found)


def test_channels_are_chosen_by_ranges_and_stay_with_their_image(viewer, open_dock):
    first = viewer.add_image(stripes((12, 40, 60)), axis_labels=list("cyx"))
    dock = open_dock()
    channels = dock.tune.features.controls["channels"]
    click(channels.none)
    type_into(channels.filter, "2-4, 9")
    click(channels.all)
    assert dock.features.channels == (2, 3, 4, 9)
    viewer.add_image(pictures.coffee()[::9, ::9])
    settle(dock)
    assert dock.features.channels is None
    viewer.layers.selection.active = first
    settle(dock)
    assert dock.features.channels == (2, 3, 4, 9)


def test_an_index_and_a_stain_are_set_in_the_form(viewer, open_dock):
    viewer.open_sample("napari-clusterseg", "scene")
    dock = open_dock()
    controls = dock.tune.features.controls
    controls["indices"].first.setCurrentText("nir")
    controls["indices"].second.setCurrentText("red")
    type_into(controls["indices"].name, "NDVI")
    click(controls["indices"].add)
    assert run(dock).model.features.indices == {"NDVI": ("nir", "red")}

    viewer.add_image(pictures.immunohistochemistry()[::8, ::8])
    settle(dock)
    controls["color_space"].box.setCurrentText("H and DAB stains")
    controls["channels"].list.item(0).setCheckState(Qt.CheckState.Unchecked)
    type_into(controls["white"].box, "250")
    expected = cs.Features(color_space="hdab", channels="DAB", white=250)
    assert run(dock).model.features == expected


def test_an_unknown_page_is_refused_with_the_known_ones(open_dock):
    with pytest.raises(ValueError, match=r"no page 'Export'.*Measure, Save"):
        open_dock().show_page("Export")


def test_a_second_run_updates_the_layers_in_place(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    dock = open_dock()
    run(dock)
    before = list(viewer.layers)
    viewer.layers["s K-means"].opacity = 0.25
    type_into(dock.tune.method.controls["n_clusters"].number.box, "2")
    assert run(dock).n_clusters == 2
    assert list(viewer.layers) == before
    assert viewer.layers["s K-means"].data.max() == 2
    assert viewer.layers["s K-means"].opacity == 0.25


def test_the_layer_has_the_colours_of_the_model(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    result = run(open_dock())
    shown = [viewer.layers["s K-means"].get_color(label) for label in range(1, 5)]
    assert np.allclose(shown, transform_color(list(result.colors)))


@pytest.mark.parametrize(
    "method",
    [
        cs.KMeans(n_clusters=40, tol=1.25e-9, max_iter=5000),
        cs.KMeans(n_clusters=2, init=[[1], [9]]),
    ],
)
def test_the_form_follows_a_script_without_rounding(open_dock, method):
    dock = open_dock()
    dock.method = method
    assert dock.method == method
    assert dock.tune.method.controls["n_clusters"].number.box.value() == method.n_clusters
    assert dock.tune.method.controls["tol"].box.value() == method.tol
    dock.method = cs.FLICM()
    assert dock.tune.kinds.currentText() == "FLICM"


def test_the_features_section_reaches_the_fit(viewer, open_dock):
    image = samples.scene().image
    viewer.open_sample("napari-clusterseg", "scene")
    dock = open_dock()
    controls = dock.tune.features.controls
    controls["channels"].list.item(0).setCheckState(Qt.CheckState.Unchecked)
    controls["scaling"].native.setCurrentText("Ignore brightness")
    type_into(controls["smoothing"].native, "1.5")
    type_into(controls["n_components"].native, "3")
    features = cs.Features(
        channels=range(1, 6), scaling="unit-length", smoothing=1.5, n_components=3
    )
    assert dock.features == features
    assert np.array_equal(
        run(dock).labels, cs.segment(image, cs.KMeans(), features=features).labels
    )

    viewer.add_image(pictures.coffee())
    settle(dock)
    assert dock.features.channels is None


def test_settings_that_clash_are_explained(viewer, open_dock, messages):
    viewer.add_image(stripes())
    dock = open_dock("FLICM")
    dock.tune.method.controls["window"].box.setValue(4)
    assert run(dock) is None
    assert messages[-1][0] == "error"
    assert "odd" in dock.status.text


def test_clean_up_changes_the_result_the_table_and_the_recoloured_layer(viewer, open_dock):
    image = samples.phantom().image.data
    viewer.add_image(image, name="p")
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=3)
    raw = run(dock)
    type_into(dock.correct.cleanup.controls["majority"].native, "5")
    type_into(dock.correct.cleanup.controls["min_size"].native, "30")
    settle(dock)
    expected = raw.clean(majority=5, min_size=30)
    assert not np.array_equal(expected.labels, raw.labels)
    assert np.array_equal(viewer.layers["p K-means"].data, expected.labels)
    assert np.array_equal(viewer.layers["p K-means recoloured"].data, expected.recolored())
    assert dock.controller.measurements.table["pixels"].equals(expected.table()["pixels"])
    assert np.array_equal(run(dock).labels, expected.labels)

    for control in dock.correct.cleanup.controls.values():
        type_into(control.native, "1")
    settle(dock)
    assert np.array_equal(dock.result.labels, raw.labels)


def test_memberships_come_and_go_with_their_tick(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    dock = open_dock("Fuzzy c-means")
    result = run(dock)
    click(dock.tune.report.memberships)
    settle(dock)
    assert np.array_equal(viewer.layers["s Fuzzy c-means memberships"].data, result.memberships())
    assert viewer.dims.axis_labels[0] == "class"
    click(dock.tune.report.memberships)
    settle(dock)
    assert names(viewer) == ["s", "s Fuzzy c-means recoloured", "s Fuzzy c-means"]


def test_clustering_by_position_marks_the_centres_and_shows_them_converge(viewer, open_dock):
    viewer.open_sample("napari-clusterseg", "blobs")
    viewer.layers["blobs"].scale = viewer.layers["blobs foreground"].scale = (2, 2)
    dock = open_dock()
    dock.method, dock.features = cs.KMeans(init="corners"), cs.Features(position=1)
    dock.image.mask_choice.setCurrentText("blobs foreground")
    click(dock.tune.report.iterations)
    result = run(dock)
    points = viewer.layers["blobs K-means centres"]
    assert np.allclose(points.data, samples.blobs().centers, atol=1)
    assert tuple(points.scale) == (2, 2)

    steps = viewer.layers["blobs K-means iterations"].data
    assert not isinstance(steps, np.ndarray)
    assert len(steps) == len(result.history) > 1
    assert np.array_equal(np.asarray(steps[-1]), result.labels)
    moving = viewer.layers["blobs K-means moving centres"].data
    assert np.array_equal(moving[moving[:, 0] == 0, 1:], result.history[0].positions)
    drawn = dock.tune.report.objective.plot.listDataItems()[0].getData()[1]
    assert drawn.tolist() == [step.objective for step in result.history]

    dock.features = cs.Features()
    run(dock)
    assert not any("centres" in name for name in names(viewer))


def test_the_wheel_does_not_change_a_setting_in_passing(open_dock):
    dock = open_dock()
    box = dock.tune.method.controls["n_clusters"].number.box
    box.clearFocus()
    where, none = QPointF(5, 5), Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(
        where, where, QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, none,
        Qt.ScrollPhase.NoScrollPhase, False,
    )  # fmt: skip
    QApplication.sendEvent(box, wheel)
    assert dock.method.n_clusters == 4


@pytest.mark.parametrize(
    "key", [s.key for s in PluginManifest.from_file(MANIFEST).contributions.sample_data]
)
def test_each_sample_opens_and_segments(viewer, open_dock, messages, key):
    viewer.open_sample("napari-clusterseg", key)
    dock = open_dock()
    assert "guess" not in dock.chooser.note.text()
    assert run(dock).n_clusters == 4
    assert not messages
