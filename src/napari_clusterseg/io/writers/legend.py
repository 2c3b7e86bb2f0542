"""The names and colours that go with labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import Array


@dataclass(frozen=True)
class Legend:
    """One name and one "#rrggbb" colour per class, from label 1 on."""

    names: Sequence[str]
    colors: Sequence[str]

    def __post_init__(self) -> None:
        valid = all(re.fullmatch("#[0-9a-fA-F]{6}", color) for color in self.colors)
        if not valid or len(self.names) != len(self.colors):
            raise ValueError('Each class needs one name, and one colour of the form "#rrggbb".')

    def palette(self, size: int) -> Array:
        """The `(size, 3)` 8-bit colours of the labels from 0 on, black where there is no class."""
        palette = np.zeros((size, 3), np.uint8)
        for label, color in enumerate(self.colors[: size - 1], 1):
            palette[label] = list(bytes.fromhex(color[1:]))
        return palette


def xml_safe(text: str) -> str:
    """Text without the control characters that XML can't hold."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)
