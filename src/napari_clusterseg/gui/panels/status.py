"""Run, Cancel, the progress bar, and what came of the last request."""

from napari.utils.notifications import Notification, notification_manager, show_error, show_info
from qtpy.QtWidgets import QCheckBox, QProgressBar

from napari_clusterseg.gui.runs.measures import model_scores
from napari_clusterseg.gui.runs.session import Session
from napari_clusterseg.gui.widgets.layout import Column, Note, Row, button
from napari_clusterseg.gui.wording import count, readable, score_title

_FIRST_LOOK = "This is a first look, fitted on a part of the image."


class StatusPanel(Column):
    """The buttons that start and stop a run, and every message about one."""

    def __init__(self, session: Session) -> None:
        self.run = button("Run", "Segment the image.")
        self.live = QCheckBox("Live")
        self.live.setToolTip("Run again whenever a setting changes.")
        self.bar, self.cancel = QProgressBar(), button("Cancel", "Stop, and keep the last result.")
        self.note = Note()
        buttons, self._busy_row = Row(self.run, self.live), Row(self.bar, self.cancel)
        buttons.box.setStretch(0, 1)
        super().__init__(buttons, self.note, self._busy_row)
        self._session = session
        # The row keeps its place, or the slider that is being dragged would jump about.
        policy = self._busy_row.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._busy_row.setSizePolicy(policy)
        self._busy_row.hide()
        runner = session.runner
        runner.busy_changed.connect(self._on_busy)
        runner.progressed.connect(self._on_progress)
        runner.failed.connect(self._on_failed)
        runner.stopped.connect(self._on_stopped)
        session.changed.connect(self._describe_outcome)
        session.measured.connect(self._describe_outcome)
        session.reported.connect(self._report)
        session.refused.connect(self.complain)

    def complain(self, error: Exception) -> None:
        """Tell the user of an error. Only one that they can't mend comes with a traceback."""
        text = str(error) or type(error).__name__
        if self._session.dragging and text == self.note.text():
            return
        self.note.say(text)
        if isinstance(error, ValueError | OSError | MemoryError):
            show_error(text)
        else:
            notification_manager.dispatch(Notification.from_exception(error))

    def _report(self, text: str) -> None:
        # Also as a notification, since the note may be scrolled out of sight.
        self.note.say(text)
        show_info(text)

    def _on_busy(self, busy: bool) -> None:
        if not busy:
            self._busy_row.hide()

    def _on_progress(self, stage: str, fraction: float) -> None:
        # Only now, so that the bar doesn't flicker through the quick steps of a drag.
        self._busy_row.show()
        self.bar.setFormat(f"{stage[:1].upper()}{stage[1:]}  %p%")
        self.bar.setValue(round(100 * fraction))

    def _on_failed(self, purpose: str, error: Exception) -> None:
        # Whatever fails while describing or warming up fails again on Run, and is told then.
        if purpose not in ("describe", "warm"):
            self.complain(error)

    def _on_stopped(self, purpose: str) -> None:
        if purpose in ("run", "sweep", "save"):
            outcome = self._session.outcome
            self.note.say(
                f"Stopped. {_FIRST_LOOK}" if outcome and outcome.first_look else "Stopped."
            )

    def _describe_outcome(self) -> None:
        outcome, shown, measures = (
            self._session.outcome,
            self._session.shown,
            self._session.measures,
        )
        if outcome is None or shown is None:
            self.note.say("")
            return
        scores = measures.scores if measures else model_scores(shown.result)
        parts = [count(outcome.model.n_clusters, "class", "classes")]
        parts += [
            f"{score_title(name)} {text}"
            for name, value in scores.items()
            if (text := readable(value))
        ]
        notes = [_FIRST_LOOK] if outcome.first_look else outcome.notes
        self.note.say("\n".join([" · ".join(parts), *notes]))
