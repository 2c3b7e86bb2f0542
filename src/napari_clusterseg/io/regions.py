"""Regions and references from any source, on an image's grid."""

import operator
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array, as_dask
from napari_clusterseg.errors import AxesError
from napari_clusterseg.image.axes import beyond_plane
from napari_clusterseg.image.from_xarray import is_xarray
from napari_clusterseg.image.image import Image, as_image, is_set
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.io.atomic import PathLike
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.formats import VECTOR_SUFFIXES
from napari_clusterseg.io.loading import load
from napari_clusterseg.io.own_files import is_result
from napari_clusterseg.io.reading import describe
from napari_clusterseg.io.record import read_record
from napari_clusterseg.io.regrid import computed_for, onto, spread
from napari_clusterseg.io.remote import as_path, located

RegionSource: TypeAlias = AnyArray | PathLike | Image | Regions
"""Whole numbers in an array or an `Image`, the path of a raster or vector file, or `Regions`."""


def read_regions(
    path: PathLike,
    like: Image | AnyArray,
    column: str | None = None,
    *,
    layer: str | None = None,
    names: Sequence[str] = (),
) -> Regions:
    """Read fields, a study area or reference classes onto the grid of an image.

    Args:
        path: A GeoJSON, GeoPackage or shapefile, or a raster of labels, in any CRS. A GeoDataFrame
            will do too.
        like: The image whose grid the regions take.
        column: The attribute that names a feature's region. Features that share a value are one
            region. Names are numbered in their natural order, and whole numbers from 1 to 65,535
            stay as they are. By default each feature is a region of its own.
        layer: Which layer to read, of a file that has several.
        names: The names that are to have the first numbers, such as `result.names`.

    Raises:
        ValueError: The file can't be read, has no such column, or doesn't overlap the image.
    """
    image = as_image(like)
    if not is_vector(path):
        if column is not None:
            raise ValueError(
                f"{name_of(path, 'This')} is a raster, so it has no column {column!r}."
            )
        return regions_on(path, image)
    from napari_clusterseg.io.vectors.reading import Drawn, read_vectors

    vectors = read_vectors(path if hasattr(path, "geometry") else located(path), layer)
    numbers, names = vectors.numbered(column, names)
    labels = computed_for(image, Drawn(vectors, numbers, image), "YX")
    labels = spread(labels, "YX", image, vectors.name)
    return Regions(labels, names, image.label_axes, image.georeference, files_of(path))


def regions_on(source: RegionSource, image: Image | None, column: str | None = None) -> Regions:
    """Any truth, reference or regions, as whole numbers in the shape of the image's labels.

    Nodata, NaN and what lies beyond a file's edges become 0. Without an image, the source stays
    on its own grid.
    """
    if is_vector(source):
        if image is None:
            raise ValueError("Polygons need a grid. Use cs.read_regions(path, like=image).")
        return read_regions(source, image, column)  # type: ignore[arg-type]
    name = name_of(source, "The array of regions")
    raster, names = raster_of(source, image), names_in(source)
    if raster.channel_axis is not None and raster.data.shape[raster.channel_axis] > 1:
        raise ValueError(f"{name} has {raster.n_channels} channels, but labels have one.")
    values = raster.data[tuple(0 if axis == "C" else slice(None) for axis in raster.axes)]
    labels = _whole_numbers(values, known_pixels(raster), name)
    if image is None:
        return Regions(labels, names, raster.label_axes, raster.georeference, files_of(source))
    labels = onto(labels, raster.label_axes, raster.grid, image, name)
    return Regions(labels, names, image.label_axes, image.georeference, files_of(source))


def files_of(source: object) -> tuple[Path, ...]:
    """The files that a mask or regions come from."""
    if isinstance(source, str | os.PathLike) and isinstance(path := located(source), Path):
        return (path.absolute(),)
    return source.sources if isinstance(source, Image | Regions) else ()


def names_in(source: object) -> tuple[str, ...]:
    """The names of the numbers in `Regions` or in a saved result. Other sources have none."""
    if isinstance(source, str | os.PathLike) and isinstance(path := located(source), Path):
        with naming(path):
            record = read_record(path) if is_result(path) else None
        return record.names if record else ()
    return source.names if isinstance(source, Regions) else ()


def is_vector(source: object) -> bool:
    """Whether this is the path of a vector file, or a GeoDataFrame."""
    if isinstance(source, str | os.PathLike):
        return as_path(source).name.lower().endswith(VECTOR_SUFFIXES)
    return hasattr(type(source), "geometry") and hasattr(source, "crs")


