"""netCDF files and the Zarr stores that xarray writes, through xarray and its adapter."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_clusterseg.errors import listed
from napari_clusterseg.image.from_xarray import coordinate, image_fields
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.computed import Named, as_windowed
from napari_clusterseg.io.extras import import_extra
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.remote import Location
from napari_clusterseg.io.stored import check_size

_CHUNK_SIDE = 2048
# The adapter decodes the values, which keeps counts as small as they are stored.
_UNDECODED = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}


def is_xarray_store(path: Location) -> bool:
    """Whether a Zarr store is a group of variables with named dimensions."""
    import zarr

    from napari_clusterseg.io.readers.ome_zarr import is_ome

    if isinstance(path, str):
        import_extra("s3fs" if path.startswith("s3") else "aiohttp", "Remote Zarr stores")
    root: Any = zarr.open(path, mode="r")
    return not is_ome(root) and any(
        getattr(array.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in array.attrs
        for _, array in root.arrays()
    )


def describe(
    path: Location, is_zarr: bool, axes: str | None, variables: Sequence[Any] | None
) -> Image:
    """The unread image, north up, with a channel for each variable and no axes of length 1."""
    xr = import_extra("xarray", "netCDF and xarray's Zarr")
    if is_zarr:
        options = {"engine": "zarr", "consolidated": None if isinstance(path, str) else False}
        dataset = xr.open_dataset(path, **_UNDECODED, **options)
        # A store lists its variables in no fixed order.
        groups = {"/": dataset[sorted(dataset.data_vars, key=lambda v: natural_key(str(v)))]}
    else:
        import_extra("netCDF4", "netCDF files")
        if isinstance(path, str) and not path.startswith("http"):
            raise ValueError("netCDF is not read from a bucket. Give the file's https:// address")
        # Without this ending, the library takes an address for an OPeNDAP server's.
        address = f"{path}#mode=bytes" if isinstance(path, str) else path
        groups = xr.open_groups(address, engine="netcdf4", cache=False, **_UNDECODED)
    dataset, notes = _chosen_group(groups, variables)
    for variable in dataset.data_vars.values():
        check_size(variable.shape)
    dataset = _chunked(_with_coordinates(dataset))
    for dim, size in dataset.sizes.items():
        axis = coordinate(dataset, dim)
        if size == 1 and axis.letter in ("T", "Z", "C"):
            dataset = dataset.squeeze(dim)
        elif axis.letter == "Y" and axis.regular and axis.regular[1] > 0 and _is_map(dataset, axis):
            dataset = dataset.isel({dim: slice(None, None, -1)})
    if variables and not all(isinstance(each, str) for each in variables):
        raise ValueError(f"its variables are chosen by name. They are {listed(dataset.data_vars)}")
    fields = image_fields(dataset, axes, variables)
    fields["data"] = Named(path, as_windowed(fields["data"]))
    image = Image(**fields)
    sources = (path,) if isinstance(path, Path) else ()
    return replace(image, sources=sources, notes=notes + image.notes)


def _chosen_group(
    groups: dict[str, Any], variables: Sequence[Any] | None
) -> tuple[Any, tuple[str, ...]]:
    """The group that has the variables, or else most pixels, with the coordinates of the root."""

    def pixels(name: str) -> int:
        rasters = groups[name].data_vars.values()
        return sum(each.size for each in rasters if each.ndim > 1)

    fitting = [name for name, group in groups.items() if set(variables or ()) <= set(group)]
    name = max(fitting or groups, key=pixels)
    others = [each for each in groups if each != name and pixels(each) and not variables]
    notes = (f"Read the group {name}, and not {listed(others)}.",) if others else ()
    dataset, root = groups[name], groups["/"]
    inherited = {dim: root[dim] for dim in dataset.dims if dim in root and dim not in dataset}
    return dataset.assign_coords(inherited), notes


def _with_coordinates(dataset: Any) -> Any:
    """With the values along its axes decoded."""
    import xarray as xr

    axes = xr.Dataset(coords={dim: dataset[dim].variable for dim in dataset.dims if dim in dataset})
    axes = xr.decode_cf(axes, decode_times=False, decode_timedelta=False)
    # Months, and the calendars of climate models, stay numbers with their units.
    with suppress(ValueError, OverflowError):
        as_dates = xr.coders.CFDatetimeCoder(use_cftime=False)
        axes = xr.decode_cf(axes, decode_times=as_dates, decode_timedelta=False)
    return dataset.assign_coords({dim: axes[dim].variable for dim in axes.dims})


def _chunked(dataset: Any) -> Any:
    """As dask arrays in the file's own chunks, or in tiles of a plane where it has none."""
    for name, variable in dataset.data_vars.items():
        if variable.ndim > 1 and variable.dtype.kind in "buif":
            tiles = dict.fromkeys(variable.dims, 1) | dict.fromkeys(variable.dims[-2:], _CHUNK_SIDE)
            own = variable.encoding.get("preferred_chunks") or tiles
            # A task for each of many small chunks would cost more than reading them.
            small = variable.nbytes < 2**26
            dataset = dataset.assign({name: variable.chunk(-1 if small else own)})
    return dataset


def _is_map(dataset: Any, y: Any) -> bool:
    mapped = any("grid_mapping" in each.attrs for each in dataset.data_vars.values())
    return bool(y.is_degrees or mapped or {"crs", "spatial_ref"} & set(dataset.variables))
