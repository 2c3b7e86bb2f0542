import csv
from dataclasses import replace
from xml.etree import ElementTree

import dask.array as da
import ngff_zarr
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasters import save_raster

from napari_clusterseg import Image, KMeans, load_result, segment
from napari_clusterseg.io import (
    label_suffix,
    read,
    read_levels,
    write_csv,
    write_image,
    write_labels,
)

LEGEND = {
    "names": ["water", "<b>x</b> & é", "=SUM(A1)"],
    "colors": ["#0000ff", "#102030", "#ffff00"],
}


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:32633",
        "+proj=laea +lat_0=47.3 +lon_0=11.1 +ellps=GRS80",
        "+proj=eqearth +lon_0=11 +ellps=GRS80",
    ],
)
def test_a_geotiff_has_its_place_colours_and_names(tmp_path, noise, crs):
    turned = rasterio.Affine(8, 6, 1000, 6, -8, 2000)
    source = save_raster(tmp_path / "a.tif", noise(2, 600, 70), crs=crs, transform=turned)
    image, labels = read(source), noise(600, 70) % 4
    path = tmp_path / f"b{label_suffix(image)}"
    write_labels(path, labels, image, **LEGEND)
    with rasterio.open(source) as original, rasterio.open(path) as saved:
        assert (saved.crs, saved.transform, saved.nodata) == (original.crs, turned, 0)
        assert_array_equal(saved.read(1), labels)
        assert_array_equal(saved.dataset_mask() > 0, labels > 0)
        assert saved.colormap(1)[2] == (16, 32, 48, 255)
        assert saved.tags(1)["CLASS_2"] == LEGEND["names"][1]
        assert saved.overviews(1) == [2]
        assert saved.compression is not None
    categories = ElementTree.parse(f"{path}.aux.xml").findall(".//Category")
    assert [each.text for each in categories[1:]] == LEGEND["names"]
    assert_array_equal(read(path).data, labels)


def test_a_sensor_model_is_carried(tmp_path, noise):
    scalars = [
        f"{n}_{part}"
        for n in ("height", "lat", "long", "line", "samp")
        for part in ("off", "scale")
    ]
    terms = [f"{n}_{part}_coeff" for n in ("line", "samp") for part in ("num", "den")]
    rpcs = RPC(**dict.fromkeys(scalars, 2.0), **dict.fromkeys(terms, [1.0] * 20))
    source = save_raster(tmp_path / "a.tif", noise(8, 9), crs=None, transform=None, rpcs=rpcs)
    write_labels(tmp_path / "b.tif", noise(8, 9) % 4, read(source), **LEGEND)
    assert read(tmp_path / "b.tif").georeference.rpcs == read(source).georeference.rpcs


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.ome.zarr"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (3, 1, 9), (4, 9, 1), (2, 5, 3), (1, 3, 4), (3, 1, 1)], ids=str
)
def test_thin_shapes_are_not_taken_for_colour(tmp_path, noise, shape, name, lazy):
    labels = noise(*shape) % 4
    place = read(save_raster(tmp_path / "a.tif", noise(2, 2))).georeference
    like = Image(da.from_array(labels) if lazy else labels, "TYX", georeference=place)
    write_labels(tmp_path / name, like.data, like, **LEGEND)
    saved = read(tmp_path / name)
    assert "S" not in saved.axes
    assert_array_equal(saved.data, labels[0] if len(labels) == 1 else labels, strict=True)


