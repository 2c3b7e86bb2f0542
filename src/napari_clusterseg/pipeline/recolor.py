"""An image with each pixel replaced by its class's centre."""

from functools import partial

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.kernels.loading import paint
from napari_clusterseg.pixels import passes
from napari_clusterseg.pixels.boxes import Box, Cut
from napari_clusterseg.pixels.canvas import Canvas
from napari_clusterseg.pixels.image import Image
from napari_clusterseg.pixels.patch import Patch, compact

_VALUES_PER_BOX = 2**19


def recolor(image: Image, labels: AnyArray, centers: Array) -> AnyArray:
    """Of the image's shape and dtype. Alpha and the pixels with label 0 are unchanged."""
    canvas, dtype = Canvas.of(image, labels), np.dtype(image.data.dtype)
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        whole = np.rint(np.nan_to_num(centers, nan=image.nodata or 0))
        centers = whole.clip(low, high if high < 2**53 else np.nextafter(high, 0))
    palette = np.vstack([centers[:1], centers]).T.astype(dtype, order="C")
    depth = canvas.data.shape[-1]
    cut = Cut(max(1024, _VALUES_PER_BOX // depth))
    out = passes.render(canvas, cut, partial(_paint, palette), image.axes, dtype, depth)
    if isinstance(image.data, np.ma.MaskedArray) and isinstance(out, np.ndarray):
        return np.ma.masked_array(out, np.ma.getmaskarray(image.data).copy())
    return out


def _paint(palette: Array, canvas: Canvas, box: Box) -> Array:
    values = compact(np.asarray(canvas.values(box)), palette.dtype)
    labels = canvas.labels_in(box).ravel()
    # As bare bits, every dtype of one size shares one kernel.
    bits = f"u{palette.itemsize}"
    patch = Patch.of(values.view(bits), range(len(palette)))
    paint(patch.address(writeable=True), labels, palette.view(bits))
    return values
