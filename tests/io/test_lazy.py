import math
import pickle
import tracemalloc
from collections import Counter
from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from rasters import save_raster

from napari_clusterseg import Image
from napari_clusterseg.io import loading, read, read_levels, write_image, write_labels
from napari_clusterseg.io.windows import Joined, Rearranged

LEGEND = {"names": list("abc"), "colors": ["#808080"] * 3}
OME = {"ome": True, "metadata": {"axes": "CYX"}}
WRITERS = {
    "plain.tif": lambda path, data: tifffile.imwrite(path, data, byteorder=">", **OME),
    "strips.tif": lambda p, data: tifffile.imwrite(p, data, compression=8, rowsperstrip=8, **OME),
    "tiles.tif": lambda path, data: tifffile.imwrite(path, data, tile=(32, 32), **OME),
    "geo.tif": lambda p, data: save_raster(p, data, tiled=True, blockxsize=32, blockysize=32),
    "a.zarr": lambda path, data: zarr.create_array(
        path, data=data, chunks=(1, 32, 32), dimension_names=list("cyx")
    ),
}


@pytest.fixture
def files(tmp_path, noise, monkeypatch):
    """One image in each format, with limits so low that it counts as large."""
    monkeypatch.setattr(loading, "LARGE_BYTES", 100_000)
    monkeypatch.setattr(loading, "_CHUNK_BYTES", 40_000)
    data = noise(5, 150, 170, dtype="uint16")
    for name, write in WRITERS.items():
        write(tmp_path / name, data)
    return data, [tmp_path / name for name in WRITERS]


def test_a_large_file_is_read_in_chunks_with_all_channels(files):
    data, paths = files
    for path in paths:
        lazy = read(path).data
        assert lazy.numblocks[0] == 1 < lazy.npartitions
        assert_array_equal(lazy.compute(), data, strict=True)
        copy = pickle.loads(pickle.dumps(lazy))
        assert_array_equal(copy[3, 140:20:-7, [5, 160]], data[3, 140:20:-7][:, [5, 160]])
        assert isinstance(read(path, lazy=False).data, np.ndarray)


def test_reading_and_writing_on_a_cluster(files, tmp_path):
    distributed = pytest.importorskip("distributed")
    data, paths = files
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, cluster.get_client():
        for path, suffix in zip(paths, [".tif", ".zarr"] * 3, strict=False):
            write_image(tmp_path / "out" / f"{path.stem}{suffix}", read(path))
    for path in (tmp_path / "out").iterdir():
        assert_array_equal(read(path, lazy=False).data, data)


@pytest.mark.parametrize(
    ("shape", "chunks", "axes"),
    [
        ((8, 30_000, 30_000), (1, 512, 512), "cyx"),
        ((200, 5000, 5000), (200, 1, 5000), "cyx"),
        ((9, 2, 900, 2048, 2048), (1, 1, 1, 256, 256), "tczyx"),
    ],
)
def test_chunks_are_16_to_32_megabytes(tmp_path, shape, chunks, axes):
    path = tmp_path / "a.zarr"
    zarr.create_array(path, shape=shape, chunks=chunks, dtype="u2", dimension_names=list(axes))
    sizes = read(path).data.chunksize
    assert 16 <= math.prod(sizes) * 2 / 2**20 <= 32
    assert all(size % own == 0 for size, own in zip(sizes, chunks, strict=True))


@given(st.data())
def test_windows_of_joined_axes(data):
    source = np.arange(3 * 4 * 5 * 2).reshape(3, 4, 5, 2)
    view = Rearranged(Joined([source[:1], source[1:]]), [[2], [], [0, 3, 1]])
    expected = source.transpose(2, 0, 3, 1).reshape(5, 1, 24)
    ends = [
        sorted(data.draw(st.sets(st.integers(0, n), min_size=2, max_size=2))) for n in (5, 1, 24)
    ]
    window = tuple(slice(*pair) for pair in ends)
    assert_array_equal(view[window], expected[window])


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.ome.zarr"])
@pytest.mark.parametrize(
    "chunks", [(512, 1024), (333, 777), ((100, 1001), (1000, 3, 1100))], ids=str
)
def test_streaming_computes_each_chunk_once(tmp_path, noise, name, chunks):
    labels, calls, fractions = noise(1101, 2103) % 4, Counter(), []

    def count(block, block_id=None):
        calls[block_id] += 1
        return block

    lazy = da.from_array(labels, chunks=chunks).map_blocks(count, meta=labels[:0, :0])
    place = read(save_raster(tmp_path / "a.tif", noise(2, 2))).georeference
    like = Image(lazy, georeference=place)
    write_labels(tmp_path / name, lazy, like, **LEGEND, progress=lambda _, f: fractions.append(f))
    assert list(calls.values()) == [1] * lazy.npartitions
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.5 < fractions[-1] == 1
    levels = read_levels(tmp_path / name)
    assert len(levels) == 4
    for i, level in enumerate(levels):
        assert_array_equal(level.data, labels[:: 2**i, :: 2**i])


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
def test_streaming_holds_a_small_part_in_memory(tmp_path, name):
    like = Image(da.ones((600, 600), dtype="u1"))
    write_labels(tmp_path / name, like.data, like, **LEGEND)
    like = replace(like, data=da.ones((32_768, 8192), dtype="u1", chunks=1024) + 1)
    tracemalloc.start()
    with dask.config.set(num_workers=2):
        write_labels(tmp_path / name, like.data, like, **LEGEND)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < like.data.nbytes / 3
