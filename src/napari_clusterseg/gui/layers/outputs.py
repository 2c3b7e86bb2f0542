"""Adding a result's layers to the viewer, finding them again, and updating them in place."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.layers.colors import color_classes
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.layers.specs import RECOLORED_ROLE, SHARED_ROLE, LayerSpec
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.pipeline.segmentation import Segmentation
from napari_clusterseg.refine.examples import Examples

if TYPE_CHECKING:
    import pandas as pd

OUTPUT_KEY = "clusterseg_output"
"""Where a layer's `metadata` holds its `Output`."""


@dataclass(frozen=True, eq=False)
class Output:
    """What a layer shows.

    Attributes:
        group: The image's layers, and the dock or script title that made this one.
        layer_id: The layer that later results may overwrite, or None once it is the user's. A
            duplicate inherits the metadata but not the identity, so it is the user's too.
        name: The name that the layer was given, to tell whether the user has renamed it.
    """

    group: Hashable
    layer_id: Hashable
    spec: LayerSpec
    result: Segmentation
    name: str = ""

    def __deepcopy__(self, memo: Any) -> Output:
        return self

    def labels_in(self, data: AnyArray) -> AnyArray:
        """A Labels layer's finest level, without the axes along which it only repeats."""
        axes = self.result.image.label_axes
        return data[tuple(slice(None) if axis in axes else 0 for axis in self.spec.axes)]


def output_of(layer: Layer) -> Output | None:
    """What `layer` shows, if this plugin made it."""
    output = layer.metadata.get(OUTPUT_KEY)
    return output if isinstance(output, Output) else None


def is_aid(layer: Layer) -> bool:
    """Whether the plugin made the layer but it holds no result, as the strokes layer doesn't."""
    return OUTPUT_KEY in layer.metadata and output_of(layer) is None


def is_managed(layer: Layer) -> bool:
    """Whether the plugin may still overwrite the layer."""
    output = output_of(layer)
    return output.layer_id == layer.unique_id if output else is_aid(layer)


class Outputs:
    """The layers that one `owner`, a dock or a script's title, has made for one image."""

    def __init__(self, viewer: ViewerModel, placed: PlacedImage, owner: Hashable) -> None:
        self._viewer, self._placed, self._owner = viewer, placed, owner

    def layers(self) -> dict[str, Layer]:
        """The layers, by their role."""
        return {
            output.spec.role: layer
            for layer in self._viewer.layers
            if (output := output_of(layer))
            and output.layer_id == layer.unique_id
            and output.group == self._group(output.spec.role)
        }

    def find(self, role: str) -> Layer | None:
        """The layer that has `role` now."""
        return self.layers().get(role)

    @property
    def labels(self) -> Labels | None:
        """The layer that shows the labels."""
        layer = self.find("labels")
        return layer if isinstance(layer, Labels) else None

    def release_users_work(self) -> None:
        """Stop overwriting the layers that the user has renamed or painted on."""
        for role, layer in self.layers().items():
            output: Output = layer.metadata[OUTPUT_KEY]
            is_painted = role == "labels" and (output.result.painting or self.new_painting())
            if role != SHARED_ROLE and (is_painted or layer.name != output.name):
                layer.metadata[OUTPUT_KEY] = replace(output, layer_id=None)

    def new_painting(self) -> Examples | None:
        """The pixels in which the Labels layer differs from its result, with their new labels."""
        layer = self.labels
        if layer is None or layer.multiscale:
            return None
        output: Output = layer.metadata[OUTPUT_KEY]
        shown = output.spec.levels[0]
        if layer.data is shown or not _is_writable(shown):
            return None
        if tuple(layer.data.shape) != shown.shape:
            layer.metadata[OUTPUT_KEY] = replace(output, layer_id=None)
            return None
        now = np.asarray(output.labels_in(np.asarray(layer.data)))
        changed = np.flatnonzero(now != output.labels_in(shown))
        labels = now.flat[changed].astype(np.int64).clip(0)
        return Examples(now.shape, changed, labels) if len(changed) else None

    def show(self, result: Segmentation, specs: Sequence[LayerSpec], title: str) -> None:
        """Bring the layers up to date, and remove those that only an earlier result had.

        `title` follows the image's name in theirs, unless the user has renamed them.
        """
        layers = self.layers()
        for spec in specs:
            layer, name = layers.pop(spec.role, None), self._name(spec.role, title)
            if layer is not None and _can_hold(layer, spec):
                given = _update(layer, spec, name)
            else:
                if layer is not None:
                    self._viewer.layers.remove(layer)
                layer = self._add(spec, name)
                given = layer.name
            group = self._group(spec.role)
            layer.metadata[OUTPUT_KEY] = Output(group, layer.unique_id, spec, result, given)
            if isinstance(layer, Labels):
                color_classes(layer, spec.colors or result.colors)
        layers.pop(RECOLORED_ROLE, None)  # Every result has one, though a drag may put it off.
        for stale in layers.values():
            self._viewer.layers.remove(stale)
        self.annotate(result)

    def annotate(self, result: Segmentation, table: pd.DataFrame | None = None) -> None:
        """Give the Labels layer its classes' names, and their measurements if there are any."""
        if (layer := self.labels) is None:
            return
        labels = np.arange(result.n_clusters + 1)
        columns: dict[str, Any] = {"index": labels, "name": ["excluded", *result.names]}
        if table is not None:
            measured = table.drop(columns="name").set_index("label").reindex(labels)
            columns |= {name: measured[name].to_numpy() for name in measured.columns}
        layer.features = columns

    def add_extract(self, result: Segmentation, spec: LayerSpec, title: str) -> Layer:
        """Add a layer that no later result overwrites, such as a mask."""
        layer = new_layer(spec, self._name(spec.role, title))
        layer.metadata[OUTPUT_KEY] = output = Output(None, None, spec, result)
        self._viewer.add_layer(layer)
        layer.metadata[OUTPUT_KEY] = replace(output, name=layer.name)  # napari may number it.
        return layer

    def update_extract(self, layer: Layer, result: Segmentation, spec: LayerSpec) -> bool:
        """Show `spec` in a layer from `add_extract`, which is far quicker than adding another.

        It returns False, and changes nothing, if that layer is of another image or if the user
        has removed, renamed or painted on it.
        """
        old = output_of(layer)
        if old is None or old.result.image is not result.image or layer not in self._viewer.layers:
            return False
        if layer.name != old.name or not np.array_equal(layer.data, old.spec.levels[0]):
            return False
        _update(layer, spec, old.name)
        layer.metadata[OUTPUT_KEY] = replace(old, spec=spec, result=result)
        return True

    def _group(self, role: str) -> Hashable:
        # Every dock's result lies on the one channel-first view.
        return self._placed.input.ids, None if role == SHARED_ROLE else self._owner

    def _name(self, role: str, title: str) -> str:
        words = {"labels": [title], SHARED_ROLE: [role]}.get(role, [title, role])
        return " ".join([self._placed.input.name, *words])

    def _add(self, spec: LayerSpec, name: str) -> Layer:
        viewer, layer = self._viewer, new_layer(spec, name)
        viewer.add_layer(layer)
        if spec.role == SHARED_ROLE:
            for original in viewer.layers:
                original.visible &= original.unique_id not in self._placed.input.ids
            first = viewer.dims.ndim - layer.ndim
            viewer.dims.set_point(range(first, viewer.dims.ndim), layer.extent.world.mean(axis=0))
            viewer.reset_view(layers=[layer])
        return layer


