"""Editing the classes: splitting, recoding, grouping, assigning, colouring and painting."""

import itertools

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import accuracy, build, picture
from scipy.cluster import hierarchy

import napari_clusterseg as cs
from napari_clusterseg.colors import difference
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.model.grouping import ward_linkage

TWO = cs.KMeans(n_clusters=2)


@pytest.fixture(scope="module")
def result():
    return cs.segment(picture(channels=3, noise=20)[0], cs.KMeans(n_clusters=4))


@pytest.mark.parametrize("kind", cs.METHODS.values(), ids=cs.METHODS)
def test_any_method_splits_a_class_as_it_would_cluster_it_alone(kind):
    image, truth = picture()
    joined = cs.segment(image, cs.KMeans(n_clusters=3)).merge([1, 2])
    split = joined.split(1, build(kind, 2))
    alone = cs.segment(image, build(kind, 2), mask=joined.mask(1))
    numbers = np.array([2, 1, *range(3, alone.n_clusters + 2)])
    assert_array_equal(split.labels, numbers[alone.labels])
    assert_allclose(split.centers[numbers[1:] - 1], alone.centers)
    assert_allclose(split.memberships()[numbers[1:] - 1], alone.memberships(), atol=1e-6)
    if alone.n_clusters == 2:
        assert accuracy(split.labels, truth) > 0.97


def test_a_split_has_its_own_features_and_finds_its_channels_by_name():
    first, second = picture(seed=1), picture(seed=2)
    data = np.stack([first[0], second[0]])
    image = cs.Image(data, "CYX", channel_names=["a", "b"])
    swapped = cs.Image(data[::-1], "CYX", channel_names=["b", "a"])
    model = cs.fit(image, cs.KMeans(n_clusters=3), features=cs.Features(channels=0))
    by_b = cs.Features(channels="b", smoothing=0.5)
    split = model.apply(swapped).split(3, cs.KMeans(n_clusters=3), by_b)
    assert accuracy(split.labels, np.where(first[1] == 3, second[1], 0)) > 0.95
    assert_array_equal(split.model.apply(image).labels, split.labels)
    assert_allclose(split.model.centers[2:], [[190, 50], [190, 120], [190, 190]], atol=8)
    inherited = model.apply(swapped).split(3, TWO)
    assert_array_equal(inherited.labels, model.apply(image).split(3, TWO).labels)


def test_the_parts_of_a_split_are_named_and_coloured_apart(result):
    split = result.merge([1, 2]).rename({2: "tissue"}).split(2, cs.KMeans(n_clusters=3))
    assert split.names == ("Class 1", "tissue", "Class 3", "tissue 2", "tissue 3")
    assert len(set(split.colors)) == 5


@pytest.mark.parametrize("features", [None, cs.Features(normalize="image", smoothing=1)])
def test_a_split_model_labels_an_image_that_lacks_the_class(features):
    image = picture()[0]
    model = cs.segment(image, cs.KMeans(n_clusters=3)).split(3, TWO, features).model
    assert set(np.unique(model.apply(np.minimum(image, 120)).labels)) == {1, 2}


def test_a_pixel_that_the_split_cannot_see_stays_in_the_class():
    data = np.stack([picture(seed=1)[0], picture(seed=2)[0]]).astype(float)
    data[1, :10] = np.nan
    whole = cs.segment(data, TWO, axes="CYX", features=cs.Features(channels=0))
    split = whole.split(2, cs.GaussianMixture(n_clusters=2), cs.Features(channels=1))
    assert_array_equal(split.labels[:10], whole.labels[:10])
    assert_allclose(split.memberships().sum(axis=0), 1, atol=1e-5)


