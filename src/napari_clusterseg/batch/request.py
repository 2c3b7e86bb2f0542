"""What a batch is asked to read and to write. It loads quickly, since `--help` needs it too."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from napari_clusterseg.io.remote import Location, is_url

Format: TypeAlias = Literal["tif", "ome.tif", "ome.zarr", "png"]
Positions: TypeAlias = Literal["apart", "frames"]
Extra: TypeAlias = Literal["recolored", "memberships", "polygons"]


def address(given: Location) -> Location:
    """What a user gave, as a path unless it is a remote address."""
    return given if is_url(given) else Path(given).expanduser()


@dataclass(frozen=True)
class Companion:
    """A raster or vector file that goes with the images: a mask, regions, a reference or examples.

    Attributes:
        source: One file for all the images; a folder with a file named after each image; or a path
            in which `{name}` stands for an image's name and `{folder}` for its folder.
        values: Of a mask, the values or polygons' names that are inside. By default, all but 0.
        invert: Of a mask, exclude what is inside it.
        column: Of a vector file, the attribute that names its polygons.
        layer: Of a mask's vector file that has several layers, which to read.
    """

    source: Location
    values: tuple[float | str, ...] | None = None
    invert: bool = False
    column: str | None = None
    layer: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", address(self.source))


@dataclass(frozen=True)
class Inputs:
    """Which images to read, and what their files don't say.

    Attributes:
        paths: Images, and folders of images.
        recursive: Look in subfolders too.
        bands: The listed files are the bands of one image, and so are the files of each folder.
        stack: The same for slices, frames or dates. Product folders are joined too.
        axes: What the axes are, such as "ZYX".
        nodata: The stored value that excludes a pixel.
        spacing: The pixel size along each spatial axis.
        unit: The unit of `spacing`.
        masks: They all apply.
        positions: Whether a file's stage positions, scenes or wells are images "apart", or the
            "frames" of one. By default only the like series of a TIFF are frames.
        variables: The variables of a netCDF or Zarr file, or the bands of a product, to read.
        keep_clouds: Don't exclude what a product marks as cloud or shadow.
        lazy: Read on demand even a small image, as work on a dask cluster needs.
    """

    paths: Sequence[Location]
    recursive: bool = False
    bands: bool = False
    stack: bool = False
    axes: str | None = None
    nodata: float | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    masks: tuple[Companion, ...] = ()
    positions: Positions | None = None
    variables: tuple[int | str, ...] | None = None
    keep_clouds: bool = False
    lazy: bool = False

    def __post_init__(self) -> None:
        paths = [self.paths] if isinstance(self.paths, str | Path) else self.paths
        object.__setattr__(self, "paths", tuple(map(address, paths)))


@dataclass(frozen=True)
class Outputs:
    """What a batch writes, and where.

    Attributes:
        folder: It is made if it is missing.
        format: By default, the one that keeps most of what is known about each image.
        extras: What to save beside the labels.
        per_frame: Give each time frame its own rows.
        objects: The classes whose objects are measured, by number or name.
        split: Part objects that touch.
        regions: Measure the classes within each of these regions too.
        reference: Score the labels against these known classes.
        resume: Keep what an earlier run with the same settings finished.
        overwrite: Replace existing results, unless they can be resumed and `resume` is set.
    """

    folder: Path
    format: Format | None = None
    extras: tuple[Extra, ...] = ()
    per_frame: bool = False
    objects: tuple[int | str, ...] = ()
    split: bool = True
    regions: Companion | None = None
    reference: Companion | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder).expanduser())

    @property
    def companions(self) -> tuple[Companion, ...]:
        """The regions and the reference, where they are given."""
        return tuple(each for each in (self.regions, self.reference) if each is not None)
