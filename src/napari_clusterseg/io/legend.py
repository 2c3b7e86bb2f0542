"""The names and colours that go with labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import is_color, to_rgb


@dataclass(frozen=True)
class Legend:
    """The name of each class from label 1 on, and the "#rrggbb" colour of each label by number.

    Labels that are no classes, such as a mask or painted cells, have colours and no names.
    `unused` has the numbers that recoding left without a class.
    """

    names: Sequence[str]
    colors: Mapping[int, str]
    unused: Collection[int] = ()

    @classmethod
    def of(cls, names: Sequence[str], colors: Sequence[str] | Mapping[int, str]) -> Self:
        """The legend of colours that are listed from label 1 on, or given by label."""
        by_label = colors if isinstance(colors, Mapping) else dict(enumerate(colors, 1))
        valid = all(map(is_color, by_label.values()))
        if not valid or (names and list(by_label) != list(range(1, len(names) + 1))):
            raise ValueError('Each class needs one name, and one colour of the form "#rrggbb".')
        return cls(names, by_label)

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class that exists, as XML can hold it."""
        named = enumerate(self.names, 1)
        return {label: xml_safe(name) for label, name in named if label not in self.unused}

    @property
    def class_colors(self) -> dict[int, str]:
        """The colour of each label that can occur."""
        return {label: color for label, color in self.colors.items() if label not in self.unused}

    def palette(self, size: int) -> Array:
        """The `(size, 3)` 8-bit colours of the labels from 0 on, black where there is none."""
        palette = np.zeros((size, 3), np.uint8)
        for label, color in self.colors.items():
            if label < size:
                palette[label] = list(to_rgb(color))
        return palette


def xml_safe(text: str) -> str:
    """Text with a space for each character that XML 1.0 can't hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
