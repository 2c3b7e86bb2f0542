"""What the user chose to segment, copied out of the viewer so that a worker may read it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import napari.layers

from napari_clusterseg.arrays import AnyArray
from napari_clusterseg.gui.layers.composite import composite_of
from napari_clusterseg.gui.layers.map_frame import is_where_opened
from napari_clusterseg.gui.layers.masks import Mask, mask_of
from napari_clusterseg.gui.layers.origin import IMAGE_KEY, description, file_of
from napari_clusterseg.gui.layers.transform import LayerTransform
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.pixel_map import MapGrid
from napari_clusterseg.io.alignment import band_grid
from napari_clusterseg.io.products.finding import scene_of


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One image layer as it was when a request was made. The pixels are not copied.

    Attributes:
        levels: Its array at each resolution, finest first.
        look: Its contrast limits, colormap and gamma, which layers that resemble it take over.
        origin: The `Image` that this plugin's reader or a sample made it from.
        path: The file that napari opened it from.
        is_where_opened: Whether the user has left it where its reader put it.
    """

    id: Hashable
    name: str
    levels: tuple[AnyArray, ...]
    rgb: bool
    transform: LayerTransform
    look: dict[str, Any]
    origin: Image | None
    path: Path | None
    is_where_opened: bool = True

    @classmethod
    def of(cls, layer: napari.layers.Image) -> Snapshot:
        """A snapshot of `layer`."""
        if not isinstance(layer, napari.layers.Image):
            raise ValueError(f"Only image layers can be segmented, and {layer!r} is not one.")
        levels = tuple(layer.data) if layer.multiscale else (layer.data,)
        own = cls(
            layer.unique_id,
            layer.name,
            levels,
            layer.rgb,
            LayerTransform.of(layer),
            {name: getattr(layer, name) for name in ("contrast_limits", "colormap", "gamma")},
            layer.metadata.get(IMAGE_KEY),
            file_of(layer),
            is_where_opened(layer),
        )
        if (composite := composite_of(layer)) is None:
            return own
        # A composite stands for all the bands, and not for the three stretched ones that it shows.
        image, limits = composite.levels[0], composite.limits
        return replace(
            own,
            levels=tuple(level.data for level in composite.levels),
            rgb=False,
            transform=own.transform.take(image.label_axes, image.axes),
            look={"contrast_limits": (limits.min(), limits.max()), "colormap": "gray", "gamma": 1},
            origin=image,
        )

    @cached_property
    def description(self) -> Image | None:
        """The image that the layer was opened as, if that is known."""
        return description(self.origin, self.path, self.shape[:-1] if self.rgb else self.shape)

    @property
    def has_channels(self) -> bool:
        """Whether it holds several channels, which one that was split from a stack doesn't."""
        image = self.description
        return self.rgb or bool(
            image and image.n_channels > 1 and len(self.shape) == len(image.axes)
        )

    @property
    def grid(self) -> MapGrid | None:
        """Its place on the map, unless it has none or the user has moved it."""
        return self.description.grid if self.description and self.is_where_opened else None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape at full resolution, colour samples included."""
        return tuple(self.levels[0].shape)

    def viewer_axes(self, axes: str) -> str:
        """Of the letters of its array's axes, those that the viewer has: all but an RGB axis."""
        return axes[:-1] if self.rgb else axes


@dataclass(frozen=True, eq=False)
class LayerInput:
    """One layer, or several as the channels of one image, and what the user says about them.

    `axes` describes each layer; it and `nodata` are worked out from the layer when None.
    """

    layers: tuple[Snapshot, ...]
    axes: str | None = None
    mask: Mask | None = None
    nodata: float | None = None

    @classmethod
    def of(
        cls,
        images: Sequence[napari.layers.Image],
        axes: str | None = None,
        mask: napari.layers.Layer | Path | str | None = None,
        nodata: float | None = None,
        mask_values: Sequence[float] | None = None,
        invert: bool = False,
    ) -> LayerInput:
        """The input made of these layers. `mask` is a layer, or a raster or vector file."""
        if not images:
            raise ValueError("There is no image to segment. Open one, or select its layer.")
        snapshots = tuple(Snapshot.of(image) for image in images)
        is_on_map = len(snapshots) == 1 or all(each.grid for each in snapshots)
        if not is_on_map and not _lie_on_each_other(snapshots):
            raise ValueError(
                "Layers can be the channels of one image only if they are grey, have one shape "
                "and lie on each other, or if they all lie on a map."
            )
        covering = None if mask is None else mask_of(mask, values=mask_values, invert=invert)
        return cls(snapshots, axes and axes.upper(), covering, nodata)

    @property
    def ids(self) -> tuple[Hashable, ...]:
        """The identities of the layers."""
        return tuple(layer.id for layer in self.layers)

    @property
    def name(self) -> str:
        """What the result's layers are named after."""
        more = len(self.layers) - 1
        return self.layers[0].name + (f" +{more}" if more else "")


def unwrapped(item: Any) -> Any:
    """A viewer or layer without the proxy that napari hands to plugins.

    Every access through the proxy resets the process's warning filters, which isn't safe
    while other threads run.
    """
    return getattr(item, "__wrapped__", item)


def can_be_channels(snapshots: Sequence[Snapshot]) -> bool:
    """Whether the layers look like the channels of one image, and not like images of their own.

    On a map they must cover the same ground, and be neither tiles nor scenes of several dates.
    """
    images = [each.description for each in snapshots if each.description]
    if sum(each.has_channels for each in snapshots) > 1:
        return False
    if not all(each.grid for each in snapshots):
        return _lie_on_each_other(snapshots)
    if len({scene_of(i.sources[0].name) for i in images if i.sources} - {None}) > 1:
        return False
    try:
        band_grid(images, [each.name for each in snapshots], is_meant=False)
    except ValueError:
        return False
    return True


def _lie_on_each_other(snapshots: Sequence[Snapshot]) -> bool:
    first = snapshots[0]
    return all(
        not each.rgb
        and each.shape == first.shape
        and each.transform.coincides_with(first.transform)
        for each in snapshots
    )
