import numpy as np
import pytest
from scenes import accuracy, picture
from skimage import data as bundled

import napari_clusterseg as cs


@pytest.mark.parametrize("start", [1, 2, 15])
@pytest.mark.parametrize(
    ("count", "channels"), [(2, 1), (3, 3), (5, 1), (5, 6), (8, 1), (8, 2), (10, 20)]
)
def test_it_finds_the_number_of_separated_classes(start, count, channels):
    random = np.random.default_rng(count)
    shares = random.uniform(1, 4, count)
    truth = random.choice(count, (150, 150), p=shares / shares.sum())
    means = np.stack([random.permutation(count) for _ in range(channels)], axis=1) * 24 + 30
    image = np.rint(means[truth] + random.normal(0, 3, (150, 150, channels)))
    result = cs.segment(image, cs.ISODATA(n_clusters=start), axes="YXC")
    assert (result.n_clusters, result.converged) == (count, True)
    assert accuracy(result.labels, truth + 1) > 0.999


def test_its_limits_hold():
    camera = bundled.camera()
    method = cs.ISODATA(split_deviation=0.1, merge_distance=0.1, follow_gaps=False)
    assert cs.segment(camera, method).table()["std_0"].max() <= 0.1 * camera.std()
    assert cs.fit(camera, method.replace(max_clusters=6)).n_clusters == 6
    assert cs.segment(camera, method.replace(min_share=0.1)).table()["fraction"].min() >= 0.1
    merging = cs.ISODATA(n_clusters=9, split_deviation=10, merge_distance=10, follow_gaps=False)
    assert cs.fit(picture()[0], merging).n_clusters == 1
