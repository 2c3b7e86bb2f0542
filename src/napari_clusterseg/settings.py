"""Settings are declared once; forms, command options, docs and saved models follow from that."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

MAX_CLUSTERS = 1024
MAX_CHANNELS = 4096

ClusterCount = Annotated[
    int, Field(ge=1, le=MAX_CLUSTERS, title="Classes (k)", description="How many classes to find.")
]


def setting(
    default: Any, title: str, description: str, *, advanced: bool = False, **bounds: Any
) -> Any:
    """Declare a field. Forms keep an `advanced` one folded away."""
    extra = {"advanced": advanced}
    return Field(
        default, title=title, description=description, json_schema_extra=dict(extra), **bounds
    )


def explain(error: ValidationError) -> str:
    """One line that names each refused field and why."""
    problems = []
    for problem in error.errors()[:3]:
        name = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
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
