"""One layer as an `Image`, described by what the user chose, by its file and by the layer."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_clusterseg.errors import AxesError
from napari_clusterseg.gui.layers.axes import axes_choices, guessed_axes, named_axes
from napari_clusterseg.gui.layers.layer_input import Snapshot
from napari_clusterseg.gui.layers.provenance import recover
from napari_clusterseg.image.axes import CHANNEL_AXES
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.products.finding import is_product


class Described(NamedTuple):
    """A layer at full resolution.

    Attributes:
        guessed: Whether its axes were guessed from the array's shape alone.
        is_its_file: Whether reading the layer's file gives the same image.
    """

    image: Image
    guessed: bool
    is_its_file: bool


def describe(layer: Snapshot, axes: str | None, as_channel: bool) -> Described:
    """Describe a layer. `as_channel` says that it is one of several channels, and has none."""
    known = recover(layer, axes)
    is_one = known and (len(known.sources) == 1 or (layer.path and is_product(layer.path)))
    from_one_file = known if layer.path and is_one and not axes else None
    stated = axes or (known and known.axes) or named_axes(layer.transform.axis_labels, layer.rgb)
    axes = stated or _guess(layer, as_channel)
    if layer.rgb and axes[-1] not in CHANNEL_AXES:
        raise AxesError(f"{layer.name!r} is shown in colour, so its axes must end in S or C.")
    image = Image(layer.levels[0], axes) if known is None else _relabelled(known, axes)
    if layer.path and not image.sources:
        image = replace(image, sources=(layer.path,))
    image = _calibrated(image, layer)
    from_one_file = from_one_file if image.position is None else None
    unchanged = bool(from_one_file and np.allclose(image.spacing or 1, from_one_file.spacing or 1))
    return Described(image, not stated, unchanged)


def _guess(layer: Snapshot, as_channel: bool) -> str:
    if as_channel and len(layer.shape) <= 4:
        return "TZYX"[-len(layer.shape) :]
    guess = guessed_axes(layer.shape, layer.rgb)
    if layer.path and math.prod(layer.shape[: -2 - layer.rgb]) > 1:
        # Files of channels and files of planes are both common, and look alike.
        choices = ", ".join(axes_choices(layer.shape, layer.rgb))
        raise AxesError(
            f"Nothing says what the axes of {layer.name!r} are. Set Axes to one of {choices} "
            "(Z depth, T time, C channels)."
        )
    return guess


def _relabelled(image: Image, axes: str) -> Image:
    """The image under other axis letters, with as much of its description as still holds."""
    if axes == image.axes:
        return image
    new = Image(image.data, axes, nodata=image.nodata, sources=image.sources)
    if image.packing and len(set(image.packing)) == 1:
        new = replace(new, packing=[image.packing[0]] * new.n_channels)
    kept = {old for old, letter in zip(image.axes, axes, strict=True) if old == letter}
    if {"Y", "X"} <= kept:
        new = replace(new, georeference=image.georeference)
    if image.spacing and set(new.spatial_axes) <= kept:
        steps = dict(zip(image.spatial_axes, image.spacing, strict=True))
        new = replace(new, spacing=[steps[axis] for axis in new.spatial_axes], unit=image.unit)
    if new.channel_axis == image.channel_axis and image.mask_axes == image.label_axes:
        new = replace(new, mask=image.mask)
    return new


def _calibrated(image: Image, layer: Snapshot) -> Image:
    if image.grid is not None and layer.is_where_opened:
        return image  # Its layer is in the map's units, and its own spacing is that on the ground.
    layer_axes = layer.viewer_axes(image.axes)
    own = layer.transform.take(layer_axes, image.spatial_axes).calibration()
    # Splitting a stack keeps a layer's scale and loses its units.
    only_unit_lost = (
        own and not own["unit"] and np.allclose(own["spacing"], image.spacing or 0, atol=0)
    )
    return image if only_unit_lost else replace(image, **own)
