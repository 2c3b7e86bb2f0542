"""Opens rasters and hyperstacks with their axes, scale, nodata and georeference."""

from collections.abc import Callable, Sequence
from pathlib import Path

from napari_builtins.io import napari_get_reader as builtin_reader

from napari_clusterseg import io
from napari_clusterseg.errors import AxesError
from napari_clusterseg.gui.contributions.image_layer import LayerData, image_layer
from napari_clusterseg.io.formats import PICTURE_SUFFIXES, base_name, is_zarr


def get_reader(
    path: str | Sequence[str],
) -> Callable[[str | Sequence[str]], list[LayerData]] | None:
    """The reader, unless these are ordinary pictures or a folder of them."""
    first = Path(path if isinstance(path, str) else path[0])
    readable = is_zarr(first) if first.is_dir() else first.suffix.lower() not in PICTURE_SUFFIXES
    return read_layers if readable else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """One layer. Files that are opened as a stack are the bands of one image."""
    paths = [Path(each) for each in ([path] if isinstance(path, str) else path)]
    try:
        levels = io.read_levels(paths[0]) if len(paths) == 1 else [io.read(paths)]
    except AxesError:
        # Such a file can still be looked at, and the dock asks for its axes.
        plain: list[LayerData] = builtin_reader(path)(path)
        return plain
    return [image_layer(levels, base_name(paths[0]) if len(paths) == 1 else paths[0].parent.name)]
