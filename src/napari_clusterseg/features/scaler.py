"""The centred and scaled space in which methods fit and label."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_clusterseg.arrays import Array, Numbers
from napari_clusterseg.features.extractor import FeatureExtractor
from napari_clusterseg.features.settings import Features
from napari_clusterseg.features.statistics import divided, mean_and_variance, weighted_quantile
from napari_clusterseg.kernels.blocks import LANES, padded, zeros
from napari_clusterseg.kernels.eigen import leading_axes
from napari_clusterseg.kernels.loading import project
from napari_clusterseg.tiling.tile import Tile

_BLOCK_VALUES = 2**18  # A megabyte: it stays in cache, and is worth a call from Python.
_SINGLE_OFFSET = 32  # In scaled units. Rounding it to float32 moves a point by 2e-6 at most.
_SINGLE_GAINS = (1e-15, 1e15)


@dataclass(frozen=True)
class Scaler:
    """`matrix @ ((features - offset) * gain)`, whose features have a mean variance near 1."""

    offset: Numbers
    gain: Numbers
    matrix: Numbers | None = None
    unit: float = 1.0
    """A length of 1 here, in the units in which objectives are reported: the image's own, unless
    it is standardised."""

    @classmethod
    def fit(cls, extractor: FeatureExtractor, rows: Array, weights: Array) -> Scaler:
        """The scaler for weighted rows of features."""
        return cls._of(extractor, extractor.features, rows, weights)[0]

    @classmethod
    def rough(cls, extractor: FeatureExtractor, rows: Array) -> tuple[Scaler, float]:
        """A quick one for a pilot's rows, with no principal components or percentiles, and the
        rows' mean squared length in its space."""
        features = extractor.features
        scaling = "standard" if features.scaling == "percentile" else features.scaling
        features = features.model_copy(update={"scaling": scaling, "n_components": None})
        scaler, variance = cls._of(extractor, features, rows, np.ones(len(rows)))
        return scaler, float(variance @ scaler.gain**2)

    @classmethod
    def _of(
        cls, extractor: FeatureExtractor, features: Features, rows: Array, weights: Array
    ) -> tuple[Scaler, Array]:
        """The scaler, and the variance of each feature."""
        n_values, n_coordinates = extractor.n_values, len(extractor.coordinate_axes)
        content = extractor.n_features - n_coordinates
        mean, variance = mean_and_variance(rows, weights, computed=not extractor.is_plain)
        standard = features.scaling == "standard" or extractor.standardises_by_default
        # Each feature is divided by the root of its entry here.
        squares = variance.copy()
        if features.scaling == "percentile" and n_values:
            tops = _high_percentiles(rows[:, :n_values], weights) ** 2
            relative = divided(variance[:n_values], tops)
            squares[:n_values] = tops * relative.mean()
        elif not standard and n_values:
            squares[:n_values] = variance[:n_values].mean()
        if n_coordinates:  # One scale for all of them keeps the aspect ratio.
            squares[content:] = variance[content:].mean()
        gain = divided(1, np.sqrt(squares))
        has_no_unit = content and (standard or features.scaling == "percentile")
        unit = 1.0 if has_no_unit else float(np.sqrt(squares[0])) or 1.0
        matrix, spread = None, float((variance * gain**2)[:content].sum())
        if features.n_components and features.n_components < content:
            scaled = (rows[:, :content] - mean[:content]) * gain[:content]
            matrix, spread = principal_axes(scaled, weights, features.n_components, n_coordinates)
        if 0 < features.position < 1 and n_coordinates and spread:
            gain[content:] *= np.sqrt(
                features.position / (1 - features.position) * spread / n_coordinates
            )
        return cls(mean, gain, matrix, unit), variance

    @classmethod
    def identity(cls, n_features: int) -> Scaler:
        """The space of points that are already scaled."""
        return cls(np.zeros(n_features), np.ones(n_features))

    @property
    def n_features(self) -> int:
        """The number of dimensions."""
        return len(self.offset if self.matrix is None else self.matrix)

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """The offset and the gain as kernels take them: in float32 where that is fine enough."""
        least, most = _SINGLE_GAINS
        used = self.gain != 0
        offset, gain = np.where(used, self.offset, 0), self.gain
        is_fine = (gain > least) & (gain < most) & (np.abs(offset * gain) < _SINGLE_OFFSET)
        dtype = np.float32 if (is_fine == used).all() else np.float64
        return offset.astype(dtype), gain.astype(dtype)

    def check(self, n_inputs: int) -> None:
        """Raise a `ValueError` unless it takes this many features."""
        matrix_fits = self.matrix is None or self.matrix.shape[1:] == (n_inputs,)
        if not (self.offset.shape == self.gain.shape == (n_inputs,) and matrix_fits):
            raise ValueError("the scaling doesn't match the features")

    def forward(self, rows: Array) -> Array:
        """Rows of features as float64 points in this space."""
        scaled: Array = (rows - self.offset) * self.gain
        return scaled if self.matrix is None else scaled @ self.matrix.T

    def backward(self, points: Array) -> Array:
        """The features of points. Dropped principal components come back as their mean."""
        scaled = points if self.matrix is None else points @ self.matrix
        features: Array = scaled / np.where(self.gain > 0, self.gain, np.inf) + self.offset
        return features

    def blocks(self, tile: Tile, rows: int = 0) -> Iterator[tuple[slice, Array]]:
        """The tile in cache-sized blocks, each with the pixels that it holds. The block is
        reused. A caller that fills `rows` more rows per block gets shorter ones. Blocks with
        no included pixel are left out."""
        step = max(8, _BLOCK_VALUES // (len(self.offset) + rows) // LANES) * LANES
        loaded = zeros(len(self.offset), padded(min(step, tile.size)))
        block = loaded if self.matrix is None else zeros(len(self.matrix), loaded.shape[1])
        matrix = None if self.matrix is None else np.ascontiguousarray(self.matrix, np.float32)
        for first in range(0, tile.size, step):
            size = min(step, tile.size - first)
            if tile.keep is not None and not tile.keep[first : first + size].any():
                continue
            tile.load(first, size, *self.factors, loaded)
            if matrix is not None:
                project(loaded, size, matrix, block)
            yield slice(first, first + size), block

    def block(self, tile: Tile) -> Array:
        """The whole tile as one block."""
        whole = zeros(self.n_features, padded(tile.size))
        if self.matrix is None and tile.keep is None:
            tile.load(0, tile.size, *self.factors, whole)
            whole[:, tile.size :] = 0
            return whole
        for pixels, block in self.blocks(tile):
            whole[:, pixels] = block[:, : pixels.stop - pixels.start]
        return whole


def _high_percentiles(rows: Array, weights: Array) -> Array:
    """Per column, the 99.9th percentile of the magnitudes that are not 0."""
    tops = np.zeros(rows.shape[1])
    for column, values in enumerate(rows.T):
        if (present := values != 0).any():
            tops[column] = weighted_quantile(np.abs(values[present] * 1.0), weights[present], 0.999)
    return tops


def principal_axes(
    scaled: Array, weights: Array, count: int, extra: int = 0
) -> tuple[Array, float]:
    """The projection on `count` components, which lets `extra` more features through, and the
    variance that the components keep. It overwrites `scaled`, whose mean must be 0."""
    scaled *= np.sqrt(weights / weights.sum())[:, None]
    variances, axes = leading_axes(scaled, count)
    # An eigenvector's sign is arbitrary. Uneven weights decide it even for (1, -1).
    axes *= np.where(axes @ np.sqrt(np.arange(2, axes.shape[1] + 2)) < 0, -1, 1)[:, None]
    matrix = np.zeros((count + extra, axes.shape[1] + extra))
    matrix[:count, : axes.shape[1]] = axes
    matrix[count:, axes.shape[1] :] = np.eye(extra)
    return matrix, float(variances.sum())


def along(axes: Array, block: Array) -> Array:
    """A block projected on the rows of `axes`."""
    out = zeros(len(axes), block.shape[1])
    project(block, block.shape[1], np.ascontiguousarray(axes, np.float32), out)
    return out
