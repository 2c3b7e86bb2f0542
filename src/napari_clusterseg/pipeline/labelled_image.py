"""Labels on an image, and all that can be measured, drawn and saved from them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Literal

import numpy as np

from napari_clusterseg import io
from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.errors import AllExcludedError
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.to_xarray import to_data_array
from napari_clusterseg.io.extras import import_extra
from napari_clusterseg.io.regions import RegionSource, regions_on
from napari_clusterseg.labels import memberships, relabel
from napari_clusterseg.labels.recolor import recolor
from napari_clusterseg.measure import distribution
from napari_clusterseg.measure.class_table import class_columns
from napari_clusterseg.measure.columns import Columns
from napari_clusterseg.measure.measured import MeasuredImage
from napari_clusterseg.measure.misfit import FitStatistics, Misfit
from napari_clusterseg.measure.object_table import object_columns
from napari_clusterseg.measure.objects import find_objects
from napari_clusterseg.measure.overview import Overview
from napari_clusterseg.measure.profiles import class_profiles
from napari_clusterseg.model.chain import LabelChain
from napari_clusterseg.model.classifier import Classifier
from napari_clusterseg.model.edits import Clean, Recode, Split
from napari_clusterseg.pipeline.work import describe_work
from napari_clusterseg.progress import Progress, stage
from napari_clusterseg.refine.examples import Examples

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_OVERVIEW_SIDE = 256
_MISFIT_PIXELS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class LabelledImage:
    """The part of a `Segmentation` that edits nothing.

    For a lazy image, `labels`, `recolored()`, `memberships()` and `mask()` are dask arrays.

    Attributes:
        image: The image that was labelled.
        model: The reusable classes.
        labels: The image's shape without its channel axis. The classes are 1 to k, and 0 marks
            the pixels that are excluded or discarded.
        notes: The warnings of the label pass.
        examples: The pixels that `refine` learned from, if it was called on this image.
        painting: The pixels that were painted over the model's labels, if any were.
    """

    image: Image
    model: Classifier
    labels: AnyArray
    _chain: LabelChain
    notes: tuple[str, ...] = ()
    examples: Examples | None = None
    painting: Examples | None = None

    @property
    def n_clusters(self) -> int:
        """The number of classes."""
        return self.model.n_clusters

    @property
    def centers(self) -> Array:
        """`(k, channels)`: each class's centre, in the image's own units and channel order."""
        order = self._chain.prepared.order
        centers = np.full((self.n_clusters, self.image.n_channels), np.nan)
        centers[:, list(order)] = self.model.centers
        return centers

    @property
    def channels(self) -> tuple[int, ...]:
        """The image's channels that the clustering reads."""
        return self._chain.prepared.extractor.channels

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self.model.names

    @property
    def colors(self) -> tuple[str, ...]:
        """The colour of each class, as "#rrggbb"."""
        return self.model.colors

    @property
    def converged(self) -> bool:
        """Whether the fit settled."""
        return self.model.converged

    @cached_property
    def centroids(self) -> Array:
        """`(k, spatial axes)`: each class's mean pixel coordinates, or NaN where it is absent."""
        return distribution.centroids(self.image, self.labels, self.n_clusters)

    def recolored(self) -> AnyArray:
        """The image with each pixel replaced by its class's centre, in its own shape and dtype.
        Alpha and excluded pixels are unchanged."""
        return recolor(self.image, self.labels, self.centers)

    def memberships(self, progress: Progress | None = None) -> AnyArray:
        """Float32 `(k, *labels.shape)`, which sums to 1 where the label is not 0, and to 0 there.

        A hard method's are 0 or 1, as are those of painted pixels. A soft method's are those from
        before any clean-up.
        """
        if not self.model.is_soft:
            return memberships.one_hot(self.image, self.labels, self.n_clusters)
        values, pinned = self._chain.memberships(progress), self._pinned
        if pinned is not None:
            unpainted = np.ones_like(self.labels, bool)
            values = values * replace(pinned, labels=0 * pinned.labels).over(unpainted)
        elif not self.model.discards:
            return values
        return memberships.normalized(self.image, values, self.labels)

    def table(
        self,
        per_frame: bool = False,
        progress: Progress | None = None,
        *,
        regions: RegionSource | None = None,
    ) -> pd.DataFrame:
        """One row per class, or per class in each frame and each region.

        The columns are `label`, `name`, `pixels`, `fraction`, `area` or `volume`, and `mean_` and
        `std_` for each channel, stain and index. `attrs["unit"]` is the unit of the areas or
        volumes, which for a georeferenced image is true square metres on the ground.

        Args:
            per_frame: Measure each frame by itself. This adds `frame`, and `time` if the image has
                a `time_step`.
            regions: Numbered cells, cores or fields, with 0 outside them: an array, a file or what
                `read_regions` returns. This adds `region`, and `region_name` if they have names.
                `fraction` is then the class's share of the region's labelled pixels.
        """
        return self.columns(per_frame, progress, regions=regions).to_frame(self.image)

    def columns(
        self,
        per_frame: bool = False,
        progress: Progress | None = None,
        *,
        regions: RegionSource | None = None,
    ) -> Columns:
        """The columns of `table` and its unit, without loading pandas."""
        names = {label: self.names[label - 1] for label in self.model.classes.in_use}
        placed = None if regions is None else regions_on(regions, self.image)
        tick = stage(progress, "Measuring")
        return class_columns(self._measured, self.labels, names, placed, per_frame, tick)

    def profiles(self, progress: Progress | None = None) -> pd.DataFrame:
        """A heatmap's numbers: the mean of each class (row) in each channel (column), scaled from
        0 at the channel's lowest class to 1 at its highest. Similar rows and columns are
        neighbours, and a class without pixels has no row."""
        return class_profiles(self.table(progress=progress), self.model.similarity_order())

    def histogram(self, bins: int = 128) -> tuple[Array, Array]:
        """The edges of at most `bins` bins of grey, and the `(k, bins)` counts of the classes."""
        return distribution.histogram(self._measured, self.labels, self.n_clusters, bins)

    def misfit(self, overview: Overview | None = None) -> Misfit:
        """How far the image is from what the model was fitted on, judged on a sample of pixels.

        Its `problems` say in words why the labels can't be trusted, if there is a reason.
        """
        overview = overview or Overview.of(self.image, self.labels, _OVERVIEW_SIDE)
        values, labels = overview.pixels(_MISFIT_PIXELS)
        used, any_brightness = list(self.channels), self._chain.prepared.ignores_brightness
        model, seen = self.model, self.model.input_spec.value_range
        # A split with other features, or a refinement, may go by brightness all the same.
        any_brightness &= all(
            each.clustering.features == model.features
            if isinstance(each, Split)
            else isinstance(each, Recode | Clean)
            for each in model.stages
        )
        # The fit saw the pixels of a discarded class too, and this sample has none of them.
        ends = None if seen is None or model.discards else seen.brightness
        fitted = FitStatistics(self.centers[:, used], model.classes.pixels, ends, any_brightness)
        return Misfit.of(values[:, used], labels, fitted)

    def included(self) -> AnyArray:
        """True where the image is not masked or nodata, whether or not its class is discarded."""
        loses_pixels = self._pinned is not None or self.model.discards
        return (self._chain.labels(done=0) if loses_pixels else self.labels) > 0

    def require_pixels(self) -> None:
        """Refuse an image whose every pixel is excluded."""
        if not self.included().any():
            raise AllExcludedError

    def mask(self, labels: int | Iterable[int]) -> AnyArray:
        """True where the label is one of these."""
        chosen = self.model.classes.checked(labels)
        if len(chosen) == 1:
            return self.labels == int(chosen[0])
        table = np.isin(np.arange(self.n_clusters + 1), chosen)
        return relabel.translate(self.image, self.labels, table)

    def objects(
        self,
        label: int | Iterable[int],
        split: bool = False,
        min_size: int | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """A class's objects, numbered from 1, so that the largest number is their count.

        Pixels connect through their faces, and never across time. The array is in memory.

        Args:
            label: The class, or several that count as one.
            split: Part objects that touch, and leave out specks. It takes its scale from the
                objects themselves.
            min_size: Leave out the objects of fewer pixels. With `split` the default is 15% of
                the typical object's size, and 1 keeps every pixel of the class.
        """
        tick = stage(progress, "Finding objects")
        return find_objects(self._measured, self.mask(label), split, min_size, tick)

    def object_table(
        self,
        label: int | Iterable[int],
        split: bool = False,
        min_size: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """One row for each of the `objects` that the same arguments give.

        The columns are its number as `label`, its `frame` in a series, `pixels`, `area` or
        `volume`, its centroid and shape, `touches_border`, and `mean_` for each channel, stain
        and index.
        `attrs["unit"]` is the unit of the areas or volumes, and lengths are in the image's unit.
        """
        return self.object_columns(label, split, min_size, progress).to_frame(self.image)

    def object_columns(
        self,
        label: int | Iterable[int],
        split: bool = False,
        min_size: int | None = None,
        progress: Progress | None = None,
    ) -> Columns:
        """The columns of `object_table` and its unit, without loading pandas."""
        return self.measure_objects(self.objects(label, split, min_size, progress), progress)

    def measure_objects(self, objects: Array, progress: Progress | None = None) -> Columns:
        """`object_columns` for what `objects` has already returned."""
        return object_columns(self._measured, objects, stage(progress, "Measuring objects"))

    def save(
        self,
        path: str | PathLike[str],
        what: Literal["labels", "recolored", "memberships"] = "labels",
        progress: Progress | None = None,
    ) -> None:
        """Write a file, in the format that its suffix names. No input is ever overwritten.

        Saved labels hold the model, the strokes and the painting, for `load_result`. Under the
        ending ".gpkg", ".geojson" or ".shp" they become polygons with names and areas.
        """
        image = replace(self.image, sources=(*self.image.sources, *self.model.sources))
        if what == "labels" and str(path).lower().endswith(io.POLYGON_SUFFIXES):
            legend = {"names": self.names, "colors": self.colors}
            io.write_polygons(path, self.labels, image, progress=progress, **legend)
        elif what == "labels":
            marks, strict = (self.examples, self.painting), self._chain.context.strict
            io.write_labels(
                path,
                self.labels,
                image,
                names=self.names,
                colors=self.colors,
                unused=set(range(1, self.n_clusters + 1)) - set(self.model.classes.in_use),
                work=describe_work(self.image, self.model, *marks, strict),
                image_files=self.image.sources,
                progress=progress,
            )
        else:
            derived = self._derived(what, progress)
            io.write_image(
                path, replace(derived, sources=image.sources), is_result=True, progress=progress
            )

    def to_xarray(
        self, what: Literal["labels", "recolored", "memberships"] = "labels"
    ) -> xr.DataArray:
        """A `DataArray` with the image's dimensions, coordinates and CRS. Lazy values stay lazy.

        The labels' attributes hold the classes: `flag_values` and `flag_meanings` as the CF
        conventions have them, and `class_names` and `class_colors`.
        """
        import_extra("xarray", "DataArrays")
        if what != "labels":
            dim = "class" if what == "memberships" else "band"
            return to_data_array(self._derived(what), what, dim)
        used = list(self.model.classes.in_use)
        names = [self.names[label - 1] for label in used]
        return to_data_array(
            self.image.with_data(self.labels, nodata=0),
            "labels",
            flag_values=np.array(used, self.labels.dtype),
            flag_meanings=" ".join("_".join(name.split()) for name in names),
            class_names=names,
            class_colors=[self.colors[label - 1] for label in used],
        )

    def _derived(self, what: str, progress: Progress | None = None) -> Image:
        """The recoloured image or the memberships, on the image's grid."""
        if what == "recolored":
            return replace(self.image, data=self.recolored())
        if what != "memberships":
            raise ValueError(f'what must be "labels", "recolored" or "memberships", not {what!r}.')
        data, axes = self.memberships(progress), "C" + self.image.label_axes
        return self.image.with_data(data, axes, mask=self.labels, channel_names=self.names)

    @property
    def _measured(self) -> MeasuredImage:
        chain = self._chain
        return MeasuredImage(self.image, chain.prepared, self.centers, chain.stained, chain.indexed)

    @property
    def _pinned(self) -> Examples | None:
        """The pixels whose label was set by hand. Painting lies on top of the examples."""
        if self.examples is None or self.painting is None:
            return self.examples or self.painting or None
        return self.examples.under(self.painting) or None
