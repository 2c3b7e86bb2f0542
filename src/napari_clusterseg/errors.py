"""The package's warning, and the errors that callers tell apart."""

import sys
import warnings
from types import FrameType


class ClusterWarning(UserWarning):
    """The result is usable, but is not quite what was asked for."""


class AxesError(ValueError):
    """The axes of an array are unknown, or don't fit it."""


def warn(message: str) -> None:
    """Issue a `ClusterWarning` that points at the caller's own code."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("napari_clusterseg"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusterWarning, stacklevel=level)
