"""`python -m napari_clusterseg.cli` is the same as `clusterseg`."""

from napari_clusterseg.cli.program import run

run()
