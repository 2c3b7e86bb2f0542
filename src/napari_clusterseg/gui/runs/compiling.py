"""Noticing that numba is compiling, which a job's own progress doesn't tell."""

import math
import time

from numba.core import event

_PAUSE_SECONDS = 0.4
"""A shorter pause between two kernels counts as compiling, so that the message doesn't flicker."""


class _Compilations(event.Listener):  # type: ignore[misc]
    """Counts what numba compiles. That happens under one lock, so calls never overlap."""

    def __init__(self) -> None:
        self.finished, self.depth, self.ended_at = 0, 0, -math.inf

    def on_start(self, event: event.Event) -> None:
        self.depth += 1

    def on_end(self, event: event.Event) -> None:
        self.ended_at = time.monotonic()
        self.depth -= 1
        self.finished += self.depth == 0


_COMPILATIONS = _Compilations()
event.register("numba:compile", _COMPILATIONS)


def compiling_stage() -> str | None:
    """What the progress bar says while kernels are compiled, and not loaded from the cache."""
    seen = _COMPILATIONS
    is_compiling = seen.depth > 0 or time.monotonic() - seen.ended_at < _PAUSE_SECONDS
    return f"First use: compiling ({seen.finished} done)" if is_compiling else None
