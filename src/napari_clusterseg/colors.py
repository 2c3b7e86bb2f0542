"""Colours, which the package holds as "#rrggbb" text."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

COLOR_PATTERN = "^#[0-9a-fA-F]{6}$"
RGB = ("red", "green", "blue")
"""The names of a colour picture's channels."""

_TO_CONES = ((0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.63))
_TO_OKLAB = ((0.2105, 0.7936, -0.0041), (1.978, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087))


def is_color(value: object) -> bool:
    """Whether this is text of the form "#rrggbb"."""
    return isinstance(value, str) and re.fullmatch(COLOR_PATTERN, value) is not None


def to_rgb(color: str) -> bytes:
    """The red, green and blue of "#rrggbb", each from 0 to 255."""
    return bytes.fromhex(color[1:])


def difference(first: str, second: str) -> float:
    """How unlike two colours look: their distance in Oklab (Ottosson, 2020), which is 1 from black
    to white."""
    return math.dist(_oklab(first), _oklab(second))


def to_hex(rgb: Iterable[int]) -> str:
    """The inverse of `to_rgb`. A fourth value, which is opacity, is ignored."""
    return "#" + bytes(list(rgb)[:3]).hex()


@lru_cache(maxsize=4096)
def _oklab(color: str) -> list[float]:
    shown = (part / 255 for part in to_rgb(color))
    light = [x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in shown]
    return _times(_TO_OKLAB, [math.cbrt(cone) for cone in _times(_TO_CONES, light)])


def _times(matrix: Sequence[Sequence[float]], vector: Sequence[float]) -> list[float]:
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]
