import ngff_zarr
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from napari_clusterseg.errors import AxesError
from napari_clusterseg.io import label_suffix, read, read_levels, write_labels


def save(path, data, dims, version="0.4", **description):
    units = {axis: "nanometer" for axis in dims if axis in "zyx"}
    image = ngff_zarr.to_ngff_image(data, dims=tuple(dims), axes_units=units, **description)
    levels = ngff_zarr.to_multiscales(image, [2], method=ngff_zarr.Methods.ITKWASM_BIN_SHRINK)
    ngff_zarr.to_ngff_zarr(str(path), levels, version=version)
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_levels_with_their_calibration(tmp_path, noise, version):
    data = noise(1, 2, 1, 64, 96)
    scale = {"z": 9.0, "y": 2.0, "x": 3.0}
    fine, coarse = read_levels(save(tmp_path / "a.zarr", data, "tczyx", version, scale=scale))
    assert (fine.axes, fine.spacing, fine.unit) == ("CYX", (2, 3), "nm")
    assert coarse.spacing == (4, 6)
    assert_array_equal(fine.data, data.squeeze())
    assert label_suffix(fine) == ".ome.zarr"


def test_a_level_with_one_plane_left_keeps_its_axis(tmp_path, noise):
    image = ngff_zarr.to_ngff_image(noise(1, 2, 64, 64), dims=tuple("tzyx"))
    halved = [{"z": 2, "y": 2, "x": 2}]
    levels = ngff_zarr.to_multiscales(image, halved, method=ngff_zarr.Methods.ITKWASM_BIN_SHRINK)
    ngff_zarr.to_ngff_zarr(str(tmp_path / "a.zarr"), levels)
    assert [each.data.shape for each in read_levels(tmp_path / "a.zarr")] == [
        (2, 64, 64),
        (1, 32, 32),
    ]


def test_a_shared_scale_and_channel_labels(tmp_path, noise):
    path = save(tmp_path / "a.zarr", noise(2, 64, 96), "cyx", scale={"y": 2.0, "x": 3.0})
    group = zarr.open_group(path, use_consolidated=False)
    (multiscale,) = group.attrs["multiscales"]
    multiscale["coordinateTransformations"] = [{"type": "scale", "scale": [1, 10, 10]}]
    omero = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    group.attrs.update(multiscales=[multiscale], omero=omero)
    zarr.consolidate_metadata(path)
    image = read(path)
    assert (image.spacing, image.channel_names) == ((20, 30), ("DAPI", "GFP"))


def test_labels_lie_on_a_translated_source(tmp_path, noise):
    place = {"scale": {"y": 2.0, "x": 3.0}, "translation": {"y": 100.0, "x": -7.0}}
    image = read(save(tmp_path / "a.zarr", noise(2, 64, 96), "cyx", **place))
    assert image.translation == (100, -7)
    write_labels(tmp_path / "b.zarr", image.data[0] % 2, image, names=["a"], colors=["#ffffff"])
    (saved,) = ngff_zarr.from_ngff_zarr(str(tmp_path / "b.zarr"), validate=True).images
    assert {"scale": saved.scale, "translation": saved.translation} == place


def test_a_bioformats2raw_container(tmp_path, noise):
    data = noise(64, 96)
    zarr.open_group(tmp_path / "a.zarr", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    save(tmp_path / "a.zarr" / "0", data, "yx")
    assert_array_equal(read(tmp_path / "a.zarr").data, data)


def test_a_bare_array(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones((5, 8, 9)))
    with pytest.raises(AxesError, match="Set axes"):
        read(tmp_path / "a.zarr")
    assert read(tmp_path / "a.zarr", axes="CYX").n_channels == 5
    zarr.create_array(tmp_path / "b.zarr", data=np.ones((5, 8, 9)), dimension_names=list("zyx"))
    assert read(tmp_path / "b.zarr").axes == "ZYX"
