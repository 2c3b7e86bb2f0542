"""An `Image` as a napari layer that remembers it, and its colour composite."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pint

from napari_clusterseg.arrays import AnyArray, as_dask
from napari_clusterseg.gui.layers.class_map import is_patchy
from napari_clusterseg.gui.layers.composite import COMPOSITE_KEY, Composite, deserves_composite
from napari_clusterseg.gui.layers.map_frame import MAP_KEY, OnMap
from napari_clusterseg.gui.layers.origin import IMAGE_KEY
from napari_clusterseg.image.image import Image

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]


def image_layer(levels: Sequence[Image], name: str) -> LayerData:
    """One layer for a pyramid, finest level first."""
    levels = [_in_display_order(level) for level in levels]
    image = levels[0]
    keywords = {"name": name, "rgb": "S" in image.axes, "multiscale": len(levels) > 1}
    keywords |= _placement(image, image.axes.removesuffix("S"), {IMAGE_KEY: image})
    return [level.data for level in levels] if len(levels) > 1 else image.data, keywords, "image"


def image_layers(levels: Sequence[Image], name: str) -> list[LayerData]:
    """The layer of `image_layer` and, for an image of many bands, a colour composite over it."""
    levels = [_in_display_order(level) for level in levels]
    data, keywords, kind = image_layer(levels, name)
    if not deserves_composite(levels[0]):
        return [(data, keywords | _class_map_look(levels[0]), kind)]
    composite = Composite.of(levels)
    keywords |= {
        "visible": False,
        "contrast_limits": (composite.limits.min(), composite.limits.max()),
    }
    colored = {"name": f"{name} colours", "rgb": True, "multiscale": len(levels) > 1}
    colored |= _placement(levels[0], levels[0].label_axes, {COMPOSITE_KEY: composite})
    return [(data, keywords, kind), (composite.data, colored, kind)]


def _class_map_look(image: Image) -> dict[str, Any]:
    """On napari's scale of 0 to 255, a map of classes would be a black sheet."""
    data = image.data
    is_plane = data.ndim == 2 and data.dtype.kind in "iu"
    if not (is_plane and isinstance(data, np.ndarray) and is_patchy(data)):
        return {}
    has_class = True if image.nodata is None else data != image.nodata
    limits = int(data.min(initial=0, where=has_class)), int(data.max(initial=1, where=has_class))
    return {"contrast_limits": limits, "opacity": 0.6}


def _placement(image: Image, axes: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """The keywords that put a layer with these of the image's axes in its place."""
    steps = dict(zip(image.spatial_axes, image.spacing or (), strict=False))
    starts = dict(zip(image.spatial_axes, image.translation or (), strict=False))
    unit = image.unit if image.unit and image.unit in pint.get_application_registry() else "pixel"
    own = axes if image.grid is None else axes[:-2]
    keywords: dict[str, Any] = {
        "scale": [steps.get(axis, 1) for axis in own],
        "translate": [starts.get(axis, 0) for axis in own],
        "units": [unit if axis in steps else "pixel" for axis in own],
    }
    if image.grid is not None:
        on_map = OnMap.of(image.grid)
        keywords, metadata = on_map.keywords(**keywords), metadata | {MAP_KEY: on_map}
    return keywords | {"axis_labels": tuple(axes), "metadata": metadata}


def _in_display_order(image: Image) -> Image:
    """Channels go first, so that labels, which line up with the last axes, can be painted on.

    A map also ends in its rows and columns.
    """
    space = "".join(sorted(image.label_axes, key="TZYX".index)) if image.grid else image.label_axes
    axes = space + "S" if "S" in image.axes else "C" * ("C" in image.axes) + space
    if axes == image.axes:
        return image

    def arranged(array: AnyArray, have: str, want: str) -> AnyArray:
        array = array if isinstance(array, np.ndarray) else as_dask(array)
        return array.transpose([have.index(axis) for axis in want if axis in have])

    steps = dict(zip(image.spatial_axes, image.spacing or (), strict=False))
    return replace(
        image,
        data=arranged(image.data, image.axes, axes),
        axes=axes,
        mask=None if image.mask is None else arranged(image.mask, image.mask_axes, axes),
        spacing=[steps[axis] for axis in axes if axis in steps] or None,
    )
