"""The layers that show a result, worked out away from the GUI thread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.gui.layers.placed_image import PlacedImage, sizes
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.image.image import Image

if TYPE_CHECKING:
    from napari_clusterseg.pipeline.segmentation import Segmentation

LEADING_AXIS = "k"
"""The letter of an axis that a layer adds in front: the class, or the iteration."""

RECOLORED_ROLE = "recoloured"
"""The role of the layer that has each pixel in its class's colour."""

SHARED_ROLE = "channels first"
"""The role of the layer that shows the image itself, and that all results lie on."""


@dataclass(frozen=True, eq=False)
class LayerSpec:
    """All that is needed to make or update one layer.

    Attributes:
        role: What it shows, such as "labels". A result has at most one layer in each role.
        kind: napari's name for the type of layer.
        levels: Its data, finest first.
        axes: The letters of the data's axes.
        look: Keywords for a new layer. An existing layer keeps what the user made of them.
        colors: The colours of its labels, where they are not the result's.
    """

    role: str
    kind: str
    levels: Sequence[AnyArray]
    axes: str
    transform: LayerTransform
    look: dict[str, Any] = field(default_factory=dict)
    colors: Sequence[str] = ()


def labels_spec(placed: PlacedImage, role: str, levels: Sequence[AnyArray]) -> LayerSpec:
    """A Labels layer on the image, from one array of the labels' shape for each level."""
    return _spec(placed, role, "labels", levels, placed.image.label_axes, {"opacity": 0.6})


def recolored_spec(placed: PlacedImage, results: Sequence[Segmentation]) -> LayerSpec:
    """Each pixel in its class's colour. It starts hidden, so the labels lie on the real image."""
    levels = [result.recolored() for result in results]
    look: dict[str, Any] = {"visible": False}
    if placed.image.data.dtype != placed.input.layers[0].levels[0].dtype:
        centers = results[0].centers
        look["contrast_limits"] = (min(centers.min(), 0), max(centers.max(), 1e-30))
    return _like_source(placed, RECOLORED_ROLE, levels, **look)


def channel_first_spec(placed: PlacedImage) -> LayerSpec:
    """The source's own pixels, with the channels on a slider."""
    return _like_source(placed, SHARED_ROLE, placed.input.layers[0].levels)


def memberships_spec(placed: PlacedImage, results: Sequence[Segmentation]) -> LayerSpec:
    """How much each pixel belongs to each class, with the classes on a slider."""
    levels = [result.memberships() for result in results]
    look = {"contrast_limits": (0, 1), "colormap": "inferno", "rgb": False}
    return stack_spec(placed, "memberships", "image", levels, "class", look)


def uncertainty_spec(placed: PlacedImage, results: Sequence[Segmentation]) -> LayerSpec:
    """A white overlay that is most opaque where the model is least sure of a pixel's class."""
    levels = [result.uncertainty() for result in results]
    glow = {"colors": [[1, 1, 1, 0], [1, 1, 1, 0.1], [1, 1, 1, 1]], "name": "clusterseg glow"}
    look = {"contrast_limits": (0, 1), "colormap": glow, "rgb": False}
    return _spec(placed, "least sure", "image", levels, placed.image.label_axes, look)


def stack_spec(
    placed: PlacedImage,
    role: str,
    kind: str,
    levels: Sequence[AnyArray],
    slider: str,
    look: dict[str, Any],
) -> LayerSpec:
    """A layer with a slider of its own, named `slider`, in front of the image's axes."""
    return _spec(placed, role, kind, levels, LEADING_AXIS + placed.image.label_axes, look, slider)


def points_spec(
    placed: PlacedImage, role: str, positions: Array, slider: str | None = None
) -> LayerSpec:
    """Marks at `positions`: `(k, spatial axes)`, or one such array for each step of `slider`."""
    image, lengths = placed.image, sizes(placed.image)
    have = image.spatial_axes
    if slider:
        steps = np.arange(len(positions)).repeat(positions.shape[1])
        positions, have = np.c_[steps, np.concatenate(positions)], LEADING_AXIS + have
    positions = positions[np.isfinite(positions).all(axis=1)]
    axes = axes_shown(placed, have)
    for axis in sorted(set(axes) - set(have)):
        indices = np.tile(np.arange(lengths[axis]), len(positions))
        positions, have = np.c_[positions.repeat(lengths[axis], axis=0), indices], have + axis
    look = {
        "size": max(max(lengths["Y"], lengths["X"]) / 40, 1),
        "symbol": "cross",
        "face_color": "white",
        "border_color": "black",
    }
    data = positions[:, [have.index(axis) for axis in axes]]
    return LayerSpec(role, "points", [data], axes, _transform(placed, axes, slider), look)


def _like_source(
    placed: PlacedImage, role: str, levels: Sequence[AnyArray], **look: Any
) -> LayerSpec:
    layers, axes = placed.input.layers, placed.image.axes
    limits = np.array([layer.look["contrast_limits"] for layer in layers])
    look = {**layers[0].look, "contrast_limits": (limits.min(), limits.max()), **look}
    if len(layers) > 1:
        look["colormap"] = "gray"
    if len(layers) > 1 or not layers[0].rgb:
        return _spec(placed, role, "image", levels, axes, {**look, "rgb": False})
    # A fourth band is not opacity, though napari would show it so.
    levels = [level if axes.endswith("S") else level[..., :3] for level in levels]
    return LayerSpec(role, "image", levels, axes, placed.transform, {**look, "rgb": True})


def _spec(
    placed: PlacedImage,
    role: str,
    kind: str,
    levels: Sequence[AnyArray],
    have: str,
    look: dict[str, Any],
    slider: str | None = None,
) -> LayerSpec:
    axes = axes_shown(placed, have)
    levels = [
        _arranged(data, have, axes, image)
        for data, image in zip(levels, placed.levels, strict=False)
    ]
    return LayerSpec(role, kind, levels, axes, _transform(placed, axes, slider), look)


def axes_shown(placed: PlacedImage, have: str) -> str:
    """The axes of a layer that shows data with the axes `have`.

    napari lines layers up by their last axes, so only leading ones can be left out.
    """
    axes = "".join(axis for axis in have if axis not in placed.shown_axes) + placed.shown_axes
    return axes[min(axes.index(axis) for axis in have) :]


def _transform(placed: PlacedImage, axes: str, slider: str | None) -> LayerTransform:
    transform = placed.transform.take(placed.shown_axes, axes)
    if slider is None:
        return transform
    return replace(transform, axis_labels=(slider, *transform.axis_labels[1:]))


def _arranged(data: AnyArray, have: str, want: str, image: Image) -> AnyArray:
    """`data` with the axes `want`. Along those that it lacks it repeats, and is read-only."""
    if have == want:
        return data
    data = data if isinstance(data, np.ndarray) else da.asarray(data)
    lengths = {**sizes(image), **dict(zip(have, data.shape, strict=True))}
    data = data.transpose([have.index(axis) for axis in want if axis in have])
    if len(have) == len(want):
        return data
    spread = data[tuple(slice(None) if axis in have else None for axis in want)]
    return np.broadcast_to(spread, tuple(lengths[axis] for axis in want))
