"""What the choice of recipes goes by: the kind of image, and how many classes it may hold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.methods import KMeans
from napari_clusterseg.pipeline.study import Study
from napari_clusterseg.progress import Progress
from napari_clusterseg.suggestions.staining import likely_stains

Kind = Literal["grey", "colour", "channels", "markers", "spectra"]

_SPECTRUM = 16  # More channels than this are a spectrum, if each is much like the next.
_ALIKE = 0.9  # The median correlation of neighbouring bands. Markers fall far below it.
_BRIGHT_TAIL = 0.5  # The skewness of the brightness.
_SPARSE = 0.6  # The share of zeros from which several channels are counts of markers.
_POINTS = 2048
_SIGNED = 0.1  # The share of negative values at which 0 is plainly not the dark end.
_COUNT_GROUPS = ((2,), (3, 4), (5, 6, 8))


@dataclass(frozen=True)
class Traits:
    """Facts about an image that cost no more than reading it once.

    Attributes:
        n_channels: How many are in use.
        shown: The channels that a picture of it is made from.
        extent: The side of a square with the area of one plane, in pixels of the finest axis.
        magnitude: The mean absolute value; for markers, of the values that are not 0.
        is_signed: Whether many values are negative.
        has_bright_tail: Whether some pixels are far brighter than most, as in fluorescence.
        stains: The colour space of its stains, if it looks like a stained slide.
    """

    kind: Kind
    n_channels: int
    shown: tuple[int, ...]
    extent: float
    magnitude: float
    is_signed: bool
    has_bright_tail: bool
    stains: str | None
    is_volume: bool
    is_constant: bool

    @classmethod
    def of(cls, plain: Study) -> Traits:
        """From a study of the plain values."""
        first, coreset = plain.prepared[0], plain.coreset
        canonical, count = first.canonical, len(first.extractor.channels)
        few = coreset.thin(_POINTS)
        values, shares = few.features.astype(np.float64), few.weights / few.total
        kind: Kind = "channels" if count > 1 else "grey"
        sizes, shown = shares @ np.abs(values), first.extractor.channels
        magnitude, zeros = float(sizes.mean()), float((values == 0).mean(axis=1) @ shares)
        if count > 3 and _SPARSE < zeros < 1 and not _neighbour_correlation(few) > _ALIKE:
            kind, magnitude = "markers", magnitude / (1 - zeros)
            shown = tuple(shown[place] for place in np.argsort(sizes)[-3:])
        elif count > _SPECTRUM and _neighbour_correlation(few) > _ALIKE:
            kind = "spectra"
        if first.extractor.is_color and count == 3:
            kind = "colour" if np.ptp(values, axis=1).any() else "grey"
        return cls(
            kind,
            count,
            shown,
            math.sqrt(math.prod(canonical.shape[2:]) * math.prod(canonical.spacing[1:])),
            magnitude,
            bool((values < 0).mean(axis=1) @ shares > _SIGNED),
            _skewness(values.mean(axis=1), shares) > _BRIGHT_TAIL,
            likely_stains(values, shares) if kind == "colour" else None,
            canonical.is_volume,
            coreset.size == 1,
        )


def _skewness(values: Array, shares: Array) -> float:
    centred = values - values @ shares
    centred /= np.abs(centred).max() or 1
    return float(centred**3 @ shares) / (float(centred**2 @ shares) ** 1.5 or 1)


def _neighbour_correlation(coreset: Coreset) -> float:
    """The median correlation of each channel with the next. The points must be standardised."""
    points = coreset.points
    return float(np.median(coreset.weights @ (points[:, 1:] * points[:, :-1]))) / coreset.total


def likely_counts(plain: Study, progress: Progress | None) -> list[int]:
    """Up to three numbers of classes, the best first: two, a few and several.

    Each is the one of its group for which k-means has the highest silhouette.
    """
    ks = [k for group in _COUNT_GROUPS for k in group if k <= plain.coreset.size]
    if not ks:
        return [1]
    trials = plain.trials(KMeans(n_init=3), ks, progress=progress)
    scores = {trial.k: np.nan_to_num(trial.silhouette, nan=-1) for trial in trials}
    groups = ([k for k in group if k in scores] for group in _COUNT_GROUPS)
    best = [max(group, key=scores.__getitem__) for group in groups if group]
    return sorted(best, key=scores.__getitem__, reverse=True)
