import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QLineEdit, QPushButton, QScrollArea

import napari_moran as nm
from napari_moran.backend.chunks import limits
from napari_moran.backend.edits.edit import Edit
from napari_moran.batch.experiment import Measure
from napari_moran.cli import main
from napari_moran.io.settings import save_settings
from napari_moran.samples.puncta import puncta
from napari_moran.samples.tirf import tirf_movie
from napari_moran.widgets.batch.dock import BatchDock
from napari_moran.widgets.correction.batch_image import BatchImageDock
from napari_moran.widgets.model import request
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.shared.dock import open_docks


@pytest.fixture
def images(tmp_path):
    for seed, name in enumerate(("ctrl/a_pre", "ctrl/a_post", "ko/a_pre", "ko/a_post")):
        path = tmp_path / "images" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = puncta(seed, size=192, count=30).image.data
        tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    return tmp_path / "images"


@pytest.fixture
def batch(open_dock, images):
    dock = open_dock("Batch")
    dock.images.field.setText(str(images))
    return dock


def press(dock, name):
    button = dock.findChild(QPushButton, name)
    assert button.isEnabled()
    assert not button.isHidden()
    button.click()


def rows(dock):
    model = dock.review.table.model()
    cells = [[model.index(r, c).data() for c in range(3)] for r in range(model.rowCount())]
    return {name: others for name, *others in cells}


def answer(monkeypatch, path):
    """Have every file dialog give this path."""
    for dialog in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))


@pytest.mark.usefixtures("in_process")
def test_from_a_tuned_image_to_the_folder(
    viewer, open_dock, settle, batch, images, tmp_path, qtbot
):
    (images / "bad.tif").write_text("no image")
    viewer.open(images / "ko/a_pre.tif", plugin="napari-moran")
    tuned = open_dock("Moran Segmentation")
    settle(tuned, batch)
    tuned.model.update(order=2, min_size=4)
    settle(tuned)
    press(batch, "run")
    settle(batch)

    assert batch.status.text.startswith("4 of 5 images analysed")
    assert next(iter(rows(batch))) == "bad"
    assert "not the TIFF" in rows(batch)["bad"][1]
    assert rows(batch)["ko/a_pre"][0] == str(len(tuned.model.result.table))
    assert "pre, 2 images, calibrated on 2" in batch.findChild(QLabel, "calibration").text()
    save_settings(tmp_path / "tuned.json", tuned.settings)
    words = ["segment", images, "-o", tmp_path / "typed", "--settings", tmp_path / "tuned.json"]
    assert main([*map(str, words), "--workers", "1"]) == 1
    for name in ("objects.csv", "summary.csv"):
        typed = (tmp_path / "typed" / name).read_bytes()
        assert (tmp_path / "images results" / name).read_bytes() == typed

    before = len(viewer.layers)
    batch.parent().raise_()
    qtbot.waitUntil(lambda: tuned.visibleRegion().isEmpty())
    for name in ("bad", "ctrl/a_pre", "ko/a_pre"):
        batch.review.table.selectRow(list(rows(batch)).index(name))
        settle(batch, tuned)
    assert len(viewer.layers) == before + 2
    labels = viewer.layers["objects · ko/a_pre"]
    assert np.array_equal(labels.data, tuned.model.result.labels)
    assert tuple(labels.scale) == (0.25, 0.25)
    opened = viewer.layers[-2]
    for front, batch_shows in ((batch, True), (tuned, False), (batch, True)):
        front.parent().raise_()
        qtbot.waitUntil(lambda shows=batch_shows: opened.visible == labels.visible == shows)
        settle(batch, tuned)
        assert tuned.model.layers.get("labels").visible != batch_shows

    tuned.model.update(order=3)
    press(batch, "run")
    settle(batch)
    assert "order was 2" in batch.status.text
    press(batch, "overwrite")
    settle(batch)
    assert batch.model.records["ko/a_pre"].used["settings"]["segment"]["order"] == 3


