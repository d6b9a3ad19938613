import runpy
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QLabel, QRadioButton, QWidget
from scipy import ndimage, stats

import napari_moran as nm
from napari_moran.io.settings import load_settings
from napari_moran.samples.puncta import puncta
from napari_moran.widgets.model import live
from napari_moran.widgets.model.layers import origin_of
from napari_moran.widgets.shared.style import Fold

LEFT = Qt.MouseButton.LeftButton


def control(dock, name):
    return dock.findChild(QWidget, name)


def test_it_opens_with_the_result_that_python_gives(dock, image):
    expected = nm.segment(image)
    labels, centres, outlines = map(dock.model.layers.get, ("labels", "centres", "outlines"))
    assert np.array_equal(labels.data, expected.labels)
    assert np.array_equal(centres.data, expected.table[["y", "x"]])
    pd.testing.assert_frame_equal(centres.features, expected.table)
    assert set(outlines.features["label"]) == set(expected.table["label"])
    assert all(layer.visible for layer in dock.model.layers)
    assert labels.metadata["settings"] == expected.settings.as_dict()
    assert dock.status.text.startswith(f"{len(expected.table)} objects, median")
    assert dock.status.text.endswith("µm²")
    order = expected.settings.order
    assert control(dock, "order").value() == pytest.approx(order)
    assert dock.settings.order is None
    notes = [label.text() for label in dock.findChildren(QLabel)]
    assert f"suits objects about {4 * order:.0f} px / {0.4 * order:.2g} µm" in notes


def test_controls_update_the_same_layers(dock, image, viewer, settle):
    before = list(viewer.layers)
    next(b for b in dock.findChildren(QRadioButton) if b.text() == "As published").click()
    assert control(dock, "alpha").isVisible()
    assert not control(dock, "sensitivity").isVisible()
    for order in (7, 6, 5):
        control(dock, "order").setValue(order)
    settle(dock)
    assert list(viewer.layers) == before
    expected = nm.segment(image, "published", 5)
    assert np.array_equal(dock.model.layers.get("labels").data, expected.labels)
    assert set(dock.model.layers.get("outlines").features["label"]) == set(expected.table["label"])
    assert viewer.layers.selection.active is before[0]


def test_no_mesh_of_outlines_covers_the_objects_in_3d(dock, viewer, settle):
    viewer.add_labels(np.zeros((2, 4, 4), np.uint8), units="µm")
    outlines = dock.model.layers.get("outlines")
    for ndisplay in (3, 2, 3):
        viewer.dims.ndisplay = ndisplay
        settle(dock)
        assert outlines.visible == (ndisplay == 2)
    control(dock, "min_size").setValue(70)
    settle(dock)
    assert not outlines.visible
    viewer.dims.ndisplay = 2
    settle(dock)
    assert outlines.visible
    assert set(outlines.features["label"]) == set(dock.model.result.table["label"])


def test_open_folds_scroll_and_squash_no_control(dock, qtbot):
    for fold in dock.findChildren(Fold):
        fold.button.click()
    qtbot.wait(100)
    for name in ("order", "false_objects", "pixel_size_um"):
        box = dock.findChild(QWidget, name).parent()
        assert box.isVisible()
        assert box.height() >= box.minimumSizeHint().height()


def test_kept_and_edited_layers_are_never_overwritten(dock, image, viewer, settle):
    first = dock.model.result
    dock.model.keep()
    kept, painted = viewer.layers[-1], dock.model.layers.get("labels")
    painted.data = painted.data * 2
    assert np.array_equal(first.labels, nm.segment(image).labels)
    edited = painted.data.copy()
    control(dock, "min_size").setValue(70)
    settle(dock)
    assert len(dock.model.result.table) < len(first.table)
    assert np.array_equal(kept.data, first.labels)
    assert np.array_equal(painted.data, edited)
    assert painted in viewer.layers
    assert origin_of(painted) is None
    assert origin_of(kept).result is first
    assert origin_of(dock.model.layers.get("labels")).model is dock.model