def new_layer(spec: LayerSpec, name: str) -> Layer:
    """A layer that is marked as the plugin's, so that no dock takes it for an image or a mask."""
    keywords = {**spec.transform.keywords(), **spec.look, "name": name}
    if spec.kind != "points":
        keywords["multiscale"] = len(spec.levels) > 1
    layer: Layer = Layer.create(
        _data(spec), {**keywords, "metadata": {OUTPUT_KEY: None}}, spec.kind
    )
    _lock_if_read_only(layer, spec)
    return layer


def move(layer: Layer, transform: LayerTransform) -> None:
    """Give a layer this transform. Only the parts that differ are set, as each redraws it."""
    now = vars(LayerTransform.of(layer))
    for name, value in transform.keywords().items():
        if not np.array_equal(now[name], value):
            setattr(layer, name, value)


def _data(spec: LayerSpec) -> Any:
    if len(spec.levels) > 1:
        return list(spec.levels)
    data = spec.levels[0]
    return data.copy() if spec.kind == "labels" and _is_writable(data) else data


def _is_writable(data: AnyArray) -> bool:
    return isinstance(data, np.ndarray) and not any(
        stride == 0 and size > 1 for stride, size in zip(data.strides, data.shape, strict=True)
    )


def _lock_if_read_only(layer: Layer, spec: LayerSpec) -> None:
    if spec.kind == "labels" and not _is_writable(spec.levels[0]):
        layer.editable = False


def _can_hold(layer: Layer, spec: LayerSpec) -> bool:
    shown: LayerSpec = layer.metadata[OUTPUT_KEY].spec
    return (len(shown.levels), shown.axes) == (len(spec.levels), spec.axes)


def _update(layer: Layer, spec: LayerSpec, name: str) -> str:
    """Update a layer, and return the name that it has been given."""
    output: Output = layer.metadata[OUTPUT_KEY]
    may_be_painted = (
        spec.kind == "labels" and len(spec.levels) == 1 and _is_writable(spec.levels[0])
    )
    if spec is not output.spec or (
        may_be_painted and not np.array_equal(layer.data, spec.levels[0])
    ):
        layer.data = _data(spec)
        _lock_if_read_only(layer, spec)
        move(layer, spec.transform)
    # napari numbers a name that is taken, as in "cells K-means [1]".
    if layer.name != output.name or output.name.rsplit(" [", 1)[0] == name or output.name == name:
        return output.name
    layer.name = name
    return str(layer.name)
