"""Class volumes for a folder of calibrated two-channel stacks.

Usage: python examples/class_volumes.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd

import napari_clusterseg as cs
from napari_clusterseg import io, samples

output = Path(sys.argv[1])

# Three generated stacks stand in for your microscope's files.
(output / "stacks").mkdir(parents=True, exist_ok=True)
for seed in range(3):
    io.write_image(output / "stacks" / f"well_{seed + 1}.ome.tif", samples.stack(seed).image)

paths = sorted((output / "stacks").glob("*.ome.tif"))
images = [cs.read(path) for path in paths]

# One model for all the stacks, so that a class means the same in each.
model = cs.fit(images, cs.MarkovField(n_clusters=3))
print(pd.DataFrame(model.centers, [1, 2, 3], list(images[0].channel_names)).round())
model = model.rename({1: "medium", 2: "cytoplasm", 3: "nuclei"}).clean(min_size=20)
model.save(output / "cells.json")

volumes = {}
for path, image in zip(paths, images, strict=True):
    result = model.apply(image)
    result.save(output / path.name.replace(".ome", "_labels.ome"))
    table = result.table()
    volumes[path.name] = table.set_index("name")["volume"]

summary = pd.DataFrame(volumes).T
summary.to_csv(output / "volumes.csv", index_label="file")
print(f"Volumes in {table.attrs['unit']}:\n{summary.round()}")
