"""How the command presents itself: help in sections, and each error on one line."""

import os
import re
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import click
from click.types import OptionHelpExtra

from napari_clusterseg.batch.events import one_line
from napari_clusterseg.methods import METHODS

Value = TypeVar("Value", covariant=True)

_INTERRUPTED = 130
_EVERYTHING = "clusterseg.help-all"
# The core names its keywords, and the command has an option for each.
_KEYWORDS = {
    r"([Ss]et|give|them in) (axes|nodata|spacing|channels)\b": r"\1 --\2",
    r'\b(scaling|normalize|outliers|color_space|flatten_mode)="([\w-]+)"': r"--\1 \2",
    r"(--[a-z]+)_(space|mode)\b": r"\1-\2",
    r"nodata=(-?[\d.e+]*\d)": r"--nodata \1",
    r"Name the column of (\S+) that holds the values \[.*\]": r"Write \1:COLUMN=VALUES",
    r"strict=False": "--no-strict",
    r'clouds="keep"': "--keep-clouds",
    r"Set position, from 0 to \d+, to read another": "Add --positions apart to do them all",
}


class Option(click.Option):
    """An option that `--help` lists under a heading. Of a `rare` one it gives only the name."""

    def __init__(self, section: str, *names: str, rare: bool = False, **details: Any) -> None:
        super().__init__(names, **details)
        self.section, self.rare = section, rare

    def get_help_extra(self, ctx: click.Context) -> OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        if not ctx.meta.get(_EVERYTHING):
            extra.pop("range", None)
        return extra


@dataclass(frozen=True)
class Options(Generic[Value]):
    """Some parameters, and the function that takes their values as keywords and makes one value."""

    parameters: Sequence[click.Parameter]
    make: Callable[..., Value]

    def read(self, values: Mapping[str, object]) -> Value:
        """The value that a parsed command line gives."""
        return self.make(**{each.name: values[each.name] for each in self.parameters if each.name})


class Command(click.Command):
    """A subcommand. `run` gets one keyword for each group of options, and `about` is its help."""

    def __init__(
        self, name: str, run: Callable[..., object], about: str, **groups: Options[object]
    ) -> None:
        def callback(**values: object) -> None:
            run(**{key: group.read(values) for key, group in groups.items()})

        everything = click.Option(
            ["--help-all"],
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=_show_everything,
            help="Explain the further options too.",
        )
        super().__init__(
            name,
            callback=callback,
            params=[*(each for group in groups.values() for each in group.parameters), everything],
            help=about,
            short_help=about.partition("\n")[0],
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, tuple[list[tuple[str, str]], list[str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                full, brief = sections.setdefault(
                    getattr(parameter, "section", "Running"), ([], [])
                )
                if getattr(parameter, "rare", False) and not ctx.meta.get(_EVERYTHING):
                    brief.append(record[0].replace(" ", "\N{NO-BREAK SPACE}"))
                else:
                    full.append(record)
        for heading, (full, brief) in sections.items():
            with formatter.section(heading):
                if full:
                    formatter.write_dl(full, col_max=22)
                text = "Further: " * bool(full and brief) + ", ".join(brief)
                width = formatter.width - 2
                for line in textwrap.wrap(text, width, break_on_hyphens=False):
                    formatter.write("  " + line.replace("\N{NO-BREAK SPACE}", " ") + "\n")


class Group(click.Group):
    """Lists its commands in the order of their adding, and shows no usage text or traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as stop:
            # Python would wait for a thread that is still compiling or decoding.
            if stop.code == _INTERRUPTED and threading.active_count() > 1:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(_INTERRUPTED)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, are_methods in (("Commands", False), ("Methods, which fit and label", True)):
            listed = [c for name, c in self.commands.items() if (name in METHODS) == are_methods]
            with formatter.section(heading):
                formatter.write_dl([(c.name or "", c.short_help or "") for c in listed])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


def in_options(message: str) -> str:
    """A message of the core, with the command's options in place of Python's keywords."""
    for keyword, option in _KEYWORDS.items():
        message = re.sub(keyword, option, message)
    return message


def _show_everything(ctx: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        ctx.meta[_EVERYTHING] = True
        click.echo(ctx.get_help())
        ctx.exit()


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        raise click.exceptions.Exit(_INTERRUPTED) from None
    except click.UsageError as error:
        raise click.UsageError(" ".join(error.format_message().split())) from None
    except (ValueError, OSError, MemoryError) as error:
        raise click.ClickException(in_options(one_line(error))) from None
