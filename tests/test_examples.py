"""The tutorials' scripts give the true answers of their generated data."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from numpy.testing import assert_allclose

from napari_clusterseg import samples


def run(name, folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(folder)])
    runpy.run_path(Path(__file__).parents[1] / "examples" / name)


def test_class_volumes(tmp_path, monkeypatch):
    run("class_volumes.py", tmp_path, monkeypatch)
    volumes = pd.read_csv(tmp_path / "volumes.csv", index_col="file")
    voxels = [np.bincount(samples.stack(seed).labels.ravel())[1:] for seed in range(3)]
    assert list(volumes) == ["medium", "cytoplasm", "nuclei"]
    assert_allclose(volumes, np.array(voxels) * 1.0 * 0.4 * 0.4, rtol=0.01)


def test_land_cover(tmp_path, monkeypatch):
    run("land_cover.py", tmp_path, monkeypatch)
    truth = samples.scene().labels
    with rasterio.open(tmp_path / "land_cover.tif") as saved:
        assert (saved.crs, saved.nodata, saved.res) == ("EPSG:32633", 0, (10, 10))
        assert (saved.read(1) == truth).mean() > 0.995
    hectares = pd.read_csv(tmp_path / "areas.csv")["hectares"]
    assert_allclose(hectares, np.bincount(truth.ravel())[1:] / 100, rtol=0.01)
