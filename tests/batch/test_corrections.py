"""Corrections by hand, rules, and labels from elsewhere."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.backend.edits.edit import Edit
from napari_moran.batch.correcting import automatic_objects, save_correction, update_results
from napari_moran.cli import main
from napari_moran.io.edits import save_edits

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def out(experiment, tmp_path, fixed):
    return nm.run_batch(experiment, tmp_path / "out", fixed).out


def changed(path):
    """Return labels with the first object deleted, and one drawn where there was none."""
    labels = tifffile.imread(path)
    labels[labels == labels[18, 18]] = 0
    labels[100:104, 100:105] = 40
    labels[110:112, 100:105] = 41
    return labels


def row(out, file="ko/cell1.tif"):
    summary = pd.read_csv(out / "summary.csv").set_index("file")
    return summary.loc[file, ["count", "edited", "deleted"]].tolist()


def test_labels_changed_elsewhere_are_measured_again_and_outlive_other_settings(
    experiment, out, fixed
):
    path = out / "ko/cell1.labels.tif"
    tifffile.imwrite(path, labels := changed(path))
    assert "was changed" in nm.open_results(out).cautions[-1]
    run = nm.run_batch(experiment, out, fixed)
    assert (run.reused, row(out), row(out, "ctrl/cell1.tif")) == (3, [6, 2, 1], [2, 0, 0])
    assert np.array_equal(tifffile.imread(path), labels)
    assert run.objects.query("edited")[["label", "area_px"]].to_numpy().tolist() == [
        [40, 20],
        [41, 10],
    ]
    assert "2 edited by hand" in (out / "report.html").read_text("utf-8")
    assert nm.run_batch(experiment, out, fixed).reused == 4

    nm.run_batch(experiment, out, fixed.replace(order=3), overwrite=True)
    assert row(out) == [6, 2, 1]
    nm.run_batch(experiment, out, fixed.replace(order=3), discard_corrections=True)
    assert row(out) == [5, 0, 0]


def test_a_change_is_not_lost_if_the_next_run_overwrites(experiment, out, fixed):
    tifffile.imwrite(out / "ko/cell1.labels.tif", changed(out / "ko/cell1.labels.tif"))
    nm.run_batch(experiment, out, fixed.replace(order=4), overwrite=True)
    assert row(out) == [6, 2, 1]


def test_saving_a_correction_updates_the_folder(experiment, out, fixed):
    before = (out / "objects.csv").read_bytes()
    results = save_correction(out, "ko/cell1", changed(out / "ko/cell1.labels.tif"))
    assert (row(out), len(results.objects), results.cautions) == ([6, 2, 1], 11, [])
    assert len(automatic_objects(out, "ko/cell1")[""].table) == 5
    assert nm.run_batch(experiment, out, fixed).reused == 4
    with pytest.raises(nm.InputError, match="shape"):
        save_correction(out, "ko/cell1", np.zeros((5, 5), int))
    save_correction(out, "ko/cell1", None)
    assert (out / "objects.csv").read_bytes() == before


def test_a_file_of_edits_is_applied_and_set_aside_for_other_pixels(experiment, out, fixed, save):
    save_edits(out / "ko/cell1.edits.json", [Edit.delete((18, 18))])
    update_results(out)
    assert row(out) == [4, 0, 1]
    save(experiment / "ko/cell1.tif", 5, seed=9)
    assert nm.run_batch(experiment, out, fixed).kept == ["ko/cell1 (kept).edits.json"]
    assert row(out) == [5, 0, 0]


def test_changed_labels_of_another_shape_are_handed_back(experiment, out, fixed):
    tifffile.imwrite(out / "ko/cell1.labels.tif", np.ones((7, 7), "u2"))
    assert "cell1 (kept).labels.tif" in nm.run_batch(experiment, out, fixed).failed[0].problem
    assert not nm.run_batch(experiment, out, fixed).failed
    assert tifffile.imread(out / "ko/cell1 (kept).labels.tif").shape == (7, 7)


def test_a_rule_s_leftovers_are_counted(experiment, tmp_path, fixed):
    run = nm.run_batch(experiment, tmp_path / "out", fixed.replace(keep="x<60"))
    assert run.summary["count"].tolist() == [2, 2, 3, 0]
    assert run.summary["left_out"].tolist() == [0, 1, 2, 0]
    assert "3 left out" in run.describe()


@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.labels.tif", []), ("a_cp_masks.tif", []), ("m/a.tif", ["--labels", "m/{name}.tif"])],
)
def test_measuring_the_labels_beside_each_image(tmp_path, squares, name, flags):
    pixels, labels = squares(3)
    (tmp_path / "in/m").mkdir(parents=True)
    tifffile.imwrite(tmp_path / "in/a.tif", pixels)
    tifffile.imwrite(tmp_path / "in/b.tif", pixels)
    tifffile.imwrite(tmp_path / "in" / name, labels * 100)
    assert main(["measure", str(tmp_path / "in"), "-o", str(tmp_path / "out"), *flags]) == 1
    results = nm.open_results(tmp_path / "out")
    assert results.objects["label"].tolist() == [100, 200, 300]
    means = [pixels[labels == n].mean() for n in (1, 2, 3)]
    assert results.objects["mean_intensity"].tolist() == pytest.approx(means)
    assert [record.name for record in results.failed] == ["b"]


def test_labels_with_no_image_get_no_intensities(tmp_path, squares):
    for name, count in (("a.labels.tif", 2), ("b.tif", 3)):
        tifffile.imwrite(tmp_path / name, squares(count)[1])
    assert main(["measure", str(tmp_path), "-o", str(tmp_path / "out")]) == 0
    objects = pd.read_csv(tmp_path / "out/objects.csv")
    assert objects["area_px"].tolist() == [100] * 5
    assert not [name for name in objects if "intensity" in name]


def test_labels_of_three_frames_are_not_taken_for_colours(tmp_path, squares):
    pixels, labels = map(np.stack, zip(*map(squares, (1, 2, 3)), strict=True))
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "a.mask.tif", labels, photometric="rgb", planarconfig="separate")
    words = ["measure", str(tmp_path), "-o", str(tmp_path / "out")]
    assert main([*words, "--cells-from", "{name}.mask.tif"]) == 0
    summary = nm.open_results(tmp_path / "out").summary
    assert summary["count"].tolist() == summary["cells"].tolist() == [1, 2, 3]


def test_corrections_follow_an_image_when_its_parent_folder_is_run(experiment, fixed, tmp_path):
    out = nm.run_batch(experiment / "ctrl", tmp_path / "grown", fixed, workers=1).out
    saved, redrawn = (tifffile.imread(out / f"cell{n}.labels.tif") for n in (1, 2))
    nm.save_correction(out, "cell1", saved * (saved != 1))
    tifffile.imwrite(out / "cell2.labels.tif", redrawn * (redrawn == 1))
    summary = nm.run_batch(experiment, out, fixed, workers=1).summary
    assert summary["count"].tolist() == [1, 1, 5, 0]
    assert summary["deleted"].tolist() == [1, 2, 0, 0]
    assert not [*out.glob("cell*")]


def test_a_mask_of_black_on_white_is_measured_as_its_objects(tmp_path, squares):
    pixels, labels = squares(3)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    tifffile.imwrite(tmp_path / "a_mask.tif", (255 * (labels == 0)).astype("u1"))
    run = nm.run_batch(tmp_path / "a.tif", tmp_path / "measured", nm.MeasureSettings())
    assert run.objects["area_px"].tolist() == [100] * 3
    assert "Invert mask" in run.images[0].warnings[0]
