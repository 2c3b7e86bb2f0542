"""The command as a process of its own, which can start and end sooner than a library may."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    """Run the command line, and end the process with its exit code."""
    # Importing makes no garbage. The collector starts again once a subcommand is loaded.
    gc.disable()
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    codes: list[int] = []
    atexit.register(_leave, codes)  # It comes after the exit handlers of all the libraries.
    from napari_clusterseg.cli.commands import main

    try:
        main(prog_name="clusterseg")
    except SystemExit as stop:
        if isinstance(stop.code, int):
            codes.append(stop.code)
        raise


def _leave(codes: list[int]) -> None:
    """Spare Python taking every module apart, which is a tenth of a short run."""
    with suppress(OSError, ValueError, AttributeError):  # Python then reports the stream itself.
        for code in codes:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
