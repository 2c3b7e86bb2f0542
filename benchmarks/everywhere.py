"""Every method and feature on a tiny, a usual and a ten-times-usual input, to find the slow ones.

python benchmarks/everywhere.py

The inputs differ from those of the other benchmarks. benchmarks/dock.py does this for the dock.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from harness import bands, header, ms, photograph, row, warm
from skimage import data

import napari_clusterseg as cs
from napari_clusterseg.cli import main as command

SIDES = (64, 1400, 4400)
KMEANS = cs.KMeans(n_clusters=6)


def line(name, jobs):
    row(name, *(ms(warm(job, 2)[0]) for job in jobs))


def section(title):
    header(title, *(f"{side} x {side}" for side in SIDES))


def with_gaps(image):
    floats = image.astype(np.float32)
    floats[::7, ::5] = np.nan
    return cs.Image(floats)


def sparse(image):
    mask = np.zeros(image.shape[:2], bool)
    mask[len(mask) // 3 :][: len(mask) // 10, : len(mask) // 10] = True
    return cs.Image(image, mask=mask)


def series(image):
    side = max(4, round(len(image) / 500**0.5))
    return cs.Image(np.resize(image, (500, side, side, 3)), "TYXS")


INPUTS = {
    "float32 with NaN": with_gaps,
    "a mask of 1%": sparse,
    "channel first": lambda image: cs.Image(np.moveaxis(image, -1, 0).copy(), "SYX"),
    "every other column": lambda image: image.repeat(2, axis=1)[:, ::2],
    "flipped": lambda image: image[::-1, ::-1],
    "Fortran order": np.asfortranarray,
    "float32 grey": lambda image: (
        image.sum(axis=2, dtype=np.float32)
        + np.random.default_rng(0).random(image.shape[:2], np.float32)
    ),
    "500 frames, as many pixels": series,
    "41 channels, a quarter of the pixels": lambda image: cs.Image(
        bands(len(image) // 2, len(image) // 2, 41, seed=7), "YXC"
    ),
}
FEATURES = [
    {"channels": (0, 2)},
    {"color_space": "gray"},
    {"color_space": "lab"},
    {"transform": "log"},
    {"transform": "asinh"},
    {"scaling": "unit-length"},
    {"n_components": 2},
    {"position": 0.3},
    {"normalize": "image"},
    {"smoothing": 2},
    {"flatten": 50},
    {"texture": 12},
]


def main():
    warnings.simplefilter("ignore")
    images = [photograph(side, side, data.coffee) for side in SIDES]
    section("function, on RGB")
    line("copying the image", [image.copy for image in images])
    for kind in cs.METHODS.values():
        line(kind.title, [partial(cs.segment, image, kind()) for image in images])
    section("command, in a running process")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{side}.tif") for side in SIDES]
        for path, image in zip(paths, images, strict=True):
            tifffile.imwrite(path, image)
        for name, kind in cs.METHODS.items():
            arguments = (
                [name, str(path), "-o", f"{folder}/out", "--overwrite", "--quiet"] for path in paths
            )
            line(kind.title, [partial(command, own, standalone_mode=False) for own in arguments])
    section("k-means, k = 6")
    line("RGB", [partial(cs.segment, image, KMEANS) for image in images])
    line("k = 64", [partial(cs.segment, image, cs.KMeans(n_clusters=64)) for image in images])
    for name, make in INPUTS.items():
        line(name, (partial(cs.segment, make(image), KMEANS) for image in images))
    for settings in FEATURES:
        name = "`{}={!r}`".format(*next(iter(settings.items())))
        line(
            name,
            [
                partial(cs.segment, image, KMEANS, features=cs.Features(**settings))
                for image in images
            ],
        )
    section("from a mixture's result")
    results = [cs.segment(image, cs.GaussianMixture()) for image in images]
    for name, job in {
        "recolored()": lambda result: result.recolored(),
        "memberships()": lambda result: result.memberships(),
        "table()": lambda result: result.table(),
        "centroids": lambda result: result.rename({}).centroids,
        "histogram()": lambda result: result.histogram(),
        "merge([1, 2])": lambda result: result.merge([1, 2]),
        "objects(2)": lambda result: result.objects(2),
        "clean(majority=5)": lambda result: result.clean(majority=5),
        "clean(min_size=20)": lambda result: result.clean(min_size=20),
        "metrics.silhouette": lambda result: cs.metrics.silhouette(result.image, result.labels),
        "metrics.region_contrast": lambda result: cs.metrics.region_contrast(
            result.image, result.labels
        ),
    }.items():
        line(f"`{name}`", [partial(job, result) for result in results])


if __name__ == "__main__":
    main()