@pytest.mark.usefixtures("in_process")
def test_a_pair_of_files_in_the_colocalization_dock(viewer, open_dock, settle, batch, images):
    for name in ("pre", "post"):
        viewer.open(images / f"ko/a_{name}.tif", plugin="napari-moran")
    both = open_dock("Colocalization")
    settle(both, batch)
    batch.start()
    settle(batch)
    assert sorted(rows(batch)) == ["ctrl/a", "ko/a"]
    assert batch.model.records["ko/a"].used["channels"] == ["pre", "post"]
    pairs = nm.open_results(batch.model.folder).summary.set_index("image")["pairs"]
    assert rows(batch)["ko/a"][0] == str(pairs["ko/a"])


def test_settings_from_a_file_and_cancelling(batch, settle, qtbot, tmp_path, monkeypatch):
    slow = nm.SegmentSettings(method="published", permutations=1_000_000)
    save_settings(tmp_path / "slow.json", slow)
    answer(monkeypatch, tmp_path / "slow.json")
    batch.recipes.source.choose("file")
    assert batch.recipes.recipe.finder == slow
    press(batch, "run")
    qtbot.waitUntil(lambda: len(rows(batch)) == 4, timeout=120_000)
    batch.findChild(QPushButton, "cancel").click()
    settle(batch)
    assert batch.status.text == "Cancelled. Run finishes the rest."
    assert batch.findChild(QPushButton, "run").isEnabled()


@pytest.fixture
def mice(tmp_path, save):
    for group, counts in {"ctrl": [2, 3, 4, 12], "ko": [6, 8, 10]}.items():
        for count in counts:
            save(tmp_path / "mice" / f"{group}_mouse{count}_01.tif", count, count)
    return tmp_path / "mice"


def export(dock, entry):
    actions = dock.findChild(QPushButton, "export").menu().actions()
    next(action for action in actions if action.text() == entry).trigger()


@pytest.mark.usefixtures("in_process")
def test_from_the_names_to_an_exported_figure(
    open_dock, settle, qtbot, mice, fixed, tmp_path, monkeypatch
):
    batch = open_dock("Batch")
    answer(monkeypatch, mice)
    press(batch, "choose_images")
    batch.recipes.take(tmp_path, nm.Recipe(fixed), "fixed")
    settle(batch)
    table = batch.names.table
    cells = table.model()
    assert [cells.index(4, at).data() for at in range(3)] == ["ko_mouse6_01.tif", "ko", "mouse6"]

    def click(row, column, how=qtbot.mouseClick, keys=Qt.KeyboardModifier.NoModifier):
        box = table.visualRect(cells.index(row, column))
        place = QPoint(box.left() + 10, box.center().y())
        how(table.viewport(), Qt.MouseButton.LeftButton, keys, place)

    click(3, 0)  # its tick
    click(4, 1)
    click(6, 1, keys=Qt.KeyboardModifier.ShiftModifier)
    click(6, 1)
    click(6, 1, qtbot.mouseDClick)
    editor = table.findChild(QLineEdit)
    qtbot.keyClicks(editor, "=KO")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: "ctrl (3), =KO (3)" in batch.model.names.line)
    press(batch, "run")
    settle(batch)
    assert batch.groups.superplot.isVisible()
    assert batch.groups.findings.text().startswith("=KO against ctrl: ratio 2.71 (95% CI")

    plot = batch.groups.superplot
    top_right = QPoint(int(0.8 * plot.width()), 10)
    qtbot.mouseClick(plot, Qt.MouseButton.LeftButton, pos=top_right)
    settle(batch)
    assert batch.viewer.layers[-1].name == "objects · ko_mouse10_01"

    batch.groups.control.choose("=KO")
    settle(batch)
    assert batch.groups.findings.text().startswith("ctrl against =KO: ratio 0.368")
    for entry, name in (("SuperPlot as SVG…", "a.svg"), ("Table for Prism…", "a.csv")):
        answer(monkeypatch, tmp_path / name)
        export(batch, entry)
        settle(batch)
    assert ">ratio 0.368</text>" in (tmp_path / "a.svg").read_text("utf-8")
    prism = pd.read_csv(tmp_path / "a.csv").to_dict("list")
    assert prism == {"'=KO": [6, 8, 10], "ctrl": [2, 3, 4]}

    batch.groups.table.choose("objects")
    settle(batch)
    batch.groups.measure.choose(Measure("objects", "area_um2"))
    settle(batch)
    comparison = batch.groups.outcome.comparison
    assert (len(comparison.values), list(comparison.table["n"])) == (33, [3, 3])
    objects = pd.read_csv(batch.model.folder / "objects.csv")
    means = objects.groupby(["group", "replicate"])["area_um2"].mean().groupby("group").mean()
    assert comparison.table["mean"].tolist() == pytest.approx(means.tolist())


