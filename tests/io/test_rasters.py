import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasters import UTM, save_raster

from napari_clusterseg.errors import AxesError
from napari_clusterseg.io import read, read_levels
from napari_clusterseg.io.readers.raster import open_dataset


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_bands_with_their_description(path, noise, interleave):
    data = noise(5, 8, 9, dtype="int16")
    names = ("B1", "B2", "B3", "B4", "B5")
    save_raster(path, data, nodata=-9999, interleave=interleave, attributes={"descriptions": names})
    image = read(path)
    assert (image.axes, image.nodata, image.channel_names) == ("CYX", -9999, names)
    assert (image.spacing, image.unit) == ((10, 10), "m")
    assert image.georeference.crs == UTM["crs"]
    assert image.georeference.transform == UTM["transform"]
    assert_array_equal(image.data, data, strict=True)
    assert_array_equal(read(path, axes="YXC").data, np.moveaxis(data, 0, 2))


@pytest.mark.parametrize("options", [{}, {"photometric": "RGB", "alpha": "UNSPECIFIED"}], ids=str)
def test_near_infrared_is_no_alpha(path, noise, options):
    data = noise(4, 30, 30)
    data[:, :25] = 0
    image = read(save_raster(path, data, **options))
    assert (image.axes, image.mask) == ("CYX", None)
    assert_array_equal(image.data, data)


@pytest.mark.parametrize("count", [2, 4, 6])
def test_an_alpha_band_is_the_mask(path, noise, count):
    data = noise(count, 8, 9)
    data[-1] = np.where(data[0] > 99, 255, 0)
    colors = [ColorInterp.gray] + [ColorInterp.undefined] * (count - 2) + [ColorInterp.alpha]
    image = read(
        save_raster(path, data, attributes=None if count == 4 else {"colorinterp": colors})
    )
    assert image.n_channels == count - 1
    assert_array_equal(image.mask, data[0] > 99)


@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}], ids=["map", "no map"])
def test_a_mask_band(path, noise, place):
    data = noise(3, 8, 9, dtype="uint16")
    mask = data[0] > 30_000
    save_raster(path, data, mask=mask, **place)
    assert_array_equal(read(path).mask, mask)
    assert_array_equal(read(path, axes="TYX").mask, [mask] * 3)


def test_each_band_has_its_own_nodata(tmp_path):
    save_raster(tmp_path / "a.tif", np.array([[[1, 2, 3]], [[1, 3, 2]]], np.uint8))
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{i}"><NoDataValue>{i}</NoDataValue><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">a.tif</SourceFilename><SourceBand>{i}</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for i in (1, 2)
    )
    vrt = tmp_path / "a.vrt"
    vrt.write_text(f'<VRTDataset rasterXSize="3" rasterYSize="1">{bands}</VRTDataset>')
    image = read(vrt)
    assert image.nodata is None
    assert image.mask.tolist() == [[False, True, False]]
    assert tmp_path / "a.tif" in image.sources


@pytest.mark.parametrize("offset", [-0.2, 1e9])
def test_scale_and_offset_give_physical_values(path, noise, offset):
    data = noise(2, 8, 9, dtype="uint16")
    data[0, 0, 0] = 0
    scaling = {"scales": (2e-5, 0.5), "offsets": (offset, 0)}
    image = read(save_raster(path, data, nodata=0, attributes=scaling))
    expected = np.stack([data[0] * 2e-5 + offset, data[1] * 0.5])
    expected[0, 0, 0] = np.nan
    assert image.nodata is None
    assert_allclose(image.data, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["a.img", "a.dat", "a"])
def test_envi_by_its_header_or_its_data(tmp_path, noise, name):
    data = noise(6, 8, 9, dtype="float32")
    save_raster(tmp_path / name, data, driver="ENVI", interleave="bil")
    for given in (name, "a.hdr"):
        image = read(tmp_path / given)
        assert_array_equal(image.data, data)
        assert image.georeference.crs == UTM["crs"]
        assert {tmp_path / name, tmp_path / "a.hdr"} <= set(image.sources)


def test_control_points(path, noise):
    gcps = [GroundControlPoint(r, c, 5e5 + 10 * c, 4e6 - 10 * r) for r in (0, 8) for c in (0, 9)]
    place = read(save_raster(path, noise(8, 9), transform=None, gcps=gcps)).georeference
    assert (len(place.gcps), place.crs) == (4, UTM["crs"])
    assert place.transform.almost_equals(UTM["transform"])


def test_a_world_file_beside_a_plain_tiff(path, noise):
    tifffile.imwrite(path, noise(8, 9))
    path.with_suffix(".tfw").write_text("2\n0\n0\n-2\n101\n499\n")
    place = read(path).georeference
    assert (place.crs, place.transform[:6]) == (None, (2, 0, 100, 0, -2, 500))


def test_bands_as_pages_are_not_cut_to_the_first(path, noise):
    data = noise(5, 8, 9)
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tifffile.imwrite(path, data, extratags=tags)
    with pytest.raises(AxesError):
        read(path)
    image = read(path, axes="CYX")
    assert_array_equal(image.data, data)
    assert image.georeference.transform == UTM["transform"]


@pytest.mark.parametrize("stale", ['{"shape": [90, 90]}', "ImageJ=1.53\nimages=30\nslices=30\n"])
def test_a_description_copied_from_another_file_is_ignored(path, noise, stale):
    data = noise(8, 9)
    with open_dataset(save_raster(path, data), "r+") as dataset:
        dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION=stale)
    assert_array_equal(read(path).data, data)


def test_overviews_are_levels(path, noise):
    save_raster(path, noise(2, 64, 96), overviews=[2, 4], mask=np.tri(64, 96, dtype=bool))
    levels = read_levels(path)
    assert [level.mask.shape for level in levels] == [(64, 96), (32, 48), (16, 24)]
    assert [level.spacing[0] for level in levels] == [10, 20, 40]
