"""Opens images with all that their files say, and saved results as Labels layers."""

from collections.abc import Callable, Sequence
from typing import Any

from napari.utils.notifications import show_warning
from napari_builtins.io import napari_get_reader as builtin_reader

from napari_clusterseg import io
from napari_clusterseg.errors import AxesError
from napari_clusterseg.gui.contributions.image_layer import LayerData, image_layers
from napari_clusterseg.gui.contributions.result_layer import result_layer
from napari_clusterseg.gui.contributions.vector_layer import vector_layers
from napari_clusterseg.gui.messages import in_labels
from napari_clusterseg.io.alignment import SeparateImagesError
from napari_clusterseg.io.formats import PICTURE_SUFFIXES, base_name
from napari_clusterseg.io.products.finding import ARCHIVE_SUFFIXES, is_older_landsat, products_at
from napari_clusterseg.io.reading import describe, positions_apart
from napari_clusterseg.io.regions import is_vector
from napari_clusterseg.io.remote import as_path, is_url, located
from napari_clusterseg.io.results import holds_labels


def get_reader(
    path: str | Sequence[str],
) -> Callable[[str | Sequence[str]], list[LayerData]] | None:
    """The reader, unless this is a folder that is no one image, or a picture other than a PNG.

    It takes a product that can't be read, since napari would otherwise not show the reason.
    """
    location = located(path if isinstance(path, str) else path[0])
    first = as_path(location)
    if io.is_product(first) or is_older_landsat(first):
        return read_layers
    if first.suffix.lower() in ARCHIVE_SUFFIXES:
        return None
    if is_url(location) or not first.is_dir():
        is_picture = first.suffix.lower() in PICTURE_SUFFIXES
        return (
            None
            if is_picture and (is_url(location) or first.suffix.lower() != ".png")
            else read_layers
        )
    try:
        describe(first)
    except (AxesError, SeparateImagesError):
        pass
    except ValueError:
        return None
    return read_layers


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """One layer, or one for each image of a file whose images differ.

    Files that are opened as a stack are the bands of one image, unless they are tiles or scenes
    of their own. An image of many bands also gets a colour composite, and a vector file shapes.
    """
    try:
        return _read(path)
    except ValueError as error:
        raise ValueError(in_labels(str(error))) from error


def _read(path: str | Sequence[str]) -> list[LayerData]:
    paths = [path] if isinstance(path, str) else list(path)
    first = as_path(paths[0])
    if is_vector(paths[0]) and not io.is_product(first):
        return [layer for each in paths for layer in vector_layers(located(each))]
    try:
        if len(paths) == 1 and io.is_result(first) and holds_labels(first):
            return [result_layer(first)]
    except ValueError as error:
        show_warning(str(error))  # Under a damaged or newer record, the pixels may still be whole.
    if first.suffix.lower() in PICTURE_SUFFIXES:
        return _as_napari_would(path)  # A PNG is on this reader's list only for the results.
    try:
        if len(paths) > 1:
            images = {first.parent.name: [io.read(paths)]}
        elif first.exists() and (positions := positions_apart(first)):
            images = {
                f"{base_name(first)} {i}": io.read_levels(first, position=i, lazy=bool(i) or None)
                for i in positions
            }
        else:
            images = {base_name(first): io.read_levels(paths[0])}
    except SeparateImagesError:
        scenes = [each.metadata.file for each in products_at(first) if each.metadata]
        if len(paths) == 1 and not scenes:
            raise
        return [x for each in (paths if len(paths) > 1 else scenes) for x in _read(str(each))]
    except AxesError:
        # Such a file can still be looked at, and the dock asks for its axes.
        return _as_napari_would(path)
    for note in dict.fromkeys(note for levels in images.values() for note in levels[0].notes):
        show_warning(in_labels(note))
    shown, *hidden = (image_layers(levels, name) for name, levels in images.items())
    for _, keywords, _ in (layer for layers in hidden for layer in layers):
        keywords["visible"] = False
    return [layer for layers in (shown, *hidden) for layer in layers]


def _as_napari_would(path: str | Sequence[str]) -> list[LayerData]:
    reader: Any = builtin_reader(path if isinstance(path, str) else list(path))
    return list(reader(path))
