"""The weighted points that methods fit on, in place of every pixel."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.drawing import WeightedPixels
from napari_clusterseg.features.scaler import Scaler, along, principal_axes
from napari_clusterseg.features.statistics import class_means
from napari_clusterseg.kernels.blocks import as_block
from napari_clusterseg.tiling.tile import Tile

Value = TypeVar("Value")

_RESAMPLE = 2048


@dataclass
class Coreset:
    """Scaled points, each weighted by the number of pixels that it stands for."""

    features: Array
    """One row per point, before scaling, ordered roughly from dark to bright."""
    weights: Array
    """`(n,)`: how many pixels each point stands for."""
    twins: Array
    """How many pixels are known to equal each point. It is the weight, unless this is a sample."""
    scaler: Scaler
    rows: Array | None = None
    """Which points these are of the coreset that they were taken from."""
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, drawn: WeightedPixels, scaler: Scaler) -> Coreset:
        """Drawn pixels, in the space of a scaler."""
        twins = drawn.weights if drawn.is_exact else np.ones(len(drawn.weights))
        return cls(drawn.features, drawn.weights, twins, scaler)

    @property
    def size(self) -> int:
        """The number of points."""
        return len(self.weights)

    @cached_property
    def total(self) -> float:
        """The number of pixels that the points stand for."""
        return float(self.weights.sum())

    @cached_property
    def block(self) -> Array:
        """The points as a block."""
        return self.scaler.block(Tile.of(self.features))

    @cached_property
    def block_weights(self) -> Array:
        """The weights as float32, with zeros for the block's padding."""
        return as_block(self.weights)

    @property
    def points(self) -> Array:
        """The points as float32 rows."""
        return self.block[:, : self.size].T

    @cached_property
    def quantisation(self) -> Array:
        """The least gap between two values of each feature, which is the quantisation step."""
        gaps = np.diff(np.sort(self.block[:, : self.size], axis=1), axis=1)
        least = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
        return np.where(np.isfinite(least), least, 0).astype(np.float64)

    def masses(self, labels: Array, count: int) -> Array:
        """The weight of each label."""
        return np.bincount(labels, self.weights, count)

    def means(self, labels: Array, count: int) -> Array:
        """The float64 mean point of each label, or NaN where it has none."""
        return self.scaler.forward(class_means(self.features, self.weights, labels, count))

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """`make()`, computed once for all the fits that share this coreset."""
        if key not in self._cache:
            self._cache[key] = make()
        value: Value = self._cache[key]
        return value

    def thin(self, size: int, rare: float = 0.5) -> Coreset:
        """About `size` of the points. The share `rare` of them is chosen by squared distance from
        the mean, which keeps small, distinct classes."""
        if self.size <= size:
            return self
        return self.cached(("thin", size, rare), lambda: self._thin(size, rare))

    def _thin(self, size: int, rare: float) -> Coreset:
        far = self.weights * np.einsum("ij,ij->j", self.block, self.block)[: self.size]
        need = (1 - rare) * self.weights / self.total + rare * far / (far.sum() or 1)
        rows, chance = evenly(need, size)
        return self.subset(rows, self.weights[rows] / chance)

    def along_main_axes(self, count: int) -> tuple[Coreset, Array]:
        """The points along their first `count` principal axes, and those axes as rows."""
        axes = principal_axes(self.points.astype(np.float64), self.weights, count)[0]
        points = along(axes, self.block)[:, : self.size].T
        return Coreset(points, self.weights, self.twins, Scaler.identity(count)), axes

    def subset(self, rows: Array, weights: Array) -> Coreset:
        """Some of the points, with new weights."""
        features = self.features.take(rows, axis=0)
        return replace(self, features=features, weights=weights, twins=self.twins[rows], rows=rows)

    def resampled(self, random: np.random.Generator) -> Coreset:
        """With random weights, as if `_RESAMPLE` other pixels had been drawn."""
        draws = self.weights * (min(_RESAMPLE, self.total) / self.total)
        weights = random.gamma(draws) / draws * self.weights
        return replace(self, weights=np.maximum(weights, 0.01))


def evenly(need: Array, size: int) -> tuple[Array, Array]:
    """Choose about `size` items at even steps of their cumulative `need`. Returns them, and the
    chance that each had. Items that need more than one step leave the rest to the others."""
    chance = np.zeros(len(need))
    for _ in range(4):
        sure = chance >= 1
        rest = need[~sure].sum()
        if not rest:
            break
        chance = np.where(sure, 1, need * (max(size - sure.sum(), 1) / rest)).clip(max=1)
        if np.count_nonzero(chance >= 1) == np.count_nonzero(sure):
            break
    steps = np.floor(np.cumsum(np.where(chance < 1, chance, 0)) + 0.5)
    rows = np.flatnonzero((steps > np.concatenate([[0], steps[:-1]])) | (chance >= 1))
    return rows, chance[rows]
