"""The images in a TIFF file, and the files that an image lies in."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from napari_clusterseg.io.formats import COMPANION_SUFFIX
from napari_clusterseg.io.positions import is_preview
from napari_clusterseg.io.readers.tiff_metadata import Metadata, read_metadata
from napari_clusterseg.io.stored import check_size
from napari_clusterseg.io.tiff_file import IMAGEJ_AXES, open_tiff

TRUNCATED = "it is truncated: it ends before its pixels do"

_MOST_PLANES = 10**7
# In these dialects, all that follows the first series is a thumbnail, a label or an overview.
_SLIDE_KINDS = ("svs", "qpi", "ndpi", "bif", "philips", "avs", "lsm")


@dataclass(frozen=True)
class TiffImage:
    """One of tifffile's series with its metadata, and the files beside it that describe it."""

    series: Any
    metadata: Metadata
    companions: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def files(self) -> list[Path]:
        """The files that hold its pixels, in the order of the planes, and its companions."""
        series = self.series
        pages = series if series.is_multifile else [series.keyframe]
        names = dict.fromkeys(page.parent.filehandle.path for page in pages if page is not None)
        return [*map(Path, names), *self.companions]

    def agrees_with(self, other: "TiffImage") -> bool:
        """Whether the two can be frames of one image."""
        own, others = ((s.shape, s.dtype, s.axes) for s in (self.series, other.series))
        return own == others and self.metadata == other.metadata


@contextmanager
def open_images(path: Path) -> Iterator[tuple[TiffFile, list[TiffImage]]]:
    """The open file and its images, less previews and masks. `path` may be a companion file."""
    with _open_described(path) as (tiff, companions):
        elements = _ome_images(tiff)
        if not tiff.series:
            raise ValueError("it is truncated or empty")
        every = tiff.series[:1] if tiff.series[0].kind in _SLIDE_KINDS else tiff.series
        if len(elements) != len(every):
            named = {element.get("Name"): element for element in elements}
            elements = [named.get(series.name) for series in every]
        pairs = list(zip(every, elements, strict=True))
        images = []
        for series, element in [pair for pair in pairs if not _is_extra(pair[0])] or pairs[:1]:
            recorded, notes = _as_recorded(tiff, series)
            metadata = read_metadata(tiff, series, element)
            images.append(TiffImage(recorded, metadata, companions, notes))
        # Each file of a set may describe all the set's images, and hold only its own.
        if len(images) > 1:
            real = path.resolve()
            images = [i for i in images if real in i.files[: -len(companions) or None]] or images
        yield tiff, images


@contextmanager
def _open_described(path: Path) -> Iterator[tuple[TiffFile, tuple[Path, ...]]]:
    """A file of pixels, with the OME-XML that another file may hold for it."""
    holder = path
    if not path.name.lower().endswith(COMPANION_SUFFIX):
        with open_tiff(path) as tiff:
            xml = tiff.ome_metadata or ""
            pointer = _parse(xml).find("{*}BinaryOnly") if "BinaryOnly" in xml else None
            if pointer is None:
                yield tiff, ()
                return
        holder = path.with_name(Path(pointer.get("MetadataFile", "")).name)
        if not holder.is_file():
            raise ValueError(f"it is one part of an image, and {holder.name} is not beside it")
    if holder.suffix.lower() != ".ome":
        with open_tiff(holder) as tiff:
            yield tiff, ()
        return
    root = _parse(holder.read_bytes())
    members = (path.parent / each.get("FileName", "") for each in root.iterfind(".//{*}UUID"))
    if (first := next(filter(Path.is_file, members), None)) is None:
        raise ValueError(f"none of the files that {holder.name} names is beside it")
    # tifffile would take the companion's own UUID for that of the file that it opens.
    root.attrib.pop("UUID", None)
    with open_tiff(first, ElementTree.tostring(root, "unicode")) as tiff:
        yield tiff, (holder.resolve(),)