def test_a_clean_up_holds_through_a_split_and_a_discard(result):
    cleaned = result.clean(majority=3, min_size=10)
    split = cleaned.split(4, TWO)
    assert_array_equal(np.minimum(split.labels, 4), cleaned.labels)
    assert split.objects(5).max() < result.split(4, TWO).objects(5).max() / 3
    assert_array_equal(cleaned.recode({1: 0}).labels, cleaned.labels * (cleaned.labels > 1))
    assert_array_equal(cleaned.merge([3, 4]).labels, result.merge([3, 4]).clean(3, 10).labels)


def test_refining_brings_back_no_speck_of_a_discarded_class(result, tmp_path):
    kept = result.clean(majority=5, min_size=10).recode({1: 0})
    filled = (result.labels == 1) & (kept.labels > 0)
    assert filled.any()
    refined = kept.refine(filled * 3)
    assert (refined.labels[filled] == 3).all()
    refined.model.save(tmp_path / "model.json")
    again = cs.load_model(tmp_path / "model.json").apply(result.image)
    for each in (refined, refined.merge([2, 3]), refined.refine(filled * 2), again):
        assert_array_equal(each.labels == 0, kept.labels == 0)


def test_recoding_is_all_at_once_and_names_and_colours_go_with_the_classes(result):
    named = result.rename({1: "a", 2: "b"}).with_colors({1: "#1f77b4"})
    swapped = named.recode({1: 2, 2: 1})
    assert_array_equal(swapped.labels, np.array([0, 2, 1, 3, 4])[result.labels])
    assert swapped.names == ("b", "a", "Class 3", "Class 4")
    assert swapped.colors[:2] == (result.colors[1], "#1f77b4")
    assert_array_equal(swapped.centers, result.centers[[1, 0, 2, 3]])
    assert named.recode({1: 2}).names[1] == "b"


def test_shares_are_of_what_is_not_discarded(result):
    kept = result.recode({1: 1, 2: 1, 3: 2, 4: 0})
    pixels = result.table()["pixels"].to_numpy()
    assert kept.n_clusters == 2
    assert_allclose(kept.table()["fraction"], [pixels[:2].sum(), pixels[2]] / pixels[:3].sum())
    assert_array_equal(kept.recolored()[kept.labels == 0], result.image.data[kept.labels == 0])
    gap = result.recode({2: 0})
    assert (gap.n_clusters, gap.model.classes.in_use) == (4, [1, 3, 4])


def test_an_image_of_nothing_but_a_discarded_class_is_no_error():
    image = picture()[0]
    model = cs.fit(image, cs.KMeans(n_clusters=3)).recode({3: 0})
    assert not model.apply(np.full_like(image, 190)).labels.any()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda r: r.merge({1: 2}), r"recode\(\{1: 2\}\)"),
        (lambda r: r.model.merge({1: 2}), "recode"),
        (lambda r: r.recode([1, 2]), "takes a dict"),
        (lambda r: r.recode({5: 1}), "no class 5"),
        (lambda r: r.recode({1: -1}), "can't become -1"),
        (lambda r: r.recode({1: 1.5}), "can't become 1.5"),
        (lambda r: r.recode(dict.fromkeys(range(1, 5), 0)), "every class"),
        (lambda r: r.with_colors({1: "reddish"}), "#rrggbb"),
        (lambda r: r.with_colors({1: "#123456\n"}), "#rrggbb"),
        (lambda r: r.group(5), "from 1 to 4"),
        (lambda r: r.group(0), "from 1 to 4"),
        (lambda r: r.split(7, TWO), "no class 7"),
        (lambda r: r.split([1, 2], TWO), "one class"),
        (lambda r: r.split(1, 2), "method must be"),
        (lambda r: r.add_class().split(5, TWO), "no pixels to split"),
        (lambda r: r.assign(np.zeros(r.labels.shape, int)), "marks no pixel"),
        (lambda r: r.assign(np.ones((3, 3), int)), "shape"),
        (lambda r: r.assign(np.full(r.labels.shape, 5000)), "5000"),
        (lambda r: r.with_labels(np.ones((3, 3), int)), "shape"),
        (lambda r: r.with_labels(np.full(r.labels.shape, 5000)), "at most 1024"),
    ],
)
def test_a_bad_edit_is_refused_with_the_remedy(edit, message, result):
    with pytest.raises(ValueError, match=message):
        edit(result)


