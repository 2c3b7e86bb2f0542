"""From the paths that a user gave to the images that they mean."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from napari_clusterseg import io
from napari_clusterseg.batch.companions import Companions
from napari_clusterseg.batch.folder import result_files
from napari_clusterseg.batch.jobs import Job, real
from napari_clusterseg.batch.journal import Journal
from napari_clusterseg.batch.request import Companion, Inputs, Positions
from napari_clusterseg.errors import AxesError, listed, warn
from napari_clusterseg.io.formats import OTHER_SUFFIXES, VENDOR_SUFFIXES, data_file, is_zarr
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.own_files import is_plain_tiff
from napari_clusterseg.io.products.finding import is_accessory, products_at, scene_of
from napari_clusterseg.io.reading import describe, positions_apart
from napari_clusterseg.io.remote import Location
from napari_clusterseg.io.slices import axes_of_parts


class NoImagesError(ValueError):
    """A folder holds no images. `has_subfolders` says whether a recursive search might."""

    def __init__(self, folder: Path, recursive: bool) -> None:
        entries = list(folder.iterdir())
        passed_over = any(map(io.is_image_name, entries))
        reason = ", only results or masks. To segment those, name them" * passed_over
        super().__init__(f"There are no images in {folder}{reason}.")
        self.has_subfolders = not recursive and any(map(_is_folder, entries))


def find_jobs(
    inputs: Inputs, companions: Sequence[Companion] = (), output: Path | None = None
) -> tuple[list[Job], Companions]:
    """The images, each once, and their masks and other `companions`.

    A folder stands for its images, but not for hidden files, this package's results, the
    `output` folder, or the companions. A file that is named is always an image.
    """
    companions = (*inputs.masks, *companions)
    skip = {real(each.source) for each in companions if isinstance(each.source, Path)}
    skip |= {real(output)} if output else set()
    jobs = (search := _Search(inputs, skip)).jobs()
    found = Companions.of(companions, jobs)
    # Files that lie among the images turn out to be their masks only now.
    among = {real(f) for f in {f for job in jobs for f in found.files(job)} if isinstance(f, Path)}
    if among - skip:
        jobs = (search := _Search(inputs, skip | among)).jobs()
        found = Companions.of(companions, jobs)
    for note in search.notes:
        warn(note)
    return jobs, found


@dataclass
class _Search:
    inputs: Inputs
    skip: Collection[Path]
    seen: set[Location] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    plain: dict[Path, Path] = field(default_factory=dict)
    """The real path of each file that is known to be a whole image."""

    def jobs(self) -> list[Job]:
        groups: dict[Path | None, list[Location]] = {}
        for path in self.inputs.paths:
            if isinstance(path, str) or not _is_folder(path):
                groups.setdefault(None, []).extend(self._unseen(path))
                continue
            files = list(self._images_in(path, {real(path)}))
            if not files:
                raise NoImagesError(path, self.inputs.recursive)
            for file in files:
                groups.setdefault(file.parent, []).extend(self._unseen(file))
        return [job for folder, files in groups.items() for job in self._jobs_of(files, folder)]

    def _images_in(self, folder: Path, visited: set[Path]) -> Iterator[Path]:
        here, earlier = real(folder), Journal.read(folder, entries=False)
        results = result_files([*earlier.names.values(), *earlier.former])
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda each: natural_key(each.name))
        for entry in entries:
            path = folder / entry.name
            target = real(path) if entry.is_symlink() else here / entry.name
            if entry.name.startswith(".") or entry.name in results or target in self.skip:
                continue
            if is_plain_tiff(path):
                self.plain[path] = target
                yield path
            elif not _is_folder(path):
                if _is_image(path):
                    yield path
            # A link to a folder above this one would bring in all that lies around it.
            elif self.inputs.recursive and target not in visited and target not in here.parents:
                visited.add(target)
                try:
                    yield from self._images_in(path, visited)
                except OSError:  # It then fails like a file that can't be read.
                    yield path

    def _unseen(self, path: Location) -> list[Location]:
        """The file to open for the image that `path` is part of, unless that is taken already."""
        if isinstance(path, str):
            parts: list[Location] = [path]
        elif path in self.plain:
            parts = [self.plain[path]]
        else:
            if (own := real(path)) in self.seen:
                return []
            files = _files_of(path)
            parts = [own if each == path else real(each) for each in files]
            path = files[0] if len(files) > 1 else path
        if not self.seen.isdisjoint(parts):
            return []
        self.seen.update(parts)
        return [path]

    def _note_others(self, product: Path) -> None:
        """Note the images in a product's folder that are no part of it, and so are not read."""
        entries = list(product.iterdir()) if product.is_dir() else []
        own = (path for path in entries if scene_of(path.name) or is_accessory(path.name))
        others = (path for path in entries if path.name[0] != "." and real(path) not in self.skip)
        if names := [path.name for path in set(others) - set(own) if _is_image(path)]:
            self.notes.append(
                f"{product} was read as a satellite product, without {listed(sorted(names))}. "
                "To segment those, name them."
            )

    def _jobs_of(self, files: list[Location], folder: Path | None) -> list[Job]:
        if not files:
            return []
        is_series = (self.inputs.axes or "").upper().startswith("T")
        if self.inputs.stack or (len(files) > 1 and _are_parts(files, self.inputs.axes)):
            return [Job(tuple(files), folder or _shared_start(files))]
        jobs, bands = [], []
        for file in files:
            if _is_product(file):
                self._note_others(Path(file))
                jobs += [Job((file,), file)] if is_series else _scenes(Path(file))
            elif self.inputs.bands:
                bands.append(file)
            else:
                jobs += _positions(file, self.inputs.positions)
        return [Job(tuple(bands), folder or _shared_start(bands)), *jobs] if bands else jobs


