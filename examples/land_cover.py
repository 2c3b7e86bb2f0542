"""A land-cover GeoTIFF and areas in hectares, from one file per band.

Usage: python examples/land_cover.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import rasterio

import napari_clusterseg as cs
from napari_clusterseg import samples

output = Path(sys.argv[1])

# A generated scene of 10 m pixels, with nodata in one corner, stands in for a satellite's.
(output / "scene").mkdir(parents=True, exist_ok=True)
place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)}
for number, band in zip((2, 3, 4, 8, 11, 12), samples.scene().image.data, strict=True):
    layout = {"height": band.shape[0], "width": band.shape[1], "count": 1, "dtype": band.dtype}
    with rasterio.open(
        output / "scene" / f"scene_B{number}.tif", "w", nodata=0, **layout, **place
    ) as file:
        file.write(band, 1)

image = cs.read((output / "scene").glob("scene_B*.tif"))
print(cs.sweep(image, cs.KMeans(), range(2, 8)).table.to_string(index=False))

result = cs.segment(image, cs.MarkovField(n_clusters=4))
print(result.table()[["label", "mean_B4", "mean_B8", "mean_B11"]].round().to_string(index=False))

result = result.rename({1: "water", 2: "forest", 3: "crops", 4: "bare soil"}).clean(min_size=5)
result.save(output / "land_cover.tif")

table = result.table()
table["hectares"] = table["area"] / 10_000
table[["label", "name", "hectares"]].to_csv(output / "areas.csv", index=False)
print(table[["name", "hectares"]].round(1).to_string(index=False))
