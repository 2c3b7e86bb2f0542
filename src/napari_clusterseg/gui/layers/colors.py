"""The colours of a result's Labels layer."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import to_hex, to_rgb
from napari_clusterseg.model.classes import class_color

_PALETTE_SIZE = 255
_FADED = 0.08


def color_classes(
    layer: Labels, colors: Sequence[str], chosen: Collection[int] | None = None
) -> None:
    """Colour each class, and fade the others if some are `chosen`.

    Without `chosen`, a layer that has these colours already is left as it is, faded or not.
    """
    palette = _palette(colors)
    if chosen is None and np.array_equal(layer.colormap.colors[:, :3], palette[:, :3]):
        return
    if chosen:
        palette[~np.isin(np.arange(len(palette)), list(chosen)), 3] *= _FADED
    if not np.array_equal(layer.colormap.colors, palette):
        # A cyclic map, as a direct one makes napari compile code on the GUI thread.
        layer.colormap = CyclicLabelColormap(colors=palette)


def contrasting_shade(color: str) -> str:
    """A much darker or lighter shade of a "#rrggbb" colour, which stands out against it."""
    rgb = np.frombuffer(to_rgb(color), np.uint8)
    shade = 0.55 * rgb if rgb @ (0.3, 0.59, 0.11) > 140 else 255 - 0.5 * (255 - rgb)
    return to_hex(shade.astype(np.uint8))


def _palette(colors: Sequence[str]) -> Array:
    """RGBA rows from label 0 on. Labels past the classes get the colours that more classes would
    have, so that painting has colours of its own and a change of k needs no new colormap."""
    spare = [color for color in _default_colors() if color not in colors]
    codes = [color[1:] + "ff" for color in [*colors, *spare][: max(len(colors), _PALETTE_SIZE)]]
    rgba = np.frombuffer(bytes.fromhex("00000000" + "".join(codes)), np.uint8)
    return (rgba.reshape(-1, 4) / 255).astype(np.float32)


@cache
def _default_colors() -> tuple[str, ...]:
    return tuple(map(class_color, range(_PALETTE_SIZE)))
