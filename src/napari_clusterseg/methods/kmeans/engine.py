"""Fitting k-means: many starts on a few points, then the best of them on all."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.features.scaler import Scaler
from napari_clusterseg.kernels import pool
from napari_clusterseg.kernels.eigen import leading_axes
from napari_clusterseg.methods.components import Components, single
from napari_clusterseg.methods.fitting import FitContext, FitResult, Iteration
from napari_clusterseg.methods.kmeans import KMeans, starts
from napari_clusterseg.methods.kmeans.kernels import inertia_of, lloyd
from napari_clusterseg.methods.kmeans.one_feature import optimal_centers
from napari_clusterseg.progress import Tick, ignore

COMPONENTS = Components

_TRIAL_POINTS = (2048, 6144)  # The least and the most.
_TRIAL_POINTS_PER_CLASS = 256
_TRIAL_TOL = 1e-3
_FINALISTS = 2
_SPARE_EVERY = 4  # One start in this many has spare centres.
_MOST_SPARE_CENTERS = 32
_SPARE_ITERATIONS = 2
_SPARE_AXES = 4
_LEAST_PATIENCE = 8
_AGREEMENT = 0.002  # Starts agree if their inertias differ by less than this share.
_LEAST_AGREEING = 5
_WORK_PER_CALL = 2**28  # Multiplications between chances to cancel: about 10 ms.


@dataclass(frozen=True)
class LloydRun:
    """One run of Lloyd's iteration."""

    iterates: Array
    """`(iterations + 1, k, features)`: the start, and the centres after each iteration."""
    inertias: list[float]
    """The inertia of each of `iterates` but the last."""
    assignments: Array
    """The class of each point. The last centres are the means of these classes."""
    masses: Array
    """The weight of each of those classes."""
    converged: bool


def fit(method: KMeans, coreset: Coreset, context: FitContext) -> FitResult:
    """Fit k-means."""
    count = min(method.n_clusters, coreset.size)
    if method.init == "k-means++" and coreset.scaler.n_features == 1:
        final, converged = optimal_centers(coreset, count, context.tick), True
        iterates, inertias = [], []
    else:
        trial, last = _search(method, coreset, count, context)
        # Lloyd's centres are float32. These are exact where a class holds one value.
        final = coreset.means(last.assignments, len(last.masses))
        final = np.where(np.isnan(final), last.iterates[-1], final)
        iterates, inertias, converged = [*last.iterates[1:-1]], last.inertias[1:], last.converged
        if trial is not None and trial.inertias:
            # The trial's inertias are those of its few points. They are moved to meet the run's.
            shift = last.inertias[0] - trial.inertias[-1]
            earlier = [value + shift for value in trial.inertias[1:]]
            iterates = [*trial.iterates[1:], *iterates]
            inertias = [*earlier, last.inertias[0], *inertias]
    winners = np.empty(coreset.block.shape[1], np.float32)
    iterates.append(final)
    inertias.append(inertia_of(coreset.block, coreset.block_weights, single(final), winners))
    # Rounding can raise the inertia by a hair.
    objectives = np.maximum.accumulate(inertias[::-1])[::-1] * coreset.scaler.unit**2
    iterations = [
        Iteration(Components(centers.astype(np.float64)), objective)
        for centers, objective in zip(iterates, objectives.tolist(), strict=True)
    ]
    masses = coreset.masses(winners[: coreset.size].astype(np.intp), len(final))
    return FitResult(iterations, converged, {"inertia": iterations[-1].objective}, masses=masses)


def best_centers(coreset: Coreset, count: int, context: FitContext) -> Array:
    """The centres that k-means finds by default, as a start for other methods."""
    return fit(KMeans(n_clusters=count), coreset, context).iterations[-1].components.centers


def inertia(coreset: Coreset, centers: Array) -> float:
    """The weighted sum of squared distances to the nearest centre."""
    winners = np.empty(coreset.block.shape[1], np.float32)
    return inertia_of(coreset.block, coreset.block_weights, single(centers), winners)


