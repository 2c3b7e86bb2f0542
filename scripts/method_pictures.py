"""Draw the picture of each method in docs/methods.md, from bundled and generated images."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from skimage import data

import napari_clusterseg as cs
from napari_clusterseg import samples

FOLDER = Path(__file__).parents[1] / "docs" / "images" / "methods"
BY_POSITION = cs.Features(position=1)


def rings():
    radius = np.hypot(*(np.indices((256, 256)) - 128))
    return (radius < 25) | (abs(radius - 110) < 6)


def draw(name, image, *runs, **keywords):
    """The image, and beside it the labels of each method, or a class's memberships."""
    figure = Figure(figsize=(2.6 * (1 + len(runs)), 3.0), layout="constrained")
    first, *others = figure.subplots(1, 1 + len(runs))
    first.imshow(image, cmap="gray")
    first.set_title("image")
    for axes, run in zip(others, runs, strict=True):
        method, member = run if isinstance(run, tuple) else (run, None)
        result = cs.segment(image, method, **keywords)
        if member:
            axes.imshow(result.memberships()[member - 1], cmap="magma")
        else:
            colors = ListedColormap(["black", *result.colors])
            axes.imshow(
                result.labels,
                colors,
                vmin=-0.5,
                vmax=result.n_clusters + 0.5,
                interpolation="nearest",
            )
        axes.set_title(
            f"share in class {member}" if member else f"{method.title}, k = {result.n_clusters}"
        )
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(FOLDER / f"{name}.png", dpi=90)


def main():
    two, three = {"n_clusters": 2}, {"n_clusters": 3}
    stained, camera, bars = data.immunohistochemistry(), data.camera(), samples.bars()
    noisy, noisier = (samples.phantom(noise).image.data for noise in (35, 80))
    draw("kmeans", stained, cs.KMeans(**three))
    draw(
        "gaussian-mixture",
        bars.image.data,
        cs.KMeans(**three),
        cs.GaussianMixture(**three),
        mask=bars.mask,
        features=BY_POSITION,
    )
    draw("fuzzy-cmeans", stained, cs.FuzzyCMeans(**three), (cs.FuzzyCMeans(**three), 1))
    draw("flicm", noisy, cs.KMeans(**three), cs.FLICM(**three))
    draw("markov-field", noisier, cs.FLICM(**three), cs.MarkovField(**three))
    draw(
        "isodata", samples.phantom(8).image.data, cs.KMeans(n_clusters=8), cs.ISODATA(n_clusters=8)
    )
    draw("affinity-propagation", camera, *(cs.AffinityPropagation(preference=p) for p in (-1, 0)))
    draw(
        "cure",
        rings(),
        cs.KMeans(**two),
        cs.CURE(**two, shrink=0.1),
        mask=rings(),
        features=BY_POSITION,
    )
    draw("ap-cure", camera, cs.AffinityPropagation(), cs.APCURE())


if __name__ == "__main__":
    main()
