import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from numpy.testing import assert_array_equal

from napari_clusterseg.io import read

PALETTE = np.array([[200, 10, 10], [10, 200, 10], [10, 10, 200], [90, 90, 0]], np.uint8)
INDICES = (np.arange(48).reshape(6, 8) // 3 % 4).astype(np.uint8)


def indexed(indices=INDICES):
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(PALETTE.tobytes())
    return picture


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_gives_colours(tmp_path, suffix):
    indexed().save(tmp_path / f"a{suffix}")
    image = read(tmp_path / f"a{suffix}")
    assert image.axes == "YXS"
    assert_array_equal(image.data, PALETTE[INDICES])


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_a_transparent_entry_is_alpha_zero(tmp_path, suffix):
    indexed().save(tmp_path / f"a{suffix}", transparency=2)
    image = read(tmp_path / f"a{suffix}")
    assert image.has_alpha
    assert_array_equal(image.data[..., 3] == 0, INDICES == 2)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_inks_become_colours(tmp_path, suffix):
    PIL.Image.new("CMYK", (16, 16), (255, 0, 0, 0)).save(tmp_path / f"cyan{suffix}")
    image = read(tmp_path / f"cyan{suffix}")
    assert image.axes == "YXS"
    np.testing.assert_allclose(image.data[8, 8], (0, 255, 255), atol=2)


@pytest.mark.parametrize("samples", [1, 3, 4])
def test_a_16_bit_png_keeps_every_bit(tmp_path, noise, samples):
    data = noise(9, 7, samples, dtype="uint16").squeeze()
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(data))
    assert_array_equal(read(tmp_path / "a.png").data, data, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_grey_with_alpha_is_grey_with_a_mask(tmp_path, noise, dtype):
    data = noise(9, 7, 2, dtype=dtype)
    data[:3, :, 1] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(data))
    image = read(tmp_path / "a.png")
    assert_array_equal(image.data, data[..., 0], strict=True)
    assert_array_equal(image.mask, data[..., 1] > 0)


def test_a_transparent_grey_level_is_masked(tmp_path):
    PIL.Image.fromarray(INDICES).save(tmp_path / "a.png", transparency=3)
    assert_array_equal(read(tmp_path / "a.png").mask, INDICES != 3)


@pytest.mark.parametrize("top", [4095, 65535])
@pytest.mark.parametrize(("magic", "shape"), [("P5", (5, 6)), ("P6", (5, 6, 3))])
def test_deep_netpbm_keeps_its_values(tmp_path, noise, magic, shape, top):
    data = noise(*shape, dtype="uint16") & top
    path = tmp_path / ("a.pgm" if magic == "P5" else "a.ppm")
    path.write_bytes(f"{magic}\n6 5\n{top}\n".encode() + data.astype(">u2").tobytes())
    assert_array_equal(read(path).data, data, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotated_jpeg_is_read_as_it_is_shown(tmp_path, noise, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(noise(10, 20, 3)).save(tmp_path / "a.jpg", exif=exif)
    with PIL.Image.open(tmp_path / "a.jpg") as picture:
        assert_array_equal(read(tmp_path / "a.jpg").data, PIL.ImageOps.exif_transpose(picture))


def test_an_animation_is_a_time_series(tmp_path):
    indexed().save(tmp_path / "a.gif", save_all=True, append_images=[indexed(3 - INDICES)])
    image = read(tmp_path / "a.gif")
    assert image.axes == "TYXS"
    assert_array_equal(image.data[..., :3], PALETTE[np.stack([INDICES, 3 - INDICES])])


def test_a_world_file_places_a_picture(tmp_path):
    indexed().save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n499\n")
    image = read(tmp_path / "a.png")
    assert image.georeference.transform[:6] == (2, 0, 100, 0, -2, 500)
    assert_array_equal(image.data, PALETTE[INDICES])
