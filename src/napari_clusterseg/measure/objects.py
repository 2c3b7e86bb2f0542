"""Numbering the objects of a mask. Pixels connect through their faces, and never across time."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Integral

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.image.image import Image
from napari_clusterseg.labels.components import connected_components
from napari_clusterseg.measure.contrast import object_contrast
from napari_clusterseg.measure.measured import MeasuredImage
from napari_clusterseg.measure.splitting import split_objects
from napari_clusterseg.progress import Tick, part_of
from napari_clusterseg.tiling import lazy, passes
from napari_clusterseg.tiling.boxes import NO_HALO
from napari_clusterseg.tiling.canonical import CanonicalImage, collapse, expand
from napari_clusterseg.tiling.memory import require

_BYTES_PER_PIXEL = 5
_BYTES_PER_SPLIT_PIXEL = 30


def find_objects(
    measured: MeasuredImage, mask: AnyArray, split: bool, min_size: int | None, tick: Tick
) -> Array:
    """The objects of a boolean mask, as int32 numbers from 1, frame after frame.

    `split` parts those that touch, by their shapes and by the channels that the model uses.
    Objects of under `min_size` pixels are left out. None leaves out specks if `split` is set, and
    otherwise nothing.
    """
    if min_size is not None and not (isinstance(min_size, Integral) and min_size >= 0):
        raise ValueError(f"min_size must be a whole number of pixels, not {min_size!r}.")
    image, channels = measured.image, measured.prepared.extractor.channels
    frame_size = math.prod(expand(mask, image.label_axes).shape[1:])
    need = _BYTES_PER_PIXEL * mask.size + split * _BYTES_PER_SPLIT_PIXEL * frame_size
    require(need, "Finding objects", "Crop the image first.")
    if not isinstance(mask, np.ndarray):
        mask, tick = lazy.compute([mask], part_of(tick, 0, 2))[0], part_of(tick, 1, 2)
    frames = by_frame(image, np.asarray(mask))
    if not split and len(frames) == 1:
        ids = _connected(frames[0], min_size)[0]
        return np.asarray(collapse(ids[None, ..., None], image.label_axes))
    objects = np.empty(mask.shape, np.int32)
    targets = by_frame(image, objects)
    if split:
        canonical = measured.canonical()
        contrast = partial(_frame_contrast, canonical, channels, frames)
        split_objects(frames, contrast, canonical.spacing, min_size, targets, tick)
        return objects
    count = 0
    for done, (frame, target) in enumerate(zip(frames, targets, strict=True), 1):
        ids, found = _connected(frame, min_size)
        np.multiply(ids + count, ids > 0, out=target)
        count += found
        tick(done / len(frames))
    return objects


def by_frame(image: Image, labels: Array) -> Array:
    """A `(T, Z, Y, X)` view of labels that lie on `image`."""
    return np.asarray(expand(labels, image.label_axes))[..., 0]


def _frame_contrast(
    canonical: CanonicalImage, channels: Sequence[int], frames: Array, frame: int
) -> Array | None:
    box = (range(frame, frame + 1), *canonical.held[1:])
    work = partial(object_contrast, frames[frame], channels)
    return passes.visit(canonical, [box], NO_HALO, work)[0]


def _connected(mask: Array, min_size: int | None) -> tuple[Array, int]:
    ids, count = connected_components(mask)
    if not min_size or min_size == 1:
        return ids.view(np.int32), count
    kept = np.bincount(ids[mask], minlength=1) >= min_size
    return (np.cumsum(kept, dtype=np.int32) * kept)[ids], int(kept.sum())
