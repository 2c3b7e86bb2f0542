"""The label pass: from an image's own values to labels or memberships, box by box."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.coreset.grid import Grid
from napari_clusterseg.coreset.value_counts import as_table_indices, fits_table
from napari_clusterseg.features.extractor import FeatureExtractor
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels.blocks import padded, zeros
from napari_clusterseg.kernels.loading import look_up
from napari_clusterseg.labels.memberships import add_by_label
from napari_clusterseg.methods.components import Components, single, strongest
from napari_clusterseg.progress import Tick
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import (
    Box,
    Shape,
    Tiling,
    chained,
    extent,
    grow,
    spatial_halo,
    within,
)
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import Tile

_TILE_VALUES = 2**25  # The float32 values that one tile of a neighbourhood method may hold.
_TILE_PIXELS = {False: 2**18, True: 2**21}  # A volume's halo is cheap only on large tiles.
_MEMBERSHIPS_PER_BOX = 2**20


def labeller_for(
    extractor: FeatureExtractor, scaler: Scaler, components: Components, table: Array, count: int
) -> Labeller:
    """The label pass that the components ask for: by neighbourhood if they have a window."""
    kind = _FieldLabeller if components.radius else _PixelLabeller
    return kind(extractor, scaler, components, table, count)


@dataclass(frozen=True)
class Labeller(ABC):
    """All that is needed to label one image. It travels to dask's workers."""

    extractor: FeatureExtractor
    scaler: Scaler
    components: Components
    table: Array
    """The label of each component, in the labels' dtype."""
    count: int
    """The number of classes."""
    filled: list[Counter[float]] | None = None
    """If given, labelling an image in memory adds how many pixels each fill value excludes, box by
    box."""

    def labels(self, canonical: CanonicalImage, axes: str, tick: Tick) -> AnyArray:
        """The labels of the whole image."""
        work, tiling = self._label_work(canonical), self._tiling(canonical)
        return passes.render(canonical, tiling, work, axes, self.table.dtype, tick=tick)

    def labels_in(self, canonical: CanonicalImage, box: Box) -> Array:
        """The labels of one box, in memory, with the axes T, Z, Y and X."""
        work, tiling = self._label_work(canonical), self._tiling(canonical)
        return passes.render_box(canonical, box, tiling, work, self.table.dtype)[..., 0]

    def memberships(self, canonical: CanonicalImage, axes: str, tick: Tick) -> AnyArray:
        """Float32 `(count, *labels.shape)`, summed where components have the same label."""
        tiling = self._tiling(canonical)
        if not any(tiling.halo):
            most = Tiling.holding(_MEMBERSHIPS_PER_BOX, max(self.count, len(self.components)))
            tiling = Tiling(min(tiling.pixels, most.pixels))
        return passes.render(
            canonical, tiling, self._membership_box, "C" + axes, np.float32, self.count, tick
        )

    def _label_work(self, canonical: CanonicalImage) -> passes.Work[Array]:
        return self._label_box

    def _count_fill(self, canonical: CanonicalImage, box: Box, plain: Tile | None = None) -> None:
        """For a box that has excluded pixels. `plain` is its tile, if that was read as it is."""
        if self.filled is not None:
            self.filled.append((plain or canonical.tile(box, self.extractor.channels)).filled)

    @abstractmethod
    def _tiling(self, canonical: CanonicalImage) -> Tiling: ...

    @abstractmethod
    def _label_box(self, canonical: CanonicalImage, box: Box) -> Array: ...

    @abstractmethod
    def _membership_box(self, canonical: CanonicalImage, box: Box) -> Array: ...


