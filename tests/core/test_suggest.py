"""The gallery of suggestions."""

import itertools

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scenes import accuracy, picture, regions
from scipy import ndimage
from skimage import data

import napari_clusterseg as cs
from napari_clusterseg.suggestions import gallery, preview


def spectra(shape=(40, 44), bands=24):
    random, truth = np.random.default_rng(0), regions(shape)
    curves = 100 + 40 * np.arange(4)[:, None] + random.normal(0, 3, (4, bands)).cumsum(axis=1)
    return curves[truth] + random.normal(0, 4, (*shape, bands)), truth


def best(ideas, image, truth):
    return max(accuracy(idea.model.apply(image).labels, truth) for idea in ideas)


IMAGES = {
    "grey": lambda: cs.Image(picture(noise=25)[0]),
    "colour": lambda: cs.Image(picture(channels=3, noise=25)[0], "YXS"),
    "channels": lambda: cs.Image(np.moveaxis(picture(channels=5, noise=25)[0], -1, 0), "CYX"),
    "spectra": lambda: cs.Image(spectra()[0], "YXC"),
    "volume": lambda: cs.Image(picture((12, 30, 34), noise=25)[0], "ZYX", spacing=(3, 1, 1)),
    "series": lambda: cs.Image(picture((3, 30, 34), noise=25)[0], "TYX"),
    "wide": lambda: cs.Image(picture((20, 600), noise=25)[0].T, "XY"),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_each_is_a_method_with_features_and_they_all_differ(kind, tmp_path):
    image = IMAGES[kind]()
    ideas = cs.suggest(image, n_clusters=3, seed=2)
    assert 2 <= len(ideas) == len({idea.title for idea in ideas}) <= 8
    for idea in ideas:
        labels = cs.segment(image, idea.method, features=idea.features, seed=2).labels
        idea.model.save(tmp_path / "model.json")
        assert_array_equal(cs.load_model(tmp_path / "model.json").apply(image).labels, labels)
        assert_array_equal(idea.preview, labels[idea.preview_index])
        assert max(idea.preview.shape) <= 256
        assert (idea.picture.shape, idea.picture.dtype) == ((*idea.preview.shape, 3), np.uint8)
    for first, second in itertools.combinations(ideas, 2):
        assert accuracy(first.preview, second.preview) < 0.995


def test_one_goes_by_texture():
    random, truth = np.random.default_rng(0), 1 + (np.indices((128, 128))[1] > 60)
    smooth = ndimage.gaussian_filter(random.normal(size=truth.shape), 1.5)
    image = 100 + 10 * np.where(truth == 1, random.normal(size=truth.shape), smooth / smooth.std())
    assert best(cs.suggest(image, n_clusters=2), image, truth) > 0.95


def test_one_ignores_the_lighting():
    y, x = np.indices((160, 160))
    truth = 1 + (np.hypot(y % 16 - 8, x % 16 - 8) < 4)
    light = 90 * np.exp(-((y - 80) ** 2 + (x - 80) ** 2) / 9000)
    image = light + 30 * truth + np.random.default_rng(0).normal(0, 2, truth.shape)
    assert accuracy(cs.segment(image, cs.KMeans(n_clusters=2)).labels, truth) < 0.8
    assert best(cs.suggest(image, n_clusters=2), image, truth) > 0.98


def pale_slide(second_stain=(0.27, 0.57, 0.78)):
    """Glass, tissue with a faint counterstain, and patches whose second stain varies widely."""
    random = np.random.default_rng(5)

    def field(sigma):
        blurred = ndimage.gaussian_filter(random.normal(size=(240, 240)), sigma)
        return blurred / blurred.std()

    tissue = field(30) > -0.3
    positive = tissue & (field(12) > 0.5)
    first = tissue * (0.07 + 0.3 * (field(2) > 1.3))
    second = positive * 0.6 * np.exp(0.5 * field(10))
    density = first[..., None] * (0.65, 0.7, 0.29) + second[..., None] * second_stain
    light = (240, 238, 232) * 10**-density + random.normal(0, 2, density.shape)
    return light.clip(0, 255).astype(np.uint8), 1 + tissue + positive


def test_the_first_for_a_dab_slide_tells_pale_tissue_from_glass():
    image, truth = pale_slide()
    plain = cs.segment(image, cs.KMeans(n_clusters=3), features=cs.Features(color_space="hdab"))
    assert accuracy(plain.labels, truth) < 0.8
    first = next(cs.iter_suggestions(image, n_clusters=3))
    assert best([first], image, truth) > 0.95
    assert "mean_DAB" in first.model.apply(image).table()


@pytest.mark.parametrize(
    ("image", "color_space"),
    [
        (data.immunohistochemistry, "hdab"),
        (lambda: pale_slide((0.07, 0.99, 0.11))[0], "he"),
        (lambda: pale_slide()[0] / 255, "hdab"),
        (lambda: pale_slide((0.9, 0.1, 0.9))[0], None),
        (lambda: 255 - pale_slide()[0], None),
        (data.coffee, None),
        (data.astronaut, None),
    ],
)
def test_stains_are_offered_only_for_a_picture_that_has_them(image, color_space):
    first = next(cs.iter_suggestions(image(), n_clusters=3)).features.color_space
    assert first == color_space if color_space else first not in ("hdab", "he")


def test_a_black_picture_among_slides_only_loses_the_stain_recipes():
    image = pale_slide()[0]
    with pytest.warns(cs.ClusterWarning, match="one exact value"):
        first = next(cs.iter_suggestions([image, np.zeros_like(image[:20])], n_clusters=3))
    assert first.title == "By depth of colour"


def test_sparse_counts_are_pooled():
    truth = regions((120, 120), size=14)
    rates = 0.01 + 0.5 * (truth[..., None] == [1, 2, 3, 1, 2, 3])
    image = cs.Image(np.random.default_rng(0).poisson(rates).astype(np.uint8), "YXC")
    assert best([next(cs.iter_suggestions(image, n_clusters=3))], image, truth) > 0.93


def test_many_classes_get_only_the_quick_recipes():
    ideas = cs.suggest(picture(noise=25)[0], n_clusters=40)
    assert {idea.method for idea in ideas} == {cs.KMeans(n_clusters=40)}


def test_without_a_count_it_tries_several_and_leads_with_the_likeliest():
    image, truth = picture(noise=5)
    ideas = cs.suggest(image)
    assert len({idea.model.n_clusters for idea in ideas}) == 3
    assert ideas[0].title.endswith(", 3 classes")
    assert best(ideas[:1], image, truth) > 0.99


@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_lazy_image_gives_the_same(monkeypatch, is_loaded):
    if not is_loaded:
        monkeypatch.setattr(gallery, "_LOADED_BYTES", 0)
    image = picture(channels=3, noise=25)[0]
    lazy = da.from_array(image, (33, 70, 3))
    both = (cs.iter_suggestions(each, n_clusters=3) for each in (image, lazy))
    for ours, theirs in itertools.islice(zip(*both, strict=True), 3):
        assert ours.title == theirs.title
        assert_array_equal(ours.preview, theirs.preview)
    assert isinstance(theirs.model.apply(lazy).labels, da.Array)


def test_the_preview_goes_where_the_mask_is(monkeypatch):
    monkeypatch.setattr(preview, "_MOST_EDGE", 16)
    image, mask = picture((9, 40, 50), noise=25)[0], np.zeros((9, 40, 50), bool)
    mask[7:, 28:, :12] = True
    idea = next(cs.iter_suggestions(image, n_clusters=2, axes="ZYX", mask=mask))
    assert idea.preview.shape == (16, 16)
    assert_array_equal(idea.preview > 0, mask[idea.preview_index])
    assert np.count_nonzero(idea.preview) > 100


@pytest.mark.filterwarnings("ignore::napari_clusterseg.ClusterWarning")
@pytest.mark.parametrize("n_clusters", [None, 3])
@pytest.mark.parametrize(
    "image",
    [
        np.zeros((20, 20), np.uint8),
        np.ones((1, 1)),
        np.array([[0, 9], [9, 200]], np.uint8),
        np.eye(6, dtype=bool),
        np.arange(-12.0, 12).reshape(1, 8, 3),
        np.where(np.eye(12), np.nan, np.arange(12) * 1e-30),
    ],
    ids=["constant", "one pixel", "tiny", "binary", "signed row", "minute"],
)
def test_images_with_little_in_them(image, n_clusters):
    ideas = cs.suggest(image, n_clusters=n_clusters)
    assert len(ideas) == 1 if np.ptp(image * 1.0) == 0 else ideas
    assert all(idea.model.apply(image).labels.any() for idea in ideas)


def test_a_list_of_images_shares_its_classes():
    images = [picture(seed=seed)[0] for seed in range(2)]
    idea = next(cs.iter_suggestions(images, n_clusters=3))
    assert_array_equal(idea.model.centers, cs.fit(images, idea.method).centers)


def test_what_is_said_of_the_image_is_said_once():
    image = picture(noise=25)[0].astype(float)
    image[:5] = -9999
    with pytest.warns(cs.ClusterWarning, match="9999") as caught:
        cs.suggest(image, n_clusters=3)
    assert len(caught) == 1


def test_progress_only_rises_and_can_stop_it():
    fractions = []
    cs.suggest(picture()[0], n_clusters=3, progress=lambda _, part: fractions.append(part))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    with pytest.raises(ZeroDivisionError):
        cs.suggest(picture()[0], progress=lambda *_: 1 / 0)


def test_a_bad_count_is_refused_before_the_first_is_asked_for():
    with pytest.raises(ValueError, match="n_clusters"):
        cs.iter_suggestions(picture()[0], n_clusters=0)
