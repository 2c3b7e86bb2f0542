"""Hot pixels, undeclared fill and useless channels leave the result of the clean image."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS
from scenes import accuracy, as_row, picture, regions, with_noise
from scipy import ndimage

import napari_clusterseg as cs
from napari_clusterseg.errors import muted
from napari_clusterseg.image.georeference import Georeference

KMEANS = cs.KMeans(n_clusters=3)
GRAY, TRUTH = picture((200, 210), noise=12)
GRAY = GRAY.astype(np.uint16)
BANDS = picture((200, 210), 5, noise=12)[0].astype(np.uint16)
MAP = Georeference(CRS.from_epsg(32633), Affine(30, 0, 500_000, 0, -30, 5_000_000))


def segment(image, method=KMEANS, axes=None, **settings):
    with muted():
        return cs.segment(image, method, axes=axes, features=cs.Features(**settings))


def noted(result, *words):
    return any(all(word in note for word in words) for note in result.model.notes + result.notes)


def spoiled(image, value, *places):
    image = image.copy()
    for place in places:
        image[place] = value
    return image


class TestHotPixels:
    @pytest.mark.parametrize("wrap", [np.asarray, lambda data: da.from_array(data, 64)])
    def test_one_that_is_alone_in_its_class_steers_no_split(self, wrap):
        place = tuple(np.argwhere(ndimage.binary_erosion(TRUTH == 1, iterations=3))[0])
        clean = segment(GRAY).split(3, KMEANS)
        dirty = segment(wrap(spoiled(GRAY, 65535, place))).split(3, KMEANS)
        assert (np.asarray(dirty.labels) == clean.labels).mean() > 0.999

    def test_one_that_is_alone_in_a_mask_steers_no_fit(self):
        place = tuple(np.argwhere(ndimage.binary_erosion(TRUTH == 1, iterations=3))[0])
        data = spoiled(GRAY, 65535, place)
        result = segment(cs.Image(data, mask=(TRUTH > 1) | (data == 65535)), smoothing=1)
        assert result.table().pixels.min() > 100
        assert result.table().filter(like="std").max().item() < 50

    @pytest.mark.parametrize("kind", cs.METHODS.values(), ids=cs.METHODS)
    def test_one_steers_no_method(self, kind):
        method = kind(n_clusters=3) if "n_clusters" in kind.model_fields else kind()
        clean, dirty = segment(GRAY, method), segment(spoiled(GRAY, 65535, (90, 101)), method)
        assert (dirty.labels == clean.labels).mean() > 0.999
        assert dirty.labels.min() == 1
        assert_allclose(dirty.centers, clean.centers, atol=1)
        assert noted(dirty, "1 hot pixel")
        assert not clean.model.notes

    @pytest.mark.parametrize(
        "settings",
        [
            {},
            {"smoothing": 2},
            {"flatten": 30},
            {"texture": 4},
            {"normalize": "image"},
            {"transform": "log", "n_components": 2},
            {"channels": [1]},
        ],
        ids=str,
    )
    def test_ten_steer_no_feature_in_memory_or_in_chunks(self, settings):
        places = [(7 + 19 * n, 209 - 23 * n, [n % 5, 1]) for n in range(10)]
        image = spoiled(BANDS, 65535, *places)
        clean, dirty = (segment(each, axes="YXC", **settings) for each in (BANDS, image))
        assert (dirty.labels == clean.labels).mean() > 0.99
        assert noted(dirty, "10 hot pixels")
        lazy = segment(da.from_array(image, (64, 70, 2)), axes="YXC", **settings)
        assert_array_equal(lazy.labels, dirty.labels)
        with muted():
            assert_array_equal(dirty.model.apply(image).labels, dirty.labels)

    def test_a_cameras_dead_pixel_in_every_plane_of_a_volume(self):
        volume = picture((20, 40, 50))[0] + 5000.0
        dirty = segment(spoiled(volume, 0, (0, 0, 0), np.s_[:, 9, 9]), axes="ZYX")
        assert (dirty.labels != segment(volume, axes="ZYX").labels).sum() <= 21

    def test_one_shifts_no_frame(self):
        series = GRAY * np.array([30, 1, 5])[:, None, None]
        dirty = segment(spoiled(series, 6000, (1, 5, 5)), axes="TYX", normalize="frame")
        assert (dirty.labels != segment(series, axes="TYX", normalize="frame").labels).mean() < 2e-3
        assert noted(dirty, "1 hot pixel")

    def test_one_changes_no_white(self):
        rgb = picture((200, 210), 3, noise=25)[0] / 255
        clean, dirty = (segment(x, color_space="lab") for x in (rgb, spoiled(rgb, 2.1, (3, 4, 0))))
        assert (dirty.labels == clean.labels).mean() > 0.995

    def test_a_clean_model_repairs_them_before_a_filter(self):
        clean = segment(GRAY, smoothing=2)
        assert (clean.model.apply(spoiled(GRAY, 65535, (50, 50))).labels != clean.labels).sum() < 3

    @pytest.mark.parametrize("spot", [np.s_[50, 50:52], np.s_[50:57, 50:57]], ids=["pair", "7x7"])
    def test_an_object_keeps_its_class_beside_one(self, spot):
        image = spoiled(spoiled(GRAY, 5000, spot), 65535, (150, 150))
        result = segment(image, cs.KMeans(n_clusters=4))
        assert_array_equal(result.labels == 4, image > 1000)
        assert result.centers[3, 0] == pytest.approx(5000)

    def test_keep_restores_their_class(self):
        result = segment(spoiled(GRAY, 65535, (90, 101)), outliers="keep")
        assert (result.labels == 3).sum() == 1

    def test_salt_and_a_far_point_are_not_hot(self):
        assert not segment(with_noise(TRUTH * 20.0 + 20, "salt", 0.02)).model.notes
        points = np.vstack([np.random.default_rng(0).normal(size=(2000, 2)), [[900, 900]]])
        assert (segment(as_row(points), cs.KMeans(n_clusters=2)).labels == 2).sum() == 1


class TestFill:
    GAP = regions((200, 210), 4, seed=7) == 1

    @pytest.mark.parametrize(
        ("value", "dtype"),
        [
            (-3.4e38, "f4"),
            (-9999, "i2"),
            (-32768, "i4"),
            (-9999.9, "f4"),
            (-1.7e308, "f8"),
            (1e20, "f4"),
        ],
    )
    @pytest.mark.parametrize("settings", [{}, {"flatten": 30}, {"normalize": "image"}], ids=str)
    def test_it_is_excluded_and_counted(self, value, dtype, settings):
        image = spoiled(BANDS.astype(dtype), value, self.GAP)
        result = segment(image, axes="YXC", **settings)
        masked = segment(cs.Image(BANDS, "YXC", mask=~self.GAP), **settings)
        assert_array_equal(result.labels, masked.labels)
        assert noted(result, f"{self.GAP.sum():,} pixels", f"{value:.10g}")

    def test_a_clean_model_excludes_it_too(self):
        model, image = cs.fit(GRAY, KMEANS), spoiled(GRAY.astype("i2"), -9999, self.GAP)
        with pytest.warns(
            cs.ClusterWarning, match=f"{self.GAP.sum():,} pixels with the value -9999"
        ):
            assert_array_equal(model.apply(image).labels == 0, self.GAP)
        assert_array_equal(model.apply(da.from_array(image, 64)).labels == 0, self.GAP)

    def test_the_same_number_among_real_values_stays(self):
        assert segment(GRAY.astype("i2") - 10100).labels.min() == 1
        assert (
            segment(spoiled(GRAY.astype("i2"), -9999, self.GAP), outliers="keep").labels.min() == 1
        )

    @pytest.mark.parametrize("data", [BANDS + 1, GRAY[..., None] + 500], ids=["bands", "one band"])
    def test_a_zero_collar_is_fill_only_on_a_map(self, data):
        collar = np.add(*np.ogrid[:200, :210]) < 90
        image = cs.Image(spoiled(data, 0, collar), "YXC", georeference=MAP)
        result = segment(image)
        assert_array_equal(result.labels == 0, collar)
        assert noted(result, f"{collar.sum():,} pixels", "value 0")
        part = {"Y": slice(20, 90), "X": slice(30, 99)}
        assert_array_equal(result.model.apply(image.crop(part)).labels, result.labels[20:90, 30:99])
        assert segment(image.data, axes="YXC").labels.min() == 1

    @pytest.mark.parametrize("gap", [np.s_[:, 30:70, :9], np.s_[1, -4:, 20:60]])
    def test_zeros_anywhere_along_the_edge_of_any_date_are_fill(self, gap):
        data = spoiled(np.stack([BANDS] * 2), 0, gap)
        for each in (data, da.from_array(data, 64)):
            labels = segment(cs.Image(each, "TYXC", georeference=MAP)).labels
            assert_array_equal(labels == 0, ~data.any(axis=-1))

    @pytest.mark.parametrize("value", [-9999, -3.4e38])
    def test_a_whole_frame_of_fill_is_excluded_when_frames_are_normalised(self, value):
        data = np.stack([GRAY, np.full(GRAY.shape, value)]).astype(np.float32)
        result = segment(data, axes="TYX", normalize="frame")
        assert_array_equal(result.labels[0], segment(GRAY).labels)
        assert not result.labels[1].any()
        assert noted(result, f"{GRAY.size:,} pixels")

    def test_fill_in_an_unused_channel_is_in_no_centre(self):
        data = np.dstack([GRAY, spoiled(np.full(GRAY.shape, 10.0), -9999, np.s_[:50])])
        result = segment(data, axes="YXC", channels=[0])
        examples = spoiled(np.zeros(GRAY.shape, int), 2, np.s_[5:9, 5:9])
        for each in (result, result.split(1, KMEANS), result.refine(examples)):
            assert_allclose(each.centers[:, 1], 10)

    def test_the_sea_of_an_elevation_model_and_a_class_map_stay(self):
        ramp = np.add(*np.ogrid[:200, :210]) - 90
        for data in (ramp.clip(0), (ramp > 0) * TRUTH):
            assert segment(cs.Image(data, georeference=MAP)).labels.min() == 1

    @pytest.mark.parametrize("image", [GRAY, BANDS * 1.0], ids=["grey", "bands"])
    def test_a_scale_bar_stays_and_is_named(self, image):
        image, axes = spoiled(image, 1000, np.s_[190:194, 150:200]), "YXC"[: image.ndim]
        result = segment(image, cs.KMeans(n_clusters=4), axes)
        assert (result.labels == 4).sum() == 200
        assert result.model.suspected_nodata == 1000
        assert noted(result, "Class 4", "nodata=1000")
        assert segment(TRUTH).model.suspected_nodata is None


class TestChannels:
    RANDOM = np.random.default_rng(3)

    @pytest.mark.parametrize(
        "noise",
        [
            RANDOM.normal(100, 3, (3, 200, 210)),
            RANDOM.random((1, 200, 210)) < 0.5,
            RANDOM.poisson(0.02, (2, 200, 210)),
        ],
        ids=["read noise", "flicker", "dark counts"],
    )
    @pytest.mark.parametrize("settings", [{}, {"smoothing": 1}], ids=str)
    def test_noise_is_not_amplified(self, noise, settings):
        result = segment(np.concatenate([noise, GRAY[None]]), axes="CYX", **settings)
        assert_array_equal(result.labels, segment(GRAY, **settings).labels)
        assert noted(result, "only noise")
        assert np.isfinite(result.centers).all()

    def test_sparse_but_clustered_markers_and_rare_objects_keep_their_weight(self):
        random = np.random.default_rng(4)
        sparse = random.random(GRAY.shape) < 0.05 * (regions(GRAY.shape, 8, seed=2) == 1)
        rare = spoiled(random.normal(0, 1, GRAY.shape), 60, np.s_[3:10, 3:10])
        result = segment(np.stack([GRAY, sparse, rare]), axes="CYX")
        assert result.model.input_spec.channels == (0, 1, 2)

    def test_channels_that_all_lack_structure_stay(self):
        shuffled = np.random.default_rng(0).permutation(BANDS.reshape(-1, 5)).reshape(BANDS.shape)
        assert not segment(shuffled, axes="YXC").model.notes

    @pytest.mark.parametrize("gap", [np.nan, -9999])
    def test_an_empty_band_is_left_out_and_named(self, gap):
        image = cs.Image(spoiled(BANDS * 1.0, gap, np.s_[..., 1]), "YXC", channel_names="vwxyz")
        result = segment(image)
        assert_array_equal(result.labels, segment(image, channels=[0, 2, 3, 4]).labels)
        assert noted(result, "no values: w.")
        with pytest.raises(ValueError, match="Every pixel is excluded"):
            segment(image, channels=["v", "w"])

    def test_bad_bands_are_left_out_unless_asked_for(self):
        image = cs.Image(BANDS, "YXC", channel_names="vwxyz", bad_channels=[0, 1, 4])
        assert segment(image).model.input_spec.channels == (2, 3)
        assert noted(segment(image), "bad: v, w")
        assert segment(image, channels=["v", "x"]).model.input_spec.channels == (0, 2)


def test_public_nuclei_with_a_hot_pixel_and_beside_noise(data):
    folder = data / "microscopy" / "stardist"
    image, truth = (cs.read(folder / name).data for name in ("img2d.tif", "mask2d.tif"))
    two = cs.KMeans(n_clusters=2)
    noise = np.random.default_rng(0).normal(100, 2, (3, *image.shape))
    for dirty in (spoiled(image, 65535, (9, 9))[None], np.concatenate([image[None], noise])):
        assert accuracy(segment(dirty, two, "CYX").labels, (truth > 0) + 1) > 0.93


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        (KMEANS, {}),
        (KMEANS, {"transform": "log"}),
        (KMEANS, {"smoothing": 3}),
        (cs.MarkovField(n_clusters=3), {}),
    ],
)
def test_applying_a_model_counts_each_pixel_of_fill_once(method, settings, dtype):
    model = cs.fit(GRAY.astype(dtype), method, features=cs.Features(**settings)).recode({1: 0})
    image = np.tile(GRAY, (5, 5)).astype(dtype)
    image[:, 500:530], image[700] = -9999, -32768
    with pytest.warns(cs.ClusterWarning):
        notes = model.apply(image, mask=np.indices(image.shape)[0] >= 100).notes
    assert [note.split(", which")[0] for note in notes] == [
        "Excluded 1,050 pixels with the value -32768",
        "Excluded 26,970 pixels with the value -9999",
    ]
