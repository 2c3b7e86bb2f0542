"""A batch from start to end: plan it, fit the pool, segment each image, and sum up."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_clusterseg.batch import folder
from napari_clusterseg.batch.events import Listener, Outcome
from napari_clusterseg.batch.flags import flag
from napari_clusterseg.batch.jobs import Job
from napari_clusterseg.batch.journal import FILE_NAME, Journal
from napari_clusterseg.batch.measuring import class_numbers
from napari_clusterseg.batch.models import Fitting, Saved, digest
from napari_clusterseg.batch.opening import Opener
from napari_clusterseg.batch.plan import Plan
from napari_clusterseg.batch.pooling import Pool
from napari_clusterseg.batch.report import write_report
from napari_clusterseg.batch.request import Inputs, Outputs
from napari_clusterseg.batch.segmenter import Dispatcher, Finished, Segmenter
from napari_clusterseg.batch.tables import write_tables
from napari_clusterseg.batch.workers import Workers
from napari_clusterseg.kernels.pool import thread_count
from napari_clusterseg.pipeline.model_file import load_model
from napari_clusterseg.pipeline.segmentation import Model
from napari_clusterseg.progress import Progress


def run_batch(
    classes: Model | Saved | Fitting,
    inputs: Inputs,
    outputs: Outputs,
    *,
    progress: Progress | None = None,
    listener: Listener | None = None,
    threads: int | None = None,
    processes: bool = False,
) -> Outcome:
    """Segment images, and save their labels, their tables and a report in one folder.

    An image that fails is noted in the outcome, and the others go on.

    Args:
        classes: A model to apply, or the settings of a fit.
        inputs: Which images to read.
        outputs: What to write.
        progress: Called in this thread with a stage's name and fraction. An exception raised in it
            stops the batch. What is finished stays, and `Outputs.resume` goes on from there.
        listener: Hears of each image, in this thread too.
        threads: How many small images to work on at once. By default, one per core.
        processes: Whether a long batch may start a process for each, which is about twice as fast.

    Raises:
        ExistingResultsError: The folder has results, and `outputs` doesn't allow for that.
        ValueError: The batch is refused for another reason. Nothing has been written.
    """
    classes = Saved(classes) if isinstance(classes, Model) else classes
    if isinstance(classes, Saved):
        class_numbers(outputs.objects, classes.model)
    folder.refuse_busy(outputs.folder)
    before = _last_change(outputs.folder / FILE_NAME)
    plan = Plan.of(classes, inputs, outputs)
    opener = Opener(inputs, plan.companions)
    with folder.locked(outputs.folder):
        if _last_change(outputs.folder / FILE_NAME) != before:
            raise folder.busy(outputs.folder)
        workers = Workers(listener or Listener(), progress)
        batch = _Batch(plan, opener, workers, Outcome(len(plan.jobs)), classes)
        batch.run(threads or thread_count(), processes)
    return batch.outcome


def _last_change(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


@dataclass
class _Batch:
    plan: Plan
    opener: Opener
    workers: Workers
    outcome: Outcome
    classes: Fitting | Saved
    """Once a pool is fitted, its model."""

    @property
    def journal(self) -> Journal:
        return self.plan.journal

    def run(self, threads: int, processes: bool) -> None:
        jobs = self.plan.waiting()
        total = len(self.plan.jobs)
        self.workers.listener.planned(total, total - len(jobs), self.plan.outdated)
        if isinstance(self.classes, Fitting) and self.classes.pool and jobs:
            jobs = self._pool(self.classes, jobs)
        self.journal.write()
        if isinstance(self.classes, Saved):
            if self.classes.path is None:
                self.classes.model.save(self.journal.folder / folder.MODEL)
            # The plan has checked the inputs. Each save would check all the fitted ones again.
            model = replace(self.classes.model, sources=(), history=())
            self.classes = replace(self.classes, model=model)
        threads, stage = min(threads, len(jobs)), "Segmenting images" if len(jobs) > 1 else None
        segmenter = Segmenter(self.plan, self.opener, self.classes)
        with Dispatcher(segmenter, jobs, threads, processes) as dispatcher:
            try:
                self.workers.each(stage, jobs, dispatcher.work, self._receive, threads)
            finally:
                dispatcher.dismiss()
                self._sum_up()

    def _pool(self, fitting: Fitting, jobs: list[Job]) -> list[Job]:
        """Fit the one model, or take up the one that earlier results have. Return the good jobs."""
        path = self.journal.folder / folder.MODEL
        if path.is_file() and digest(path.read_bytes()) == self.journal.model:
            self.classes = Saved(load_model(path), path)
            return jobs
        if self.journal.done or (self.journal.model and path.exists()):
            raise folder.ExistingResultsError(
                f"{path} is gone or has changed, so new results couldn't match the earlier ones."
            )
        pool = Pool(self.opener, self.workers, self._fail)
        pool.open(jobs)
        model = pool.fit("Pooled model", fitting.features, fitting.fit)
        if model is not None:
            class_numbers(self.plan.outputs.objects, model)
            # The journal comes first, so that a run that is killed here owns the file.
            self.journal.write()
            model.save(path)
            self.classes, self.journal.model = Saved(model, path), digest(path.read_bytes())
        return list(pool.images)

    def _receive(self, job: Job, outcome: Finished | Exception) -> None:
        if isinstance(outcome, Exception):
            self._fail(job, outcome)
        else:
            self.journal.add(*outcome)
            self.workers.listener.finished(str(job), self.journal.folder / outcome.entry.files[0])

    def _fail(self, job: Job, error: Exception) -> None:
        self.outcome.failed[str(job)] = job.failure(error)
        self.workers.listener.failed(str(job), job.failure(error))

    def _sum_up(self) -> None:
        """Write the tables and the report, for whatever is finished."""
        outcome, entries = self.outcome, self.journal.entries()
        outcome.done = outcome.total - len(self.plan.waiting())
        write_tables(self.journal)
        profiles = {entry.image: entry.profile for entry in entries if entry.profile}
        if profiles:
            reasons = zip(profiles, flag(list(profiles.values())), strict=True)
            outcome.flagged = {image: found for image, found in reasons if found}
            outcome.report = self.journal.folder / folder.REPORT
            write_report(outcome.report, self.journal, outcome, self.plan.classes.about())
