"""Which reader opens which file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from napari_clusterseg.image.image import Image
from napari_clusterseg.io import formats
from napari_clusterseg.io.bands import chosen
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.formats import data_file, is_zarr
from napari_clusterseg.io.positions import check_position
from napari_clusterseg.io.products.finding import is_older_landsat
from napari_clusterseg.io.remote import Location, as_path
from napari_clusterseg.io.stored import Stored

TIFF_OR_COMPANION = (*formats.TIFF_SUFFIXES, formats.COMPANION_SUFFIX)


def describe_levels(
    path: Location, axes: str | None, position: int | None, bands: Sequence[str | int] | None = None
) -> Iterator[Image]:
    """The unread image of one file at each of its resolutions, finest first."""
    with naming(path):
        if holds_variables(path):
            from napari_clusterseg.io.readers import netcdf

            check_position(position, 1)
            yield netcdf.describe(path, _is_store(path), axes, bands)
            return
        finest: tuple[int, ...] = ()
        on_disk = [path] if isinstance(path, Path) else []
        for level in (
            stored_levels(path, axes, position) if isinstance(path, Path) else _remote(path, axes)
        ):
            check_position(position, level.positions)
            finest = finest or level.data.shape
            files = list(dict.fromkeys([*on_disk, *level.files]))
            image = replace(replace(level, files=files).image(axes, finest), position=position)
            yield chosen(image, bands) if bands else image


def _is_store(path: Location) -> bool:
    return is_zarr(path) if isinstance(path, Path) else ".zarr" in str(as_path(path)).lower()


def holds_variables(path: Location) -> bool:
    """Whether this is xarray's to read. Without it, GDAL reads a netCDF file of one variable."""
    if _is_store(path):
        from napari_clusterseg.io.readers import netcdf

        return netcdf.is_xarray_store(path)
    is_netcdf = as_path(path).name.lower().endswith(formats.NETCDF_SUFFIXES)
    is_there = isinstance(path, str) or path.is_file()
    return is_netcdf and is_there and all(map(find_spec, ("xarray", "netCDF4")))


def _remote(address: str, axes: str | None) -> Iterable[Stored]:
    from napari_clusterseg.io.readers import ome_zarr, raster

    return ome_zarr.remote_levels(address) if _is_store(address) else raster.levels(address, axes)


def stored_levels(path: Path, axes: str | None, position: int | None) -> Iterable[Stored]:
    """What the reader of a file on disk finds at each resolution."""
    name = path.name.lower()
    if not path.exists():
        raise ValueError("there is no such file")
    if is_zarr(path):
        from napari_clusterseg.io.readers import ome_zarr

        return ome_zarr.levels(path, position)
    if is_older_landsat(path):
        raise ValueError(
            "it is from before Landsat's Collection 2, so its scaling and its cloud flags are not "
            "known. Download the scene again from Collection 2. Or, to work on its raw "
            "counts with the clouds left in, open the band files together as a list"
        )
    if path.is_dir() and not name.endswith(formats.OTHER_SUFFIXES):
        raise ValueError(
            "it is a folder, but no Zarr store and no satellite product. If it holds slices or "
            'frames, set axes to "ZYX" or "TYX". For one file per band, pass a list'
        )
    if name.endswith(TIFF_OR_COMPANION):
        from napari_clusterseg.io.readers import tiff

        return tiff.levels(path, axes, position)
    if name.endswith(formats.PICTURE_SUFFIXES):
        from napari_clusterseg.io.readers import picture

        return picture.levels(path)
    if not name.endswith(formats.RASTER_SUFFIXES):
        from napari_clusterseg.io.readers import bio

        if name.endswith(formats.NIFTI_SUFFIXES):
            return bio.nifti_levels(path)
        if name.endswith(formats.MRC_SUFFIXES):
            return bio.mrc_levels(path)
        if formats.is_image_name(path) or bio.has_reader(path):
            return bio.vendor_levels(path, position)
    from napari_clusterseg.io.readers import raster

    return raster.levels(data_file(path), axes)
