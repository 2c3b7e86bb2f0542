"""Command options that follow from the fields of a settings class."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from napari_clusterseg.cli.frame import Option
from napari_clusterseg.settings import Settings


def options_for(
    settings: type[Settings], section: str, taken: Collection[str] = ()
) -> list[Option]:
    """One option per field. A flag that is `taken` gets the name of its class in front."""
    options = []
    for name, field in settings.model_fields.items():
        flag = f"{settings.__name__}-{name}" if name in taken else name
        flag = flag.replace("_", "-").lower()
        flags = [f"--{flag}/--no-{flag}" if field.annotation is bool else f"--{flag}"]
        if name == "n_clusters":
            flags.insert(0, "-k")
        default = "" if field.default is None else f"  [default: {field.default}]"
        options.append(
            Option(
                section,
                *flags,
                _key(settings, name),
                type=value_type(field),
                metavar={int: "N", float: "X"}.get(_alternatives(field.annotation)[0]),
                default=None,
                help=f"{field.description}{default}",
            )
        )
    return options


def given(settings: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `settings` that the command line sets."""
    found = {name: values.get(_key(settings, name)) for name in settings.model_fields}
    return {name: value for name, value in found.items() if value is not None}


def value_type(field: FieldInfo) -> Any:
    """The Click type that reads a value for this field."""
    kinds = _alternatives(field.annotation)
    if kinds in ([int], [float]):
        bounds = {
            name: getattr(rule, name)
            for rule in field.metadata
            for name in ("ge", "gt", "le", "lt")
            if hasattr(rule, name)
        }
        low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
        ranged = click.IntRange if kinds == [int] else click.FloatRange
        return ranged(low, high, "gt" in bounds, "lt" in bounds) if bounds else ranged()
    if kinds == [bool]:
        return click.BOOL
    if len(kinds) == 1 and get_origin(kinds[0]) is Literal:
        return click.Choice(get_args(kinds[0]))
    return _Mixed(kinds)


def _key(settings: type[Settings], name: str) -> str:
    return f"{settings.__name__}_{name}".lower()


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for each in get_args(annotation) for kind in _alternatives(each)]
    return [] if annotation is NoneType else [annotation]


class _Mixed(click.ParamType):  # type: ignore[type-arg]  # Generic only in the latest Click.
    """One of some words, a number, or a list: `a,b,c`, or JSON where it is nested."""

    name = "value"

    def __init__(self, kinds: list[Any]) -> None:
        self._words = [w for kind in kinds if get_origin(kind) is Literal for w in get_args(kind)]
        self._number = int in kinds or float in kinds
        self._list = any(get_origin(kind) is tuple for kind in kinds)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        forms = [*self._words, *["NUMBER"] * self._number, *["LIST"] * self._list]
        return f"[{'|'.join(forms)}]" if len(forms) > 1 else forms[0]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str) or value in self._words:
            return value
        with suppress(ValueError):
            if self._list and value.startswith("["):
                return json.loads(value)
            if self._number:
                return float(value)
            if self._list and not self._words:
                items = [item.strip() for item in value.split(",")]
                return [int(item) if item.isdecimal() else item for item in items]
        forms = [*self._words, *["a number"] * self._number, *["a JSON list"] * self._list]
        raise click.BadParameter(f"{value!r} is none of: {', '.join(forms)}.", ctx, param)
