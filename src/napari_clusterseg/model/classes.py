"""A model's classes: their names, colours and centres, and the tables that renumber them."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import StringConstraints

from napari_clusterseg.arrays import Array, Numbers, NumbersOrNaN
from napari_clusterseg.colors import COLOR_PATTERN, difference, is_color, to_hex
from napari_clusterseg.settings import MAX_CLUSTERS

_LONGEST_NAME = 256
_CLEAR_DIFFERENCE = 0.15  # Of two colours that nobody would mix up.
_MOST_TOLD_APART = 48  # More colours than this look alike, however they are chosen.

# Consecutive classes often touch, so consecutive colours differ in lightness as well as hue.
_COLORS = (
    "#2f5fd0", "#f5a623", "#1f9e6e", "#f06fb0", "#7a3fc0", "#f2e64a",
    "#d23b2e", "#6fd3f2", "#8a5a2b", "#a9e06a", "#0f6f7a", "#d9c2f5",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Classes:
    """One entry for each number from 1 to k. Recoding can leave some of the numbers unused."""

    given_names: tuple[Annotated[str, StringConstraints(max_length=_LONGEST_NAME)], ...]
    """Empty where a class has only its number."""
    colors: tuple[Annotated[str, StringConstraints(pattern=COLOR_PATTERN)], ...]
    centers: NumbersOrNaN
    """`(k, channels)`, in the fitted image's own units. NaN where a value is unknown."""
    pixels: Numbers
    """`(k,)`: the weight of each centre when classes are joined. It is 0 for an unused number."""

    @classmethod
    def of(cls, centers: Array, pixels: Array) -> Classes:
        """Unnamed classes in the standard colours."""
        count = len(centers)
        return cls(("",) * count, tuple(map(class_color, range(count))), centers, pixels)

    def __len__(self) -> int:
        return len(self.colors)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return tuple(name or f"Class {label}" for label, name in enumerate(self.given_names, 1))

    @property
    def in_use(self) -> list[int]:
        """The numbers that are classes, which after a fit are all of 1 to k."""
        return [int(index) + 1 for index in np.flatnonzero(self.pixels)]

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        """The smallest type that holds the labels."""
        return np.min_scalar_type(len(self))

    def checked(self, labels: int | Iterable[int]) -> list[int]:
        """Some labels as a sorted list, or a `ValueError` if one is not a class."""
        chosen = list(labels) if isinstance(labels, Iterable) else [labels]
        for label in chosen:
            if label not in range(1, len(self) + 1):
                raise ValueError(f"There is no class {label!r}: the labels are 1 to {len(self)}.")
        return sorted({int(label) for label in chosen})

    def merge_table(self, labels: Iterable[int]) -> Array:
        """The new label of each old one, 0 included, when these become the lowest of them."""
        if isinstance(labels, Mapping):
            raise ValueError(
                "merge takes a list of the classes to join, such as [2, 3]. "
                f"To give classes new numbers, use recode({dict(labels)})."
            )
        chosen = self.checked(labels)
        if not chosen:
            raise ValueError("Name the classes to merge, such as [2, 3].")
        table = np.arange(len(self) + 1)
        table[chosen] = chosen[0]
        if self.pixels.all():  # Numbers with gaps were chosen by the user, and stay.
            table = np.unique(table, return_inverse=True)[1]
        return self.recode_table(dict(enumerate(table[1:].tolist(), 1)))

    def recode_table(self, numbers: Mapping[int, int]) -> Array:
        """The new label of each old one, 0 included, when these take new numbers."""
        _require_mapping(numbers, "recode", "{3: 1, 4: 0}")
        self.checked(numbers)
        table = np.arange(len(self) + 1)
        for old, new in numbers.items():
            if new not in range(MAX_CLUSTERS + 1):
                raise ValueError(
                    f"Class {old} can't become {new!r}: give a whole number from 1 to "
                    f"{MAX_CLUSTERS}, or 0 to discard it."
                )
            table[int(old)] = new
        highest = table[self.in_use].max()
        if not highest:
            raise ValueError("That would discard every class. Keep at least one.")
        unused = np.flatnonzero(self.pixels == 0) + 1
        table[unused] = np.minimum(unused, highest)  # No pixel has them, so any label will do.
        return table

    def recoded(self, table: Array) -> Classes:
        """The classes after `table[labels]`. A joined class has the mean of its members' centres.
        It has the colour and name of the member that kept its number, or else of the lowest."""
        names, colors = [], []
        centers = np.full((table.max(), self.centers.shape[1]), np.nan)
        for label in range(1, table.max() + 1):
            members = np.flatnonzero((table[1:] == label) & (self.pixels > 0))
            members = members[np.argsort(members != label - 1, kind="stable")]
            names.append(next(filter(None, (self.given_names[i] for i in members)), ""))
            colors.append(self.colors[members[0]] if len(members) else class_color(label - 1))
            if len(members):
                centers[label - 1] = _weighted_mean(self.centers[members], self.pixels[members])
        pixels = np.bincount(table[1:], self.pixels)[1:]
        return Classes(tuple(names), tuple(colors), centers, pixels)

    def including(self, labels: Iterable[int]) -> Classes:
        """With a class for each of these numbers. New ones have an unused colour and no centre."""
        new = sorted(set(labels) - {0, *self.in_use})
        if not new:
            return self
        if new[-1] > MAX_CLUSTERS:
            raise ValueError(f"There can be no class {new[-1]}: the limit is {MAX_CLUSTERS}.")
        extra = max(0, new[-1] - len(self))
        pixels = np.pad(self.pixels, (0, extra))
        pixels[np.subtract(new, 1)] = 1
        grown = Classes(
            self.given_names + ("",) * extra,
            self.colors + tuple(map(class_color, range(len(self), len(pixels)))),
            np.pad(self.centers, ((0, extra), (0, 0)), constant_values=np.nan),
            pixels,
        )
        return grown.with_distinct_colors(new)

    def with_centers(self, labels: Iterable[int], centers: Array, pixels: Array) -> Classes:
        """With the centres of some classes measured anew, on these numbers of pixels."""
        rows = np.fromiter(labels, int) - 1
        result = replace(self, centers=self.centers.copy(), pixels=self.pixels.copy())
        result.centers[rows], result.pixels[rows] = centers, pixels
        return result

    def rename(self, names: Mapping[int, str]) -> Classes:
        """With some classes named. An empty name brings the number back."""
        _require_mapping(names, "rename", '{1: "water"}')
        self.checked(names)
        given = tuple(str(names.get(n, name)) for n, name in enumerate(self.given_names, 1))
        if max(map(len, given)) > _LONGEST_NAME:
            raise ValueError(f"A class name may have at most {_LONGEST_NAME} characters.")
        return replace(self, given_names=given)

    def named_as_parts(self, whole: int, parts: Iterable[int]) -> Classes:
        """With the later parts of a split class named after it, as "tissue 2", if it has a name."""
        name = self.given_names[whole - 1][: _LONGEST_NAME - 5]
        if not name:
            return self
        numbered = (f"{name} {number}" for number in itertools.count(2))
        free = (each for each in numbered if each not in self.given_names)
        return self.rename(dict(zip(parts, free, strict=False)))

    def with_colors(self, colors: Mapping[int, str]) -> Classes:
        """With some classes in other colours."""
        _require_mapping(colors, "with_colors", '{1: "#1f77b4"}')
        self.checked(colors)
        for color in colors.values():
            if not is_color(color):
                raise ValueError(f'Give a colour as "#rrggbb", such as "#1f77b4", not {color!r}.')
        chosen = tuple(colors.get(label, color) for label, color in enumerate(self.colors, 1))
        return replace(self, colors=chosen)

    def with_distinct_colors(self, labels: Iterable[int]) -> Classes:
        """With another colour for each of these classes whose own is that of another class."""
        labels, colors = set(labels), list(self.colors)
        taken = {colors[label - 1].lower() for label in self.in_use if label not in labels}
        spare = _colors_except({color.lower() for color in colors})
        for label in sorted(labels):
            if colors[label - 1].lower() in taken:
                colors[label - 1] = next(spare)
            taken.add(colors[label - 1].lower())
        return replace(self, colors=tuple(colors))

    def with_colors_apart(self) -> Classes:
        """With colours that are as easy to tell apart as those of a fit of as many classes.

        A class keeps a colour of the palette unless an earlier class has a similar one. A colour
        that no fit gives was chosen by the user, and always stays.
        """
        labels = self.in_use
        if not 1 < len(labels) <= _MOST_TOLD_APART:
            return self
        standard = [class_color(index) for index in range(MAX_CLUSTERS)]
        pairs = itertools.combinations(standard[: len(labels)], 2)
        enough = min(_CLEAR_DIFFERENCE, *itertools.starmap(difference, pairs))
        own = {label: self.colors[label - 1] for label in labels}
        colors = {label: color for label, color in own.items() if color not in standard}

        def room(color: str) -> float:
            return min([enough, *(difference(color, other) for other in colors.values())])

        best = standard[: max(len(labels), len(_COLORS))]
        for label in labels:
            if own[label] in best and room(own[label]) == enough:
                colors[label] = own[label]
        for label in labels:
            if label not in colors:
                colors[label] = max(standard[: 2 * _MOST_TOLD_APART], key=room)
        return self.with_colors(colors)

    def check(self, count: int, n_channels: int) -> None:
        """Raise a `ValueError` unless these are `count` classes over `n_channels` channels."""
        if not (
            len(self.given_names) == len(self) == count
            and self.centers.shape == (count, n_channels)
            and self.pixels.shape == (count,)
            and not np.isinf(self.centers).any()
            and self.pixels.min() >= 0
            and 0 < self.pixels.max() < 1e30
        ):
            raise ValueError("the classes don't match the components")


def class_color(index: int) -> str:
    """The colour that a fit gives to its class `index + 1`."""
    if index < len(_COLORS):
        return _COLORS[index]
    golden = (5**0.5 - 1) / 2
    rgb = colorsys.hls_to_rgb(index * golden % 1, (0.38, 0.68, 0.52)[index % 3], 0.75)
    return to_hex(round(255 * part) for part in rgb)


def _colors_except(taken: set[str]) -> Iterator[str]:
    return (color for color in map(class_color, itertools.count()) if color not in taken)


def _weighted_mean(rows: Array, weights: Array) -> Array:
    """The mean of each column's known values, or NaN where it has none."""
    known = weights[:, None] * ~np.isnan(rows)
    with np.errstate(invalid="ignore"):
        mean: Array = (np.nan_to_num(rows) * (known / known.sum(axis=0))).sum(axis=0)
    return mean


def _require_mapping(value: object, edit: str, example: str) -> None:
    if not isinstance(value, Mapping):
        raise ValueError(f"{edit} takes a dict by class, such as {example}, but got {value!r}.")
