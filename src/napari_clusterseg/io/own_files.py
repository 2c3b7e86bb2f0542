"""Telling the files and folders that this package wrote from all others.

Each has a record, apart from those of release 0.1.0, which are known by how they are laid out.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from napari_clusterseg.colors import to_hex
from napari_clusterseg.io.atomic import PathLike
from napari_clusterseg.io.formats import LABEL_SUFFIXES, base_name, is_zarr
from napari_clusterseg.io.legend import Legend
from napari_clusterseg.io.record import (
    RECORD_KEY,
    gdal_items,
    group_attributes,
    record_in,
    record_text,
)

CLASSES_NAMESPACE = "napari-clusterseg/classes"
"""The namespace of the OME annotation that lists the classes."""

_BATCH_ENDINGS = ("_labels", "_recolored", "_memberships")
_LEVEL_FILE = re.compile(r"zarr\.json|c(/\d+)*")
_LEFT_BY_FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


def is_result(path: PathLike) -> bool:
    """Whether a file or a Zarr folder holds labels, or a view of a result, from this package.

    No pixel is read, and nothing is raised.
    """
    path = Path(path)
    try:
        if (text := record_text(path)) is not None:
            return not re.search(r'"content": ?"image"', text)  # A damaged record counts too.
        return first_legend(path) is not None or _from_batch(path)
    except Exception:  # Decoders raise anything on a damaged file, which is for `read` to report.
        return False


def is_plain_tiff(path: Path) -> bool:
    """Whether one look shows that this is a TIFF, and neither a result nor a part of a set of
    files. It spares a long folder `is_result` and `image_files`, and raises nothing."""
    if path.suffix.lower() not in (".tif", ".tiff") or not os.path.isfile(path):  # noqa: PTH113
        return False
    from napari_clusterseg.io.tiff_file import may_span_files, open_tiff

    try:
        with open_tiff(path) as tiff:
            page = tiff.pages.first
            may_be_result = record_in(page.tags) is not None or _may_be_first_release(page)
            return not (may_be_result or may_span_files(tiff))
    except Exception:  # As in `is_result`.
        return False


def _may_be_first_release(page: Any) -> bool:
    return bool(page.software == "tifffile.py" and page.is_tiled)


def is_replaceable(folder: Path) -> bool:
    """Whether a folder is empty, or a store of this package's to which nothing was added."""
    found = [each for each in folder.iterdir() if not _LEFT_BY_FILE_MANAGERS.fullmatch(each.name)]
    if not found:
        return True
    try:
        if not _is_own_store(folder):
            return False
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # Another layout.
        return False
    attributes = group_attributes(folder)
    ome = attributes.get("ome", {})
    if set(attributes) - {"ome", RECORD_KEY} or len(ome.get("multiscales", ())) != 1:
        return False
    levels = {dataset["path"] for dataset in ome["multiscales"][0]["datasets"]}
    return all(
        each.name == "zarr.json" or (each.name in levels and _is_bare_level(each)) for each in found
    )


def _is_bare_level(level: Path) -> bool:
    return not group_attributes(level) and all(
        _LEVEL_FILE.fullmatch(each.relative_to(level).as_posix())
        or _LEFT_BY_FILE_MANAGERS.fullmatch(each.name)
        for each in level.rglob("*")
    )


def _is_own_store(path: Path) -> bool:
    attributes = group_attributes(path)
    if RECORD_KEY in attributes:
        return True
    multiscale = attributes.get("ome", {}).get("multiscales", [{}])[0]
    rest = {key: value for key, value in multiscale.items() if key not in ("axes", "datasets")}
    if rest != {"name": "image", "type": "nearest"}:
        return False
    codec = json.loads((path / "0" / "zarr.json").read_bytes())["codecs"][-1]["configuration"]
    return [codec.get(key) for key in ("cname", "clevel", "shuffle")] == ["lz4", 5, "bitshuffle"]


def _from_batch(path: Path) -> bool:
    """Whether this is a file of a 0.1.0 batch that has no legend, such as memberships."""
    name = base_name(path)
    if not (name.endswith(_BATCH_ENDINGS) and path.name.lower().endswith(LABEL_SUFFIXES)):
        return False
    if is_zarr(path):
        return _is_own_store(path)
    if path.suffix.lower() == ".png":
        return path.with_name("classes.csv").is_file()
    from napari_clusterseg.io.tiff_file import open_tiff

    with open_tiff(path) as tiff:
        page = tiff.pages.first
        tile = [min(512, -(-size // 16) * 16) for size in (page.imagelength, page.imagewidth)]
        layout = page.software, page.compression, [page.tilelength, page.tilewidth]
        return layout == ("tifffile.py", 8, tile) and not tiff.is_shaped


def first_legend(path: Path) -> Legend | None:
    """The names and colours of labels that release 0.1.0 saved, or None for any other file."""
    if is_zarr(path):
        return _zarr_legend(path) if _is_own_store(path) else None
    if path.suffix.lower() == ".png":
        return _png_legend(path)
    return _tiff_legend(path) if path.suffix.lower() in (".tif", ".tiff") else None


def _zarr_legend(path: Path) -> Legend | None:
    if (described := group_attributes(path)["ome"].get("image-label")) is None:
        return None
    names = [str(each["name"]) for each in described["properties"]]
    return Legend.of(names, [to_hex(each["rgba"]) for each in described["colors"]])


def _png_legend(path: Path) -> Legend | None:
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as picture:
        if picture.mode != "P" or picture.info != {"transparency": 0} or not picture.palette:
            return None
        table = bytes(picture.palette.palette)
    colors = [to_hex(table[start : start + 3]) for start in range(0, len(table), 3)]
    count = len(set(colors)) - 1
    # All 256 entries are there: black for 0, one for each class, and black for the rest.
    if len(colors) != 256 or {colors[0], colors[-1], *colors[count + 1 :]} != {"#000000"}:
        return None
    return Legend.of([f"Class {label}" for label in range(1, count + 1)], colors[1 : count + 1])


def _tiff_legend(path: Path) -> Legend | None:
    from xml.etree import ElementTree

    from napari_clusterseg.io.tiff_file import open_tiff

    with open_tiff(path) as tiff:
        page = tiff.pages.first
        if not _may_be_first_release(page):
            return None
        if page.is_ome:
            root = ElementTree.fromstring(page.description)
            listed = root.find(f".//{{*}}MapAnnotation[@Namespace='{CLASSES_NAMESPACE}']")
            if listed is None:
                return None
            names = [entry.text or "" for entry in listed.findall(".//{*}M")]
        else:
            items = gdal_items(page.tags, None)
            labels = [int(key[6:]) for key in items if re.fullmatch(r"CLASS_\d{1,4}", key)]
            if not labels:
                return None
            names = [items.get(f"CLASS_{label}", "") for label in range(1, max(labels) + 1)]
        table = page.colormap
    if table is None:
        return Legend(names, {})
    return Legend.of(names, [to_hex(row) for row in (table.T[1 : len(names) + 1] >> 8).tolist()])
