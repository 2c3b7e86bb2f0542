"""Opening a TIFF with tifffile, whose complaints the reader deals with by itself."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tifffile import TiffFile

GDAL_METADATA_TAG = 42112
NODATA_TAG = 42113
GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, GDAL_METADATA_TAG, 50844)
"""The tags in which GDAL keeps a place on the map, and its own metadata."""
IMAGEJ_AXES = {"T": "frames", "Z": "slices", "C": "channels"}
"""The key of each axis's length in ImageJ's description."""

# Nodata is read here from its tag, and missing planes become an error or a note, never zeros.
_DEALT_WITH = re.compile("GDAL_NODATA|Missing data are zeroed|index out of range|ImageJ series")


@contextmanager
def open_tiff(path: Path, ome_xml: str | None = None) -> Iterator[TiffFile]:
    """The open file. `ome_xml` is the description from a companion file."""
    thread, logger = threading.get_ident(), logging.getLogger("tifffile")

    def is_news(record: logging.LogRecord) -> bool:
        return record.thread != thread or not _DEALT_WITH.search(record.getMessage())

    logger.addFilter(is_news)
    try:
        with TiffFile(path, omexml=ome_xml) as tiff:
            yield tiff
    finally:
        logger.removeFilter(is_news)


def may_span_files(tiff: TiffFile) -> bool:
    """Whether the file is of a dialect in which one image can lie in several files."""
    return bool(tiff.is_ome or tiff.is_micromanager)