def test_table_and_canvas_are_linked(dock, viewer, qtbot, settle):
    table, view = dock.model.result.table, dock.tabs["Table"].table
    view.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
    viewer.scene.camera.zoom *= 20
    qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(10, 5))
    largest = table.loc[table["area_px"].idxmax(), ["y", "x"]].to_numpy(float)
    assert dock.model.layers.get("chosen").data[0] == pytest.approx(largest)
    assert viewer.scene.camera.center[-2:] == pytest.approx(0.1 * largest)

    viewer.scene.camera.center = tuple(0.1 * table.loc[3, ["y", "x"]])
    settle(dock)
    canvas = viewer.window._qt_viewer.canvas.native
    qtbot.mouseClick(canvas, LEFT, pos=canvas.rect().center())
    assert view.row == 3


def test_maps_and_brushing_show_the_statistic(dock, image, qtbot, settle):
    dock.model.update(method="published")
    moran = nm.local_moran(image, 3)
    dock.model.update(order=3)
    for role in ("classes", "local_i", "p"):
        control(dock, f"show_{role}").setChecked(True)
    dock.tabs.open("Plot")
    settle(dock)
    for role in ("classes", "local_i"):
        assert np.array_equal(dock.model.layers.get(role).data, getattr(moran, role))
    assert 10.0 ** -dock.model.layers.get("p").data == pytest.approx(moran.p, abs=1e-6)
    assert dock.picker.images.count() == 1
    plot, boxes = dock.tabs["Plot"].plot, []
    assert f"{moran.global_i:.3f}" in plot.chart.title
    plot.brushed.connect(lambda *box: boxes.append(box))
    qtbot.mousePress(plot.viewport(), LEFT, pos=plot.rect().center() - QPoint(40, -20))
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=plot.rect().topRight())
    settle(dock)
    ((z_low, z_high, low, high),) = boxes
    inside = (z_low <= moran.z) & (moran.z <= z_high) & (low <= moran.lag) & (moran.lag <= high)
    assert 0 < inside.sum() < inside.size
    assert np.array_equal(dock.model.layers.get("brushed").data, inside)
    assert not dock.model.layers.get("labels").visible
    dock.tabs.bar.setCurrentIndex(0)
    settle(dock)
    assert dock.model.layers.get("labels").visible
    assert dock.model.layers.get("brushed") is None


def test_the_p_map_is_the_one_that_decided(dock, settle):
    control(dock, "show_p").setChecked(True)
    settle(dock)
    result, layer = dock.model.result, dock.model.layers.get("p")
    least = -np.log10(stats.norm.sf(result.settings.threshold))
    peaks = ndimage.maximum(layer.data, result.labels, result.table["label"])
    assert min(peaks) > 0.99 * least
    assert np.median(layer.data[result.labels == 0]) < least / 4
    assert layer.contrast_limits[1] == pytest.approx(2 * least)


def test_exports_and_settings_files(dock, image, tmp_path, answer, pick, settle):
    control(dock, "pixel_size_um").setValue(0.0645)
    control(dock, "min_size").setValue(30)
    settle(dock)
    expected = nm.segment(image, pixel_size_um=0.0645, min_size=30)
    for entry, name in (("Table", "t"), ("Labels", "l.tif"), ("Values", "u"), ("Scatter", "f.svg")):
        answer(tmp_path / name)
        pick(dock, "export", entry)
        assert dock.status.text.startswith("Saved")
    table = pd.read_csv(tmp_path / "t.csv")
    assert table["area_um2"].to_numpy() == pytest.approx(expected.table["area_px"] * 0.0645**2)
    assert np.array_equal(tifffile.imread(tmp_path / "l.tif"), expected.labels)
    assert load_settings(tmp_path / "u.json", nm.SegmentSettings) == expected.settings
    assert "<svg" in (tmp_path / "f.svg").read_text()

    saved = dock.settings
    answer(tmp_path / "s.json")
    pick(dock, "settings", "Save")
    pick(dock, "settings", "Back")
    assert dock.settings == nm.SegmentSettings(pixel_size_um=0.0645)
    pick(dock, "settings", "Load")
    assert dock.settings == saved
    pick(dock, "settings", "Fix")
    assert dock.settings == expected.settings
    assert np.array_equal(dock.model.result.labels, expected.labels)

    answer(tmp_path / "t.csv")
    pick(dock, "settings", "Load")
    assert dock.status.is_error
    assert dock.model.result is not None


