"""The journal of a batch, kept in its output folder, from which it can be resumed.

It is a file of JSON lines. The first has the settings, the name given to each input, and the
pooled model's digest. Each further line is an image whose files were all written, with its tables
and thumbnails. Those stay on disk until they are asked for, so a long batch needs little memory.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NotRequired, Self, TypeAlias, TypedDict

from napari_clusterseg.io.atomic import replacing
from napari_clusterseg.io.tables import Column, as_lines
from napari_clusterseg.measure.misfit import Misfit

FILE_NAME = ".clusterseg-batch.jsonl"

Cell: TypeAlias = str | int | float | bool | None
Choices: TypeAlias = Mapping[str, object]
"""The settings that decide a batch's results, as JSON values under names that a user knows."""


class Rows(NamedTuple):
    """One image's part of a table: the names of its columns, and its rows as CSV."""

    columns: list[str]
    text: str

    @classmethod
    def of(cls, table: Mapping[str, Column]) -> Self:
        """From columns of one length, by their names."""
        return cls(list(table), as_lines(table.values()))


@dataclass(frozen=True)
class Profile:
    """What the report says of one image, and compares with the others.

    Attributes:
        names: The name of each class.
        colors: The "#rrggbb" colour of each class.
        shares: Each class's share of the labelled pixels.
        means: Each class's mean of each channel and stain, if there are only a few.
        shared: Whether other images have the same model, so that classes can be compared.
        pixel_size: The width of a pixel, if it is known.
        unit: The unit of that.
        misfit: The image beside its model.
        facts: Further figures in words, such as the number of objects.
        notes: The warnings of the work on it.
    """

    names: list[str]
    colors: list[str]
    shares: list[float]
    means: dict[str, list[float]]
    shared: bool
    pixel_size: float | None
    unit: str | None
    misfit: Misfit
    facts: list[str]
    notes: list[str]


class Details(TypedDict):
    """The bulky part of a finished image: its rows of each table, and its two thumbnails."""

    tables: dict[str, Rows]
    thumbnails: NotRequired[tuple[str, str]]


@dataclass
class Entry:
    """A finished image.

    Attributes:
        key: Its input, as `Journal.key` gives it.
        image: Its input, as the user gave it.
        stamp: The state of the files that it was read from.
        sources: The keys of those files.
        files: The names of its results.
        columns: The column names of each of its tables.
        profile: None in a journal that version 0.1.0 wrote.
        offset: Where its line starts in the journal.
    """

    key: str
    image: str
    stamp: str
    sources: list[str]
    files: list[str]
    columns: dict[str, list[str]]
    profile: Profile | None
    offset: int = 0


@dataclass
class Journal:
    """`names` and `done` go by `key`. `former` are the names in the batches that it replaced."""

    folder: Path
    settings: Choices = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    former: list[str] = field(default_factory=list)
    done: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, entries: bool = True) -> Self:
        """The folder's journal, or an empty one. Without `entries`, only its first line."""
        journal = cls(folder)
        damaged = suppress(ValueError, LookupError, TypeError, AttributeError)
        with suppress(OSError), damaged, journal.path.open("rb") as file:
            journal = cls(folder, **json.loads(file.readline()))
            journal.settings = _upgraded(journal.settings)
            offset = file.tell()
            for line in file if entries else ():
                # A kill or a full disk can cut the last line short, and the others still hold.
                with damaged:
                    entry = _parse(line, offset)[0]
                    journal.done[entry.key] = entry
                offset += len(line)
        return journal

    @property
    def path(self) -> Path:
        """The journal's file."""
        return self.folder / FILE_NAME

    def differences(self, settings: Choices, defaults: Choices) -> list[str]:
        """The settings that differ from the journal's. One that it lacks was at its default."""
        ours = {**defaults, **self.settings}
        return [name for name in settings if _text(settings[name]) != _text(ours.get(name))]

    def entries(self) -> list[Entry]:
        """The finished images, in the order of the inputs."""
        return [self.done[key] for key in self.names if key in self.done]

    def details(self, entries: list[Entry]) -> Iterator[Details]:
        """The tables and thumbnails of each of these images."""
        return (_parse(line, 0)[1] for line in self._lines(entries))

    def write(self) -> None:
        """Save all of it anew."""
        head = {name: getattr(self, name) for name in ("settings", "names", "model", "former")}
        entries, offsets = list(self.done.values()), []
        with replacing(self.path, one_file=True) as temporary, temporary.open("wb") as file:
            file.write(_text(head).encode() + b"\n")
            for line in self._lines(entries):
                offsets.append(file.tell())
                file.write(line.rstrip() + b"\n")
        for entry, offset in zip(entries, offsets, strict=True):
            entry.offset = offset

    def add(self, entry: Entry, details: Details) -> None:
        """Note a finished image."""
        fields = {name: value for name, value in vars(entry).items() if name != "offset"}
        line = json.dumps({**fields, **details}, default=vars).encode() + b"\n"
        with self.path.open("ab") as file:
            entry.offset = file.seek(0, os.SEEK_END)
            file.write(line)
            file.flush()
            self.done[entry.key] = entry

    def _lines(self, entries: list[Entry]) -> Iterator[bytes]:
        if not entries:
            return
        with self.path.open("rb") as file:
            for entry in entries:
                file.seek(entry.offset)
                yield file.readline()


def _text(value: object) -> str:
    return json.dumps(value, default=str)


def _upgraded(settings: Choices) -> Choices:
    """Settings of version 0.1.0, less the one whose default has since got another name."""
    if settings.get("version") != "0.1.0" or settings.get("flatten_mode") != "divide":
        return settings
    return {name: value for name, value in settings.items() if name != "flatten_mode"}


def _parse(line: bytes, offset: int) -> tuple[Entry, Details]:
    fields = json.loads(line)
    if "rows" in fields:
        return _parse_first_format(fields["key"], fields["files"], fields["rows"], offset)
    # An earlier journal has each table as lists of cells, by the names of its columns.
    tables = {
        name: Rows.of(table) if isinstance(table, dict) else Rows(*table)
        for name, table in fields.pop("tables").items()
    }
    details = Details(tables=tables, thumbnails=fields.pop("thumbnails"))
    profile = fields.pop("profile")
    profile["misfit"] = Misfit(**profile["misfit"])
    return Entry(**fields, profile=Profile(**profile), offset=offset), details


def _parse_first_format(
    key: str, files: list[str], rows: list[dict[str, Cell]], offset: int
) -> tuple[Entry, Details]:
    """A line of version 0.1.0. Its stamp knew nothing of sidecars, so it counts as none."""
    table = {name: [row[name] for row in rows] for name in rows[0]}
    entry = Entry(key, str(rows[0]["file"]), "", [], files, {"classes": list(table)}, None, offset)
    return entry, Details(tables={"classes": Rows.of(table)})
