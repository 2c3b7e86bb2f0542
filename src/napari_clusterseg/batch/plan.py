"""Settling what a batch will do, and refusing it before anything is written."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self

from napari_clusterseg.batch import folder
from napari_clusterseg.batch.companions import Companions, is_shared
from napari_clusterseg.batch.finding import find_jobs
from napari_clusterseg.batch.jobs import Job, key, real, unique_names
from napari_clusterseg.batch.journal import Choices, Entry, Journal
from napari_clusterseg.batch.models import Fitting, Saved
from napari_clusterseg.batch.request import Companion, Inputs, Outputs
from napari_clusterseg.batch.stamps import Stamps


@dataclass
class Plan:
    """The images of a batch, and its journal with their names and what is finished of them."""

    classes: Fitting | Saved
    inputs: Inputs
    outputs: Outputs
    jobs: list[Job]
    companions: Companions
    journal: Journal
    outdated: int = 0
    """How many finished images are done again, because their files or this package changed."""
    _stamps: Stamps = field(default_factory=Stamps)

    @classmethod
    def of(cls, classes: Fitting | Saved, inputs: Inputs, outputs: Outputs) -> Self:
        """Find the images and check the output folder. This writes nothing."""
        earlier = Journal.read(outputs.folder)
        jobs, companions = find_jobs(inputs, outputs.companions, outputs.folder)
        if outputs.reference:
            companions.require_column(outputs.reference)
        plan = cls(classes, inputs, outputs, jobs, companions, earlier)
        settings = {**classes.choices(), **plan._choices(inputs, outputs)}
        defaults = {**classes.defaults(), **plan._choices(Inputs(()), Outputs(outputs.folder))}
        changed = earlier.differences(settings, defaults) if earlier.settings else []
        if outputs.resume and changed and earlier.done and not outputs.overwrite:
            raise folder.ExistingResultsError(
                f"The results in {outputs.folder} were made with other settings "
                f"({', '.join(changed[:4])})."
            )
        plan._continue(settings, resume=outputs.resume and not changed)
        plan._check_files(earlier, same=bool(earlier.settings) and not changed)
        return plan

    @cached_property
    def keys(self) -> dict[Job, str]:
        """Each image's key in the journal."""
        return {job: job.key(self._folder) for job in self.jobs}

    def waiting(self) -> list[Job]:
        """The images that are not finished."""
        return [job for job in self.jobs if self.keys[job] not in self.journal.done]

    def name(self, job: Job) -> str:
        """What the names of an image's results start with."""
        return self.journal.names[self.keys[job]]

    def stamp(self, job: Job, sources: Iterable[Path]) -> tuple[str, list[str]]:
        """The state of all that an image's results are made from, and the keys of those of its
        `sources` that only opening it reveals."""
        listed = {path.absolute() for path in job.paths if isinstance(path, Path)}
        further = [path for path in sources if path not in listed]
        files = [*job.paths, *map(real, further), *self.companions.files(job)]
        return self._stamps.of(files, self._version), [key(p, self._folder) for p in further]

    @cached_property
    def _folder(self) -> Path:
        return real(self.outputs.folder)

    @cached_property
    def _version(self) -> str:
        return version("napari-clusterseg")

    def _choices(self, inputs: Inputs, outputs: Outputs) -> Choices:
        """The settings beside the model's that decide what the results hold."""
        masks = self._stamps.states(each.source for each in inputs.masks if is_shared(each))
        sizes, times = ([state[i] for state in masks] for i in (1, 2))
        plain = [
            each for each in inputs.masks if each == Companion(each.source) and is_shared(each)
        ]
        reading = (
            "axes",
            "nodata",
            "spacing",
            "unit",
            "bands",
            "stack",
            "positions",
            "variables",
            "keep_clouds",
        )
        return {
            **{name: getattr(inputs, name) for name in reading},
            "mask": [sum(sizes), max(times)] if masks else None,
            "masks": [self._described(each) for each in inputs.masks if each not in plain],
            "format": outputs.format,
            "save": outputs.extras,
            "per_frame": outputs.per_frame,
            "objects": outputs.objects,
            "split": outputs.split,
            "regions": outputs.regions and self._described(outputs.regions),
            "reference": outputs.reference and self._described(outputs.reference),
        }

    def _described(self, companion: Companion) -> object:
        described = vars(companion) | {"source": key(companion.source, self._folder)}
        if companion.layer is None:  # Journals that have no such entry must still match.
            del described["layer"]
        return described

    def _continue(self, settings: Choices, resume: bool) -> None:
        """Take up the folder's journal, or start a new one, and give every image its name."""
        earlier = self.journal
        if resume:
            by_key = {key: job for job, key in self.keys.items()}
            done = {k: r for k, r in earlier.done.items() if self._holds(r, by_key.get(k))}
            self.journal = replace(earlier, settings=settings, names={**earlier.names}, done=done)
            self.outdated = sum(key in earlier.done and key not in done for key in by_key)
        else:
            former = sorted({*earlier.former, *earlier.names.values()})
            self.journal = Journal(earlier.folder, settings, former=former)
        names = self.journal.names
        known = {job: names[key] for job, key in self.keys.items() if key in names}
        given = unique_names(self.jobs, known, names.values())
        names.update(zip(self.keys.values(), given, strict=True))

    def _holds(self, entry: Entry, job: Job | None) -> bool:
        """Whether a finished image still has its results, and is still what they were made from."""
        if not all((self._folder / name).exists() for name in entry.files):
            return False
        sources = [self._folder / name for name in entry.sources]
        return job is None or self.stamp(job, sources)[0] == entry.stamp

    def _check_files(self, earlier: Journal, same: bool) -> None:
        classes, outputs = self.classes, self.outputs
        kinds = ["labels", *outputs.extras, *["objects"] * bool(outputs.objects)]
        kinds += ["model"] * (isinstance(classes, Fitting) and not classes.pool)
        tables: dict[str, object] = {"objects": outputs.objects, "regions": outputs.regions}
        tables |= {"agreement": outputs.reference, "confusion": outputs.reference, "classes": True}
        common = {folder.REPORT, *(f"{name}.csv" for name, wanted in tables.items() if wanted)}
        read = {path for job in self.jobs for path in (*job.paths, *self.companions.files(job))}
        if isinstance(classes, Saved) and classes.path:
            read.add(classes.path)
        else:
            common.add(folder.MODEL)
        files = folder.result_files(self.journal.names.values(), kinds) | common
        folder.refuse_changing((p for p in read if isinstance(p, Path)), outputs.folder, files)
        if not outputs.overwrite:
            if outputs.resume and same:
                # Version 0.1.0, whose settings had its number, wrote no report.
                foreign = {folder.REPORT} if "version" in earlier.settings else set()
                files -= (folder.result_files(earlier.names.values()) | common) - foreign
            folder.refuse_existing(outputs.folder, files, resumable=same and not outputs.resume)
