"""Work that is done ahead while the user chooses: compiling kernels, and features for the brush."""

import math
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

import napari_clusterseg as cs
from napari_clusterseg.gui.runs.rendering import Rendered
from napari_clusterseg.gui.runs.runner import Runner
from napari_clusterseg.gui.state.edits import Teach
from napari_clusterseg.gui.state.state import Fit
from napari_clusterseg.image.image import Image
from napari_clusterseg.methods import Method
from napari_clusterseg.pipeline.segmentation import Segmentation
from napari_clusterseg.progress import Progress

Exercises: TypeAlias = dict[Hashable, Callable[[Progress], object]]
"""Work whose results are thrown away, by the key under which each is marked as done."""

_SIDE = 160
"""A miniature this wide has enough distinct colours to be sampled, as a large image is."""

_MOST_VALUES = 2**20
_MOST_PIXELS_FOR_BRUSH = 2**24
_RESUME_MS = 300


class WarmUp(QObject):
    """Works in the background, but only while the user waits for nothing else.

    numba compiles one kernel at a time, so work done ahead would hold up the work that was asked
    for. `resumed` asks for another call of `start`, once the dock is idle again.
    """

    resumed = Signal()

    _compiled: ClassVar[set[Hashable]] = set()

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self._runner, self._is_put_off = runner, False
        self._under_way: set[Hashable] = set()
        self._with_features: weakref.WeakSet[Fit] = weakref.WeakSet()
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setInterval(_RESUME_MS)
        self._timer.timeout.connect(self._resume)
        runner.busy_changed.connect(self._on_busy)

    @property
    def is_pending(self) -> bool:
        """Whether it is at work, or will be once the dock is idle."""
        return self._is_put_off or self._runner.is_running("warm")

    def start(
        self, like: Image, kind: type[Method], *, gallery: bool, brushed: Rendered | None
    ) -> None:
        """Compile what a method and the brush need for such an image, and the `gallery` if asked.

        `brushed` is the result that the user is about to paint on, if any.
        """
        runner, left = self._runner, self._features_for(brushed)
        wanted: dict[Hashable, Callable[[Image, Progress], object]] = {
            **({"gallery": _suggest} if gallery else {}),
            kind: partial(_run, kind()),
            "brush": _correct,
        }
        for name, exercise in wanted.items():
            if (key := (name, (like.axes, like.n_channels, like.data.dtype))) not in self._compiled:
                left[key] = partial(_on_miniature, exercise, like)
        self._is_put_off = bool(left) and runner.busy
        is_covered = runner.is_running("warm") and set(left) <= self._under_way
        if left and not (self._is_put_off or is_covered):
            self._under_way = set(left)
            runner.start("warm", partial(_exercise, left), self._mark_done)

    def stop(self) -> None:
        """Stop, and don't resume."""
        self._runner.drop("warm")
        self._is_put_off = False

    def _features_for(self, rendered: Rendered | None) -> Exercises:
        """Computing the features that a first stroke needs. They are kept with the result."""
        if rendered is None or len(rendered.shown) > 1:
            return {}
        state = rendered.state
        if state.fit in self._with_features or any(isinstance(e, Teach) for e in state.edits):
            return {}
        return {state.fit: partial(_learn_nothing, rendered.shown[0].result)}

    def _mark_done(self, key: Hashable) -> None:
        self._under_way.discard(key)
        if isinstance(key, Fit):
            self._with_features.add(key)
        else:
            self._compiled.add(key)

    def _on_busy(self, busy: bool) -> None:
        if busy:
            self._is_put_off = self.is_pending
            self._runner.drop("warm")
            self._under_way.clear()
        elif self._is_put_off:
            self._timer.start()

    def _resume(self) -> None:
        if self._is_put_off and not self._runner.busy:
            self._is_put_off = False
            self.resumed.emit()


def _exercise(exercises: Exercises, progress: Progress) -> Iterator[Hashable]:
    for key, exercise in exercises.items():
        with suppress(ValueError):  # An image that is refused here is refused on Run too.
            exercise(progress)
        yield key


def _on_miniature(
    exercise: Callable[[Image, Progress], object], like: Image, progress: Progress
) -> None:
    """Exercise on some of an image's pixels, or on generated ones if it would have to be read."""
    side = min(_SIDE, math.isqrt(_MOST_VALUES // like.n_channels))
    most = {"C": like.n_channels, "S": 4, "Y": side, "X": side, "Z": 2, "T": 2}
    shape = [min(size, most[axis]) for axis, size in zip(like.axes, like.data.shape, strict=True)]
    if isinstance(like.data, np.ndarray) and not isinstance(like.data, np.memmap):
        spread = (np.arange(n) * size // n for n, size in zip(shape, like.data.shape, strict=True))
        data = np.ascontiguousarray(like.data[np.ix_(*spread)])
    else:
        data = np.random.default_rng(0).integers(1, 100, shape).astype(like.data.dtype)
    exercise(Image(data, like.axes, nodata=like.nodata), progress)


def _run(method: Method, image: Image, progress: Progress) -> None:
    result = cs.segment(image, method, progress=progress)
    result.recolored()
    result.table()
    result.inherit(result)


def _suggest(image: Image, progress: Progress) -> None:
    cs.suggest(image, progress=progress)


def _correct(image: Image, progress: Progress) -> None:
    result = cs.segment(image, cs.KMeans(n_clusters=2), progress=progress)
    examples, middle = np.zeros_like(result.labels), image.label_shape[-1] // 2
    examples[..., middle] = result.labels[..., middle]
    result.refine(examples, progress=progress)


def _learn_nothing(result: Segmentation, progress: Progress) -> None:
    correction = result.correction(None, progress)
    # Of a larger image most features would be dropped again, for want of memory.
    if result.labels.size <= _MOST_PIXELS_FOR_BRUSH:
        correction.result(progress)
