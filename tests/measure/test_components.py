import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.measure import label as patches_of

from napari_clusterseg.labels import components
from napari_clusterseg.labels.components import Runs, connected_components

SHAPES = [(1, 1, 1), (70,), (1, 40, 1), (1, 30, 40), (9, 1, 20), (19, 7, 8), (5, 33), (4, 2100)]


@pytest.fixture(params=[1, 90, 2**21])
def band_pixels(request, monkeypatch):
    monkeypatch.setattr(components, "_BAND_PIXELS", request.param)
    monkeypatch.setattr(components, "_LEAST_PLANES", 2)


@pytest.mark.usefixtures("band_pixels")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("run", [1, 3, 40])
@pytest.mark.parametrize(("dtype", "values"), [(bool, 2), (np.uint8, 3), (np.int32, 3)])
def test_components_are_numbered_by_their_first_pixels(shape, run, dtype, values):
    drawn = np.random.default_rng(run).integers(values, size=np.prod(shape))
    labels = drawn.repeat(run)[: drawn.size].reshape(shape).astype(dtype)
    expected = patches_of(labels, connectivity=1)
    ids, count = connected_components(labels)
    assert_array_equal(ids, expected)
    assert (ids.dtype, count) == (np.uint32, expected.max())
    assert_array_equal(Runs.of(labels).sizes(), np.bincount(expected.ravel()))


@pytest.mark.usefixtures("band_pixels")
def test_teeth_that_meet_only_in_the_last_row_are_one_patch():
    comb = np.zeros((50, 61), bool)
    comb[:, ::2] = comb[-1] = True
    for view in (comb, comb[::-1], comb.T):
        assert_array_equal(connected_components(view)[0], view)


def test_large_values_that_differ_by_one_are_apart():
    labels = np.array([[2**30, 2**30 + 1, 2**30 + 1]], np.int32)
    assert connected_components(labels)[0].tolist() == [[1, 2, 2]]
