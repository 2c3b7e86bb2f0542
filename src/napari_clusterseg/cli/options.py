"""The options that several commands share."""

from pathlib import Path
from typing import Any

import click

from napari_clusterseg.cli.frame import Option

FILE = click.Path(dir_okay=False, path_type=Path)


def inputs() -> list[click.Parameter]:
    """Which images to read, and what their files don't say."""
    return [
        click.Argument(["images"], nargs=-1, required=True, type=click.Path(path_type=Path)),
        _flag("Input", "--recursive", "Look for images in subfolders too."),
        _flag("Input", "--bands", "The files are the bands of one image, and so are a folder's."),
        Option("Input", "--axes", help="What the axes are, such as ZYX or CYX."),
        Option("Input", "--nodata", type=float, help="Exclude the pixels that have this value."),
        Option(
            "Input",
            "--mask",
            type=click.Path(exists=True, path_type=Path),
            help="An image that is 0 where pixels are to be excluded.",
        ),
        Option(
            "Input",
            "--spacing",
            callback=_numbers,
            metavar="LIST",
            help="The pixel size along each spatial axis, such as 2,0.5,0.5.",
        ),
        Option("Input", "--unit", help="The unit of the pixel size, such as um."),
    ]


def outputs() -> list[click.Parameter]:
    """What a batch writes, and where."""
    return [
        Option(
            "Output",
            "-o",
            "--output",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            help="The folder for the results.",
        ),
        Option(
            "Output",
            "--format",
            type=click.Choice(["tif", "ome.tif", "ome.zarr", "png"]),
            help="By default a georeferenced image gives a GeoTIFF, an OME-Zarr gives an "
            "OME-Zarr, and any other an OME-TIFF.",
        ),
        Option(
            "Output",
            "--save",
            type=click.Choice(["recolored", "memberships"]),
            multiple=True,
            help="Save this beside the labels. It may be given twice.",
        ),
        _flag("Output", "--per-frame", "Give each time frame its own rows in classes.csv."),
        _flag("Output", "--resume", "Keep the finished results of this batch, and do the rest."),
        _flag("Output", "--overwrite", "Replace existing results."),
        Option(
            "Running",
            "-j",
            "--jobs",
            type=click.IntRange(1),
            metavar="N",
            help="How many small images to work on at once.  [default: one per core]",
        ),
    ]


def seed() -> click.Parameter:
    """The seed of a fit."""
    about = "The same seed gives the same classes."
    return Option("Fit", "--seed", type=click.IntRange(0), default=0, show_default=True, help=about)


def pool() -> click.Parameter:
    """Whether a batch shares one model."""
    return _flag("Fit", "--pool", "Fit one model to all images, so that they share their classes.")


def running() -> list[click.Parameter]:
    """Where the work runs, and how much is said about it."""
    about = "Run on the dask.distributed cluster at this address. Its workers must see the files."
    return [
        Option("Running", "--scheduler", metavar="ADDRESS", help=about),
        Option("Running", "-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
    ]


def _flag(section: str, name: str, about: str) -> Option:
    return Option(section, name, is_flag=True, help=about)


def _numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise click.BadParameter("give numbers with commas between, such as 2,0.5,0.5.") from None