def _is_folder(path: Path) -> bool:
    """Whether it is a folder of images, and no image itself."""
    with suppress(OSError):
        if not path.is_dir() or is_zarr(path) or path.suffix.lower() == ".zarr":
            return False
        return not _is_product(path)
    return os.path.isdir(path)  # noqa: PTH112


def _is_image(path: Path) -> bool:
    """Whether this entry of a folder, which is no folder of images, counts as an image."""
    is_named = io.is_image_name(path) or is_zarr(path)
    return not io.is_result(path) if is_named else io.is_product(path)


def _is_product(path: Location) -> bool:
    return isinstance(path, Path) and io.is_product(path)


def _scenes(folder: Path) -> list[Job]:
    """A job for a product's folder, or one for each scene if several were unpacked into it."""
    with suppress(OSError, ValueError):
        found = products_at(folder) if folder.is_dir() else []
        if len(found) > 1 and all(each.metadata for each in found):
            return [Job((p.metadata.file,), folder / p.name) for p in found if p.metadata]
    return [Job((folder,), folder)]


def _files_of(path: Path) -> Sequence[Path]:
    with suppress(OSError):
        return io.image_files(data_file(path))
    return [path]


def _positions(file: Location, wanted: Positions | None) -> list[Job]:
    count = 1
    if isinstance(file, Path) and wanted != "frames":
        is_microscope_file = file.name.lower().endswith((*VENDOR_SUFFIXES, *OTHER_SUFFIXES))
        # One that can't be read says so when its turn comes.
        with suppress(OSError, ValueError):
            if wanted == "apart" or is_microscope_file or is_zarr(file):
                count = io.count_positions(file)
            elif ".ome" in file.name.lower():
                count = max(len(positions_apart(file)), 1)
    return [Job((file,), file, position if count > 1 else None) for position in range(count)]


def _are_parts(files: Sequence[Location], axes: str | None) -> bool:
    """Whether the files lack the first of `axes`, so that they must run along it."""
    if not axes or (axes := axes.upper())[0] not in "TZC":
        return False
    if all(map(_is_product, files)):
        return axes[0] == "T"
    # A projection or a thumbnail among whole stacks must not make slices of them.
    return all(_is_part(files[i], axes) for i in {0, 1, len(files) // 2, len(files) - 1})


def _is_part(file: Location, axes: str) -> bool:
    with suppress(ValueError):
        try:
            describe(file, axes)
        except AxesError:
            return axes_of_parts(partial(describe, file), axes, is_folder=True)[0] is not None
    return False


def _shared_start(files: Sequence[Location]) -> Location:
    """`scene` for `scene_B1.tif` and `scene_B2.tif`, or else the first file's folder."""
    if len(files) == 1 or isinstance(files[0], str):
        return files[0]
    start = os.path.commonprefix([Path(file).name for file in files])  # noqa: RUF071
    words = re.match(r"(.*[^\s_.-])[\s_.-]", start)
    return files[0].with_name(words[1]) if words else files[0].parent
