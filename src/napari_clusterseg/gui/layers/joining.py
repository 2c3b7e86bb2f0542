"""Several layers as the channels of one image, joined as `io.bands` joins files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.layers.layer_input import Snapshot
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.pixel_map import MapGrid, PixelMap
from napari_clusterseg.io.alignment import moved
from napari_clusterseg.io.bands import join
from napari_clusterseg.io.loading import load


class Joined(NamedTuple):
    """The image, the data of its coarser levels, and where its labels lie in the viewer."""

    image: Image
    coarser: list[AnyArray]
    transform: LayerTransform


def joined(layers: Sequence[Snapshot], images: Sequence[Image]) -> Joined:
    """The layers as the channels of one image. `images` holds the description of each."""
    own_axes = [x.viewer_axes(i.axes) for x, i in zip(layers, images, strict=True)]
    if any(set(axes[-2:]) - set(i.label_axes) for axes, i in zip(own_axes, images, strict=True)):
        raise ValueError(
            "A layer that has its channels last can't be joined with others. Open its file with "
            "the ClusterSeg reader."
        )
    is_on_map = all(layer.grid for layer in layers)
    place = next((image.georeference for image in images if image.georeference), None)
    if not is_on_map:  # They lie on each other, whatever their files say.
        images = [replace(image, georeference=None) for image in images]
    names = [
        # Channels that were split from one file have the file's names for them.
        image.channel_names[0]
        if image.channel_names and image.n_channels == 1 and image.sources == images[0].sources
        else layer.name
        for layer, image in zip(layers, images, strict=True)
    ]
    lazy = any(image.is_lazy for image in images)
    image = load(join(images, names, is_meant=True), lazy)
    if not is_on_map or image.grid is None:
        depth = min(len(layer.levels) for layer in layers)
        levels = [
            [_at_level(own, layer.levels[n]) for layer, own in zip(layers, images, strict=True)]
            for n in range(1, depth)
        ]
        coarser = [load(join(level, names), lazy).data for level in levels]
        transform = layers[0].transform.take(own_axes[0], image.label_axes)
        return Joined(replace(image, georeference=place), coarser, transform)
    main = min(range(len(layers)), key=lambda i: _misfit(images[i], image))
    coarser = []
    for data in layers[main].levels[1:]:
        level = _at_level(images[main], data)
        factor = round(images[main].label_shape[-1] / level.label_shape[-1])
        rows, columns = (range(0, size, factor) for size in image.grid.shape)
        grid = MapGrid(image.grid.place.crop(rows, columns), (len(rows), len(columns)))
        parts = [moved(_level_for(*each, grid), grid) for each in zip(layers, images, strict=True)]
        coarser.append(load(join(parts, names), lazy).data)
    transform = layers[main].transform.take(own_axes[main], image.label_axes)
    return Joined(image, coarser, transform.shifted(_offset(images[main], image)))


def _offset(own: Image, image: Image) -> list[float]:
    """Where the image's first pixel lies among those of a layer, along each of its label axes."""
    assert own.grid is not None
    assert image.grid is not None
    at = dict(zip("YX", PixelMap(own.grid, image.grid).positions(0, 0), strict=True))
    return [float(np.round(at.get(axis, 0))) for axis in image.label_axes]


def _misfit(own: Image, image: Image) -> float:
    """How far a layer's grid is from the joined image's, in pixels. It is 0 if they coincide."""
    assert own.grid is not None
    assert image.grid is not None
    way = PixelMap(own.grid, image.grid)
    reached = np.array(way.positions([0, 100, 0], [0, 0, 100]))
    expected = np.round(reached[:, :1]) + np.array([[0, 100, 0], [0, 0, 100]])
    return float(np.abs(reached - expected).max())


def _at_level(image: Image, data: AnyArray) -> Image:
    """A layer's image with the data of one of its levels, and no mask."""
    level, place = replace(image, data=data, mask=None, nodata=None), image.georeference
    if place is None:
        return level
    down, across = (image.data.shape[i] / data.shape[i] for i in map(image.axes.index, "YX"))
    return replace(level, georeference=place.coarsened(down, across))


def _level_for(layer: Snapshot, image: Image, grid: MapGrid) -> Image:
    """The coarsest of a layer's levels that is about as fine as `grid`."""
    wanted = grid.place.steps(grid.shape)["X"][0] * 1.1
    levels = [_at_level(image, data) for data in layer.levels]
    fine = [x for x in levels if x.grid and x.grid.place.steps(x.grid.shape)["X"][0] <= wanted]
    return fine[-1] if fine else levels[0]
