"""The dock's speed: a step of a slider, the gallery and strokes, its other jobs, and Run.

Usage: python benchmarks/dock.py [slider] [steps] [jobs] [methods] [first] [64x64] [1MP] [10MP]
Without a screen, run it under `xvfb-run -a`. By default it runs every part but `first`, on each
size. `first` is the first use after installing: set `NUMBA_CACHE_DIR` to an empty folder for it.

A time runs from the click or the move until the layers hold the new result. A stall is the longest
gap between two ticks of a 1 ms timer on the GUI thread, napari's own drawing included. Without a
graphics card that drawing is done in software, so the slider is also timed with it turned off.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer
from skimage import data, transform
from sklearn.cluster import AffinityPropagation

import napari_clusterseg as cs
from napari_clusterseg.gui import ClusterDock

SIZES = {"64x64": (64, 64), "1MP": (1000, 1000), "10MP": (2500, 4000)}
SIZES = {name: shape for name, shape in SIZES.items() if name in sys.argv} or SIZES
CHOOSING = 3000


def photograph(shape: tuple[int, int]) -> np.ndarray:
    """A photograph at this size, with a camera's noise so that enlarging doesn't simplify it."""
    smooth = transform.resize(data.coffee(), shape, order=1, preserve_range=True)
    noise = np.random.default_rng(0).normal(0, 2, smooth.shape)
    return (smooth + noise).clip(0, 255).astype(np.uint8)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def idle(duration: int = 100) -> None:
    loop = QEventLoop()
    QTimer.singleShot(duration, loop.quit)
    loop.exec()


class Timing(NamedTuple):
    """Milliseconds from an action to the first and the last result, and of the longest stall."""

    first: float
    last: float
    stall: float


def through_dock(
    dock: ClusterDock, action: Callable[[], object], signal=None, after: int = 0
) -> Timing:
    """Time `action`, `after` some idle milliseconds. A result is new layers, or else `signal`."""
    signal = signal or dock.controller.changed
    ticks, shown = [time.perf_counter()], []

    def on_shown() -> None:
        shown.append(time.perf_counter())

    timer = QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    signal.connect(on_shown)
    timer.start(1)
    if after:
        idle(after)
    start = time.perf_counter()
    action()
    dock.wait()
    idle()
    timer.stop()
    signal.disconnect(on_shown)
    return Timing(
        1000 * (shown[0] - start), 1000 * (shown[-1] - start), 1000 * np.diff(ticks).max()
    )


def open_dock(viewer: napari.Viewer, image: np.ndarray, title: str) -> ClusterDock:
    """A dock that has run once on `image`, so that its kernels are loaded and its layers exist."""
    viewer.add_image(image, name="image")
    dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", title)[1]
    through_dock(dock, dock.run)
    while dock.warm_up.is_pending:
        idle()
    return dock


def close_dock(viewer: napari.Viewer, dock: ClusterDock) -> None:
    viewer.layers.clear()
    viewer.window.remove_dock_widget(dock)
    idle()


def scikit_learn(image: np.ndarray) -> None:
    pixels = image.reshape(-1, 3).astype(np.float32)
    sample = pixels[np.random.default_rng(0).choice(len(pixels), 1000, replace=False)]
    AffinityPropagation(damping=0.9, random_state=0).fit(sample).predict(pixels)


def slider(viewer: napari.Viewer) -> None:
    image = photograph((2000, 2000))
    peer = min(milliseconds(partial(scikit_learn, image)) for _ in range(3))
    print(f"One slider step on 4 MP RGB. scikit-learn's AP and predict: {peer:.0f} ms\n")
    print("| dock | layers shown | median ms | slowest ms | ratio | longest stall, ms |")
    print("|---|---|---|---|---|---|")
    for title in ("Affinity propagation", "AP + CURE"):
        dock = open_dock(viewer, image, title)
        handle = dock.tune.method.controls["preference"].slider
        for shown in ("labels", "labels and recoloured", "labels, window not drawn"):
            viewer.layers[f"image {title} recoloured"].visible = "recoloured" in shown
            dock.window().setUpdatesEnabled("not drawn" not in shown)
            idle(500)
            handle.setSliderDown(True)
            moves = [partial(handle.setValue, position) for position in range(-40, 21, 5)]
            _, times, stalls = zip(*(through_dock(dock, move) for move in moves), strict=True)
            handle.setSliderDown(False)
            dock.wait()
            median = statistics.median(times)
            print(
                f"| {title} | {shown} | {median:.0f} | {max(times):.0f} | {peer / median:.0f}x "
                f"| {max(stalls):.0f} |"
            )
        dock.window().setUpdatesEnabled(True)
        close_dock(viewer, dock)


def steps(viewer: napari.Viewer) -> None:
    print("\n| step | RGB image | dock, ms | longest stall, ms |")
    print("|---|---|---|---|")
    for size, shape in SIZES.items():
        dock = open_dock(viewer, photograph(shape), "Segment")
        viewer.reset_view()
        dock.look.count.setValue(4)
        for step, total, stall in _steps(dock, 0):
            print(f"| {step} | {size} | {total:.0f} | {stall:.0f} |", flush=True)
        through_dock(dock, dock.run)
        dock.brush.use("paint")
        _, total, stall = through_dock(dock, partial(_dab, dock, 1), after=CHOOSING)
        print(f"| a first stroke, after 3 s of aiming | {size} | {total:.0f} | {stall:.0f} |")
        close_dock(viewer, dock)


def first(viewer: napari.Viewer) -> None:
    print("\n| step, after 3 s of choosing | RGB image | dock, ms | longest stall, ms |")
    print("|---|---|---|---|")
    size, shape = [*SIZES.items()][-1]
    viewer.add_image(photograph(shape), name="image")
    dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", "Segment")[1]
    for step, total, stall in _steps(dock, CHOOSING):
        print(f"| {step} | {size} | {total:.0f} | {stall:.0f} |", flush=True)
    close_dock(viewer, dock)


def _steps(dock: ClusterDock, after: int) -> Iterator[tuple[str, float, float]]:
    """Look, pick and correct, each `after` some idle milliseconds: the title, time and stall."""
    gallery, timed = dock.look.gallery, partial(through_dock, dock, after=after)
    looking = timed(dock.look.suggest, gallery.model().rowsInserted)
    yield "the first thumbnail", looking.first, looking.stall
    yield "all thumbnails", looking.last, looking.stall
    yield "picking one", *timed(partial(gallery.picked.emit, 0))[1:]
    dock.brush.use("paint")
    for number, title in enumerate(("the first stroke", "the second"), 1):
        yield title, *timed(partial(_dab, dock, number))[1:]
    yield "Undo", *through_dock(dock, dock.undo)[1:]
    dock.controller.select([1, 2])
    yield "Merge", *through_dock(dock, dock.classes.merge.click)[1:]


def _dab(dock: ClusterDock, label: int) -> None:
    layer = dock.brush.layer
    layer.paint(np.multiply(layer.data.shape, label / 4), label)


def jobs(viewer: napari.Viewer) -> None:
    print("\n| job | RGB image | function, ms | dock, ms | longest stall, ms |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for size, shape in SIZES.items():
            dock = open_dock(viewer, photograph(shape), "K-means")
            for job, function, action, signal in _jobs(dock, Path(folder)):
                state, times = dock.controller.state(), []
                if size == next(iter(SIZES)):
                    function()  # This loads its kernels.
                while len(times) < 2 and sum(each[1] for each in times) < 500:
                    dock.controller.select([2])
                    times.append((milliseconds(function), *through_dock(dock, action, signal)))
                    if dock.controller.state() is not state:
                        through_dock(dock, dock.undo)
                plain, docked, _, stall = np.min(times, axis=0)
                print(f"| {job} | {size} | {plain:.0f} | {docked:.0f} | {stall:.0f} |", flush=True)
            close_dock(viewer, dock)


def _jobs(dock: ClusterDock, folder: Path) -> Iterator[tuple[str, Callable, Callable, object]]:
    """Each job's name, its function, its click, and the signal that says it is done."""
    result, viewer = dock.result, dock.controller.viewer
    changed, finished = dock.controller.changed, dock.controller.runner.finished
    truth = cs.segment(result.image, cs.KMeans(n_clusters=6)).labels
    rows, columns = (np.arange(n) * 10 // n for n in truth.shape)
    fields = (1 + 10 * rows[:, None] + columns).astype(np.uint8)
    correct, measure = dock.correct, dock.measure
    reference = viewer.add_labels(truth, visible=False)
    correct.known.reference.choose(reference)
    measure.compare.reference.choose(reference)
    measure.regions.regions.choose(viewer.add_labels(fields, visible=False))

    def clean() -> None:
        dock.cleanup = cs.Cleanup(majority=3, min_size=20)
        correct.cleanup.edited.emit("min_size")

    def objects(split: bool) -> None:
        result.measure_objects(result.objects([2], split)).to_frame(result.image)

    def count_anew() -> None:
        measure.objects.layer = None
        measure.objects.run.click()

    dock.show_page("Correct")
    halves = cs.KMeans(n_clusters=2)
    yield "Split", partial(result.split, 2, halves), correct.split.click, changed
    yield "Group", partial(result.group, 2), correct.group.click, changed
    yield "Name the classes", partial(result.assign, truth), correct.known.assign.click, changed
    yield "Clean up", partial(result.clean, 3, 20), clean, changed
    dock.show_page("Measure")
    measure.switches["Objects"].click()
    measure.objects.split.setChecked(False)
    yield "Count objects, into a new layer", partial(objects, False), count_anew, finished
    yield "Count them again", partial(objects, False), measure.objects.run.click, finished
    measure.objects.split.setChecked(True)
    yield "Count them again, parted", partial(objects, True), measure.objects.run.click, finished
    measure.switches["Regions"].click()
    yield "100 regions", partial(result.table, regions=fields), measure.regions.run.click, finished
    measure.switches["Compare"].click()
    yield (
        "Compare",
        partial(cs.metrics.agreement, result, truth),
        measure.compare.run.click,
        finished,
    )
    dock.show_page("Save")
    path = folder / "labels.tif"
    yield "Export", partial(result.save, path), partial(dock.export, path), finished


def methods(viewer: napari.Viewer) -> None:
    print("\n| method | RGB image | function, ms | dock, ms | longest stall, ms |")
    print("|---|---|---|---|---|")
    images = {size: photograph(shape) for size, shape in SIZES.items()}
    for kind in cs.METHODS.values():
        for size, image in images.items():
            dock = open_dock(viewer, image, kind.title)
            repeats = range(1 if kind.spatial and size != "64x64" else 2)
            plain = min(milliseconds(partial(cs.segment, image, kind())) for _ in repeats)
            _, docked, stall = min(through_dock(dock, dock.run) for _ in repeats)
            print(
                f"| {kind.title} | {size} | {plain:.0f} | {docked:.0f} | {stall:.0f} |", flush=True
            )
            close_dock(viewer, dock)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cs.ClusterWarning)
    window = napari.Viewer(show_welcome_screen=False)
    window.window.resize(1360, 860)
    usual = (slider, steps, jobs, methods)
    for part in [each for each in (first, *usual) if each.__name__ in sys.argv] or usual:
        part(window)
    window.close()
