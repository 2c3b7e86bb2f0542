import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from rasterio import Affine
from rasters import UTM, save_raster

from napari_clusterseg.io import read


def grid(size, east=500_000, north=4_000_000):
    return Affine(size, 0, east, 0, -size, north)


def test_natural_order_and_short_names(tmp_path, noise):
    bands = {name: noise(8, 9) for name in ("B2", "B8", "B8A", "B10")}
    paths = [save_raster(tmp_path / f"scene_{n}_sr.TIF", b, nodata=0) for n, b in bands.items()]
    image = read(sorted(paths))
    assert (image.axes, image.channel_names, image.nodata) == ("CYX", tuple(bands), 0)
    assert_array_equal(image.data, list(bands.values()))
    assert image.sources == tuple(paths)


@pytest.mark.parametrize("lazy", [False, True])
def test_coarser_bands_are_resampled_to_the_finest(tmp_path, noise, lazy):
    bands = {"B01": 60, "B02": 10, "B05": 20}
    data = {name: noise(120 // size, 180 // size) for name, size in bands.items()}
    paths = [save_raster(tmp_path / f"{n}.tif", data[n], transform=grid(bands[n])) for n in bands]
    image = read(paths, lazy=lazy)
    assert image.georeference.transform == UTM["transform"]
    for band, (name, size) in zip(image.data, bands.items(), strict=True):
        assert_array_equal(band, np.kron(data[name], np.ones((size // 10,) * 2)))


def test_landsats_panchromatic_grid(tmp_path, noise):
    red = noise(5, 6)
    pan = save_raster(tmp_path / "B8.tif", noise(9, 11), transform=grid(15, 500_007.5, 3_999_992.5))
    image = read([save_raster(tmp_path / "B4.tif", red, transform=grid(30)), pan])
    assert_array_equal(image.data[0, ::2, ::2], red)


@pytest.mark.parametrize(
    "other",
    [{"transform": grid(10, 500_010)}, {"transform": grid(20)}, {"crs": "EPSG:32634"}],
    ids=["shifted", "larger", "next zone"],
)
def test_different_areas_are_refused(tmp_path, noise, other):
    paths = [save_raster(tmp_path / "a.tif", noise(8, 9))]
    paths.append(save_raster(tmp_path / "b.tif", noise(8, 9), **other))
    with pytest.raises(ValueError, match=r"b\.tif and a\.tif cover different areas"):
        read(paths)


def test_each_file_keeps_its_own_nodata_mask_and_type(tmp_path):
    row = np.array([[0, 1, 2, 3]])
    image = read(
        [
            save_raster(tmp_path / "a.tif", row.astype("uint8"), nodata=0),
            save_raster(tmp_path / "b.tif", (row - 1).astype("int16") * 300, nodata=600),
            save_raster(tmp_path / "c.tif", row.astype("uint8"), mask=row != 2),
        ]
    )
    assert image.nodata is None
    assert image.mask.tolist() == [[False, True, False, False]]
    assert image.data[1].tolist() == [[-300, 0, 300, 600]]


def test_one_stack_per_channel(tmp_path, noise):
    data = noise(2, 5, 8, 9)
    paths = [tmp_path / "DAPI.tif", tmp_path / "GFP.tif"]
    for path, stack in zip(paths, data, strict=True):
        tifffile.imwrite(path, stack)
    image = read(paths, axes="ZYX")
    assert (image.axes, image.channel_names) == ("CZYX", ("DAPI", "GFP"))
    assert_array_equal(image.data, data)
    with pytest.raises(ValueError, match="listed twice"):
        read([*paths, paths[0]], axes="ZYX")
    tifffile.imwrite(paths[1], data[1, :, 1:])
    with pytest.raises(ValueError, match="their shapes are"):
        read(paths, axes="ZYX")
