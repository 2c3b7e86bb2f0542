"""Which file names mean which format."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from napari_clusterseg.io.atomic import exists

if TYPE_CHECKING:
    from napari_clusterseg.image.image import Image

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".ndpi", ".qptiff")
PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tga"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
NETCDF_SUFFIXES = (".nc", ".nc4")
RASTER_SUFFIXES = (
    *(".jp2", ".vrt", ".img", ".hdr", ".bsq", ".bil", ".bip", ".asc", ".ntf"),
    *NETCDF_SUFFIXES,
)

NIFTI_SUFFIXES = (".nii", ".nii.gz")
MRC_SUFFIXES = (".mrc", ".mrcs", ".rec", ".mrc.gz")
VENDOR_SUFFIXES = (".czi", ".nd2", ".lif")
"""The microscopes' formats that the `bio` extra has bioio's readers for."""

OTHER_SUFFIXES = (
    *(".dv", ".r3d", ".oib", ".oif", ".oir", ".vsi", ".ims", ".zvi", ".lof", ".sldy", ".mrxs"),
    *(".dm3", ".dm4", ".emd", ".dcm", ".nrrd", ".mha", ".heic"),
)
"""Images that need a further reader for bioio."""

VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".zip", ".fgb", ".kml", ".kmz", ".gml")
"""The endings of the vector files that serve as masks and regions. A zip holds a shapefile."""

COMPANION_SUFFIX = ".companion.ome"

SUFFIXES = (
    *(*TIFF_SUFFIXES, COMPANION_SUFFIX, ".zarr", *RASTER_SUFFIXES, *PICTURE_SUFFIXES),
    *(*NIFTI_SUFFIXES, *MRC_SUFFIXES, *VENDOR_SUFFIXES, *OTHER_SUFFIXES),
)
"""The endings of images, in lower case. `read` tries bioio and GDAL on any other ending."""

LABEL_SUFFIXES = (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".ome.zarr", ".zarr", ".png")
"""The endings that results can be saved under."""

POLYGON_SUFFIXES = (".gpkg", ".geojson", ".shp")
"""The endings under which classes are saved as polygons."""

_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")
_ENVI_DATA_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".flt")


def is_image_name(path: Path) -> bool:
    """Whether the name is an image's, even if the library that reads it is not installed."""
    return path.name.lower().endswith(SUFFIXES)


def label_suffix(image: Image) -> str:
    """The format that keeps most of what is known about `image`."""
    if image.georeference is not None:
        return ".tif"
    return ".ome.zarr" if image.sources and is_zarr(image.sources[0]) else ".ome.tif"


def is_zarr(path: Path) -> bool:
    """Whether `path` is the folder of a Zarr group or array."""
    return path.is_dir() and any((path / name).is_file() for name in _ZARR_FILES)


def base_name(path: Path) -> str:
    """The name without its format's ending, which may have two parts, as in ".ome.tif"."""
    stem = path.name if path.is_dir() and path.suffix.lower() != ".zarr" else path.stem
    return re.sub(r"(?<=.)\.(ome|companion|nii|mrc)$", "", stem, flags=re.IGNORECASE)


def data_file(path: Path) -> Path:
    """The file that an ENVI header describes, or else `path` itself."""
    if path.suffix.lower() != ".hdr":
        return path
    endings = (case for suffix in _ENVI_DATA_SUFFIXES for case in (suffix, suffix.upper()))
    candidates = (path.with_name(path.stem + ending) for ending in endings)
    return next((each for each in candidates if each.is_file()), path)


def has_gis_sidecar(path: Path) -> bool:
    """Whether a world file or another of GDAL's companion files lies beside `path`."""
    ending = path.suffix[1:].lower()
    worlds = (f".{ending[:1]}{ending[-1:]}w", f".{ending}w", ".wld", ".tab", ".rpb", "_rpc.txt")
    stem = str(path).removesuffix(path.suffix)
    names = [stem + case for each in worlds for case in (each, each.upper())]
    return any(map(exists, [*names, f"{path}.aux.xml", f"{path}.msk"]))
