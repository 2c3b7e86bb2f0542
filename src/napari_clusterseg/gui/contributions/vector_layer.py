"""A vector file as Shapes and Points layers, on the map of the open images."""

from typing import Any

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.gui.contributions.image_layer import LayerData
from napari_clusterseg.gui.layers.checksum import checksum
from napari_clusterseg.gui.layers.map_frame import MAP_KEY, MapFrame, OnMap, grid_around
from napari_clusterseg.gui.layers.masks import VECTOR_KEY, VectorFile
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.remote import Location, as_path
from napari_clusterseg.io.vectors.reading import Vectors, layers_in, read_vectors
from napari_clusterseg.model.classes import class_color

MAX_SHAPES = 20_000
"""napari takes minutes to draw more shapes than this."""

_SIDE = 1000
_MOST_COLORS = 20


def vector_layers(path: Location) -> list[LayerData]:
    """A layer for the outlines, and one for the points, of each layer of the file."""
    names, made = layers_in(path), []
    for name in names:
        title = as_path(path).stem + (f" {name}" if len(names) > 1 else "")
        made += _layers(read_vectors(path, name), VectorFile(path, name), title)
    return made


def _layers(vectors: Vectors, file: VectorFile, title: str) -> list[LayerData]:
    import shapely

    parts, owners = shapely.get_parts(vectors.geometries, return_index=True)
    is_point = shapely.get_dimensions(parts) == 0
    if (count := np.count_nonzero(~is_point)) > MAX_SHAPES:
        raise ValueError(
            f"{vectors.name} has {count:,} shapes, and up to {MAX_SHAPES:,} can be shown. In the "
            'dock, choose it as "a file…", which has no such limit.'
        )
    parts, placement = _placed(parts, vectors)
    layers = []
    for kind, wanted in (("shapes", ~is_point), ("points", is_point)):
        kept = wanted & np.isfinite(shapely.bounds(parts)).all(axis=1)
        if not kept.any():
            continue
        features = {name: values[owners[kept]] for name, values in vectors.columns.items()}
        colors, look = _colors(features, int(kept.sum())), dict[str, Any]()
        if kind == "points":
            data: Any = shapely.get_coordinates(parts[kept]).astype(np.float32)
            look = {"face_color": colors, "border_color": "black", "size": 8}
        else:
            data = [_vertices(part) for part in parts[kept]]
            types = np.where(shapely.get_dimensions(parts[kept]) == 2, "polygon", "path").tolist()
            look = {"shape_type": types, "edge_color": colors, "face_color": "transparent"}
            look |= {"edge_width": 3, "opacity": 1}
        source = VectorFile(file.path, file.layer, checksum(data if kind == "shapes" else [data]))
        metadata = placement["metadata"] | {VECTOR_KEY: source}
        keywords = placement | look | {"name": title, "features": features, "metadata": metadata}
        layers.append((data, keywords, kind))
    return layers


def _placed(parts: Array, vectors: Vectors) -> tuple[Array, dict[str, Any]]:
    """The geometries in a layer's own coordinates, and the keywords that put those on the map."""
    import shapely

    crs, has_open_map = vectors.true_crs, _has_open_map()
    is_declared = crs is not None and not vectors.is_crs_assumed
    if not (is_declared or (crs is not None if has_open_map is None else has_open_map)):
        return shapely.transform(parts, lambda xy: xy[:, ::-1] - 0.5), {"metadata": {}}
    frame = MapFrame.for_grid(
        grid_around(tuple(shapely.total_bounds(parts)), crs, _SIDE), crs is None
    )
    world = shapely.transform(parts, lambda xy: frame.world(xy[:, 0], xy[:, 1], crs))
    # napari holds vertices in float32, so they count from the corner of the first image.
    matrix = frame.matrix(frame.anchor)
    step = np.abs(matrix[:2, :2] @ frame.anchor.shape).max() / _SIDE
    on_map = OnMap(frame, np.array([[step, 0, matrix[0, 2]], [0, step, matrix[1, 2]], [0, 0, 1]]))
    own = shapely.transform(world, lambda yx: (yx - matrix[:2, 2]) / step)
    return own, on_map.keywords([], [], []) | {"metadata": {MAP_KEY: on_map}}


def _has_open_map() -> bool | None:
    """Whether the open images lie on a map, or None if there are none."""
    import napari

    viewer = napari.current_viewer()
    images = [x for x in (viewer.layers if viewer else ()) if isinstance(x, napari.layers.Image)]
    return any(MAP_KEY in layer.metadata for layer in images) if images else None


def _vertices(part: Any) -> Array:
    """A line's vertices or a polygon's. napari takes holes as further closed rings."""
    import shapely

    vertices = shapely.get_coordinates(part).astype(np.float32)
    is_plain_ring = part.geom_type == "Polygon" and not len(part.interiors)
    return np.asarray(vertices[:-1] if is_plain_ring else vertices)


def _colors(features: dict[str, Array], count: int) -> list[str]:
    """The colours that the file gives, or one for each value of its first column of few names."""
    texts = {
        name: [str(x) for x in values]
        for name, values in features.items()
        if values.dtype == object
    }
    if "color" in texts and all(len(each) == 7 and each[0] == "#" for each in texts["color"]):
        return texts["color"]
    for values in texts.values():
        if 1 < len(names := sorted(set(values), key=natural_key)) <= _MOST_COLORS:
            return [class_color(names.index(value)) for value in values]
    return ["yellow"] * count