@dataclass(frozen=True)
class _PixelLabeller(Labeller):
    """For components that label each pixel by its own features."""

    by_value: Array | None = None
    """The label of every value of one 8- or 16-bit channel."""

    def _label_work(self, canonical: CanonicalImage) -> passes.Work[Array]:
        dtype = canonical.data.dtype
        if not (
            self.extractor.is_pointwise
            and fits_table(dtype, len(self.extractor.channels))
            and canonical.size > 4 * 256**dtype.itemsize
        ):
            return self._label_box
        values = np.arange(256**dtype.itemsize).astype(
            f"{dtype.kind.replace('b', 'u')}{dtype.itemsize}"
        )
        features = Tile.of(self.extractor.of_values(values[:, None]))
        return replace(self, by_value=self._by_pixel(features))._label_box

    def _tiling(self, canonical: CanonicalImage) -> Tiling:
        return self.extractor.tiling(canonical)

    def _label_box(self, canonical: CanonicalImage, box: Box) -> Array:
        if self.by_value is None:
            tile = self.extractor.read(canonical, box)
            labels = self._by_pixel(tile)
        else:
            tile = canonical.tile(box, self.extractor.channels)
            labels, values = np.empty(tile.size, self.table.dtype), as_table_indices(tile)
            assert values is not None
            look_up(self.by_value, values, labels)
        if tile.keep is not None:
            labels *= tile.keep
            is_plain = self.extractor.is_plain or self.by_value is not None
            self._count_fill(canonical, box, tile if is_plain else None)
        return labels.reshape(*tile.shape, 1)

    def _by_pixel(self, tile: Tile) -> Array:
        out, labels = np.empty(padded(tile.size), self.table.dtype), single(self.table)
        for pixels, block in self.scaler.blocks(tile):
            self.components.assign(block, pixels.stop - pixels.start, labels, out[pixels.start :])
        return out[: tile.size]

    def _membership_box(self, canonical: CanonicalImage, box: Box) -> Array:
        tile = self.extractor.read(canonical, box)
        out, scratch = np.zeros((self.count, tile.size), np.float32), None
        for pixels, block in self.scaler.blocks(tile, rows=len(self.components)):
            scratch = zeros(len(self.components), block.shape[1]) if scratch is None else scratch
            self.components.memberships(block, pixels.stop - pixels.start, scratch)
            add_by_label(scratch[:, : pixels.stop - pixels.start], self.table, out[:, pixels])
        if tile.keep is not None:
            out *= tile.keep
        return np.moveaxis(out.reshape(-1, *extent(box)), 0, -1)


@dataclass(frozen=True)
class _FieldLabeller(Labeller):
    """For components that label a pixel together with its neighbours."""

    def _tiling(self, canonical: CanonicalImage) -> Tiling:
        planes = 2 * (len(self.components) + self.scaler.n_features + 1)
        if not self.extractor.is_plain:
            planes += 4 * self.extractor.n_features
        halo = chained(self._halo(canonical), self.extractor.halo(canonical))
        pixels = min(_TILE_PIXELS[canonical.is_volume], _TILE_VALUES // planes) if any(halo) else 1
        return Tiling(pixels, halo)

    def _halo(self, canonical: CanonicalImage) -> Shape:
        return spatial_halo(self.components.halo(canonical.is_volume), canonical.shape)

    def _label_box(self, canonical: CanonicalImage, box: Box) -> Array:
        grid, memberships, inner = self._solve(canonical, box)
        labels = np.empty(memberships.shape[1], self.table.dtype)
        look_up(self.table, strongest(memberships), labels)
        labels *= grid.keep > 0
        if self.filled is not None and not grid.image_view(grid.keep)[inner].all():
            self._count_fill(canonical, box)
        return grid.image_view(labels)[inner][..., None]

    def _membership_box(self, canonical: CanonicalImage, box: Box) -> Array:
        grid, memberships, inner = self._solve(canonical, box)
        out = np.zeros((self.count, memberships.shape[1]), np.float32)
        add_by_label(memberships, self.table, out)
        return np.moveaxis(grid.image_view(out), 0, -1)[inner]

    def _solve(self, canonical: CanonicalImage, box: Box) -> tuple[Grid, Array, tuple[slice, ...]]:
        """The grid of a box and its halo, its memberships, and where in it the box lies."""
        outer = grow(box, self._halo(canonical), canonical.shape)
        tile = self.extractor.read_neighbourhoods(canonical, outer)
        grid = Grid.of([tile], self.scaler, canonical.spacing, self.components.radius)
        corner = tuple(outer[1 + axis].start for axis in grid.order)
        return grid, self.components.solve(grid, corner), within(box, outer)
