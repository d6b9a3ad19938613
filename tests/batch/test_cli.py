import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.batch.starting import _LAST_KERNELS
from napari_moran.cli import main
from napari_moran.io.settings import save_settings
from napari_moran.samples.puncta import puncta

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def command(experiment, monkeypatch, capsys):
    monkeypatch.chdir(experiment.parent)
    return lambda line: (main(line.split()), *capsys.readouterr())


def stored(folder):
    return json.loads((folder / "settings.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["segment", "rank", "colocalize", "track"])
def test_help_imports_no_heavy_library(name):
    code = (
        "import atexit, sys; from napari_moran.cli import main; "
        "atexit.register(lambda: print({'numpy', 'napari', 'dask'} & set(sys.modules))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, name, "--help"], capture_output=True, check=True
    )
    assert b"--pixel-size-um" in done.stdout
    assert done.stdout.strip().endswith(b"set()")


def imported_by(*words):
    code = (
        "import sys; from napari_moran.cli import main; assert not main(); "
        "print(*sys.modules); import scipy.linalg.cython_blas"
    )
    command = [sys.executable, "-c", code, *map(str, words)]
    return set(subprocess.run(command, capture_output=True, check=True, text=True).stdout.split())


def test_a_run_imports_only_what_its_own_process_needs(tmp_path):
    (images := tmp_path / "images").mkdir()
    for seed in range(2):
        tifffile.imwrite(images / f"{seed}.tif", puncta(seed, size=96).image.data)
    alone = imported_by("segment", images / "0.tif", "-o", tmp_path / "one")
    assert alone & {"numba", "scipy.linalg", "matplotlib", "loky"} == {"numba"}
    both = imported_by("segment", images, "-o", tmp_path / "two", "--workers", "1")
    assert both & {"numba", "matplotlib", "loky"} == {"loky"}


def test_the_program_loses_no_output_or_status_by_leaving_early(tmp_path, save, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    save(tmp_path / "images" / "a.tif", 2)
    (tmp_path / "images" / "b.tif").write_bytes(b"torn")
    code = "from napari_moran.cli import program; raise SystemExit(program())"
    words = "segment", "images", "-o", "out", "--workers", "1"
    done = subprocess.run(
        [sys.executable, "-c", code, *words],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("Results and report.html are in")
    assert [line[:3] for line in done.stderr.splitlines()] == ["b: "]


def test_the_second_process_compiles_kernels_that_a_run_then_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache := tmp_path / "cache"))
    subprocess.run([sys.executable, "-c", _LAST_KERNELS], check=True)
    ahead = {path: path.read_bytes() for path in cache.rglob("*.nbi")}
    assert {"write", "totals", "photometry"} <= {path.name.split(".")[0] for path in ahead}
    tifffile.imwrite(tmp_path / "a.tif", puncta(size=96).image.data)
    imported_by("segment", tmp_path / "a.tif", "-o", tmp_path / "out")
    assert {path: path.read_bytes() for path in ahead} == ahead


def test_every_setting_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["colocalize", "--using", "detect", "--help"])
    shown = capsys.readouterr().out
    # What was taught is a model, which only a settings file can hold.
    for name in {*nm.DetectSettings.specs(), *nm.ColocalizeSettings.specs()} - {"taught"}:
        assert f"--{name.replace('_', '-')}" in shown


def test_flags_override_a_settings_file(command, tmp_path, fixed):
    save_settings(tmp_path / "saved.json", fixed.replace(two_sided=True))
    status, out, _ = command(
        "segment images -o out --settings saved.json --order auto --no-two-sided"
    )
    assert (status, out.splitlines()[0]) == (0, "4 images analysed, with 10 objects.")
    wanted = fixed.replace(order=None).as_dict()
    assert stored(tmp_path / "out")["settings"]["segment"] == {"analysis": "segment"} | wanted


def test_a_bad_file_sets_the_status(command, experiment):
    (experiment / "bad.tif").touch()
    status, out, errors = command("segment images -o out")
    assert status == 1
    assert "4 of 5 images" in out
    assert "bad: bad.tif is empty" in errors


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segment images", "required: -o"),
        ("segment typo -o out", "no file or folder"),
        ("segmnet images -o out", "begin with one of"),
        ("segment images -o out --order 99", "from 1 to 64, not 99"),
        ("segment images -o out --min-size 2.5", "whole number"),
        ("segment images -o out --alpha 0.01", "only with --method published"),
        ("segment images -o out --z 3", "only with --stack plane"),
        ("colocalize images -o out --association overlap --within-px 2", "--association distance"),
        ("segment images -o out --workers 0", "at least 1"),
        ("segment images -o out --region typo.roi", "no file"),
        ("segment images -o out --settings typo.json", "no file"),
        ("segment images -o images/ko/cell1.tif", "is a file"),
        ("detect images -o out --method published --kernel 4", "odd"),
        ("colocalize images -o out --pair _pre _post", "No two files"),
    ],
)
def test_a_mistake_gets_one_line(command, tmp_path, line, cause):
    status, out, errors = command(line)
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert not (tmp_path / "out").exists()


