"""Refining a model from paint, and showing the outcome a region at a time."""

from __future__ import annotations

import os
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array, Sliceable
from napari_clusterseg.image.axes import GRID_AXES
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.io.atomic import PathLike
from napari_clusterseg.io.masks import MaskLike, masks_for
from napari_clusterseg.io.regions import regions_on
from napari_clusterseg.labels import memberships
from napari_clusterseg.model.chain import EditCache, LabelChain
from napari_clusterseg.model.classifier import Classifier
from napari_clusterseg.model.edits import Recode
from napari_clusterseg.pipeline.painting import with_painted_classes
from napari_clusterseg.progress import Progress, stage
from napari_clusterseg.refine.examples import Examples, Region, spans_of
from napari_clusterseg.refine.learner import EmbeddedImages, Learned, Learner
from napari_clusterseg.refine.stage import Refinement
from napari_clusterseg.settings import MAX_CLUSTERS
from napari_clusterseg.tiling.boxes import Box
from napari_clusterseg.tiling.canonical import collapse

ExamplesLike: TypeAlias = Examples | Sliceable | Image | Regions | PathLike
AnyClassifier = TypeVar("AnyClassifier", bound=Classifier)
Result = TypeVar("Result")

_RECENT: deque[weakref.ref[EditCache]] = deque(maxlen=2)
"""Only the results that were refined last keep their features, however many the user holds."""


@dataclass(frozen=True, eq=False, repr=False)
class Correction(Generic[AnyClassifier, Result]):
    """What was learned from some paint, before the whole image is labelled with it.

    A region is a tuple of slices of the labels. What it gives is in memory, and has no clean-up.

    Attributes:
        model: The refined model.
        examples: The painted pixels, without those that are excluded.
    """

    model: AnyClassifier
    examples: Examples
    _stage: Refinement
    _learner: Learner
    _finish: Callable[[AnyArray, Progress | None], Result]
    _painting: Examples | None = None

    def labels(self, region: Region = ()) -> Array:
        """The labels in a region."""
        return np.asarray(self._pinned(region).over(self._read(region, soft=False)))

    def uncertainty(self, region: Region = ()) -> Array:
        """Float32, from 0 where one class is certain to 1 where two are equally likely."""
        values = memberships.uncertainty(self._read(region, soft=True))
        values.put(self._pinned(region).indices, 0)
        return values

    def result(self, progress: Progress | None = None) -> Result:
        """The whole image under the refined model."""
        labels = self._learner.render(self._stage, progress)
        return self._finish(labels, progress)

    def _pinned(self, region: Region) -> Examples:
        both = self._painting.under(self.examples) if self._painting else self.examples
        return both.within(region)

    def _read(self, region: Region, soft: bool) -> Array:
        axes = self._learner.contexts[0].image.label_axes
        box, steps = _bounds(region, self.examples.shape, axes)
        values = self._learner.read(self._stage, box, soft)
        return np.array(collapse(values, "C" + axes if soft else axes)[(..., *steps)], order="C")


def paired(images: Any, examples: Any, mask: MaskLike) -> list[tuple[Any, Any, MaskLike]]:
    """One image or a list of them, each with its examples and its mask."""
    if not isinstance(images, list | tuple):
        return [(images, examples, mask)]
    if not isinstance(examples, list | tuple) or len(examples) != len(images) or not images:
        raise ValueError(
            f"Give a list of examples with one entry for each of the {len(images)} images. "
            "An entry may be None."
        )
    return list(zip(images, examples, masks_for(mask, len(images)), strict=True))


def examples_on(
    examples: ExamplesLike | None, image: Image, model: AnyClassifier
) -> tuple[Examples, AnyClassifier]:
    """Any form of examples as marked pixels of an image's labels, and the model with a class for
    each name that they bring."""
    if examples is None:
        return Examples.empty(image.label_shape), model
    if isinstance(examples, Image | Regions | str | os.PathLike):
        regions = regions_on(examples, image)
        model = replace(model, sources=(*model.sources, *regions.sources))
        examples, model = _by_name(Examples.of(regions.labels), regions, model)
    shape = tuple(examples.shape if hasattr(examples, "shape") else np.shape(examples))
    if shape != image.label_shape:
        raise ValueError(
            f"The examples must have the labels' shape, {image.label_shape}, not {shape}. "
            "Start from np.zeros_like(result.labels), and paint class numbers into it."
        )
    marks = Examples.of(examples)
    if (highest := marks.labels.max(initial=0)) > MAX_CLUSTERS:
        raise ValueError(
            f"The examples hold the number {highest}, but classes go up to {MAX_CLUSTERS}. "
            "Unmarked pixels must be 0."
        )
    return marks.where(marks.labels > 0), model


