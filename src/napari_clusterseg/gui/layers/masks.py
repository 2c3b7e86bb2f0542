"""A layer or a file as a mask, or as numbered regions, on an image's own pixel grid.

A georeferenced mask, or one in a file, is aligned by `io.masks`, as it is in Python and in the
command. Any other is aligned by where its layer lies in the viewer.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from napari import layers

from napari_clusterseg.arrays import AnyArray, Array, as_dask
from napari_clusterseg.gui.layers.checksum import layer_checksum
from napari_clusterseg.gui.layers.drawing import Outline, draw, fill_outlines, look_up, resized
from napari_clusterseg.gui.layers.map_frame import is_where_opened
from napari_clusterseg.gui.layers.origin import description_of
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.image.image import Image
from napari_clusterseg.io import masks
from napari_clusterseg.io.loading import load
from napari_clusterseg.io.regions import read_regions, regions_on
from napari_clusterseg.io.remote import Location
from napari_clusterseg.io.windows import Windowed

VECTOR_KEY = "clusterseg_vector_file"
"""Where the `metadata` of a Shapes or Points layer holds its `VectorFile`."""

_EXTRA_AXES = "abcdefgh"
_ELLIPSE_VERTICES = 96


class VectorFile(NamedTuple):
    """The file and its layer that shapes came from, and their checksum as they were opened."""

    path: Location
    layer: str | None = None
    checksum: int = 0


@dataclass(frozen=True, eq=False)
class Mask:
    """The `levels` of a Labels or an Image layer, the `outlines` of shapes, or a file.

    Attributes:
        id: The layer's identity, or None for a file.
        path: The file itself, or the vector file of shapes that nobody has edited.
        layer: Which of that file's layers.
        original: What the file of a Labels or an Image layer says of its nodata and its place.
        is_on_map: Whether that place holds, because the user hasn't moved the layer.
        numbered: Whether it keeps the labels' values, and numbers the shapes from 1.
        values: The values that are inside, if not all but 0.
    """

    id: Hashable
    checksum: int
    name: str
    transform: LayerTransform | None = None
    levels: tuple[AnyArray, ...] = ()
    outlines: tuple[Array, ...] = ()
    path: Location | None = None
    layer: str | None = None
    original: Image | None = None
    is_on_map: bool = False
    numbered: bool = False
    values: tuple[float, ...] | None = None
    invert: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that it was read from."""
        own = self.original.sources if self.original else ()
        return (self.path,) if isinstance(self.path, Path) else own

    def follows_viewer(self, image: Image) -> bool:
        """Whether it is aligned with `image` by its place in the viewer, and not by `io.masks`."""
        return self.transform is not None and not (self.is_on_map and image.grid)

    def on(self, image: Image, transform: LayerTransform, shown_axes: str) -> AnyArray:
        """The mask for `image`, whose layer has `transform` along `shown_axes`."""
        if not self.follows_viewer(image):
            return self._aligned_by_io(image)
        assert self.transform is not None
        # napari lines layers up by their last axes, and so does this.
        own_axes = (_EXTRA_AXES + shown_axes)[-len(self.transform.units) :]
        axes = "".join(axis for axis in image.label_axes if axis in own_axes)
        shape = tuple(image.label_shape[image.label_axes.index(axis)] for axis in axes)
        target = transform.take(shown_axes, axes)
        to_mask = np.linalg.solve(
            self.transform.take(own_axes, axes).matrix(target.units), target.matrix()
        )
        if self.outlines:
            to_image = np.linalg.inv(to_mask)
            outlines = [self._moved(each, own_axes, axes, to_image) for each in self.outlines]
            dtype = np.min_scalar_type(len(outlines)) if self.numbered else np.dtype(bool)
            mask = draw(partial(fill_outlines, outlines, dtype), shape, dtype, image.is_lazy)
            mask = ~mask if self.invert else mask
        else:
            levels = [self._chosen(level) for level in self.levels]
            if others := tuple(i for i, axis in enumerate(own_axes) if axis not in axes):
                levels = [(np.min if self.invert else np.max)(each, others) for each in levels]
            is_unplaced = not self.transform.matrix()[:-1, -1].any()
            if image.grid and is_unplaced and self.levels[0].shape[-2:] == image.grid.shape:
                # A plain array of the image's shape is meant for it, and not for the map's origin.
                to_mask[-3:-1] = np.eye(len(to_mask))[-3:-1]
            mask = self._resampled(levels, to_mask, shape, image.is_lazy)
        spread = mask[tuple(slice(None) if axis in axes else None for axis in image.label_axes)]
        return mask if shape == image.label_shape else np.broadcast_to(spread, image.label_shape)

    def _aligned_by_io(self, image: Image) -> AnyArray:
        if self.path is not None and self.numbered:
            return read_regions(self.path, image, layer=self.layer).labels
        if self.path is not None:
            return masks.Mask(self.path, self.values, self.invert, layer=self.layer).on(image)
        raster = self._raster(self.levels[0])
        if self.numbered:
            return regions_on(raster, image).labels
        return masks.Mask(raster, self.values, self.invert).on(image)

    def _raster(self, level: AnyArray) -> Image:
        """A level with the nodata, the mask and the place of its file."""
        original = self.original
        if original is None or tuple(original.data.shape) != tuple(level.shape):
            flat = level if level.ndim <= 4 else level.reshape((-1, level.shape[-1]))
            place = original.georeference if original and level is self.levels[0] else None
            nodata = original.nodata if original else None
            return Image(flat, "TZYX"[-flat.ndim :], nodata=nodata, georeference=place)
        mask = load(original, True).mask if isinstance(original.mask, Windowed) else original.mask
        # The layer may hold the numbers that the file stores, so their scaling is left aside.
        return replace(original, data=level, mask=mask, packing=None)

    def _chosen(self, level: AnyArray) -> AnyArray:
        """A level's labels, or its flags, on its own grid."""
        raster = self._raster(level)
        if raster.channel_axis is not None:
            raster = Image(level, "TZYX"[-level.ndim :], nodata=raster.nodata)
        if self.numbered:
            return regions_on(raster, None).labels.reshape(level.shape)
        return masks.Mask(raster, self.values, self.invert).on(raster).reshape(level.shape)

    def _moved(self, vertices: Array, own_axes: str, axes: str, to_image: Array) -> Outline:
        """A shape in the image's pixels, with the two axes of the view that it was drawn in."""
        spans = np.ptp(vertices, axis=0)
        drawn = [own_axes[i] for i in sorted(np.argsort(spans, kind="stable")[-2:])]
        if not set(drawn) <= set(axes):
            raise ValueError(
                f"A shape of {self.name!r} was drawn across the channels. Draw it in a view of "
                "two of the image's other axes."
            )
        kept = vertices[:, [own_axes.index(axis) for axis in axes]]
        first, second = sorted(axes.index(axis) for axis in drawn)
        return kept @ to_image[:-1, :-1].T + to_image[:-1, -1], (first, second)

    def _resampled(
        self, levels: list[AnyArray], to_mask: Array, shape: tuple[int, ...], lazy: bool
    ) -> AnyArray:
        finest = levels[0]
        if np.allclose(to_mask, np.eye(len(to_mask)), atol=1e-6):
            if np.less(finest.shape, shape).any():
                raise ValueError(
                    f"The mask {self.name!r} has the shape {finest.shape}, which doesn't cover "
                    f"the image's {shape}. Choose a mask that was drawn on this image."
                )
            return finest[tuple(map(slice, shape))]
        if isinstance(finest, np.ndarray):
            return draw(partial(look_up, finest, to_mask, self.invert), shape, finest.dtype, lazy)
        factors = np.divide(finest.shape, shape)
        if not np.allclose(to_mask[:-1], np.c_[np.diag(factors), (factors - 1) / 2], atol=1e-6):
            raise ValueError(
                f"The mask {self.name!r} is not in memory, so it must lie exactly on the image. "
                "Give it the image's scale and position."
            )
        return resized(next((each for each in levels if each.shape == shape), finest), shape)


