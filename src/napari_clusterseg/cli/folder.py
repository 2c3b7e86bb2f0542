"""A batch's output folder: which files it gets, and whether they may be written."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_clusterseg.cli.jobs import Job, unique_names
from napari_clusterseg.cli.journal import Journal
from napari_clusterseg.io.atomic import refuse_inputs
from napari_clusterseg.io.formats import LABEL_SUFFIXES
from napari_clusterseg.io.tables import write_rows

TABLE = "classes.csv"
MODEL = "model.json"

_KINDS = ("labels", "recolored", "memberships")


def result_files(names: Iterable[str], kinds: Sequence[str] = _KINDS) -> set[str]:
    """The files that inputs of these names can give, in any format."""
    endings = [f"_{kind}{suffix}" for kind in kinds for suffix in LABEL_SUFFIXES] + [f"_{MODEL}"]
    return {name + ending for name in names for ending in endings}


def continued(
    earlier: Journal, jobs: list[Job], settings: dict[str, Any], *, resume: bool, overwrite: bool
) -> Journal:
    """The journal of this run: the earlier one if it is resumed, and else a new one."""
    changed = earlier.differences(settings) if earlier.settings else []
    if resume and changed and earlier.done and not overwrite:
        raise ValueError(
            f"The results in {earlier.folder} were made with other settings "
            f"({', '.join(changed[:4])}). Use those, another --output, or --overwrite."
        )
    if resume and not changed:
        journal = replace(earlier, settings=settings, names={**earlier.names})
        journal.forget_stale(jobs)
    else:
        former = sorted({*earlier.former, *earlier.names.values()})
        journal = Journal(earlier.folder, settings, former=former)
    keys = [journal.key(job) for job in jobs]
    known = {j: journal.names[k] for j, k in zip(jobs, keys, strict=True) if k in journal.names}
    journal.names.update(zip(keys, unique_names(jobs, known, journal.names.values()), strict=True))
    return journal


def refuse_existing(folder: Path, files: set[str], *, resumable: bool) -> None:
    """Raise a ValueError if any of these files is there."""
    present = {path.name.casefold() for path in folder.iterdir()} if folder.is_dir() else set()
    candidates = sorted(name for name in files if name.casefold() in present)
    if found := [name for name in candidates if (folder / name).exists()]:
        more = f" and {len(found) - 1} more" if len(found) > 1 else ""
        resume = "--resume to keep what is finished, or " if resumable else ""
        raise ValueError(
            f"{folder} already has {found[0]}{more}. Add {resume}--overwrite to replace it."
        )


def refuse_changing(inputs: Sequence[Path], folder: Path, files: set[str]) -> None:
    """Raise a ValueError if writing these files could change an input."""
    real, names = folder.resolve(), {name.casefold() for name in files}
    for path in (each.resolve() for each in inputs):
        if path.is_dir():
            refuse_inputs(folder / TABLE, [path])
        for part in (path, *path.parents):
            if part.name.casefold() in names:
                refuse_inputs(real / part.name, [path])


def write_table(journal: Journal) -> None:
    """Save classes.csv with the rows of every finished image, in the order of the inputs."""
    records = [journal.done[key] for key in journal.names if key in journal.done]
    rows = [row for record in records for row in record["rows"]]
    if not rows:
        return
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # Images may differ in their columns. The unit follows the sizes, then the channels.
    columns.sort(key=lambda name: (name.startswith(("mean_", "std_")), name == "unit"))
    write_rows(journal.folder / TABLE, [columns, *([row.get(c) for c in columns] for row in rows)])
