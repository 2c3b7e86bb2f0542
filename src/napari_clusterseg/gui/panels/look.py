"""The Look page: a gallery of different segmentations to pick from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import Signal
from qtpy.QtGui import QHideEvent

import napari_clusterseg as cs
from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.glimpse import Glimpse, label_region, part_spec
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.specs import SHARED_ROLE, LayerSpec
from napari_clusterseg.gui.layers.view import View
from napari_clusterseg.gui.runs.fit_cache import FitCache
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.widgets.gallery import Gallery
from napari_clusterseg.gui.widgets.layout import Column, Fields, Note, Row, button, number_box
from napari_clusterseg.gui.wording import count
from napari_clusterseg.progress import Progress
from napari_clusterseg.settings import MAX_CLUSTERS

if TYPE_CHECKING:
    from napari_clusterseg.suggestions.gallery import Suggestion

_INVITATION = "Suggest tries up to eight ways to segment the image, for you to pick from."
_OPACITY = 0.7


class _Candidate(NamedTuple):
    placed: PlacedImage
    suggestion: Suggestion
    origin: tuple[int, ...] | None
    """Where the part of the image that it was fitted on begins."""


class LookPage(Column):
    """`picked` carries the request that makes the clicked suggestion the result."""

    picked = Signal(object)

    def __init__(self, controller: DockController, request: Callable[[], Request]) -> None:
        self.count = number_box(1, MAX_CLUSTERS, 1)
        self.count.setSpecialValueText("any")
        self.start = button("Suggest", "Segment the image in several different ways.")
        self.gallery, self.note = Gallery(), Note(_INVITATION)
        fields, row = Fields(), Row(self.count, self.start)
        row.box.setStretch(1, 1)
        fields.add("Classes", row, "How many kinds of thing the image shows, if you know.")
        super().__init__(fields, self.note, self.gallery)
        self.box.setStretch(2, 1000)
        self._controller, self._request = controller, request
        self.glimpse = Glimpse(controller.viewer)
        self._candidates: list[_Candidate] = []
        self._asked: Request | None = None
        self.start.clicked.connect(self.suggest)
        self.gallery.hovered.connect(self._on_hovered)
        self.gallery.picked.connect(self._on_picked)

    @property
    def suggestions(self) -> list[Suggestion]:
        """Those that are ready, in the gallery's order."""
        return [each.suggestion for each in self._candidates]

    def suggest(self) -> None:
        """Start filling the gallery for the chosen image."""
        controller = self._controller
        with controller.reporting():
            request, n_classes = self._request(), self.count.value()
            self.clear()
            self._asked = request
            work = partial(
                _suggest, request, controller.cache, n_classes if n_classes > 1 else None
            )
            controller.runner.start("suggest", work, self._receive, request.layer_ids)

    def clear(self) -> None:
        """Forget the suggestions, which no longer describe the image."""
        self._controller.runner.cancel("suggest")
        self._on_hovered(-1)
        self._asked = None
        self._candidates.clear()
        self.gallery.clear()
        self.note.say(_INVITATION)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if event and not event.spontaneous():
            self._end_glimpse()

    def _receive(self, candidate: _Candidate) -> None:
        suggestion = candidate.suggestion
        classes = count(suggestion.model.n_clusters, "class", "classes")
        tooltip = f"{suggestion.title}: {classes}, from {suggestion.method.title}."
        self._candidates.append(candidate)
        self.gallery.add(suggestion.title, tooltip, _thumbnail(suggestion))
        self.note.say("Point at one to see it on the image. Click to pick it.")

    def _on_hovered(self, index: int) -> None:
        controller = self._controller
        controller.runner.drop("hover")
        if index < 0:
            self.glimpse.hide()
            return
        placed, suggestion, _ = candidate = self._candidates[index]
        self._show(suggestion, _coarse_spec(candidate))
        if region := View.of(controller.viewer).region(placed):
            work = partial(label_region, placed, suggestion.model, region)
            controller.runner.start(
                "hover", work, partial(self._show, suggestion), placed.input.ids
            )

    def _show(self, suggestion: Suggestion, spec: LayerSpec) -> None:
        controller, shown = self._controller, self._controller.shown
        results = controller.layers.outputs(shown).layers() if shown else {}
        with controller.layers.changing():
            covered = [layer for role, layer in results.items() if role != SHARED_ROLE]
            self.glimpse.show(spec, suggestion.model.colors, covered)

    def _end_glimpse(self) -> None:
        self._controller.runner.drop("hover")
        with self._controller.layers.changing():
            self.glimpse.remove()

    def _on_picked(self, index: int) -> None:
        self._end_glimpse()
        model = self._candidates[index].suggestion.model
        if self._asked:
            self.picked.emit(
                replace(self._asked, method=model.method, features=model.features, model=model)
            )


def _suggest(
    request: Request, cache: FitCache, n_clusters: int | None, progress: Progress
) -> Iterator[_Candidate]:
    opened = cache.open(request)
    images = opened.to_fit_on(request)
    for each in cs.iter_suggestions(images, n_clusters, seed=request.seed, progress=progress):
        yield _Candidate(opened.images[0], each, images[0].origin)


def _thumbnail(suggestion: Suggestion) -> Array:
    """The suggestion's classes over the image."""
    colors = 255 * transform_color(["black", *suggestion.model.colors])[:, :3]
    blend = _OPACITY * colors[suggestion.preview] + (1 - _OPACITY) * suggestion.picture
    return np.asarray(blend).astype(np.uint8)


def _coarse_spec(candidate: _Candidate) -> LayerSpec:
    """The suggestion's own small preview as a layer, to show until the view has been labelled."""
    placed, suggestion, origin = candidate
    parts = [slice(at, at + 1) if isinstance(at, int) else at for at in suggestion.preview_index]
    steps = [part.step or 1 for part in parts]
    starts = [(part.start or 0) - (step - 1) / 2 for part, step in zip(parts, steps, strict=True)]
    flat = tuple(axis for axis, at in enumerate(suggestion.preview_index) if isinstance(at, int))
    labels = np.expand_dims(suggestion.preview, flat)
    return part_spec(placed, labels, np.add(starts, origin or 0).tolist(), steps)
