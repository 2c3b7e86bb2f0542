"""What a user gets from `refine`."""

import pickle

import dask.array as da
import numpy as np
import pytest
from painted import dabs, fibres, grainy
from scenes import build, picture, regions

import napari_clusterseg as cs


@pytest.fixture(scope="module")
def scene():
    image, truth = grainy()
    return cs.segment(image, cs.KMeans(n_clusters=2)), truth


@pytest.fixture(scope="module")
def refined(scene):
    result, truth = scene
    return result.refine(dabs(truth, [2, 3], 2))


def test_one_dab_with_a_new_number_adds_a_class(scene):
    result, truth = scene
    named = result.rename({1: "pores"}).with_colors({2: "#123456"})
    refined = named.refine(dabs(truth, [3]))
    assert (result.labels == truth).mean() < 0.8
    assert (refined.labels == truth).mean() > 0.88
    assert refined.names == ("pores", "Class 2", "Class 3")
    assert refined.colors[:2] == named.colors
    np.testing.assert_allclose(refined.centers[:, 0], [40, 160, 160], atol=5)
    assert result.n_clusters == 2


def test_a_few_dabs_correct_a_clustering_that_cut_the_wrong_way():
    image, truth = grainy()
    result = cs.segment(image, cs.KMeans(n_clusters=3))
    assert (result.labels == truth).mean() < 0.8
    assert (result.refine(dabs(truth, [2, 3], 2)).labels == truth).mean() > 0.93


@pytest.mark.parametrize("stroke", [np.s_[130:135, 130:135], np.s_[118:147, 118:147]])
def test_fine_detail_that_was_right_stays_right(stroke):
    image, truth = fibres()
    examples = np.zeros_like(truth)
    examples[stroke] = 4
    labels = cs.segment(image, cs.KMeans(n_clusters=3)).refine(examples).labels
    for label in (1, 2, 3, 4):
        assert (labels[truth == label] == label).mean() > 0.85, label


@pytest.mark.parametrize("joins", [False, True])
def test_one_dab_reaches_every_area_of_its_colour(joins):
    truth = regions((150, 150), size=7, seed=3)
    image = np.array([0, 40, 150, 190])[truth] + np.random.default_rng(0).normal(0, 8, truth.shape)
    expected = np.minimum(truth, 2) if joins else truth
    result = cs.segment(image, cs.KMeans(n_clusters=3 if joins else 2))
    refined = result.refine(expected * (dabs(truth, [3]) > 0))
    assert (refined.labels == expected).mean() > 0.98


def test_a_new_class_never_swallows_the_one_that_it_looks_like():
    image, truth = picture((100, 100))
    refined = cs.segment(image, cs.KMeans(n_clusters=3)).refine(dabs(truth, [2]) * 2)
    assert (refined.labels[truth == 2] == 2).mean() > 0.2
    assert (refined.labels == truth)[truth != 2].mean() > 0.99


def test_a_dab_on_something_faint_does_not_take_the_background():
    image = np.random.default_rng(0).normal(20, 3, (150, 150))
    image[20:50, 20:50] += 180
    image[100:112, 100:112] += 4
    examples = np.zeros(image.shape, int)
    examples[104:108, 104:108] = 2
    labels = cs.segment(image, cs.KMeans(n_clusters=2)).refine(examples).labels
    assert (labels[100:112, 100:112] == 2).mean() > 0.5
    assert (labels == 1).mean() > 0.85


def test_a_second_dab_takes_back_what_the_first_took_too_much():
    image, truth = picture((100, 160))
    examples = dabs(truth * (np.arange(160) < 40), [2]) // 2 * 3
    examples += dabs(truth * (np.arange(160) > 120), [2])
    labels = cs.segment(image, cs.KMeans(n_clusters=3)).refine(examples).labels
    assert (labels == truth)[:, 100:].mean() > 0.95


def test_paint_that_agrees_changes_next_to_nothing():
    image, truth = picture((100, 100))
    result = cs.segment(image, cs.KMeans(n_clusters=3))
    assert (result.refine(dabs(truth, [2])).labels == result.labels).mean() > 0.995


def test_marked_pixels_get_their_class_whatever_they_look_like(scene):
    result, truth = scene
    examples = np.random.default_rng(0).integers(0, 5, truth.shape)
    refined = result.clean(majority=5).refine(examples)
    assert (refined.labels == examples)[examples > 0].all()
    assert refined.model.cleanup.majority == 5


def test_a_second_refine_replaces_the_first(scene, refined):
    result, truth = scene
    examples = dabs(truth, [1, 2])
    np.testing.assert_array_equal(refined.refine(examples).labels, result.refine(examples).labels)
    assert len(refined.refine(examples).model.stages) <= 2


