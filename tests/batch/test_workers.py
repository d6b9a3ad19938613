import os
import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import napari_moran as nm
from napari_moran.backend.progress import Cancelled
from napari_moran.batch import run
from napari_moran.batch.time_left import TimeLeft
from napari_moran.batch.workers import LocalWorkers, cluster_client
from napari_moran.cli import main
from napari_moran.io.settings import save_settings


def test_a_file_that_crashes_its_worker_is_the_only_loss(experiment, tmp_path, fixed, monkeypatch):
    marker = tmp_path / "crashed once"

    def crashing(folder, job):
        from napari_moran.batch.one_image import run_job

        if job.name == "ctrl/cell2" and not marker.exists():
            marker.touch()
            os._exit(1)
        return os._exit(1) if job.name == "ko/cell1" else run_job(folder, job)

    monkeypatch.setattr(run, "run_job", crashing)
    result = nm.run_batch(experiment, tmp_path / "out", fixed, workers=2)
    assert [record.count for record in result.images] == [2, 3, None, 0]
    assert "died twice" in result.failed[0].problem


def test_cancelling_ends_workers_in_mid_image(experiment, tmp_path, fixed, monkeypatch):
    def endless(folder, job):
        (tmp_path / f"{os.getpid()}.pid").touch()
        threading.Event().wait()

    def progress(done, total):
        if any(tmp_path.glob("*.pid")):
            raise Cancelled

    monkeypatch.setattr(run, "run_job", endless)
    with pytest.raises(Cancelled):
        nm.run_batch(experiment, tmp_path / "out", fixed, workers=1, progress=progress)
    assert not psutil.pid_exists(int(next(tmp_path.glob("*.pid")).stem))


def test_one_image_starts_no_process(experiment, tmp_path, fixed, monkeypatch):
    monkeypatch.setattr(run.LocalWorkers, "_submit", None)
    assert nm.run_batch(experiment / "ko/cell1.tif", tmp_path / "out", fixed).images[0].count == 5


@pytest.fixture
def cluster(tmp_path):
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=str(tmp_path / "dask"), **options
    ) as started:
        yield started


def test_a_cluster_that_loses_a_worker_gives_the_command_s_output(
    cluster, tmp_path, save, contents, fixed
):
    for at in range(16):
        save(tmp_path / f"in/{at}.tif", at % 7, at)
    victim, seen = psutil.Process(cluster.workers[0].pid), []

    def finished(record):
        seen.append(record.name)
        if len(seen) == 3:
            victim.kill()

    address = cluster.scheduler_address
    result = nm.run_batch(tmp_path / "in", tmp_path / "far", scheduler=address, finished=finished)
    assert not victim.is_running() or victim.status() == psutil.STATUS_ZOMBIE
    assert (len(seen), result.failed) == (16, [])

    save_settings(tmp_path / "default.json", nm.SegmentSettings())
    words = ["segment", str(tmp_path / "in"), "--settings", str(tmp_path / "default.json")]
    assert main([*words, "-o", str(tmp_path / "near")]) == 0
    assert contents(tmp_path / "far") == contents(tmp_path / "near")

    with Client(address, set_as_default=False) as client:
        image = nm.read_image(tmp_path / "in/6.tif", lazy=True)

        def in_a_worker():
            with cluster_client() as own:
                assert own is not None
                return nm.analyse_in_chunks(
                    image, tmp_path / "6.zarr", fixed, chunk_pixels=48**2, client=own
                )

        chunked = client.submit(in_a_worker).result()
    assert np.array_equal(chunked.labels[:] > 0, nm.segment(image, settings=fixed).labels > 0)

    stopped = []

    def stop_cluster(record):
        if not stopped:
            stopped.append(cluster.close())

    with pytest.raises(nm.InputError, match="has stopped"):
        nm.run_batch(tmp_path / "in", tmp_path / "cut", scheduler=address, finished=stop_cluster)


def test_time_left_ignores_the_start():
    left = TimeLeft(iter([60, 62, 64]).__next__)
    lines = [left.describe(done, 103) for done in (0, 1, 1, 2, 3)]
    assert lines[2:] == ["1 of 103", "2 of 103, about 3 min left", "3 of 103, about 3 min left"]


def test_a_worker_that_has_grown_is_not_restarted():
    def grow(megabytes):
        os.__dict__.setdefault("held", []).append(b"x" * (megabytes << 20))
        time.sleep(1.1 * bool(megabytes))  # loky looks at most once a second
        return os.getpid()

    with closing(LocalWorkers(1)) as workers:
        assert len({pid for _, pid in workers.map(grow, [0, 320, 0], lambda: None)}) == 1
