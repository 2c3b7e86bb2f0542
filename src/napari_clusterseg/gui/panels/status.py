"""Run, Undo, the progress bar, and what came of the last request. They stay in view on any page."""

from napari.utils.notifications import (
    Notification,
    notification_manager,
    show_error,
    show_info,
    show_warning,
)
from qtpy.QtWidgets import QCheckBox, QProgressBar, QSizePolicy

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.messages import in_labels
from napari_clusterseg.gui.runs.rendering import Rendered
from napari_clusterseg.gui.state.edits import Teach
from napari_clusterseg.gui.widgets.layout import Column, Note, Row, button, rich_text
from napari_clusterseg.gui.wording import count
from napari_clusterseg.model.classifier import REFINE

_FIRST_LOOK = "This is a first look, fitted on a part of the image."
_IGNORED_PAINT = "Paint on discarded or left-out pixels was ignored."
_LONGEST_TEXT = 170


class StatusPanel(Column):
    """The buttons that start, stop and undo work, and every message about it."""

    def __init__(self, controller: DockController) -> None:
        self.run = button("Run", "Segment the image with the settings on the Tune page.")
        self.live = QCheckBox("Live")
        self.live.setToolTip("Run again whenever a setting changes.")
        self.undo, self.redo = button("Undo", ""), button("Redo", "")
        self.bar, self.cancel = QProgressBar(), button("Cancel", "Stop, and keep the last result.")
        self.note = Note()
        buttons = Row(self.run, self.live, self.undo, self.redo)
        buttons.box.setStretch(0, 1)
        self.bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._busy_row = Row(self.bar, self.cancel)
        self._busy_row.box.setStretch(0, 1)
        self._busy_row.hide()
        # The note and the bar take turns in one slot, so that nothing jumps under the mouse.
        slot = Column(self.note, self._busy_row)
        slot.setMinimumHeight(28)
        super().__init__(buttons, slot)
        self._controller = controller
        self.text = ""
        self._warned: list[str] = []
        runner = controller.runner
        runner.busy_changed.connect(self._on_busy)
        runner.progressed.connect(self._on_progress)
        runner.failed.connect(self._on_failed)
        runner.stopped.connect(self._on_stopped)
        self.undo.clicked.connect(controller.undo)
        self.redo.clicked.connect(controller.redo)
        controller.changed.connect(self._describe_result)
        controller.fitted.connect(self._warn)
        controller.fitted.connect(self._remind_of_corrections)
        controller.pending_changed.connect(self._offer_undo)
        controller.reported.connect(self._report)
        controller.refused.connect(self.complain)
        self._offer_undo()

    def complain(self, error: Exception) -> None:
        """Tell the user of an error. Only one that they can't mend comes with a traceback."""
        text = in_labels(str(error)) or type(error).__name__
        if self._controller.dragging and text == self.text:
            return
        self._say(text)
        if isinstance(error, ValueError | OSError | MemoryError):
            show_error(text)
        else:
            notification_manager.dispatch(Notification.from_exception(error))

    def _say(self, text: str) -> None:
        """Show a message. All of a long one is in its tooltip, so that the table stays in view."""
        self.text, is_long = text, len(text) > _LONGEST_TEXT
        self.note.setText(text[:_LONGEST_TEXT].rsplit(" ", 1)[0] + "…" if is_long else text)
        self.note.setToolTip(rich_text(text) if is_long else "")
        self.note.setVisible(self._busy_row.isHidden())

    def _report(self, text: str) -> None:
        self._say(text)
        show_info(text)

    def _offer_undo(self) -> None:
        history, is_running = self._controller.history, self._controller.request is not None
        titles = (history.undo_title, history.redo_title) if history else (None, None)
        for widget, title in zip((self.undo, self.redo), titles, strict=True):
            widget.setEnabled(title is not None and not is_running)
            widget.setToolTip(f"{widget.text()} {title}." if title else "")

    def _on_busy(self, busy: bool) -> None:
        if not busy:
            self._busy_row.hide()
            self.note.show()

    def _on_progress(self, stage: str, fraction: float) -> None:
        # Only now, so that the bar doesn't flicker through the quick steps of a drag.
        self.note.hide()
        self._busy_row.show()
        self.bar.setFormat(f"{stage[:1].upper()}{stage[1:]}  %p%")
        self.bar.setValue(round(100 * fraction))

    def _on_failed(self, purpose: str, error: Exception) -> None:
        # Whatever fails while describing or warming up fails again on Run, and is told then.
        if purpose not in ("describe", "warm", "hover"):
            self.complain(error)

    def _on_stopped(self, purpose: str) -> None:
        if purpose in ("run", "edit", "save", "batch"):
            rendered = self._controller.rendered
            is_first_look = rendered and rendered.state.fit.is_first_look
            self._say(f"Stopped. {_FIRST_LOOK}" if is_first_look else "Stopped.")

    def _describe_result(self) -> None:
        rendered = self._controller.rendered
        if rendered is None:
            self._say("")
            return
        classes = count(len(rendered.model.classes.in_use), "class", "classes")
        notes = [_FIRST_LOOK] if rendered.state.fit.is_first_look else rendered.notes
        notes = [_IGNORED_PAINT, *notes] if _has_ignored_paint(rendered) else notes
        self._say(" ".join([f"{classes}, from {_origin(rendered)}.", *map(in_labels, notes)]))

    def _remind_of_corrections(self) -> None:
        history = self._controller.history
        if (
            history
            and any(edit.corrects for edit in history.stepped(-1).present.edits)
            and history.index
        ):
            self._say(f"{self.text} Undo brings back your corrections.")

    def _warn(self) -> None:
        rendered = self._controller.rendered
        if rendered and not rendered.state.fit.is_first_look:
            known = self._warned if self._controller.dragging else []
            self._warned = rendered.notes
            for note in rendered.notes:
                if note not in known:
                    show_warning(in_labels(note))


def _origin(rendered: Rendered) -> str:
    """What made the classes, such as "the model dab.json (K-means, refined and edited)"."""
    fit, title = rendered.state.fit, rendered.model.method.title
    has_strokes = any(each.result.examples for each in rendered.shown)
    if fit.path:
        # The user's strokes take the place of those that the file's model had learned from.
        replaced = fit.model.refinement if has_strokes else None
        done = {
            "refined" if stage.kind == REFINE else "edited"
            for stage in fit.model.stages
            if stage is not replaced
        }
        history = ", " + " and ".join(sorted(done, reverse=True)) if done else ""
        title = f"the {'result' if fit.saved else 'model'} {fit.path.name} ({title}{history})"
    return title + " and your strokes" * has_strokes


def _has_ignored_paint(rendered: Rendered) -> bool:
    """Whether the last edit was a stroke of which the result did not take every pixel."""
    edit = rendered.state.edits[-1] if rendered.state.edits else None
    if not isinstance(edit, Teach):
        return False
    taken = sum(each.result.examples.labels.size for each in rendered.shown if each.result.examples)
    return taken < sum(strokes.labels.size for strokes in edit.strokes)
