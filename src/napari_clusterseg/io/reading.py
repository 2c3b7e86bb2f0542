"""Open image files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from napari_clusterseg.errors import AxesError
from napari_clusterseg.image.image import Image, as_image
from napari_clusterseg.io import formats, scenes, slices
from napari_clusterseg.io.atomic import PathLike
from napari_clusterseg.io.bands import chosen
from napari_clusterseg.io.dispatch import (
    TIFF_OR_COMPANION,
    describe_levels,
    holds_variables,
    stored_levels,
)
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.formats import is_zarr
from napari_clusterseg.io.loading import is_large, load
from napari_clusterseg.io.products.finding import is_metadata, is_product
from napari_clusterseg.io.remote import Location, is_url, located
from napari_clusterseg.io.stored import Stored

Clouds: TypeAlias = Literal["exclude", "keep"]


def read(
    path: PathLike | Iterable[PathLike],
    *,
    axes: str | None = None,
    lazy: bool | None = None,
    position: int | None = None,
    bands: Sequence[str | int] | str | None = None,
    nodata: float | None = None,
    clouds: Clouds = "exclude",
) -> Image:
    """Open an image, with all that its file says about it.

    Args:
        path: A file, a Zarr store, a Landsat or Sentinel-2 product, or an https:// or s3://
            address. A list of files is one image with a band or channel from each, in the natural
            order of their names. With `axes` such as "ZYX" or "TYX", a list or a folder of planes
            is a volume or a time series. Scenes of several dates are frames with "TCYX", and
            more channels with "CYX".
        axes: What the axes are, where the file doesn't say or is wrong. For a list of bands, it
            describes each file.
        lazy: Whether to return dask arrays that read on demand. By default an image of more than
            512 MB is lazy, and so is a remote one.
        position: Which of the images in a file to read, from 0 on: a stage position, a scene or
            a well. By default those that are alike become frames.
        bands: Which bands, channels or netCDF variables to read, by name or by index from 0.
        nodata: The stored value that excludes a pixel, in place of the file's own.
        clouds: Whether to "exclude" or to "keep" what a product flags as cloud or cloud shadow.

    Raises:
        ValueError: A file is missing, damaged or no image, or its axes are unknown.
    """
    paths = _located(path)
    image = describe(paths, axes, position=position, bands=bands, clouds=clouds)
    lazy = True if lazy is None and any(map(is_url, paths)) else lazy
    return as_image(load(image, lazy), nodata=nodata)


def describe(
    path: PathLike | Iterable[PathLike],
    axes: str | None = None,
    *,
    position: int | None = None,
    bands: Sequence[str | int] | str | None = None,
    clouds: Clouds = "exclude",
) -> Image:
    """What `read` would open, with arrays that only `load` can turn into pixels."""
    axes, bands = axes and axes.upper(), [bands] if isinstance(bands, str) else bands or None
    listing = scenes.sort_out(_located(path))
    combine = partial(scenes.combine, bands=bands, keep_clouds=_keeps(clouds))
    if listing.products:
        if axes not in (None, "CYX", "TCYX"):
            raise AxesError(f'A product has the axes "CYX" and dates "TCYX", but not "{axes}".')
        return combine(listing, axes and axes[0], partial(_describe_file, axes=None, position=None))
    paths, first = listing.files, listing.files[0]
    is_folder = (
        len(paths) == 1 and isinstance(first, Path) and first.is_dir() and not is_zarr(first)
    )
    if is_folder and axes:
        paths = scenes.in_order(slices.images_in(Path(first))) or paths
    paths = _one_for_each_image(paths)
    if len(paths) == 1:
        return next(describe_levels(paths[0], axes, position, bands))
    describe_first = partial(_describe_file, paths[0], position=position)
    inner, notes = slices.axes_of_parts(describe_first, axes, is_folder)
    describe_part = partial(_describe_file, axes=inner or axes, position=position)
    along = axes[0] if axes and (inner or axes[0] == "C") else None
    are_dates = along == "T" and "Z" not in str(inner) and describe_first(inner).grid is not None
    if along in ("T", "Z") and not are_dates:
        if any(map(is_url, paths)):
            raise ValueError("Slices and frames that are on no map are read only from disk.")
        image = slices.stack([Path(each) for each in paths], along, describe_part)
        return chosen(image, bands) if bands else image
    image = combine(scenes.Listing(files=paths), along, describe_part)
    return replace(image, notes=(*image.notes, *notes))


def read_levels(
    path: PathLike,
    axes: str | None = None,
    *,
    lazy: bool | None = None,
    position: int | None = None,
    bands: Sequence[str | int] | None = None,
    clouds: Clouds = "exclude",
) -> list[Image]:
    """Open every level of a pyramid, finest first. Any other image is a list of one.

    The arguments are those of `read`. The levels are all lazy, or none is.
    """
    products = scenes.sort_out(_located(path)).products
    if len(products) == 1 and axes in (None, "CYX"):
        from napari_clusterseg.io.products import opening

        levels = list(opening.levels(products[0], bands, _keeps(clouds)))
    elif products:
        levels = [describe(path, axes, bands=bands, clouds=clouds)]
    else:
        levels = list(describe_levels(located(path), axes, position, bands))
    lazy = is_large(levels[0]) or is_url(path) if lazy is None else lazy
    return [load(level, lazy) for level in levels]


def read_unturned(path: Path, axes: str | None) -> Image | None:
    """A picture that `read` turns upright, as programs show it that ignore its orientation tag.

    It is lazy, and has no sources, because reading them gives another image. Any other file
    gives None.
    """
    if not path.name.lower().endswith((*formats.TIFF_SUFFIXES, *formats.PICTURE_SUFFIXES)):
        return None
    with naming(path):
        upright = next(iter(stored_levels(path, axes, None)))
        if upright.orientation == 1:
            return None
        # The two quarter turns undo each other, and every other orientation undoes itself.
        stored = upright.upright({6: 8, 8: 6}.get(upright.orientation, upright.orientation))
        return load(replace(stored, files=()).image(axes, stored.data.shape), lazy=True)


def image_files(path: PathLike) -> tuple[Path, ...]:
    """The files that are one image together with this one, the one to open first.

    Every member of a multi-file OME-TIFF gives the same answer, and so does its companion file.
    Any other file is on its own, and so is one that can't be read.
    """
    path = Path(path)
    if not path.name.lower().endswith(TIFF_OR_COMPANION):
        return (path,)
    from napari_clusterseg.io.readers import tiff

    try:
        with naming(path):
            files = tiff.image_files(path)
    except ValueError:
        return (path,)
    if len(files) == 1 or path.is_symlink():
        return (path,)
    # tifffile resolves links, and the caller knows the files by the folder that it gave.
    real = path.resolve().parent
    return tuple(path.with_name(file.name) if file.parent == real else file for file in files)


def count_positions(path: PathLike) -> int:
    """How many images a file holds, for the `position` of `read`."""
    path = Path(path).expanduser().absolute()
    is_picture = path.name.lower().endswith(formats.PICTURE_SUFFIXES)
    return 1 if is_picture or _is_one_image(path) else _finest(path, 0).positions


def positions_apart(path: Path) -> range:
    """All the positions of a file whose images can't all be frames of one, and else none."""
    if _is_one_image(path.absolute()):
        return range(0)
    finest = _finest(path.absolute(), None)
    return range(finest.positions if finest.leaves_out else 0)


