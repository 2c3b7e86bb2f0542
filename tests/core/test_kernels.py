"""The shared kernels and the sampler, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scenes import picture

import napari_clusterseg as cs
from napari_clusterseg.coreset import sampling
from napari_clusterseg.coreset.value_counts import ValueCounts
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels.blocks import LANES, as_block
from napari_clusterseg.kernels.lanes import get, put
from napari_clusterseg.kernels.powers import exp2, log2
from napari_clusterseg.methods.components import Components
from napari_clusterseg.tiling.tile import Tile

SEEDS, SIZES, CHANNELS = (
    st.integers(0, 99),
    st.integers(1, 600),
    st.sampled_from([1, 3, 4, 5, 16, 37]),
)


def test_exponentials_and_logarithms():
    @njit
    def both(x, out):
        for i in range(0, len(x), LANES):
            put(out, (0, i), exp2(get(x, i)))
            put(out, (1, i), log2(get(out, (0, i))))

    x = np.linspace(-60, 60, 100 * LANES, dtype=np.float32)
    out = np.empty((2, len(x)), np.float32)
    both(x, out)
    assert_allclose(out[0], np.exp2(x.astype(np.float64)), rtol=4e-7)
    assert_allclose(out[1], x, atol=4e-6)


@given(
    SEEDS,
    SIZES,
    CHANNELS,
    st.sampled_from(["u1", "u2", "f4", "f8"]),
    st.sampled_from("CF"),
    st.booleans(),
)
def test_loading_any_layout(seed, size, channels, dtype, order, shuffle):
    random = np.random.default_rng(seed)
    values = np.array(random.integers(0, 200, (size, channels)), dtype, order=order)
    used = random.permutation(channels)[: channels // 2 + 1] if shuffle else np.arange(channels)
    scaler = Scaler(random.normal(size=len(used)), random.random(len(used)))
    block = scaler.block(Tile.of(values, used))
    assert_allclose(block[:, :size].T, scaler.forward(values[:, used]), rtol=3e-7, atol=2e-6)
    assert_array_equal(block, scaler.block(Tile.of(values[:, used].astype("i8", order="F"))))


@given(SEEDS, SIZES, CHANNELS, st.sampled_from(["u1", "i2", "f4"]), st.sampled_from("CF"))
def test_the_extremes_of_any_layout(seed, size, channels, dtype, order):
    values = np.random.default_rng(seed).normal(120, 20, (size, channels)).astype(dtype, order)
    used = np.arange(channels)[::-2]
    ends = [values.min(axis=0), values.max(axis=0), np.zeros(channels)]
    assert_array_equal(Tile.of(values, used).extremes, np.transpose(ends)[used])


@pytest.mark.parametrize(("offset", "step"), [(1e15, 1), (60000, 1), (0, 1e-200), (0, 1e100)])
def test_values_that_float32_would_blur_load_exactly(offset, step):
    steps = np.arange(-35, 35.0)[:, None]
    scaler = Scaler(np.array([offset + step / 4]), np.array([1 / step]))
    assert_allclose(scaler.block(Tile.of(offset + steps * step))[:, :70].T, steps - 0.25, 1e-7)


@given(SEEDS, SIZES, CHANNELS, st.integers(1, 9))
def test_the_nearest_centre(seed, size, channels, k):
    random = np.random.default_rng(seed)
    points, centers = random.integers(0, 9, (size, channels)), random.integers(0, 9, (k, channels))
    out = Components(centers).block_winners(as_block(points.T))
    assert_array_equal(out[:size], ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1))


@given(SEEDS, SIZES, st.integers(1, 3), st.sampled_from(["i1", "i2", "f4"]))
def test_tallies_merge_to_the_distinct_rows(seed, size, channels, dtype):
    random = np.random.default_rng(seed)
    values, keep = (
        random.integers(-2, 3, (2, size, channels)).astype(dtype),
        random.random((2, size)) < 0.8,
    )
    value_counts = ValueCounts.merge(
        [ValueCounts.of(Tile.of(v, keep=k)) for v, k in zip(values, keep, strict=True)]
    )
    rows, counts = np.unique(values[keep], axis=0, return_counts=True)
    order = np.lexsort(value_counts.rows.T[::-1])
    assert_array_equal(value_counts.rows[order], rows)
    assert_array_equal(value_counts.counts[order], counts)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_passing_over_hopeless_pixels_changes_no_sample(dtype, monkeypatch):
    image = np.tile(picture((600, 600), 3, noise=20)[0], (5, 5, 1)).astype(dtype)
    image = cs.Image(image, mask=np.arange(3000)[:, None].repeat(3000, axis=1) > 250)
    quick = cs.Study(image).coreset
    monkeypatch.setattr(sampling, "_FEW_ROLLS", 0)
    plain = cs.Study(image).coreset
    assert_array_equal(quick.features, plain.features)
    assert_array_equal(quick.weights, plain.weights)


@pytest.mark.parametrize(
    ("dtype", "count", "used"),
    [
        ("u1", 3, None),
        ("i2", 10, None),
        ("f4", 10, (7, 0, 3, 4)),
        ("f8", 5, None),
        ("u2", 45, None),
    ],
)
def test_a_shortlist_of_interleaved_channels_changes_no_sample(dtype, count, used):
    random = np.random.default_rng(count)
    image = (20 * random.lognormal(size=(431, 427, count))).clip(0, 255).astype(dtype)
    if image.dtype.kind == "f":
        image[::7, ::5, 1], image[::11, ::3, 4] = np.nan, np.inf
    features = cs.Features(channels=used, scaling="none", outliers="keep")
    interleaved, planar = (
        cs.Study(cs.Image(values, axes), features=features).coreset
        for values, axes in ((image, "YXC"), (np.moveaxis(image, -1, 0).copy(), "CYX"))
    )
    assert_array_equal(interleaved.features, planar.features)
    assert_array_equal(interleaved.weights, planar.weights)


@pytest.mark.parametrize("share", [1, 0.05])
def test_the_sample_stands_for_the_pixels(share):
    image = picture((1000, 1000), 3, noise=20)[0]
    mask = np.random.default_rng(1).random((1000, 1000)) < share
    coreset = cs.Study(cs.Image(image, mask=mask)).coreset
    assert 12_000 < coreset.size < 25_000
    assert coreset.total == pytest.approx(mask.sum())
    mean = np.average(coreset.features, 0, coreset.weights)
    assert_allclose(mean, image[mask].mean(axis=0), rtol=0.015)
    assert_allclose(
        np.average((coreset.features - mean) ** 2, 0, coreset.weights),
        image[mask].var(axis=0),
        rtol=0.03,
    )
