"""The two small pictures of an image in the report: the image itself, and its labels."""

import base64
from collections.abc import Sequence

import imagecodecs
import numpy as np
from isal import isal_zlib

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import to_rgb
from napari_clusterseg.io.writers.png import indexed
from napari_clusterseg.measure.overview import Overview
from napari_clusterseg.measure.picture import display_picture

_PALETTE_SIZE = 256


def thumbnails(
    overview: Overview, channels: Sequence[int], is_color: bool, colors: Sequence[str], side: int
) -> tuple[str, str]:
    """The `data:` addresses of a JPEG of one plane, and of a PNG of its labels to lay over it."""
    step = -(-max(overview.labels.shape[1:]) // side)
    labels = overview.labels[:, ::step, ::step]
    plane = _fullest(labels)
    values, labels = overview.values[plane, ::step, ::step], labels[plane]
    picture = display_picture(values, labels > 0, channels, is_color)
    return (
        _address("jpeg", bytes(imagecodecs.jpeg8_encode(picture, level=70))),
        _address("png", _colored(labels, colors)),
    )


def _fullest(labels: Array) -> int:
    """The middle one of the planes that have nearly the most labelled pixels."""
    counts = np.count_nonzero(labels, axis=(1, 2)) if len(labels) > 1 else np.ones(1)
    full = np.flatnonzero(counts >= 0.8 * counts.max())
    return int(full[len(full) // 2])


def _colored(labels: Array, colors: Sequence[str]) -> bytes:
    if len(colors) < _PALETTE_SIZE:
        return indexed(labels, bytes(3) + b"".join(map(to_rgb, colors)), isal_zlib.compress)
    table = bytes(4) + b"".join(to_rgb(color) + b"\xff" for color in colors)
    return bytes(imagecodecs.png_encode(np.frombuffer(table, np.uint8).reshape(-1, 4)[labels]))


def _address(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