@pytest.mark.parametrize("system", ["EPSG:32633", rasterio.crs.CRS()], ids=["UTM", "no CRS"])
def test_control_points_are_carried(tmp_path, noise, system):
    gcps = [GroundControlPoint(r, c, 5e5 + 9 * c + r, 4e6 - r * c) for r in (0, 8) for c in (0, 9)]
    image = read(
        save_raster(tmp_path / "a.tif", noise(8, 9), crs=system, transform=None, gcps=gcps)
    )
    write_labels(tmp_path / "b.tif", noise(8, 9) % 4, image, **LEGEND)
    with rasterio.open(tmp_path / "b.tif") as saved:
        points, crs = saved.gcps
    assert [(p.row, p.col, p.x, p.y) for p in points] == [(p.row, p.col, p.x, p.y) for p in gcps]
    assert (crs or None) == image.georeference.crs


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("count", [1, 3, 4, 5])
def test_a_georeferenced_image_keeps_its_mask_and_nodata(tmp_path, noise, count, lazy):
    data, mask = noise(count, 600, 70), noise(600, 70) > 99
    options = {"photometric": "RGB" if count == 3 else "MINISBLACK"}
    image = read(save_raster(tmp_path / "a.tif", data, mask=mask, nodata=7, **options), lazy=lazy)
    write_image(tmp_path / "b.tif", image)
    with rasterio.open(tmp_path / "a.tif") as original, rasterio.open(tmp_path / "b.tif") as saved:
        assert (saved.colorinterp, saved.nodata) == (original.colorinterp, 7)
        assert_array_equal(saved.read(), data)
        assert_array_equal(saved.dataset_mask() > 0, mask)
    assert_array_equal(read_levels(tmp_path / "b.tif")[1].mask, mask[::2, ::2])


@pytest.mark.parametrize("suffix", [".ome.tif", ".tif", ".ome.zarr"])
@pytest.mark.parametrize("axes", ["TZYX", "ZTYX", "XYZT"])
def test_labels_keep_their_calibration(tmp_path, noise, suffix, axes):
    sizes, steps = {"T": 2, "Z": 3, "Y": 20, "X": 530}, {"Z": 2.0, "Y": 0.25, "X": 0.5}
    labels = noise(*(sizes[axis] for axis in axes)) % 4
    like = Image(labels, axes, spacing=[steps[axis] for axis in axes if axis in steps], unit="um")
    write_labels(tmp_path / f"a{suffix}", labels, like, **LEGEND)
    fine, coarse = read_levels(tmp_path / f"a{suffix}")
    assert (fine.spacing, fine.unit, coarse.spacing) == ((2, 0.25, 0.5), "µm", (2, 0.5, 1))
    assert_array_equal(fine.data, np.einsum(f"{axes}->{fine.axes}", labels), strict=True)
    assert_array_equal(coarse.data, fine.data[..., ::2, ::2])


def test_ome_files_name_their_classes(tmp_path, noise):
    labels = noise(8, 9) % 4
    for name in ("a.ome.tif", "a.ome.zarr"):
        write_labels(tmp_path / name, labels, Image(labels), **LEGEND)
    xml = ElementTree.fromstring(tifffile.tiffcomment(tmp_path / "a.ome.tif"))
    assert [each.text for each in xml.findall(".//{*}M")] == LEGEND["names"]
    described = zarr.open_group(tmp_path / "a.ome.zarr").attrs["ome"]["image-label"]
    assert [each["name"] for each in described["properties"]] == LEGEND["names"]
    assert described["colors"][1] == {"label-value": 2, "rgba": [16, 32, 48, 255]}
    saved = ngff_zarr.from_ngff_zarr(str(tmp_path / "a.ome.zarr"), validate=True)
    assert_array_equal(saved.images[0].data, labels)


def test_an_indexed_png(tmp_path, noise):
    labels = noise(8, 9) % 4
    write_labels(tmp_path / "a.png", labels.astype("int32"), Image(labels), **LEGEND)
    with PIL.Image.open(tmp_path / "a.png") as picture:
        assert (picture.mode, picture.info["transparency"]) == ("P", 0)
        assert picture.getpalette()[6:9] == [16, 32, 48]
        assert_array_equal(picture, labels)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".zarr"])
