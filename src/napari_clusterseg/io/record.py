"""The record: the JSON document inside every file that this package writes.

docs/result-format.md describes it. This module knows where each format keeps it, and checks the
part that describes the file. The part from which work goes on is checked where it is used.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from napari_clusterseg.colors import COLOR_PATTERN
from napari_clusterseg.image.axes import check_axes
from napari_clusterseg.io.formats import is_zarr
from napari_clusterseg.settings import explain

VERSION = 1

RECORD_KEY = "napari-clusterseg"
"""The Zarr attribute, the keyword of a PNG's text, and GDAL's metadata domain."""

RECORD_TAG = 65321
"""The private tag of an OME-TIFF's first page."""

_ENTITIES = {"lt": "<", "gt": ">", "quot": '"', "amp": "&"}

Color = Annotated[str, Field(pattern=COLOR_PATTERN)]
# No drive, root or network share: a record never leads away from the disk that it lies on.
_RELATIVE = r"^[^/\\:\x00]+(/[^/\\:\x00]+)*$"


class Record(BaseModel):
    """What a saved file says about itself.

    Attributes:
        content: "labels"; "view" for anything else made from a result, such as memberships or a
            chart; or "image" for an ordinary image, which is no result.
        axes: The axes of the array that was saved, which a format may have put in another order.
        shape: Its shape.
        spacing: Its pixel size along each spatial axis, in `unit`.
        names: The name of each class, from label 1 on. Labels that are no classes have none.
        colors: The colour of each label that has one.
        sources: The files of the image that was labelled, as paths from this file's folder.
        work: What `load_result` needs to go on: the model, the strokes and the painting.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    format: Literal["napari-clusterseg result"] = "napari-clusterseg result"
    version: Literal[1] = 1
    content: Literal["labels", "view", "image"]
    axes: str = Field(max_length=5)
    shape: tuple[Annotated[int, Field(ge=1, lt=2**48)], ...]
    spacing: tuple[PositiveFloat, ...] | None = None
    unit: str | None = None
    names: tuple[str, ...] = ()
    colors: dict[Annotated[int, Field(ge=1, lt=2**32)], Color] = {}
    sources: tuple[Annotated[str, Field(pattern=_RELATIVE, max_length=4096)], ...] = ()
    work: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_axes(self.axes, self.shape)
        if self.spacing and len(self.spacing) != sum(axis in "ZYX" for axis in self.axes):
            raise ValueError("spacing needs one number for each spatial axis")
        return self

    @staticmethod
    def relative(files: Iterable[Path], folder: Path) -> tuple[str, ...]:
        """The `sources` for a record in `folder`. Whole paths would show the user's own folders."""
        names = []
        for file in files:
            with suppress(ValueError):  # On Windows, no path leads to another drive.
                names.append(Path(os.path.relpath(file, folder)).as_posix())
        return tuple(name for name in names if re.fullmatch(_RELATIVE, name) and name.isprintable())

    def text(self) -> str:
        """The document in printable ASCII, which every format can hold."""
        return json.dumps(self.model_dump(), separators=(",", ":"))


def read_record(path: Path) -> Record | None:
    """The file's record, or None if it has none. A damaged or newer one is a `ValueError`."""
    if (text := record_text(path)) is None:
        return None
    try:
        content = json.loads(text)
        version = content.get("version") if isinstance(content, dict) else None
        if not (isinstance(version, int) and version > VERSION):
            return Record.model_validate(content)
    except (ValueError, RecursionError) as error:
        reason = explain(error)
        raise ValueError(f"its record is damaged or edited: {reason}") from None
    raise ValueError(
        f"it has format version {version}, from a newer napari-clusterseg. This one reads "
        f"version {VERSION}: upgrade it"
    )


def record_text(path: Path) -> str | None:
    """The record as it is stored, unchecked. No pixel is read."""
    found: object = None
    if is_zarr(path):
        attributes = group_attributes(path)
        found = json.dumps(attributes[RECORD_KEY]) if RECORD_KEY in attributes else None
    elif path.suffix.lower() == ".png":
        from PIL.PngImagePlugin import PngImageFile

        with PngImageFile(path) as picture:
            found = picture.info.get(RECORD_KEY)
    elif path.suffix.lower() in (".tif", ".tiff"):
        from napari_clusterseg.io.tiff_file import open_tiff

        with open_tiff(path) as tiff:
            found = record_in(tiff.pages.first.tags)
    return None if found is None else str(found)


def record_in(tags: Any) -> str | None:
    """`record_text`, from the tags of a TIFF's first page."""
    found = tags.valueof(RECORD_TAG) or gdal_items(tags, RECORD_KEY).get("RECORD")
    return None if found is None else str(found)


def group_attributes(path: Path) -> dict[str, Any]:
    """The attributes of a Zarr 3 group, without loading zarr. Other stores have none."""
    if not (path / "zarr.json").is_file():
        return {}
    return dict(json.loads((path / "zarr.json").read_bytes()).get("attributes", {}))


def gdal_items(tags: Any, domain: str | None) -> dict[str, str]:
    """The items of one of GDAL's metadata domains, from a TIFF page's tags."""
    from xml.etree import ElementTree

    from napari_clusterseg.io.tiff_file import GDAL_METADATA_TAG

    items = ElementTree.fromstring(tags.valueof(GDAL_METADATA_TAG) or "<none/>")
    # GDAL escapes a value once by itself, and once more with the whole document.
    return {
        item.get("name", ""): re.sub(
            "&(lt|gt|quot|amp);", lambda m: _ENTITIES[m[1]], item.text or ""
        )
        for item in items
        if item.get("domain") == domain
    }
