"""`python -m napari_clusterseg.cli` is the same as `clusterseg`."""

from napari_clusterseg.cli import main

main(prog_name="clusterseg")
