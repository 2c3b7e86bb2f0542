"""napari's reader and writer, without a window."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from gui.driving import OURS
from napari.components import ViewerModel
from napari.plugins import _npe2
from npe2 import PluginManager
from numpy.testing import assert_array_equal
from products import LANDSAT
from rasters import save_raster

import napari_clusterseg as cs
from napari_clusterseg import io
from napari_clusterseg.gui import layer_image
from napari_clusterseg.gui.contributions.reader import get_reader
from napari_clusterseg.gui.layers.origin import RESULT_KEY


@pytest.fixture(autouse=True, scope="module")
def plugins():
    PluginManager.instance().discover()


@pytest.fixture
def image():
    noise = np.random.default_rng(0).integers(1, 20, (600, 30))
    return (np.arange(30) // 10 * 80 + noise).astype(np.uint8)


def hex_of(layer, label):
    return "#" + np.rint(255 * layer.get_color(label)[:3]).astype("u1").tobytes().hex()


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.ome.zarr", "a.png"])
def test_a_saved_result_opens_as_labels_that_can_be_painted_and_saved_again(tmp_path, image, name):
    source, path, viewer = tmp_path / "image.tif", tmp_path / name, ViewerModel()
    if name == "a.tif":
        save_raster(source, image)
    else:
        tifffile.imwrite(source, image, imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    result = cs.segment(cs.read(source), cs.KMeans(n_clusters=3))
    result.rename({2: "stroma"}).with_colors({2: "#123456"}).save(path)
    picture, layer = (viewer.open(each, plugin=OURS)[0] for each in (source, path))
    assert (type(layer).__name__, layer.metadata[RESULT_KEY]) == ("Labels", path)
    assert (layer.features["name"][2], hex_of(layer, 2)) == ("stroma", "#123456")
    assert_array_equal(layer.data, result.labels)
    assert_array_equal(layer.extent.world, picture.extent.world)
    layer.brush_size = 30
    layer.paint((300, 15), 5)
    layer.save(str(path), plugin=OURS)
    again = cs.load_result(path)
    assert_array_equal(again.labels, layer.data)
    assert (again.names[1], again.n_clusters) == ("stroma", 5)


@pytest.mark.parametrize("name", ["map.tif", "dates.tif", "plane.png", "volume.ome.zarr"])
def test_labels_of_the_first_release_open_as_labels(tmp_path, name):
    with zipfile.ZipFile(Path(__file__).parents[1] / "io" / "saved_results.zip") as archive:
        archive.extractall(tmp_path)
    (layer,) = ViewerModel().open(tmp_path / "0.1.0" / name, plugin=OURS)
    assert (layer.features["name"][3], hex_of(layer, 2)) == ("Class 3", "#f5a623")


def test_the_reader_takes_only_folders_that_it_can_read(tmp_path, image):
    zarr.create_array(tmp_path / "image.zarr", data=image)
    zarr.create_group(tmp_path / "empty.zarr")
    (tmp_path / "letters").mkdir()
    taken = [path.name for path in (tmp_path, *tmp_path.iterdir()) if get_reader(str(path))]
    assert taken == ["image.zarr"]
    assert get_reader("photo.JPG") is None


def test_an_ordinary_png_opens_as_it_does_in_napari(tmp_path, image):
    PIL.Image.fromarray(image).save(tmp_path / "a.png")
    (layer,) = ViewerModel().open(tmp_path / "a.png", plugin=OURS)
    assert type(layer).__name__ == "Image"
    assert_array_equal(layer.data, image)


def test_images_that_differ_get_a_layer_each(tmp_path, image):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(image)
        tiff.write(image[:50])
    layers = ViewerModel().open(tmp_path / "a.ome.tif", plugin=OURS)
    assert [(each.data.shape[0], each.visible) for each in layers] == [(600, True), (50, False)]
    assert layer_image(layers[1]).position == 1


@pytest.mark.parametrize("name", ["0T-4C-5Z.czi", "ND2_dims_rgb.nd2", "HAADFscan.mrc"])
def test_a_microscopes_file_opens_as_in_python(data, name):
    pytest.importorskip("bioio")
    path = data / "formats" / "vendor" / name
    shown, read = layer_image(ViewerModel().open(path, plugin=OURS)[0]), cs.read(path)
    assert (shown.axes, shown.channel_names, shown.unit) == (
        read.axes,
        read.channel_names,
        read.unit,
    )
    assert shown.spacing == pytest.approx(read.spacing)
    assert_array_equal(shown.data, read.data)


@pytest.mark.parametrize("plugin", ["napari", OURS])
def test_a_fourth_plane_that_would_hide_the_picture_is_asked_about(tmp_path, image, plugin):
    corner = np.zeros_like(image)
    corner[:9, :9] = 255
    save_raster(tmp_path / "a.tif", np.stack([image, image, image, corner]))
    (layer,) = ViewerModel().open(tmp_path / "a.tif", plugin=plugin)
    with pytest.raises(ValueError, match="if it is a fourth channel"):
        layer_image(layer)
    assert layer_image(layer, axes="YXC").n_channels == 4


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_napari_shows_a_tiff_unturned_and_its_labels_lie_on_that(tmp_path, image, orientation):
    options = {"resolution": (2e4, 1e4), "resolutionunit": "centimeter"}
    tags = [(274, "H", 1, orientation, True)]
    tifffile.imwrite(tmp_path / "a.tif", ~image, photometric=0, extratags=tags, **options)
    shown = layer_image(ViewerModel().open(tmp_path / "a.tif", plugin="napari")[0])
    assert_array_equal(shown.data, image)
    assert shown.spacing == (1, 0.5)


AWKWARD = {
    "5D": (np.arange(720).reshape(2, 3, 4, 5, 6), {}),
    "negative": (np.arange(-5, 25).reshape(5, 6), {}),
    "64-bit": (np.arange(30).reshape(5, 6) << 40, {}),
    "x, y, z": (np.arange(210).reshape(5, 6, 7), {"axis_labels": list("xyz")}),
}


@pytest.mark.parametrize("plugin", [None, OURS])
@pytest.mark.parametrize("kind", AWKWARD)
def test_labels_that_ome_cannot_hold_are_saved_as_napari_saves_them(tmp_path, kind, plugin):
    labels, options = AWKWARD[kind]
    layer = ViewerModel().add_labels(labels, scale=[2] * labels.ndim, **options)
    layer.save(str(tmp_path / "ours.tif"), plugin=plugin)
    layer.save(str(tmp_path / "its.tif"), plugin="napari")
    assert (tmp_path / "ours.tif").read_bytes() == (tmp_path / "its.tif").read_bytes()


def test_labels_in_a_zarr_array_are_saved(tmp_path):
    labels = zarr.array(np.arange(72).reshape(8, 9))
    ViewerModel().add_labels(labels).save(str(tmp_path / "a.tif"), plugin=OURS)
    assert_array_equal(cs.read(tmp_path / "a.tif").data, labels)


@pytest.mark.parametrize("order", [("napari", OURS), (OURS, "napari")])
def test_a_scripts_tiff_goes_to_napari_whichever_plugin_is_found_first(order):
    manifests = {each.name: each for each in _npe2.iter_manifests()}
    manager = PluginManager()
    for name in order:
        manager.register(manifests[name])
    for name in ("a.tif", "a.TIFF", "a"):
        assert manager.get_writer(name, ["labels"])[0].plugin_name == "napari"


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr", "a.png"])
@pytest.mark.parametrize("top", [1, 200, 70_000])
def test_a_painted_layer_is_saved_in_its_own_colours(tmp_path, name, top):
    labels, path = np.zeros((8, 9), np.int32), tmp_path / name
    labels[:2], labels[5:] = 1, top
    layer = ViewerModel().add_labels(labels)
    if top > 2**16 and name == "a.png":
        with pytest.raises(OSError, match="A PNG can't hold"):
            layer.save(str(path), plugin=OURS)
        return
    layer.save(str(path), plugin=OURS)
    saved = io.read_result(path)
    assert_array_equal(saved.levels[0].data, labels)
    assert saved.colors == {label: hex_of(layer, label) for label in (1, top)}
    if name == "a.ome.zarr":
        ngff_zarr = pytest.importorskip("ngff_zarr")
        ngff_zarr.from_ngff_zarr(str(path), validate=True)
        assert all(zarr.open_group(path).attrs["ome"]["image-label"].values())
    elif top < 256:
        with PIL.Image.open(path) as picture:
            assert "#" + picture.convert("RGB").tobytes()[-3:].hex() == hex_of(layer, top)


@pytest.mark.parametrize("packed", [False, True])
def test_an_older_landsat_download_is_refused_with_the_cause(tmp_path, packed):
    scene = "LC08_L1TP_190027_20170601_20170615_01_T1"
    bands = {name: np.full((8, 8), 9000, np.uint16) for name in ("B2", "B3")}
    path = tmp_path / scene
    path.mkdir()
    for name, counts in bands.items():
        save_raster(path / f"{scene}_{name}.TIF", counts)
    files = sorted(path.iterdir())
    path = shutil.make_archive(path, "tar", path) if packed else path
    with pytest.raises(ValueError, match=r"before Landsat's Collection 2.*Open Files as Stack"):
        ViewerModel().open(path, plugin=OURS)
    with pytest.raises(ValueError, match=r"before Landsat's Collection 2.*as a list"):
        cs.read(path)
    layer = ViewerModel().open(files, stack=True, plugin=OURS)[0]
    assert layer.data.shape == cs.read(files).data.shape == (2, 8, 8)


def test_a_damaged_product_is_refused_with_the_cause(tmp_path):
    (tmp_path / f"{LANDSAT}_SR_B4.TIF").write_bytes(b"cut short")
    with pytest.raises(ValueError, match=r"Can't read .*_SR_B4\.TIF"):
        ViewerModel().open(tmp_path, plugin=OURS)
