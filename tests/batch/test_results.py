"""Opening a finished run, and what a run never loses."""

import json
import shutil

import pandas as pd
import pytest

import napari_moran as nm
from napari_moran.batch.recalling import result_folder

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def run(experiment, tmp_path, fixed):
    (experiment / "ko/broken.tif").write_text("no image")
    return nm.run_batch(experiment, tmp_path / "out", fixed)


def test_opening_writes_nothing_and_finds_moved_images(run, experiment, tmp_path, contents):
    before, moved = contents(run.out), tmp_path / "moved"
    moved.mkdir()
    for folder in (run.out, experiment):
        shutil.move(folder, moved)
    opened = nm.open_results(moved / "out")
    assert opened.summary["count"].fillna(-1).tolist() == [2, 3, -1, 5, 0]
    assert len(opened.objects) == 10
    assert (opened.recipe, opened.failed[0].name) == (run.recipe, "ko/broken")
    assert opened.images[0].paths == [str(moved / "images/ctrl/cell1.tif")]
    assert contents(moved / "out") == before
    (moved / "images").rename(tmp_path / "elsewhere")
    assert nm.open_results(moved / "out").images_root is None
    assert (
        nm.open_results(moved / "out", images=tmp_path / "elsewhere").images_root.name
        == "elsewhere"
    )


def test_a_copied_experiment_can_be_run_again(run, experiment, tmp_path, fixed):
    copy = shutil.copytree(experiment, tmp_path / "copy", copy_function=shutil.copy)
    assert len(nm.run_batch(copy, run.out, fixed).objects) == 10


@pytest.mark.parametrize("state", ["gone", "later format", "later version"])
def test_the_tables_open_whatever_became_of_the_hidden_folder(run, state):
    for path in [*(run.out / ".napari-moran").glob("*.json")]:
        stored = json.loads(path.read_bytes()) | {"version": "9.0", "novelty": 1}
        if path.name == "run.json":
            stored["settings"]["segment"]["novelty"] = 1
            stored["format_version"] += state == "later format"
        path.write_text(json.dumps(stored))
    if state == "gone":
        shutil.rmtree(run.out / ".napari-moran")
    opened = nm.open_results(run.out)
    assert (opened.summary["count"].sum(), len(opened.objects)) == (10, 10)
    assert opened.recipe == run.recipe


def test_another_version_s_run_is_finished_with_a_caution(run, experiment, fixed, save):
    for path in (run.out / ".napari-moran").glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": "0.1.9"}))
    save(experiment / "ko/cell3.tif", 1)
    later = nm.run_batch(experiment, run.out, fixed)
    assert later.reused == 4
    assert "0.1.9" in later.cautions[0]


def test_a_folder_with_no_results_is_named(experiment):
    with pytest.raises(nm.InputError, match="holds no results"):
        nm.open_results(experiment)


def test_a_second_run_is_refused_while_the_first_writes(experiment, tmp_path, fixed):
    def second(jobs):
        with pytest.raises(nm.InputError, match="Another run"):
            nm.run_batch(experiment, tmp_path / "out", fixed, overwrite=True)

    assert len(nm.run_batch(experiment, tmp_path / "out", fixed, planned=second).objects) == 10
    with result_folder(tmp_path / "out").locked():
        assert len(nm.open_results(tmp_path / "out").objects) == 10


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_table_that_the_user_changed_is_kept(run, experiment, fixed, overwrite):
    for turn, name in enumerate(["summary (kept).csv", "summary (kept 2).csv"]):
        (run.out / "summary.csv").write_text(f"my notes {turn}")
        assert nm.open_results(run.out).summary["count"].sum() == 10
        assert nm.run_batch(experiment, run.out, fixed, overwrite=overwrite).kept == [name]
        assert (run.out / name).read_text() == f"my notes {turn}"
    assert nm.run_batch(experiment, run.out, fixed, overwrite=overwrite).kept == []


def test_what_a_killed_worker_left_is_cleared_at_the_end(experiment, tmp_path, fixed):
    def litter(record):
        for folder in ("ctrl", ".napari-moran"):
            (tmp_path / "out" / folder / ".0123456789ab.partial").touch()

    out = nm.run_batch(experiment, tmp_path / "out", fixed, finished=litter).out
    assert not [*out.rglob("*.partial")]


def test_a_group_may_be_called_like_a_table(experiment, tmp_path, fixed):
    (experiment / "ko").rename(experiment / "summary.csv")
    out = nm.run_batch(experiment, tmp_path / "out", fixed).out
    assert pd.read_csv(out / "summary.csv")["group"].tolist()[2:] == ["summary.csv"] * 2
    with pytest.raises(nm.InputError, match="is a folder"):
        nm.run_batch(experiment, experiment, fixed, overwrite=True)
    assert (experiment / "summary.csv/cell1.tif").exists()