def ready_for(
    model: AnyClassifier, examples: Sequence[Examples], paintings: Iterable[Examples | None]
) -> AnyClassifier:
    """The model without the classes that earlier examples added, and that neither these examples
    nor any plain painting has."""
    if not any(examples):
        return model
    marks = [each.labels for each in (*examples, *paintings) if each]
    return model.without_stale_classes(np.unique(np.concatenate(marks)).tolist())


def learn(
    model: AnyClassifier,
    chains: Sequence[LabelChain],
    examples: Sequence[Examples],
    progress: Progress | None,
    needs_paint: bool = True,
) -> tuple[AnyClassifier, Learned, Learner]:
    """Refine a model from the examples on the images of some of its chains."""
    if needs_paint and not any(examples):
        raise ValueError("The examples mark no pixel. Paint at least one with a class's number.")
    learner = _learner(model.unrefined(), chains, progress)
    stage(progress, "Learning")(0)
    learned = learner.learn(examples, model.classes.in_use, model.n_clusters)
    if needs_paint and not any(learned.examples):
        raise ValueError(
            "Every painted pixel is excluded or discarded, so there is nothing to learn from. "
            "Paint where the labels are not 0."
        )
    refined = model.with_refinement(learned.stage, learned.centers, learned.pixels)
    for chain, marks in zip(chains, learned.examples, strict=True):
        refined = with_painted_classes(refined, chain.context.image, chain.prepared, marks)
    return refined, learned, learner


def _learner(prior: Classifier, chains: Sequence[LabelChain], progress: Progress | None) -> Learner:
    """The learner for these labels. The first chain keeps it, and the features, for next time."""
    cache, contexts = chains[0].cache, [chain.context_for(None) for chain in chains]
    known, embedded = cache.get("embedded", ([], None))
    if list(map(id, known)) != [id(chain.prepared) for chain in chains]:
        _forget_oldest(cache)
        embedded = EmbeddedImages.of(contexts, progress)
        cache["embedded"] = [chain.prepared for chain in chains], embedded
    key, learner = cache.get("learner", (None, None))
    if key != _key(prior) or learner.images is not embedded:
        labels = [chain.edited(prior).labels(progress) for chain in chains]
        learner = Learner(embedded, contexts, labels)
        cache["learner"] = _key(prior), learner
    assert isinstance(learner, Learner)
    return learner


def _forget_oldest(newest: EditCache) -> None:
    if not any(each() is newest for each in list(_RECENT)):
        if len(_RECENT) == _RECENT.maxlen and (oldest := _RECENT[0]()):
            oldest.clear()
        _RECENT.append(weakref.ref(newest))


def _key(model: Classifier) -> list[Hashable]:
    """What is equal for two edits of one clustering if they give the same labels."""
    return [
        tuple(each.table.tolist()) if isinstance(each, Recode) else each
        for each in model.stages
        if not isinstance(each, Recode) or (each.table != np.arange(len(each.table))).any()
    ]


def _by_name(
    marks: Examples, regions: Regions, model: AnyClassifier
) -> tuple[Examples, AnyClassifier]:
    """A named region is the class of that name, or else a new one: each file numbers its names
    in its own way."""
    numbers, places = np.unique(marks.labels, return_inverse=True)
    for index, number in enumerate(numbers.tolist()):
        name = regions.name_of(number)
        if name and name != str(number):
            if name.casefold() not in (known := [each.casefold() for each in model.names]):
                model, known = model.add_class(name), [*known, name.casefold()]
            numbers[index] = known.index(name.casefold()) + 1
    return replace(marks, labels=numbers[places]), model


def _bounds(region: Region, shape: Sequence[int], axes: str) -> tuple[Box, list[slice]]:
    """The box around a region, and the slices that take the region from it."""
    spans = spans_of(region, shape)
    if not all(spans):
        raise ValueError(f"The region {region} holds no pixel of labels of the shape {shape}.")
    ends = {axis: sorted((span[0], span[-1])) for axis, span in zip(axes, spans, strict=True)}
    box = tuple(range(ends[a][0], ends[a][1] + 1) if a in ends else range(1) for a in GRID_AXES)
    return box, [slice(None, None, span.step) for span in spans]
