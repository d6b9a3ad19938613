"""The Correct tab, from the mouse to the exported table."""

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox

import napari_moran as nm
from napari_moran.backend.edits.correct import correct
from napari_moran.io.edits import load_edits
from napari_moran.widgets.measuring.dock import MeasuringDock
from napari_moran.widgets.model.napari_private import main_window

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
SEGMENT, DETECT = "Moran Segmentation", "TIRF Cluster Detection"


@pytest.fixture
def start(viewer, open_dock, settle, hand):
    def started(pixels, name=SEGMENT, **layer):
        viewer.add_image(pixels, name="discs", **layer)
        dock = open_dock(name)
        own = {"order": 3} if name == SEGMENT else {"spot_size": 10, "outline_cells": False}
        dock.model.update(level=120, **own)
        dock.tabs.open("Correct")
        settle(dock)
        viewer.reset_view()
        return dock, hand(dock)

    return started


@pytest.fixture
def exported(answer, tmp_path):
    def table(user):
        answer(tmp_path / "objects.csv")
        user.press("export", "Table")
        return pd.read_csv(tmp_path / "objects.csv", encoding="utf-8-sig").set_index("label")

    return table


@pytest.mark.parametrize("name", [SEGMENT, DETECT])
def test_each_tool_reaches_the_exported_table(name, start, pixels, exported, viewer):
    dock, user = start(pixels, name, scale=(0.5, 0.5), translate=(7, -3))
    before, at = exported(user), dock.model.result.labels
    area, centre = before["area_px"], viewer.scene.camera.center
    assert len(before) == 9

    user.press("delete_tool")
    user.click((25, 23))
    assert exported(user).index.tolist() == before.index.drop(at[24, 24]).tolist()

    user.key("A")
    user.click((45, 84))
    added = exported(user).loc[10]
    assert np.hypot(added["y"] - 44, added["x"] - 84) < 1
    assert 0.5 < added["area_px"] / area.median() < 1.5

    user.key("S")
    user.drag((52, 64), (64, 64), (76, 64))
    halves = exported(user).loc[[at[64, 64], 11], "area_px"]
    assert halves.sum() == area[at[64, 64]] < 3 * halves.min()

    user.key("M")
    user.drag((104, 24), (104, 44), (104, 64))
    user.click((24, 104))
    user.click((64, 104))
    table = exported(user)
    for pair in ([at[104, 24], at[104, 64]], [at[24, 104], at[64, 104]]):
        assert table.loc[min(pair), "area_px"] == area[pair].sum()
    assert viewer.scene.camera.center == centre

    others = table[~table["edited"]]
    assert sorted(others.index) == sorted([at[24, 64], at[64, 24], at[104, 104]])
    columns = ["y", "x", "score", "area_px", "contrast"]
    pd.testing.assert_frame_equal(others[columns], before.loc[others.index, columns])
    assert np.array_equal(dock.model.layers.get("labels").data, dock.model.result.labels)


def test_the_brush_extends_begins_and_erases_objects_with_undo(start, pixels, exported):
    dock, user = start(pixels)
    area, at = exported(user)["area_px"], dock.model.result.labels
    layer = dock.model.layers.get("labels")
    user.press("draw_tool")
    user.drag((24, 24), (24, 32), (24, 40))
    user.drag((84, 40), (84, 44), (84, 48))
    user.key("E")
    user.drag((58, 64), (64, 64))
    table = exported(user)
    assert table.index[table["edited"]].tolist() == [at[24, 24], at[64, 64], 10]
    assert table.loc[at[24, 24], "x_max"] >= 40
    assert table.loc[10, ["y", "x"]].tolist() == pytest.approx([84, 44], abs=0.6)
    assert table.loc[at[64, 64], "area_px"] < area[at[64, 64]]
    assert dock.model.layers.get("labels") is layer

    for _ in range(3):
        user.key("Z", CONTROL)
    assert np.array_equal(layer.data, at)
    user.key("Z", CONTROL | SHIFT)
    user.press("redo")
    assert exported(user)["edited"].sum() == 2


def test_napari_s_own_tools_count_with_the_tab_closed(start, pixels, settle):
    dock, _ = start(pixels)
    dock.tabs.open("Table")
    layer, at = dock.model.layers.get("labels"), dock.model.result.labels
    layer.brush_size = 3
    for place in ((84, 44), (84, 46)):  # with napari's first label, far from that object
        layer.paint(place, layer.selected_label)
        settle(dock)
    layer.fill((104, 24), int(at[104, 64]))
    layer.fill((64, 24), 0)
    settle(dock)
    labels = dock.model.result.labels
    assert (labels[84, 43], labels[84, 47], labels[64, 24]) == (10, 10, 0)
    assert labels[104, 24] == labels[104, 64] == at[104, 64]
    assert np.array_equal(labels == 1, at == 1)