def mask_of(
    layer: layers.Layer | Path | str,
    numbered: bool = False,
    values: Sequence[float] | None = None,
    invert: bool = False,
) -> Mask:
    """A copy of what `layer` covers now, which later painting leaves alone."""
    chosen = tuple(values) if values else None
    if isinstance(layer, Path | str):
        path = Path(layer).expanduser().absolute()
        return Mask(None, 0, path.name, path=path, numbered=numbered, values=chosen, invert=invert)
    if not isinstance(layer, layers.Labels | layers.Image | layers.Shapes) or getattr(
        layer, "rgb", False
    ):
        raise ValueError(f"A mask is a Labels, a grey Image or a Shapes layer, but not {layer!r}.")
    identity = layer.unique_id, layer_checksum(layer), layer.name, LayerTransform.of(layer)
    mask = Mask(*identity, numbered=numbered, invert=invert)
    if isinstance(layer, layers.Shapes):
        return _with_shapes(mask, layer)
    given = layer.data if layer.multiscale else [layer.data]
    levels = tuple(each.copy() if isinstance(each, np.ndarray) else as_dask(each) for each in given)
    original = description_of(layer)
    is_on_map = bool(original and original.grid) and is_where_opened(layer)
    return replace(mask, levels=levels, values=chosen, original=original, is_on_map=is_on_map)


def _with_shapes(mask: Mask, layer: layers.Shapes) -> Mask:
    outlines = tuple(
        _ellipse(vertices) if kind == "ellipse" else np.array(vertices, float)
        for vertices, kind in zip(layer.data, layer.shape_type, strict=True)
        if kind in ("rectangle", "ellipse", "polygon")
    )
    if not outlines:
        raise ValueError(
            f"The mask {layer.name!r} encloses nothing. Draw a rectangle, an ellipse or a polygon."
        )
    file = layer.metadata.get(VECTOR_KEY)
    if isinstance(file, VectorFile) and file.checksum == mask.checksum and is_where_opened(layer):
        mask = replace(mask, path=file.path, layer=file.layer, is_on_map=True)
    return replace(mask, outlines=outlines)


def _ellipse(corners: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    radii = (corners[[1, 3]] - corners[0]) / 2
    return np.asarray(corners.mean(axis=0) + np.c_[np.cos(angles), np.sin(angles)] @ radii)
