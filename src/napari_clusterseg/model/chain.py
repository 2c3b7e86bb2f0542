"""Running a classifier's stages on one image, and redoing only those that an edit changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.features.settings import STAINS, Features
from napari_clusterseg.labels import memberships
from napari_clusterseg.model.classifier import Classifier
from napari_clusterseg.model.edits import Recode, Split
from napari_clusterseg.model.labelling import Labeller
from napari_clusterseg.model.stage import LabelContext
from napari_clusterseg.progress import Progress, stage


class EditCache(dict[str, Any]):
    """What edits keep of an image to be quick the next time. A pickled result leaves it behind."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return EditCache, ()


@dataclass(frozen=True, eq=False)
class LabelChain:
    """A classifier on one image, with the labels between its stages."""

    classifier: Classifier
    context: LabelContext
    prepared: PreparedImage
    known: dict[int, AnyArray] = field(default_factory=dict)
    """The labels after the first n stages, for each n that has been computed."""
    cache: EditCache = field(default_factory=EditCache)

    @classmethod
    def of(
        cls, classifier: Classifier, context: LabelContext, progress: Progress | None
    ) -> LabelChain:
        """Prepare an image for a classifier. No label is computed yet."""
        return cls(classifier, context, classifier.prepare(replace(context, progress=progress)))

    def edited(self, classifier: Classifier) -> LabelChain:
        """The chain for an edit of this classifier. It keeps the labels of their common stages."""
        common = 0
        for ours, theirs in zip(self.classifier.stages, classifier.stages, strict=False):
            if ours is not theirs:
                break
            common += 1
        known = {done: labels for done, labels in self.known.items() if done <= common}
        return replace(self, classifier=classifier, known=known)

    def context_for(self, progress: Progress | None) -> LabelContext:
        """What a stage is told of the image."""
        return replace(self.context, progress=progress, prepared=self.prepared)

    @cached_property
    def stained(self) -> PreparedImage | None:
        """The image as the clustering reads it, if that unmixes stains, or else as the first split
        that does."""
        return self._prepared_for(lambda features: features.color_space in STAINS)

    @cached_property
    def indexed(self) -> PreparedImage | None:
        """The same for indices."""
        return self._prepared_for(lambda features: bool(features.indices))

    def labels(
        self,
        progress: Progress | None = None,
        done: int | None = None,
        filled: list[Counter[float]] | None = None,
    ) -> AnyArray:
        """The labels after the first `done` stages, or after all of them. `filled` is the
        `Labeller`'s, if the label pass has yet to run."""
        stages, context = self.classifier.stages, self.context_for(progress)
        done = len(stages) if done is None else done
        if not any(each <= done for each in self.known):
            fused = min(done, self._fused)
            self.known[fused] = replace(self._labeller(fused), filled=filled).labels(
                self.prepared.canonical, context.image.label_axes, stage(progress, "Labelling")
            )
        for index in range(max(each for each in self.known if each <= done), done):
            self.known[index + 1] = stages[index].labels(context, self.known[index])
        return self.known[done]

    def memberships(self, progress: Progress | None = None, done: int | None = None) -> AnyArray:
        """The memberships after the first `done` stages, or after all of them. They sum to less
        than 1 where a discarded class had some."""
        stages, context = self.classifier.stages[:done], self.context_for(progress)
        done = len(stages)
        if not (self.classifier.method.soft or any(each.is_soft for each in stages)):
            count = stages[-1].n_classes if stages else len(self.classifier.components)
            return memberships.one_hot(context.image, self.labels(progress, done), count)
        if done <= self._fused:
            return self._labeller(done).memberships(
                self.prepared.canonical, context.image.label_axes, stage(progress, "Memberships")
            )
        before = self.labels(progress, done - 1)
        return stages[-1].memberships(context, before, lambda: self.memberships(progress, done - 1))

    def _prepared_for(self, is_wanted: Callable[[Features], bool]) -> PreparedImage | None:
        if is_wanted(self.classifier.features):
            return self.prepared
        for each in self.classifier.stages:
            if isinstance(each, Split) and is_wanted(each.clustering.features):
                return each.clustering.prepare(self.context)
        return None

    @property
    def _fused(self) -> int:
        """How many stages the label pass does by itself: a first recoding costs it nothing."""
        return sum(each.kind == Recode.kind for each in self.classifier.stages[:1])

    def _labeller(self, fused: int) -> Labeller:
        count = len(self.classifier.components)
        first = self.classifier.stages[0] if fused else Recode(count, np.arange(count + 1))
        assert isinstance(first, Recode)
        return self.classifier.labeller(self.prepared, first.table, first.n_classes)
