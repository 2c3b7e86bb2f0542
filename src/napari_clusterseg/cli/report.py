"""What the user sees of a run: progress, warnings and errors, all on standard error."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from napari_clusterseg.cli.frame import one_line
from napari_clusterseg.errors import ClusterWarning
from napari_clusterseg.progress import Progress

# Where there is no terminal to draw bars on, a long stage gets a line this often.
_LOG_SECONDS = 10


class Stopped(BaseException):
    """Raised in a thread's progress callback once the run is interrupted."""


class Report:
    """Any thread may call it."""

    def __init__(self, quiet: bool, bars: Any) -> None:
        self.failures = 0
        self.stopping = threading.Event()
        self._quiet, self._bars = quiet, bars
        self._current = threading.local()
        self._lock = threading.Lock()
        self._done = self._total = 0
        self._overall: Any = None

    def expect(self, total: int) -> None:
        """Begin to count images."""
        self._total = total
        if self._bars is not None and total > 1:
            self._overall = self._bars.add_task("All images", total=total)

    @contextmanager
    def working_on(self, subject: object) -> Iterator[Progress]:
        """Yield a progress callback. This thread's warnings are about `subject` meanwhile."""
        self._current.subject = subject
        task = None if self._bars is None else self._bars.add_task(str(subject), total=1)
        logged = time.monotonic()

        def progress(stage: str, fraction: float) -> None:
            nonlocal logged
            if self.stopping.is_set():
                raise Stopped
            if task is not None:
                # A bar that reaches its end would stop its clock, and another stage may follow.
                done = min(fraction, 0.999)
                self._bars.update(task, description=f"{subject}: {stage}", completed=done)
            elif time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                self.say(f"{subject}: {stage} {fraction:.0%}")

        try:
            yield progress
        finally:
            self._current.subject = None
            if task is not None:
                self._bars.remove_task(task)

    def finished(self, text: str) -> None:
        """Count one image as done."""
        self.say(f"[{self._count()}/{self._total}] {text}")

    def failed(self, subject: object, error: Exception) -> None:
        """Count one image as failed, and say why."""
        self._count(failed=True)
        text = one_line(error)
        self._print(f"Error: {text}" if str(subject) in text else f"Error: {subject}: {text}")

    def say(self, text: str) -> None:
        """Show a line, unless the run is quiet."""
        if not self._quiet:
            self._print(text)

    def show_warning(self, message: Warning | str, *details: Any, **more: Any) -> None:
        """A stand-in for `warnings.showwarning`."""
        subject = getattr(self._current, "subject", None)
        self._print(f"Warning: {subject}: {message}" if subject else f"Warning: {message}")

    def _count(self, failed: bool = False) -> int:
        with self._lock:
            self._done += 1
            self.failures += failed
            if self._overall is not None:
                self._bars.update(self._overall, completed=self._done)
            return self._done

    def _print(self, line: str) -> None:
        if self._bars is None:
            click.echo(line, err=True)
        else:
            self._bars.console.out(line, highlight=False)


@contextmanager
def reporting(quiet: bool) -> Iterator[Report]:
    """A report for the length of a command."""
    with ExitStack() as stack:
        drawn = sys.stderr.isatty() and not quiet
        report = Report(quiet, stack.enter_context(_bars()) if drawn else None)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", ClusterWarning)
        warnings.showwarning = report.show_warning
        yield report


def _bars() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