def test_settings_of_another_analysis_are_refused(command, tmp_path, fixed):
    save_settings(tmp_path / "saved.json", fixed)
    assert "choose settings for detect" in command("detect images -o out --settings saved.json")[2]


def test_each_channel_takes_its_own_settings(command, tmp_path, squares, fixed):
    three = np.stack([squares(count)[0] for count in (1, 2, 6)])
    tifffile.imwrite(tmp_path / "three.tif", three, imagej=True, metadata={"axes": "CYX"})
    save_settings(tmp_path / "a.json", fixed)
    save_settings(tmp_path / "b.json", fixed.replace(order=3))
    files = "--first-settings a.json --second-settings b.json"
    assert command(f"colocalize three.tif -o out {files} --channels 2 0 --draws 19")[0] == 0
    row = pd.read_csv(tmp_path / "out/summary.csv").iloc[0]
    assert (row["first_count"], row["second_count"]) == (6, 1)
    roles = stored(tmp_path / "out")["settings"]
    assert (roles["first"]["order"], roles["second"]["order"]) == (2, 3)
    assert (
        "earlier run: 1" in command("colocalize three.tif -o out --settings out/settings.json")[1]
    )


def test_rank(command, tmp_path):
    from napari_moran.samples.tirf import tirf_cell

    (tmp_path / "cells").mkdir()
    for seed in range(3):
        tifffile.imwrite(
            tmp_path / f"cells/c{seed}.tif", tirf_cell(seed, size=256, clusters=40).image.data
        )
    status, out, _ = command("rank cells -o out --query c1")
    assert status == 0
    assert "c0" in out
    assert "c2" in out


def test_images_alone_open_napari(monkeypatch, command):
    opened = []
    monkeypatch.setattr("napari_moran.widgets.launcher.launch", opened.append)
    assert command("")[0] == command("images/ko/cell1.tif")[0] == 0
    assert opened == [[], ["images/ko/cell1.tif"]]


def test_a_ranking_never_mixes_with_a_batch(tmp_path, save, capsys):
    image, out = str(save(tmp_path / "a.tif", 2)), str(tmp_path / "out")
    assert main(["segment", image, "-o", out]) == 0
    assert main(["rank", image, "-o", out, "--overwrite"]) == 2
    assert "results of a batch" in capsys.readouterr().err


def test_a_terminal_gets_a_progress_bar(command, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, out, errors = command("segment images -o out")
    assert (status, out.splitlines()[0]) == (0, "4 images analysed, with 10 objects.")
    assert "100%|" in errors
    assert "4 of 4" in errors


def test_a_cause_that_images_share_is_said_once(command, save, experiment):
    save(experiment / "ko/cell3.tif", 1)
    status, _, complaints = command("segment images -o out --keep aera_px>3")
    [line] = complaints.splitlines()
    assert status == 1
    assert line.startswith("ctrl/cell1, ctrl/cell2, ko/cell1, ko/cell2 and 1 more: There is no")
