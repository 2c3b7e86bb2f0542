"""The class table by region and by frame, and with gaps in its channels."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scenes import picture
from skimage.color import hdx_from_rgb

import napari_clusterseg as cs
from napari_clusterseg import samples
from napari_clusterseg.errors import muted
from napari_clusterseg.image.regions import Regions

KMEANS = cs.KMeans(n_clusters=3)


@pytest.fixture(scope="module")
def series():
    image = cs.Image(picture((3, 40, 50), 2)[0], "TYXC", (2, 2), "µm", time_step=5, time_unit="s")
    return cs.segment(image, KMEANS, mask=np.indices((40, 50))[1] > 4)


def squares(factor=1):
    rows, columns = np.indices((40, 50))
    return (rows // 8 * 10 + columns // 5) * factor


@pytest.mark.parametrize("factor", [1, 10**9, 1.0])
@pytest.mark.parametrize("per_frame", [False, True])
def test_a_table_by_regions_is_a_group_by(series, factor, per_frame):
    table = series.table(per_frame, regions=squares(factor))
    pixels = pd.DataFrame(
        {
            "frame": np.indices(series.labels.shape)[0].ravel(),
            "region": np.tile(squares(factor).ravel(), 3).astype(int),
            "label": series.labels.ravel(),
            "value": series.image.data[..., 1].ravel().astype(float),
        }
    ).query("region > 0 and label > 0")
    keys = ["frame"] * per_frame + ["region", "label"]
    groups, present = pixels.groupby(keys)["value"], table[table["pixels"] > 0]
    assert len(table) == 49 * 3 * (3 if per_frame else 1)
    assert_array_equal(present[keys], groups.size().index.to_frame())
    assert_array_equal(present["area"], 4 * groups.size())
    assert_allclose(present["mean_1"], groups.mean())
    assert_allclose(present["std_1"], groups.std(ddof=0), atol=1e-6)
    assert set(table.groupby(keys[:-1])["fraction"].sum().round(9)) == {0, 1}
    assert table["mean_1"].isna().equals(table["pixels"] == 0)


def test_the_largest_whole_values_are_summed_exactly_by_region():
    values = np.full((701, 749), 65535, np.uint16)
    values[:, :9], values[1::2, 9:] = 0, 65533
    with muted():
        result = cs.segment(values, cs.KMeans(n_clusters=2))
    table = result.table(regions=np.full(values.shape, 7))
    assert_frame_equal(table.drop(columns="region"), result.table(), rtol=1e-12)


def test_lazy_and_named_regions(series):
    table = series.table(regions=squares())
    assert_frame_equal(series.table(regions=da.from_array(squares(), 17)), table)
    lazy = series.model.apply(replace(series.image, data=da.from_array(series.image.data, 13)))
    assert_frame_equal(lazy.table(regions=squares()), table)
    named = series.table(regions=Regions(np.minimum(squares(), 2), ("core", "rim", "absent")))
    assert list(named["region_name"]) == ["core"] * 3 + ["rim"] * 3
    assert series.table(regions=0 * squares()).empty
    with pytest.raises(ValueError, match="shape"):
        series.table(regions=np.ones((7, 7), int))


def test_the_frames_have_their_times(series):
    table = series.table(per_frame=True)
    assert list(table["time"][::3]) == [0, 5, 10]
    assert table.attrs == {"unit": "µm²", "time_unit": "s"}


def test_shares_are_of_the_classes_that_remain(series):
    before, after = series.table(), series.recode({1: 0}).table()
    assert list(after["label"]) == [2, 3]
    assert_allclose(after["fraction"], before["pixels"][1:] / before["pixels"][1:].sum())


@pytest.mark.parametrize("gap", ["masked", "lazily masked", "nan", "nodata", "fill", "huge fill"])
def test_gaps_in_an_unused_channel_are_left_out(gap):
    values = np.stack([picture()[0], np.full((60, 70), 10)]).astype(np.float32)
    clean = cs.segment(values.copy(), KMEANS, axes="CYX", features=cs.Features(channels=[0]))
    values[1, ::3] = {"nan": np.nan, "fill": -9999, "huge fill": -3.4e38}.get(gap, 1e6)
    if "masked" in gap:
        values = np.ma.masked_equal(values, 1e6)
    if "lazily" in gap:
        values = da.from_array(values, 32, asarray=False)
    image = cs.Image(values, "CYX", nodata=1e6 if gap == "nodata" else None)
    result = cs.segment(image, KMEANS, features=cs.Features(channels=[0]))
    assert_frame_equal(result.table(), clean.table())
    assert_allclose(result.object_table(3)["mean_1"].dropna(), 10)
    edges = result.histogram()[0]
    assert 0 <= edges[0] < edges[-1] <= 255


def test_each_class_has_its_mean_of_both_stains():
    image, white = samples.slide().image, (243, 240, 232)
    features = cs.Features(color_space="hdab", channels=["DAB"], white=white)
    result = cs.segment(image, cs.KMeans(n_clusters=2), features=features)
    amounts = (-np.log10(image.data / np.array(white)) @ hdx_from_rgb).clip(0)
    table = result.table()
    for stain, column in enumerate(table.filter(like="mean_").columns[3:]):
        expected = [amounts[result.labels == label, stain].mean() for label in (1, 2)]
        assert_allclose(table[column], expected, atol=1e-3)
    assert column == "mean_DAB"
    assert result.object_table(1, min_size=50)["mean_DAB"].between(0.5, 0.6).all()


def test_profiles_are_scaled_by_channel_and_keep_each_group_together():
    image = samples.markers().image
    result = cs.segment(image, cs.KMeans(n_clusters=12), features=cs.Features(scaling="percentile"))
    profiles, means = result.add_class().profiles(), result.table().set_index("label")["mean_CD8"]
    assert sorted(profiles.index) == list(range(1, 13))
    assert_allclose(profiles["CD8"].sort_index(), (means - means.min()) / np.ptp(means))
    grouped = result.group(6).labels
    groups = [grouped[result.labels == label][0] for label in result.profiles().index]
    assert np.count_nonzero(np.diff(groups)) == 5
    places = [list(profiles).index(name) for name in ("Keratin", "E-cadherin", "Ki67")]
    assert np.ptp(places) == 2


@pytest.mark.parametrize("lazy", [False, True])
def test_a_hot_pixel_counts_but_steers_no_mean(lazy):
    values = picture((120, 140))[0].astype(np.uint16)
    clean = cs.segment(values, KMEANS)
    dirty = values.copy()
    dirty[tuple(np.argwhere(clean.labels == 3)[500])] = 65535
    with muted():
        result = cs.segment(da.from_array(dirty, 50) if lazy else dirty, KMEANS)
    assert_frame_equal(result.table(), clean.table(), rtol=1e-3)
    assert_array_equal(result.histogram()[0], clean.histogram()[0])


def vegetation():
    """Three bands, and the NDVI of each pixel."""
    bands = np.abs(picture((40, 50), 3)[0]).astype(np.float32) + 1
    ndvi = (bands[..., 2] - bands[..., 1]) / (bands[..., 2] + bands[..., 1])
    return cs.Image(bands, "YXC", channel_names=("green", "red", "nir")), ndvi


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("more", [{}, {"channels": ["green"], "smoothing": 2, "transform": "log"}])
def test_an_index_has_the_mean_of_its_pixels_as_they_are(more, is_lazy):
    image, ndvi = vegetation()
    image = replace(image, data=da.from_array(image.data, 16)) if is_lazy else image
    features = cs.Features(indices={"NDVI": ("nir", "red"), "red": ("red", "nir")}, **more)
    result = cs.segment(image, KMEANS, features=features)
    table, parts = result.table(), [ndvi[np.asarray(result.labels) == n] for n in (1, 2, 3)]
    assert_allclose(table["mean_NDVI"], [part.mean() for part in parts], atol=1e-5)
    assert_allclose(table["std_NDVI"], [part.std() for part in parts], atol=1e-5)
    assert_allclose(table["mean_red_4"], -table["mean_NDVI"], atol=1e-6)
    assert (table["mean_red"] > 1).all()
    assert "mean_NDVI" in result.table(regions=squares())
    assert "mean_NDVI" in result.object_table(1)


def test_the_index_of_a_split_leaves_out_the_gaps_in_its_bands():
    image, ndvi = vegetation()
    image.data[:10, :, 2], ndvi[:10] = np.nan, np.nan
    result = cs.segment(image, KMEANS, features=cs.Features(channels=["green"]))
    result = result.split(1, KMEANS, cs.Features(indices={"NDVI": ("nir", "red")}))
    expected = [np.nanmean(ndvi[result.labels == label]) for label in range(1, 6)]
    assert_allclose(result.table()["mean_NDVI"], expected, atol=1e-5)
