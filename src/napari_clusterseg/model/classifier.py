"""The saved value of a model, and the edits that need no image."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.io.atomic import replacing
from napari_clusterseg.labels.cleanup import Cleanup
from napari_clusterseg.model.classes import Classes
from napari_clusterseg.model.clustering import Clustering
from napari_clusterseg.model.edits import Clean, Recode, Split
from napari_clusterseg.model.grouping import group_table, similarity_order
from napari_clusterseg.model.stage import Stage
from napari_clusterseg.settings import adapter

FORMAT = "napari-clusterseg model"
VERSION = 2
MAX_BYTES = 64 * 2**20
MAX_STAGES = 200

REFINE = "refine"
"""The `kind` of the stage that is learned from painted pixels."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classifier(Clustering):
    """A clustering, the stages that edit its labels in turn, and the classes that come of them.

    Attributes:
        classes: The names, colours and centres of the classes after the last stage.
        stages: The edits, first to last. At most one of them is a clean-up.
        notes: The warnings of the fit. They are not saved.
        suspected_nodata: The one exact value that nearly fills a class, such as a scale bar's, if
            the fit found one. It is not saved.
        sources: The files that it was fitted on, which saving never overwrites.
    """

    classes: Classes
    stages: tuple[Stage, ...] = ()
    notes: tuple[str, ...] = ()
    suspected_nodata: float | None = None
    sources: tuple[Path, ...] = ()

    @property
    def n_clusters(self) -> int:
        """The number of classes, k. It is the highest label if `recode` left numbers unused."""
        return len(self.classes)

    @property
    def centers(self) -> Array:
        """`(k, channels)`: each class's centre, in the image's own units."""
        return self.classes.centers.copy()

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self.classes.names

    @property
    def colors(self) -> tuple[str, ...]:
        """The colour of each class, as "#rrggbb"."""
        return self.classes.colors

    @property
    def cleanup(self) -> Cleanup:
        """The settings of the last `clean`."""
        return next((each.cleanup for each in self.stages if isinstance(each, Clean)), Cleanup())

    @property
    def is_soft(self) -> bool:
        """Whether its memberships lie between 0 and 1."""
        return self.method.soft or any(stage.is_soft for stage in self.stages)

    @property
    def discards(self) -> bool:
        """Whether any edit gives label 0 to pixels that had a class."""
        return any(stage.discards for stage in self.stages)

    @property
    def refinement(self) -> Stage | None:
        """The stage that was learned from painted pixels, and that another `refine` replaces.

        Once a class is discarded, the refinement before it stays for good: it says which pixels
        are discarded, and later examples have no number for those.
        """
        last = next((s for s in reversed(self.stages) if s.kind == REFINE or s.discards), None)
        return last if last is not None and last.kind == REFINE else None

    def merge(self, labels: Iterable[int]) -> Self:
        """With these classes joined into the lowest of them. Later classes move down."""
        return self.merged(self.classes.merge_table(labels))

    def similarity_order(self) -> list[int]:
        """The labels in an order in which those that `group` would join are neighbours."""
        return similarity_order(self, self.classes, self.stages)

    def group(self, n_clusters: int) -> Self:
        """With the most similar classes joined until `n_clusters` are left, numbered from 1."""
        return self.grouped(group_table(self, self.classes, self.stages, n_clusters))

    def recode(self, numbers: Mapping[int, int]) -> Self:
        """With new numbers for some classes, all at once, as in `{2: 1, 3: 2, 4: 0}`.

        Classes that get the same number are joined, those that get 0 are discarded, and those
        that are not named keep their number.
        """
        return self.recoded(self.classes.recode_table(numbers))

    def rename(self, names: Mapping[int, str]) -> Self:
        """With some classes named, as in `{1: "water"}`."""
        return replace(self, classes=self.classes.rename(names))

    def with_colors(self, colors: Mapping[int, str]) -> Self:
        """With some classes in other colours, as in `{1: "#1f77b4"}`."""
        return replace(self, classes=self.classes.with_colors(colors))

    def add_class(self, name: str = "") -> Self:
        """With one more class, k + 1, which has no pixels until some are painted."""
        return self.including([self.n_clusters + 1]).rename({self.n_clusters + 1: name})

    def clean(self, majority: int = 1, min_size: int = 1) -> Self:
        """With this `Cleanup` of the present classes, in place of any earlier one."""
        cleanup = Cleanup(majority=majority, min_size=min_size)
        return self._with(_uncleaned(self.stages), self.classes)._then_cleaned(cleanup)

    def recoded(self, table: Array) -> Self:
        """With `table[labels]` for labels."""
        classes = self.classes.recoded(table)
        return self._with([*self.stages, Recode(len(classes), table)], classes)

    def merged(self, table: Array) -> Self:
        """Like `recoded`, but a clean-up that was the last edit acts on the joined classes."""
        if self.stages and isinstance(self.stages[-1], Clean):
            before = self._with(self.stages[:-1], self.classes)
            return before.recoded(table)._then_cleaned(self.cleanup)
        return self.recoded(table)

    def grouped(self, table: Array) -> Self:
        """Like `merged`, but the few colours that are left of many are made easy to tell apart."""
        model = self.merged(table)
        return replace(model, classes=model.classes.with_colors_apart())

    def including(self, labels: Iterable[int]) -> Self:
        """With a class for each of these numbers that has none yet."""
        classes = self.classes.including(labels)
        if len(classes) == self.n_clusters:
            return replace(self, classes=classes)
        return self._with([*self.stages, Recode.growing(self.n_clusters, len(classes))], classes)

    def with_split(self, label: int, parts: Classifier, centers: Array, pixels: Array) -> Self:
        """With one class divided by a clustering of its pixels, whose parts have these centres."""
        split = Split(self.n_clusters + len(centers) - 1, label, parts.clustering, self.cleanup)
        added = split.part_labels[1:]
        # The parts weigh what the class did, even if it was split on an image of another size.
        weights = pixels * max(1, self.classes.pixels[label - 1]) / pixels.sum()
        classes = self.classes.including(added).with_centers(split.part_labels, centers, weights)
        model = self._with([*self.stages, split], classes.named_as_parts(label, added))
        return replace(model, notes=self.notes + parts.notes)

    def unrefined(self) -> Self:
        """What a refinement starts from: the same classes and edits, without the clean-up and
        without an earlier refinement. Either stays if a discard came after it, since it says which
        pixels are discarded."""
        settled = max((n for n, stage in enumerate(self.stages, 1) if stage.discards), default=0)
        stages = [*self.stages[:settled], *_uncleaned(self.stages[settled:])]
        return self._with(stages, self.classes).without_refinement()

    def without_refinement(self) -> Self:
        """Without what `refine` learned. The classes and all other edits stay."""
        stages, count = list[Stage](), len(self.components)
        for stage in self.stages:
            is_dropped = stage is self.refinement
            stages.append(Recode.growing(count, stage.n_classes) if is_dropped else stage)
            count = stage.n_classes
        return self._with(stages, self.classes)

    def without_stale_classes(self, painted: Iterable[int]) -> Self:
        """Without the classes that only the refinement gives pixels, for one that replaces it.

        Those that are `painted` stay, and so do those that the user has named or has yet to paint.
        No class changes its number.
        """
        if self.refinement is None:
            return self
        prior, classes = self.unrefined(), self.classes
        possible = set(self.component_labels.tolist())
        for stage in prior.stages:
            possible = stage.possible_labels(possible)
        stale = [
            label - 1
            for label in set(classes.in_use) - possible - set(painted)
            if not (classes.given_names[label - 1] or np.isnan(classes.centers[label - 1]).all())
        ]
        if not stale:
            return self
        pixels = classes.pixels.copy()
        pixels[stale] = 0
        prior = replace(prior, classes=replace(classes, pixels=pixels))
        return prior.recoded(prior.classes.recode_table({}))._then_cleaned(self.cleanup)

    def with_refinement(
        self, stage: Stage, centers: Array | None = None, pixels: Array | None = None
    ) -> Self:
        """With a stage that refines the labels of `unrefined()`, and then the clean-up.

        `centers`, `(n_classes, channels)`, and `pixels`, `(n_classes,)`, describe the classes
        after it. Each number that has pixels is a class, and the others stay as they were.
        """
        if centers is None or pixels is None:
            classes = self.classes.including(range(self.n_clusters + 1, stage.n_classes + 1))
        else:
            found = np.flatnonzero(pixels)
            classes = self.classes.including([*(found + 1).tolist(), stage.n_classes])
            classes = classes.with_centers(found + 1, centers[found], pixels[found])
        return self._with([*self.unrefined().stages, stage], classes)._then_cleaned(self.cleanup)

    def coarsened(self, factors: Sequence[float]) -> Self:
        """The model for a pyramid level that is `factors` times coarser along each spatial axis."""
        stages = tuple(stage.coarsened(factors) for stage in self.stages)
        return replace(super().coarsened(factors), stages=stages)

    def to_dict(self) -> dict[str, Any]:
        """The content of the model's file, as values that JSON can hold."""
        return {
            "format": FORMAT,
            "version": VERSION,
            **super().to_dict(),
            "stages": [{"kind": stage.kind, **stage.to_dict()} for stage in self.stages],
            "classes": json.loads(adapter(Classes).dump_json(self.classes)),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one JSON file, which `load_model` reads."""
        # One entry to a line: indenting every number would triple the size.
        lines = (
            json.dumps({key: value}, separators=(",", ":"), ensure_ascii=False)[1:-1]
            for key, value in self.to_dict().items()
        )
        text = ("{\n  " + ",\n  ".join(lines) + "\n}\n").encode()
        if len(text) > MAX_BYTES:
            raise ValueError(
                f"The model takes {len(text) >> 20} MB, and the limit is {MAX_BYTES >> 20} MB. "
                "Fit fewer classes, or set Features(n_components=...)."
            )
        with replacing(Path(path), protect=self.sources, one_file=True) as temporary:
            temporary.write_bytes(text)

    def _then_cleaned(self, cleanup: Cleanup) -> Self:
        if cleanup == Cleanup():
            return self
        return self._with([*self.stages, Clean(self.n_clusters, cleanup)], self.classes)

    def _with(self, stages: Iterable[Stage], classes: Classes) -> Self:
        """With these stages, where recodings that follow each other become one."""
        kept: list[Stage] = []
        for stage in stages:
            if kept and isinstance(last := kept[-1], Recode) and isinstance(stage, Recode):
                kept[-1] = Recode(stage.n_classes, stage.table[last.table])
            else:
                kept.append(stage)
        if len(kept) > MAX_STAGES:
            raise ValueError(f"A model can hold {MAX_STAGES} edits. Fit more classes at the start.")
        return replace(self, stages=tuple(kept), classes=classes)


def _uncleaned(stages: Iterable[Stage]) -> list[Stage]:
    """The stages without any clean-up, that among the parts of a split included."""
    return [
        replace(stage, cleanup=Cleanup())
        if isinstance(stage, Split) and stage.cleanup != Cleanup()
        else stage
        for stage in stages
        if not isinstance(stage, Clean)
    ]
