"""The layout of a cloud-optimised GeoTIFF: all directories first, then the coarsest tiles first.

A reader then finds everything about the file in its first bytes, and a coarse view right after.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import TiffFile, TiffWriter

from napari_clusterseg.io.writers.tiff_pages import Pages


class Directory(NamedTuple):
    """One level of the image or of its mask, and tifffile's options for it."""

    pages: Pages
    level: int
    options: dict[str, Any]


def write_cog(path: Path, directories: Sequence[Directory]) -> None:
    """Write these directories in their order, and each of their tiles once."""
    with TiffWriter(path, bigtiff=directories[0].pages.needs_bigtiff, ome=False) as tiff:
        for pages, level, options in directories:
            pages.write(tiff, level, empty=True, **options)
    places = {}
    with path.open("ab") as file:
        for index in sorted(range(len(directories)), key=lambda i: -directories[i].level):
            pages, level, options = directories[index]
            tiles = pages.tiles(level, as_bits=options.get("dtype") is bool)
            start, sizes = file.tell(), [file.write(tile) for tile in tiles]
            places[index] = (start + np.cumsum([0, *sizes[:-1]])).tolist(), sizes
    with TiffFile(path, mode="r+") as written:
        for index, (offsets, sizes) in places.items():
            tags = written.pages[index].aspage().tags
            tags["TileOffsets"].overwrite(offsets)
            tags["TileByteCounts"].overwrite(sizes)
