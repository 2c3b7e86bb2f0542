"""The kernel that sums a pixel's channels as one vector, against plain sums."""

import numpy as np
import pytest

from napari_clusterseg.kernels.row_sums import MOST_CHANNELS, row_sums


def check(rows, labels, n_labels):
    counts, sums = row_sums(rows, labels, n_labels)
    members = [rows[labels == label].astype(np.int64) for label in range(n_labels)]
    assert counts.tolist() == [len(each) for each in members]
    assert np.array_equal(sums, [[(each**n).sum(axis=0) for each in members] for n in (1, 2)])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", range(1, MOST_CHANNELS + 1))
def test_sums_are_exact_at_any_length(dtype, channels):
    random = np.random.default_rng(channels)
    for size in (1, 3, 8, 9, 1031, 5002):
        rows = random.integers(np.iinfo(dtype).max, size=(size, channels), endpoint=True)
        check(rows.astype(dtype), random.integers(6, size=size).astype(np.uint8), 7)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_one_class_of_the_largest_value_does_not_overflow(dtype):
    rows = np.full((2**19 + 11, 3), np.iinfo(dtype).max, dtype)
    check(rows, np.ones(len(rows), np.uint8), 2)
