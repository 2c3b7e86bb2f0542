import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from rasters import UTM, save_raster

import napari_clusterseg as cs


def listing(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


@pytest.mark.filterwarnings("ignore::napari_clusterseg.ClusterWarning")
@pytest.mark.parametrize("name", cs.METHODS)
def test_the_command_the_function_and_the_saved_model_agree(run, scans, name):
    run(f"{name} scans/a.tif --seed 3 -o out")
    assert listing() == ["a_labels.ome.tif", "classes.csv", "model.json", "report.html"]
    expected = cs.segment(cs.read("scans/a.tif"), cs.METHODS[name](), seed=3)
    assert_array_equal(tifffile.imread("out/a_labels.ome.tif"), expected.labels, strict=True)
    table = pd.read_csv("out/classes.csv")
    pd.testing.assert_frame_equal(table[expected.table().columns], expected.table())
    run("apply out/model.json scans/a.tif -o again")
    assert_array_equal(tifffile.imread("again/a_labels.ome.tif"), expected.labels)


@pytest.mark.parametrize("name", cs.METHODS)
def test_every_setting_is_an_option(run, name):
    shown = run(f"{name} --help").output
    for settings in (cs.METHODS[name], cs.Features, cs.Cleanup):
        for field in settings.model_fields:
            assert f"--{field.replace('_', '-')} " in shown


def test_options_reach_the_fit(run):
    data = np.random.default_rng(0).random((3, 30, 40))
    save_raster("a.tif", data, attributes={"descriptions": ("red", "=SUM(A1)", "nir")})
    run(
        "kmeans a.tif -k 2 --init [[0.2,0.2],[0.8,0.8]] --channels nir,0 --scaling none "
        "--smoothing 1 --majority 3 --min-size 9 -o out"
    )
    method = cs.KMeans(n_clusters=2, init=[[0.2, 0.2], [0.8, 0.8]])
    features = cs.Features(channels=("nir", 0), scaling="none", smoothing=1)
    model = cs.load_model("out/model.json")
    assert (model.method, model.features) == (method, features)
    result = cs.segment(cs.read("a.tif"), method, features=features)
    assert_array_equal(tifffile.imread("out/a_labels.tif"), result.clean(3, 9).labels)
    run("apply out/model.json a.tif --min-size 1 -o again")
    assert_array_equal(tifffile.imread("again/a_labels.tif"), result.clean(3).labels)


def test_a_model_per_image_or_one_for_all(run, scans):
    run("kmeans scans -k 3 -o each")
    assert [name for name in listing("each") if "model" in name] == [
        f"{name}_model.json" for name in "abcd"
    ]
    run("kmeans scans -k 3 --pool -o out")
    assert [name for name in listing() if "model" in name] == ["model.json"]
    table = pd.read_csv("out/classes.csv")
    assert table["pixels"].tolist() == [640] * 9 + [0, 1280, 640]
    assert table["file"].unique().tolist() == [str(Path(f"scans/{n}.tif")) for n in "abcd"]


def test_a_pool_too_large_for_memory_gives_the_same_model(run, scans, monkeypatch):
    tifffile.imwrite("mask.tif", np.tri(40, 48, dtype=bool))
    run("gaussian-mixture scans -k 3 --pool --mask mask.tif -o held")
    monkeypatch.setattr("napari_clusterseg.batch.pooling._POOL_BYTES", 5000)
    run("gaussian-mixture scans -k 3 --pool --mask mask.tif -o out")
    assert Path("out/model.json").read_text() == Path("held/model.json").read_text()


def test_files_as_bands(run):
    rng = np.random.default_rng(0)
    for scene in ("june", "july"):
        Path(scene).mkdir()
        for band in (2, 10):
            save_raster(f"{scene}/LC08_{scene}_B{band}.TIF", rng.random((20, 30)))
    run("kmeans --bands june july --pool -o out")
    assert {"june_labels.tif", "july_labels.tif"} <= set(listing())
    assert list(pd.read_csv("out/classes.csv"))[-4::2] == ["mean_B2", "mean_B10"]
    run("apply out/model.json --bands -o again", *Path("june").iterdir())
    with rasterio.open("again/LC08_june_labels.tif") as saved:
        assert saved.transform == UTM["transform"]
        assert_array_equal(saved.read(1), tifffile.imread("out/june_labels.tif"))


def test_nodata_is_the_stored_value_of_a_scaled_raster(run):
    data = np.random.default_rng(0).integers(0, 9, (20, 30), np.uint16)
    save_raster("a.tif", data, attributes={"scales": [0.1], "offsets": [-0.2]})
    run("kmeans a.tif -k 2 --nodata 0 -o out")
    assert_array_equal(tifffile.imread("out/a_labels.tif") == 0, data == 0)


def test_what_the_file_does_not_say(run):
    data = np.random.default_rng(0).integers(0, 9, (5, 20, 30), np.uint8)
    mask = np.broadcast_to(np.tri(20, 30, dtype=np.uint8), data.shape)
    tifffile.imwrite("a.tif", data)
    tifffile.imwrite("mask.tif", mask)
    assert "Set --axes to" in run("kmeans a.tif -o out", code=1).stderr
    run("kmeans a.tif --axes ZYX --nodata 0 --mask mask.tif --spacing 2,.5,.5 --unit um -o out")
    labels = cs.read("out/a_labels.ome.tif")
    assert (labels.axes, labels.spacing, labels.unit) == ("ZYX", (2, 0.5, 0.5), "µm")
    assert_array_equal(labels.data > 0, (data > 0) & (mask > 0))
    table = pd.read_csv("out/classes.csv")
    assert (table["volume"].sum(), table["unit"][0]) == ((labels.data > 0).sum() / 2, "µm³")
    run("kmeans a.tif --axes TYX --per-frame -o frames")
    assert pd.read_csv("frames/classes.csv")["frame"].tolist() == np.repeat(range(5), 4).tolist()


def test_a_painted_mask_and_one_of_another_place(run, scans):
    painted = np.zeros((40, 48, 4), np.uint8)
    painted[:30, :, 0] = painted[10:, :, 3] = 255
    PIL.Image.fromarray(painted).save("mask.png")
    run("kmeans scans/a.tif --mask mask.png -o out")
    rows = tifffile.imread("out/a_labels.ome.tif").any(axis=1)
    assert np.flatnonzero(rows).tolist() == list(range(10, 30))
    save_raster("a.tif", tifffile.imread("scans/a.tif"))
    save_raster("mask.tif", painted[..., 0], crs="EPSG:32601")
    assert "doesn't overlap" in run("kmeans a.tif --mask mask.tif -o geo", code=1).stderr


@pytest.mark.parametrize("ending", ["tif", "ome.tif", "ome.zarr", "png"])
def test_formats_and_extras(run, scans, ending):
    run(f"fuzzy-cmeans scans/a.tif --format {ending} --save recolored --save memberships -o out")
    result = cs.segment(cs.read("scans/a.tif"), cs.FuzzyCMeans())
    assert f"a_labels.{ending}" in listing()
    assert_array_equal(cs.read(f"out/a_recolored.{ending}").data, result.recolored())
    (shares,) = Path("out").glob("a_memberships.*")
    assert_array_equal(cs.read(shares).data, result.memberships())


def test_inputs_with_one_name_do_not_collide(run, scans):
    for name, target in zip("abcd", ["p1/x.tif", "p2/x.tif", "p2/y.tif", "p2/Y.tiff"], strict=True):
        Path(target).parent.mkdir(exist_ok=True)
        shutil.move(f"scans/{name}.tif", target)
    run("kmeans . p1/x.tif --recursive --pool -o out")
    names = {name.removesuffix("_labels.ome.tif") for name in listing() if "labels" in name}
    assert names == {"p1_x", "p2_x", "y_tif", "Y_tiff"}


@pytest.mark.parametrize("pool", ["", "--pool"])
def test_a_bad_file_is_reported_and_the_rest_go_on(run, scans, pool):
    (scans / "b.tif").write_bytes((scans / "b.tif").read_bytes()[:900])
    (scans / "bb.png").write_text("text")
    (scans / "notes.txt").write_text("text")
    result = run(f"kmeans scans missing.tif {pool} -q -o out", code=1)
    *errors, summary = result.stderr.splitlines()
    assert len(errors) == 3
    assert all(any(name in line for line in errors) for name in ("b.tif", "bb.png", "missing.tif"))
    assert summary == "Error: 3 of 6 images failed."
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 3


def test_a_pool_leaves_out_an_image_with_other_channels(run, scans):
    PIL.Image.new("RGB", (9, 9)).save(scans / "0_photo.png")
    assert "0_photo.png: It has 3 channels" in run("kmeans scans --pool -o out", code=1).stderr
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 4


def test_an_empty_tile_does_not_stop_a_pool(run, scans):
    tifffile.imwrite(scans / "0.tif", np.zeros((9, 9), np.uint16))
    assert "0.tif" in run("kmeans scans --pool --nodata 0 -q -o out", code=1).stderr
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 4


@pytest.mark.parametrize("name", ["kmeans", "flicm"])
def test_a_large_image_is_streamed_to_the_same_results(run, scans, monkeypatch, name):
    save_raster("a.tif", np.tile(tifffile.imread("scans/a.tif"), (2, 15, 13)), nodata=200)
    run(f"{name} a.tif -k 3 --save memberships -o whole")
    monkeypatch.setattr("napari_clusterseg.io.loading.LARGE_BYTES", 1000)
    monkeypatch.setattr("napari_clusterseg.io.loading._CHUNK_BYTES", 400_000)
    run(f"{name} a.tif -k 3 --save memberships -o out")
    assert_array_equal(tifffile.imread("out/a_labels.tif"), tifffile.imread("whole/a_labels.tif"))
    pd.testing.assert_frame_equal(pd.read_csv("out/classes.csv"), pd.read_csv("whole/classes.csv"))
    with rasterio.open("out/a_memberships.tif") as shares:
        np.testing.assert_allclose(shares.read().sum(axis=0), shares.dataset_mask() > 0, atol=1e-5)


def test_a_warning_names_its_file(run, scans):
    tifffile.imwrite(scans / "=flat.tif", np.ones((9, 9), np.uint16))
    result = run("kmeans scans -q -o out")
    assert result.stderr.startswith(f"Warning: {Path('scans/=flat.tif')}: Found 1 of the 4")
    shutil.move(scans / "=flat.tif", "=flat.tif")
    run("kmeans =flat.tif -o again")
    assert pd.read_csv("again/classes.csv")["file"].tolist() == ["'=flat.tif"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("kmeans scans -k 0 -o out", "--n-clusters"),
        ("kmeans scans --init sideways -o out", "is none of"),
        ("kmeans scans --tol nan -o out", "tol"),
        ("kmeans scans --spacing a,b -o out", "--spacing"),
        ("flicm scans --window 4 -o out", "odd"),
        ("kmeans scans --unit um -o out", "--spacing"),
        ("kmeans scans --pool --channels 7 -o out", "no channel 7"),
        ("kmeans scans --pool --objects 9 -o out", "no class 9"),
        ("kmeans scans --indices NDVI -o out", "NDVI=B8,B4"),
        ("kmeans scans --mask gone.tif -o out", "gone.tif"),
        ("kmeans scans", "--output"),
        ("kmeans empty -o out", "no images in empty"),
        ("kmeans scans -o scans/a.tif/out", "a.tif"),
        ("kmeans scans --mask scans -o out", "scans"),
        ("kmean scans", "No such command"),
        ("apply scans/a.tif scans -o out", "a.tif"),
        ("apply missing.json scans -o out", "missing.json"),
        ("sweep scans -k 9-2", "2-12"),
        ("sweep scans --set colour=red", "has the settings"),
        ("sweep scans --chart a.txt", ".png"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, scans, line, reason):
    Path("empty").mkdir()
    result = run(line, code=(1, 2))
    (message,) = result.stderr.splitlines()
    assert message.startswith("Error: ")
    assert reason in message
    assert not Path("out").exists()


def test_a_sweep_prints_its_table_and_saves_the_rest(run, scans):
    line = "sweep scans/a.tif --method gaussian-mixture --set covariance=tied -k 2-4,6 --stability"
    line += " --chart chart.png --table table.csv --model best.json"
    shown = run(line).stdout.splitlines()
    assert {"k", "silhouette", "bic", "stability"} <= set(shown[0].split())
    assert shown[-1] == "Best k by silhouette: 3"
    assert pd.read_csv("table.csv")["k"].tolist() == [2, 3, 4, 6]
    assert cs.load_model("best.json").method == cs.GaussianMixture(n_clusters=3, covariance="tied")
    assert cs.read("chart.png").data.std() > 0
    assert "--overwrite" in run(line, code=1).stderr
    assert "the input" in run("sweep chart.png --chart chart.png --overwrite", code=1).stderr


@pytest.mark.parametrize(
    ("line", "also"),
    [
        ("--help", ["numba"]),
        ("flicm --help", ["numba"]),
        ("kmeans scans -o out", ["pandas", "dask", "rasterio", "zarr", "PIL"]),
        ("sweep scans -k 2-3 --chart a.svg", []),
    ],
)
def test_only_what_is_needed_is_imported(scans, line, also):
    script = (
        "import sys; from napari_clusterseg.cli import main; "
        "main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, *line.split()]
    done = subprocess.run(command, cwd=scans.parent, capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "click" in loaded
    assert not loaded & {"napari", "qtpy", "PyQt6", "PySide6", *also}


def test_as_a_process_it_ends_with_its_output_and_its_exit_code(scans):
    cs.fit(cs.read(scans / "a.tif"), cs.KMeans(n_clusters=3)).save(scans.parent / "model.json")
    buffered = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    for line, code, word in [("edit model.json", 0, "Class 3"), ("edit scans/a.tif", 1, "Error")]:
        command = [sys.executable, "-m", "napari_clusterseg.cli", *line.split()]
        done = subprocess.run(
            command, cwd=scans.parent, env=buffered, capture_output=True, text=True
        )
        assert done.returncode == code
        assert word in done.stdout + done.stderr


def test_on_a_cluster(run, scans):
    distributed = pytest.importorskip("distributed")
    run("kmeans scans --pool -o local")
    tifffile.imwrite("scans/empty.tif", np.full((9, 9), np.nan, np.float32))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        result = run("kmeans scans --pool -o out --scheduler", cluster.scheduler_address, code=1)
        assert "empty.tif: Every pixel is excluded" in result.stderr
        assert not list(Path("out").glob("empty*"))
        assert cluster.scheduler.n_tasks > 0
    for name in "abcd":
        saved = (tifffile.imread(f"{folder}/{name}_labels.ome.tif") for folder in ("out", "local"))
        assert_array_equal(*saved)
    pd.testing.assert_frame_equal(pd.read_csv("out/classes.csv"), pd.read_csv("local/classes.csv"))
