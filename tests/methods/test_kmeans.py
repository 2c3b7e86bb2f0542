import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scenes import UNSCALED, accuracy, as_row, picture
from skimage import data as bundled
from sklearn.cluster import AgglomerativeClustering, KMeans

import napari_clusterseg as cs
from napari_clusterseg.methods.kmeans.starts import joined

RGB = bundled.astronaut()[::5, ::5]


@pytest.mark.parametrize("cuts", [[102], [87, 176], [69, 134, 180]])
def test_grey_equals_multi_otsu(cuts):
    camera = bundled.camera()
    labels = cs.segment(camera, cs.KMeans(n_clusters=len(cuts) + 1)).labels
    assert_array_equal(labels, np.digitize(camera, cuts, right=True) + 1)


@given(st.lists(st.integers(0, 65535), min_size=5, max_size=12, unique=True), st.integers(1, 5))
def test_one_channel_is_optimal(levels, k):
    values = np.repeat(levels, np.arange(len(levels)) % 4 + 1).astype(np.uint16)
    ours = cs.fit(values[None], cs.KMeans(n_clusters=k)).scores["inertia"]
    assert ours == pytest.approx(naive.best_inertia_on_a_line(values, k), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("k", [33, 70])
def test_many_classes_of_one_channel_are_its_clumps(k):
    clumps = np.random.default_rng(k).integers(k, size=(60, 60))
    image = 100 * clumps + np.arange(60) % 3
    assert_array_equal(cs.segment(image, cs.KMeans(n_clusters=k)).labels, clumps + 1)


def test_every_16_bit_level_at_once():
    image = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    assert_array_equal(cs.segment(image, cs.KMeans()).labels, image // 16384 + 1)


@pytest.mark.parametrize("iterations", [1, 3, 200])
def test_given_centres_follow_scikit_learn(iterations):
    start = np.array([[10.3, 10, 10], [90, 60.1, 50], [200, 100, 70.7], [220, 220.9, 220]])
    ours = cs.fit(RGB, cs.KMeans(init=start, max_iter=iterations, tol=0))
    theirs = KMeans(4, init=start, max_iter=iterations, tol=0).fit(RGB.reshape(-1, 3) * 1.0)
    assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-6)
    assert ours.scores["inertia"] == pytest.approx(theirs.inertia_, rel=1e-5)
    assert ours.converged == (iterations == 200)
    assert len(ours.history) <= iterations


@pytest.mark.parametrize("init", ["k-means++", "random", "corners"])
@pytest.mark.parametrize("k", [3, 12])
def test_every_start_descends_to_k_classes(init, k):
    model = cs.fit(RGB, cs.KMeans(n_clusters=k, init=init))
    assert (model.n_clusters, model.converged) == (k, True)
    assert (np.diff([step.objective for step in model.history]) <= 0).all()


@pytest.mark.parametrize("third", [[50, 50, 50], [9000, 0, 0]])
def test_a_coincident_or_empty_centre_is_seeded_anew(third):
    image, truth = picture(channels=3)
    start = [[50, 50, 50], [150, 150, 150], third]
    assert accuracy(cs.segment(image, cs.KMeans(init=start)).labels, truth) == 1


def test_photographs_are_within_a_percent_of_the_best_of_ten(data):
    for path in sorted((data / "bsds").glob("*.jpg"))[::3]:
        pixels = (image := cs.read(path)).data.reshape(-1, 3) * 1.0
        ours = (
            naive.squared(pixels, cs.fit(image, cs.KMeans(n_clusters=8)).centers).min(axis=1).sum()
        )
        assert ours <= 1.01 * KMeans(8, n_init=10, random_state=0).fit(pixels).inertia_


@given(st.integers(0, 99), st.integers(1, 11))
def test_spare_centres_are_joined_as_by_wards_linkage(seed, k):
    random = np.random.default_rng(seed)
    centers, masses = random.normal(size=(12, 3)).astype("f4"), random.integers(1, 5, 12)
    points = centers.repeat(masses, axis=0)
    labels = AgglomerativeClustering(k).fit_predict(points)
    means = np.array([points[labels == label].mean(axis=0) for label in range(k)])
    ours = joined(centers, masses.astype(float), k)
    assert_allclose(ours[ours[:, 0].argsort()], means[means[:, 0].argsort()], atol=1e-5)


def test_starts_that_agree_or_bring_nothing_end_the_search():
    def starts_tried(image, k, n_init=16):
        fractions = []
        cs.fit(
            image,
            cs.KMeans(n_clusters=k, n_init=n_init),
            progress=lambda *step: fractions.append(step),
        )
        return len({fraction for name, fraction in fractions if name == "Fitting"})

    assert (
        starts_tried(picture(channels=3)[0], 3)
        < starts_tried(RGB, 16)
        < starts_tried(RGB, 16, 60)
        < 60
    )


def test_many_bands_are_within_a_percent_of_the_best_of_ten():
    random = np.random.default_rng(0)
    pixels = random.normal(size=(9, 100))[random.integers(9, size=4000)]
    pixels += random.normal(size=pixels.shape)
    ours = cs.fit(as_row(pixels), cs.KMeans(n_clusters=6), features=UNSCALED).scores["inertia"]
    assert ours <= 1.01 * KMeans(6, n_init=10, random_state=0).fit(pixels).inertia_


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("max_iter", [1, 2, 5])
@pytest.mark.parametrize(("n_pixels", "n_bands", "k"), [(900, 60, 4), (9, 60, 7), (40, 3, 39)])
def test_a_short_search_keeps_to_its_iterations(init, max_iter, n_pixels, n_bands, k):
    pixels = np.random.default_rng(0).normal(size=(n_pixels, n_bands))
    method = cs.KMeans(n_clusters=k, init=init, max_iter=max_iter)
    model = cs.fit(as_row(pixels), method, features=UNSCALED)
    assert model.n_clusters == k
    assert 1 <= len(model.history) <= max_iter
    least = naive.squared(pixels, model.centers).min(axis=1).sum()
    assert model.scores["inertia"] == pytest.approx(least, rel=1e-4)
