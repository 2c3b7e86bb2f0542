"""What the dock says: the core's messages in its own labels, and where a result came from."""

import numpy as np
import pytest
from gui.driving import click, dab, run, settle, stripes
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLabel

import napari_clusterseg as cs
from napari_clusterseg.gui.messages import in_labels


def bands(count=4):
    return np.stack([stripes(seed=seed) for seed in range(count)]).astype(np.float32)


def with_fill():
    image = stripes().astype(np.float32)
    image[:5] = -9999
    return image


def words_on(dock):
    """Every label, button and choice, in view or not."""
    texts = {each.text() for each in dock.findChildren((QLabel, QAbstractButton))}
    boxes = dock.findChildren(QComboBox)
    return texts | {box.itemText(index) for box in boxes for index in range(box.count())}


@pytest.mark.parametrize(
    ("image", "method", "features", "named"),
    [
        (bands, cs.MarkovField(n_clusters=300), {}, ["Classes", "Denoise"]),
        (with_fill, cs.KMeans(), {}, ["Hot pixels and fill", "Cluster them too"]),
        (lambda: stripes() - 300.0, cs.KMeans(), {"flatten": 9}, ["Even it by"]),
        (stripes, cs.KMeans(), {"normalize": "frame"}, ["Normalise", "Each image"]),
        (bands, cs.KMeans(), {"color_space": "lab"}, ["Colour space", "Channels"]),
        (stripes, cs.AffinityPropagation(max_iter=2), {}, ["Iterations", "Damping"]),
    ],
)
def test_a_remedy_names_controls_that_the_dock_has(
    viewer, open_dock, messages, image, method, features, named
):
    data = image()
    viewer.add_image(data, axis_labels=list("cyx"[-data.ndim :]))
    dock = open_dock()
    dock.method, dock.features = method, cs.Features(**features)
    run(dock)
    for text in (dock.status.text, messages[-1][1]):
        assert not set(text) & set("=_")
        assert all(f'"{name}"' in text for name in named)
    assert set(named) <= words_on(dock)


def test_a_refused_setting_goes_by_its_label(viewer, open_dock):
    viewer.add_image(bands(), axis_labels=list("cyx"))
    dock = open_dock()
    dock.tune.features.update({"scaling": "unit-length", "normalize": "image"})
    run(dock)
    assert dock.status.text.endswith('set "Normalise" to "No"')
    dock.features = cs.Features()
    dock.correct.cleanup.update({"majority": 4})
    run(dock)
    assert dock.status.text.startswith("Majority filter: must be odd")


def test_a_refused_model_points_at_the_button_that_applies_it(viewer, open_dock, tmp_path):
    cs.fit(stripes(), cs.KMeans()).save(tmp_path / "m.json")
    viewer.add_image(stripes() / 255)
    dock = open_dock()
    dock.apply_model(tmp_path / "m.json")
    settle(dock)
    assert f'click "{dock.offers.mismatch.accept.text()}"' in dock.status.text
    click(dock.offers.mismatch.accept)
    settle(dock)
    assert dock.result is not None


@pytest.mark.parametrize(
    "message",
    [
        "Can't read /data/min_size/n_clusters.tif: there is no such file.",
        r"Can't read C:\runs\max_iter\a.tif: there is no such file.",
        "Can't read n_clusters=4.tif: there is no such file.",
        "There is no channel 'n_components'.",
        "Use fewer regions or channels. The texture is white.",
    ],
)
def test_names_of_files_and_ordinary_words_stay(message):
    assert in_labels(message) == message


def test_the_status_says_what_was_done_to_an_applied_model(viewer, open_dock, tmp_path):
    plain = cs.segment(stripes(), cs.KMeans(n_clusters=4))
    examples = np.zeros_like(plain.labels)
    examples[18:22, 20:24] = 1
    refined = plain.refine(examples)
    viewer.add_image(stripes())
    dock = open_dock()
    for result, said in [
        (plain.rename({1: "dark"}), "4 classes, from the model m.json (K-means)."),
        (plain.merge([3, 4]), "3 classes, from the model m.json (K-means, edited)."),
        (refined.merge([3, 4]), "3 classes, from the model m.json (K-means, refined and edited)."),
        (refined, "4 classes, from the model m.json (K-means, refined)."),
    ]:
        result.model.save(tmp_path / "m.json")
        dock.apply_model(tmp_path / "m.json")
        settle(dock)
        assert dock.status.text.startswith(said)
    dab(dock, 3, 20, 52)
    assert dock.status.text == "4 classes, from the model m.json (K-means) and your strokes."
