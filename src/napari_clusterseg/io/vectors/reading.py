"""A vector file's features, drawn onto an image's grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.errors import listed
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.pixel_map import MapGrid
from napari_clusterseg.io.extras import import_extra
from napari_clusterseg.io.failures import naming
from napari_clusterseg.io.natural_order import natural_key
from napari_clusterseg.io.regrid import NoOverlapError
from napari_clusterseg.io.remote import Location, as_path
from napari_clusterseg.io.windows import Window, Windowed, extent, whole

if TYPE_CHECKING:
    from rasterio.crs import CRS

# Whole numbers up to this one are kept as the regions' own numbers.
_MAX_CODE = 2**16 - 1
# A straight edge is a curve on another map, so long edges get this many points along the extent.
_EDGE_POINTS = 64


@dataclass(frozen=True, eq=False)
class Vectors:
    """The features of one layer.

    Attributes:
        name: What messages call them.
        geometries: `(n,)` shapely geometries, none of them empty.
        crs: Their rasterio CRS, or None if it is unknown.
        columns: The `(n,)` values of each attribute.
        is_crs_assumed: Whether `crs` is only the format's default, as GeoJSON's degrees are.
    """

    name: str
    geometries: Array
    crs: CRS | None
    columns: dict[str, Array]
    is_crs_assumed: bool = False

    @property
    def true_crs(self) -> CRS | None:
        """`crs`, or None for a GeoJSON file that holds other numbers than its default's degrees."""
        import shapely

        west, south, east, north = shapely.total_bounds(self.geometries)
        is_degrees = max(-west, east) <= 360 and max(-south, north) <= 90
        return None if self.is_crs_assumed and not is_degrees else self.crs

    def numbered(
        self, column: str | None, names: Sequence[str] = ()
    ) -> tuple[Array, tuple[str, ...]]:
        """The number of each feature, 0 where it has no value, and the name of each number.

        The numbers follow `names` and then the natural order of the values. Without `names`,
        small whole numbers stay as they are. Without a column, each feature has its own.
        """
        count = len(self.geometries)
        if column is None:
            return np.arange(1, count + 1), tuple(str(n) for n in range(1, count + 1))
        if column not in self.columns:
            has = f"Its columns are {listed(self.columns)}" if self.columns else "It has none"
            raise ValueError(f"{self.name} has no column {column!r}. {has}.")
        texts = [_text(value) for value in self.columns[column].tolist()]
        distinct = set(texts) - {""}
        if not distinct:
            raise ValueError(f"The column {column!r} of {self.name} is empty. Choose another.")
        are_codes = self.columns[column].dtype.kind in "iuf" and all(
            text.isdecimal() and 0 < int(text) <= _MAX_CODE for text in distinct
        )
        if are_codes and not names:
            names = [str(code) for code in range(1, max(map(int, distinct)) + 1)]
        names = (*names, *sorted(distinct - set(names), key=natural_key))
        numbers = {name: n for n, name in reversed(list(enumerate(names, 1)))} | {"": 0}
        return np.array([numbers[text] for text in texts]), names

    def in_pixels(self, image: Image) -> Array:
        """The geometries with the image's columns as x and its rows as y.

        On an image that is on no map, coordinates without a CRS already count pixels.
        """
        import shapely

        grid = image.grid
        if grid is None:
            if self.crs and not self.is_crs_assumed:
                raise ValueError(
                    f"{self.name} lies on a map, but the image has no georeference. Open the "
                    "image's own file with cs.read, which keeps it."
                )
            return self.geometries
        geometries, crs = self.geometries, self.true_crs
        if crs and grid.place.crs and crs != grid.place.crs:
            geometries = _near(geometries, crs, grid)
        elif grid.place.crs and grid.place.crs.is_geographic:
            geometries = _near(geometries, grid.place.crs, grid)

        def to_pixels(points: Array) -> Array:
            return np.column_stack(grid.pixels_of(points[:, 0], points[:, 1], crs)[::-1])

        moved: Array = shapely.transform(geometries, to_pixels)
        points, features = shapely.get_coordinates(moved, return_index=True)
        moved[features[np.isnan(points).any(axis=1)]] = None
        return moved


def layers_in(path: Location) -> list[str]:
    """The names of a file's layers that have geometries."""
    pyogrio = import_extra("pyogrio", "Vector files")
    with naming(path):
        names = [str(name) for name, kind in pyogrio.list_layers(path) if kind is not None]
        if not names:
            raise ValueError("it has no geometries")
        return names


