"""PNG: indexed labels, and grey or colour pictures."""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.legend import Legend
from napari_clusterseg.io.record import RECORD_KEY, Record
from napari_clusterseg.io.writers import pyramid
from napari_clusterseg.progress import Tick
from napari_clusterseg.tiling.lazy import compute

# The signature and the IHDR chunk, which must come first.
_HEADER_BYTES = 33
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PALETTE_TYPE = 3


def write(path: Path, image: Image, legend: Legend | None, record: str, tick: Tick) -> None:
    """Save one plane. More than 255 classes don't fit a palette, and become 16-bit grey."""
    order = "YXS" if "S" in image.axes else "YX"
    if sorted(image.axes) != sorted(order):
        raise ValueError(
            f"A PNG holds one grey or colour plane, but the axes are {image.axes}. "
            "Save as .ome.tif or .ome.zarr."
        )
    data = pyramid.planes_last(image.data, image.axes, order)
    if data.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"A PNG can't hold {data.dtype} values. Save as .ome.tif or .ome.zarr.")
    if not isinstance(data, np.ndarray):
        (data,) = compute([data], tick)
    data = np.ascontiguousarray(data)
    if legend is None or data.dtype != np.uint8:
        encoded = bytes(imagecodecs.png_encode(data))
    else:
        encoded = indexed(data, legend.palette(256).tobytes(), zlib.compress)
    path.write_bytes(with_record(encoded, record))


def indexed(labels: Array, palette: bytes, compress: Callable[[bytes], bytes]) -> bytes:
    """A PNG of `(Y, X)` labels below 256, in which 0 is transparent. `palette` has the red, green
    and blue of each label from 0 on, and `compress` makes a zlib stream."""
    height, width = labels.shape
    rows = np.zeros((height, 1 + width), np.uint8)  # Each starts with a 0, for no filter.
    rows[:, 1:] = labels
    chunks = {
        b"IHDR": struct.pack(">II5B", width, height, 8, _PALETTE_TYPE, 0, 0, 0),
        b"PLTE": palette,
        b"tRNS": b"\0",
        b"IDAT": compress(rows.tobytes()),
        b"IEND": b"",
    }
    return _SIGNATURE + b"".join(map(_chunk, chunks, chunks.values()))


def as_view(png: bytes, shape: tuple[int, ...]) -> bytes:
    """An encoded colour picture of this shape, marked so that no batch takes it for an image."""
    return with_record(png, Record(content="view", axes="YXS", shape=shape).text())


def with_record(png: bytes, record: str) -> bytes:
    """An encoded PNG with a text chunk before its pixels, which marks it as this package's."""
    chunk = _chunk(b"tEXt", f"{RECORD_KEY}\0{record}".encode("ascii"))
    return png[:_HEADER_BYTES] + chunk + png[_HEADER_BYTES:]


def _chunk(kind: bytes, content: bytes) -> bytes:
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))
