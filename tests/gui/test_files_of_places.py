"""Polygons and rasters from files, as the known classes and as the mask."""

import json

import numpy as np
import pytest
from gui.driving import (
    OURS,
    assert_all_agree,
    click,
    has_learned,
    run,
    settle,
    stripe_labels,
    stripes,
    type_into,
    write_map,
)

import napari_clusterseg as cs


def write_fields(path, *covers):
    """Fields of 20 rows by 9 columns on that map, each from the column that is given."""
    features = []
    for cover, column in (item for each in covers for item in each.items()):
        west, east = 10 + column / 1000, 10 + (column + 9) / 1000
        ring = [[west, 49.99], [east, 49.99], [east, 49.97], [west, 49.97], [west, 49.99]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"cover": cover}, "geometry": geometry})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("how", ["a layer of the file", "the file"])
def test_field_polygons_name_the_classes_and_teach_new_ones(viewer, open_dock, tmp_path, how):
    pytest.importorskip("pyogrio")
    viewer.open(write_map(tmp_path / "s.tif", stripes(levels=(20, 60, 160, 230))), plugin=OURS)
    fields = write_fields(
        tmp_path / "f.geojson",
        {
            "water": 3,
            "crop": 33,
        },
        {"crop": 48},
    )
    dock = open_dock()
    dock.method = cs.KMeans(n_clusters=3)
    run(dock)
    known = dock.correct.known
    if how == "the file":
        known.reference.choose(fields)
    else:
        viewer.open(fields, plugin=OURS)
    click(known.assign)
    settle(dock)
    assert (dock.result.names, stripe_labels(dock.result.labels)) == (
        ("crop", "water"),
        [2, 2, 1, 1],
    )
    known.reference.choose(write_fields(tmp_path / "g.geojson", {"water": 3, "marsh": 18}))
    click(known.learn)
    settle(dock)
    assert_all_agree(dock, tmp_path)
    assert dock.result.names[2] == "marsh"
    assert has_learned(dock.result.labels, 3)
    dock.undo()
    settle(dock)
    assert dock.result.names == ("crop", "water")


@pytest.mark.parametrize("kind", ["polygons", "values"])
def test_a_mask_file_reaches_the_result_the_script_and_the_batch(
    viewer, open_dock, answer, tmp_path, kind
):
    pytest.importorskip("pyogrio")
    (tmp_path / "in").mkdir()
    viewer.open(write_map(tmp_path / "in" / "s.tif", stripes()), plugin=OURS)
    dock, inside = open_dock(), np.ones((40, 60), bool)
    inside[10:30, 18:27] = False
    if kind == "polygons":
        answer(write_fields(tmp_path / "cloud.geojson", {"cloud": 18}))
    else:
        answer(write_map(tmp_path / "quality.tif", np.where(inside, 4, 9).astype(np.uint8)))
    dock.image.mask_choice.setCurrentText("a file…")
    if kind == "values":
        type_into(dock.image.mask_values, "8, 9")
    click(dock.image.invert)
    assert np.array_equal(run(dock).labels > 0, inside)
    assert_all_agree(dock, tmp_path)
    type_into(dock.save.folder.images, str(tmp_path / "in"))
    assert "every image" in dock.save.folder.note.text()
    click(dock.save.folder.start)
    settle(dock)
    assert np.array_equal(cs.read(tmp_path / "in/results/s_labels.tif").data, dock.result.labels)


def test_one_layer_of_a_geopackage_masks_the_folder_too(viewer, open_dock, tmp_path):
    pyogrio = pytest.importorskip("pyogrio")
    for name, column in (("lake", 3), ("wood", 18)):
        meta, _, shapes, _ = pyogrio.raw.read(write_fields(tmp_path / "f.geojson", {name: column}))
        options = {"layer": name, "crs": meta["crs"], "geometry_type": "Polygon"}
        pyogrio.raw.write(tmp_path / "areas.gpkg", shapes, [], [], **options)
    (tmp_path / "in").mkdir()
    viewer.open(write_map(tmp_path / "in" / "s.tif", stripes()), plugin=OURS)
    wood = viewer.open(tmp_path / "areas.gpkg", plugin=OURS)[1]
    dock = open_dock()
    dock.image.mask_choice.setCurrentText(wood.name)
    click(dock.image.invert)
    assert np.unique(np.nonzero(run(dock).labels == 0)[1]).tolist() == list(range(18, 27))
    type_into(dock.save.folder.images, str(tmp_path / "in"))
    click(dock.save.folder.start)
    settle(dock)
    assert np.array_equal(cs.read(tmp_path / "in/results/s_labels.tif").data, dock.result.labels)
