"""The work behind Run: from a request to a new state. All of it is safe in a worker."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import napari_clusterseg as cs
from napari_clusterseg.gui.layers import specs
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.preview import Preview
from napari_clusterseg.gui.layers.view import Region
from napari_clusterseg.gui.runs.fit_cache import FitCache, Opened
from napari_clusterseg.gui.runs.loading import from_file
from napari_clusterseg.gui.runs.rendering import Extras, Rendered, region_to_preview, render
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.state.edits import Clean, Edit, Rename, SetColors
from napari_clusterseg.gui.state.replay import Replay
from napari_clusterseg.gui.state.state import DockState, Fit
from napari_clusterseg.pipeline.segmentation import Model, Segmentation
from napari_clusterseg.progress import Progress

FIRST_LOOK_ABOVE = 2**26
"""Past this many pixels, a lazy image first gets a quick fit on a part, while all of it is read."""

_FIRST_LOOK_SIDE = 2048


def segment(
    request: Request,
    extras: Extras,
    cache: FitCache,
    replay: Replay,
    before: Rendered | None,
    progress: Progress,
) -> Iterator[Preview | Rendered]:
    """Fit and label, yielding something to look at as early as possible.

    Classes that are clearly those of `before` keep their names and colours.
    """
    opened = cache.open(request)
    first = opened.images[0]
    if request.model_path or request.result_path:
        yield from_file(request, opened, extras, replay, progress)
        return
    model, has_study = request.model, cache.has_study(request, opened)
    if model is None and not has_study and _deserves_first_look(request, first):
        # The part may be blank or wholly excluded. The whole image is then fitted all the same.
        with suppress(ValueError):
            fit = Fit(_quick_fit(request, first, progress), is_first_look=True)
            yield render(
                _cleaned(request, opened, fit), extras, replay, None, request.view, progress
            )
    study = cache.study(request, opened, progress) if model is None or has_study else None
    if model is None:
        assert study is not None
        model = study.fit(request.method, progress=progress)
    regions = tuple(filter(None, map(request.fitted_region, opened.images)))
    state = _cleaned(request, opened, Fit(model, regions, checksums=opened.checksums))
    study = None if regions else study
    if before and (region := region_to_preview(first, request.view)):
        cleaned = model.clean(**dict(request.cleanup))
        part = (
            study.label(cleaned, 0, region, progress)
            if study
            else cleaned.apply(first.image.crop(region), progress=progress)
        )
        yield _preview(first, region, part)
    if study:
        indices = range(len(opened.images))
        replay.remember(state, tuple(study.label(model, i, None, progress) for i in indices))
    # Matching classes would slow a drag, and is worth that only for what the user has styled.
    inherits = before is not None and (before.state.is_styled or not request.is_dragged)
    for old in before.shown if before and inherits else ():
        if (old.placed.input.ids, old.placed.shown_axes) == (first.input.ids, first.shown_axes):
            inherited = _inherited(replay.results(state, progress)[0], old.result)
            state = replace(state, edits=(*state.edits, *inherited))
    yield render(state, extras, replay, None, request.view, progress)


def _cleaned(request: Request, opened: Opened, fit: Fit) -> DockState:
    edits = () if request.cleanup == fit.model.cleanup else (Clean(request.cleanup),)
    return DockState(opened.images, fit, edits)


def _inherited(result: Segmentation, old: Segmentation) -> Iterator[Edit]:
    """The edits that give the result the names and colours that its classes had in `old`."""
    if result.image.label_shape != old.image.label_shape:
        return
    heir = result.inherit(old)
    for edit, own, given in (
        (Rename, result.names, heir.names),
        (SetColors, result.colors, heir.colors),
    ):
        if changed := {n: new for n, new in enumerate(given, 1) if new != own[n - 1]}:
            yield edit(changed)


def _preview(placed: PlacedImage, region: Region, result: Segmentation) -> Preview:
    part = replace(placed, levels=(result.image,))
    layers = [
        specs.recolored_spec(part, [result]),
        specs.labels_spec(part, "labels", [result.labels]),
    ]
    return Preview(placed, region, layers, result.colors)


def _deserves_first_look(request: Request, placed: PlacedImage) -> bool:
    large = placed.image.is_lazy and math.prod(placed.image.label_shape) > FIRST_LOOK_ABOVE
    return large and not request.fit_in_view


def _quick_fit(request: Request, placed: PlacedImage, progress: Progress) -> Model:
    """A fit on one plane of the coarsest level that the layer stores, or on the middle of it."""
    level = placed.levels[min(len(placed.input.layers[0].levels), len(placed.levels)) - 1]
    in_view = (request.view and request.view.region(placed)) or {}
    region = {}
    for axis, size, factor in zip(
        level.label_axes, level.label_shape, placed.factors(level, level.label_axes), strict=True
    ):
        part = in_view.get(axis, slice(0, size * factor))
        middle = int((part.start + part.stop - 1) / 2 / factor)
        side = _FIRST_LOOK_SIDE if axis in "YX" else 1
        start = max(min(middle - side // 2, size - side), 0)
        region[axis] = slice(start, start + side)
    model = cs.fit(
        level.crop(region),
        request.method,
        features=request.features,
        seed=request.seed,
        progress=progress,
    )
    return model.coarsened(tuple(1 / placed.factors(level, level.spatial_axes)))