def test_a_class_goes_with_the_examples_that_added_it(scene, refined, tmp_path):
    result, truth = scene
    examples = dabs(truth, [1, 2])
    direct = result.clean(min_size=5).refine(examples)
    again = refined.clean(min_size=5).refine(examples)
    assert again.table().equals(direct.table())
    assert again.names == refined.model.refine(result.image, examples).names == direct.names
    again.model.save(tmp_path / "model.json")
    loaded = cs.load_model(tmp_path / "model.json").apply(result.image)
    np.testing.assert_array_equal(loaded.labels, direct.labels)


def test_the_classes_after_one_that_goes_keep_their_numbers_and_colours(scene, tmp_path):
    result, truth = scene
    later = dabs(truth, [3]) // 3 * 4
    first = result.refine(later + dabs(truth, [2]) // 2 * 3)
    second = first.refine(later)
    assert second.table()["label"].tolist() == [1, 2, 4]
    assert second.colors[3] == first.colors[3]
    second.model.save(tmp_path / "model.json")
    assert cs.load_model(tmp_path / "model.json").classes.in_use == [1, 2, 4]


def test_a_class_that_the_user_has_made_their_own_outlasts_its_examples(scene, refined):
    _, truth = scene
    touched = refined.labels.copy()
    touched[truth == 1] = 3
    for result, labels in [
        (refined.rename({3: "grain"}), [1, 2, 3]),
        (refined.with_labels(touched), [1, 2, 3]),
        (refined.add_class(), [1, 2, 4]),
        (refined.recode({1: 3, 3: 1}), [2, 3]),
    ]:
        assert result.refine(dabs(truth, [2])).table()["label"].tolist() == labels


def test_kept_features_change_nothing(scene, refined):
    result, _ = scene
    fresh = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(fresh.refine(refined.examples).labels, refined.labels)


def test_labels_that_were_painted_in_place_are_no_prior(scene, refined):
    result = pickle.loads(pickle.dumps(scene[0]))
    result.refine(refined.examples)
    result.labels[:40] = 1
    unpainted = result.with_labels(result.labels).with_painting(None)
    np.testing.assert_array_equal(unpainted.refine(refined.examples).labels, refined.labels)


def test_it_starts_from_the_edited_classes(scene, refined):
    result, truth = scene
    swap = np.array([0, 2, 1, 3])
    swapped = result.recode({1: 2, 2: 1}).refine(swap[refined.examples.dense()])
    assert (swapped.labels == swap[truth]).mean() > 0.93
    discarded = result.recode({1: 0}).refine(refined.examples)
    np.testing.assert_array_equal(discarded.labels == 0, result.labels == 1)


def test_a_number_far_above_k_adds_only_that_class(scene):
    result, truth = scene
    refined = result.refine(dabs(truth, [3]).astype(int) * 100)
    assert np.unique(refined.labels).tolist() == [1, 2, 300]


@pytest.mark.parametrize("kind", cs.METHODS.values(), ids=cs.METHODS)
def test_it_follows_any_method(kind):
    image, truth = grainy((70, 80))
    result = cs.segment(image, build(kind, 2))
    new = result.n_clusters + 1
    examples = np.array([0, 0, result.labels[image == 160][0], new])[dabs(truth, [2, 3], 2)]
    assert ((result.refine(examples).labels == new) == (truth == 3)).mean() > 0.85


@pytest.mark.parametrize(
    ("shape", "channels", "keywords"),
    [
        ((90, 100), 3, {"axes": "YXS", "features": cs.Features(color_space="gray")}),
        ((90, 100), 40, {"axes": "YXC"}),
        ((90, 100), 0, {"features": cs.Features(smoothing=2, normalize="image")}),
        ((30, 60, 64), 0, {"axes": "ZYX"}),
        ((12, 80, 84), 2, {"axes": "ZYXC", "spacing": (4, 1, 1)}),
        ((4, 80, 84), 0, {"axes": "TYX"}),
    ],
)
def test_it_works_on_any_kind_of_image(shape, channels, keywords):
    image, truth = grainy(shape, channels)
    result = cs.segment(image, cs.KMeans(n_clusters=2), **keywords)
    assert (result.refine(dabs(truth, [2, 3], 2)).labels == truth).mean() > 0.88


def test_the_place_of_the_channel_axis_changes_nothing():
    image, truth = grainy((50, 60), 2)
    examples, method = dabs(truth, [3]), cs.KMeans(n_clusters=2)
    usual = cs.segment(image, method, axes="YXC").refine(examples)
    turned = cs.segment(np.moveaxis(image, -1, 0), method, axes="CYX").refine(examples)
    np.testing.assert_array_equal(turned.labels, usual.labels)


@pytest.mark.parametrize(("gain", "shift"), [(1e-12, 0), (1e20, 0), (1, 1e9)])
def test_the_units_change_nothing(scene, refined, gain, shift):
    other = cs.segment(scene[0].image.data * float(gain) + shift, cs.KMeans(n_clusters=2))
    assert (other.refine(refined.examples).labels == refined.labels).mean() > 0.999


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 2)])
def test_tiny_and_flat_images_work(shape):
    examples = np.zeros(shape, int)
    examples[0, 0] = 2
    for image in (np.arange(np.prod(shape)).reshape(shape), np.full(shape, 7)):
        refined = cs.segment(image, cs.KMeans(n_clusters=1)).refine(examples)
        assert refined.labels[0, 0] == 2
        np.testing.assert_allclose(refined.memberships().sum(axis=0), 1, atol=1e-5)


