"""One pass over the images, which gives the weighted pixels that stand for them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset import value_counts
from napari_clusterseg.coreset.pilot import WINDOWS, Pilot
from napari_clusterseg.coreset.sampling import HALF, NO_CAP, Candidates, Sampler, salt_of
from napari_clusterseg.coreset.value_counts import ValueCounts
from napari_clusterseg.errors import AllExcludedError
from napari_clusterseg.features.prepared import PreparedImage
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.progress import Progress, stage
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import Box
from napari_clusterseg.tiling.canonical import CanonicalImage

_MANY_CHANNELS = 32
_WIDE_HALO = 48  # Beyond this, a window costs as much as a small tile.
_LEAST_PILOT = 64
_PILOT_ROWS = 2048  # Enough for a rough mean.
_KEY_CHANNELS = 16
_FEW_CHANNELS = 6
_LARGEST = 1e140
_STAGE = "Reading pixels"


class BoxRange(NamedTuple):
    """The least and the greatest value of each channel in use, in one box of one of the images."""

    image: int
    box: Box
    low: Array
    high: Array


@dataclass(frozen=True)
class WeightedPixels:
    """Rows that stand for the included pixels: all the distinct ones, or a sample.

    Attributes:
        features: `(n, features)`, ordered roughly from dark to bright.
        weights: How many pixels each row stands for.
        values: `(n, channels)`: the same rows with every channel of the fitted image. Where value
            counts know only the channels in use, it is None, and `sample` has them.
        index: Where a sample's pixels are, counted through all the images in turn. It is None
            for value counts.
        sample: Beside value counts, a sample from the same pass, if one was drawn.
        ranges: For value counts, where the values lie.
        pilot: The windows that were read first, if any were.
        filled: How many pixels each fill value excluded.
        n_hot: How many hot pixels were left out.
    """

    features: Array
    weights: Array
    values: Array | None
    index: Array | None = None
    sample: WeightedPixels | None = None
    ranges: Sequence[BoxRange] = ()
    pilot: Pilot | None = None
    filled: Counter[float] = field(default_factory=Counter)
    n_hot: int = 0

    @property
    def is_exact(self) -> bool:
        """Whether these are all the distinct pixels."""
        return self.index is None

    @property
    def with_values(self) -> WeightedPixels:
        """These rows if they have `values`, and the sample if not."""
        return self if self.values is not None or self.sample is None else self.sample

    def without_pilot(self) -> WeightedPixels:
        """Without the windows, which may be views that keep the whole image in memory."""
        return replace(
            self, pilot=None, ranges=(), sample=self.sample and self.sample.without_pilot()
        )

    def through(self, image: PreparedImage) -> WeightedPixels:
        """From rows of plain values, those of an image whose steps are pointwise."""
        if image.extractor.is_plain:
            return self
        features = image.extractor.of_values(self.features)
        sample = self.sample and self.sample.through(image)
        return replace(self, features=features, sample=sample).ordered(np.arange(len(features)))

    def ordered(self, rows: Array) -> WeightedPixels:
        """Only these rows, from dark to bright. Value counts are ordered by their features alone.
        In a sample, near ties keep the order of `rows`."""
        if self.is_exact:
            rows = rows[np.argsort(_brightness(self.features)[rows])]
        else:
            rows = _roughly_by_brightness(self.features, rows)
        features, values = self.features.take(rows, axis=0), self.values
        if values is not None:
            values = features if values is self.features else values.take(rows, axis=0)
        index = None if self.index is None else self.index[rows]
        return replace(
            self, features=features, weights=self.weights[rows], values=values, index=index
        )


def draw_pixels(
    images: Sequence[PreparedImage], seed: int, progress: Progress | None = None, exact: bool = True
) -> WeightedPixels:
    """The distinct values if there are few and `exact` allows it, and a sample otherwise."""
    first = images[0]
    extractor, dtype = first.extractor, first.canonical.data.dtype
    count = len(extractor.channels)
    exact = exact and extractor.is_pointwise_over(len(images))
    surely_exact = exact and (
        sum(image.canonical.size for image in images) <= value_counts.limit(count)
        or (
            all(image.canonical.data.dtype == dtype for image in images)
            and value_counts.fits_table(dtype, count)
        )
    )
    # A sample beside the counts knows the other channels, and spares a lazy image a later pass.
    wants_sample = count < len(first.order) or any(image.canonical.is_lazy for image in images)
    sampler = pilot = None
    if wants_sample or not surely_exact:
        is_wide = max(extractor.halo(first.canonical)) > _WIDE_HALO
        pilot = Pilot.of(images, WINDOWS // 2 if is_wide else WINDOWS)
        sampler = _sampler(images, pilot, seed, progress)
        exact = surely_exact or (exact and not (count > _MANY_CHANNELS and _all_differ(pilot)))
    found = _Visitor(sampler, exact).run(images, progress)
    facts = partial(WeightedPixels, pilot=pilot, filled=found.filled, n_hot=found.n_hot)

    def sampled() -> WeightedPixels:
        assert sampler is not None
        assert found.sample is not None
        sample, weights = found.sample, sampler.weigh(found.sample)
        values = sample.values if sample.values.shape[1] else sample.features
        drawn = np.flatnonzero(weights > 0)
        by_index = drawn[np.argsort(sample.index[drawn], kind="stable")]
        weights *= found.pixels / weights[by_index].sum()  # In an order that chunks leave alone.
        return facts(sample.features, weights, values, sample.index).ordered(by_index)

    if found.counts is None:
        return sampled()
    rows = found.counts.rows
    counted = facts(
        extractor.of_values(rows),
        found.counts.counts.astype(np.float64),
        rows[:, np.argsort(first.fitted_channels)] if count == len(first.order) else None,
        sample=sampled() if wants_sample else None,
        ranges=found.ranges,
    )
    return counted.ordered(np.arange(len(rows)))


def locate(images: Sequence[PreparedImage], index: Array) -> tuple[Array, Array]:
    """For the `index` of a sample: each pixel's image, and `(n, 4)`, its T, Z, Y and X there."""
    starts = np.cumsum([0, *(image.canonical.size for image in images)])
    shapes = np.array([image.canonical.shape for image in images])
    numbers = np.searchsorted(starts, index, side="right") - 1
    rest, places = index - starts[numbers], np.empty((len(index), 4), np.int64)
    for axis in reversed(range(4)):
        rest, places[:, axis] = np.divmod(rest, shapes[numbers, axis])
    return numbers, places


