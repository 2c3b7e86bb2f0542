"""Rasters for tests, written by GDAL itself."""

import numpy as np
from rasterio import Affine

from napari_clusterseg.io.readers.raster import open_dataset

UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_000_000)}


def save_raster(path, bands, *, mask=None, overviews=(), attributes=None, **options):
    bands = np.asarray(bands).reshape(-1, *bands.shape[-2:])
    count, height, width = bands.shape
    profile = {"driver": "GTiff", "dtype": bands.dtype, **UTM, **options}
    with open_dataset(path, "w", count=count, height=height, width=width, **profile) as dataset:
        for name, value in (attributes or {}).items():
            setattr(dataset, name, value)
        dataset.write(bands)
        if mask is not None:
            dataset.write_mask(mask)
        if overviews:
            dataset.build_overviews(overviews)
    return path
