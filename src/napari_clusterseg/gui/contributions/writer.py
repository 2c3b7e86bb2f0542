"""Saves a Labels layer with its calibration and colours, and a result with all that it holds.

For a name that ends in ".tif", napari picks the first writer that fits, and it puts last those
that take more kinds of layer. The manifest lets this one take a surface as well for that reason
alone: a script's `layer.save("a.tif")` then goes to napari's own writer, as without this plugin.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels
from napari_builtins.io import napari_write_labels

from napari_clusterseg import io
from napari_clusterseg.arrays import as_dask
from napari_clusterseg.colors import to_hex
from napari_clusterseg.gui.contributions.image_layer import LayerData
from napari_clusterseg.gui.layers.axes import named_axes
from napari_clusterseg.gui.layers.origin import SAVED_KEY
from napari_clusterseg.gui.layers.outputs import OUTPUT_KEY, Output
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.gui.messages import in_labels
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.results import SavedResult

_MOST_COLORS = 2**16


def write_labels(path: str, layers: Sequence[LayerData]) -> list[str]:
    """Write a Labels layer as it is shown, at full resolution."""
    try:
        if len(layers) > 1:
            raise ValueError("Calibrated labels are one Labels layer. Select that layer alone.")
        _write(path, *layers[0][:2])
    except ValueError as error:
        # napari takes a ValueError to mean that no writer fits, and drops its message.
        raise OSError(in_labels(str(error))) from error
    return [path]


def _write(path: str, data: Any, attributes: dict[str, Any]) -> None:
    finest = data[0] if attributes["multiscale"] else data
    finest = finest if isinstance(finest, np.ndarray) else as_dask(finest)
    output, saved = (attributes["metadata"].get(key) for key in (OUTPUT_KEY, SAVED_KEY))
    if isinstance(output, Output) and output.spec.role == "labels":
        labels, result = output.labels_in(finest), output.result
        result = result.with_labels(labels) if isinstance(labels, np.ndarray) else result
        replace(result, image=_rescaled(output, attributes)).save(path)
    elif isinstance(output, Output) and output.spec.role in ("mask", "objects"):
        labels = output.labels_in(finest)
        colors = _colors(labels, attributes)
        io.write_labels(path, labels, _rescaled(output, attributes), names=(), colors=colors)
    elif isinstance(saved, SavedResult) and saved.levels[0].data.shape == finest.shape:
        _write_again(path, finest, attributes, saved)
    elif _is_for_napari(path, finest, attributes):
        napari_write_labels(path, finest, attributes)
    else:
        colors = _colors(finest, attributes)
        io.write_labels(path, finest, _calibrated(finest, attributes), names=(), colors=colors)


def _write_again(path: str, labels: Any, attributes: dict[str, Any], saved: SavedResult) -> None:
    """Write a result that was opened from a file, and may have been painted on since."""
    count = max(len(saved.names), int(labels.max())) if saved.names else 0
    count = count if count < _MOST_COLORS else 0
    added = (f"Class {label}" for label in range(len(saved.names) + 1, count + 1))
    io.write_labels(
        path,
        labels,
        replace(saved.levels[0], sources=saved.image_paths),
        names=[*saved.names, *added][:count],
        colors=_colors(np.arange(count + 1) if count else labels, attributes),
        work=saved.work and saved.work | {"edited": isinstance(labels, np.ndarray)},
        image_files=saved.image_paths,
    )


def _is_for_napari(path: str, labels: Any, attributes: dict[str, Any]) -> bool:
    """Whether this is a TIFF that OME can't hold with its numbers and its axes as they are."""
    name, axes = path.lower(), _axes(labels, attributes)
    if not name.endswith((".tif", ".tiff")):
        return False
    # OME puts Y and X last, which is only right for a name that asks for OME.
    fits = labels.ndim < 5 and "C" not in axes and (axes.endswith("YX") or ".ome.tif" in name)
    return not (fits and 0 <= int(labels.min()) <= int(labels.max()) < 2**32)


def _axes(labels: Any, attributes: dict[str, Any]) -> str:
    return named_axes(attributes["axis_labels"], False) or "TZYX"[-labels.ndim :]


def _colors(labels: Any, attributes: dict[str, Any]) -> dict[int, str]:
    """The colour in which the layer shows each of its labels."""
    values = np.asarray(np.unique(labels)).astype(np.int64)
    values = values[(values > 0) & (values < 2**32)][:_MOST_COLORS]
    swatch = Labels(np.zeros((1, 1), np.uint8), colormap=attributes["colormap"])
    rgb = np.rint(255 * swatch.colormap.map(values)[:, :3]).astype("u1")
    return {int(value): to_hex(color) for value, color in zip(values, rgb, strict=True)}


def _calibrated(labels: Any, attributes: dict[str, Any]) -> Image:
    axes = _axes(labels, attributes)
    if "C" in axes or labels.ndim > len(axes):
        raise ValueError("Calibrated labels have no axes but time and space. Save these as .tif.")
    spatial = axes.replace("T", "")
    return Image(labels, axes, **_transform(attributes).take(axes, spatial).calibration())


def _rescaled(output: Output, attributes: dict[str, Any]) -> Image:
    """The result's image, with any scale that its layer has been given since it was made."""
    image, then, now = output.result.image, output.spec.transform, _transform(attributes)
    if np.array_equal(now.scale, then.scale) and now.units == then.units:
        return image
    return replace(image, **now.take(output.spec.axes, image.spatial_axes).calibration())


def _transform(attributes: dict[str, Any]) -> LayerTransform:
    where = {name: attributes[name] for name in ("scale", "translate", "units")}
    return LayerTransform.of(Labels(np.zeros((1,) * len(where["scale"]), np.uint8), **where))