class _Found(NamedTuple):
    pixels: int
    counts: ValueCounts | None
    sample: Candidates | None
    ranges: list[BoxRange]
    filled: Counter[float]
    n_hot: int


@dataclass
class _Visitor:
    sampler: Sampler | None
    counts: bool
    """Cleared by the first box with too many values, which spares the others from counting."""

    def run(self, images: Sequence[PreparedImage], progress: Progress | None) -> _Found:
        parts: list[_Found] = []
        start = waiting = 0
        for number, image in enumerate(images):
            canonical, tick = image.canonical, stage(progress, _STAGE, number, len(images))
            work = partial(
                self._visit, replace(image, canonical=canonical.emptied()), number, start
            )
            parts.append(
                passes.reduce(canonical, image.extractor.tiling(canonical), work, _merge, tick)
            )
            start, waiting = start + canonical.size, waiting + parts[-1].pixels
            # A merge costs as much as a full sample, so small images wait for each other.
            if waiting > 4 * HALF or number == len(images) - 1:
                parts, waiting = [_merge(parts)], 0
                self.counts &= parts[0].counts is not None
        if not parts[0].pixels:
            raise AllExcludedError
        return parts[0]

    def _visit(
        self, image: PreparedImage, number: int, start: int, canonical: CanonicalImage, box: Box
    ) -> _Found:
        extractor, order = image.extractor, image.order
        # The values are needed only to count them, or to say which pixels are dirty.
        may_be_dirty = canonical.owns_range or canonical.fill.can_occur(canonical.data.dtype)
        reads_values = may_be_dirty or extractor.is_pointwise
        whole = (
            canonical.tile(box, extractor.channels)
            if reads_values
            else extractor.read(canonical, box)
        )
        tile = canonical.without_hot_pixels(whole, box)
        counts, sample, ranges = None, None, []
        if self.counts:
            counts = ValueCounts.of(tile)
            self.counts &= counts is not None
        if counts is not None and len(counts.rows):
            columns = np.ascontiguousarray(counts.rows.T)
            ranges = [BoxRange(number, box, columns.min(axis=1), columns.max(axis=1))]
        if self.sampler is not None:
            features = tile
            if reads_values and not extractor.is_plain:
                features = replace(extractor.read(canonical, box), keep=tile.keep)
            others = None if extractor.is_plain and extractor.channels == order else np.array(order)
            sample = self.sampler.draw(canonical, box, features, start, others)
        pixels = tile.n_included
        n_hot = 0 if tile is whole else whole.n_included - pixels
        return _Found(pixels, counts, sample, ranges, whole.filled, n_hot)


