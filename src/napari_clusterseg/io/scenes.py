"""From a list of paths to an image of bands or of dates, and never of two scenes by accident."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_clusterseg.errors import listed
from napari_clusterseg.image.image import Image
from napari_clusterseg.io.alignment import SeparateImagesError
from napari_clusterseg.io.bands import band_names, chosen, join
from napari_clusterseg.io.dates import as_frames, date_of
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.formats import base_name, is_zarr
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.products import finding
from napari_clusterseg.io.products.product import Member, Product
from napari_clusterseg.io.remote import Location, as_path

_BAND_WORD = re.compile(r"(?<![a-z\d])b(?:and)?_?0?(\d{1,2}a?)(?![a-z\d])", re.IGNORECASE)


@dataclass(frozen=True)
class Listing:
    """What a list of paths holds: products, and the other files in the order of their names."""

    products: list[Product] = field(default_factory=list)
    files: list[Location] = field(default_factory=list)


def sort_out(paths: Sequence[Location]) -> Listing:
    """Tell products from other files.

    Bands that are listed one by one are plain files. With a product's metadata, quality layers or
    preview among them, they are that product.
    """
    local = [path for path in paths if isinstance(path, Path)]
    products: list[Product] = []
    used: set[Location] = set()
    if any(finding.is_accessory(path.name) for path in local):
        with naming(local[0].parent):
            products = finding.products_of([Member(path) for path in local])
        scenes = {product.name for product in products}
        used = {path for path in local if finding.scene_of(path.name) in scenes}
        if any(name.startswith("T") for name in scenes):
            used |= {path for path in local if finding.is_accessory(path.name)}
    for path in local:
        if path not in used and not is_zarr(path):
            with naming(path):
                found = finding.products_at(path) if path.exists() else []
            products += found
            used |= {path} if found else set()
    files = in_order(path for path in paths if path not in used)
    return Listing(sorted(products, key=lambda product: product.date), files)


def in_order(paths: Iterable[Location]) -> list[Location]:
    """In the natural order of their names, in which B2 comes before B10."""

    def key(path: Location) -> list[list[str | int]]:
        return [natural_key(name.casefold()) for name in (base_name(as_path(path)), str(path))]

    return sorted(paths, key=key)


def combine(
    listing: Listing,
    along: str | None,
    describe: Callable[[Location], Image],
    bands: Sequence[str | int] | None,
    keep_clouds: bool,
) -> Image:
    """One unread image from all that is listed.

    Several scenes become frames if `along` is "T", and channels if it is "C". A file
    that belongs to no scene, such as a DEM, is a further band of each.
    """
    files = listing.files
    if repeated := [path for path in files if files.count(path) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice. List each band once.")
    if len({each.name for each in listing.products}) < len(listing.products):
        raise ValueError("Two of these products are the same scene and date. Read one of them.")
    images = {path: describe(path) for path in files}
    scenes = {each.name: _opened(each, bands, keep_clouds) for each in listing.products}
    as_series = along == "T"
    groups = _by_scene(images, as_series and not scenes)
    if not scenes and len(groups) < 2:
        image = _joined(images, is_meant=along == "C")
        return chosen(image, bands) if bands else image
    for name, group in groups.items():
        scene = _joined({path: images.pop(path) for path in group})
        scenes[name] = chosen(scene, bands) if bands else scene
    names, parts = list(scenes), list(scenes.values())
    extra_names = [base_name(as_path(path)) for path in images]
    if as_series:
        parts, names = [as_frames(parts, names)], names[:1]
    elif len(parts) > 1:
        if along != "C":
            raise SeparateImagesError(
                f"These are {len(parts)} scenes: {listed(names, 4)}. Read one of them, or set axes "
                'to "TCYX" for dates as frames, or to "CYX" for dates as more channels.'
            )
        dates = [str(date_of(part) or name) for part, name in zip(parts, names, strict=True)]
        names = dates if len(set(dates)) == len(dates) else names
    if len(parts) == 1 and not images:
        return parts[0]
    names = [
        _own_name(part, name, len(parts) == 1) for part, name in zip(parts, names, strict=True)
    ]
    return join([*parts, *images.values()], names + extra_names, is_meant=len(parts) > 1)


def _opened(product: Product, bands: Sequence[str | int] | None, keep_clouds: bool) -> Image:
    from napari_clusterseg.io.products.opening import levels

    return next(levels(product, bands, keep_clouds))


def _own_name(scene: Image, name: str, is_alone: bool) -> str:
    """What `join` is to call a scene, so that a single band keeps its own name."""
    if scene.n_channels > 1 or not scene.channel_names:
        return name
    return scene.channel_names[0] if is_alone else f"{name}:{scene.channel_names[0]}"


def _joined(images: dict[Location, Image], is_meant: bool = False) -> Image:
    if len(images) == 1:
        return next(iter(images.values()))
    return join(list(images.values()), band_names([as_path(path) for path in images]), is_meant)


def _by_scene(images: dict[Location, Image], each_a_date: bool) -> dict[str, list[Location]]:
    """The files of each scene that their names show. Files that show none are left out."""
    on_map = {path: as_path(path) for path, image in images.items() if image.grid}
    words = {path: _BAND_WORD.findall(base_name(named)) for path, named in on_map.items()}
    numbers = [found[-1].upper() for found in words.values() if found]
    groups = defaultdict(list)
    for path, named in on_map.items():
        if scene := finding.scene_of(named.name):
            groups[scene].append(path)
        elif words[path] and len(set(numbers)) < len(numbers):  # A band that comes twice.
            rest = _BAND_WORD.sub("", base_name(named)).strip("_- .")
            groups[f"{named.parent.name}/{rest}".strip("/")].append(path)
    if each_a_date and len(groups) < 2:
        return {str(named if _repeats(on_map) else named.name): [p] for p, named in on_map.items()}
    return dict(groups)


def _repeats(paths: dict[Location, Path]) -> bool:
    return len({path.name for path in paths.values()}) < len(paths)
