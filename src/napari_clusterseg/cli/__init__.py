"""The `clusterseg` command. It imports no Qt, and numba only once there is work to do."""

from napari_clusterseg.cli.commands import main

__all__ = ["main"]
