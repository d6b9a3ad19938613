from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.colors import to_hex
from qtpy.QtCore import QPointF, Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QPushButton, QSlider

import napari_moran as nm
from napari_moran.backend.comparison.result import FALSE_ALARM, HIT, MISS
from napari_moran.samples.discs import discs
from napari_moran.widgets.comparison.model import SAME_MARKS
from napari_moran.widgets.comparison.overlay import COLOURS

NAME = "Compare with Annotations"


def boxes(*corners, side=8):
    labels = np.zeros((64, 64), np.int32)
    for label, (y, x) in enumerate(corners, 1):
        labels[y : y + side, x : x + side] = label
    return labels


FOUND, TRUTH = boxes((2, 2), (20, 20), (50, 10)), boxes((2, 2), (20, 22), (34, 50))


def counts(dock):
    assert dock.model.result is not None, dock.status.text
    return dock.model.result.objects.tp, dock.model.result.objects.fp, dock.model.result.objects.fn


def press(dock, name):
    dock.findChild(QPushButton, name).click()


def warnings(dock):
    return " ".join(label.text() for label in dock.status.findChildren(QLabel))


@pytest.fixture
def dock(viewer, open_dock, settle):
    viewer.add_image(np.zeros((64, 64)), scale=(0.5, 0.5))
    viewer.add_labels(FOUND.copy(), name="found", scale=(0.5, 0.5))
    viewer.add_labels(TRUTH.copy(), name="truth", scale=(0.5, 0.5))
    opened = open_dock(NAME)
    settle(opened)
    return opened


def test_the_layer_follows_the_controls_and_the_brush(viewer, dock, settle):
    layer, truth = viewer.layers["comparison"], viewer.layers["truth"]
    assert layer.data[[4, 52, 36], [4, 12, 52]].tolist() == [HIT, FALSE_ALARM, MISS]
    assert tuple(layer.scale) == (0.5, 0.5)
    assert {code: to_hex(layer.get_color(code)) for code in COLOURS} == COLOURS
    assert dock.findChild(QLabel, "f1").text() == "0.667"
    dock.view.choose("pixel")
    settle(dock)
    assert layer.data[22, [20, 24, 29]].tolist() == [FALSE_ALARM, HIT, MISS]
    dock.form.apply(nm.CompareSettings(iou=0.7))
    truth.brush_size = 9
    truth.paint((54, 14), 9)
    settle(dock)
    assert counts(dock) == (2, 1, 2)
    truth.undo()
    settle(dock)
    assert counts(dock) == (1, 2, 2)
    assert viewer.layers["comparison"] is layer

    assert truth.opacity < 0.1
    viewer.window.remove_dock_widget(dock)
    assert truth.opacity == 0.7


def test_next_disagreement_skips_none_when_one_is_corrected(viewer, dock, settle):
    press(dock, "next_disagreement")
    assert viewer.scene.camera.center[-2:] == pytest.approx((37.5 / 2, 53.5 / 2))
    assert "1 of 2: a miss" in dock.status.text
    viewer.layers["truth"].fill((36, 52), 0)
    settle(dock)
    press(dock, "next_disagreement")
    assert viewer.scene.camera.center[-2:] == pytest.approx((53.5 / 2, 13.5 / 2))


def test_layers_meet_in_world_coordinates(viewer, dock, settle):
    def against(layer):
        dock.picker.annotations.choose(layer)
        settle(dock)
        return counts(dock)

    fine = np.kron(TRUTH, np.ones((2, 2), int))
    assert against(viewer.add_labels(fine, scale=(0.25,) * 2, translate=(-0.125,) * 2)) == (2, 1, 1)
    assert dock.model.result.pixels == nm.compare(FOUND, TRUTH).pixels
    # A crop says nothing about the rest of the image.
    crop = viewer.add_labels(TRUTH[16:44], scale=(0.5, 0.5), translate=(8, 0))
    assert against(crop) == (1, 0, 1)
    assert against(viewer.add_points([[2.75, 2.75], [30, 30]])) == (1, 2, 1)
    assert against(viewer.add_shapes([[[0.75, 0.75], [4.75, 4.75]]])) == (1, 2, 0)
    assert dock.model.result.table["iou"][0] == 1


def test_masks_that_do_not_fit_name_the_cause(viewer, dock, settle):
    dock.picker.annotations.choose(viewer.add_labels(TRUTH[:40], scale=(0.5, 0.5)))
    settle(dock)
    assert "has shape (40, 64) and the result (64, 64)" in dock.status.text
    assert not viewer.layers["comparison"].visible
    dock.picker.annotations.choose(viewer.add_labels(TRUTH))
    settle(dock)
    assert "another pixel size" in dock.status.text
    press(dock, "lay_on_the_result")
    settle(dock)
    assert counts(dock) == (2, 1, 1)


