"""The values that the tables report for a pixel: every channel, and any stains and indices."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array
from napari_clusterseg.features.extractor import FeatureExtractor
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.features.step import Step
from napari_clusterseg.image.image import Image
from napari_clusterseg.measure.columns import channel_titles
from napari_clusterseg.tiling.boxes import Box
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.tile import NO_GAP, Tile

_LARGEST_OFFSET = 1e13


@dataclass(frozen=True)
class DerivedValues:
    """Some of an extractor's `features`, which the tables report beside the channels."""

    extractor: FeatureExtractor
    features: range

    def moments(self, canonical: CanonicalImage, box: Box, groups: Array, count: int) -> Array:
        """`(count, features, 3)`: `Tile.moments` about 0, of the pixels that have these values."""
        tile = replace(self.extractor.read(canonical, box), channels=np.array(self.features))
        weights = None if tile.keep is None else tile.keep.astype(np.float64)
        return tile.moments(groups, np.zeros((count, len(self.features))), weights)


@dataclass(frozen=True)
class MeasuredImage:
    """An image, as the model that labelled it reads it.

    Attributes:
        centers: `(k, channels)`: values near each class's mean, or NaN.
        stained: The image as the part of the model that unmixes stains reads it, if one does.
        indexed: The same for the part that computes indices.
    """

    image: Image
    prepared: PreparedImage
    centers: Array
    stained: PreparedImage | None = None
    indexed: PreparedImage | None = None

    @cached_property
    def derived(self) -> tuple[DerivedValues, ...]:
        """Both stains' amounts if the model unmixes stains, and then any indices."""
        found = []
        if self.stained is not None:
            from napari_clusterseg.features.steps.stains import Stains

            extractor = _through(self.stained.extractor, Stains)
            *earlier, step = extractor.steps
            assert isinstance(step, Stains)
            both = replace(extractor, steps=(*earlier, replace(step, stains=(0, 1))))
            found.append(DerivedValues(both, range(2)))
        if self.indexed is not None:
            from napari_clusterseg.features.steps.indices import Indices

            extractor = _through(self.indexed.extractor, Indices)
            count, end = len(extractor.features.indices or ()), extractor.n_features
            found.append(DerivedValues(extractor, range(end - count, end)))
        return tuple(found)

    @property
    def titles(self) -> list[str]:
        """The name of each value: the channels, and then the derived ones."""
        names = [each.extractor.outputs[i].name for each in self.derived for i in each.features]
        return channel_titles(self.image, names)

    @cached_property
    def pivot(self) -> Array:
        """`(k + 1, values)`: what is taken from each label's values to keep their sums precise."""
        centers = np.vstack([self.centers[:1], self.centers])
        # In a channel that is not in use, the centres of an older model may include fill.
        is_used = np.isin(np.arange(self.image.n_channels), self.prepared.extractor.channels)
        is_near = is_used | ((centers >= 0) & (centers < _LARGEST_OFFSET))
        pivot = np.nan_to_num(np.where(is_near, centers, 0))
        pivot = pivot if self.image.data.dtype.kind == "f" else np.rint(pivot)  # Sums stay exact.
        return np.pad(pivot, ((0, 0), (0, len(self.titles) - self.image.n_channels)))

    def canonical(
        self, labels: AnyArray | None = None, regions: AnyArray | None = None
    ) -> CanonicalImage:
        """The image with these arrays on it, and with the model's rules for fill and hot pixels."""
        seen = self.prepared.canonical
        return replace(
            CanonicalImage.of(self.image, labels, regions),
            spacing=seen.spacing,
            fill=seen.fill,
            normal_range=seen.normal_range,
        )


def _through(extractor: FeatureExtractor, kind: type[Step]) -> FeatureExtractor:
    """The extractor up to its step of this kind, with that step."""
    return extractor.before(1 + [type(step) for step in extractor.steps].index(kind))


def valid_values(canonical: CanonicalImage, box: Box) -> tuple[Tile, tuple[float, float]]:
    """Every channel of a box, with NaN for the values that no mean should include, and the range
    of its nodata.

    Those are hot pixels, and the masked values and the fill in a channel that the model doesn't
    use. Their pixels do have a class.
    """
    values, channels, fill = canonical.values(box), range(canonical.n_channels), canonical.fill
    gaps = [np.ma.getmaskarray(values)[..., : len(channels)]] if np.ma.is_masked(values) else []
    tile = Tile.of(np.asarray(values), channels)
    values = np.asarray(values)[..., : len(channels)]
    may_have_fill = len(channels) > 1 and values.dtype.kind in "if" and fill.can_occur(values.dtype)
    if may_have_fill and fill.may_cover(*tile.extremes[:, :2].T).any():
        gaps.append(fill.covers(values))
    if (hot := canonical.hot_values(tile, box)) is not None:
        gaps.append(hot)
    if gaps:
        tile = Tile.of(np.where(np.any(gaps, axis=0), np.float32(np.nan), values))
    return tile, NO_GAP if canonical.is_color else canonical.gap
