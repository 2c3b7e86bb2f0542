"""Naming and teaching the classes from places whose class is known, such as field polygons."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.layers.masks import Mask
from napari_clusterseg.gui.panels.measure_choice import RegionsChoice
from napari_clusterseg.gui.state.edits import Edit, Recode, Rename, Results, Teach, strokes_of
from napari_clusterseg.gui.state.replay import placed_now
from napari_clusterseg.gui.state.state import DockState
from napari_clusterseg.gui.widgets.layout import Column, Heading, Row, button
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.pipeline.corrections import examples_on
from napari_clusterseg.pipeline.matching import assignment
from napari_clusterseg.progress import Progress

_Derive = Callable[[Results, int, Regions, Progress], list[Edit]]


class KnownClassesPanel(Column):
    """A choice of reference, and the buttons that name the classes or learn from it.

    Each button works out ordinary edits, so the copied script needs no reference file.
    """

    def __init__(self, controller: DockController) -> None:
        tooltip = "A Labels layer, or a file of polygons, that gives the true class of some places."
        self.reference = RegionsChoice(controller, "Known from", tooltip)
        self.assign = button(
            "Name the classes", "Give each class the number and name that it mostly covers."
        )
        self.learn = button("Use as strokes", "Learn from these places, as from the brush.")
        super().__init__(
            Heading("Places that you know"), self.reference, Row(self.assign, self.learn)
        )
        self._controller = controller
        self.assign.clicked.connect(self._assign)
        self.learn.clicked.connect(self._learn)
        controller.pending_changed.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        for widget in (self.assign, self.learn):
            widget.setEnabled(self._controller.can_renumber)

    def _assign(self) -> None:
        self._start(_assigning)

    def _learn(self) -> None:
        self._start(_teaching)

    def _start(self, derive: _Derive) -> None:
        controller = self._controller
        with controller.reporting():
            state, focus, replay = controller.state(), controller.focus, controller.replay
            chosen = self.reference.input()
            if isinstance(chosen.source, Mask) and chosen.source.outlines:
                raise ValueError(
                    "These shapes don't say which class each is. Choose a file's column under "
                    "Named by, or paint the classes with the brush."
                )

            def work(progress: Progress) -> Iterator[list[Edit]]:
                regions = chosen.on(placed_now(state)[focus])
                yield derive(replay.results(state, progress), focus, regions, progress)

            controller.start("known classes", work, partial(self._apply, state))

    def _apply(self, asked: DockState, edits: list[Edit]) -> None:
        if not self._controller.state().has_labels_of(asked):
            raise ValueError("The result has changed meanwhile. Click again.")
        self._controller.edit(*edits)


def _assigning(results: Results, focus: int, regions: Regions, progress: Progress) -> list[Edit]:
    numbers, names = assignment(results[focus], regions, progress)
    return [Recode(numbers), *([Rename(names)] if names else [])]


def _teaching(results: Results, focus: int, regions: Regions, progress: Progress) -> list[Edit]:
    """The edits that add the places to the strokes. Where they overlap, the user's own win."""
    own = results[focus]
    marks, model = examples_on(regions, own.image, own.model)
    if not marks:
        raise ValueError("None of those places lies on the image. 0 counts as unknown.")
    strokes = list(map(strokes_of, results))
    strokes[focus] = marks.under(strokes[focus])
    names = {label: model.names[label - 1] for label in model.classes.in_use}
    new = {n: name for n, name in names.items() if n > own.n_clusters or name != own.names[n - 1]}
    return [Teach(tuple(strokes)), *([Rename(new)] if new else [])]
