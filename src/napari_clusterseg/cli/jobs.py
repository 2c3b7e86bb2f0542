"""From the paths on the command line to images, each with a name of its own."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from napari_clusterseg.io.formats import SUFFIXES, base_name, data_file, is_zarr


@dataclass(frozen=True)
class Job:
    """One image: a file, or the files of its bands. `shown` stands for it in messages."""

    paths: tuple[Path, ...]
    shown: Path

    @property
    def stem(self) -> str:
        """The name that its results would like to have."""
        # `abspath` resolves "." and "..", but leaves a link the name that the user gave it.
        path = Path(os.path.abspath(self.shown))  # noqa: PTH100
        return (base_name(path) if len(self.paths) == 1 else path.name) or "bands"


def find(
    paths: Sequence[Path], *, recursive: bool, bands: bool, skip: Collection[Path] = ()
) -> list[Job]:
    """The images that `paths` mean, each once. Folders leave out the resolved `skip` paths."""
    groups: dict[Path | None, list[Path]] = {}
    seen = set()
    for path in paths:
        is_folder = path.is_dir() and not is_zarr(path)
        files = list(_images_in(path, recursive, skip)) if is_folder else [path]
        if not files:
            hint = "" if recursive else " To look in its subfolders, add --recursive."
            raise ValueError(f"There are no images in {path}.{hint}")
        for file in files:
            if (real := data_file(file).resolve()) not in seen:
                seen.add(real)
                groups.setdefault(file.parent if is_folder else None, []).append(file)
    if not bands:
        return [Job((file,), file) for files in groups.values() for file in files]
    return [Job(tuple(files), folder or _shared_start(files)) for folder, files in groups.items()]


def unique_names(
    jobs: Sequence[Job], known: Mapping[Job, str], taken: Collection[str]
) -> list[str]:
    """A name per job. Equal names gain their endings, then their folders, and at last a number."""
    wishes = {job: _wishes(job) for job in jobs}
    # Some file systems ignore case.
    demand = Counter(name.casefold() for names in wishes.values() for name in set(names))
    used = {name.casefold() for name in taken}
    names = []
    for job in jobs:
        free = [n for n in wishes[job] if demand[n.casefold()] == 1 and n.casefold() not in used]
        numbered = (f"{job.stem}_{i}" for i in range(1, len(jobs) + len(used) + 2))
        name = known.get(job) or next(iter(free), None)
        names.append(name or next(n for n in numbered if n.casefold() not in used))
        used.add(names[-1].casefold())
    return names


def stamp(paths: Sequence[Path]) -> list[int]:
    """The total size and the latest change of files or folders. Missing ones count as empty."""
    files = [f for p in map(data_file, paths) for f in (p.rglob("*") if p.is_dir() else [p])]
    states = [file.stat() for file in files if file.is_file()]
    return [sum(s.st_size for s in states), max((s.st_mtime_ns for s in states), default=0)]


def _images_in(folder: Path, recursive: bool, skip: Collection[Path]) -> Iterator[Path]:
    for path in natsorted(folder.iterdir(), key=lambda each: each.name):
        if path.name.startswith(".") or path.resolve() in skip:
            continue
        if path.is_dir() and not is_zarr(path):
            if recursive and not path.is_symlink():
                yield from _images_in(path, recursive, skip)
        elif path.is_dir() or path.suffix.lower() in SUFFIXES:
            yield path


def _shared_start(files: Sequence[Path]) -> Path:
    """`scene` for `scene_B1.tif` and `scene_B2.tif`, or else the first file's folder."""
    if len(files) == 1:
        return files[0]
    start = os.path.commonprefix([file.name for file in files])  # noqa: RUF071
    words = re.match(r"(.*[^\s_.-])[\s_.-]", start)
    return files[0].with_name(words[1]) if words else files[0].parent


def _wishes(job: Job) -> list[str]:
    path = job.shown.resolve()
    ending = path.name.removeprefix(job.stem).replace(".", "_")
    folders = path.parts[1:-1]
    longer = ["_".join([*folders[-n:], job.stem]) for n in range(1, min(len(folders), 4) + 1)]
    return [job.stem, job.stem + ending, *longer]