def test_bad_input_is_one_sentence_and_hides_the_old_result(dock, viewer, settle):
    viewer.add_image(np.full((20, 20), 7), name="<b>flat</b>")
    settle(dock)
    assert dock.status.text == "No objects"
    dock.model.apply(nm.SegmentSettings(method="published", order=64))
    settle(dock)
    assert dock.status.is_error
    assert "order" in dock.status.text.lower()
    assert dock.model.result is None
    assert not any(layer.visible for layer in dock.model.layers)
    control(dock, "order").setValue(2)
    settle(dock)
    assert not dock.status.is_error
    assert dock.model.layers.get("labels").visible
    viewer.layers.clear()
    settle(dock)
    assert dock.status.text.startswith("Open an image")
    assert control(dock, "show_outlines").isChecked()


@pytest.mark.parametrize("act", ["rename", "remove image", "remove result", "close", "cancel"])
def test_interference_in_mid_run(dock, viewer, settle, qtbot, act):
    started, go, ended = threading.Event(), threading.Event(), threading.Event()

    def slow(image, **options):
        started.set()
        go.wait(30)
        try:
            return nm.segment(image, **options)
        finally:
            ended.set()

    dock.model.analysis = slow
    labels = dock.model.layers.get("labels")
    before = labels.data
    control(dock, "min_size").setValue(70)
    assert started.wait(30)
    {
        "rename": lambda: setattr(viewer.layers[0], "name", "other"),
        "remove image": lambda: viewer.layers.pop(0),
        "remove result": lambda: viewer.layers.remove(labels),
        "close": lambda: viewer.window.remove_dock_widget(dock),
        "cancel": control(dock, "cancel").click,
    }[act]()
    go.set()
    assert ended.wait(30)
    qtbot.wait(50)
    settle(dock)
    assert (labels.data is before) == (act != "rename")
    assert (labels in viewer.layers) == (act != "remove result")
    assert not dock.status.is_error


def test_no_automatic_value_is_carried_over(dock, image, viewer, settle):
    control(dock, "order").setValue(5)
    settle(dock)
    assert dock.model.result.settings == nm.segment(image, order=5).settings
    other = puncta(1, size=96).image.data * 3.0
    viewer.add_image(other)
    control(dock, "order_auto").click()
    settle(dock)
    assert dock.model.result.settings == nm.segment(other).settings


def test_the_picture_follows_a_slider_that_never_rests(dock, image, settle, qtbot):
    slider, results, go = control(dock, "order"), [], threading.Event()

    def held(image, **options):
        go.wait(30)
        return nm.segment(image, **options)

    dock.model.analysis = held
    dock.model.changed.connect(
        lambda: results.append(dock.model.result and dock.model.result.settings.order)
    )
    slider.setSliderDown(True)
    with mock.patch.object(live, "_PATIENCE_S", 60):
        for order in (4, 5, 6):
            slider.setValue(order)
        go.set()
        qtbot.waitUntil(lambda: 6 in results, timeout=60_000)
    slider.setSliderDown(False)
    settle(dock)
    assert results == [4, 6]
    assert all(layer.visible for layer in dock.model.layers)


def test_slider_moves_while_layers_come_and_go(viewer, open_dock, settle):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "stress.py"))
    dock = open_dock("Moran Segmentation")
    stress = benchmark["Stress"](dock, lambda: settle(dock), 96)
    for _ in range(2):
        stress.round()
    assert stress.shown >= 2
    assert stress.results_held() == 1
