"""Drive napari from a script: choose k, segment a stack, count its nuclei and work the dock.

Usage: python examples/scripted_viewer.py OUTPUT_FOLDER [--close]
"""

import argparse
from pathlib import Path

import napari

import napari_clusterseg as cs
from napari_clusterseg.gui import layer_image, segment_layer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path)
parser.add_argument("--close", action="store_true", help="close the viewer at the end")
options = parser.parse_args()

viewer = napari.Viewer()
(cells,) = viewer.open_sample("napari-clusterseg", "stack")

# The layer as the dock reads it: with its axes, calibration and channel names.
image = layer_image(cells)
choice = cs.sweep(image, cs.KMeans(), range(2, 7))
print(choice.table.to_string(index=False))

model = choice.model(choice.best_k).rename({1: "medium", 2: "cytoplasm", 3: "nuclei"})
result = segment_layer(viewer, cells, model)
print(result.table()[["name", "volume"]].to_string(index=False))

nuclei = result.objects(3)
viewer.add_labels(nuclei, name="nuclei", scale=image.spacing, units=image.unit)
print(f"{nuclei.max()} nuclei")

options.output.mkdir(parents=True, exist_ok=True)
result.save(options.output / "cells_labels.ome.tif")
result.table().to_csv(options.output / "classes.csv", index=False)

# The dock works in the background. `wait` keeps the window alive until it is done.
_, dock = viewer.window.add_plugin_dock_widget("napari-clusterseg", "Gaussian mixture")
dock.method = cs.GaussianMixture(n_clusters=3)
dock.run()
dock.wait()
print(f"The mixture agrees on {(dock.result.labels == result.labels).mean():.1%} of the voxels.")

if options.close:
    viewer.close()
else:
    napari.run()
