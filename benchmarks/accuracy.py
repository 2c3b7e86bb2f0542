"""The accuracy of every method beside scikit-learn, on noise and on real scenes.

python benchmarks/accuracy.py DATA_FOLDER

A score is the percentage of the pixels with a truth that are right, after the best one-to-one
matching of classes. Every method has its default settings and, if it takes one, the true k.
docs/accuracy.md says what the folder holds.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import header, row
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import napari_clusterseg as cs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import accuracy, build, with_noise

SEEDS = range(3)
NOISE = [("gaussian", 0.03), ("gaussian", 0.1), ("gaussian", 0.15), ("salt", 0.2), ("salt", 0.3)]
SCENES = {
    "Landsat 5": ("remote/landsat5_per_band/*.TIF", "remote/derived/landsat5_labels.tif"),
    "Sentinel-2": ("remote/derived/sen2_12band.tif", "remote/derived/sen2_labels.tif"),
    "Jasper Ridge": ("remote/derived/jasper_cube.tif", "remote/derived/jasper_labels.tif"),
    "MUUFL": ("remote/derived/muufl_cube.tif", "remote/derived/muufl_labels.tif"),
    "sandstone": (
        "microscopy/sandstone_microct/images/*.tif",
        "microscopy/derived/sandstone_0000_labels.tif",
    ),
    "nuclei": ("microscopy/stardist/img2d.tif", "microscopy/stardist/mask2d.tif"),
    "MRI": ("mri/derived/mritc_t1.tif", "mri/derived/mritc_labels.tif"),
}


def load(folder, name):
    """The image, and the true labels, which are 0 where unknown."""
    pattern, truth_file = SCENES[name]
    axes = "ZYX" if name == "MRI" else None
    files = sorted(folder.glob(pattern))
    image = cs.read(files if len(files) > 1 else files[0], axes=axes)
    truth = np.asarray(cs.read(folder / truth_file, axes=axes).data)
    if name == "nuclei":
        truth = (truth > 0) + 1
    return cs.Image(image.data, image.axes, mask=truth > 0 if name == "MRI" else None), truth


def ours(kind, changes, image, k, seed):
    return cs.segment(image, build(kind, k).replace(**changes), seed=seed).labels


def theirs(recipe, image, k, seed):
    values = (
        image.data[..., None]
        if image.channel_axis is None
        else np.moveaxis(image.data, image.channel_axis, -1)
    )
    keep = np.ones(image.label_shape, bool) if image.mask is None else image.mask
    pixels = values[keep].astype(np.float64)
    if recipe in ("full", "tied"):
        pixels = PCA(8, random_state=0).fit_transform(pixels) if pixels.shape[1] > 16 else pixels
        model = GaussianMixture(k, covariance_type=recipe, random_state=seed)
    else:
        pixels, model = (
            scale(pixels) if recipe == "standardised" else pixels,
            KMeans(k, n_init=10, random_state=seed),
        )
    labels = np.zeros(image.label_shape, int)
    labels[keep] = model.fit(pixels[:: 1 + len(pixels) // 2**17]).predict(pixels) + 1
    return labels


CONTENDERS = {kind.title: partial(ours, kind, {}) for kind in cs.METHODS.values()} | {
    "Gaussian mixture, tied": partial(ours, cs.GaussianMixture, {"covariance": "tied"}),
    "FLICM, absolute": partial(ours, cs.FLICM, {"distance": "absolute"}),
    "scikit-learn k-means": partial(theirs, "plain"),
    "scikit-learn k-means, standardised": partial(theirs, "standardised"),
    "scikit-learn mixture, full": partial(theirs, "full"),
    "scikit-learn mixture, tied": partial(theirs, "tied"),
}


def main(folder):
    warnings.simplefilter("ignore")
    clean = cs.read(folder / "mri/frfcm/sy1.bmp").data
    header(
        "method",
        *(
            f"Gaussian {level}" if kind == "gaussian" else f"salt and pepper {level:.0%}"
            for kind, level in NOISE
        ),
    )
    for name, run in CONTENDERS.items():
        images = ([cs.Image(with_noise(clean, *noise, seed)) for seed in SEEDS] for noise in NOISE)
        scores = ([accuracy(run(image, 3, 0), clean // 85 + 1) for image in own] for own in images)
        row(name, *(f"{100 * np.mean(own):.2f}" for own in scores))
    scenes = [load(folder, name) for name in SCENES]
    header("method", *SCENES, "mean")
    for name, run in CONTENDERS.items():
        scores = [
            np.mean([accuracy(run(image, int(truth.max()), seed), truth) for seed in SEEDS])
            for image, truth in scenes
        ]
        row(name, *(f"{100 * score:.1f}" for score in (*scores, np.mean(scores))))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
