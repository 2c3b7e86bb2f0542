"""Starts background jobs, and hands what they yield to the GUI thread."""

import time
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from qtpy.QtCore import QEventLoop, QObject, Qt, QTimer, Signal

from napari_clusterseg.gui.runs.compiling import compiling_stage
from napari_clusterseg.gui.runs.serial_queue import Job, SerialQueue, Work

Purpose: TypeAlias = Literal[
    "run",
    "edit",
    "suggest",
    "sweep",
    "save",
    "batch",
    "task",
    "measure",
    "describe",
    "composite",
    "hover",
    "warm",
]

_UNSEEN: tuple[Purpose, ...] = ("describe", "hover", "warm")
"""Jobs that the user didn't ask for. They show no progress, and don't make the dock busy."""

_POLL_MS = 2
_QUIET_POLL_MS = 200
_PROGRESS_SECONDS = 0.15


@dataclass(frozen=True, eq=False)
class _Entry:
    purpose: Purpose
    job: Job
    receive: Callable[[Any], object]
    layers: Collection[Hashable]
    key: Hashable


class Runner(QObject):
    """One queue of jobs for each purpose. A new job replaces the last, except that saves queue.

    Each job ends in one of `finished`, `failed` and `stopped`, which carry its purpose, unless it
    is replaced.

    Results are polled for, so that no worker ever touches a Qt object, which may be gone.
    """

    progressed = Signal(str, float)
    busy_changed = Signal(bool)
    failed = Signal(str, object)
    stopped = Signal(str)
    finished = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queues = {purpose: SerialQueue(purpose) for purpose in get_args(Purpose)}
        self._entries: list[_Entry] = []
        self._was_busy = self._polling = False
        self._told_at = 0.0
        self._timer = QTimer(self)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.setInterval(_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.destroyed.connect(_Abandon(self._entries))

    @property
    def busy(self) -> bool:
        """Whether anything that the user asked for is still under way."""
        return any(entry.purpose not in _UNSEEN for entry in self._entries)

    def is_running(self, purpose: Purpose) -> bool:
        """Whether a job with this purpose has more to deliver."""
        return any(entry.purpose == purpose for entry in self._entries)

    def start(
        self,
        purpose: Purpose,
        work: Work,
        receive: Callable[[Any], object],
        layers: Collection[Hashable] = (),
        key: Hashable = None,
    ) -> None:
        """Run `work`, which reads `layers`, and call `receive` with each thing that it yields.

        It replaces the job with the same purpose and `key`, and waits behind those with other keys.
        """
        if purpose != "save":
            self.drop(purpose, key)
        entry = _Entry(purpose, Job(work), receive, layers, key)
        self._entries.append(entry)
        self._queues[purpose].submit(entry.job)
        if not self._timer.isActive() or self._timer.interval() != _POLL_MS:
            self._timer.start(_POLL_MS)
        self._announce()

    def drop(self, purpose: Purpose, key: Hashable = None) -> None:
        """Stop the job with this purpose and key, without emitting `stopped`."""
        self._drop(each for each in self._entries if (each.purpose, each.key) == (purpose, key))

    def wait(self) -> None:
        """Run Qt's event loop until nothing is under way."""
        loop = QEventLoop()
        self.busy_changed.connect(loop.quit)
        self.destroyed.connect(loop.quit)
        if self.busy:
            loop.exec()

    def cancel(self, *purposes: Purpose) -> None:
        """Stop the jobs with these purposes, or else all that the user asked for."""
        self._stop(
            entry
            for entry in self._entries
            if (entry.purpose in purposes if purposes else entry.purpose not in _UNSEEN)
        )

    def cancel_for(self, layer: Hashable) -> None:
        """Stop the jobs that read this layer."""
        self._stop(entry for entry in self._entries if layer in entry.layers)

    def close(self) -> None:
        """Stop everything but saves, which the user still expects on disk."""
        self._stop(entry for entry in self._entries if entry.purpose != "save")

    def _stop(self, entries: Iterable[_Entry]) -> None:
        for entry in self._drop(entries):
            self.stopped.emit(entry.purpose)
        self._announce()

    def _drop(self, entries: Iterable[_Entry]) -> list[_Entry]:
        dropped = list(entries)
        for entry in dropped:
            entry.job.cancelled = True
            self._entries.remove(entry)
        return dropped

    def _poll(self) -> None:
        # napari can spin the event loop while a layer is added.
        if self._polling:
            return
        self._polling = True
        try:
            for entry in list(self._entries):
                self._deliver(entry)
        finally:
            self._polling = False
        if not self._entries:
            self._timer.stop()
        elif all(entry.purpose == "warm" for entry in self._entries):
            self._timer.setInterval(_QUIET_POLL_MS)
        self._announce()

    def _deliver(self, entry: _Entry) -> None:
        job = entry.job
        finished = job.finished
        try:
            while job.outbox and not job.cancelled:
                entry.receive(job.outbox.popleft())
        except Exception as error:
            job.error, finished = error, True
        if finished and not job.cancelled:
            self._drop([entry])
            if job.error is not None:
                self.failed.emit(entry.purpose, job.error)
            else:
                self.finished.emit(entry.purpose)

    def _announce(self) -> None:
        seen = [entry for entry in self._entries if entry.purpose not in _UNSEEN]
        now = time.monotonic()
        if bool(seen) != self._was_busy:
            self._was_busy, self._told_at = bool(seen), now
            self.busy_changed.emit(self._was_busy)
        # A progress bar repaints the window at once, which would slow short jobs down.
        if seen and now - self._told_at > _PROGRESS_SECONDS:
            self._told_at = now
            stage, fraction = seen[0].job.progress
            self.progressed.emit(compiling_stage() or stage, fraction)


class _Abandon:
    """Stops a runner's jobs when Qt destroys it, as it does when the viewer is closed."""

    # The garbage collector would otherwise empty this slot along with a closed dock, just before
    # Qt calls it, which crashes.
    _waiting: ClassVar[set[object]] = set()

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = entries
        self._waiting.add(self)

    def __call__(self, *_: object) -> None:
        for entry in self._entries:
            entry.job.cancelled = entry.purpose != "save"
        self._entries.clear()
        self._waiting.discard(self)
