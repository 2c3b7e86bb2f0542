"""PNG: indexed labels, and grey or colour pictures."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from napari_clusterseg.image.image import Image
from napari_clusterseg.io.legend import Legend
from napari_clusterseg.io.record import RECORD_KEY, Record
from napari_clusterseg.io.writers import pyramid
from napari_clusterseg.progress import Tick
from napari_clusterseg.tiling.lazy import compute

# The signature and the IHDR chunk, which must come first.
_HEADER_BYTES = 33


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
        picture, buffer = PIL.Image.fromarray(data), io.BytesIO()
        picture.putpalette(legend.palette(256).tobytes())
        picture.save(buffer, "PNG", transparency=0)
        encoded = buffer.getvalue()
    path.write_bytes(with_record(encoded, record))


def as_view(png: bytes, shape: tuple[int, ...]) -> bytes:
    """An encoded colour picture of this shape, marked so that no batch takes it for an image."""
    return with_record(png, Record(content="view", axes="YXS", shape=shape).text())


def with_record(png: bytes, record: str) -> bytes:
    """An encoded PNG with a text chunk before its pixels, which marks it as this package's."""
    body = f"tEXt{RECORD_KEY}\0{record}".encode("ascii")
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return png[:_HEADER_BYTES] + chunk + png[_HEADER_BYTES:]
