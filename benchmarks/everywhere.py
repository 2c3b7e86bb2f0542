"""Every method and feature on a tiny, a usual and a ten-times-usual input, to find the slow ones.

python benchmarks/everywhere.py [--sides 64 1400 4400] [--only methods commands kmeans results]

The inputs differ from those of the other benchmarks. benchmarks/dock.py does this for the dock.
"""

import argparse
import io
import tempfile
import warnings
from contextlib import chdir, redirect_stdout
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


def section(title, images):
    header(title, *(f"{len(image)} x {len(image)}" for image in images))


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


# Each job as a command, and as the function that does the same on arrays and saves nothing.
COMMANDS = {
    "suggest": ("suggest image.tif -k 6 -o ideas", lambda given: cs.suggest(given.image, 6)),
    "edit --merge": (
        "edit model.json --merge 1,2 -o new.json",
        lambda given: given.model.merge([1, 2]),
    ),
    "edit --split": (
        "edit model.json image.tif --split 2 -o new.json",
        lambda given: given.model.apply(given.image).split(2, cs.KMeans(n_clusters=2)),
    ),
    "assign": (
        "assign model.json image.tif --reference dabs.tif -o new.json",
        lambda given: given.model.apply(given.image).assign(given.dabs),
    ),
    "refine": (
        "refine model.json image.tif --examples dabs.tif -o new.json",
        lambda given: given.model.refine(given.image, given.dabs),
    ),
    "apply": (
        "apply model.json image.tif -o out",
        lambda given: given.model.apply(given.image).table(),
    ),
    "apply, refined": (
        "apply refined.json image.tif -o out",
        lambda given: given.refined.apply(given.image).table(),
    ),
    "apply --objects --no-split": (
        "apply model.json image.tif -o out --objects 2 --no-split",
        lambda given: given.model.apply(given.image).object_table(2),
    ),
    "apply --objects": (
        "apply model.json image.tif -o out --objects 2",
        lambda given: given.model.apply(given.image).object_table(2, split=True),
    ),
    "apply --regions": (
        "apply model.json image.tif -o out --regions cells.tif",
        lambda given: given.model.apply(given.image).table(regions=given.cells),
    ),
    "apply --reference": (
        "apply model.json image.tif -o out --reference dabs.tif",
        lambda given: cs.metrics.agreement(given.model.apply(given.image), given.dabs),
    ),
}


class Given:
    """An image with models, painted dabs and a grid of regions, which are saved in `folder` too."""

    def __init__(self, image, folder):
        side, result = len(image), cs.segment(image, KMEANS)
        self.image, self.folder, self.model = image, folder, result.model
        self.dabs = np.zeros((side, side), np.uint8)
        for y, x in np.random.default_rng(0).integers(side - 6, size=(12, 2)):
            self.dabs[y : y + 6, x : x + 6] = (result.labels[y, x] + 1) // 2
        steps = np.arange(side) // 32
        self.cells = (steps[:, None] * (steps[-1] + 1) + steps + 1).astype(np.uint16)
        self.refined = self.model.refine(image, self.dabs)
        folder.mkdir()
        for name in ("image", "dabs", "cells"):
            tifffile.imwrite(folder / f"{name}.tif", getattr(self, name))
        for name in ("model", "refined"):
            getattr(self, name).save(folder / f"{name}.json")

    def command(self, words):
        with chdir(self.folder), redirect_stdout(io.StringIO()):
            command([*words.split(), "--overwrite", "--quiet"], standalone_mode=False)


def commands(images):
    section("function; command in a running process", images)
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Given(image, Path(folder, str(len(image)))) for image in images]
        for name, (words, function) in COMMANDS.items():
            pairs = ((partial(function, given), partial(given.command, words)) for given in inputs)
            row(f"`{name}`", *("; ".join(ms(warm(job, 2)[0]) for job in pair) for pair in pairs))


def methods(images):
    section("function, on RGB", images)
    line("copying the image", [image.copy for image in images])
    for kind in cs.METHODS.values():
        line(kind.title, [partial(cs.segment, image, kind()) for image in images])
    section("command, in a running process", images)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{len(image)}.tif") for image in images]
        for path, image in zip(paths, images, strict=True):
            tifffile.imwrite(path, image)
        for name, kind in cs.METHODS.items():
            arguments = (
                [name, str(path), "-o", f"{folder}/out", "--overwrite", "--quiet"] for path in paths
            )
            line(kind.title, [partial(command, own, standalone_mode=False) for own in arguments])


def kmeans(images):
    section("k-means, k = 6", images)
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


def results(images):
    section("from a mixture's result", images)
    made = [cs.segment(image, cs.GaussianMixture()) for image in images]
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
        line(f"`{name}`", [partial(job, result) for result in made])


def main():
    parts = {part.__name__: part for part in (methods, commands, kmeans, results)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sides", type=int, nargs="+", default=SIDES)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    images = [photograph(side, side, data.coffee) for side in args.sides]
    for name in args.only:
        parts[name](images)


if __name__ == "__main__":
    main()
