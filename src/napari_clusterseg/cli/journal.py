"""The record of a batch, kept in its output folder, from which it can be resumed.

It is a file of JSON lines. The first has the settings, the name given to each input, and the
pooled model's digest. Each further line is an image whose files were all written.
"""

import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from napari_clusterseg.cli.jobs import Job, stamp
from napari_clusterseg.io.atomic import replacing

FILE_NAME = ".clusterseg-batch.jsonl"

_APPENDING = threading.Lock()


@dataclass
class Journal:
    """`names` and `done` are by `key(job)`. `former` are the names in batches that it replaced."""

    folder: Path
    settings: dict[str, Any] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    former: list[str] = field(default_factory=list)
    done: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The folder's journal, or an empty one."""
        journal = cls(folder)
        # A kill or a full disk can cut the last line short, and what came before it still holds.
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            head, *lines = (folder / FILE_NAME).read_text("ascii").splitlines()
            journal = cls(folder, **json.loads(head))
            for record in map(json.loads, lines):
                journal.done[record["key"]] = record
        return journal

    def key(self, job: Job) -> str:
        """What identifies an input, even after it is moved together with its results."""
        path, folder = job.shown.resolve(), self.folder.resolve()
        return os.path.relpath(path, folder) if path.drive == folder.drive else str(path)

    def differences(self, settings: dict[str, Any]) -> list[str]:
        """The names of the settings that differ from the journal's."""
        names = dict.fromkeys([*settings, *self.settings])
        return [n for n in names if json.dumps(settings.get(n)) != json.dumps(self.settings.get(n))]

    def forget_stale(self, jobs: list[Job]) -> None:
        """Drop the records whose input has changed, or whose files are gone."""
        stamps = {key: stamp(job.paths) for job in jobs if (key := self.key(job)) in self.done}
        self.done = {
            key: record
            for key, record in self.done.items()
            if stamps.get(key, record["stamp"]) == record["stamp"]
            and all((self.folder / name).exists() for name in record["files"])
        }

    def write(self) -> None:
        """Save all of it anew."""
        head = {name: getattr(self, name) for name in ("settings", "names", "model", "former")}
        lines = [json.dumps(line) + "\n" for line in (head, *self.done.values())]
        with replacing(self.folder / FILE_NAME) as temporary:
            temporary.write_text("".join(lines), "ascii")

    def add(self, job: Job, **record: Any) -> None:
        """Note a finished image with its `stamp`, `files` and `rows`. Any thread may call this."""
        record["key"] = self.key(job)
        with _APPENDING, (self.folder / FILE_NAME).open("a", encoding="ascii") as file:
            file.write(json.dumps(record) + "\n")
            self.done[record["key"]] = record