def test_drawing_an_annotation_and_a_region(viewer, dock, settle):
    dock.picker.draw_labels()
    settle(dock)
    drawn = viewer.layers.selection.active
    assert (drawn.name, drawn.mode) == ("annotation", "paint")
    assert "recall is undefined" in dock.status.text
    drawn.brush_size = 9
    for place, label in (((5, 5), 1), ((23, 23), 1), ((40, 40), 2)):
        drawn.paint(place, label)
    settle(dock)
    assert counts(dock) == (2, 1, 1)
    dock.picker.draw_region()
    settle(dock)
    viewer.layers["scored region"].add_rectangles([[[0, 0], [30, 63]]])
    settle(dock)
    assert counts(dock) == (2, 0, 0)
    dock.picker.draw_points()
    settle(dock)
    viewer.layers.selection.active.add([5, 6])
    settle(dock)
    assert counts(dock) == (1, 1, 0)


def test_several_files_are_several_observers(viewer, dock, settle, tmp_path, monkeypatch):
    masks = [TRUTH, FOUND, boxes((2, 2), (50, 10))]
    paths = [str(tmp_path / f"person{n}.tif") for n in range(3)]
    for path, mask in zip(paths, masks, strict=True):
        tifffile.imwrite(path, mask.astype(np.uint8))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (paths, ""))
    press(dock, "open")
    settle(dock)
    assert dock.reading.words.isVisible()
    assert counts(dock) == (3, 0, 0)
    expected = nm.compare_observers(FOUND, masks).table
    assert dock.model.agreement.table["dice"].tolist() == expected["dice"].tolist()
    dock.findChild(QSlider, "votes").setValue(3)
    dock.view.choose("votes")
    settle(dock)
    assert counts(dock) == (1, 2, 0)
    assert viewer.layers["votes of 3"].data[[4, 52, 36], [4, 12, 52]].tolist() == [3, 2, 1]
    viewer.layers.remove("person2")
    settle(dock)
    assert "2 of 2 observers" in dock.status.text


def test_a_reading_can_be_overridden_and_edits_survive(viewer, dock, settle, tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("x,y\n5,5\n53,13\n")
    dock.reading.open([path])
    settle(dock)
    assert counts(dock) == (1, 2, 1)
    assert "in pixels" in dock.reading.words.text()
    form = dock.reading.form
    form.apply(form.settings.replace(swap_xy=True))
    settle(dock)
    assert counts(dock) == (2, 1, 0)
    assert sum(layer.name.startswith("marks") for layer in viewer.layers) == 1
    edited = dock.picker.annotations.layer
    edited.add([23, 23])
    form.apply(form.settings.replace(swap_xy=False))
    settle(dock)
    assert counts(dock) == (1, 2, 1)
    assert edited in viewer.layers
    assert len(edited.data) == 3


def test_a_file_that_cannot_be_read_can_be_put_right(dock, settle, tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("x [nm],y [nm]\n550,550\n")
    dock.reading.open([path])
    settle(dock)
    assert dock.status.is_error
    assert "pixel size" in dock.status.text
    dock.reading.form.apply(dock.reading.form.settings.replace(pixel_size_um=0.1))
    settle(dock)
    assert counts(dock) == (1, 2, 0)


def test_exports_hold_what_python_gives(dock, settle, tmp_path, monkeypatch):
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *asked: (str(tmp_path / Path(asked[2]).name), "")
    )
    for action in dock.findChild(QPushButton, "export").menu().actions():
        action.trigger()
        settle(dock)
    assert pd.read_csv(tmp_path / "scores.csv")["pixel_dice"][0] == pytest.approx(
        nm.compare(FOUND, TRUTH).pixels.dice
    )
    assert pd.read_csv(tmp_path / "matches.csv")["mark"].tolist() == [1, 2, 0, 3]
    assert (tmp_path / "comparison.pdf").read_bytes().startswith(b"%PDF")

    saved = str(tmp_path / "compare.settings.json")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (saved, ""))
    for action in dock.findChild(QPushButton, "settings").menu().actions():
        dock.form.apply(nm.CompareSettings(iou=0.7 if "Save" in action.text() else 0.2))
        action.trigger()
        settle(dock)
    assert dock.model.result.settings.iou == 0.7


