import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from rasters import save_raster

import napari_clusterseg as cs
from napari_clusterseg.batch import (
    ExistingResultsError,
    Fitting,
    Inputs,
    Listener,
    Outputs,
    run_batch,
)
from napari_clusterseg.batch.journal import FILE_NAME
from napari_clusterseg.io.loading import load


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.fixture
def stopped(run, scans, monkeypatch):
    """Run a command that meets `fault` when it comes to save c."""
    save = cs.Segmentation.save

    def stopped(line, fault=KeyboardInterrupt, code=130):
        def failing(self, path, *more, **options):
            if path.name >= "c":
                raise fault
            save(self, path, *more, **options)

        with monkeypatch.context() as patch:
            patch.setattr(cs.Segmentation, "save", failing)
            return run(f"{line} --jobs 1", code=code)

    return stopped


def test_results_are_replaced_only_on_request(run, scans):
    run("kmeans scans -k 2 -o out")
    before = contents()
    assert "--overwrite" in run("kmeans scans -k 3 -o out", code=1).stderr
    assert "--resume" in run("kmeans scans -k 2 -o out", code=1).stderr
    assert contents() == before
    run("kmeans scans -k 3 -o out --overwrite")
    assert len(pd.read_csv("out/classes.csv")) == 12


@pytest.mark.parametrize("name", ["b_labels.ome.tif", "classes.csv"])
def test_resuming_replaces_no_file_from_elsewhere(run, scans, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert name in run("kmeans scans -o out --resume", code=1).stderr
    assert contents() == {name: b"mine"}


@pytest.mark.parametrize("pool", ["", "--pool"])
def test_a_resumed_batch_equals_an_unbroken_one(run, stopped, pool):
    assert "--resume" in stopped(f"kmeans scans {pool} -o out").stderr
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 2
    finished = Path("out/a_labels.ome.tif").stat()
    assert "Keeping 2 finished of 4" in run(f"kmeans scans {pool} -o out --resume").stderr
    assert Path("out/a_labels.ome.tif").stat().st_mtime_ns == finished.st_mtime_ns
    run(f"kmeans scans {pool} -o whole")
    assert contents().keys() == contents("whole").keys()
    assert contents()["classes.csv"] == contents("whole")["classes.csv"]


def test_a_full_disk_stops_the_batch(run, stopped):
    result = stopped("kmeans scans -q -o out", OSError(errno.ENOSPC, "No space left"), code=1)
    assert result.stderr.count("No space left") == 1
    assert "Keeping 2" in run("kmeans scans -o out --resume").stderr


@pytest.mark.parametrize(
    "change", ["-k 3", "--seed 1", "--smoothing 1", "--majority 3", "--pool", "--nodata 0"]
)
def test_resuming_with_other_settings_is_refused(run, stopped, change):
    stopped("kmeans scans -o out")
    before = contents()
    assert "other settings" in run(f"kmeans scans -o out --resume {change}", code=1).stderr
    assert contents() == before


def test_a_batch_in_which_all_failed_binds_no_settings(run, scans):
    run("kmeans scans --axes TZYX -o out --resume", code=1)
    run("kmeans scans -o out --resume")
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 4


def test_an_interrupted_overwrite_keeps_no_old_result(run, stopped):
    run("kmeans scans -k 2 -o out")
    stopped("kmeans scans -k 3 -o out --overwrite")
    run("kmeans scans -k 3 -o out --resume")
    assert [tifffile.imread(path).max() for path in Path("out").glob("*.tif")] == [3] * 4


def test_changed_lost_and_new_images_are_done_on_resuming(run, scans):
    run("kmeans scans -k 2 -o out")
    tifffile.imwrite("scans/a.tif", np.eye(7, dtype=np.uint8))
    Path("out/b_labels.ome.tif").unlink()
    Path("out/classes.csv").unlink()
    Path("more").mkdir()
    shutil.copy("scans/c.tif", "more/c.tif")
    with Path("out", FILE_NAME).open("a") as journal:
        journal.write('{"stamp": [1, ')
    assert "Keeping 2 finished of 5" in run("kmeans scans more -k 2 -o out --resume").stderr
    assert {"b_labels.ome.tif", "c_labels.ome.tif", "more_c_labels.ome.tif"} <= contents().keys()
    pixels = pd.read_csv("out/classes.csv").groupby("file", sort=False)["pixels"].sum()
    assert pixels.tolist() == [49, 1920, 1920, 1920, 1920]


def test_a_changed_model_is_not_mixed_in(run, stopped):
    stopped("kmeans scans --pool -o out")
    stopped("apply out/model.json scans -o applied")
    cs.load_model("out/model.json").merge([1, 2]).save("out/model.json")
    assert "has changed" in run("kmeans scans --pool -o out --resume", code=1).stderr
    assert "(model)" in run("apply out/model.json scans -o applied --resume", code=1).stderr


def test_results_beside_their_inputs(run, scans):
    run("kmeans scans -o scans")
    before = contents("scans")
    run("kmeans scans/a.tif -o scans --overwrite")
    assert "Keeping 1 finished of 4" in run("kmeans scans -o scans --resume --overwrite").stderr
    run("kmeans scans -o scans --overwrite")
    assert contents("scans").keys() - {"model.json"} == before.keys()
    result = run("kmeans -o scans --overwrite", *scans.glob("*.tif"), code=1)
    assert "would change the input" in result.stderr


def test_no_results_inside_a_zarr_input(run, scans):
    run("kmeans scans/a.tif --format ome.zarr -o out")
    result = run("kmeans out/a_labels.ome.zarr -o out/a_labels.ome.zarr/more", code=1)
    assert "would change the input" in result.stderr
    assert not Path("out/a_labels.ome.zarr/more").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_real_signal(run, scans, name):
    for i in range(60):
        shutil.copy("scans/a.tif", f"scans/e{i}.tif")
    command = [sys.executable, "-m", "napari_clusterseg.cli", "kmeans", "scans", "-o", "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background passes on a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline().startswith("[")
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert all(tifffile.imread(path).all() for path in Path("out").glob("*.tif"))
    run("kmeans scans -o out --resume")
    assert pd.read_csv("out/classes.csv")["pixels"].sum() == 64 * 1920


@pytest.mark.parametrize("sidecar", ["a.hdr", "a.img.aux.xml", "b.tfw"])
def test_a_changed_header_or_sidecar_is_done_again(run, sidecar):
    Path("in").mkdir()
    data = np.random.default_rng(0).integers(0, 4, (2, 20, 30), np.uint8)
    save_raster("in/a.img", data, driver="ENVI")
    tifffile.imwrite("in/b.tif", data[0])
    run("kmeans in -k 2 -o out")
    assert "Keeping 2" in run("kmeans in -k 2 -o out --resume").stderr
    before = pd.read_csv("out/classes.csv")["area"].sum()
    nodata = '<PAMRasterBand band="{}"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    path = Path("in", sidecar)
    path.write_text(
        {
            "a.hdr": Path("in/a.hdr").read_text() + "data ignore value = 0\n",
            "a.img.aux.xml": f"<PAMDataset>{nodata.format(1)}{nodata.format(2)}</PAMDataset>",
            "b.tfw": "2\n0\n0\n-2\n100\n100\n",
        }[sidecar]
    )
    assert "Keeping 1 finished of 2" in run("kmeans in -k 2 -o out --resume").stderr
    assert pd.read_csv("out/classes.csv")["area"].sum() != before


def test_a_changed_source_of_a_mosaic_and_an_older_file_are_done_again(run, scans):
    Path("mosaic.vrt").write_text(
        '<VRTDataset rasterXSize="48" rasterYSize="40"><VRTRasterBand dataType="UInt16" band="1">'
        '<SimpleSource><SourceFilename relativeToVRT="1">scans/a.tif</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    run("kmeans mosaic.vrt scans/b.tif -o out")
    assert "Keeping 2" in run("kmeans mosaic.vrt scans/b.tif -o out --resume").stderr
    shutil.copy2("scans/d.tif", "scans/a.tif")
    os.utime("scans/a.tif", (0, 0))
    assert "Keeping 1" in run("kmeans mosaic.vrt scans/b.tif -o out --resume").stderr


def test_a_second_batch_is_refused_while_the_first_runs(run, scans):
    refusals = []

    class Intruder(Listener):
        def planned(self, *counts):
            for more in ("", "--overwrite", "--resume"):
                refusals.append(run(f"kmeans scans -k 2 -o out {more}", code=1).stderr)

        finished = planned

    fitting = Fitting(cs.KMeans(n_clusters=3))
    run_batch(fitting, Inputs((Path("scans/a.tif"),)), Outputs(Path("out")), listener=Intruder())
    assert len(refusals) == 6
    assert all("Another batch is writing" in each for each in refusals)
    assert len(pd.read_csv("out/classes.csv")) == 3
    run("kmeans scans -k 2 -o out --overwrite")


def test_a_model_runs_on_a_folder_and_can_be_cancelled(run, scans):
    model = cs.fit(cs.read("scans/a.tif"), cs.KMeans(n_clusters=3)).rename({1: "dark"})
    inputs, threads = Inputs((scans,)), set()

    def cancel(stage, fraction):
        threads.add(threading.current_thread())
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run_batch(model, inputs, Outputs(Path("out")), progress=cancel, threads=1)
    assert threads == {threading.current_thread()}
    with pytest.raises(ExistingResultsError) as refusal:
        run_batch(model, inputs, Outputs(Path("out")))
    assert refusal.value.resumable
    with pytest.raises(ExistingResultsError, match="other settings"):
        run_batch(model.merge([1, 2]), inputs, Outputs(Path("out"), resume=True))
    outcome = run_batch(model, inputs, Outputs(Path("out"), resume=True))
    assert (outcome.done, outcome.failed, outcome.report.name) == (4, {}, "report.html")
    assert cs.load_model("out/model.json").names == model.names


@pytest.mark.parametrize("pool", [False, True])
def test_stopping_does_not_wait_for_an_image(run, scans, monkeypatch, pool):
    entered, released = threading.Event(), threading.Event()

    def stuck(*arguments):
        entered.set()
        released.wait(60)
        return load(*arguments)

    def interrupt(stage, fraction):
        if entered.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr("napari_clusterseg.batch.opening.load", stuck)
    monkeypatch.setattr("napari_clusterseg.batch.workers._GRACE_SECONDS", 0)
    fitting = Fitting(cs.KMeans(), pool=pool)
    with pytest.raises(KeyboardInterrupt):
        run_batch(fitting, Inputs((scans,)), Outputs(Path("out")), progress=interrupt)
    left = [thread for thread in threading.enumerate() if thread.name == "clusterseg-batch"]
    assert left
    released.set()
    for thread in left:
        thread.join()
    assert not list(Path().glob("out/[!.]*"))


@pytest.fixture
def released(scans):
    """`pooled` and `each`, as release 0.1.0 wrote them from these scans."""
    shutil.copytree(Path(__file__).with_name("batches-0.1.0"), scans.parent, dirs_exist_ok=True)


def test_a_pool_of_release_0_1_0_keeps_its_model_and_its_rows(run, released):
    before, table = contents("pooled"), pd.read_csv("pooled/classes.csv")
    assert "--resume" in run("kmeans scans -k 3 --pool -o pooled", code=1).stderr
    for change in ("-k 4", "-k 3 --outliers keep"):
        assert (
            "other settings"
            in run(f"kmeans scans {change} --pool -o pooled --resume", code=1).stderr
        )
    assert contents("pooled") == before
    for inputs in ("scans/a.tif", "scans"):
        assert "again" in run(f"kmeans {inputs} -k 3 --pool -o pooled --resume").stderr
        assert contents("pooled")["model.json"] == before["model.json"]
        pd.testing.assert_frame_equal(pd.read_csv("pooled/classes.csv"), table, check_dtype=False)
    assert "Keeping 4" in run("kmeans scans -k 3 --pool -o pooled --resume").stderr


def test_results_of_release_0_1_0_are_redone_and_are_no_input(run, released):
    run("kmeans . --recursive -o out")
    assert pd.read_csv("out/classes.csv")["file"].nunique() == 4
    before = contents("each")
    Path("each/report.html").write_text("mine")
    run("kmeans scans -k 3 --save recolored --format png -o each --resume", code=1)
    Path("each/report.html").unlink()
    run("kmeans scans -k 3 --save recolored --format png -o each --resume")
    assert contents("each").keys() == {*before, "report.html"}


def test_a_journal_with_tables_as_lists_keeps_its_rows(run, scans):
    shutil.copytree(Path(__file__).with_name("batches-0.2.0"), scans.parent, dirs_exist_ok=True)
    before = {name: Path("counted", name).read_text() for name in ("classes.csv", "objects.csv")}
    run("kmeans scans/a.tif -k 3 --objects 2 --no-split -o counted --resume")
    for name, text in before.items():
        old, new = pd.read_csv(StringIO(text)), pd.read_csv(Path("counted", name))
        assert new["file"].nunique() == 2
        pd.testing.assert_frame_equal(new[old.columns][: len(old)], old, check_dtype=False)


def in_own_process(line, prelude=""):
    script = f"import sys; from napari_clusterseg.cli import main\n{prelude}\nmain(sys.argv[1:])"
    return subprocess.run(
        [sys.executable, "-c", script, *line.split()], capture_output=True, text=True
    )


@pytest.mark.parametrize("method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_helper_processes_give_what_threads_give(run, scans, method):
    tifffile.imwrite("scans/flat.tif", np.ones((9, 9), np.uint16))
    tifffile.imwrite("scans/large.tif", np.tile(tifffile.imread("scans/a.tif"), 3))
    Path("scans/bad.tif").write_text("text")
    line = "kmeans scans -q --objects 1" + " --pool" * (method == "spawn")
    prelude = f"""
from napari_clusterseg.batch import processes, segmenter
segmenter.start_method, segmenter._SMALL_BYTES = lambda count: {method!r}, 5000
available = processes.Helper._is_available
def wait(self):
    while not available(self):
        assert not self._is_gone
        self._pipe.poll(1)
    return True
processes.Helper._is_available = wait
"""
    done, expected = (
        in_own_process(f"{line} -j 2 -o out", prelude),
        run(f"{line} -j 1 -o one", code=1),
    )
    assert sorted(done.stderr.splitlines()) == sorted(expected.stderr.splitlines())
    assert contents().keys() == contents("one").keys()
    for name in ("classes.csv", "objects.csv"):
        assert contents()[name] == contents("one")[name]


@pytest.mark.skipif(sys.platform != "linux", reason="the fault reaches the helper by a fork")
def test_a_crash_costs_one_image(run, scans):
    for i in range(8):
        shutil.copy("scans/a.tif", f"scans/e{i}.tif")
    prelude = """
import os
from napari_clusterseg.batch.opening import Opener
load = Opener.load
Opener.load = lambda self, job, image: os._exit(9) if job.stem == "a" else load(self, job, image)
"""
    errors = in_own_process("kmeans scans -q -j 2 -o out", prelude).stderr
    assert "a.tif: Its process crashed" in errors
    assert "1 of 12 images failed" in errors