@pytest.mark.usefixtures("in_process")
def test_a_moved_run_is_dropped_on_napari_and_reviewed_blind(
    viewer, settle, qtbot, mice, fixed, tmp_path, contents
):
    nm.run_batch(mice, tmp_path / "out", fixed)
    (tmp_path / "moved").mkdir()
    for name in ("mice", "out"):
        shutil.move(tmp_path / name, tmp_path / "moved" / name)
    before = contents(out := tmp_path / "moved" / "out")
    viewer.open(out, plugin="napari-moran")
    (batch,) = open_docks(viewer, BatchDock)
    settle(batch)
    assert "ratio 1.90" in batch.groups.findings.text()
    assert contents(out) == before

    batch.tabs.setCurrentIndex(1)
    batch.review.blind.click()
    batch.window().activateWindow()
    qtbot.waitUntil(batch.window().isActiveWindow)
    qtbot.keyClick(batch.window(), Qt.Key.Key_N)
    settle(batch)
    assert [layer.name for layer in viewer.layers] == ["Image 1", "objects · Image 1"]
    assert viewer.layers[1].data.max() == 12
    seen = [each.text() for each in batch.findChildren(QLabel) if each.isVisible()]
    assert not re.search("mouse|ctrl", f"{seen} {rows(batch)}")
    qtbot.keyClick(batch.window(), Qt.Key.Key_X)
    assert batch.status.text.startswith("Give a reason")
    batch.review.reason.setEditText("a fold")
    qtbot.keyClick(batch.window(), Qt.Key.Key_X)
    settle(batch)
    assert rows(batch)["Image 1"][0] == "excluded: a fold"
    assert "ratio 2.71" in batch.groups.findings.text()
    assert "ratio 2.71" in (out / "report.html").read_text("utf-8")
    assert pd.read_csv(out / "summary.csv")["excluded"].dropna().tolist() == ["a fold"]

    press(batch, "exclude")  # which now takes it back in
    press(batch, "run")
    settle(batch)
    assert batch.model.experiment.results.reused == 7
    assert "ratio 1.90" in (out / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("in_process")
def test_images_that_were_moved_far_away_can_be_pointed_to(
    viewer, open_dock, settle, mice, images, fixed, tmp_path
):
    out = nm.run_batch(mice, tmp_path / "out", fixed).out
    far = shutil.move(mice, tmp_path / "another disk")
    batch = open_dock("Batch")
    batch.model.open_results(out)
    settle(batch)
    assert "ratio 1.90" in batch.groups.findings.text()
    batch.images.field.setText(str(far))
    settle(batch)
    batch.review.choose("ko_mouse6_01")
    settle(batch)
    assert viewer.layers[-1].data.max() == 6
    assert batch.out.path == out
    batch.images.field.setText(str(images))
    assert batch.out.path is None


@pytest.mark.usefixtures("in_process")
def test_movies_are_tracked_compared_and_opened(viewer, open_dock, settle, tmp_path):
    for seed, name in enumerate(("wt_1", "wt_2", "ko_1", "ko_2")):
        movie = tirf_movie(seed, frames=6, size=128, clusters=12).image.data
        tifffile.imwrite(tmp_path / f"{name}.tif", movie, imagej=True, metadata={"axes": "TYX"})
    batch = open_dock("Batch")
    batch.images.field.setText(str(tmp_path))
    batch.out.field.setText(str(tmp_path / "out"))
    batch.recipes.source.choose("track")
    press(batch, "run")
    settle(batch)
    assert batch.groups.findings.text().startswith("ko against wt")
    batch.groups.table.choose("tracks")
    batch.review.choose("ko_1")
    settle(batch)
    assert batch.groups.outcome.measure.rows == "track"
    assert viewer.layers[-1].data.shape == movie.shape
    assert viewer.layers[-1].data.any()


def test_what_the_released_version_wrote_opens(viewer, open_dock, settle, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "released" / "0.1.0.zip", tmp_path)
    batch = open_dock("Batch")
    for analysis in ("segment", "detect", "compare", "colocalize"):
        answer(monkeypatch, tmp_path / analysis)
        press(batch, "open_results")
        settle(batch)
        record = batch.model.experiment.results.done[0]
        batch.review.choose(record.name)
        settle(batch)
        assert not batch.status.is_error, batch.status.text
        assert batch.recipes.recipe == batch.model.experiment.results.recipe
        labels = batch.model.opened.layers
        assert (labels.get("objects") or labels.get("first")).data.max() == record.count


@pytest.mark.usefixtures("in_process")
def test_a_correction_reaches_the_comparison(viewer, open_dock, settle, mice, fixed, tmp_path):
    batch = open_dock("Batch")
    batch.model.open_results(nm.run_batch(mice, tmp_path / "out", fixed).out)
    settle(batch)
    batch.review.choose("ctrl_mouse12_01")
    batch.tabs.setCurrentIndex(1)
    press(batch, "correct")
    settle(batch)
    (correcting,) = open_docks(viewer, BatchImageDock)
    settle(correcting)
    correcting.model.corrections.become([Edit.delete((18, 18))])
    correcting.model.rerun()
    settle(correcting)
    press(correcting, "save_to_results")
    settle(correcting)
    settle(batch)
    assert "ratio 1.94" in batch.groups.findings.text()
    assert "Deleted by hand: 1." in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_sheet_s_fault_is_named_before_the_run(batch, settle, tmp_path, monkeypatch):
    (tmp_path / "sheet.csv").write_text("file,group\nctrl/a,wt\n")
    answer(monkeypatch, tmp_path / "sheet.csv")
    batch.names.way.choose("sheet")
    batch.names.way.activated.emit(0)
    settle(batch)
    assert batch.model.names.line.startswith("sheet.csv does not list ko/a_post.tif")
    press(batch, "run")
    settle(batch)
    assert batch.status.text == batch.model.names.line
    assert not (tmp_path / "images results").exists()


def test_no_choice_of_settings_is_cut_off(batch, open_dock, settle):
    settle(open_dock("Compare with Annotations"), batch)
    box = batch.recipes.source
    assert not batch.findChild(QScrollArea).horizontalScrollBar().isVisible()
    texts = [box.itemText(at) for at in range(box.count())]
    assert "Compare with Annotations dock" in texts
    assert max(map(box.fontMetrics().horizontalAdvance, texts)) < box.width() - 40


def test_a_region_that_a_batch_cannot_take_over_is_named(viewer, open_dock, settle, batch, images):
    viewer.open(images / "ko/a_pre.tif", plugin="napari-moran")
    drawn = viewer.add_labels(np.ones((192, 192), np.uint8), scale=(0.25, 0.25))
    settle(tuned := open_dock("Moran Segmentation"), batch)
    assert not batch.recipes.cautions
    tuned.picker.regions.choose(drawn)
    settle(tuned)
    assert batch.recipes.cautions[0].startswith("A batch cannot count in “Labels”")
    corrections_on(tuned.model.layer, tuned.settings).become([nm.Edit.delete((5, 5))])
    assert batch.recipes.cautions[1].startswith("The dock's corrections are not used")


def test_no_folder_gets_a_sentence(open_dock):
    dock = open_dock("Batch")
    press(dock, "run")
    assert dock.status.text == "Choose a folder of images first."


def test_a_large_layer_is_previewed_and_run_in_chunks(
    viewer, open_dock, settle, squares, fixed, tmp_path, monkeypatch
):
    monkeypatch.setattr(request, "LARGEST_LIVE_PLANE", 500**2)
    monkeypatch.setattr(request, "PREVIEW_SIDE", 256)
    monkeypatch.setattr(limits, "LARGEST_FRAME", 1_000_000)
    monkeypatch.setattr(limits, "CHUNK_PIXELS", 500_000)
    pixels = np.tile(squares(5)[0], (3, 33))
    viewer.add_image(pixels, name="slide", scale=(2, 2))
    dock = open_dock("Moran Segmentation")
    dock.model.apply(fixed)
    settle(dock)
    assert dock.model.result.labels.shape == (256, 256)
    press(dock, "run")
    settle(dock)
    assert dock.status.text.startswith(f"Whole image: {5 * 99} objects")
    layer = viewer.layers["all objects · slide"]
    wanted = nm.segment(pixels, settings=fixed).labels > 0
    assert (layer.multiscale, tuple(layer.scale)) == (True, (2, 2))
    assert np.array_equal(np.asarray(layer.data[0]) > 0, wanted)

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *asked: (asked[2], ""))
    monkeypatch.chdir(tmp_path)
    for action in dock.findChild(QPushButton, "export").menu().actions()[:2]:
        action.trigger()
        settle(dock)
    assert len((tmp_path / "slide.objects.csv").read_text("utf-8").splitlines()) == 1 + 5 * 99
    assert np.array_equal(nm.read_image(tmp_path / "slide.labels.zarr").data > 0, wanted)