def test_excluded_pixels_stay_excluded_and_sway_nothing():
    image, truth = grainy()
    mask, examples = np.ones(truth.shape, bool), dabs(truth, [2, 3], 2)
    mask[:30, :50] = mask[::9, ::7] = False
    examples[:3, :3] = 7
    method = cs.KMeans(n_clusters=2)
    masked = cs.segment(np.where(mask, image, 255.0), method, mask=mask).refine(examples)
    missing = cs.segment(np.where(mask, image, np.nan), method).refine(examples)
    np.testing.assert_array_equal(masked.labels > 0, mask)
    np.testing.assert_array_equal(masked.labels, missing.labels)
    assert masked.n_clusters == 3
    assert not masked.uncertainty()[~mask].any()


def test_memberships_agree_with_the_labels_and_doubt_marks_the_errors(scene, refined):
    truth, memberships, doubt = scene[1], refined.memberships(), refined.uncertainty()
    np.testing.assert_allclose(memberships.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(memberships.argmax(axis=0) + 1, refined.labels)
    top = np.sort(memberships, axis=0)
    np.testing.assert_allclose(doubt, 1 - top[-1] + top[-2], atol=1e-5)
    assert doubt[refined.labels != truth].mean() > 3 * doubt[refined.labels == truth].mean()
    assert 0 < scene[0].uncertainty().max() <= 1


@pytest.mark.parametrize("region", [(), np.s_[10:70,], np.s_[5:111:4, 100:20:-3]])
def test_a_region_is_a_part_of_the_whole(scene, refined, region):
    correction = scene[0].correction(refined.examples)
    np.testing.assert_array_equal(correction.labels(region), refined.labels[region])
    np.testing.assert_allclose(
        correction.uncertainty(region), refined.uncertainty()[region], atol=1e-5
    )


def test_examples_come_in_many_forms(scene, refined):
    dense = refined.examples.dense()
    for form in (dense.astype(float), da.from_array(dense, 50), dense.tolist(), cs.Image(dense)):
        np.testing.assert_array_equal(scene[0].refine(form).labels, refined.labels)


def test_named_regions_go_by_their_names(scene, refined):
    from napari_clusterseg.image.regions import Regions

    alphabetical = np.array([0, 0, 2, 1])[refined.examples.dense()]
    named = scene[0].rename({2: "smooth"}).refine(Regions(alphabetical, ("grainy", "Smooth")))
    np.testing.assert_array_equal(named.labels, refined.labels)
    assert named.names == ("Class 1", "smooth", "grainy")


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (np.ones((140, 120), int), "labels' shape"),
        (np.ones((120, 140, 3), int), "labels' shape"),
        (np.zeros((120, 140), int), "mark no pixel"),
        (None, "mark no pixel"),
        (np.full((120, 140), -1), "whole numbers"),
        (np.full((120, 140), 1.5), "whole numbers"),
        (np.full((120, 140), np.nan), "whole numbers"),
        (np.full((120, 140), "a"), "whole numbers"),
        (np.full((120, 140), 65535), "go up to 1024"),
    ],
)
def test_bad_examples_get_a_clear_error(scene, examples, message):
    with pytest.raises(ValueError, match=message):
        scene[0].refine(examples)


def test_paint_on_excluded_pixels_alone_is_an_error():
    image, truth = grainy()
    result = cs.segment(image, cs.KMeans(n_clusters=2), mask=truth > 1)
    with pytest.raises(ValueError, match="Every painted pixel is excluded"):
        result.refine(dabs(truth, [1]))


def test_cancelling_loses_nothing(scene, refined):
    result = pickle.loads(pickle.dumps(scene[0]))
    for doomed in ("Computing features", "Learning", "Refining"):

        def cancel(stage, fraction, doomed=doomed):
            if stage == doomed:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            result.refine(refined.examples, cancel)
    np.testing.assert_array_equal(result.refine(refined.examples).labels, refined.labels)