def _merge(parts: list[_Found]) -> _Found:
    if len(parts) == 1:
        return parts[0]
    samples = [part.sample for part in parts if part.sample is not None]
    merged = ValueCounts.merge([part.counts for part in parts])
    return _Found(
        sum(part.pixels for part in parts),
        merged,
        Candidates.merge(samples) if samples else None,
        [] if merged is None else [each for part in parts for each in part.ranges],
        sum((part.filled for part in parts if part.filled), Counter()),
        sum(part.n_hot for part in parts),
    )


def _sampler(
    images: Sequence[PreparedImage], pilot: Pilot, seed: int, progress: Progress | None
) -> Sampler:
    """A sampler centred on the pilot, which saves a pass to find the mean."""
    extractor = images[0].extractor
    salt = salt_of(seed)
    rows, pixels = pilot.rows(_PILOT_ROWS), pilot.pixels
    if len(rows) < min(_LEAST_PILOT, images[0].canonical.size):  # The windows saw too little.
        found = _Visitor(Sampler.even(extractor.n_features, salt), False).run(images, progress)
        assert found.sample is not None
        rows, pixels = found.sample.features[np.argsort(found.sample.index)], found.pixels
    # Fill at float64's limits is only found from the sample.
    if rows.dtype.kind == "f" and rows.dtype.itemsize == 8:
        rows = rows.clip(-_LARGEST, _LARGEST)
    scaler, spread = Scaler.rough(extractor, rows)
    # A feature that looked constant may hide a rare class, so it must still count.
    fallback = scaler.gain.max() or 1 / (np.abs(scaler.offset).max() or 1)
    reference = replace(scaler, gain=np.where(scaler.gain > 0, scaler.gain, fallback))
    near_cap = 1.1 * HALF / max(pixels, 1)
    far_cap = 1.5 * near_cap / spread if spread else NO_CAP
    return Sampler(reference, salt, near_cap, far_cap)


def _all_differ(pilot: Pilot) -> bool:
    """Whether a pilot saw too few repeats for value counts to have room. With many channels a box
    holds fewer pixels than they do, so finding that out by counting would take the whole pass."""
    keys = np.concatenate([_brightness(_some(tile.included_rows())) for tile in pilot.features])
    return len(keys) > value_counts.MOST_COLORS // 4 and len(np.unique(keys)) > 0.9 * len(keys)


def _some(rows: Array) -> Array:
    """A few evenly spread columns."""
    return rows[:, :: math.ceil(rows.shape[1] / _KEY_CHANNELS)]


def _roughly_by_brightness(features: Array, rows: Array) -> Array:
    """These rows from dark to bright, where those of about equal brightness stay as they come.
    Sorting keys that end in their place is several times as quick as `argsort`."""
    keys = np.fmin(_brightness(_some(features))[rows], _LARGEST).clip(-_LARGEST)
    keys -= keys.min()
    keys /= keys.max() or 1
    places = len(rows).bit_length()
    order: Array = np.sort((keys * 2**40).astype(np.int64) << places | np.arange(len(rows)))
    ordered: Array = rows[order & ((1 << places) - 1)]
    return ordered


def _brightness(rows: Array) -> Array:
    """A key by which distinct rows differ."""
    # NumPy is slow along short rows.
    columns = rows.T.astype(np.float64, order="C") if rows.shape[1] <= _FEW_CHANNELS else rows.T
    keys: Array = np.einsum("ji,j->i", columns, np.sqrt(np.arange(len(columns)) + np.pi))
    return keys