def test_a_preview_is_compared_with_its_own_plane(viewer, open_dock, settle):
    truth = np.array([boxes((8, 8), side=14), boxes((30, 30), side=14), boxes((8, 40), side=14)])
    pixels = 9 * truth + np.random.default_rng(0).normal(size=truth.shape)
    viewer.add_image(pixels, axis_labels="TYX", scale=(2, 0.5, 0.5))
    finder = open_dock("Moran Segmentation")
    finder.form.apply(nm.SegmentSettings(method="published", order=2, min_size=20))
    viewer.add_labels(truth, name="truth", scale=(2, 0.5, 0.5))
    points = viewer.add_points([[0, 14, 14], [1, 36, 36], [2, 14, 46]], scale=(2, 0.5, 0.5))
    dock = open_dock(NAME)
    for layer in (viewer.layers["truth"], points):
        settle(finder, dock)
        dock.picker.annotations.choose(layer)
        for frame in (2, 0):
            viewer.dims.set_current_step(0, frame)
            settle(finder, dock)
            assert counts(dock) == (1, 0, 0)
    finder.model.run_all()
    settle(finder, dock)
    assert counts(dock) == (3, 0, 0)
    dock.picker.draw_labels()
    assert viewer.layers["annotation"].data.shape == truth.shape


def test_the_result_in_view_is_the_one_compared(viewer, open_dock, settle):
    viewer.add_image(discs(size=96, count=3).image.data)
    behind, front = map(open_dock, ("Moran Segmentation", "TIRF Cluster Detection"))
    settle(behind, front)
    dock = open_dock(NAME)
    settle(behind, front, dock)
    assert dock.model.finder is front.model
    assert [each.model.layers.get("labels").visible for each in (behind, front)] == [False, True]


def test_a_fit_is_applied_and_says_what_it_is_worth(viewer, qtbot, open_dock, settle):
    first, second = (discs(seed, size=128, count=4, contrast=1.5) for seed in (0, 1))
    viewer.add_image(first.image.data, name="first")
    viewer.add_labels(first.truth, name="truth")
    dock = open_dock(NAME)
    settle(dock)
    (finder,) = (each for name, each in viewer.window.dock_widgets.items() if "Segm" in name)
    finder.form.apply(nm.SegmentSettings(method="published", order=1))
    settle(finder, dock)
    poor = dock.model.result.pixels.dice
    assert poor == nm.compare(nm.segment(first.image, "published", 1), first.truth).pixels.dice

    dock.tabs.bar.setCurrentIndex(3)
    press(dock, "find_best_settings")
    settle(finder, dock)
    fit = dock.model.fit
    assert dock.model.result.pixels.dice == fit.trials["dice"][fit.chosen] > poor
    assert SAME_MARKS in warnings(dock)

    trial = fit.trials.query("method == 'published'")[fit.goal].idxmin()
    plot = dock.tabs["Fit"].curve
    at = plot.getPlotItem().vb.mapViewToScene(QPointF(*fit.trials.loc[trial, ["size", fit.goal]]))
    qtbot.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=plot.mapFromScene(at))
    assert finder.settings.order == round(fit.trials["size"][trial])
    press(dock, "back_to_mine")
    settle(finder, dock)
    assert dock.model.result.pixels.dice == poor
    assert SAME_MARKS not in warnings(dock)

    press(dock, "add_image")
    finder.picker.images.choose(viewer.add_image(second.image.data, name="second"))
    viewer.add_labels(second.truth, name="second truth")
    settle(finder, dock)
    press(dock, "find_best_settings")
    settle(finder, dock)
    cases = [(sample.image, sample.truth) for sample in (first, second)]
    pd.testing.assert_frame_equal(dock.model.fit.best, nm.fit_settings(cases, fit.start).best)
    assert "left out" in dock.tabs["Fit"].caveat.text()


def test_a_fit_keeps_the_cells_of_a_file(viewer, open_dock, settle, tmp_path):
    sample = discs(size=96, count=3)
    tifffile.imwrite(tmp_path / "cells.tif", np.pad(np.ones((92, 92), np.uint8), 2))
    viewer.add_image(sample.image.data)
    viewer.add_labels(sample.truth, name="truth")
    finder = open_dock("Moran Segmentation")
    finder.model.update(cells_from=str(tmp_path / "cells.tif"), method="published", order=1)
    settle(finder)
    dock = open_dock(NAME)
    settle(finder, dock)
    poor = dock.model.result.pixels.dice
    dock.tabs.open("Fit").sweep()
    settle(finder, dock)
    assert dock.model.result.pixels.dice > poor
    assert len(finder.model.result.summary) == finder.model.result.cells.max() == 1
