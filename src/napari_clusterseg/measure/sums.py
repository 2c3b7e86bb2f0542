"""Summing the pixels of each class in each region, in one pass over the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.coreset.value_counts import count_values
from napari_clusterseg.image.georeference import Georeference
from napari_clusterseg.image.image import Image
from napari_clusterseg.kernels.pairs import add_rows, pair_keys
from napari_clusterseg.kernels.row_sums import MOST_CHANNELS, row_sums
from napari_clusterseg.kernels.whole_sums import (
    MOST_CLASSES,
    MOST_PIXELS,
    about_pivot,
    whole_moments,
    whole_sums_by_key,
)
from napari_clusterseg.measure.columns import ground_of
from napari_clusterseg.measure.contingency import TILING, Contingency, flat_integers, group_pairs
from napari_clusterseg.measure.measured import DerivedValues, MeasuredImage, valid_values
from napari_clusterseg.progress import Tick
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import NO_HALO, Box, Tiling, within
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import NO_GAP, Tile

_FEW_CHANNELS = 16

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Sums:
    """Sums over groups of pixels. There is one group for each region and class that share pixels.

    Attributes:
        pairs: Each group's region, class and number of pixels.
        areas: Each group's area on the ground, or zeros if the image has no georeference.
        moments: `(groups, channels, 3)`: the sums of the valid values, less their class's pivot, to
            the powers 0, 1 and 2.
    """

    pairs: Contingency
    areas: Array
    moments: Array

    @classmethod
    def merge(cls, parts: Sequence[Sums]) -> Sums:
        """The sums of several parts of an image together."""
        if len(parts) == 1:
            return parts[0]
        groups, pairs = Contingency.grouped([part.pairs for part in parts])
        moments = np.zeros((len(pairs.counts), *parts[0].moments.shape[1:]))
        ends = np.cumsum([len(part.areas) for part in parts])
        for part, own in zip(parts, np.split(groups, ends), strict=False):
            add_rows(own, part.moments.reshape(len(own), -1), moments.reshape(len(moments), -1))
        areas = np.bincount(groups, np.concatenate([part.areas for part in parts]))
        return cls(pairs, areas, moments)

    def sizes(self, image: Image) -> Array:
        """Each group's area or volume, in the image's `size_unit`."""
        if ground_of(image) is not None:
            return self.areas
        sizes: Array = self.pairs.counts * math.prod(image.spacing or ())
        return sizes

    def statistics(self, pivot: Array) -> tuple[Array, Array]:
        """`(channels, groups)` means and standard deviations. They are NaN with no valid value."""
        counts, sums, squares = self.moments.T
        with np.errstate(invalid="ignore"):
            shifts = sums / counts
            deviations = np.sqrt(np.maximum(squares / counts - shifts**2, 0))
        means = shifts + pivot.T[:, self.pairs.second]
        for values in (means, deviations):  # A class that is all 0 must not read as 1e-18.
            values[abs(values) < _ROUNDING * abs(shifts)] = 0
        return means, deviations


def sum_pixels(
    measured: MeasuredImage, labels: AnyArray, regions: AnyArray | None, per_frame: bool, tick: Tick
) -> list[Sums]:
    """The sums of each frame, or of all the frames together. Without `regions`, every pixel is in
    region 1."""
    canonical, derived = measured.canonical(labels, regions), measured.derived
    pixels = min(TILING.pixels, math.prod(canonical.shape[1:])) if per_frame else TILING.pixels
    halos = (each.extractor.halo(canonical) for each in derived)
    tiling = Tiling(pixels, tuple(map(max, zip(NO_HALO, *halos, strict=True))))
    work = _Summing(measured.pivot, derived, ground_of(measured.image), per_frame)
    frames = passes.reduce(canonical, tiling, work, _merge_frames, tick)
    return [frames[frame] for frame in sorted(frames)]


@dataclass(frozen=True)
class _Summing:
    pivot: Array
    derived: tuple[DerivedValues, ...]
    ground: Georeference | None
    per_frame: bool

    def __call__(self, canonical: CanonicalImage, box: Box) -> dict[int, Sums]:
        if not self.per_frame:
            return {0: self._sums(canonical, box)}
        return {t: self._sums(canonical, (range(t, t + 1), *box[1:])) for t in box[0]}

    def _sums(self, canonical: CanonicalImage, box: Box) -> Sums:
        labels, count = canonical.labels_in(box), len(self.pivot)
        tile, gap = valid_values(canonical, box)
        is_whole = gap == NO_GAP and tile.values.dtype in (np.uint8, np.uint16)
        is_whole &= canonical.n_channels <= _FEW_CHANNELS
        whole_sums = None
        if canonical.regions is None:
            groups = labels.ravel()
            if is_whole and count <= MOST_CLASSES and _has_short_rows(tile):
                counts, whole_sums = row_sums(tile.values, groups, count)
            else:
                counts = count_values(groups)[:count].astype(np.int64)
            pairs = Contingency(np.ones(count, np.int64), np.arange(count), counts)
        else:
            regions = flat_integers(np.asarray(canonical.regions[within(box, canonical.held)]))
            is_all = not self.derived and self.ground is None
            if is_whole and is_all and (sums := self._whole_sums(tile, regions, labels.ravel())):
                return sums
            groups, pairs = group_pairs(regions, labels.ravel())
        pivot = self.pivot[pairs.second, : canonical.n_channels]
        if whole_sums is not None:
            moments = about_pivot(whole_sums[..., : canonical.n_channels], pairs.counts, pivot)
        elif is_whole and len(pivot) <= MOST_CLASSES:
            moments = whole_moments(tile.planar, groups, pairs.counts, pivot)
        else:
            moments = tile.moments(groups, pivot, gap=gap)
        for values in self.derived:
            moments = np.hstack([moments, values.moments(canonical, box, groups, len(moments))])
        areas: Array = np.zeros(len(moments))
        if self.ground is not None:
            each = self.ground.pixel_areas(box[2], box[3])
            assert each is not None
            areas = np.bincount(groups, np.broadcast_to(each, labels.shape).ravel(), len(areas))
        return Sums(pairs, areas, moments)

    def _whole_sums(self, tile: Tile, regions: Array, labels: Array) -> Sums | None:
        """The quick way for 8- and 16-bit values, unless the regions' numbers lie too far apart."""
        low, span = int(regions.min()), int(labels.max()) + 1
        size = (int(regions.max()) - low + 1) * span
        if size > tile.size or tile.size > MOST_PIXELS:
            return None
        keys = np.empty(tile.size, np.uint32)
        pair_keys(regions, labels, low, span, keys)
        used, counts, sums = whole_sums_by_key(tile.planar, keys, size)
        pairs = Contingency(used // span + low, used % span, counts)
        return Sums(pairs, np.zeros(len(used)), about_pivot(sums, counts, self.pivot[pairs.second]))


def _has_short_rows(tile: Tile) -> bool:
    return bool(tile.values.flags.c_contiguous and tile.values.shape[1] <= MOST_CHANNELS)


def _merge_frames(parts: list[dict[int, Sums]]) -> dict[int, Sums]:
    frames: dict[int, list[Sums]] = {}
    for part in parts:
        for frame, sums in part.items():
            frames.setdefault(frame, []).append(sums)
    return {frame: Sums.merge(sums) for frame, sums in frames.items()}
