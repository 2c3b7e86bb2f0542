"""The label pass: from an image's own values to labels or memberships, box by box."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.kernels.blocks import padded, zeros
from napari_clusterseg.kernels.loading import look_up
from napari_clusterseg.methods.components import (
    Components,
    FieldComponents,
    SoftComponents,
    single,
    strongest,
)
from napari_clusterseg.pixels import passes
from napari_clusterseg.pixels.boxes import Box, Cut, extent, grow, within
from napari_clusterseg.pixels.canvas import Canvas
from napari_clusterseg.pixels.grid import Grid
from napari_clusterseg.pixels.patch import Patch
from napari_clusterseg.pixels.recipe import Recipe
from napari_clusterseg.pixels.space import Space
from napari_clusterseg.pixels.tally import as_levels, has_levels
from napari_clusterseg.progress import Tick

_TILE_VALUES = 2**25  # The float32 values that one tile of a neighbourhood method may hold.
_TILE_PIXELS = {False: 2**18, True: 2**21}  # A volume's halo is cheap only on large tiles.
_SHARES_PER_BOX = 2**20


@dataclass(frozen=True)
class Labeller:
    """All that is needed to label one image. It travels to dask's workers."""

    recipe: Recipe
    space: Space
    components: Components
    table: Array
    """The label of each component, in the labels' dtype."""
    by_level: Array | None = None
    """The label of every value of one 8- or 16-bit channel."""

    def labels(self, canvas: Canvas, axes: str, tick: Tick) -> AnyArray:
        """The labels of the whole image."""
        cut, dtype = self._cut(canvas), canvas.data.dtype
        labeller = self
        if (
            not isinstance(self.components, FieldComponents)
            and self.recipe.is_pointwise
            and has_levels(dtype, len(self.recipe.channels))
            and canvas.size > 4 * 256**dtype.itemsize
        ):
            levels = np.arange(256**dtype.itemsize).astype(
                f"{dtype.kind.replace('b', 'u')}{dtype.itemsize}"
            )
            features = Patch.of(self.recipe.of_values(levels[:, None]))
            labeller = replace(self, by_level=self._by_pixel(features))
        return passes.render(canvas, cut, labeller._label_box, axes, self.table.dtype, tick=tick)

    def memberships(self, canvas: Canvas, axes: str, tick: Tick) -> AnyArray:
        """The memberships of the whole image, for components that have them."""
        cut, count = self._cut(canvas), int(self.table.max())
        if not any(cut.halo):
            cut = Cut(min(cut.pixels, max(1024, _SHARES_PER_BOX // len(self.components))))
        return passes.render(canvas, cut, self._share_box, "C" + axes, np.float32, count, tick)

    def _cut(self, canvas: Canvas) -> Cut:
        if not isinstance(self.components, FieldComponents):
            return self.recipe.cut(canvas)
        planes = 2 * (len(self.components) + self.space.n_features + 1)
        if not self.recipe.is_plain:
            planes += 4 * self.recipe.n_features
        halo = np.add(self._field_halo(canvas), self.recipe.halo(canvas)).tolist()
        pixels = min(_TILE_PIXELS[canvas.is_volume], _TILE_VALUES // planes) if any(halo) else 1
        return Cut(pixels, tuple(halo))

    def _field_halo(self, canvas: Canvas) -> tuple[int, ...]:
        assert isinstance(self.components, FieldComponents)
        reach = self.components.halo(canvas.is_volume)
        return (0, *(reach if size > 1 else 0 for size in canvas.shape[1:]))

    def _label_box(self, canvas: Canvas, box: Box) -> Array:
        if isinstance(self.components, FieldComponents):
            grid, shares, inner = self._solve(canvas, box)
            labels = np.empty(shares.shape[1], self.table.dtype)
            look_up(self.table, strongest(shares), labels)
            labels *= grid.keep > 0
            return grid.view(labels)[inner][..., None]
        if self.by_level is None:
            patch = self.recipe.read(canvas, box)
            labels = self._by_pixel(patch)
        else:
            patch = canvas.patch(box, self.recipe.channels)
            labels, levels = np.empty(patch.size, self.table.dtype), as_levels(patch)
            assert levels is not None
            look_up(self.by_level, levels, labels)
        if patch.keep is not None:
            labels *= patch.keep
        return labels.reshape(*patch.shape, 1)

    def _by_pixel(self, patch: Patch) -> Array:
        labels, names = np.empty(padded(patch.size), self.table.dtype), single(self.table)
        for pixels, block in self.space.blocks(patch):
            self.components.assign(block, pixels.stop - pixels.start, names, labels[pixels.start :])
        return labels[: patch.size]

    def _share_box(self, canvas: Canvas, box: Box) -> Array:
        if isinstance(self.components, FieldComponents):
            grid, shares, inner = self._solve(canvas, box)
            return np.moveaxis(grid.view(self._by_class(shares)), 0, -1)[inner]
        assert isinstance(self.components, SoftComponents)
        patch = self.recipe.read(canvas, box)
        out, scratch = np.zeros((self.table.max(), patch.size), np.float32), None
        for pixels, block in self.space.blocks(patch, rows=len(self.components)):
            scratch = zeros(len(self.components), block.shape[1]) if scratch is None else scratch
            self.components.share(block, pixels.stop - pixels.start, scratch)
            self._by_class(scratch[:, : pixels.stop - pixels.start], out[:, pixels])
        if patch.keep is not None:
            out *= patch.keep
        return np.moveaxis(out.reshape(-1, *extent(box)), 0, -1)

    def _by_class(self, shares: Array, out: Array | None = None) -> Array:
        """Memberships in the order of the classes, summed where components were merged."""
        out = np.empty((self.table.max(), shares.shape[1]), np.float32) if out is None else out
        seen = set()
        for label, share in zip(self.table.tolist(), shares, strict=True):
            if label in seen:
                out[label - 1] += share
            else:
                out[label - 1] = share
            seen.add(label)
        return out

    def _solve(self, canvas: Canvas, box: Box) -> tuple[Grid, Array, tuple[slice, ...]]:
        """The grid of a box and its halo, its memberships, and where in it the box lies."""
        assert isinstance(self.components, FieldComponents)
        outer = grow(box, self._field_halo(canvas), canvas.shape)
        patch = self.recipe.read(canvas, outer)
        grid = Grid.of([patch], self.space, canvas.spacing, self.components.radius)
        corner = tuple(span.start for span in outer[1:])
        return grid, self.components.solve(grid, corner), within(box, outer)
