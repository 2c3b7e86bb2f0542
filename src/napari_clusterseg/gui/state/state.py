"""The dock's state, and the history that Undo and Redo step through."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.gui.layers.view import Region
from napari_clusterseg.gui.state.edits import Edit, Teach
from napari_clusterseg.pipeline.segmentation import Model, Segmentation
from napari_clusterseg.refine.examples import Examples

_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, and where it came from.

    Attributes:
        regions: The part of each image that it was fitted on, if that was not the whole.
        path: The file that it was loaded from, if it was not fitted here.
        strict: Whether that model may refuse other channels or another scale.
        saved: The result in that file, with its strokes and painting, if it holds one.
        is_first_look: Whether it is from a part of a large image, while the whole is being read.
        checksums: Of each image's pixels at the time, to tell whether they have changed since.
        written: The `last_written` of `path` when it was loaded.
    """

    model: Model
    regions: tuple[Region, ...] = ()
    path: Path | None = None
    strict: bool = True
    saved: Segmentation | None = None
    is_first_look: bool = False
    checksums: tuple[int, ...] = ()
    written: int | None = None


def last_written(path: Path) -> int | None:
    """When a file or a store was last written, in nanoseconds, or None if it is gone."""
    return path.stat().st_mtime_ns if path.exists() else None


@dataclass(frozen=True, eq=False)
class DockState:
    """All that the layers, the class table, an export and the copied script follow from.

    Attributes:
        images: The images that share the model, as they were when it was applied.
        fit: The model before any edit.
        edits: What the user did to the result since, in order.
        moved: For each image, its layer's transform if the user has changed that since.
    """

    images: tuple[PlacedImage, ...]
    fit: Fit
    edits: tuple[Edit, ...] = ()
    moved: tuple[LayerTransform | None, ...] = ()

    @property
    def key(self) -> frozenset[tuple[Hashable, ...]]:
        """The identities of each image's layers."""
        return frozenset(image.input.ids for image in self.images)

    @property
    def is_styled(self) -> bool:
        """Whether its classes may have other names or colours than a fit gives them."""
        return self.fit.path is not None or any(not edit.relabels for edit in self.edits)

    def with_edit(self, edit: Edit, seen: DockState | None = None) -> DockState:
        """The state after one more edit.

        `seen` is the state on screen, if the viewer has yet to catch up with this one. The edit
        names classes by the numbers that the user sees, so it goes before any that changes them.
        """
        at = len(self.edits)
        if seen is not None and not self.is_numbered_like(seen):
            if seen.fit is not self.fit or not set(seen._renumberings) < set(self._renumberings):
                return seen.with_edit(edit)
            at = self.edits.index(self._renumberings[len(seen._renumberings)])
        start = at - 1 if at and edit.replaces(self.edits[at - 1]) else at
        return replace(self, edits=(*self.edits[:start], edit, *self.edits[at:]))

    def strokes_since(self, seen: DockState) -> tuple[Examples, ...] | None:
        """Each image's strokes, if this state has newer ones than `seen`, the one on screen.

        Their classes have the numbers of `seen`, so strokes after a later renumbering don't count.
        """
        if seen.fit is not self.fit or not set(seen._renumberings) <= set(self._renumberings):
            return None
        unseen = (edit for edit in self.edits if edit not in seen.edits)
        alike = takewhile(lambda edit: not edit.renumbers, unseen)
        taught = [edit.strokes for edit in alike if isinstance(edit, Teach)]
        return taught[-1] if taught else None

    def with_transform(self, ids: Hashable, transform: LayerTransform) -> DockState:
        """The state after the layers `ids` were given another scale or position."""
        before = self.moved or (None,) * len(self.images)
        moved = tuple(
            transform
            if image.input.ids == ids and len(image.shown_axes) == len(transform.scale)
            else old
            for image, old in zip(self.images, before, strict=True)
        )
        return replace(self, moved=moved)

    def is_numbered_like(self, other: DockState) -> bool:
        """Whether each class number means the same in both."""
        return self.fit is other.fit and self._renumberings == other._renumberings

    def has_labels_of(self, other: DockState) -> bool:
        """Whether the two differ at most in the names and colours of their classes."""
        own, others = ([edit for edit in each.edits if edit.relabels] for each in (self, other))
        return self.fit is other.fit and own == others and self.moved == other.moved

    @property
    def _renumberings(self) -> list[Edit]:
        return [edit for edit in self.edits if edit.renumbers]


@dataclass(frozen=True)
class History:
    """The states that the user has passed through, each with the title of the step to it."""

    steps: tuple[tuple[DockState, str], ...]
    index: int = 0

    @property
    def present(self) -> DockState:
        """The state that the user has asked for."""
        return self.steps[self.index][0]

    @property
    def undo_title(self) -> str | None:
        """What Undo would take back, if anything."""
        return self.steps[self.index][1] if self.index else None

    @property
    def redo_title(self) -> str | None:
        """What Redo would bring back, if anything."""
        return self.steps[self.index + 1][1] if self.index + 1 < len(self.steps) else None

    def then(self, state: DockState, title: str, *, in_place: bool = False) -> History:
        """With a new present, after the old one or `in_place` of it, and nothing to redo."""
        steps = (*self.steps[: self.index + 1 - in_place], (state, title))[-_MOST_STEPS:]
        return History(steps, len(steps) - 1)

    def stepped(self, count: int) -> History:
        """`count` steps later, or earlier if it is negative, as far as there are any."""
        return replace(self, index=min(max(self.index + count, 0), len(self.steps) - 1))

    def back_at(self, state: DockState) -> History:
        """At the step that has this state's fit and edits, without those that failed after it."""
        for index in sorted(range(len(self.steps)), key=lambda at: abs(at - self.index)):
            own = self.steps[index][0]
            if own.fit is state.fit and own.edits == state.edits:
                return History(self.steps[: index + 1] if index < self.index else self.steps, index)
        return self.then(state, "the last change")

    def amended(self, change: Callable[[DockState], DockState]) -> History:
        """With a change to every state, for what Undo must leave alone."""
        return replace(self, steps=tuple((change(state), title) for state, title in self.steps))