def run_lloyd(
    coreset: Coreset, start: Array, max_iter: int, tol: float, tick: Tick = ignore
) -> LloydRun:
    """Lloyd's iteration from `start`."""
    block, (count, size) = coreset.block, start.shape
    state, sums = np.empty((3, block.shape[1]), np.float32), np.zeros((count, size + 1))
    state[0] = count
    batches = [single(start)[None]]
    inertias: list[float] = []
    converged = False
    while not converged and len(inertias) < max_iter:
        tick(len(inertias) / (len(inertias) + 20))
        batch = min(max_iter - len(inertias), 64, 1 + _WORK_PER_CALL // (block.size * count))
        centers, values = np.empty((batch + 1, count, size), np.float32), np.empty(batch)
        centers[0] = batches[-1][-1]
        done, converged = lloyd(block, coreset.block_weights, state, sums, centers, values, tol)
        batches.append(centers[1 : done + 1])
        inertias += values[:done].tolist()
    assignments = state[0, : coreset.size].astype(np.uint16)
    return LloydRun(np.concatenate(batches), inertias, assignments, sums[:, size], converged)


def _search(
    method: KMeans, coreset: Coreset, count: int, context: FitContext
) -> tuple[LloydRun | None, LloydRun]:
    """The trial that led to the best start, if there were trials, and its run on the coreset."""
    if not isinstance(method.init, str):
        start = context.locate(np.array(method.init))
        return None, run_lloyd(coreset, start, method.max_iter, method.tol, context.tick)
    if method.init == "corners":
        start = starts.corners(coreset, count, context.random())
        return None, run_lloyd(coreset, start, method.max_iter, method.tol, context.tick)
    n_axes = count + _SPARE_AXES
    if method.n_init == 1 or len(coreset.block) <= 3 * n_axes or coreset.size <= n_axes:
        return _best_run(method, coreset, count, context)
    # With many more features than classes, the search along the leading axes is the trial.
    reduced, axes = coreset.cached(
        (along_leading_axes, n_axes), partial(along_leading_axes, coreset, n_axes)
    )
    brief = method.model_copy(update={"max_iter": method.max_iter // 2})
    trial = _best_run(brief, reduced, count, context)[1]
    trial = replace(trial, iterates=trial.iterates @ axes)
    return trial, _go_on(method, coreset, lambda _: context.tick(1), trial)


def _best_run(
    method: KMeans, coreset: Coreset, count: int, context: FitContext
) -> tuple[LloydRun, LloydRun]:
    """Of the best trials, the one that ends best on all the points, and that run."""
    trials = _finalists(method, coreset, count, context)
    work = partial(_go_on, method, coreset, ignore)
    runs = pool.each(work, trials, lambda _: context.tick(1), coreset.block.size * count)
    return min(zip(trials, runs, strict=True), key=lambda pair: pair[1].inertias[-1:])


def _go_on(method: KMeans, coreset: Coreset, tick: Tick, trial: LloydRun) -> LloydRun:
    left = method.max_iter - len(trial.inertias)
    return run_lloyd(coreset, trial.iterates[-1], left, method.tol, tick)


def _finalists(method: KMeans, coreset: Coreset, count: int, context: FitContext) -> list[LloydRun]:
    """The best of short runs from up to `n_init` starts on a few of the points.

    Some starts have spare centres, and then join the closest classes. That avoids most poor
    optima, but tends to find the same one each time, so plain starts keep the search varied. It
    ends when enough starts agree on the best, or bring no better one.
    """
    few = _few(coreset, count)
    draw = starts.plus_plus if method.init == "k-means++" else starts.at_random

    def trial(number: int) -> tuple[float, LloydRun]:
        spare = 0 if number % _SPARE_EVERY else min(count, _MOST_SPARE_CENTERS)
        start = draw(few, min(count + spare, few.size), context.random(number))
        if len(start) > count:
            rough = run_lloyd(few, start, _SPARE_ITERATIONS, 0.0)
            start = starts.joined(rough.iterates[-1], rough.masses, count)
        run = run_lloyd(few, start, method.max_iter // 2, max(method.tol, _TRIAL_TOL))
        # The few points would favour the run that fits their own noise.
        return inertia(coreset, run.iterates[-1]), run

    patience = max(_LEAST_PATIENCE, method.n_init // 2)
    enough = max(_LEAST_AGREEING, method.n_init // 3)
    scores, runs, fruitless = list[float](), list[LloydRun](), 0
    for score, run in pool.each(trial, range(method.n_init), context.tick, few.block.size * count):
        is_better = (1 + _AGREEMENT) * score < min(scores, default=math.inf)
        fruitless = 0 if is_better else fruitless + 1
        scores.append(score)
        runs.append(run)
        agreeing = sum(each <= (1 + _AGREEMENT) * min(scores) for each in scores)
        if agreeing >= enough or fruitless >= patience:
            break
    ranked = sorted(range(len(runs)), key=scores.__getitem__)
    return [runs[number] for number in ranked[: 1 if agreeing >= enough else _FINALISTS]]


def _few(coreset: Coreset, count: int) -> Coreset:
    least, most = _TRIAL_POINTS
    return coreset.thin(min(max(_TRIAL_POINTS_PER_CLASS * count, least), most))


def along_leading_axes(coreset: Coreset, count: int) -> tuple[Coreset, Array]:
    """The points along roughly their first principal axes, which hold all that k-means can tell
    apart, and those axes as rows."""
    few = _few(coreset, count - _SPARE_AXES)
    roots = single(np.sqrt(few.weights / few.total))
    with pool.one_blas_thread():
        rows = (few.block[:, : few.size] * roots).T
        axes = single(leading_axes(rows, count, most_exact=0, iterations=1)[1])
        points = (axes @ coreset.block)[:, : coreset.size].T
    return Coreset(points, coreset.weights, coreset.twins, Scaler.identity(count)), axes
