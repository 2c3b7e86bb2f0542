"""One image from its file to its results, and how the images share the cores."""

import queue
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self

from napari_clusterseg.batch.jobs import Job
from napari_clusterseg.batch.journal import Details, Entry
from napari_clusterseg.batch.models import Fitting, Saved
from napari_clusterseg.batch.opening import Opener
from napari_clusterseg.batch.plan import Plan
from napari_clusterseg.batch.processes import Helper, start_method
from napari_clusterseg.batch.results import ResultWriter
from napari_clusterseg.batch.workers import Task
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.loading import size_in_bytes
from napari_clusterseg.io.remote import is_url
from napari_clusterseg.kernels.pool import serial

# Smaller images get a core each. Larger ones take turns, so that memory holds only one.
_SMALL_BYTES = 32 * 2**20


class Finished(NamedTuple):
    """What the journal keeps of an image whose files are written."""

    entry: Entry
    details: Details


@dataclass(frozen=True)
class Segmenter:
    """Does the work on single images. It travels to helper processes."""

    plan: Plan
    opener: Opener
    classes: Fitting | Saved

    def if_small(self, job: Job, task: Task) -> Finished | None:
        """Segment a small image on one core, and leave a large one alone."""
        described = self.opener.describe(job)
        with serial():
            return self.segment(job, described, task) if _is_small(described) else None

    def segment(self, job: Job, described: Image, task: Task) -> Finished:
        """Read, label, save and measure an image."""
        classes, progress = self.classes, task.progress
        # Taken before the pixels are read, so that a change meanwhile counts as one since.
        stamp, sources = self.plan.stamp(job, described.sources)
        image = self.opener.load(job, described)
        if isinstance(classes, Saved):
            result = classes.model.apply(image, strict=classes.strict, progress=progress)
        else:
            result = classes.segment(image, progress)
        writer = ResultWriter(self.plan, self.opener, job, task)
        files, profile, details = writer.write(result, shared=isinstance(classes, Saved))
        columns = {name: rows.columns for name, rows in details["tables"].items()}
        entry = Entry(self.plan.keys[job], str(job), stamp, sources, files, columns, profile)
        return Finished(entry, details)


class Dispatcher:
    """Has each job done in the thread that asks, or in a helper process. Leaving its `with`
    block waits for the helpers to end."""

    def __init__(
        self, segmenter: Segmenter, jobs: Sequence[Job], threads: int, processes: bool
    ) -> None:
        self._segmenter, self._threads, self._turn = segmenter, threads, threading.Lock()
        # Threads serve well where the time goes on a cluster or on the network.
        is_local = not (segmenter.plan.inputs.lazy or any(is_url(job.location) for job in jobs))
        method = start_method(len(jobs)) if processes and is_local and threads > 1 else None
        self._helpers = (
            [Helper(method, segmenter.if_small) for _ in range(threads)] if method else []
        )
        self._idle: queue.SimpleQueue[Helper[Job, Finished | None]] = queue.SimpleQueue()
        for helper in self._helpers:
            self._idle.put(helper)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()
        for helper in self._helpers:
            helper.join()

    def dismiss(self) -> None:
        """Tell the helpers to end, without waiting for that."""
        for helper in self._helpers:
            helper.close()

    def work(self, job: Job, task: Task) -> Finished:
        """What each of the threads does with a job."""
        if self._helpers:
            helper = self._idle.get()
            try:
                if finished := helper.attempt(job, task):
                    return finished
            finally:
                self._idle.put(helper)
        described = self._segmenter.opener.describe(job)
        if _is_small(described):
            with serial() if self._threads > 1 else nullcontext():
                return self._segmenter.segment(job, described, task)
        while not self._turn.acquire(timeout=0.05):
            task.progress("Waiting", 0)
        try:
            return self._segmenter.segment(job, described, task)
        finally:
            self._turn.release()


def _is_small(image: Image) -> bool:
    return size_in_bytes(image) <= _SMALL_BYTES
