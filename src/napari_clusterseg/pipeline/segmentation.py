"""A model, its result on an image, and the edits that turn one result into another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.errors import AxesError, warn
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.features.settings import Features
from napari_clusterseg.image.image import Image, as_image
from napari_clusterseg.io.masks import MaskLike, masked
from napari_clusterseg.io.regions import RegionSource, files_of
from napari_clusterseg.labels.memberships import uncertainty_map
from napari_clusterseg.methods import Method
from napari_clusterseg.model.chain import EditCache, LabelChain
from napari_clusterseg.model.classifier import Classifier
from napari_clusterseg.model.edits import Split
from napari_clusterseg.model.grouping import group_table
from napari_clusterseg.model.stage import LabelContext
from napari_clusterseg.pipeline import corrections, matching, painting, splitting
from napari_clusterseg.pipeline.corrections import Correction, ExamplesLike
from napari_clusterseg.pipeline.fitter import Fitter
from napari_clusterseg.pipeline.history import HistoryEntry
from napari_clusterseg.pipeline.labelled_image import LabelledImage
from napari_clusterseg.preparation.screening import dirt_notes
from napari_clusterseg.progress import Progress
from napari_clusterseg.refine.examples import Examples


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Classifier):
    """The classes that a fit found, which can label any image. Editing one returns a new model.

    Attributes:
        history: The `centers` and `objective` of each iteration of the fit. It is not saved.
    """

    history: Sequence[HistoryEntry[Model]] = ()

    def apply(
        self,
        image: Image | AnyArray,
        *,
        axes: str | None = None,
        mask: MaskLike = None,
        nodata: float | None = None,
        spacing: Sequence[float] | None = None,
        progress: Progress | None = None,
        strict: bool = True,
    ) -> Segmentation:
        """Label an image with these classes, which keep their numbers.

        Channels are matched by name, and an image with other channels or on another scale is
        refused. With `strict=False`, channels go by position, and values are taken as they come.

        The keywords are those of `segment`. An array whose shape doesn't say what its axes are
        is read like the one that was fitted.
        """
        description = {"nodata": nodata, "spacing": spacing}
        try:
            described = as_image(image, axes=axes, **description)
        except AxesError:
            fitted, shape = self.input_spec.axes, getattr(image, "shape", ())
            if axes or len(fitted) != len(shape):
                raise
            if "S" in fitted and shape[fitted.index("S")] not in (3, 4):
                fitted = fitted.replace("S", "C")
            described = as_image(image, axes=fitted, **description)
        return Segmentation.of(masked(described, mask), self, progress, strict=strict)

    def refine(
        self,
        images: Image | AnyArray | Sequence[Image | AnyArray | Segmentation],
        examples: ExamplesLike | Sequence[ExamplesLike | None],
        *,
        mask: MaskLike | Sequence[MaskLike] = None,
        progress: Progress | None = None,
        **description: Any,
    ) -> Model:
        """With what `Segmentation.refine` learns, from the paint on several images at once.

        `examples` has an entry for each image, which may be None. The keywords are those of
        `apply`, with one mask for all the images or a list of one for each. A result of this model
        can stand for its image, and then keeps its features for the next call.
        """
        prior = self.unrefined()
        entries = corrections.paired(images, examples, mask)
        results = [
            image._under(prior, progress)
            if isinstance(image, Segmentation)
            else prior.apply(image, mask=own, progress=progress, **description)
            for image, _, own in entries
        ]
        model, marks = self, []
        for (_, own, _), result in zip(entries, results, strict=True):
            own, model = corrections.examples_on(own, result.image, model)
            marks.append(own)
        painted = (each.painting for each, _, _ in entries if isinstance(each, Segmentation))
        model = corrections.ready_for(model, marks, painted)
        return corrections.learn(model, [result._chain for result in results], marks, progress)[0]

    def __repr__(self) -> str:
        return f"Model({self.method!r}, {len(self.classes.in_use)} classes)"


def fit_model(fitter: Fitter, method: Method, progress: Progress | None, restart: int = 0) -> Model:
    """Fit a method on images that have been read. This is `Study.fit`."""
    history = fitter.run(Model, method, progress, restart)
    return replace(history.final, history=history)


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(LabelledImage):
    """The labels of one image. Each edit returns a new result, and becomes part of its `model`."""

    model: Model

    @classmethod
    def of(
        cls,
        image: Image,
        model: Model,
        progress: Progress | None,
        check_range: bool = True,
        strict: bool = True,
        prepared: PreparedImage | None = None,
    ) -> Segmentation:
        """Label an image. This is `Model.apply`.

        Without `check_range` the image is taken to be one that was fitted, and nothing is said of
        its values again. `prepared` is the image as the fit left it.
        """
        context = LabelContext(image, strict=strict)
        chain = (
            LabelChain(model, context, prepared)
            if prepared
            else LabelChain.of(model, context, progress)
        )
        prepared, seen = chain.prepared, model.input_spec.value_range
        is_checked = check_range and image.whole is None  # A crop may well hold one class or none.
        notes = prepared.notes if is_checked else ()
        if is_checked and strict and seen is not None:
            notes += seen.compare(prepared)
        is_seen, canonical = is_checked and not image.is_lazy, prepared.canonical
        filled: list[Counter[float]] = []
        may_have_fill = is_seen and canonical.fill.can_occur(canonical.data.dtype)
        labels = chain.labels(progress, filled=filled if may_have_fill else None)
        if is_seen and not labels.max():
            cls(image, model, labels, chain).require_pixels()
        notes = tuple(dict.fromkeys(notes + dirt_notes(sum(filled, Counter()), 0)))
        for note in notes:
            warn(note)
        return cls(image, model, labels, chain, notes)

    @property
    def history(self) -> Sequence[HistoryEntry[Model]]:
        """The `centers` and `objective` of each iteration of the fit."""
        return self.model.history

    def merge(self, labels: Iterable[int]) -> Segmentation:
        """With these classes joined into the lowest of them. Later classes move down."""
        table = self.model.classes.merge_table(labels)
        return self._renumbered(self.model.merged(table), table)

    def group(self, n_clusters: int) -> Segmentation:
        """With the most similar classes joined until `n_clusters` are left, numbered from 1."""
        table = group_table(self.model, self.model.classes, self.model.stages, n_clusters)
        return self._renumbered(self.model.grouped(table), table)

    def recode(self, numbers: Mapping[int, int]) -> Segmentation:
        """With new numbers for some classes, all at once, as in `{2: 1, 3: 2, 4: 0}`.

        Classes that get the same number are joined, and those that are not named keep theirs. A
        class that gets 0 is discarded: the table's shares are then of the rest.
        """
        table = self.model.classes.recode_table(numbers)
        return self._renumbered(self.model.recoded(table), table)

    def assign(self, reference: RegionSource, progress: Progress | None = None) -> Segmentation:
        """With each class given the number and name of the reference class that it mostly covers.

        `reference` is a label array, where 0 is unknown, or what `read_regions` returns. A class
        that covers none of it stays a class of its own, numbered after the reference's.
        """
        numbers, names = matching.assignment(self, reference, progress)
        model = replace(self.model, sources=(*self.model.sources, *files_of(reference)))
        return self._restyled(model).recode(numbers).rename(names)

    def split(
        self,
        label: int,
        method: Method,
        features: Features | None = None,
        *,
        seed: int | None = None,
        progress: Progress | None = None,
    ) -> Segmentation:
        """With one class divided by a clustering of its own pixels. No other pixel changes.

        Its first part keeps the number, and the others are added at the end. The features and the
        seed are the model's own, unless others are given.
        """
        parts = splitting.fit_parts(
            self, self._chain.prepared, label, method, features, seed, progress
        )
        return self.with_model(self.model.with_split(int(label), *parts), progress=progress)

    def refine(self, examples: ExamplesLike, progress: Progress | None = None) -> Segmentation:
        """With the painted pixels taken as true, and all that resembles them relabelled.

        `examples` has the labels' shape: 0 is unmarked, 1 to k are the classes, and a higher
        number adds a class. They replace the examples of an earlier `refine`.
        """
        return self._correction(examples, progress, needs_paint=True).result(progress)

    def correction(
        self, examples: ExamplesLike | None, progress: Progress | None = None
    ) -> Correction[Model, Segmentation]:
        """What `refine` learns, to label a region with before the whole image. Without examples
        it shows how sure the present classes are."""
        return self._correction(examples, progress, needs_paint=False)

    def uncertainty(self, progress: Progress | None = None) -> AnyArray:
        """Float32 in the labels' shape, from 0 where one class is certain to 1 where two are
        equally likely. Paint helps most where it is high. It is lazy if the image is."""
        result = self if self.model.refinement else self.correction(None, progress).result(progress)
        return uncertainty_map(self.image, result.memberships(progress))

    def rename(self, names: Mapping[int, str]) -> Segmentation:
        """With some classes named, as in `{1: "water"}`."""
        return self._restyled(self.model.rename(names))

    def with_colors(self, colors: Mapping[int, str]) -> Segmentation:
        """With some classes in other colours, as in `{1: "#1f77b4"}`."""
        return self._restyled(self.model.with_colors(colors))

    def inherit(self, previous: Segmentation, progress: Progress | None = None) -> Segmentation:
        """With the names and colours of an earlier result on the same image, for the classes that
        are clearly the same: those that share more than half of the pixels that either has."""
        classes = matching.inherited_classes(self, previous, progress)
        return self._restyled(replace(self.model, classes=classes))

    def add_class(self, name: str = "") -> Segmentation:
        """With one more class, k + 1, which has no pixels until some are painted."""
        return self._edited(self.model.add_class(name))

    def clean(
        self, majority: int = 1, min_size: int = 1, progress: Progress | None = None
    ) -> Segmentation:
        """With this `Cleanup` in place of any earlier one. Painted pixels stay as they are."""
        return self._edited(self.model.clean(majority, min_size), progress)

    def with_labels(self, labels: AnyArray) -> Segmentation:
        """With the pixels that differ in these labels painted over, for this image only.

        A label above k becomes a new class. Painted pixels keep their class through later edits.
        """
        # Painting in place has also changed the labels that the difference is taken from.
        result = self._relabelled() if painting.share_memory(self.labels, labels) else self
        changed = painting.differences(result.labels, labels)
        return result.with_painting(self.painting.under(changed) if self.painting else changed)

    def with_painting(self, marks: Examples | None) -> Segmentation:
        """With these pixels painted over the model's labels, in place of any earlier painting."""
        if not marks:
            return replace(self, painting=None)._edited(self.model)
        model = painting.with_painted_classes(self.model, self.image, self._chain.prepared, marks)
        return replace(self, painting=marks)._edited(model)

    def with_model(
        self, model: Model, examples: Examples | None = None, progress: Progress | None = None
    ) -> Segmentation:
        """The same image and painting under a model that was split or refined on another image.

        `examples` take the place of this result's own.
        """
        result, last = self, model.stages[-1] if model.stages else None
        if isinstance(last, Split) and last not in self.model.stages:
            context = replace(self._chain.context, progress=progress)
            result = self._with_marks(splitting.painted_parts(last, context, self.labels))
        result = result._under(model, progress)
        result = replace(result, examples=result.examples if examples is None else examples)
        painted = () if result._pinned is None else np.unique(result._pinned.labels).tolist()
        return result._edited(model.including(painted), progress)

    def with_stored_labels(self, labels: AnyArray) -> Segmentation:
        """With a stored copy of its own labels, so that measuring doesn't compute them again."""
        return replace(self, labels=labels)

    def unrefined(self, progress: Progress | None = None) -> Segmentation:
        """What a refinement starts from: the labels of `model.unrefined()`, with no painting."""
        return replace(self, examples=None, painting=None)._edited(self.model.unrefined(), progress)

    def __repr__(self) -> str:
        return f"Segmentation({self.image!r}, {self.model!r})"

    def _under(self, model: Model, progress: Progress | None) -> Segmentation:
        """With the image prepared for a model that may come from another fit."""
        ours = self.model
        if model.components is ours.components and model.input_spec == ours.input_spec:
            return self
        return replace(self, _chain=LabelChain.of(model, self._chain.context, progress))

    def _correction(
        self, examples: ExamplesLike | None, progress: Progress | None, needs_paint: bool
    ) -> Correction[Model, Segmentation]:
        marks, model = corrections.examples_on(examples, self.image, self.model)
        model = corrections.ready_for(model, [marks], [self.painting])
        model, learned, learner = corrections.learn(
            model, [self._chain], [marks], progress, needs_paint or bool(marks)
        )
        marks, painted, chain = learned.examples[0], self.painting, self._chain.edited(model)
        if painted:
            painted = painted.where(~np.isin(painted.indices, marks.indices))

        def finish(labels: AnyArray, progress: Progress | None) -> Segmentation:
            chain.known[model.stages.index(learned.stage) + 1] = labels
            result = replace(self, _chain=chain, examples=marks or None, painting=painted)
            return result._edited(model, progress)

        return Correction(model, marks, learned.stage, learner, finish, painted)

    def _edited(self, model: Model, progress: Progress | None = None) -> Segmentation:
        """The result of an edit of the model, with the pixels that were set by hand on top."""
        chain, pinned = self._chain.edited(model), self._pinned
        labels = chain.labels(progress)
        labels = labels if pinned is None else pinned.over(labels)
        return replace(self, model=model, labels=labels, _chain=chain)

    def _restyled(self, model: Model) -> Segmentation:
        """The result of an edit that changes no label."""
        return replace(self, model=model, _chain=self._chain.edited(model))

    def _renumbered(self, model: Model, table: Array) -> Segmentation:
        return self._with_marks(lambda marks: table[marks.labels])._edited(model)

    def _relabelled(self) -> Segmentation:
        return replace(self, _chain=replace(self._chain, known={}, cache=EditCache()))._edited(
            self.model
        )

    def _with_marks(self, new_labels: Callable[[Examples], Array]) -> Segmentation:
        """With other labels for the examples and the painting."""
        examples, painted = (
            replace(marks, labels=new_labels(marks)) if marks else marks
            for marks in (self.examples, self.painting)
        )
        return replace(self, examples=examples, painting=painted)