def name_of(source: object, default: str) -> str:
    """What a message calls a mask or regions: the name of their file, if they have one."""
    return as_path(source).name if isinstance(source, str | os.PathLike) else default


def raster_of(source: RegionSource, image: Image | None) -> Image:
    """A raster that is to lie on `image`, with NumPy or dask arrays. Its axes follow the image's
    where it doesn't know its own."""
    if isinstance(source, Regions):
        raster = _plain(source.labels, source.axes, image)
        return replace(raster, georeference=source.georeference)
    if isinstance(source, str | os.PathLike):
        raster = _opened(source, image)
    elif isinstance(source, Image):
        raster = source.crop({}) if source.is_lazy else source
    elif is_xarray(source):
        try:
            raster = Image(source)
        except AxesError:
            return _plain(cast(Any, source).data, "", image)
    else:
        return _plain(source, "", image)
    others = beyond_plane(image.label_axes) if image else ""
    if image and raster.axes == "CYX" and len(others) == 1 and raster.mask is None:
        # A GeoTIFF holds the frames of a series as its bands.
        frames = image.sizes[others]
        if raster.n_channels == frames:
            return raster.with_data(raster.data, others + "YX", nodata=raster.nodata)
    return raster


def known_pixels(raster: Image) -> AnyArray | None:
    """False where a raster is nodata, NaN, masked or transparent; None if it has no such pixels.

    A nodata of 0 is no gap but the plain 0 of masks and labels.
    """
    data: Any = raster.data
    gaps = []
    if isinstance(data, np.ma.MaskedArray):
        gaps, data = [np.ma.getmaskarray(data)], data.data
    if data.dtype.kind == "f":
        gaps.append(np.isnan(data))
    if raster.nodata:
        gaps.append(data == raster.nodata)
    flags: list[Any] = [~reduce(operator.or_, gaps)] if gaps else []
    if (axis := raster.channel_axis) is not None:
        flags = [each.any(axis=axis) for each in flags]
        flags += [np.take(data, 3, axis=axis) != 0] if raster.has_alpha else []
    if raster.mask is not None:
        flags.append(spread(is_set(raster.mask), raster.mask_axes, raster, "The mask"))
    return reduce(operator.and_, flags) if flags else None


def _plain(values: Any, axes: str, image: Image | None) -> Image:
    """A bare array, whose axes are the image's, those of one of its frames, or Y and X."""
    if hasattr(values, "labels") and not hasattr(values, "shape"):
        raise ValueError("To use a result as a mask, a reference or regions, pass its labels.")
    if not isinstance(values, np.ndarray):
        values = np.asarray(values) if getattr(values, "chunks", None) is None else as_dask(values)
    choices = [
        axes,
        *((image.label_axes, image.spatial_axes) if image else ()),
        "TZYX"[-values.ndim :],
    ]
    fitting = next((each for each in choices if len(each) == values.ndim > 1), None)
    if fitting is None:
        raise ValueError(
            f"A mask or regions have 2 to 4 axes, but these have the shape {values.shape}."
        )
    return Image(values, fitting)


def _opened(path: PathLike, image: Image | None) -> Image:
    try:
        raster = describe(path)
    except AxesError:
        raster = describe(path, image.label_axes if image and len(image.label_axes) > 2 else "ZYX")
    # Of a map of the whole country, only the part under the image is read.
    is_elsewhere = image and image.grid and raster.grid and raster.grid != image.grid
    return load(raster, True if is_elsewhere else None)


def _whole_numbers(values: Any, known: AnyArray | None, name: str) -> AnyArray:
    if isinstance(values, np.ma.MaskedArray):
        values = values.filled(0)
    values = values if known is None else np.where(known, values, values.dtype.type(0))
    if values.dtype.kind == "b":
        values = values.astype(np.uint8)
    elif values.dtype.kind != "u":
        check = partial(_checked, name)
        is_lazy = not isinstance(values, np.ndarray)
        values = values.map_blocks(check, meta=check(values._meta)) if is_lazy else check(values)
    labels: AnyArray = values
    return labels


def _checked(name: str, values: Array) -> Array:
    is_float = values.dtype.kind == "f"
    if values.size and (values.min() < 0 or (is_float and (values % 1).any())):
        raise ValueError(f"{name} must hold whole numbers from 0 up, with 0 for unknown.")
    return values.astype(np.int64) if is_float else values
