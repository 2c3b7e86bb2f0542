"""Images larger than memory: time and peak memory from a zarr store to saved labels.

python benchmarks/large.py [SCRATCH_FOLDER]

It writes about 8 GB there. Each job runs in a process of its own.
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import zarr
from harness import bands, header, micrograph, row

import napari_clusterseg as cs

CHUNK = 1024


def fill(path, shape, tile):
    """A store of one tile, rolled differently in each chunk, with zarr's default compression."""
    store = zarr.create_array(path, shape=shape, chunks=tile.shape, dtype=tile.dtype)
    chunks = da.zeros(shape, chunks=tile.shape, dtype=tile.dtype)
    da.store(
        chunks.map_blocks(
            lambda _, block_id: np.roll(tile, np.multiply(block_id[1:], 37), (1, 2)), meta=tile
        ),
        store,
        lock=False,
    )


def read_only(path):
    da.from_zarr(path).map_blocks(
        lambda chunk: chunk[:1, :1, :1].copy(), chunks=(1, 1, 1)
    ).compute()


def segment(path, method, axes):
    cs.segment(zarr.open_array(path), method, axes=axes).save(path.with_name("labels.ome.zarr"))


def measured(job, small, *arguments):
    """The seconds and the peak resident bytes of a job, after a small one has loaded the code."""
    job(small, *arguments[1:])
    process, peak, done = psutil.Process(), [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    job(*arguments)
    done.set()
    return time.perf_counter() - start, peak[0]


def apart(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, *arguments).result()


def main():
    header(
        "store",
        "reading it once",
        "store to saved labels",
        "ratio (target 4)",
        "per GB",
        "peak memory",
    )
    scene, volume = np.moveaxis(bands(CHUNK, CHUNK, 8), -1, 0).copy(), micrograph(64, 256, 256)
    for name, shape, tile, method, axes in (
        (
            "0.8 GB of 8 bands, k-means",
            (8, 7 * CHUNK, 7 * CHUNK),
            scene,
            cs.KMeans(n_clusters=8),
            "CYX",
        ),
        (
            "8.1 GB of 8 bands, k-means",
            (8, 22 * CHUNK, 22 * CHUNK),
            scene,
            cs.KMeans(n_clusters=8),
            "CYX",
        ),
        ("512 x 1024 x 1024, FLICM", (512, 1024, 1024), volume, cs.FLICM(), "ZYX"),
    ):
        with tempfile.TemporaryDirectory(dir=(sys.argv[1:] or [None])[0]) as folder:
            path, small = Path(folder, "image.zarr"), Path(folder, "small.zarr")
            fill(path, shape, tile)
            fill(small, tile.shape, tile)
            reading, _ = apart(read_only, small, path)
            took, peak = apart(segment, small, path, method, axes)
        size = np.prod(shape) * tile.itemsize / 1e9
        ratio = "" if method.spatial else f"{took / reading:.1f}"
        row(
            name,
            f"{reading:.1f} s",
            f"{took:.1f} s",
            ratio,
            f"{took / size:.1f} s",
            f"{peak / 1e9:.2f} GB",
        )


if __name__ == "__main__":
    main()