def _parse(xml: str | bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise ValueError(f"its OME-XML is damaged ({error})") from None


def _ome_images(tiff: TiffFile) -> list[Any]:
    """The Image elements that have pixels. tifffile makes a list of all the declared planes."""
    try:
        root = _parse(tiff.ome_metadata or "<none/>")
    except ValueError:
        return []  # tifffile then reads it as an ImageJ or a plain TIFF.
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        if (planes := math.prod(int(pixels.get(f"Size{a}", 1)) for a in "TCZ")) > _MOST_PLANES:
            raise ValueError(f"it declares {planes:,} planes, and the limit is {_MOST_PLANES:,}")
    return [each for each in root.iterfind("{*}Image") if each.find(".//{*}TiffData") is not None]


def _is_extra(series: Any) -> bool:
    page = series.keyframe
    return bool(page.is_mask or page.is_reduced or is_preview(series.name))


def _as_recorded(tiff: TiffFile, series: Any) -> tuple[Any, tuple[str, ...]]:
    """The series, or the whole frames of an acquisition that stopped early, with a note."""
    check_size(series.shape)
    page, shape, axes = series.keyframe, series.shape, series.axes
    if series.kind == "generic" and tiff.is_imagej and not tiff.is_geotiff:
        # tifffile found too few planes for ImageJ's description, and fell back to bare pages.
        declared = tiff.imagej_metadata or {}
        sizes = {axis: n for axis, word in IMAGEJ_AXES.items() if (n := declared.get(word, 1)) > 1}
        shape, axes = (*sizes.values(), *page.shape), "".join(sizes) + page.axes
    elif series.kind not in ("ome", "imagej", "mmstack", "ndtiff") or series.is_truncated:
        return series, ()
    outer = shape[: len(shape) - len(page.shape)]
    if (len(series) == math.prod(outer) and plain_offset(series)) or is_cut(tiff):
        return series, ()
    if math.prod(outer) > _MOST_PLANES:
        raise ValueError(f"it declares more than {_MOST_PLANES:,} planes, which is the limit")
    pages: Any = np.full(math.prod(outer), None, object)
    for i, each in zip(range(len(pages)), series, strict=False):
        pages[i] = each
    pages = pages.reshape(outer)
    present = np.not_equal(pages, np.array(None))
    letter = next((letter for letter in "TZ" if letter in axes[: len(outer)]), None)
    if present.all() or letter is None:
        return series, ()
    axis = axes.index(letter)
    by_step = np.moveaxis(present, axis, 0).reshape(outer[axis], -1)
    done = int(np.argmin(by_step.all(axis=1)))
    if not done or by_step[done + 1 :].any():
        return series, ()
    kept = pages.take(range(done), axis)
    part = TiffPageSeries(
        list(kept.ravel()),
        (*kept.shape, *page.shape),
        series.dtype,
        axes,
        kind="imagej" if series.kind == "generic" else series.kind,
        multifile=series.is_multifile,
    )
    note = (
        f"{tiff.filename} declares {outer[axis]} {IMAGEJ_AXES[letter]}, but only the first {done} "
        "are there, as when an acquisition is stopped. Those were read."
    )
    return part, (note,)


def check_whole(tiff: TiffFile, images: Sequence[TiffImage]) -> None:
    """Refuse images that lack pixels. tifffile would read fewer planes, or fill in zeros."""
    for series in (image.series for image in images):
        kind, first = series.kind, series.keyframe
        # GDAL copies a description that no longer fits, so in a GeoTIFF that is no sign of damage.
        fell_back = kind == "generic" and tiff.is_imagej and not tiff.is_geotiff
        if fell_back or (kind in ("generic", "uniform", "shaped") and is_cut(tiff)):
            raise ValueError("it is truncated or damaged: some of its planes are missing")
        if (offset := plain_offset(series)) is not None:
            ends = [(first.parent, offset + math.prod(series.shape) * series.dtype.itemsize)]
        elif any(page is None for page in series) or len(series) * first.size < series.size:
            raise ValueError("some of its planes are missing, or lie in files that aren't there")
        elif len(first.dataoffsets) < math.prod(first.chunked):
            raise ValueError(f"it declares the shape {first.shape}, but holds only a part of that")
        else:
            ends = [(page.parent, _end(page)) for page in series]
        if any(end > parent.filehandle.size for parent, end in ends):
            raise ValueError(TRUNCATED)


def plain_offset(series: Any) -> int | None:
    """Where the pixels start, if they lie in one file as they would in memory."""
    has_all = series.is_truncated or len(series) * series.keyframe.size >= series.size
    offset: int | None = series.dataoffset if has_all and not series.is_multifile else None
    return offset


def is_cut(tiff: TiffFile) -> bool:
    """Whether the last page that could be read points to a further one."""
    position = tiff.pages.next_page_offset
    if position is None:
        return False
    tiff.filehandle.seek(position)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _end(page: Any) -> int:
    return int(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0))
