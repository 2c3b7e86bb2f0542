"""The picture on which `suggest` shows an image and its suggestions side by side."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import to_rgb
from napari_clusterseg.io.atomic import replacing
from napari_clusterseg.io.writers.png import as_view
from napari_clusterseg.suggestions.gallery import Suggestion

_COLUMNS = 3
_MOST_KEYS = 10
# These are in pixels.
_WIDTH, _MARGIN, _TITLE, _LEGEND = 448, 10, 34, 32
_KEY, _SWATCH = 42, 14
_WHITE = b"\xff\xff\xff"


def save_sheet(path: Path, ideas: Sequence[Suggestion]) -> None:
    """Save the image, and beside it each suggestion's labels with its title and its colours."""
    panels: list[tuple[str, Array, Sequence[str]]] = [("The image", ideas[0].picture, ())]
    for number, idea in enumerate(ideas, 1):
        palette = np.frombuffer(b"".join([_WHITE, *map(to_rgb, idea.model.colors)]), np.uint8)
        pixels = palette.reshape(-1, 3)[idea.preview]
        panels.append((f"{number}. {idea.title}", pixels, idea.model.colors[:_MOST_KEYS]))
    rows, columns = ideas[0].picture.shape[:2]
    height = round(_WIDTH * min(max(rows / columns, 0.4), 1.6))
    across, down = _WIDTH + 2 * _MARGIN, _TITLE + height + _LEGEND
    size = (_COLUMNS * across, -(-len(panels) // _COLUMNS) * down)
    sheet = PIL.Image.new("RGB", size, "white")
    for index, panel in enumerate(panels):
        row, column = divmod(index, _COLUMNS)
        sheet.paste(_panel(*panel, height), (column * across + _MARGIN, row * down))
    buffer = io.BytesIO()
    sheet.save(buffer, "PNG", compress_level=1)
    with replacing(path, one_file=True) as temporary:
        temporary.write_bytes(as_view(buffer.getvalue(), (*size[::-1], 3)))


def _panel(title: str, pixels: Array, colors: Sequence[str], height: int) -> PIL.Image.Image:
    panel = PIL.Image.new("RGB", (_WIDTH, _TITLE + height + _LEGEND), "white")
    scale = min(height / pixels.shape[0], _WIDTH / pixels.shape[1])
    tall, wide = (max(1, round(side * scale)) for side in pixels.shape[:2])
    picture = PIL.Image.fromarray(pixels).resize((wide, tall), PIL.Image.Resampling.NEAREST)
    panel.paste(picture, ((_WIDTH - wide) // 2, _TITLE + (height - tall) // 2))
    draw, small = ImageDraw.Draw(panel), ImageFont.load_default(15)
    draw.text((_WIDTH // 2, _TITLE - 8), title, "black", ImageFont.load_default(17), anchor="ms")
    top = _TITLE + height + 6
    for index, color in enumerate(colors):
        left = (_WIDTH - len(colors) * _KEY) // 2 + index * _KEY + 6
        draw.rectangle((left, top, left + _SWATCH, top + _SWATCH), color)
        draw.text((left + _SWATCH + 4, top + _SWATCH // 2), str(index + 1), "black", small, "lm")
    return panel
