"""Helper processes for a long batch of small images.

Half of the work on a small image is Python's, so threads mostly wait for each other. Each worker
thread therefore hands its images to a process of its own, and does itself what that can't.
"""

import multiprocessing
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, Literal, NamedTuple

from napari_clusterseg.batch.events import Activity, one_line
from napari_clusterseg.batch.workers import Item, Result, Stopped, Task, is_fatal
from napari_clusterseg.errors import muted
from napari_clusterseg.kernels.heap import keep_freed_memory

StartMethod = Literal["fork", "spawn"]

_BEAT_SECONDS = 0.05
_GRACE_SECONDS = 0.25
# A new interpreter takes as long to start as some dozens of small images do.
_FEWEST_IMAGES: dict[StartMethod, int] = {"fork": 8, "spawn": 100}


class _Finished(NamedTuple):
    outcome: object
    notes: list[str]


def start_method(images: int) -> StartMethod | None:
    """How to start processes for this many images, or None if they aren't worth it."""
    # A fork has none of the other threads, Python's or GDAL's, and would wait for them forever.
    is_alone = threading.active_count() == 1 and "rasterio" not in sys.modules
    method: StartMethod = "fork" if sys.platform == "linux" and is_alone else "spawn"
    return method if images >= _FEWEST_IMAGES[method] else None


class Helper(Generic[Item, Result]):
    """A process that does `work` on one item at a time. The work must be picklable."""

    def __init__(self, method: StartMethod, work: Callable[[Item, Task], Result]) -> None:
        context = multiprocessing.get_context(method)
        self._pipe, theirs = context.Pipe()
        inherited = (work, self._pipe) if method == "fork" else ()
        self._process = context.Process(  # type: ignore[attr-defined]  # Every context has one.
            target=_serve, args=(theirs, *inherited), daemon=True
        )
        self._process.start()
        theirs.close()
        self._unsent = None if inherited else work
        self._is_ready, self._is_gone = bool(inherited), False

    def attempt(self, item: Item, task: Task) -> Result | None:
        """The result of the work, or None if the process is not yet, or no longer, there."""
        if not self._is_available():
            return None
        try:
            self._pipe.send(item)
            message: object = Activity("Opening", 0)
            while not isinstance(message, _Finished):
                assert isinstance(message, Activity)
                task.progress(*message)
                message = self._pipe.recv() if self._pipe.poll(_BEAT_SECONDS) else message
        except (EOFError, OSError):
            self._is_gone = True
            raise ValueError("Its process crashed, or ran out of memory.") from None
        except Stopped:
            self._pipe.close()
            raise
        task.notes.extend(message.notes)
        if isinstance(message.outcome, Exception):
            raise message.outcome
        return message.outcome  # type: ignore[return-value]  # It has come through a pipe.

    def close(self) -> None:
        """Tell the process to end."""
        self._pipe.close()

    def join(self) -> None:
        """Give the process a moment to remove what it has half written, and then end it."""
        self._process.join(_GRACE_SECONDS if self._is_ready else 0)
        self._process.kill()
        self._process.join()

    def _is_available(self) -> bool:
        if not (self._is_ready or self._is_gone):
            try:
                if self._unsent is not None:
                    self._pipe.send(self._unsent)
                    self._unsent = None
                self._is_ready = self._pipe.poll() and self._pipe.recv()
            except (EOFError, OSError):
                self._is_gone = True
        return self._is_ready and not self._is_gone


def _serve(
    pipe: Connection,
    work: Callable[[Item, Task], Result] | None = None,
    parents_end: Connection | None = None,
) -> None:
    """The life of a helper. It ends with its pipe, and so with its parent too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and closes the pipe.
    if parents_end is not None:
        parents_end.close()
    keep_freed_memory()
    with suppress(EOFError, OSError, Stopped):
        if work is None:
            work = pipe.recv()
            pipe.send(True)
        while True:
            pipe.send(_finish(pipe, work, pipe.recv()))


def _finish(pipe: Connection, work: Callable[[Item, Task], Result], item: Item) -> _Finished:
    beat = time.monotonic()

    def progress(stage: str, fraction: float) -> None:
        nonlocal beat
        if time.monotonic() - beat > _BEAT_SECONDS:
            beat = time.monotonic()
            try:
                pipe.send(Activity(stage, fraction))
            except OSError:
                raise Stopped from None

    with muted() as notes:
        warnings.showwarning = lambda message, *_, **__: notes.append(str(message))
        try:
            return _Finished(work(item, Task(progress, notes)), notes)
        # Not every library's errors survive pickling.
        except Exception as error:
            return _Finished(error if is_fatal(error) else ValueError(one_line(error)), notes)
