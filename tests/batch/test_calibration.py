"""One calibration for an experiment."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.backend.progress import Cancelled
from napari_moran.batch import steps
from napari_moran.batch.calibrating import calibrate_folder
from napari_moran.cli import main

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def write(tmp_path, spots):
    def write(name, count=16, height=200, gain=1, dtype="u2", **metadata):
        path = tmp_path / "in" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = (spots(count, height, len([*tmp_path.rglob("*.tif")])) * gain).astype(dtype)
        tifffile.imwrite(path, pixels, ome=bool(metadata), metadata=metadata)
        return path

    return write


def levels(run):
    return {record.name: record.used["settings"]["segment"]["level"] for record in run.images}


def test_all_images_are_held_to_the_values_that_the_preview_shows(tmp_path, write):
    paths = [write(f"{g}/{n}", height=h) for g, h in (("a", 100), ("b", 300)) for n in (1, 2)]
    run = nm.run_batch(tmp_path / "in", tmp_path / "out")
    preview = calibrate_folder(tmp_path / "in", nm.SegmentSettings(), nm.read_image(paths[3]))
    assert set(levels(run).values()) == {preview.finder.level}
    assert preview.finder.level == pytest.approx(nm.calibrate([*map(nm.read_image, paths)]).level)
    assert run.cautions == []
    apart = nm.run_batch(tmp_path / "in", tmp_path / "apart", nm.Recipe(per_image=True))
    assert levels(apart)["b/1"] == nm.segment(nm.read_image(paths[2])).settings.level
    assert levels(apart)["b/1"] != levels(apart)["a/1"]


def test_the_sample_is_bounded_covers_all_groups_and_ignores_their_names(tmp_path, write):
    for name in [*(f"a/{n}" for n in range(14)), "b/1", "c/1"]:
        write(name, height=100 + 10 * len(name) + 50 * (name[0] == "c"))
    run = nm.run_batch(tmp_path / "in", tmp_path / "out", nm.SegmentSettings())
    [calibration] = run.calibration
    assert {name[0] for name in calibration.sampled} == {"a", "b", "c"}
    assert len(calibration.sampled) <= 8
    (tmp_path / "in/a").rename(tmp_path / "in/z")
    renamed = calibrate_folder(tmp_path / "in", nm.SegmentSettings())
    assert renamed.finder.level == calibration.values["level"]


def test_it_is_stored_before_the_first_image_and_kept(tmp_path, write, monkeypatch):
    for name in ("a/1", "a/2"):
        write(name)

    def cancel(jobs):
        raise Cancelled

    with pytest.raises(Cancelled):
        nm.run_batch(tmp_path / "in", tmp_path / "out", planned=cancel)
    stopped = nm.open_results(tmp_path / "out")
    assert (stopped.images, "not analysed yet" in stopped.cautions[0]) == ([], True)
    monkeypatch.setattr(steps, "sample", None)
    nm.run_batch(tmp_path / "in", tmp_path / "out")
    write("a/3", height=900)
    grown = nm.run_batch(tmp_path / "in", tmp_path / "out")
    assert (grown.reused, grown.failed) == (2, [])
    assert set(levels(grown).values()) == {stopped.calibration[0].values["level"]}
    write("b/1")
    assert "before b joined" in nm.run_batch(tmp_path / "in", tmp_path / "out").cautions[0]


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({"gain": 30}, {"gain": 0.5, "dtype": "u1"}, "8-bit"),
        ({"PhysicalSizeX": 0.1}, {"PhysicalSizeX": 0.2}, "0.2 µm"),
        ({"Channel": {"Name": "GFP"}}, {"Channel": {"Name": "RFP"}}, "RFP"),
        ({"Plane": {"ExposureTime": 0.1}}, {"Plane": {"ExposureTime": 0.5}, "gain": 5}, "500 ms"),
    ],
)
def test_other_acquisitions_are_calibrated_apart_and_said_first(
    tmp_path, write, capsys, one, other, words
):
    write("ctrl/1", **one)
    write("ko/1", **other)
    assert main(["segment", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    printed, first = (lines := capsys.readouterr()).out, lines.err.splitlines()[0]
    assert first.startswith("Counts may not be comparable")
    assert words in first
    assert words in printed
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary["count"].tolist() == [16, 16]
    assert summary["warnings"].str.startswith(first).all()


def test_a_split_within_every_group_needs_no_caution(tmp_path, write):
    for group in ("ctrl", "ko"):
        write(f"{group}/1", PhysicalSizeX=0.1)
        write(f"{group}/2", PhysicalSizeX=0.2 + 0.001 * len(group))
    run = nm.run_batch(tmp_path / "in", tmp_path / "out")
    assert [each.images for each in run.calibration] == [["ctrl/1", "ko/1"], ["ctrl/2", "ko/2"]]
    assert run.cautions == []


def test_a_group_whose_sample_is_unreadable_gets_another(tmp_path, write):
    for number in range(9):
        write(f"{number}/a")
    for number in "abc":
        write(f"0/{number}")
    tifffile.imwrite(tmp_path / "in/0/b.tif", np.full((96, 96), np.nan, "f4"))
    for path in (tmp_path / "in").rglob("*.tif"):
        tifffile.imwrite(path, tifffile.imread(path).astype("f4"))
    run = nm.run_batch(tmp_path / "in", tmp_path / "out")
    assert [record.name for record in run.failed] == ["0/b"]
    assert {name[0] for name in run.calibration[0].sampled} - {"0/b"} == set("012345678")
    assert "0/b" not in run.calibration[0].sampled


def test_an_image_with_no_cell_has_no_count(tmp_path):
    from napari_moran.samples.tirf import tirf_cell

    (tmp_path / "in").mkdir()
    cell = tirf_cell(0, size=192, clusters=20, specks=0).image.data
    tifffile.imwrite(tmp_path / "in/a.tif", cell)
    shutil.copy(tmp_path / "in/a.tif", tmp_path / "in/b.tif")
    empty = np.random.default_rng(0).normal(cell[:8, :8].mean(), cell[:8, :8].std(), cell.shape)
    tifffile.imwrite(tmp_path / "in/c.tif", empty.astype(cell.dtype))
    summary = nm.run_batch(tmp_path / "in", tmp_path / "out", nm.DetectSettings()).summary
    assert summary["count"].isna().tolist() == [False, False, True]
    assert "No cell" in summary["problem"][2]


def test_the_main_result_is_repeated_over_the_sensitivities(tmp_path, write):
    path = write("a/1", height=40)
    write("b/1", height=300)
    run = nm.run_batch(tmp_path / "in", tmp_path / "out")
    fixed = nm.SegmentSettings(**run.calibration[0].values)
    alone = {
        key: len(nm.segment(nm.read_image(path), settings=fixed, sensitivity=float(key)).table)
        for key in ("-1", "-0.5", "0", "0.5", "1")
    }
    assert run.images[0].sweep == alone
    assert alone["-1"] < alone["1"]


def test_blank_images_do_not_bind_those_that_join_later(tmp_path, write):
    write("a", gain=0)
    assert nm.run_batch(tmp_path / "in", tmp_path / "out").calibration == []
    write("b")
    assert nm.run_batch(tmp_path / "in", tmp_path / "out").summary["count"].tolist() == [0, 16]


def test_images_that_were_all_replaced_are_calibrated_anew(tmp_path, write):
    for name in "abc":
        write(name, gain=16)
    first = nm.run_batch(tmp_path / "in", tmp_path / "out")
    write("a", gain=17)
    assert levels(nm.run_batch(tmp_path / "in", tmp_path / "out")) == levels(first)
    for name in "abc":
        write(name)
    assert nm.run_batch(tmp_path / "in", tmp_path / "out").summary["count"].tolist() == [16] * 3


def test_a_pixel_size_that_only_some_state_sets_them_apart(tmp_path, write):
    stated = write("vivo/a", gain=8, PhysicalSizeX=0.14)
    write("culture/b")
    run = nm.run_batch(tmp_path / "in", tmp_path / "out")
    assert run.summary["count"].tolist() == [16, 16]
    assert "culture (no pixel size)" in run.cautions[0]
    opened_plainly = nm.Image(tifffile.imread(stated), "YX", name="a.tif")
    preview = calibrate_folder(tmp_path / "in", nm.SegmentSettings(), opened_plainly)
    assert preview.finder.level == levels(run)["vivo/a"]