def test_300_classes_are_not_wrapped(tmp_path, suffix):
    labels = np.arange(1, 301).reshape(15, 20)
    legend = {"names": ["a"] * 300, "colors": ["#123456"] * 300}
    write_labels(tmp_path / f"a{suffix}", labels, Image(labels), **legend)
    assert_array_equal(read(tmp_path / f"a{suffix}").data, labels.astype("uint16"), strict=True)


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr"])
@pytest.mark.parametrize("dtype", ["float32", "float16", ">u2", "int64", "bool"])
def test_channels_keep_their_names_and_values(tmp_path, noise, suffix, dtype):
    data = (noise(8, 9, 3) % 5).astype(dtype)
    write_image(tmp_path / f"a{suffix}", Image(data, "YXC", channel_names=LEGEND["names"]))
    image = read(tmp_path / f"a{suffix}", axes="YXC")
    assert list(image.channel_names) == LEGEND["names"]
    assert_array_equal(image.data, data)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("samples", [3, 4])
def test_colour_stays_colour(tmp_path, noise, suffix, samples):
    data = noise(30, 600, samples, dtype="uint16")
    data[..., 3:] = 65535
    write_image(tmp_path / f"a{suffix}", Image(da.from_array(data, chunks=(20, 250, 2)), "YXS"))
    image = read(tmp_path / f"a{suffix}")
    assert image.axes == "YXS"
    assert_array_equal(image.data, data)


def test_what_cannot_be_saved_says_why(tmp_path):
    stack = Image(np.ones((2, 8, 9), np.uint8), "ZYX")
    for name, labels, reason in [
        ("a.jpg", stack.data, "end the name in"),
        ("a.png", stack.data, "one grey or colour plane"),
        ("a.tif", stack.data[0], "have the shape"),
        ("a.tif", stack.data * 0.5, "whole numbers"),
        ("a.tif", -stack.data.astype(int), "negative"),
    ]:
        with pytest.raises(ValueError, match=reason):
            write_labels(tmp_path / name, labels, stack, **LEGEND)
    with pytest.raises(ValueError, match="can't hold float64"):
        write_image(tmp_path / "a.png", replace(stack, data=np.ones((8, 9)), axes="YX"))
    assert not list(tmp_path.iterdir())


def test_text_stays_text_in_a_csv(tmp_path):
    names = ["=SUM(A1)", "<b>x</b>", 'a,"b"\nc', " @x", "µm"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"name": names, "+mean": [-1.5, np.nan, 0, 1, 2]}))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:3] == [["name", "'+mean"], ["'=SUM(A1)", "-1.5"], ["<b>x</b>", ""]]
    assert [row[0] for row in rows[3:]] == ['a,"b"\nc', "' @x", "µm"]


def test_numbers_in_a_csv_are_written_as_python_writes_them(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=2000) * 10.0 ** random.integers(-20, 20, 2000)
    values[:7] = 0, -0.0, 1e-4, 1e15, 3, np.inf, np.nan
    write_csv(tmp_path / "a.csv", pd.DataFrame({"x": values}))
    with (tmp_path / "a.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["x", *(repr(value).replace("nan", "") for value in values.tolist())]


def test_a_legend_lists_no_number_that_is_no_class(tmp_path):
    data = np.arange(1200, dtype=np.uint16).reshape(30, 40)
    image = read(save_raster(tmp_path / "scene.tif", data))
    result = segment(image, KMeans(n_clusters=3)).recode({2: 0, 3: 10})
    for name in ("a.tif", "a.ome.tif", "a.ome.zarr"):
        result.save(tmp_path / name)
        assert load_result(tmp_path / name).names == result.names
    with rasterio.open(tmp_path / "a.tif") as saved:
        assert set(saved.tags(1)) == {"CLASS_1", "CLASS_10"}
    described = zarr.open_group(tmp_path / "a.ome.zarr").attrs["ome"]["image-label"]
    for entries in (described["colors"], described["properties"]):
        assert [entry["label-value"] for entry in entries] == [1, 10]
