"""The units and the column names that the tables share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_clusterseg.arrays import Array
from napari_clusterseg.colors import RGB
from napari_clusterseg.image.image import Image

if TYPE_CHECKING:
    import pandas as pd

    from napari_clusterseg.image.georeference import Georeference


class Columns(NamedTuple):
    """A table that needs no pandas: its columns by name, and the unit of its areas or volumes."""

    columns: dict[str, Any]
    unit: str

    def to_frame(self, image: Image) -> pd.DataFrame:
        """The table, with its units in `attrs`."""
        import pandas as pd

        table = pd.DataFrame(self.columns, copy=False)
        table.attrs["unit"] = self.unit
        if "time" in self.columns:
            table.attrs["time_unit"] = image.time_unit
        return table


def ground_of(image: Image) -> Georeference | None:
    """The image's georeference, if that gives its pixels' true areas."""
    ground = image.georeference
    if ground is None or is_volume(image) or ground.pixel_areas(range(1), range(1)) is None:
        return None
    return ground


def is_volume(image: Image) -> bool:
    """Whether its sizes are volumes, and not areas."""
    return len(image.spatial_axes) == 3


def size_name(image: Image) -> str:
    """The name of the column of sizes."""
    return "volume" if is_volume(image) else "area"


def length_unit(image: Image) -> str:
    """The unit of lengths."""
    return (image.unit or "unit") if image.spacing else "px"


def size_unit(image: Image) -> str:
    """The unit of areas or volumes."""
    if ground_of(image) is not None:
        return "m²"
    return length_unit(image) + ("³" if is_volume(image) else "²") if image.spacing else "px"


def channel_titles(image: Image, more: Sequence[str] = ()) -> list[str]:
    """A distinct name for each channel, and for `more` values after them."""
    plain = RGB if "S" in image.axes else map(str, range(image.n_channels))
    channels = list(image.channel_names or plain)
    names = [*channels, *more]
    return [
        f"{name}_{i}" if (channels if i < len(channels) else names).count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def frame_columns(image: Image, frames: Array) -> dict[str, Any]:
    """The column `frame`, and `time` since the first frame if the time between them is known."""
    if image.time_step is None or "T" not in image.axes:
        return {"frame": frames}
    return {"frame": frames, "time": frames * image.time_step}