def read_vectors(source: Any, layer: str | None = None) -> Vectors:
    """The features of a file that GDAL reads, or of a GeoDataFrame."""
    pyogrio = import_extra("pyogrio", "Vector files")
    shapely = import_extra("shapely", "Vector files")
    from rasterio.crs import CRS

    if hasattr(source, "geometry"):
        name, crs, assumed = "The table of features", source.crs, False
        geometries = np.asarray(source.geometry)
        columns = {str(key): np.asarray(source[key]) for key in getattr(source, "columns", ())}
    else:
        name = as_path(source).name
        layers = [layer] if layer else layers_in(source)
        with naming(source):
            if len(layers) > 1:
                raise ValueError(f"it has the layers {listed(layers)}. Choose one with layer")
            meta, _, shapes, values = pyogrio.raw.read(source, layers[0], force_2d=True)
        geometries, crs = shapely.from_wkb(shapes, on_invalid="fix"), meta["crs"]
        columns = dict(zip(meta["fields"], values, strict=True))
        assumed = name.lower().endswith("json") and crs in ("EPSG:4326", "EPSG:4979")
    kept = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    if not kept.any():
        raise ValueError(f"{name} holds no features.")
    columns = {key: values[kept] for key, values in columns.items()}
    return Vectors(name, geometries[kept], crs and CRS.from_user_input(crs), columns, assumed)


class Drawn(Windowed):
    """The number of the feature on each pixel of a `(Y, X)` grid, and 0 where there is none.

    A polygon covers the pixels whose centres it holds, and a line or a point those that it lies
    on. Where features overlap, the smaller one shows.
    """

    def __init__(self, vectors: Vectors, numbers: Array, image: Image) -> None:
        import shapely

        height, width = (image.sizes[axis] for axis in "YX")
        geometries = vectors.in_pixels(image)
        self._bounds = shapely.bounds(geometries)
        on_image = self._touching((slice(0, height), slice(0, width)))
        if not shapely.intersects(geometries[on_image], shapely.box(0, 0, width, height)).any():
            hint = "Check that it is of the same area, and that its coordinate system is right"
            if image.grid is None:
                hint = "The image has no georeference, so the coordinates must count its pixels"
            raise NoOverlapError(f"{vectors.name} doesn't overlap the image. {hint}.")
        kept = np.flatnonzero(on_image & (numbers > 0))
        kept = kept[np.argsort(-shapely.area(geometries[kept]), kind="stable")]
        self._geometries, self._bounds = geometries[kept], self._bounds[kept]
        self._numbers = numbers[kept]
        super().__init__((height, width), np.min_scalar_type(numbers.max()), (2048, 2048))

    def __getitem__(self, window: Window) -> Array:
        from rasterio import Affine
        from rasterio.features import rasterize

        block = np.zeros(extent(window), self.dtype)
        if (near := self._touching(window)).any():
            shapes = zip(self._geometries[near], self._numbers[near].tolist(), strict=True)
            rows, columns = part = _around(self._bounds[near], window)
            # Upside down and back, because GDAL takes a plain identity for no transform at all.
            flipped = Affine(1, 0, columns.start, 0, -1, rows.stop)
            drawn = rasterize(shapes, out=np.zeros(extent(part), self.dtype), transform=flipped)
            top, left = rows.start - window[0].start, columns.start - window[1].start
            block[top:, left:][whole(drawn.shape)] = drawn[::-1]
        return block

    def _touching(self, window: Window) -> Array:
        left, top, right, bottom = self._bounds.T
        rows, columns = window
        across = (left <= columns.stop) & (right >= columns.start)
        touching: Array = across & (top <= rows.stop) & (bottom >= rows.start)
        return touching


def _around(bounds: Array, window: Window) -> Window:
    """The part of a window that holds these `(n, 4)` bounds, with a pixel to spare."""
    lows, highs = bounds[:, :2].min(axis=0)[::-1] - 1, bounds[:, 2:].max(axis=0)[::-1] + 2
    return tuple(
        slice(int(max(low, part.start)), int(min(high, part.stop)))
        for low, high, part in zip(lows, highs, window, strict=True)
    )


def _near(geometries: Array, crs: CRS, grid: MapGrid) -> Array:
    """The geometries cut to the surroundings of `grid`, with points along their long edges.

    A continent's outline has no sensible shape in one UTM zone, but its part near the image has.
    """
    import shapely
    from rasterio.warp import transform_bounds

    height, width = grid.shape
    x, y = grid.points_at(np.array([0, 0, height, height]), np.array([0, width, 0, width]))
    bounds = (x.min(), y.min(), x.max(), y.max())
    west, south, east, north = (
        bounds if crs == grid.place.crs else transform_bounds(grid.place.crs, crs, *bounds)
    )
    east += 360 * (crs.is_geographic and east < west)
    size = max(east - west, north - south)
    if not np.isfinite(size):
        return geometries
    # The margin stops short of the meridian opposite the image, where longitudes jump.
    margin = min(size / 10, (360 - 1e-6 - (east - west)) / 2) if crs.is_geographic else size / 10
    boxes = [
        shapely.box(
            west - margin + turn, south - size / 10, east + margin + turn, north + size / 10
        )
        for turn in ((-360, 0, 360) if crs.is_geographic else (0,))
    ]
    window = shapely.union_all(boxes)
    shapely.prepare(window)
    near = geometries.copy()
    near[~shapely.intersects(window, geometries)] = None
    crossing = ~shapely.contains(window, near) & ~shapely.is_missing(near)
    near[crossing] = shapely.intersection(shapely.make_valid(near[crossing]), window)
    dense: Array = shapely.segmentize(near, size / _EDGE_POINTS)
    return dense


def _text(value: object) -> str:
    """An attribute as a name: 3.0 is "3", and a missing value is empty."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
