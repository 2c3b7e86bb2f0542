"""K-means beside scikit-learn, faiss and OpenCV: the whole job, from an array to labels.

python benchmarks/kmeans.py [FOLDER_OF_PHOTOGRAPHS_OR_SCENES]
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import faiss
import numpy as np
from harness import (
    bands,
    header,
    inertia,
    micrograph,
    ms,
    peak_megabytes,
    photograph,
    row,
    sampled,
    timed,
    versus,
    warm,
)
from sklearn.cluster import KMeans

import napari_clusterseg as cs


def pixels_of(image, axes):
    """One row per pixel. For channel-first data it is a view, as a peer's user would make."""
    return (
        image.reshape(len(image), -1).T
        if axes == "CYX"
        else image.reshape(image.shape[0] * image.shape[1], -1)
    )


def default(pixels, k):
    return KMeans(k, random_state=0).fit_predict(pixels)


def expert(pixels, k):
    # float32 is the quickest type that scikit-learn takes.
    model = KMeans(k, random_state=0).fit(sampled(pixels).astype(np.float32))
    return model.predict(np.ascontiguousarray(pixels, np.float32))


def with_faiss(pixels, k):
    points = np.ascontiguousarray(pixels, np.float32)
    model = faiss.Kmeans(points.shape[1], k)
    model.train(points)
    return model.index.search(points, 1)[1]


def with_opencv(pixels, k):
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 10, 1.0)
    return cv2.kmeans(
        np.ascontiguousarray(pixels, np.float32), k, None, stop, 1, cv2.KMEANS_PP_CENTERS
    )[1]


def speed():
    cases = [
        ("16 MP RGB, k = 8", lambda: photograph(4000, 4000), "YXS", 8, 200, 4),
        ("16 MP grey, 16-bit, k = 4", lambda: micrograph(4000, 4000), "YX", 4, 100, 3),
        ("4 MP of 10 bands, last, k = 8", lambda: bands(2000, 2000, 10), "YXC", 8, 40, 2),
        (
            "4 MP of 10 bands, first, k = 8",
            lambda: np.moveaxis(bands(2000, 2000, 10), -1, 0).copy(),
            "CYX",
            8,
            40,
            2,
        ),
        ("0.25 MP of 200 bands, k = 8", lambda: bands(500, 500, 200), "YXC", 8, 8, 2),
        ("481 x 321 RGB, k = 8", lambda: photograph(321, 481), "YXS", 8, 4, 2),
    ]
    header(
        "input",
        "ours",
        "default",
        "expert",
        "faiss",
        "OpenCV",
        "their inertia over ours",
        "memory beyond labels",
    )
    unscaled = cs.Features(scaling="none")  # So that every contender minimises the same thing.
    for name, make, axes, k, *targets in cases:
        image = make()
        pixels = pixels_of(image, axes)
        job = partial(cs.segment, image, cs.KMeans(n_clusters=k), axes=axes, features=unscaled)
        ours, result = warm(job)
        peers = [
            timed(partial(peer, pixels, k)) for peer in (default, expert, with_faiss, with_opencv)
        ]
        least = inertia(pixels, result.labels)
        row(
            name,
            ms(ours),
            *(
                versus(took, ours, target)
                for (took, _), target in zip(peers, targets, strict=False)
            ),
            *(f"{took / ours:.1f}x" for took, _ in peers[2:]),
            ", ".join(f"{inertia(pixels, labels) / least:.3f}" for _, labels in peers),
            f"{peak_megabytes(job) - result.labels.nbytes / 2**20:.0f} MB",
        )


def pictures(folder):
    """The JPEGs of a folder, and a corner of each of its scenes that has several channels."""
    for path in sorted(folder.glob("*.jpg")):
        yield cs.read(path).data
    for path in sorted(folder.glob("*.npz")):
        scene = np.load(path)
        if str(scene["axes"]) in ("YXC", "YXS"):
            yield np.ascontiguousarray(scene["image"][:500, :500])


def quality(folder):
    header("k", "mean excess", "fits more than 1% above", "the worst")
    as_they_are = cs.Features(scaling="none", outliers="keep")
    for k in (4, 8, 16):
        excess = []
        for image in pictures(folder):
            pixels = pixels_of(image, "YXC")
            best = KMeans(k, n_init=10, random_state=0).fit(pixels.astype(np.float32)).labels_
            ours = partial(
                cs.segment, image, cs.KMeans(n_clusters=k), axes="YXC", features=as_they_are
            )
            fits = [inertia(pixels, ours(seed=seed).labels) for seed in range(8)]
            excess.extend(np.array(fits) / inertia(pixels, best) - 1)
        above = f"{sum(each > 0.01 for each in excess)} of {len(excess)}"
        row(k, f"{np.mean(excess):.2%}", above, f"{max(excess):.1%}")


if __name__ == "__main__":
    speed()
    if len(sys.argv) > 1:
        print("\nOur inertia over the best of ten scikit-learn runs on all pixels (target: +1%)")
        quality(Path(sys.argv[1]))
