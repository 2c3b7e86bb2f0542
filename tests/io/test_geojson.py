"""Plain GeoJSON is read without GDAL, and must come out as GDAL reads it."""

import json

import pytest

from napari_clusterseg.io.vectors.geojson import plain_shapes
from napari_clusterseg.io.vectors.reading import read_vectors

pytest.importorskip("pyogrio")
shapely = pytest.importorskip("shapely")

RING = [[1, 1], [5, 1], [5, 4], [1, 1]]
POLYGON = {"type": "Polygon", "coordinates": [RING, [[4, 2], [4.5, 2], [4.5, 3], [4, 2]]]}
HIGH = {"type": "MultiPolygon", "coordinates": [[[[x + 9, y, 7] for x, y in RING]]]}
UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}


def feature(geometry, **more):
    return {"type": "Feature", "properties": {"a": 1}, "geometry": geometry, **more}


def collection(*features, **more):
    return {"type": "FeatureCollection", "features": features, **more}


@pytest.mark.parametrize(
    ("content", "is_plain"),
    [
        (POLYGON, True),
        (feature(HIGH), True),
        (collection(feature(HIGH), feature(POLYGON, properties=None)), True),
        (collection(feature(POLYGON), crs=UTM), False),
        (collection(feature(HIGH, id=2), feature(POLYGON, id=1)), False),
        (collection(feature(None), feature(POLYGON)), False),
        (feature({"type": "Point", "coordinates": [1, 2]}), False),
    ],
)
def test_both_ways_give_the_same_features(tmp_path, content, is_plain):
    path = tmp_path / "area.geojson"
    path.write_text(json.dumps(content))
    assert (plain_shapes(path) is not None) == is_plain
    ours, gdals = (read_vectors(path, with_columns=wanted) for wanted in (False, True))
    assert shapely.to_wkt(ours.geometries).tolist() == shapely.to_wkt(gdals.geometries).tolist()
    assert ours.is_crs_assumed == gdals.is_crs_assumed
    assert ours.crs.is_geographic == gdals.crs.is_geographic
