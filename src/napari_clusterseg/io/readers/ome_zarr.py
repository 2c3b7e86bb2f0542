"""OME-Zarr 0.1 to 0.6, and bare Zarr arrays."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError, field_validator

from napari_clusterseg.errors import listed
from napari_clusterseg.image.packing import unpacked_dtype
from napari_clusterseg.image.units import Calibration
from napari_clusterseg.io.computed import Named
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.positions import check_position
from napari_clusterseg.io.stored import UNKNOWN, Stored
from napari_clusterseg.io.unpacking import physical
from napari_clusterseg.io.windows import Mapped
from napari_clusterseg.settings import explain

_LETTERS = {"t": "T", "time": "T", "z": "Z", "y": "Y", "x": "X"}
_LETTERS |= dict.fromkeys(("c", "channel", "band"), "C")
_OME_KEYS = ("multiscales", "plate", "well", "labels", "bioformats2raw.layout")


class _Axis(BaseModel):
    name: str
    type: str | None = None
    unit: str | None = None


class _Transform(BaseModel):
    scale: list[float] | None = None
    translation: list[float] | None = None
    transformations: list["_Transform"] = []


class _Dataset(BaseModel):
    path: str
    transforms: list[_Transform] | None = Field(None, alias="coordinateTransformations")


class _Multiscale(BaseModel):
    # Before version 0.3 there were always these five axes, and in 0.3 an axis was only a name.
    # From 0.6 on, they belong to a coordinate system, and transforms come in a sequence.
    axes: list[_Axis] = Field(
        [_Axis(name=name) for name in "tczyx"],
        validation_alias=AliasChoices("axes", AliasPath("coordinateSystems", 0, "axes")),
    )
    datasets: list[_Dataset] = Field(min_length=1)
    transforms: list[_Transform] | None = Field(None, alias="coordinateTransformations")

    @field_validator("axes", mode="before")
    @classmethod
    def _named(cls, axes: Any) -> Any:
        return [{"name": axis} if isinstance(axis, str) else axis for axis in axes]


def is_ome(node: Any) -> bool:
    """Whether a Zarr node is this reader's: an array, or a group that OME-Zarr describes."""
    return isinstance(node, zarr.Array) or any(key in _attributes(node) for key in _OME_KEYS)


def levels(path: Path, position: int | None = None) -> Iterator[Stored]:
    """The levels of a multiscale image or of a container's only image, or a bare array."""
    images = _images(path)
    if position is None and len(images) != 1:
        raise ValueError(_list(path, images))
    check_position(position, len(images))
    node = zarr.open(images[position or 0], mode="r")
    found = [_bare(path, node)] if isinstance(node, zarr.Array) else _multiscale(path, node)
    return (replace(level, positions=len(images)) for level in found)


def remote_levels(address: str) -> Iterable[Stored]:
    """The levels of the image or the array at an address. A server's folders can't be searched."""
    node = zarr.open(address, mode="r")
    if isinstance(node, zarr.Array):
        return [_bare(address, node)]
    if "multiscales" not in _attributes(node):
        raise ValueError("it is a Zarr group and no image. Give the address of an image in it")
    return _multiscale(address, node)


def _images(path: Path, depth: int = 3) -> list[Path]:
    """The images and arrays at or below `path`. A plate has them three levels down."""
    if _is_image(path):
        return [path]
    folders = filter(Path.is_dir, path.iterdir() if depth else ())
    children = sorted(folders, key=lambda each: natural_key(each.name))
    return [image for child in children for image in _images(child, depth - 1)]


def _is_image(path: Path) -> bool:
    """Whether this is an array or a multiscale image. A plate has too many nodes to open each."""
    if (path / "zarr.json").is_file():
        node = json.loads((path / "zarr.json").read_bytes())
        attributes = node.get("attributes", {})
        return node["node_type"] == "array" or "multiscales" in attributes.get("ome", attributes)
    described = path / ".zattrs"
    has_levels = described.is_file() and "multiscales" in json.loads(described.read_bytes())
    return has_levels or (path / ".zarray").is_file()


