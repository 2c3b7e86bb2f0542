"""Fitting the recipes in turn, and keeping those that show something new."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.errors import UnusableValuesError, muted, warn
from napari_clusterseg.features.settings import Features
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.masks import MaskLike, open_images
from napari_clusterseg.measure.contingency import overlaps, small_contingency
from napari_clusterseg.measure.picture import display_picture
from napari_clusterseg.methods import KMeans, Method
from napari_clusterseg.pipeline.segmentation import Model
from napari_clusterseg.pipeline.study import Study
from napari_clusterseg.progress import Progress, stage
from napari_clusterseg.suggestions.preview import PreviewPlane
from napari_clusterseg.suggestions.recipes import plan
from napari_clusterseg.suggestions.traits import Traits, likely_counts

MOST_SUGGESTIONS = 8

_DUPLICATE = 0.9  # The similarity from which two segmentations look the same.
_LOADED_BYTES = 2**27  # A lazy image up to this size is read once, and not for each recipe.


@dataclass(frozen=True, eq=False)
class Suggestion:
    """One way to segment an image. `fit` gives the same model from its method and features.

    Attributes:
        title: What it goes by, in plain words.
        model: The fitted classes. Its `apply` labels this image or any other.
        preview: Its labels on one plane, at most 256 pixels a side.
        preview_index: Where those lie: `preview` is `labels[preview_index]`. With several images,
            it is in the first that has an included pixel.
        picture: The image at the same pixels, as 8-bit RGB.
    """

    title: str
    model: Model
    preview: Array = field(repr=False)
    preview_index: tuple[int | slice, ...] = field(repr=False)
    picture: Array = field(repr=False)

    @property
    def method(self) -> Method:
        """The method, with its settings."""
        return self.model.method

    @property
    def features(self) -> Features:
        """What is clustered."""
        return self.model.features


def suggest(
    images: Image | AnyArray | Sequence[Image | AnyArray],
    n_clusters: int | None = None,
    *,
    axes: str | None = None,
    mask: MaskLike = None,
    nodata: float | None = None,
    spacing: Sequence[float] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[Suggestion]:
    """Up to eight segmentations that suit the image and really differ, the likeliest first.

    An image doesn't say whether you mean its colours, its textures or a rare bright thing, so look
    at them and pick one. The keywords are those of `fit`. Without `n_clusters`, a few numbers of
    classes are chosen too.
    """
    described = open_images(images, mask, axes=axes, nodata=nodata, spacing=spacing)
    return list(iter_suggestions(described, n_clusters, seed=seed, progress=progress))


def iter_suggestions(
    images: Image | AnyArray | Sequence[Image | AnyArray],
    n_clusters: int | None = None,
    *,
    axes: str | None = None,
    mask: MaskLike = None,
    nodata: float | None = None,
    spacing: Sequence[float] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Iterator[Suggestion]:
    """What `suggest` returns, one at a time as each is ready. Stop whenever you have enough."""
    asked = None if n_clusters is None else KMeans(n_clusters=n_clusters).n_clusters
    described = _loaded(open_images(images, mask, axes=axes, nodata=nodata, spacing=spacing))
    return _suggestions(described, asked, seed, progress)


def similarity(first: Array, second: Array) -> float:
    """The mean intersection over union of two label arrays' classes, from 0 to 1. Each class is
    paired with the one that it overlaps best, in both directions."""
    shared = small_contingency(first, second)[1:, 1:]
    shared = shared[shared.any(axis=1)][:, shared.any(axis=0)]
    if not shared.size:
        return 1.0
    ious = overlaps(shared)
    return float(min(ious.max(axis=0).mean(), ious.max(axis=1).mean()))


def _suggestions(
    images: list[Image], n_clusters: int | None, seed: int, progress: Progress | None
) -> Iterator[Suggestion]:
    tick = stage(progress, "Suggesting")
    kept: list[Suggestion] = []

    def working(name: str, fraction: float) -> None:
        tick(len(kept) / MOST_SUGGESTIONS)

    study_of = partial(Study, images, seed=seed, progress=working)
    study = plain = study_of()
    plane, traits = PreviewPlane.of(plain, working), Traits.of(plain)
    picture = None
    counts = likely_counts(plain, working) if n_clusters is None else [n_clusters]
    for title, method, features in plan(traits, counts):
        with muted():
            try:
                if features != study.features:
                    study = plain  # Let go of the last one's features before computing the next.
                    study = plain if features == plain.features else study_of(features=features)
                model = study.fit(method, working)
            except UnusableValuesError:  # One image among slides may have no glass.
                continue
        preview = plane.labels(study, model)
        if any(similarity(preview, other.preview) >= _DUPLICATE for other in kept):
            continue
        if picture is None:
            shown = plain.prepared[plane.image]
            channels = [shown.order[channel] for channel in traits.shown]
            values = plane.values(plain)
            picture = display_picture(values, preview > 0, channels, shown.extractor.is_color)
            for note in model.notes:  # What is said of the image holds for the others too.
                warn(note)
        if n_clusters is None:
            title += f", {model.n_clusters} class{'es' * (model.n_clusters > 1)}"
        kept.append(Suggestion(title, model, preview, plane.index, picture))
        yield kept[-1]
        if len(kept) == MOST_SUGGESTIONS or traits.is_constant:
            break
    tick(1.0)


def _loaded(images: list[Image]) -> list[Image]:
    size = sum(np.prod(each.data.shape, dtype=float) * each.data.dtype.itemsize for each in images)
    if size > _LOADED_BYTES:
        return images
    return [
        replace(
            image,
            data=np.asarray(image.data),
            mask=None if image.mask is None else np.asarray(image.mask),
        )
        if image.is_lazy
        else image
        for image in images
    ]
