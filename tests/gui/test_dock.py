import subprocess
import sys
from importlib import resources

import numpy as np
import pytest
from gui.driving import click, names, run, settle, stripes, type_into, unfold
from napari.utils.colormaps.standardize_color import transform_color
from npe2 import PluginManifest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication
from skimage import data as pictures

import napari_clusterseg as cs
from napari_clusterseg import samples
from napari_clusterseg.gui.widgets.layout import Section

MANIFEST = resources.files("napari_clusterseg") / "napari.yaml"
KINDS = list(cs.METHODS.values())


def test_the_manifest_is_valid():
    command = [sys.executable, "-m", "npe2", "validate", "--imports", str(MANIFEST)]
    assert "valid!" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_every_method_is_in_both_menus():
    contributions = PluginManifest.from_file(MANIFEST).contributions
    assert {w.display_name for w in contributions.widgets} == {kind.title for kind in KINDS}
    segment_menu = contributions.menus["napari/layers/segment"]
    assert [item.command for item in segment_menu] == [w.command for w in contributions.widgets]


def test_the_segment_menu_opens_the_dock(viewer):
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

    status = dock.status.note.text()
    assert ("Region contrast" in status) == kind.shows_contrast
    assert ("Partition coefficient" in status) == ("Partition entropy" in status) == kind.soft
    assert all(
        control.native.toolTip()
        for control in [
            dock.settings.method.controls[name]
            for name in kind.model_fields
            if name != "n_clusters"
        ]
    )
    for section in dock.findChildren(Section):
        section.set_open(True)
    QApplication.processEvents()
    assert dock.widget().minimumSizeHint().width() <= 320


def test_a_newcomer_sees_the_image_k_and_run(viewer, open_dock):
    viewer.add_image(stripes())
    dock = open_dock()
    controls = dock.settings.method.controls
    assert [name for name in controls if controls[name].native.isVisible()] == ["n_clusters"]
    assert not any(section.content.isVisible() for section in dock.findChildren(Section))
    assert dock.widget().sizeHint().height() < 500


def test_a_second_run_updates_the_layers_in_place(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    dock = open_dock()
    run(dock)
    before = list(viewer.layers)
    viewer.layers["s K-means"].opacity = 0.25
    type_into(dock.settings.method.controls["n_clusters"].native, "2")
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
    assert dock.settings.method.controls["n_clusters"].widget.value == method.n_clusters
    assert dock.settings.method.controls["tol"].widget.value == method.tol
    with pytest.raises(ValueError, match="KMeans"):
        dock.method = cs.FLICM()


def test_the_features_section_reaches_the_fit(viewer, open_dock):
    image = samples.scene().image
    viewer.open_sample("napari-clusterseg", "scene")
    dock = open_dock()
    unfold(dock.settings.sections[0])
    controls = dock.settings.features.controls
    controls["channels"].list.item(0).setCheckState(Qt.CheckState.Unchecked)
    controls["scaling"].native.setCurrentText("unit-length")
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
    dock.settings.method.controls["window"].widget.value = 4
    assert run(dock) is None
    assert messages[-1][0] == "error"
    assert "odd" in dock.status.note.text()


def test_clean_up_changes_the_result_the_table_and_the_recoloured_layer(viewer, open_dock):
    image = samples.phantom().image.data
    viewer.add_image(image, name="p")
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=3)
    raw = run(dock)
    unfold(dock.settings.sections[1])
    type_into(dock.settings.cleanup.controls["majority"].native, "5")
    type_into(dock.settings.cleanup.controls["min_size"].native, "30")
    settle(dock)
    expected = raw.clean(majority=5, min_size=30)
    assert not np.array_equal(expected.labels, raw.labels)
    assert np.array_equal(viewer.layers["p K-means"].data, expected.labels)
    assert np.array_equal(viewer.layers["p K-means recoloured"].data, expected.recolored())
    assert dock.session.measures.table["pixels"].equals(expected.table()["pixels"])
    assert np.array_equal(run(dock).labels, expected.labels)

    for control in dock.settings.cleanup.controls.values():
        type_into(control.native, "1")
    settle(dock)
    assert np.array_equal(dock.result.labels, raw.labels)


def test_memberships_come_and_go_with_their_tick(viewer, open_dock):
    viewer.add_image(stripes(), name="s")
    dock = open_dock("Fuzzy c-means")
    result = run(dock)
    unfold(dock.extras)
    click(dock.extras.memberships)
    settle(dock)
    assert np.array_equal(viewer.layers["s Fuzzy c-means memberships"].data, result.memberships())
    assert viewer.dims.axis_labels[0] == "class"
    click(dock.extras.memberships)
    settle(dock)
    assert names(viewer) == ["s", "s Fuzzy c-means recoloured", "s Fuzzy c-means"]


def test_clustering_by_position_marks_the_centres_and_shows_them_converge(viewer, open_dock):
    viewer.open_sample("napari-clusterseg", "blobs")
    viewer.layers["blobs"].scale = viewer.layers["blobs foreground"].scale = (2, 2)
    dock = open_dock()
    dock.method, dock.features = cs.KMeans(init="corners"), cs.Features(position=1)
    dock.source.mask_choice.setCurrentText("blobs foreground")
    unfold(dock.extras)
    click(dock.extras.iterations)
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
    drawn = dock.extras.chart.plot.listDataItems()[0].getData()[1]
    assert drawn.tolist() == [step.objective for step in result.history]

    dock.features = cs.Features()
    run(dock)
    assert not any("centres" in name for name in names(viewer))


def test_the_wheel_does_not_change_a_setting_in_passing(open_dock):
    dock = open_dock()
    box = dock.settings.method.controls["n_clusters"].native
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
    assert "guess" not in dock.source.note.text()
    assert run(dock).n_clusters == 4
    assert not messages
