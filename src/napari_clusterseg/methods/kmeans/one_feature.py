"""The best k-means of one feature, by dynamic programming over its sorted values."""

from functools import partial

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.coreset.coreset import Coreset
from napari_clusterseg.kernels import pool
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.progress import Tick

_CLASSES_PER_TICK = 16
_WORK_PER_VALUE = 64  # For each class, in the units of the pool's `cost`.


class _Prefixes:
    """The best partition of each prefix of some weighted values, into more and more classes.

    Inertia is a constant minus the sum over classes of moment**2 / mass, which is the `gain`.
    """

    def __init__(self, values: Array, weights: Array) -> None:
        self._mass, self._moment = (
            np.concatenate([[0], np.cumsum(each)]) for each in (weights, weights * values)
        )
        self.gain = np.concatenate([[-np.inf], self._moment[1:] ** 2 / self._mass[1:]])
        self._splits: list[Array] = []

    def grow(self, classes: int) -> None:
        """Add classes until there are this many. A prefix with fewer values has the gain -inf."""
        for known in range(len(self._splits) + 1, classes):
            before, size = self.gain, len(self.gain) - 1
            self.gain = np.full(size + 1, -np.inf)
            splits = np.zeros(size + 1, np.uint16 if size <= 2**16 else np.uint32)
            _add_class(self._mass, self._moment, before, known, self.gain, splits)
            self._splits.append(splits)

    def edges(self, stop: int) -> list[int]:
        """The edges of the classes of the first `stop` values, from `stop` down to 0."""
        edges = [stop]
        for splits in reversed(self._splits):
            edges.append(int(splits[edges[-1]]))
        return [*edges, 0]


def optimal_centers(coreset: Coreset, count: int, tick: Tick) -> Array:
    """The centres of the partition with the least inertia.

    Half of the classes are laid from the dark end and half from the bright one, side by side, and
    they meet where their gains add up to most.
    """
    labels, size = np.zeros(coreset.size, np.uint16), coreset.size
    if count > 1:
        values = coreset.scaler.forward(coreset.features)[:, 0]
        order = np.argsort(values, kind="stable")
        dark, bright = (_Prefixes(values[o], coreset.weights[o]) for o in (order, order[::-1]))
        halves = (dark, count // 2), (bright, count - count // 2)
        for done in range(0, count - count // 2, _CLASSES_PER_TICK):
            tick(2 * done / count)
            work = partial(_grow, done + _CLASSES_PER_TICK)
            list(pool.each(work, halves, cost=_WORK_PER_VALUE * size * (count // 2 - 1)))
        middle = int(np.argmax(dark.gain + bright.gain[::-1]))
        edges = [*dark.edges(middle)[:0:-1], *(size - at for at in bright.edges(size - middle))]
        labels[order] = np.repeat(np.arange(count), np.diff(edges))
    return coreset.means(labels, count)


def _grow(most: int, half: tuple[_Prefixes, int]) -> None:
    prefixes, classes = half
    prefixes.grow(min(classes, most))


@kernel
def _add_class(
    mass: Array, moment: Array, before: Array, classes: int, gain: Array, splits: Array
) -> None:
    """For each long enough prefix, the best start of one more class after `classes` others.

    That start never moves back as the prefix grows. So the prefixes are solved at ever finer
    strides, each between the answers of its solved neighbours.
    """
    first, last, stride = classes + 1, len(mass) - 1, 1
    while 2 * stride <= last - first + 1:
        stride *= 2
    while stride:
        for stop in range(first + stride - 1, last + 1, 2 * stride):
            low = np.int64(splits[stop - stride]) if stop - stride >= first else classes
            high = np.int64(splits[stop + stride]) if stop + stride <= last else last
            best, most = low, -np.inf
            for start in range(low, high + 1 if high < stop else stop):
                at = np.uint64(start)
                between = moment[stop] - moment[at]
                value = before[at] + between * between / (mass[stop] - mass[at])
                if value > most:
                    best, most = start, value
            gain[stop], splits[stop] = most, best
        stride //= 2
