"""Affinity propagation, CURE, and the two together."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import UNSCALED, accuracy, as_row, picture
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.io import arff
from skimage import data as bundled
from skimage.color import rgb2gray
from sklearn.cluster import AffinityPropagation

import napari_clusterseg as cs


def cloud(size, seed):
    random = np.random.default_rng(seed)
    return (
        random.normal(size=(size, 2))
        + 5 * random.normal(size=(5, 2))[random.integers(5, size=size)]
    )


@pytest.mark.parametrize(
    ("size", "preference", "weighted"),
    [(25, 0, False), (150, -1, False), (150, 0, True), (256, 0.5, False)],
)
def test_affinity_propagation_agrees_with_scikit_learn(size, preference, weighted):
    points = cloud(size, size)
    counts = np.arange(size) % 3 + 1 if weighted else np.ones(size, int)
    pixels = points.repeat(counts, axis=0)
    ours = cs.fit(as_row(pixels), cs.AffinityPropagation(preference=preference), features=UNSCALED)
    pairs = naive.squared(pixels, pixels)
    assert ours.scores["median_similarity"] == pytest.approx(
        -np.quantile(pairs[pairs > 0], 0.5, method="lower")
    )
    theirs = AffinityPropagation(
        affinity="precomputed",
        preference=ours.scores["preference_value"],
        damping=0.9,
        max_iter=1000,
        convergence_iter=100,
        random_state=0,
    ).fit(-naive.squared(points, points) * (256 * counts / counts.sum())[:, None])
    assert accuracy(ours.apply(as_row(points)).labels[0], theirs.labels_ + 1) == 1
    # Either member of a pair is as good an exemplar as the other.
    exemplars = points[theirs.cluster_centers_indices_[np.bincount(theirs.labels_) != 2]]
    assert naive.squared(exemplars, ours.centers).min(axis=1).max() < 1e-18


def test_the_preference_steers_the_class_count_whatever_came_before():
    study = cs.Study(bundled.camera())
    counts = [
        study.fit(cs.AffinityPropagation(preference=p)).n_clusters for p in (2, -4, 1, -2, 0, -1, 2)
    ]
    assert counts == [37, 1, 17, 2, 8, 3, 37]


def test_a_background_that_fills_most_of_the_image():
    image = np.zeros((100, 100))
    image[:5], image[5:10] = 100, 200
    assert cs.fit(image, cs.AffinityPropagation()).n_clusters == 3


def test_hot_pixels_leave_the_bulk_its_classes():
    image, truth = picture((300, 300))
    random, image = np.random.default_rng(0), image.astype(np.uint16)
    hot = random.random(image.shape) < 0.01
    image[hot] = random.integers(1000, 65535, hot.sum())
    assert accuracy(cs.segment(image, cs.AffinityPropagation()).labels, truth * ~hot) > 0.999


def test_a_run_that_does_not_settle_still_labels():
    with pytest.warns(cs.ClusterWarning, match="did not settle"):
        result = cs.segment(picture()[0], cs.AffinityPropagation(max_iter=2))
    assert not result.converged
    assert result.labels.min() == 1


@pytest.mark.parametrize("size", [200, 1500])
def test_cure_without_shrinking_is_single_linkage(size):
    points = cloud(size, 0)
    method = cs.CURE(n_clusters=6, shrink=0, n_representatives=size)
    labels = cs.segment(as_row(points), method, features=UNSCALED).labels[0]
    assert accuracy(labels, fcluster(linkage(points, "single"), 6, "maxclust")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_cure_equals_its_description(seed):
    points, counts = cloud(60, seed), np.arange(60) % 3 + 1
    method = cs.CURE(n_clusters=4, n_representatives=4)
    ours = cs.fit(as_row(points.repeat(counts, axis=0)), method, features=UNSCALED).centers
    means = np.array(
        [np.average(points[own], 0, counts[own]) for own in naive.cure(points, counts, 4, 4, 0.3)]
    )
    assert_allclose(ours, means[np.argsort(means.sum(axis=1))], atol=1e-9)


def test_ap_cure_keeps_the_level_with_the_best_silhouette():
    image, truth = picture(channels=3)
    result = cs.segment(image, cs.APCURE(preference=1.5))
    assert_array_equal(result.labels, truth)
    curve = result.model.curve
    assert len(curve) > 2
    assert (
        curve[3]
        == max(curve.values())
        == pytest.approx(cs.metrics.silhouette(image, truth), abs=0.01)
    )


def test_cure_on_its_benchmark_and_on_nuclei(data):
    rows = arff.loadarff(data / "points/cure-t0-2000n-2D.arff")[0]
    x, y, kind = (rows[name] for name in rows.dtype.names)
    labels = cs.segment(as_row(np.stack([x, y], axis=1)), cs.CURE(n_clusters=3)).labels[0]
    assert accuracy(labels, np.unique(kind, return_inverse=True)[1] + 1) == 1
    image, mask = (
        cs.read(data / f"microscopy/stardist/{name}2d.tif").data for name in ("img", "mask")
    )
    assert accuracy(cs.segment(image, cs.CURE(n_clusters=2)).labels, (mask > 0) + 1) >= 0.85


def test_on_photographs(data):
    wins = 0
    for path in (data / "bsds").glob("*.jpg"):
        rgb = cs.read(path).data
        gray = np.rint(255 * rgb2gray(rgb)).astype(np.uint8)
        plain, merged = (
            cs.segment(gray, method) for method in (cs.AffinityPropagation(), cs.APCURE())
        )
        contrasts = [cs.metrics.region_contrast(gray, each.labels) for each in (plain, merged)]
        wins += merged.n_clusters < plain.n_clusters and contrasts[1] > contrasts[0]
        for image in (gray, rgb):
            tiled = np.tile(image, (4, 4, 1)[: image.ndim])
            once, many = (
                cs.fit(each, cs.AffinityPropagation()).n_clusters for each in (image, tiled)
            )
            assert abs(once - many) <= 1
    assert wins >= 9
