"""Fitting a Gaussian mixture by weighted EM, from the k-means solution."""

import math

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import as_block
from napari_clusterseg.kernels.powers import LOG2_E
from napari_clusterseg.methods.components import Components, single
from napari_clusterseg.methods.fitting import Fit, Iteration, Run, partition_scores
from napari_clusterseg.methods.kmeans.engine import best_centers
from napari_clusterseg.methods.mixture import GaussianMixture
from napari_clusterseg.methods.mixture.gaussians import Gaussians, scatter, variance_floor
from napari_clusterseg.methods.mixture.kernels import posteriors
from napari_clusterseg.pixels.memory import require
from napari_clusterseg.pixels.summary import Summary

COMPONENTS = Gaussians

_COVARIANCE_COPIES = 40  # Working arrays, and the history of a usual fit.


def fit(method: GaussianMixture, summary: Summary, run: Run) -> Fit:
    """Fit a Gaussian mixture."""
    require(
        _COVARIANCE_COPIES * 8 * method.n_clusters * summary.space.n_features**2,
        "The covariances",
        "Ask for fewer classes, or set Features(n_components=...).",
    )
    return expect_and_maximise(method, summary, best_centers(summary, method.n_clusters, run), run)


def expect_and_maximise(method: GaussianMixture, summary: Summary, centers: Array, run: Run) -> Fit:
    """EM from the partition by nearest centre. The objective is the log-likelihood per pixel."""
    block, weights, kind = summary.block, summary.block_weights, method.covariance
    shares = as_block(Components(centers).winners(summary) == np.arange(len(centers))[:, None])
    floor = variance_floor(summary, len(centers))
    to_image_units = len(block) * math.log(summary.space.unit)
    iterations: list[Iteration] = []
    converged = False
    for _ in run.iterate(method.max_iter):
        pivots = single(centers)
        mixture = Gaussians.from_scatter(
            scatter(block, weights, shares, pivots, kind), pivots, kind, floor
        )
        bits = posteriors(block, summary.size, weights, mixture.densities(), shares)
        likelihood, centers = bits / LOG2_E / summary.total - to_image_units, mixture.centers
        converged = bool(iterations) and abs(likelihood - iterations[-1].objective) <= method.tol
        iterations.append(Iteration(mixture, likelihood))
        if converged:
            break
    count, d = centers.shape
    spreads = {
        "full": count * d * (d + 1) // 2,
        "tied": d * (d + 1) // 2,
        "diag": count * d,
        "spherical": count,
    }
    parameters = spreads[kind] + count * d + count - 1
    bic = parameters * math.log(summary.total) - 2 * summary.total * likelihood
    scores = {"bic": bic, "log_likelihood": likelihood}
    return Fit(iterations, converged, scores | partition_scores([(shares, weights)], summary.total))
