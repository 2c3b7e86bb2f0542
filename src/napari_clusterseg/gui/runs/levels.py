"""A result at each resolution that the viewer shows, cut so that a new view costs little."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from napari_clusterseg.arrays import as_dask
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.image.image import Image
from napari_clusterseg.pipeline.segmentation import Segmentation
from napari_clusterseg.progress import Progress

_SMALL_PIXELS = 2048**2
"""Coarse levels up to this size are labelled at once, or up to a quarter of it after strokes."""

_SMALL_BYTES = 2**27
_TILE_SIDE = 768
# Past this, finding a view's tasks in the graph takes longer than smaller tiles save.
_MOST_TILES = 2048


def results_by_level(
    placed: PlacedImage, result: Segmentation, progress: Progress | None
) -> list[Segmentation]:
    """The result, then its classes on each coarser level, labelled from that level's pixels."""
    results = []
    most = _SMALL_PIXELS // 4 if result.model.refinement else _SMALL_PIXELS
    for level in placed.levels:
        is_finest = level is placed.image
        image = _loaded(level) if not is_finest and _is_small(level, most) else _tiled(level)
        if is_finest and image is level:
            results.append(result)
        else:
            model = placed.model_for(level, result.model)
            own = Segmentation.of(image, model, progress, check_range=False, strict=False)
            if is_finest and (result.examples or result.painting):
                own = own.with_model(model, result.examples).with_painting(result.painting)
            results.append(own)
    return results


def _is_small(image: Image, most_pixels: int) -> bool:
    size = math.prod(image.data.shape) * image.data.dtype.itemsize
    return math.prod(image.label_shape) <= most_pixels and size <= _SMALL_BYTES


def _loaded(image: Image) -> Image:
    """In memory, so that the overviews are labelled now and not on the GUI thread."""
    mask = None if image.mask is None else np.asarray(image.mask)
    return replace(image, data=np.asanyarray(image.data), mask=mask)


def _tiled(image: Image) -> Image:
    """With chunks no wider than a view, since a chunk is labelled whole or not at all."""
    if isinstance(image.data, np.ndarray):
        return image
    data = as_dask(image.data)
    parts = {
        index: tuple(part for size in data.chunks[index] for part in _split(size))
        for index in map(image.axes.index, "YX")
    }
    counts = [len(parts.get(index, sizes)) for index, sizes in enumerate(data.chunks)]
    if not data.npartitions < math.prod(counts) <= _MOST_TILES:
        return image
    return replace(image, data=data.rechunk(parts))


def _split(size: int) -> list[int]:
    count = math.ceil(size / _TILE_SIDE)
    return [(size + index) // count for index in range(count)]
