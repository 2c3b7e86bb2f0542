"""Settings are declared once; forms, command options, docs and saved models follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

MAX_CLUSTERS = 1024
MAX_CHANNELS = 4096
MAX_VALUES = 10**13  # Of one image, in pixels times channels.

ImageKind: TypeAlias = Literal["multichannel", "bands", "color", "series"]
"""Images with several channels, with several that are not display colours, with three that can be
RGB, or with a time axis."""


@dataclass(frozen=True)
class Slider:
    """A slider beside a setting's box. The box also takes values beyond its ends.

    Attributes:
        multichannel_high: Where it ends for an image with several channels, if not at `high`.
        ends: What to write at its left and right end.
        live: Whether dragging it always shows the result, since its numbers say little.
    """

    low: float
    high: float
    steps_per_unit: int = 1
    multichannel_high: float | None = None
    ends: tuple[str, str] | None = None
    live: bool = False


@dataclass(frozen=True)
class Display:
    """How a form shows a setting.

    Attributes:
        advanced: Whether it is folded away.
        unit: What its number counts, such as "px".
        off: What to show in place of the value that turns it off: 0, its least value or None.
        step: The change that one click makes.
        choices: The words that stand for each of its values.
        only: The kind of image that it applies to.
        choices_only: The same, for single choices.
        needs: Another setting, without which this one does nothing. In a class that has no such
            setting, this one always counts.
        needs_one_of: The values of that setting that count, if not all but its default.
    """

    advanced: bool = False
    unit: str = ""
    off: str = ""
    step: int | None = None
    slider: Slider | None = None
    choices: Mapping[str, str] = field(default_factory=dict, hash=False)
    only: ImageKind | None = None
    choices_only: Mapping[str, ImageKind] = field(default_factory=dict, hash=False)
    needs: str | None = None
    needs_one_of: tuple[str, ...] = ()

    @classmethod
    def of(cls, declared: FieldInfo) -> "Display":
        """The display that a field declares, through `setting` or among its annotations."""
        return next((each for each in declared.metadata if isinstance(each, cls)), cls())


ClusterCount = Annotated[
    int,
    Field(ge=1, le=MAX_CLUSTERS, title="Classes", description="How many classes to find (k)."),
    Display(slider=Slider(2, 16)),
]


def setting(default: Any, title: str, description: str, **keywords: Any) -> Any:
    """Declare a field. The keywords are the attributes of `Display`, and pydantic's bounds."""
    shown = {name: keywords.pop(name) for name in Display.__annotations__ if name in keywords}
    declared = Field(default, title=title, description=description, **keywords)
    declared.metadata.append(Display(**shown))
    return declared


def explain(error: BaseException, titles: Mapping[str, str] | None = None) -> str:
    """An error's message. For pydantic's, it is one line that names each refused field and why.

    `titles` are what to call the fields, if not by their keywords.
    """
    if not isinstance(error, ValidationError):
        return str(error)
    problems = []
    for problem in error.errors()[:3]:
        place = [str(part) for part in problem["loc"] if "[" not in str(part)]
        name = titles[place[0]] if titles and place and place[0] in titles else ".".join(place)
        reason = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{name}: {reason}" if name else reason)
    return "; ".join(problems)


class Settings(BaseModel):
    """A frozen, validated group of settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed. Unlike `model_copy`, it validates them."""
        return type(self)(**{**dict(self), **changes})


def odd(width: int) -> int:
    """Validate the width of a window."""
    if width % 2 == 0:
        raise ValueError(f"must be odd, so that the window has a middle: try {width + 1}")
    return width


@cache
def adapter(kind: type) -> TypeAdapter[Any]:
    """pydantic's reader and writer for a type. Building one takes longer than saving a result."""
    return TypeAdapter(kind)
