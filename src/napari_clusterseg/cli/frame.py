"""How the command presents itself: help in sections, and each error on one line."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from pydantic import ValidationError

from napari_clusterseg.settings import explain


class Option(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, section: str, *names: str, **details: Any) -> None:
        super().__init__(names, **details)
        self.section = section


class Command(click.Command):
    """A command whose help groups its options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Running"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class Group(click.Group):
    """Lists its commands in the order of their adding, and shows no usage text or traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Python's last garbage collection would walk all of numba, for a fifth of a short run.
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


def one_line(error: BaseException) -> str:
    """An error's message, with its kind if it is one that the package doesn't raise itself."""
    text = explain(error) if isinstance(error, ValidationError) else str(error)
    if not isinstance(error, ValueError | OSError):
        text = f"{type(error).__name__}: {text}"
    return " ".join(text.split()).replace("Set axes to", "Set --axes to")


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        raise click.exceptions.Exit(130) from None
    except click.UsageError as error:
        raise click.UsageError(" ".join(error.format_message().split())) from None
    except (ValueError, OSError, MemoryError) as error:
        raise click.ClickException(one_line(error)) from None
