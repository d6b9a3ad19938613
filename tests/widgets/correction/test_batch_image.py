"""Correcting an image of a batch, through to the folder's tables and report."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QPushButton

import napari_moran as nm
from napari_moran.samples.movie import moving_clusters
from napari_moran.widgets.correction.batch_image import BatchImageDock, open_correction
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.shared.dock import Later, open_docks

pytestmark = pytest.mark.usefixtures("in_process")
SETTINGS = nm.SegmentSettings(order=3, level=120)


@pytest.fixture
def opened(viewer, settle):
    def open_image(results, name, saved=lambda: None):
        model = DockModel(viewer, Later())
        open_correction(model, results, name, saved)
        settle(model)
        settle(*(docks := open_docks(viewer, BatchImageDock)))
        viewer.reset_view()
        return docks

    return open_image


def counts(out):
    return nm.open_results(out).summary[["count", "edited", "deleted"]].to_numpy().tolist()


def test_saved_corrections_reach_the_tables_and_outlive_a_rerun(
    tmp_path, pixels, opened, hand, qtbot, viewer
):
    (images := tmp_path / "images").mkdir()
    for name in "ab":
        tifffile.imwrite(images / f"{name}.tif", pixels)
    results, told = nm.run_batch(images, out := tmp_path / "out", SETTINGS), []
    labels = tifffile.imread(out / "a.labels.tif")
    tifffile.imwrite(out / "a.labels.tif", labels * (labels != labels[104, 104]))

    (dock,) = opened(results, "a", lambda: told.append(counts(out)))
    assert len(dock.model.result.table) == 8
    user = hand(dock)
    user.press("delete_tool")
    user.click((24, 24))
    user.press("add_tool")
    user.click((44, 84))
    shown = dock.model.result
    user.press("save_to_results")
    qtbot.waitUntil(lambda: len(told) == 2)
    assert told[1] == [[8, 1, 2], [9, 0, 0]]
    assert np.array_equal(tifffile.imread(out / "a.labels.tif"), shown.labels)
    assert nm.open_results(out).objects.query("edited")["label"].tolist() == [10]

    results = nm.run_batch(images, out, SETTINGS.replace(order=4), overwrite=True)
    assert counts(out) == told[1]
    (dock,) = opened(results, "a")
    user = hand(dock)
    user.press("corrections", "Clear")
    viewer.window.remove_dock_widget(dock)
    assert [layer.visible for layer in viewer.layers] == [False]
    (dock,) = opened(results, "a")
    user = hand(dock)
    user.press("save_to_results")
    assert counts(out) == [[9, 0, 0], [9, 0, 0]]
    viewer.window.remove_dock_widget(dock)
    assert not viewer.layers


def test_tracks_are_cut_in_a_batch_and_stay_cut(tmp_path, opened, settle, qtbot):
    movie, out, told = moving_clusters(size=96, frames=20).image.data, tmp_path / "out", []
    tifffile.imwrite(path := tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "ZYX"})
    recipe = nm.Recipe(nm.DetectSettings(), nm.TrackSettings())
    (dock,) = opened(nm.run_batch(path, out, recipe), "a", lambda: told.append(True))
    model, before = dock.model, pd.read_csv(out / "tracks.csv")
    assert model.result.tracks["frames"].tolist() == before["frames"].tolist()
    model.choose(int(before["track"][before["frames"].idxmax()]))
    model.go_to(10)
    model.cut()
    settle(dock)
    dock.findChild(QPushButton, "save_to_results").click()
    qtbot.waitUntil(lambda: bool(told), timeout=60_000)
    after = pd.read_csv(out / "tracks.csv")
    assert after["frames"].tolist() == model.result.tracks["frames"].tolist()
    assert (len(after), nm.open_results(out).summary["edited"].sum()) == (len(before) + 1, 2)

    other = nm.Recipe(nm.DetectSettings(), nm.TrackSettings(max_gap=2))
    nm.run_batch(path, out, other, overwrite=True)
    assert pd.read_csv(out / "tracks.csv").query("edited")["t_start"].max() == 10


def test_each_channel_of_a_colocalization_has_its_dock(tmp_path, pixels, opened, hand, settle):
    tifffile.imwrite(
        tmp_path / "a.tif", np.stack([pixels] * 2), imagej=True, metadata={"axes": "CYX"}
    )
    recipe = nm.Recipe(SETTINGS, nm.ColocalizeSettings())
    second, first = docks = opened(nm.run_batch(tmp_path / "a.tif", tmp_path / "out", recipe), "a")
    second.parent().raise_()
    user = hand(second)
    user.press("delete_tool")
    settle(*docks)
    assert (first.model.layer.visible, second.model.layer.visible) == (False, True)
    user.click((24, 24))
    user.press("save_to_results")
    row = nm.open_results(tmp_path / "out").summary.iloc[0]
    assert row[["first_count", "second_count", "deleted"]].tolist() == [9, 8, 1]