@pytest.mark.parametrize("is_split", [False, True])
def test_grouping_finds_the_true_classes_and_keeps_a_rare_one(is_split):
    image, truth = picture(channels=5)
    image[:3, :3], truth[:3, :3] = (255, 0, 255, 0, 255), 4
    many = cs.segment(image, cs.KMeans(n_clusters=12), axes="YXC")
    grouped = (many.split(2, TWO) if is_split else many).group(4)
    assert grouped.model.classes.in_use == [1, 2, 3, 4]
    assert accuracy(grouped.labels, truth) == 1


@pytest.mark.parametrize("count", [3, 6, 10])
def test_groups_are_as_easy_to_tell_apart_as_the_classes_of_a_fit(count):
    def least_difference(colors):
        return min(itertools.starmap(difference, itertools.combinations(colors, 2)))

    image = np.random.default_rng(count).uniform(0, 255, (60, 60))
    many, few = (cs.segment(image, cs.KMeans(n_clusters=k)) for k in (40, count))
    grouped = many.group(count)
    assert least_difference(grouped.colors) >= min(0.15, least_difference(few.colors))
    assert grouped.colors == many.model.group(count).colors
    assert grouped.colors[0] == many.colors[0]
    assert few.group(count).colors == few.colors
    chosen = {label: f"#0000{label:02x}" for label in range(1, 41)}
    assert set(many.with_colors(chosen).group(count).colors) <= set(chosen.values())


def test_the_difference_of_colours_follows_the_eye():
    assert difference("#000000", "#ffffff") == pytest.approx(1, abs=1e-3)
    assert difference("#00ff00", "#40ff00") < difference("#0000ff", "#0040ff") / 3


def test_assigning_takes_the_references_numbers_and_names():
    image, truth = picture()
    many = cs.segment(image, cs.KMeans(n_clusters=6))
    sparse = np.array([0, 30, 10, 20])[truth] * (np.indices(truth.shape).sum(axis=0) % 7 == 0)
    assigned = many.assign(sparse)
    assert_array_equal(assigned.labels, np.array([0, 30, 10, 20])[truth])
    assert assigned.model.classes.in_use == [10, 20, 30]
    assert assigned.merge([10, 20]).model.classes.in_use == [10, 30]
    named = many.group(3).assign(Regions(np.array([0, 2, 0, 1])[truth], ("crop", "water", "town")))
    assert [named.names[label - 1] for label in named.model.classes.in_use] == [
        "crop",
        "water",
        "Class 4",
    ]
    assert_array_equal(named.labels, np.array([0, 2, 4, 1])[truth])


def test_a_new_run_keeps_the_names_and_colours_of_the_same_classes():
    image = picture()[0]
    old = cs.segment(image, cs.KMeans(n_clusters=3)).rename({1: "dark", 2: "grey", 3: "bright"})
    old = old.with_colors({3: old.colors[0], 1: "#000000"})
    for data in (255 - image, da.from_array(255 - image, 12)):
        again = cs.segment(data, cs.KMeans(n_clusters=3)).inherit(old)
        assert (again.names, again.colors) == (old.names[::-1], old.colors[::-1])
    finer = (
        cs.segment(image, cs.KMeans(n_clusters=3)).split(1, cs.KMeans(n_clusters=4)).inherit(old)
    )
    assert finer.names[:3] == ("Class 1", "grey", "bright")
    assert len(set(finer.colors)) == 6
    assert cs.segment(image[:30], TWO).inherit(old).names == ("Class 1", "Class 2")


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: da.from_array(array, 25)])
def test_a_label_painted_above_k_is_a_new_class_that_outlasts_other_edits(wrap):
    image = picture(noise=20)[0]
    first = cs.segment(wrap(image), cs.GaussianMixture(n_clusters=3))
    labels = np.array(first.labels)
    labels[5:9, 5:9], labels[30, 30], labels[40:42] = 4, 4, 0
    painted = first.with_labels(wrap(labels)).rename({4: "dust"})
    assert_array_equal(painted.labels, labels)
    assert painted.table()["pixels"].tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert_allclose(painted.centers[3], image[labels == 4].mean())
    edited = painted.clean(5, 30).merge([1, 2]).split(1, TWO)
    assert edited.names[2] == "dust"
    assert_array_equal(edited.labels == 3, labels == 4)
    assert_array_equal(edited.labels == 0, labels == 0)
    assert_array_equal(edited.memberships()[2], labels == 4)
    assert not (np.asarray(edited.model.apply(image).labels) == 3).any()


