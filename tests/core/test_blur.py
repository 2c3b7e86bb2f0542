"""The blur against SciPy, and in any tile; and features that are kept against computed ones."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scenes import picture, regions
from scipy import ndimage

import napari_clusterseg as cs
from napari_clusterseg.features.blur import Blur, blur_halo
from napari_clusterseg.preparation import fit_input
from napari_clusterseg.preparation.fit_input import prepare_alone
from napari_clusterseg.tiling.boxes import grow, whole, within

SHAPES = st.tuples(st.integers(1, 2), st.integers(1, 9), st.integers(1, 90), st.integers(1, 140))
SPACINGS = st.tuples(*[st.sampled_from([1.0, 1.5, 4.0])] * 3)


def plane_and_keep(shape, seed):
    random = np.random.default_rng(seed)
    keep = np.ones(shape, bool)
    keep[..., : shape[2] // 3, : shape[3] // 4] = seed % 2
    return random.random(shape, np.float32), keep


@given(SHAPES, SPACINGS, st.sampled_from([0.3, 1, 2.5, 5.9, 7, 13, 40]), st.integers(0, 9))
def test_it_is_scipys_gaussian_over_the_included_pixels(shape, spacing, sigma, seed):
    plane, keep = plane_and_keep(shape, seed)
    sigmas = np.array([0, *np.divide(sigma, spacing)])

    def blur(values):
        radius = np.ceil(3 * sigmas).astype(int).tolist()
        return ndimage.gaussian_filter(values * 1.0, sigmas, mode="constant", radius=radius)

    ours, expected = (
        Blur(sigma, spacing, whole(shape), keep)(plane),
        blur(plane * keep)[keep] / blur(keep)[keep],
    )
    assert_allclose(ours[keep], expected, atol=1e-5 if sigmas.max() < 6 else 0.04)


@given(SHAPES, SPACINGS, st.sampled_from([0.5, 2, 7, 13]), st.integers(0, 9), st.data())
def test_any_tile_has_the_bits_of_the_whole(shape, spacing, sigma, seed, draw):
    plane, keep = plane_and_keep(shape, seed)
    ends = [sorted(draw.draw(st.tuples(*[st.integers(0, size - 1)] * 2))) for size in shape]
    box = tuple(range(start, last + 1) for start, last in ends)
    outer = grow(box, blur_halo(sigma, spacing, shape), shape)
    given, wanted = within(outer, whole(shape)), within(box, whole(shape))
    tile = Blur(sigma, spacing, outer, keep[given], box)(plane[given])
    assert_array_equal(tile, Blur(sigma, spacing, whole(shape), keep)(plane)[wanted])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize("channels", [(0, 1, 2, 3), (2,), (0, 2), (3, 0, 1)], ids=str)
@pytest.mark.parametrize("axes", ["YXC", "CYX"])
@pytest.mark.parametrize(
    "settings",
    [{"smoothing": 2}, {"smoothing": 7}, {"flatten": 3}, {"flatten": 20}, {"texture": 12}],
    ids=str,
)
def test_integers_give_the_bits_of_their_floats(dtype, channels, axes, settings):
    values = np.random.default_rng(0).integers(1, 256, (4, 70, 90), dtype)
    values = np.moveaxis(values, 0, axes.index("C")).copy()

    def features(data):
        image = prepare_alone(cs.Image(data, axes), cs.Features(channels=channels, **settings))
        return image.extractor.read(image.canonical, image.canonical.held).values

    assert_array_equal(features(values), features(values.astype(np.float32)))


@pytest.mark.parametrize("room", [0, 2**21, 2**30], ids=["nothing", "wide blurs", "everything"])
@pytest.mark.parametrize(
    "method", [cs.KMeans(n_clusters=3), cs.FLICM(n_clusters=3)], ids=["kmeans", "flicm"]
)
def test_what_is_kept_changes_no_label(room, method, monkeypatch):
    monkeypatch.setattr(fit_input, "CACHE_BYTES", room)
    image, mask = picture((600, 700), 3, noise=12)[0], regions((600, 700), 5, size=20) > 1
    features = cs.Features(flatten=30, texture=12)
    result = cs.segment(image, method, mask=mask, features=features)
    assert_array_equal(
        result.model.apply(da.from_array(image, 300), mask=mask).labels, result.labels
    )


@pytest.mark.parametrize(("gain", "offset"), [(1e-60, 0), (1e60, 0), (1e-3, 1e9)])
@pytest.mark.parametrize(
    "settings",
    [
        {"smoothing": 1},
        {"color_space": "gray"},
        {"normalize": "image", "texture": 3},
        {"flatten": 9, "flatten_mode": "subtract"},
    ],
    ids=str,
)
def test_values_beyond_float32_give_the_same_labels(gain, offset, settings, tmp_path):
    image, method, features = (
        picture(channels=3)[0],
        cs.KMeans(n_clusters=3),
        cs.Features(**settings),
    )
    moved = image * gain + offset
    cs.fit(moved, method, features=features).save(tmp_path / "model.json")
    labels = cs.load_model(tmp_path / "model.json").apply(moved).labels
    assert (labels == cs.segment(image, method, features=features).labels).mean() > 0.995
