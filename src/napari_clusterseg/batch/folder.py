"""A batch's output folder: which files it gets, and whether they may be written."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from napari_clusterseg.batch.jobs import real
from napari_clusterseg.io.atomic import refuse_inputs
from napari_clusterseg.io.formats import LABEL_SUFFIXES, is_zarr

MODEL = "model.json"
REPORT = "report.html"
POLYGONS = "polygons.gpkg"

_LOCK = ".clusterseg-batch.lock"
_RASTERS = ("labels", "recolored", "memberships", "objects")


class ExistingResultsError(ValueError):
    """The output folder has results already. They can be replaced or, if `resumable`, kept."""

    def __init__(self, message: str, resumable: bool = False) -> None:
        super().__init__(message)
        self.resumable = resumable


def result_files(
    names: Iterable[str], kinds: Sequence[str] = (*_RASTERS, "polygons", "model")
) -> set[str]:
    """The files of these kinds that inputs of these names can give, in any format."""
    single = {"model": MODEL, "polygons": POLYGONS}
    endings = [single[kind] for kind in kinds if kind in single]
    endings += [kind + suffix for kind in kinds if kind in _RASTERS for suffix in LABEL_SUFFIXES]
    return {f"{name}_{ending}" for name in names for ending in endings}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other batches out of the folder. The system frees it however this process ends."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise busy(folder) from None
    try:
        yield
    finally:
        lock.release()
        if is_new and all(path.name == _LOCK for path in folder.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)  # The batch was refused after all.


def refuse_busy(folder: Path) -> None:
    """Raise a ValueError if another batch is at work in the folder. This leaves nothing in it."""
    if os.path.lexists(folder / _LOCK):
        with locked(folder):
            pass


def busy(folder: Path) -> ValueError:
    """The error for a folder that another batch is using."""
    return ValueError(f"Another batch is writing to {folder}. Give this one a folder of its own.")


def refuse_existing(folder: Path, files: set[str], *, resumable: bool) -> None:
    """Raise an `ExistingResultsError` if any of these files is there."""
    present = {path.name.casefold() for path in folder.iterdir()} if folder.is_dir() else set()
    candidates = sorted(name for name in files if name.casefold() in present)
    if found := [name for name in candidates if os.path.lexists(folder / name)]:
        more = f" and {len(found) - 1} more" if len(found) > 1 else ""
        raise ExistingResultsError(f"{folder} already has {found[0]}{more}.", resumable)


def refuse_changing(inputs: Iterable[Path], folder: Path, files: set[str]) -> None:
    """Raise a ValueError if writing these files could change an input."""
    target, names = real(folder), {name.casefold() for name in files}
    around = {target, *target.parents}
    for path in map(real, inputs):
        if path in around and is_zarr(path):
            refuse_inputs(folder / REPORT, [path])
        for name in path.parts:
            if name.casefold() in names:
                refuse_inputs(target / name, [path])
