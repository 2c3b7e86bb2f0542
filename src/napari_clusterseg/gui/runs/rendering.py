"""From a state to the layers that show it. All of it is safe in a worker."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from napari_clusterseg.gui.layers import specs
from napari_clusterseg.gui.layers.iterations import iteration_specs
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.preview import Preview
from napari_clusterseg.gui.layers.specs import LayerSpec
from napari_clusterseg.gui.layers.view import Region, View, count_pixels
from napari_clusterseg.gui.runs.levels import results_by_level
from napari_clusterseg.gui.runs.prefetch import prefetched
from napari_clusterseg.gui.state.edits import Teach
from napari_clusterseg.gui.state.replay import Replay, placed_now
from napari_clusterseg.gui.state.state import DockState
from napari_clusterseg.pipeline.segmentation import Model, Segmentation
from napari_clusterseg.progress import Progress

PREVIEW_ABOVE = 2**21
"""Past this many pixels, the region in view is labelled and shown before the rest."""


@dataclass(frozen=True)
class Extras:
    """Which optional layers are made.

    The recoloured layer is left out only during a drag, while it is hidden.
    """

    memberships: bool = False
    iterations: bool = False
    uncertainty: bool = False
    recolored: bool = True


@dataclass(frozen=True, eq=False)
class Shown:
    """One image's result, painting included, and the layers that show it."""

    placed: PlacedImage
    result: Segmentation
    specs: Sequence[LayerSpec] = ()

    @property
    def name(self) -> str:
        """The name of the image's layer when it was segmented."""
        return self.placed.input.name


@dataclass(frozen=True, eq=False)
class Rendered:
    """A state, ready for the viewer: a `Shown` for each of its images.

    `problems` say why a saved model's labels on these images can't be trusted.
    """

    state: DockState
    shown: tuple[Shown, ...]
    extras: Extras
    problems: tuple[str, ...] = ()

    @property
    def model(self) -> Model:
        """The classes, which all the images share."""
        return self.shown[0].result.model

    @property
    def notes(self) -> list[str]:
        """What reading, fitting and labelling warned of."""
        own = (note for each in self.shown for note in each.result.notes)
        return list(dict.fromkeys([*self.problems, *self.model.notes, *own]))

    def with_recolored(self) -> Rendered:
        """With the recoloured layers, if a drag has left them out."""
        if self.extras.recolored:
            return self
        shown = tuple(
            replace(each, specs=[specs.recolored_spec(each.placed, [each.result]), *each.specs])
            if _can_put_off_recolored(each.placed)
            else each
            for each in self.shown
        )
        return replace(self, shown=shown, extras=replace(self.extras, recolored=True))

    def restyled(self, later: DockState) -> Rendered:
        """With the names and colours that a later state adds, which takes no work on pixels."""
        if not later.is_numbered_like(self.state):
            return self
        results = tuple(each.result for each in self.shown)
        for edit in later.edits:
            if not edit.relabels and edit not in self.state.edits:
                # It may name a class that is itself still on its way.
                with suppress(ValueError):
                    results = edit.apply(results, None)
        pairs = zip(self.shown, results, strict=True)
        return replace(self, shown=tuple(replace(each, result=own) for each, own in pairs))


def render(
    state: DockState,
    extras: Extras,
    replay: Replay,
    before: Rendered | None,
    view: View | None,
    progress: Progress | None,
) -> Rendered:
    """The state's layers. Those of `before` are used again if no label has changed."""
    pairs = list(zip(placed_now(state), replay.results(state, progress), strict=True))
    if before and before.extras == extras and state.has_labels_of(before.state):
        shown = [Shown(*pair, old.specs) for pair, old in zip(pairs, before.shown, strict=True)]
    else:
        shown = [with_layers(*pair, extras, progress, state.fit.model, view) for pair in pairs]
    return Rendered(state, tuple(shown), extras)


def redraw(
    state: DockState,
    extras: Extras,
    replay: Replay,
    before: Rendered,
    view: View,
    progress: Progress,
) -> Iterator[Preview | Rendered]:
    """Render an edited state. After a stroke on a large image, the view comes first."""
    edit = state.edits[-1] if state.edits else None
    if isinstance(edit, Teach) and any(edit.strokes) and edit not in before.state.edits:
        placed = before.shown[0].placed
        if len(state.images) == 1 and (region := region_to_preview(placed, view)):
            (result,) = replay.results(replace(state, edits=state.edits[:-1]), progress)
            window = tuple(region.get(axis, slice(None)) for axis in placed.image.label_axes)
            labels = result.correction(edit.strokes[0]).labels(window)
            part = replace(placed, levels=(placed.image.crop(region),))
            spec = specs.labels_spec(part, "labels", [labels])
            yield Preview(placed, region, [spec], result.colors)
    yield render(state, extras, replay, before, view, progress)


def region_to_preview(placed: PlacedImage, view: View | None) -> Region | None:
    """The region in view, if showing it before the rest is worth the extra work."""
    if view is None or len(placed.levels) > 1 or placed.image.is_lazy:
        return None
    region, total = view.region(placed), math.prod(placed.image.label_shape)
    return region if region and total > max(PREVIEW_ABOVE, 3 * count_pixels(region)) else None


def with_layers(
    placed: PlacedImage,
    result: Segmentation,
    extras: Extras,
    progress: Progress | None,
    fitted: Model | None = None,
    view: View | None = None,
) -> Shown:
    """The result with the layers that show it. `fitted` is its model before any edit."""
    model, image = result.model, placed.image
    results = results_by_level(placed, result, progress)
    layers = [specs.channel_first_spec(placed)] if placed.needs_view else []
    if extras.recolored or not _can_put_off_recolored(placed):
        layers.append(specs.recolored_spec(placed, results))
    labels = specs.labels_spec(placed, "labels", [each.labels for each in results])
    layers.append(prefetched(labels, placed, view))
    if extras.memberships:
        layers.append(specs.memberships_spec(placed, results))
    if extras.uncertainty:
        layers.append(prefetched(specs.uncertainty_spec(placed, results), placed, view))
    if model.features.position > 0 and not image.is_lazy:
        layers.append(specs.points_spec(placed, "centres", result.centroids))
    if extras.iterations:
        layers.extend(iteration_specs(placed, fitted or model))
    return Shown(placed, result, layers)


def _can_put_off_recolored(placed: PlacedImage) -> bool:
    """Whether the recoloured layer follows from the result alone, with no level to label."""
    return len(placed.levels) == 1 and not placed.image.is_lazy
