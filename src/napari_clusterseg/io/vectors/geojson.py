"""The shapes of a small, plain GeoJSON file, without GDAL.

A study area is mostly such a file. pyogrio would load a second GDAL and pandas to read it, which
takes as long as labelling the area does.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from napari_clusterseg.arrays import Array

_MOST_BYTES = 2**20


def plain_shapes(path: Path) -> Array | None:
    """The polygon of each feature in the file's order, or None if the file is for GDAL to read: it
    is large or damaged, names its own CRS, numbers its features, or holds other shapes."""
    import shapely
    from shapely.geometry import shape

    try:
        if not path.name.lower().endswith("json") or path.stat().st_size > _MOST_BYTES:
            return None
        content = json.loads(path.read_bytes())
        features = content["features"] if content["type"] == "FeatureCollection" else [content]
        geometries = [each["geometry"] if each["type"] == "Feature" else each for each in features]
        if not all(map(_is_plain, [content, *features, *geometries])):
            return None
        if {each["type"] for each in geometries} - {"Polygon", "MultiPolygon"} or not geometries:
            return None
        shapes: Array = shapely.force_2d(np.array([shape(each) for each in geometries], object))
    except Exception:  # GDAL may yet read it, and otherwise says what is wrong.
        return None
    return shapes


def _is_plain(member: dict[str, Any]) -> bool:
    return (
        "crs" not in member and "id" not in member and "id" not in (member.get("properties") or ())
    )
