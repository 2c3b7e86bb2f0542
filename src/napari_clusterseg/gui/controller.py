"""Keeps the dock's history, and brings the viewer into step with its present state."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from napari_clusterseg.gui.layers.preview import Preview
from napari_clusterseg.gui.layers.specs import RECOLORED_ROLE
from napari_clusterseg.gui.layers.view import View
from napari_clusterseg.gui.presenter import Presenter
from napari_clusterseg.gui.runs.fit_cache import FitCache
from napari_clusterseg.gui.runs.fitting import segment
from napari_clusterseg.gui.runs.rendering import Extras, Rendered, Shown, redraw
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.state.edits import Edit
from napari_clusterseg.gui.state.replay import Replay, placed_now
from napari_clusterseg.gui.state.state import DockState, History
from napari_clusterseg.progress import Progress

Outcome = TypeVar("Outcome")

_PATIENCE = 0.08
"""During a drag, each step cancels the one before. Once nothing has been shown for this many
seconds, the step under way is left to finish, and the newest one is held until then."""


class DockController(Presenter):
    """Runs requests and edits, and shows what comes of them.

    `history.present` is the state that the user has asked for, and `rendered` the one on screen.
    They differ while a worker catches up.

    Attributes:
        request: The run that is under way, if there is one.
        extras: The optional layers that the user has asked for.
    """

    fitted = Signal()
    """The result on screen comes from a new run."""
    revisited = Signal()
    """The result on screen is an earlier one, whose settings the form should show."""
    pending_changed = Signal()
    """The history or the result has changed, or a run has begun or ended."""
    run_failed = Signal(object, object)
    """A run has failed. It carries the request and the error."""
    collecting = Signal()
    """The state is about to be read, so any edit that is being held back must be made now."""

    def __init__(self, viewer: ViewerModel, parent: QObject | None = None) -> None:
        super().__init__(viewer, parent)
        self.cache, self.replay, self.extras = FitCache(), Replay(), Extras()
        self.history: History | None = None
        self.request: Request | None = None
        self._others: list[tuple[History, Rendered]] = []  # The results on other images.
        self._is_held = False  # `request` waits for an earlier step of a drag to finish.
        self._drag_has_shown = False  # The present state is a step of the drag under way.
        self._is_stepping = False  # The state being rendered comes from Undo or Redo.
        self._seen_at = 0.0  # When the drag began, or a run last showed something.
        self.changed.connect(self.pending_changed)
        self.runner.stopped.connect(self._on_ended)
        self.runner.failed.connect(self._on_ended)

    @property
    def can_renumber(self) -> bool:
        """Whether no pending run or edit will change the class numbers that the table shows."""
        if self.history is None or self.rendered is None or self.request is not None:
            return False
        return self.history.present.is_numbered_like(self.rendered.state)

    def state(self) -> DockState:
        """The present state, with any painting that napari has not announced."""
        self.take_in_painting()
        if self.history is None:
            raise ValueError("There is no result yet. Click Run first.")
        return self.history.present

    def current(self) -> Shown:
        """The result in focus after every edit so far. This blocks while any is unfinished."""
        return _shown(self.state(), self.focus, self.replay, None)

    def start_on_current(
        self,
        key: str,
        compute: Callable[[Shown, Progress], Outcome],
        receive: Callable[[Shown, Outcome], object],
    ) -> None:
        """Call `compute` in the background on what `current` would return, and then `receive`."""
        find = partial(_shown, self.state(), self.focus, self.replay)

        def work(progress: Progress) -> Iterator[tuple[Shown, Outcome]]:
            shown = find(progress)
            yield shown, compute(shown, progress)

        self.start(key, work, lambda pair: receive(*pair))

    def run(self, request: Request) -> None:
        """Start on `request`, in place of any run that is under way."""
        self.take_in_painting()
        self.request, waited = request, time.monotonic() - self._seen_at
        self._is_held = self.dragging and waited > _PATIENCE and self.runner.is_running("run")
        if not self._is_held:
            request = replace(
                request, is_dragged=self.dragging, continues_drag=self._drag_has_shown
            )
            extras = replace(self.extras, recolored=not self._can_skip_recolored)
            work = partial(segment, request, extras, self.cache, self.replay, self._styled())
            self.runner.start("run", work, self._receive_run, request.layer_ids)
            self.runner.cancel("measure")
            self.pending_changed.emit()

    def set_dragging(self, dragging: bool) -> None:
        """While a slider is held, runs are paced and are one step of Undo, and measuring waits."""
        self.dragging, self._seen_at = dragging, time.monotonic()
        self._drag_has_shown &= self.request is not None and not dragging
        if self.rendered and not (dragging or self.rendered.extras.recolored):
            self.rendered = self.rendered.with_recolored()
            self.layers.show(self.rendered, is_new_fit=False)
        if self._is_held and self.request:
            self.run(self.request)
        elif not dragging and self.request is None:
            self._measure_if_cheap()

    def edit(self, edit: Edit, *more: Edit) -> None:
        """Change the result, without fitting again. `more` edits belong to the same step."""
        self.state()
        if (edit.renumbers or more) and not self.can_renumber:
            raise ValueError("The classes are about to change. Wait for that, and choose again.")
        self._add(edit, *more)

    def take_in_painting(self) -> None:
        """Make an edit of whatever has been painted on the result's layers."""
        if self.dragging and self._drag_has_shown:
            return  # The mouse has been on the slider since the layers were last shown.
        self.collecting.emit()
        for edit in self.layers.new_painting(self.rendered) if self.rendered else ():
            self._add(edit)

    def undo(self) -> None:
        """Take back the last edit or run."""
        self._step(-1)

    def redo(self) -> None:
        """Bring back what was last undone."""
        self._step(1)

    def show_extras(self, **wanted: bool) -> None:
        """Add or remove some of the layers that `Extras` lists."""
        self.extras = replace(self.extras, **wanted)
        if self.request:
            self.run(self.request)
        elif self.rendered:
            self.take_in_painting()
            self._render()

    def amend(self, change: Callable[[DockState], DockState]) -> None:
        """Change every state of the history, as for a layer's new scale, which Undo leaves be."""
        if self.history:
            self.take_in_painting()
            self.history = self.history.amended(change)
            self._render()

    def turn_to(self, layer: Layer | None) -> None:
        """Put the result that this layer belongs to in focus, if the dock has one."""
        if self.rendered and (index := self.layers.index_of(layer, self.rendered)) is not None:
            if index != self.focus:
                self._announce(index, selected=self.selected)
            return
        for other in self._others:
            index = self.layers.index_of(layer, other[1])
            if index is not None and self.request is None and not self.runner.is_running("edit"):
                self._switch(other[1].state.key)
                self._announce(index)
                return

    def forget_removed(self, layer: Hashable) -> None:
        """Stop the work on a layer that was removed, and drop results of which nothing is left."""
        self.runner.cancel_for(layer)
        self.cache.keep_only({each.unique_id for each in self.viewer.layers})
        self._others = [other for other in self._others if not self.layers.is_gone(other[1])]
        if self.rendered and self.layers.is_gone(self.rendered):
            self.runner.cancel("edit")
            self.history = self.rendered = None
            self.replay.forget()
            self.layers.forget_painting()
            self._announce(0)

    @property
    def _can_skip_recolored(self) -> bool:
        """Whether a drag is under way in which nobody would see the recoloured layers."""
        if not (self.dragging and self._drag_has_shown and self.rendered):
            return False
        return self.layers.is_hidden(self.rendered, RECOLORED_ROLE)

    def _styled(self) -> Rendered | None:
        """What is on screen, with the names and colours of any edits that are still pending."""
        if self.history is None or self.rendered is None:
            return None
        return self.rendered.restyled(self.history.present)

    def _add(self, edit: Edit, *more: Edit) -> None:
        assert self.history is not None
        assert self.rendered is not None
        state = self.history.present.with_edit(edit, self.rendered.state)
        for each in more:
            state = state.with_edit(each)
        self.history, self._drag_has_shown = self.history.then(state, edit.title), False
        self._render()

    def _step(self, count: int) -> None:
        self.take_in_painting()
        if self.request:
            self.runner.cancel("run")
        elif self.history and (moved := self.history.stepped(count)).index != self.history.index:
            self.history, self._is_stepping = moved, True
            self._render()

    def _render(self) -> None:
        if self.history and self.rendered:
            view, state = View.of(self.viewer), self.history.present
            work = partial(redraw, state, self.extras, self.replay, self.rendered, view)
            self.runner.start("edit", work, self._receive_edit)
            self.pending_changed.emit()

    def _receive_run(self, item: Preview | Rendered) -> None:
        self._seen_at = time.monotonic()
        if isinstance(item, Preview):
            self._preview(item)
        else:
            self.take_in_painting()
            self._switch(item.state.key)
            last = self.history.present.fit if self.history else None
            in_place = last is not None and (last.is_first_look or self._drag_has_shown)
            history = self.history or History((), -1)
            self.history = history.then(item.state, "the run", in_place=in_place)
            self.runner.drop("edit")
            is_first_step = not self._drag_has_shown
            self._drag_has_shown, self._is_stepping = self.dragging, False
            if not (self._is_held or item.state.fit.is_first_look):
                self.request = None
            self._show(item if self.dragging else item.with_recolored(), is_new_fit=is_first_step)
            self.fitted.emit()
        if self._is_held and self.request:
            self._seen_at = time.monotonic()
            self.run(self.request)

    def _receive_edit(self, item: Preview | Rendered) -> None:
        if isinstance(item, Preview):
            self._preview(item)
            return
        asked = self.history
        self.take_in_painting()
        if self.history is asked:
            self._show(item, is_new_fit=False)
            if self._is_stepping:
                self._is_stepping = False
                self.revisited.emit()

    def _preview(self, preview: Preview) -> None:
        self.take_in_painting()
        if self.rendered:
            self.layers.preview(preview, self.rendered)

    def _switch(self, key: frozenset[tuple[Hashable, ...]]) -> None:
        """Set the present history aside, and take up that of the images `key` if they have one."""
        if self.history and self.rendered:
            if self.rendered.state.key == key:
                return
            self._others.append((self.history.back_at(self.rendered.state), self.rendered))
        own = [other for other in self._others if other[1].state.key == key]
        # A result on some of the same images is about to lose its layers.
        self._others = [other for other in self._others if not other[1].state.key & key]
        self.history, self.rendered = own[0] if own else (None, None)
        self.layers.forget_painting()

    def _on_ended(self, purpose: str, error: Exception | None = None) -> None:
        """Go back to what is on screen, after a run or an edit has failed or was stopped."""
        if purpose == "run":
            if self.request and error:
                self.run_failed.emit(self.request, error)
            self.request, self._is_held, self._drag_has_shown = None, False, False
            self._measure_if_cheap()
        elif purpose == "edit" and self.history and self.rendered:
            self.history, self.extras = (
                self.history.back_at(self.rendered.state),
                self.rendered.extras,
            )
            self._is_stepping = False
            self.layers.forget_painting()
        else:
            return
        self.layers.end_preview()
        self.pending_changed.emit()


def _shown(state: DockState, index: int, replay: Replay, progress: Progress | None) -> Shown:
    return Shown(placed_now(state)[index], replay.results(state, progress)[index])
