"""What a layer's file says of its place and its nodata, found without reading any pixel."""

from contextlib import suppress
from pathlib import Path

from napari.layers import Layer

from napari_clusterseg.image.image import Image
from napari_clusterseg.io import formats
from napari_clusterseg.io.reading import describe

IMAGE_KEY = "clusterseg_image"
"""Where a layer's `metadata` holds the `Image` that the reader or a sample made it from."""

RESULT_KEY = "clusterseg_result_file"
"""Where the `metadata` of a saved result's layer holds the path of its file."""

SAVED_KEY = "clusterseg_saved_result"
"""Where the `metadata` of that layer holds the `SavedResult`."""

_MAY_BE_MAPS = (".tif", ".tiff", *formats.RASTER_SUFFIXES)


def file_of(layer: Layer) -> Path | None:
    """The file that napari opened the layer from, if it is still there."""
    path = layer.source.path
    return Path(path) if path and Path(path).exists() else None


def description_of(layer: Layer) -> Image | None:
    """The image that the layer was opened as. See `description`."""
    shape = tuple(layer.data.shape)[: layer.ndim]
    return description(layer.metadata.get(IMAGE_KEY), file_of(layer), shape)


def description(image: Image | None, path: Path | None, shape: tuple[int, ...]) -> Image | None:
    """A layer's own `image` or else its file's, if that has the rows and columns of `shape`.

    Its pixels may be unread, and the layer's may have been edited since.
    """
    if image is None and path and path.name.lower().endswith(_MAY_BE_MAPS):
        with suppress(ValueError, OSError):
            image = describe(path)
    # napari's own reader shows the bands of a GeoTIFF last.
    fits = image is not None and image.label_shape[-2:] in (shape[-2:], shape[-3:-1])
    return image if fits else None
