from pathlib import Path

import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_array_equal
from rasters import save_raster

from napari_clusterseg.io import read

WRITERS = {
    "plain.tif": lambda path, data: tifffile.imwrite(path, data),
    "one_page.tif": lambda path, data: tifffile.imwrite(path, data, truncate=True),
    "lzw.tif": lambda path, data: tifffile.imwrite(path, data, compression="lzw"),
    "pages.tif": lambda path, data: tifffile.imwrite(path, data, compression=8, metadata=None),
    "imagej.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True),
    "a.ome.tif": lambda path, data: tifffile.imwrite(path, data),
    "geo.tif": save_raster,
    "envi.img": lambda path, data: save_raster(path, data, driver="ENVI"),
    "a.png": lambda path, data: PIL.Image.fromarray(data[0]).save(path),
    "a.jpg": lambda path, data: PIL.Image.fromarray(data[0]).save(path),
}


@pytest.mark.parametrize("kept", [0, 0.002, 0.21, 0.6, 0.9])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused_by_name(tmp_path, noise, name, kept):
    path = tmp_path / name
    WRITERS[name](path, noise(5, 64, 64))
    axes = "CYX" if path.suffix in (".tif", ".img") else None
    assert read(path, axes=axes).label_shape == (64, 64)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ValueError, match=f"Can't read .*{name}"):
        read(path, axes=axes)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jp2", "a.hdr", "a.zarr", "a.txt"])
def test_text_and_missing_files_are_refused_by_name(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name}: there is no such file"):
        read(tmp_path / name)
    (tmp_path / name).write_text("Not an image at all.")
    with pytest.raises(ValueError, match=f"Can't read .*{name}"):
        read(tmp_path / name)


def test_a_folder_and_an_empty_list(tmp_path):
    with pytest.raises(ValueError, match="pass a list"):
        read(tmp_path)
    with pytest.raises(ValueError, match="empty"):
        read([])


@pytest.mark.parametrize("writer", ["plain.tif", "geo.tif"])
@pytest.mark.parametrize("name", ["A.TIF", "my scans/細胞 №1 (é).tif", "a#1!.tiff"])
def test_awkward_and_relative_paths(tmp_path, monkeypatch, noise, name, writer):
    data = noise(8, 9)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    WRITERS[writer](tmp_path / name, data)
    monkeypatch.chdir(tmp_path)
    image = read(name, lazy=True)
    monkeypatch.chdir(Path(tmp_path.anchor))
    assert_array_equal(image.data, data)
