"""Evening out the light on a slide, by the brightness of its bare glass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.polynomial import legendre

from napari_clusterseg.arrays import Array
from napari_clusterseg.errors import UnusableValuesError
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.statistics import weighted_quantile
from napari_clusterseg.features.step import Observations, Step, StepInput
from napari_clusterseg.kernels.blocks import empty
from napari_clusterseg.kernels.filtering import band_of, mix_rows
from napari_clusterseg.tiling.boxes import Box

_NODES = 49  # Along Y and along X.
_DEGREE = 4
_CELLS = 12
_HIGH = 0.95
_ROUNDS = 30
_TOLERANCE = 0.03  # A pixel this much darker than the surface, in log brightness, is no glass.
_STIFFNESS = 1e-5
_LEAST_SUPPORT = 8.0  # The local correction counts half where this many sampled pixels are near.


@dataclass(frozen=True, eq=False)
class Glass(Step):
    """Divides the values by those of the glass at each place.

    A blur would take the tissue for a shadow, and leave a bright halo around it. So a smooth
    surface is laid on the brightest pixels, and bridges the tissue. Where there is glass, a
    Gaussian of `sigma` then corrects it. The result is learned on a grid of nodes, as
    `(values + 2, nodes, nodes)`, whose last two planes are the nodes' Y and X.
    """

    sigma: float

    name = "glass"
    is_pointwise = False
    ignores_gain = True

    @classmethod
    def of(cls, given: StepInput) -> Self | None:
        features = given.features
        applies = given.flattens_by == "glass"
        return cls(given.planes, features.flatten) if applies else None

    @property
    def scope(self) -> Literal["image"]:
        return "image"

    def learn(self, seen: Observations) -> Array:
        rows, weights, places = seen.located_sample()
        lit = (rows[:, : self.n_values] > 0).all(axis=1)
        if not lit.any():
            raise UnusableValuesError(
                'The image has no bright glass to flatten by. Set flatten_mode="subtract".'
            )
        logs = np.log(rows[lit, : self.n_values].astype(np.float64))
        weights, (y, x) = weights[lit] / weights[lit].mean(), places[lit, 2:].T
        nodes = [np.linspace(0, max(size - 1, 1), _NODES) for size in seen.shape[2:]]
        y_share, x_share, brightness = y / nodes[0][-1], x / nodes[1][-1], logs.mean(axis=1)
        terms, dome = _polynomials(y_share, x_share), _envelope(y_share, x_share, brightness)
        weights = weights * _is_glass(terms, brightness - dome, weights)
        # The dome is a quadratic, so these terms hold it exactly. It stands where no glass does.
        surface = np.linalg.lstsq(terms, dome)[0][:, None] + _fit(
            terms, logs - dome[:, None], weights
        )
        grid = np.meshgrid(*nodes, indexing="ij")
        smooth = _polynomials(*(axis.ravel() / axis.max() for axis in grid)) @ surface
        near_y, near_x = (
            np.exp(-0.5 * ((at[:, None] - pixel) / max(self.sigma / step, at[1])) ** 2)
            for at, pixel, step in zip(nodes, (y, x), seen.spacing[1:], strict=True)
        )
        near_x *= weights
        support = near_y @ near_x.T + _LEAST_SUPPORT
        local = [(near_y * rest) @ near_x.T / support for rest in (logs - terms @ surface).T]
        return np.concatenate([np.exp(smooth.T.reshape(-1, _NODES, _NODES) + local), grid])

    def apply(self, planes: Planes, box: Box) -> Planes:
        assert self.learned is not None
        along_y = _between(self.learned[-2, :, 0], planes.coordinates(2))
        along_x = _between(self.learned[-1, 0], planes.coordinates(3))
        first = int(along_y[0][0])
        gains = 1 / self.learned[:-2, first : along_y[0][-1] + 2]
        rows = (gains[..., along_x[0][:, None] + [0, 1]] * along_x[1]).sum(axis=-1)
        gain, band = empty(1, len(box[2]), len(box[3])), band_of(along_y[0] - first, along_y[1])
        for plane, nodes in zip(planes.array, rows.astype(np.float32, order="C"), strict=False):
            mix_rows(nodes[None], band, gain)
            plane *= gain
        return planes


def _polynomials(y: Array, x: Array) -> Array:
    """`(n, terms)`: the Legendre products up to `_DEGREE` at places from 0 to 1, lowest first."""
    along_y, along_x = (legendre.legvander(2 * axis - 1, _DEGREE) for axis in (y, x))
    degrees = [(i, total - i) for total in range(_DEGREE + 1) for i in range(total + 1)]
    return np.stack([along_y[:, i] * along_x[:, j] for i, j in degrees], axis=1)


def _fit(terms: Array, values: Array, weights: Array) -> Array:
    """Weighted least squares, which keeps the surface flat where no pixel holds it."""
    weighted = terms.T * weights
    stiffness = _STIFFNESS * weights.sum() * np.arange(terms.shape[1]) ** 2
    return np.linalg.solve(weighted @ terms + np.diag(stiffness), weighted @ values)


def _envelope(y: Array, x: Array, brightness: Array) -> Array:
    """At each pixel, the height of a dome that rests on the brightest parts of the image.

    Light falls off from a centre, so the dome may be flat or tilted, but never sags into tissue.
    """
    row, column = ((axis * _CELLS).astype(int).clip(max=_CELLS - 1) for axis in (y, x))
    cell = row * _CELLS + column
    order = np.lexsort((brightness, cell))
    _, starts, counts = np.unique(cell[order], return_index=True, return_counts=True)
    tops = order[starts + (0.9 * (counts - 1)).astype(int)]
    terms = np.stack([np.ones_like(y), y, x, y**2, x**2], axis=1)
    weights, dome = np.ones(len(tops)), np.zeros(5)
    for _ in range(_ROUNDS):  # A high quantile regression, by reweighted least squares.
        free = np.ones(5, bool)
        for _ in range(3):
            root, dome = np.sqrt(weights), np.zeros(5)
            dome[free] = np.linalg.lstsq(
                terms[tops][:, free] * root[:, None], brightness[tops] * root
            )[0]
            if (dome[3:] <= 0).all():
                break
            free[3:] &= dome[3:] <= 0
        rest = brightness[tops] - terms[tops] @ dome
        weights = np.where(rest > 0, _HIGH, 1 - _HIGH) / np.maximum(np.abs(rest), 1e-3)
    heights: Array = terms @ dome
    return heights


def _is_glass(terms: Array, rest: Array, weights: Array) -> Array:
    """Which pixels are glass, from their log brightness above the dome. They start as those near
    it, and a freer surface then follows the glass where the dome doesn't."""
    glass: Array = rest > min(-2 * _TOLERANCE, rest.max() - _TOLERANCE)
    for _ in range(4):
        left = rest - terms @ _fit(terms, rest, weights * glass)
        noise = 1.5 * weighted_quantile(np.abs(left[glass]), weights[glass], 0.5)
        glass = left >= -max(_TOLERANCE, 2.5 * float(noise))
    return glass


def _between(nodes: Array, pixels: Array) -> tuple[Array, Array]:
    """The band that interpolates from evenly spaced nodes to pixels."""
    at = (pixels / nodes[1]).clip(0, len(nodes) - 1)
    below = np.minimum(at.astype(np.int64), len(nodes) - 2)
    return below, np.stack([below + 1 - at, at - below], axis=1).astype(np.float32)


STEP = Glass
