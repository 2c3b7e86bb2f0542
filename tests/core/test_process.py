"""The package in awkward processes. Each runs in its own interpreter."""

import os
import subprocess
import sys
import textwrap

import pytest

PREAMBLE = """
import sys
import numpy as np
import napari_clusterseg as cs
image = np.random.default_rng(0).integers(0, 255, (700, 700, 3), dtype=np.uint8)
def job(_=None):
    return int(cs.segment(image, cs.KMeans()).labels.sum())
"""


def run(script, **environment):
    command = [sys.executable, "-c", PREAMBLE + textwrap.dedent(script)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_plain_run_loads_no_heavy_library():
    heavy = "napari", "qtpy", "pandas", "dask", "skimage", "sklearn", "rasterio"
    assert run(f"job(); print(*[name for name in {heavy} if name in sys.modules])") == []


def test_two_runs_at_once_under_the_workqueue_layer():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        print(*ThreadPoolExecutor(4).map(job, range(8)))
    """
    sums = run(script, NUMBA_THREADING_LAYER="workqueue")
    assert sums == run("print(job())", NUMBA_NUM_THREADS="1") * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_segment():
    script = """
        import multiprocessing
        print(job())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(job))
    """
    parent, child = run(script)
    assert parent == child


def test_it_runs_with_no_writable_cache(tmp_path):
    # Root can write anywhere, so the one folder that numba may use is put under a file.
    (tmp_path / "file").touch()
    only = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    script = """
        from napari_clusterseg.kernels.loading import load
        print(job(), load.stats.cache_path)
    """
    total, folder = run(script, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only)
    assert int(total) > 0
    assert folder == "None"