def _list(path: Path, images: Sequence[Path]) -> str:
    if not images:
        return "it is a Zarr group that holds no image"
    names = [image.relative_to(path).as_posix() for image in images]
    return (
        f"it holds {len(names)} images: {listed(names)}. Give the path of one, such as "
        f"{path.name}/{names[0]}, or set position, from 0 to {len(names) - 1}"
    )


def _attributes(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _multiscale(path: Path | str, group: Any) -> Iterator[Stored]:
    attributes = _attributes(group)
    try:
        multiscale = _Multiscale.model_validate(attributes["multiscales"][0])
    except ValidationError as error:
        raise ValueError(f"its OME-Zarr description is not valid: {explain(error)}") from None
    axes = multiscale.axes
    letters = _axis_letters(axes)
    names = [each.get("label") for each in attributes.get("omero", {}).get("channels", [])]
    for dataset in multiscale.datasets:
        array = group[dataset.path]
        if array.ndim != len(axes):
            raise ValueError(f"it describes {len(axes)} axes, but its array has {array.ndim}")
        scale, shift = np.ones(len(axes)), np.zeros(len(axes))
        given = (*(dataset.transforms or ()), *(multiscale.transforms or ()))
        for step in (step for each in given for step in each.transformations or [each]):
            factors = step.scale or 1.0
            scale, shift = scale * factors, shift * factors + (step.translation or 0.0)
        steps = zip(scale.tolist(), (axis.unit for axis in axes), strict=True)
        calibration = Calibration(
            dict(zip(letters, steps, strict=True)), dict(zip(letters, shift.tolist(), strict=True))
        )
        yield _unpacked(Stored(Named(path, array), letters, calibration, names), array)


def _axis_letters(axes: Sequence[_Axis]) -> str:
    """An axis's type counts before its name. Space by other names is in the order Z, Y, X."""
    by_type: dict[str | None, str] = {"time": "T", "channel": "C"}
    letters = [by_type.get(a.type) or _LETTERS.get(a.name.lower(), UNKNOWN) for a in axes]
    space = [i for i, axis in enumerate(axes) if axis.type == "space"]
    wanted = "ZYX"[-len(space) :]
    if len(space) in (2, 3) and sorted(letters[i] for i in space) != sorted(wanted):
        named = [letters[i] if letters[i] in wanted else None for i in space]
        rest = (letter for letter in wanted if letter not in named)
        for i, letter in zip(space, named, strict=True):
            letters[i] = letter or next(rest)
    return "".join(letters)


def _bare(path: Path | str, array: Any) -> Stored:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    letters = "".join(_LETTERS.get(str(name).lower(), UNKNOWN) for name in names or ())
    if array.ndim == 2 and sorted(letters) != ["X", "Y"]:
        letters = "YX"
    return _unpacked(Stored(Named(path, array), letters or UNKNOWN * array.ndim), array)


def _unpacked(stored: Stored, array: Any) -> Stored:
    """With the fill value, scale and offset that the CF conventions name in the attributes."""
    attributes, fill = array.attrs, _fill(array)
    scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
    if (scale, offset) == (1, 0):
        return replace(stored, nodata=fill)
    dtype = unpacked_dtype(array.dtype, [(scale, offset)])
    data = Mapped(stored.data, partial(physical, scale, offset, fill), dtype)
    return replace(stored, data=data, packing=[(scale, offset)])


def _fill(array: Any) -> float | None:
    attributes = array.attrs
    fill = attributes.get("_FillValue", attributes.get("missing_value"))
    if isinstance(fill, str) and fill.endswith("="):
        # xarray writes a float into Zarr 3 as the Base64 of its eight bytes.
        return float(np.frombuffer(base64.b64decode(fill), "<f8")[0])
    if fill is not None:
        return float(np.ravel(fill)[0])
    if array.metadata.fill_value is None:
        return None
    # Zarr's own fill is what absent chunks hold, and may be an ordinary value, as 0 or white is.
    # But in Zarr 2, xarray keeps the missing value there and nowhere else.
    own = float(array.metadata.fill_value)
    is_xarrays = array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes
    is_packed = "scale_factor" in attributes
    is_meant = (is_xarrays or is_packed) if own else (is_xarrays and is_packed)
    return own if is_meant or own < 0 or own > 2**16 else None
