"""OME-TIFF, ImageJ and plain TIFF through tifffile. A GeoTIFF is handed on to GDAL."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from napari_clusterseg.io.alpha import Alpha, detect_alpha
from napari_clusterseg.io.formats import COMPANION_SUFFIX, has_gis_sidecar
from napari_clusterseg.io.positions import check_position, choose_positions
from napari_clusterseg.io.readers import tiff_values
from napari_clusterseg.io.readers.tiff_images import TiffImage, check_whole, open_images
from napari_clusterseg.io.readers.tiff_pixels import TiffPixels
from napari_clusterseg.io.stored import UNKNOWN, Stored
from napari_clusterseg.io.tiff_file import GEO_TAGS, NODATA_TAG, may_span_files, open_tiff
from napari_clusterseg.io.windows import Taken

# tifffile's P, R and M are positions, regions and tiles; E and H are wavelength and lifetime.
_LETTERS = dict(zip("TZYXCSPRMEH", "TZYXCSTTTCC", strict=True))
_COLOR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_ALPHA = ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def levels(path: Path, axes: str | None = None, position: int | None = None) -> Iterable[Stored]:
    """The file's first image with all that agree with it as further frames, or one `position`."""
    with open_images(path) as (tiff, images):
        agree = [image.agrees_with(images[0]) for image in images]
        # One series can have an axis of positions, as Micro-Manager's does.
        within = _position_axis(images[0].series) if len(images) == 1 else None
        indices, notes = choose_positions(path, agree, None if within is not None else position)
        chosen = [images[index] for index in indices]
        check_whole(tiff, chosen)
        series, page = chosen[0].series, chosen[0].series.keyframe
        microscopy = series.kind in ("ome", "imagej", "mmstack")
        gis = any(code in page.tags for code in GEO_TAGS)
        if not microscopy:
            gis = gis or NODATA_TAG in page.tags or _has_mask_page(tiff) or has_gis_sidecar(path)
        if gis and not microscopy and indices == [0] and series.size == page.size:
            if rasters := _through_gdal(path, axes, chosen[0]):
                return rasters
            gis = False
        found = _describe(path, tiff, images, indices, axes, microscopy)
        files = [file for image in chosen for file in image.files]
        notes += tuple(note for image in chosen for note in image.notes)
        count = len(images) if within is None else series.shape[within]
        found = [replace(s, files=files, notes=(*s.notes, *notes)) for s in found]
        found = [replace(s, positions=count, leaves_out=not all(agree)) for s in found]
        if within is not None and position is not None:
            check_position(position, count)
            found = [replace(s, data=Taken(s.data, {within: np.array([position])})) for s in found]
    if gis:
        from napari_clusterseg.io.readers import raster

        # A map places the pixels as they are stored.
        if (on_map := raster.placed(found[0], path)).georeference:
            return [on_map]
    return [level.upright(tiff_values.orientation(page)) for level in found]


def image_files(path: Path) -> list[Path]:
    """The files that hold one image together with this one, in the order of their planes."""
    if not path.name.lower().endswith(COMPANION_SUFFIX):
        with open_tiff(path) as tiff:
            if not may_span_files(tiff):
                return [path]
    with open_images(path) as (_, images):
        return images[0].files


def _position_axis(series: Any) -> int | None:
    return next((i for i, letter in enumerate(series.axes) if letter in "PRM"), None)


def _has_mask_page(tiff: TiffFile) -> bool:
    return any(series.keyframe.is_mask for series in tiff.series[1:])


def _through_gdal(path: Path, axes: str | None, image: TiffImage) -> list[Stored]:
    """The levels as GDAL reads them, or none if GDAL has nothing to add, as with the statistics
    that QGIS leaves beside any file that it opens."""
    from napari_clusterseg.io.readers import raster

    found = list(raster.levels(path, axes))
    first, page = found[0], image.series.keyframe
    if first.georeference is not None:
        return found
    is_plain = first.nodata is None and first.mask is None and not any(first.names)
    if is_plain and first.data.dtype == page.dtype:
        return []
    pyramid = _calibrate([tiff_values.brightness(level, page) for level in found], image)
    return [level.upright(tiff_values.orientation(page)) for level in pyramid]


def _describe(
    path: Path,
    tiff: TiffFile,
    images: Sequence[TiffImage],
    indices: list[int],
    axes: str | None,
    microscopy: bool,
) -> list[Stored]:
    """The levels of the chosen images, as they are stored."""
    image = images[indices[0]]
    series, page = image.series, image.series.keyframe
    letters = "".join(_LETTERS.get(letter, UNKNOWN) for letter in series.axes)
    if stacked := len(indices) > 1:
        letters = (UNKNOWN if series.kind in ("shaped", "generic") else "T") + letters
    if tiff_values.needs_rgb(series, microscopy):
        colors = [tiff_values.rgb_pixels(images[index].series) for index in indices]
        letters = letters[: len(letters) - page.ndim] + "YXS"
        mask = None
        if page.extrasamples[-1:] in _ALPHA and not stacked:
            mask = series.asarray().take(-1, series.axes.index("S")) != 0
        data = np.stack(colors) if stacked else colors[0]
        return _calibrate([Stored(data, letters, mask=mask)], image)
    depth = min(len(images[index].series.levels) for index in indices)
    pixels = [TiffPixels(path, images, indices, level) for level in range(depth)]
    alpha = Alpha(False)
    if "S" in letters:
        axis = letters.index("S")
        if page.extrasamples[-1:] in _ALPHA:
            alpha = detect_alpha(pixels[0], letters, axis, axes)
        if page.photometric not in _COLOR or pixels[0].shape[axis] != 3 + alpha.is_alpha:
            letters = letters.replace("S", "C")
    nodata = float(page.tags[NODATA_TAG].value) if NODATA_TAG in page.tags else None
    names = image.metadata.names
    found = [
        Stored(each, letters, names=names, nodata=nodata, notes=alpha.notes) for each in pixels
    ]
    if alpha.is_alpha and "S" not in letters and letters.count("C") == 1:
        found = [level.without_alpha() for level in found]
    if series.kind == "imagej":
        found = [tiff_values.calibrated(level, tiff.imagej_metadata or {}) for level in found]
    elif not microscopy:
        # ImageJ's inverted table, like its other tables, is only for display.
        found = [tiff_values.brightness(level, page) for level in found]
    return _calibrate(found, image)


def _calibrate(pyramid: list[Stored], image: TiffImage) -> list[Stored]:
    """The levels, each with its own pixel size."""
    letters, finest = pyramid[0].letters, pyramid[0].data.shape
    calibration = image.metadata.calibration
    factors = (zip(letters, map(_factor, finest, s.data.shape), strict=True) for s in pyramid)
    return [
        replace(level, calibration=calibration.coarsened(dict(each)))
        for level, each in zip(pyramid, factors, strict=True)
    ]


def _factor(fine: int, coarse: int) -> float:
    """How much larger a level's pixels are: a whole number, if rounding explains the rest."""
    nearest = max(1, round(fine / coarse))
    return nearest if abs(fine / nearest - coarse) < 1 else fine / coarse