@pytest.mark.parametrize("kind", ["projection", "plane", "comparison", "chunks"])
def test_a_row_opens_with_its_labels_in_place(
    viewer, batch, settle, squares, fixed, tmp_path, monkeypatch, kind
):
    pixels, truth = squares(3)
    folder, shape, stack = tmp_path / "one", (128, 128), {"projection": "max"}.get(kind, "plane")
    folder.mkdir()
    if kind == "chunks":
        monkeypatch.setattr(limits, "LARGEST_FRAME", 100**2)
    planes = np.stack([squares(0)[0], pixels]) if kind in ("projection", "plane") else pixels
    tifffile.imwrite(
        folder / "a.tif", planes, imagej=True, metadata={"axes": "ZYX"[-planes.ndim :]}
    )
    tifffile.imwrite(folder / "a.mask.tif", truth)
    relation = nm.CompareSettings() if kind == "comparison" else None
    recipe = nm.Recipe(fixed.replace(stack=stack, z=1, pixel_size_um=0.2), relation)
    save_settings(tmp_path / "saved.json", recipe.roles)
    answer(monkeypatch, tmp_path / "saved.json")
    batch.recipes.source.choose("file")
    batch.images.field.setText(str(folder))
    batch.start()
    settle(batch)
    batch.review.table.selectRow(0)
    settle(batch)
    image, labels = viewer.layers["a"], viewer.layers[-1]
    assert labels.name == f"{'outcomes' if relation else 'objects'} · a"
    assert np.asarray(labels.data).reshape(shape)[truth > 0].all()
    assert labels.scale[-1] == image.scale[-1] == 0.2
    assert labels.translate[0] == (kind == "plane")
