"""Recognising products by the names of their files."""

import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_clusterseg.io.products import landsat, sentinel2
from napari_clusterseg.io.products.product import Member, Product

ARCHIVE_SUFFIXES = (".tar", ".zip")

# Where the bands and the cloud mask lie below a SAFE folder, its granule and its IMG_DATA.
_SAFE_FOLDERS = [
    f"{granule}{folder}"
    for granule in ("GRANULE/*/", "")
    for folder in ("IMG_DATA", "IMG_DATA/R?0m", "QI_DATA")
] + ["R?0m"]
# Landsat's names before Collection 2, which say the scene but have another scaling.
_OLDER_SCENE = re.compile(r"L[COTEM](\d{14}[A-Z]{3}\d\d|0\d_L1[A-Z]{2}_\d{6}_\d{8}_\d{8}_01_\w\w)")
_OLDER_BAND = re.compile(rf"{_OLDER_SCENE.pattern}_(?i:B\d|sr_band\d)")


def is_product(path: Path) -> bool:
    """Whether this is the folder or the archive of a product. It reads only names."""
    return any(map(_is_band, _members_if_any(path)))


def is_older_landsat(path: Path) -> bool:
    """Whether a folder or an archive holds Landsat's bands from before Collection 2."""
    return any(_OLDER_BAND.match(each.name) for each in _members_if_any(path))


def products_at(path: Path) -> list[Product]:
    """The products in a folder, an archive or the folders within, or the one that an MTL or MTD
    file describes, from the earliest on."""
    if is_metadata(path):
        scene = scene_of(path.name)
        return [p for p in products_of(_members(path.parent)) if scene in (None, p.name)]
    if not path.is_dir():
        return products_of(_members(path)) if path.suffix.lower() in ARCHIVE_SUFFIXES else []
    found = products_of(_members(path))
    # Unzipping puts the product's own folder in another, and a folder of dates is a series.
    within = () if found else filter(is_product, sorted(path.iterdir()))
    found += [product for each in within for product in products_of(_members(each))]
    # An archive may lie beside the folder that it was unpacked into.
    distinct = {tuple(band.member.name for band in each.bands): each for each in reversed(found)}
    return sorted(distinct.values(), key=lambda each: each.date)


def products_of(members: Sequence[Member]) -> list[Product]:
    """A product for each scene of which there is a band among these files."""
    scenes = defaultdict(list)
    for member in members:
        scenes[scene_of(member.name)].append(member)
    products = []
    for scene, own in scenes.items():
        if scene and any(map(_is_band, own)):
            # Sentinel-2's metadata and cloud mask belong to the scene that they lie beside.
            near = [m for m in scenes.get(None, ()) if _is_beside(m, own[0], len(scenes) == 2)]
            agency = landsat if landsat.FILE_NAME.match(own[0].name) else sentinel2
            products.append(agency.product(scene, own + near))
    return sorted(products, key=lambda each: each.date)


def scene_of(name: str) -> str | None:
    """The agency's identifier of the scene that a file's name shows, if it shows one."""
    if found := landsat.FILE_NAME.match(name) or sentinel2.FILE_NAME.match(name):
        return found["scene"]
    return older[0] if (older := _OLDER_SCENE.match(name)) else None


def is_metadata(path: Path) -> bool:
    """Whether this is a product's MTL or MTD file."""
    is_landsats = landsat.FILE_NAME.match(path.name) and landsat.METADATA.match(path.name)
    return bool(is_landsats or sentinel2.METADATA.match(path.name))


def is_accessory(name: str) -> bool:
    """Whether this is a file of a product but no band: metadata, a quality layer or a preview."""
    found = landsat.FILE_NAME.match(name) or sentinel2.FILE_NAME.match(name)
    return bool(found["layer"] if found else _is_unnamed_accessory(name))


def _is_unnamed_accessory(name: str) -> bool:
    return bool(sentinel2.METADATA.match(name) or sentinel2.CLOUD_MASK.match(name))


def _is_band(member: Member) -> bool:
    found = landsat.FILE_NAME.match(member.name) or sentinel2.FILE_NAME.match(member.name)
    return bool(found and found["band"])


def _is_beside(accessory: Member, band: Member, is_only_scene: bool) -> bool:
    root = accessory.path.split("/GRANULE/")[0].removesuffix(f"/{accessory.name}")
    is_own = is_only_scene or band.path.startswith(f"{root}/GRANULE/")
    return _is_unnamed_accessory(accessory.name) and is_own


def _members_if_any(path: Path) -> list[Member]:
    """`_members`, or none for another kind of file or a damaged one."""
    with suppress(OSError, tarfile.TarError, zipfile.BadZipFile):
        if path.suffix.lower() in ARCHIVE_SUFFIXES or path.is_dir():
            return _members(path)
    return []


def _members(path: Path) -> list[Member]:
    """The files of a folder or an archive that could be a product's."""
    if path.is_dir():
        deeper = (file for each in _SAFE_FOLDERS for file in path.glob(f"{each}/*"))
        return [Member(file) for file in sorted([*path.iterdir(), *deeper])]
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return [Member(path, name) for name in sorted(archive.namelist())]
    with tarfile.open(path, "r:") as tar:
        return [Member(path, name.removeprefix("./")) for name in sorted(tar.getnames())]
