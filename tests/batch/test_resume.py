"""Interrupted runs, and what is never overwritten."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.settings import save_settings


@pytest.mark.usefixtures("in_process")
def test_a_killed_run_ends_like_any_other(tmp_path, save, fixed, contents):
    for at in range(24):
        save(tmp_path / f"in/{at}.tif", at % 7, at)
    save_settings(tmp_path / "fixed.json", fixed)
    words = ["segment", "in", "-o", "out", "--settings", "fixed.json", "--workers", "1"]
    code = "import sys; from napari_moran.cli import main; sys.exit(main())"
    command = psutil.Popen(
        [sys.executable, "-c", code, *words], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    while command.poll() is None and not (tmp_path / "out/3.labels.tif").exists():
        time.sleep(0.002)
    workers = [each for each in command.children() if "popen_loky" in " ".join(each.cmdline())]
    command.kill()
    command.wait()
    deadline = time.monotonic() + 30
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers):
        assert time.monotonic() < deadline, "a worker outlived the command"
        time.sleep(0.05)
    assert len(workers) == 1
    assert not (tmp_path / "out/summary.csv").exists()
    (tmp_path / "out/.0123456789ab.partial").write_text("half a file")

    assert 3 <= nm.run_batch(tmp_path / "in", tmp_path / "out", fixed).reused < 24
    nm.run_batch(tmp_path / "in", tmp_path / "clean", fixed)
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.usefixtures("in_process")
class TestInOneProcess:
    @pytest.mark.parametrize("room", [0, 1, 2, 5, 6, 7, 15, 23, 25, 27])
    def test_a_full_disk_at_any_moment(self, experiment, tmp_path, fixed, contents, room):
        left, fsync = iter(range(room)), os.fsync

        def filling(file):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(file)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            with pytest.raises(nm.InputError, match="No space left"):
                nm.run_batch(experiment, tmp_path / "out", fixed, workers=1)
        for name in ("out", "clean"):
            nm.run_batch(experiment, tmp_path / name, fixed)
        assert contents(tmp_path / "out") == contents(tmp_path / "clean")

    def test_only_new_changed_and_missing_images_are_redone(
        self, experiment, tmp_path, save, fixed
    ):
        out = nm.run_batch(experiment, tmp_path / "out", fixed).out
        save(experiment / "ko/cell3.tif", 1)
        save(experiment / "ko/cell2.tif", 7)
        (out / "ctrl/cell1.labels.tif").unlink()
        result = nm.run_batch(experiment, out, fixed)
        assert (result.reused, [record.count for record in result.images]) == (2, [2, 3, 5, 7, 1])

    def test_other_settings_need_asking(self, experiment, tmp_path, fixed, contents):
        out = nm.run_batch(experiment, tmp_path / "out", fixed).out
        (out / "notes.txt").write_text("mine")
        before = contents(out)
        for other, cause in (
            (fixed.replace(order=3), "order was 2"),
            (nm.DetectSettings(), "segment"),
        ):
            with pytest.raises(nm.InputError, match=f"other settings.*{cause}"):
                nm.run_batch(experiment, out, other)
        assert contents(out) == before
        nm.run_batch(experiment / "ko/cell2.tif", out, fixed.replace(order=3), overwrite=True)
        shown = {name for name in contents(out) if not name.startswith(".")}
        ours = {"cell2.labels.tif", "objects.csv", "summary.csv", "settings.json", "report.html"}
        assert shown == ours | {"notes.txt"}

    def test_results_of_another_image_of_that_name_stay(self, experiment, tmp_path, fixed):
        out = nm.run_batch(experiment / "ctrl/cell1.tif", tmp_path / "out", fixed).out
        with pytest.raises(nm.InputError, match="not among these images"):
            nm.run_batch(experiment / "ko/cell1.tif", out, fixed)
        assert tifffile.imread(out / "cell1.labels.tif").max() == 2

    def test_a_moved_experiment_is_still_finished(self, experiment, tmp_path, fixed):
        nm.run_batch(experiment, experiment / "out", fixed)
        moved = shutil.move(experiment, tmp_path / "moved")
        result = nm.run_batch(moved, tmp_path / "moved/out", fixed)
        assert result.reused == 4
        assert result.images[0].paths == [str(tmp_path / "moved/ctrl/cell1.tif")]

    def test_a_run_in_which_all_failed_does_not_block_the_next(self, experiment, tmp_path, fixed):
        assert (
            len(nm.run_batch(experiment, tmp_path / "out", fixed.replace(channel="5")).failed) == 4
        )
        assert not nm.run_batch(experiment, tmp_path / "out", fixed).failed

    @pytest.mark.parametrize("name", ["summary.csv", "ko/cell1.labels.tif"])
    def test_a_file_of_the_user_s_stays(self, experiment, fixed, name):
        (experiment / name).write_text("mine")
        with pytest.raises(nm.InputError, match="there already"):
            nm.run_batch(experiment, experiment, fixed)
        assert (experiment / name).read_text() == "mine"

    def test_a_file_made_after_the_run_stays(self, experiment, tmp_path, save, fixed):
        out = nm.run_batch(experiment, tmp_path / "out", fixed).out
        (out / "ko/cell2.RoiSet.zip").write_text("drawn since nothing was found")
        assert nm.run_batch(experiment, out, fixed).reused == 4
        save(experiment / "ko/cell2.tif", 1)
        with pytest.raises(nm.InputError, match="there already"):
            nm.run_batch(experiment, out, fixed)

    def test_an_input_stays_even_when_overwriting(self, experiment, fixed, contents):
        image = experiment / "ko/cell1.tif"
        nm.run_batch(image, image.parent, fixed)
        before = contents(experiment)
        recipe = nm.Recipe(fixed, nm.CompareSettings(), annotation="{name}.RoiSet.zip")
        with pytest.raises(nm.InputError, match="is an input"):
            nm.run_batch(image, image.parent, recipe, overwrite=True)
        assert contents(experiment) == before

    def test_a_newer_format_is_left_alone(self, experiment, tmp_path, fixed):
        out = nm.run_batch(experiment, tmp_path / "out", fixed).out
        (out / ".napari-moran/run.json").write_text(json.dumps({"format_version": 3}))
        with pytest.raises(nm.InputError, match="format 3"):
            nm.run_batch(experiment, out, fixed, overwrite=True)
