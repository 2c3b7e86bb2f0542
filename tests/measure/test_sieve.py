"""The sieve: its rule, and that tiles, chunks and position change nothing."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage.measure import label as patches_of

import napari_clusterseg as cs
from napari_clusterseg.kernels import sieve as kernels
from napari_clusterseg.labels import sieve
from napari_clusterseg.labels.components import connected_components
from napari_clusterseg.progress import ignore


def sieved(labels, min_size, tick=ignore):
    image = cs.Image(labels, "ZYX"[-labels.ndim :])
    return np.asarray(cs.Cleanup(min_size=min_size).apply(image, labels, tick))


def plain_sieve(labels, min_size):
    while True:
        ids, after = patches_of(labels, connectivity=1), labels.copy()
        sizes = np.bincount(ids.ravel())
        for patch in np.flatnonzero(sizes[1:] < min_size) + 1:
            inside, padded = np.pad(ids == patch, 1), np.pad(ids, 1)
            rolls = [(step, axis) for step in (1, -1) for axis in range(labels.ndim)]
            others = np.concatenate([padded[np.roll(inside, *roll)] for roll in rolls])
            larger = [o for o in others if o and (sizes[o], -o) > (sizes[patch], -patch)]
            if larger:
                after[ids == patch] = np.bincount([labels[ids == o][0] for o in larger]).argmax()
        if (after == labels).all():
            return labels
        labels = after


def noise(shape, count, seed=0):
    return np.random.default_rng(seed).integers(0, count + 1, shape).astype(np.uint8)


def checkerboard(size):
    return (np.indices((size, size)).sum(axis=0) % 2 + 1).astype(np.uint8)


@pytest.fixture
def small_tiles(monkeypatch):
    def shrink():
        monkeypatch.setattr(sieve, "_TILE_PIXELS", {2: 400, 3: 1500})
        monkeypatch.setattr(sieve, "_LEAST_HALO", 2)
        monkeypatch.setattr(sieve, "_HALO_IN_PATCH_WIDTHS", 0.1)

    return shrink


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 1), (1, 30, 40), (9, 1, 20), (6, 7, 8)])
def test_components_are_numbered_by_their_first_pixels(shape):
    labels = noise(shape, 3)
    ids, count = connected_components(labels)
    assert_array_equal(ids, patches_of(labels, connectivity=1))
    assert count == ids.max()


@pytest.mark.parametrize("shape", [(18, 22), (5, 7, 8), (1, 60), (60, 1)])
@pytest.mark.parametrize("min_size", [2, 9, 1000])
def test_the_sieve_follows_its_rule(shape, min_size):
    labels = noise(shape, 5, min_size)
    assert_array_equal(sieved(labels, min_size), plain_sieve(labels, min_size))


@pytest.mark.parametrize("min_size", [2, 6, 40])
@pytest.mark.parametrize(
    "labels",
    [
        noise((90, 100), 3),
        noise((90, 100), 60),
        noise((20, 24, 28), 7),
        checkerboard(130),
        np.pad(checkerboard(110), 9, constant_values=3),
        (np.indices((130, 130)).sum(axis=0) % 7 + 1).astype(np.uint8),
    ],
    ids=["noise", "many classes", "volume", "checkerboard", "framed", "diagonals"],
)
def test_tiles_change_nothing(labels, min_size, small_tiles):
    whole = sieved(labels, min_size)
    small_tiles()
    assert_array_equal(sieved(labels, min_size), whole)


@pytest.mark.parametrize("left", [0, 700, 1100])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_long_thin_patch_is_treated_alike_wherever_it_lies(left, lazy):
    labels = np.ones((1100, 2200), np.uint8)
    labels[30, left : left + 999] = labels[60, left : left + 1000] = 2
    expected = labels.copy()
    expected[30] = 1
    assert_array_equal(sieved(da.from_array(labels, 512) if lazy else labels, 1000), expected)


@pytest.mark.parametrize("kind", ["checkerboard", "dither", "widening rings"])
def test_a_regular_pattern_takes_few_rounds(kind, monkeypatch):
    rows, columns = np.indices((300, 300))
    labels, min_size = {
        "checkerboard": (checkerboard(300), 2),
        "dither": ((rows % 2 + columns % 2 * 2 + 1).astype(np.uint8), 20),
        "widening rings": ((np.maximum(rows, columns) % 2 + 1).astype(np.uint8), 590),
    }[kind]
    rounds, hand_over = [], kernels.hand_over
    monkeypatch.setattr(kernels, "hand_over", lambda *a: rounds.append(1) or hand_over(*a))
    cleaned = sieved(labels, min_size)
    assert len(rounds) <= 2 * kernels.PATIENCE
    for label in np.unique(cleaned):
        assert np.bincount(ndimage.label(cleaned == label)[0].ravel())[1:].min() >= min_size


def test_the_sieve_can_be_cancelled(small_tiles):
    small_tiles()

    def cancel(fraction):
        raise InterruptedError(fraction)

    with pytest.raises(InterruptedError) as stopped:
        sieved(checkerboard(100), 2, cancel)
    assert stopped.value.args[0] < 0.1