def test_labels_that_were_painted_in_place_count_as_painting():
    first = cs.segment(picture()[0], cs.KMeans(n_clusters=3))
    first.labels[0, 0] = 5
    painted = first.with_labels(first.labels).clean(min_size=9)
    assert (painted.labels[0, 0], painted.model.classes.in_use) == (5, [1, 2, 3, 5])


def test_painted_pixels_are_split_with_their_class():
    image, truth = picture()
    first = cs.segment(image, cs.KMeans(n_clusters=3))
    painted = first.with_labels(np.minimum(first.labels, 2))
    assert_array_equal(painted.split(2, TWO).labels, np.array([0, 1, 2, 4])[truth])


def test_a_split_normalises_by_the_whole_image_and_leaves_bad_bands_out():
    image, truth = picture()
    noise = np.random.default_rng(0).integers(0, 255, image.shape, np.uint8)
    bands = cs.Image(np.stack([noise, image]), "CYX", bad_channels=(0,))
    with pytest.warns(cs.ClusterWarning, match="marks as bad"):
        joined = cs.segment(bands, cs.KMeans(n_clusters=3)).merge([2, 3])
    split = joined.split(2, TWO, cs.Features(normalize="image"))
    assert_array_equal(split.labels, truth)
    assert split.model.stages[-1].clustering.scaler.offset > 0.3


def test_a_split_on_another_image_asks_for_no_more_channels_than_the_model_did():
    data, truth = picture(channels=3)
    fitted = cs.Image(data, "YXC", channel_names=["DAPI", "GFP", "RFP"])
    wider = cs.Image(np.dstack([truth, data]), "YXC", channel_names=["Cy5", "DAPI", "GFP", "RFP"])
    renamed = cs.Image(data, "YXC", channel_names=["CD3", "CD4", "CD8"])
    model = cs.fit(fitted, TWO)
    for result in (model.apply(wider), model.apply(renamed, strict=False)):
        split = result.split(2, TWO)
        assert_array_equal(split.model.apply(fitted).labels, split.labels)


def test_weighted_ward_linkage_equals_scipys_on_repeated_points():
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(30, 4)), random.integers(1, 6, 30)
    tree = hierarchy.linkage(points.repeat(weights, axis=0), "ward")
    assert_allclose(ward_linkage(points, weights)[:, 2], tree[-29:, 2])
    assert_allclose(ward_linkage(points, np.ones(30)), hierarchy.linkage(points, "ward"))


def test_a_colour_keeps_the_samples_that_equal_nodata_in_its_centre():
    image = np.full((60, 60, 3), 120, np.uint8)
    image[:, 20:40], image[:, 40:], image[:4, :4] = (255, 0, 0), (30, 200, 90), 0
    result = cs.segment(image, cs.KMeans(n_clusters=3), nodata=0)
    red, painted, examples = result.labels[30, 30], result.labels.copy(), 0 * result.labels
    painted[10:20, 25:30], examples[30:33, 30:33] = 4, red
    assert_allclose(result.with_labels(painted).centers[3], [255, 0, 0])
    assert_allclose(result.refine(examples).centers[red - 1], [255, 0, 0], atol=1e-6)