def test_corrections_outlive_sliders_other_images_and_the_dock(
    start, pixels, viewer, open_dock, settle, answer, tmp_path
):
    dock, user = start(pixels)
    user.press("delete_tool")
    user.click((24, 24))
    user.click((84, 44))
    assert "no object here" in dock.status.text
    dock.model.update(order=4, level=15)
    settle(dock)
    assert dock.model.result.labels[44, 84]
    assert not dock.model.result.labels[24, 24]

    path = answer(tmp_path / "discs.edits.json")
    user.press("corrections", "Save")
    found = nm.segment(pixels, settings=dock.model.result.settings)
    pd.testing.assert_frame_equal(correct(found, load_edits(path)).table, dock.model.result.table)

    viewer.window.remove_dock_widget(dock)
    again = open_dock(SEGMENT)
    settle(again)
    assert again.model.result.levels["deleted"].tolist() == [1]
    other = viewer.add_image(pixels.copy())
    again.picker.images.choose(other)
    settle(again)
    assert again.model.result.labels[24, 24]
    again.picker.images.choose(viewer.layers["discs"])
    settle(again)
    assert not again.model.result.labels[24, 24]


def test_unsaved_corrections_are_asked_about(start, pixels, viewer, answer, tmp_path, monkeypatch):
    dock, user = start(pixels)
    user.press("delete_tool")
    user.click((24, 24))
    window, layer, buttons = main_window(viewer), dock.model.layer, QMessageBox.StandardButton

    monkeypatch.setattr(QMessageBox, "exec", lambda _: buttons.Cancel)
    assert not window.close()
    assert window.isVisible()

    def remove(button):
        viewer.layers.remove(layer)
        (question,) = [box for box in window.findChildren(QMessageBox) if box.isVisible()]
        question.button(button).click() if button else question.close()

    for button in (buttons.Cancel, None):
        remove(button)
        assert layer in viewer.layers
    path = answer(tmp_path / "kept.json")
    remove(buttons.Save)
    assert layer not in viewer.layers
    assert [edit.kind for edit in load_edits(path)] == ["delete"]


def test_space_moves_the_image_and_escape_gives_the_mouse_back(start, pixels, viewer, qtbot):
    dock, user = start(pixels)
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    corrector, centres = dock.tabs["Correct"].corrector, [camera.center]
    user.key("S")
    qtbot.keyPress(canvas, Qt.Key.Key_Space)
    user.drag((52, 64), (60, 64), (76, 64))
    qtbot.keyRelease(canvas, Qt.Key.Key_Space)
    assert corrector.tool == "split"
    centres.append(camera.center)
    user.key("Escape")
    user.drag((52, 64), (60, 64), (76, 64))
    assert len({*centres, camera.center}) == 3
    assert not corrector.corrections.edits


def test_measured_labels_keep_their_own_corrections(pixels, viewer, settle, hand, exported):
    viewer.add_image(pixels)
    labels = nm.measure(pixels > 350, pixels).labels
    first, second = (viewer.add_labels(labels.copy()) for _ in range(2))
    viewer.window.add_dock_widget(dock := MeasuringDock(viewer))
    dock.labels.choose(first)
    dock.tabs.open("Correct")
    settle(dock)
    (user := hand(dock)).press("add_tool")
    user.click((44, 84))
    assert exported(user)["edited"].tolist() == [False] * 9 + [True]
    assert np.array_equal(first.data, labels)
    dock.labels.choose(second)
    settle(dock)
    assert len(dock.model.result.table) == 9


def test_a_movie_is_corrected_frame_by_frame(start, pixels, viewer, exported, settle):
    dock, user = start(np.stack([pixels] * 3), axis_labels=("t", "y", "x"))
    viewer.dims.set_point(0, 2)
    settle(dock)
    user.press("delete_tool")
    user.click((24, 24))
    viewer.dims.set_point(0, 0)
    settle(dock)
    user.press("draw_tool")
    user.drag((84, 40), (84, 48))
    assert exported(user).groupby("t").size().tolist() == [10, 9, 8]


def test_a_volume_is_corrected_as_a_whole(start, pixels, viewer, exported, settle):
    depth = np.exp(-((np.arange(13) - 6) ** 2) / 18)[:, None, None]
    volume = np.random.default_rng(1).normal(200 + depth * (pixels - 200.0), 4)
    dock, user = start(volume.astype(np.float32), axis_labels=("z", "y", "x"))
    viewer.dims.set_point(0, 6)
    settle(dock)
    user.press("split_tool")
    before = exported(user)
    user.drag((52, 64), (76, 64))
    table = exported(user)
    parts = table[table["edited"]]
    assert (len(table), table["volume_px"].sum()) == (len(before) + 1, before["volume_px"].sum())
    assert (parts["z_max"] - parts["z_min"] > 2).tolist() == [True, True]
    user.press("draw_tool")
    user.drag((24, 24), (24, 40))
    (drawn,) = exported(user).query("edited and y < 40").itertuples()
    assert (drawn.z_min < 6 < drawn.z_max, drawn.x_max >= 40) == (True, True)
