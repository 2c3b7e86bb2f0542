"""Writing that leaves either the whole new file or the old one, and never touches an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

SCRATCH_PREFIX = ".clusterseg-partial-"


@contextmanager
def replacing(
    path: PathLike,
    protect: Iterable[PathLike] = (),
    *,
    sidecars: Iterable[str] = (),
    one_file: bool = False,
) -> Iterator[Path]:
    """Yield a temporary path, and move the file or folder made there to `path` on success.

    The temporary path has the final name, in a hidden folder that is free for other scratch
    files and is removed afterwards.

    Args:
        path: The final path. Its folder is made if it is missing.
        protect: Inputs. A path that is one of them, lies in one or holds one is refused.
        sidecars: Endings such as ".aux.xml" of files that describe `path`. New ones move with
            it, and old ones are removed, because they describe the file that is gone.
        one_file: Nothing but one file and its sidecars is made, and its name doesn't matter. It
            then gets no folder, whose making and removing take longer than a small file does.
    """
    path = Path(path).expanduser().absolute()
    refuse_inputs(path, protect)
    path.parent.mkdir(parents=True, exist_ok=True)
    # tempfile's folders are their owner's alone. On Windows the result would inherit that, and
    # anywhere it would shut out dask workers that run as another user.
    scratch = path.with_name(SCRATCH_PREFIX + uuid.uuid4().hex[:12])
    new, endings = scratch if one_file else scratch / path.name, tuple(sidecars)
    if not one_file:
        scratch.mkdir()
    try:
        yield new
        _move(new, path)
        for ending in endings:
            if exists(f"{new}{ending}"):
                Path(f"{new}{ending}").replace(f"{path}{ending}")
            elif exists(f"{path}{ending}"):
                Path(f"{path}{ending}").unlink()
    except BaseException:
        for ending in ("", *endings) if one_file else ():
            with suppress(OSError):
                Path(f"{new}{ending}").unlink()
        raise
    finally:
        if not one_file:
            shutil.rmtree(scratch, ignore_errors=True)


def exists(path: PathLike) -> bool:
    """Whether a file is there. Unlike `Path.exists`, it takes a name that is too long to be one."""
    return os.path.exists(path)  # noqa: PTH110


def refuse_inputs(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raise a ValueError if writing `path` would change one of `inputs`."""
    if not (inputs := list(inputs)):
        return
    target = Path(path).expanduser()
    is_new = not os.path.lexists(target) and target.parent.is_dir()
    if is_new and not any(map(os.path.isdir, inputs)):
        return  # A new file can only change a folder.
    target = target.resolve()
    itself, around = _identities([target]), _identities([target, *target.parents])
    is_folder = target.is_dir()
    for source in map(Path, inputs):
        holders = _identities(source.resolve().parents) if is_folder else set()
        if _identities([source]) & around or holders & itself:
            raise ValueError(f"Saving to {path} would change the input {source}. Save elsewhere.")


def _identities(paths: Iterable[Path]) -> set[object]:
    # Comparing files, not names, sees through links and file systems that ignore case.
    found: set[object] = set()
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            state = path.stat()
            # Some network drives number no files.
            found.add((state.st_dev, state.st_ino) if state.st_ino else path.resolve())
    return found


def _move(new: Path, path: Path) -> None:
    if not (new.is_dir() and path.is_dir()):
        new.replace(path)
        return
    # No portable call swaps two folders, so the old one steps aside, and returns on failure.
    old = new.with_name("replaced")
    try:
        path.rename(old)
        new.rename(path)
    finally:
        if not path.exists():
            old.rename(path)