def _finest(path: Path, position: int | None) -> Stored:
    with naming(path):
        # Any axes will do: they spare the question of what a fourth plane is.
        return next(iter(stored_levels(path, "YX", position)))


def _is_one_image(path: Path) -> bool:
    """Whether this is a product or a file of variables, which have no positions."""
    with naming(path):
        return is_product(path) or is_metadata(path) or holds_variables(path)


def _located(path: PathLike | Iterable[PathLike]) -> list[Location]:
    given = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not given:
        raise ValueError("There are no files to read: the list is empty.")
    return [located(each) for each in given]


def _keeps(clouds: str) -> bool:
    if clouds not in get_args(Clouds):
        raise ValueError(f'clouds must be "exclude" or "keep", but is {clouds!r}.')
    return clouds == "keep"


def _one_for_each_image(paths: Sequence[Location]) -> list[Location]:
    """The paths, with only the first member of each image that lies in several files."""
    if len(paths) == 1:
        return list(paths)
    kept: list[Location] = []
    others: set[Location] = set()
    for path in paths:
        if path not in others:
            kept.append(path)
            others.update(set(image_files(path)) - {path} if isinstance(path, Path) else ())
    return kept


def _describe_file(path: Location, axes: str | None, position: int | None) -> Image:
    return next(describe_levels(path, axes, position))
