import numpy as np
import pandas as pd
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtWidgets import QCheckBox, QLineEdit

import napari_moran as nm
from napari_moran.widgets.measuring.dock import MeasuringDock

LEFT = Qt.MouseButton.LeftButton


def test_dragging_on_a_histogram_writes_the_rule(
    dock, image, qtbot, settle, answer, pick, tmp_path
):
    every, tab = dock.model.result, dock.tabs.open("Filter")
    settle(dock)
    tab.column.choose("mean_intensity")
    settle(dock)
    middle, plot = every.table["mean_intensity"].median(), tab.plot
    plot.grab()  # the axes take their range when they are painted
    start = plot.mapFromScene(plot.getPlotItem().vb.mapViewToScene(QPointF(middle, 1)))
    qtbot.mousePress(plot.viewport(), LEFT, pos=start)
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=QPoint(plot.width() - 1, start.y()))
    settle(dock)
    column, least = dock.settings.keep.split(">=")  # dragged past the last bar, it has no top
    kept = every.table[column] >= float(least)
    assert column == "mean_intensity"
    assert abs(kept.sum() - len(kept) / 2) <= 2
    assert dock.status.text.endswith(f"; {(~kept).sum()} filtered out")
    grey = dock.model.layers.get("left out")
    assert grey.visible
    assert np.array_equal(grey.data > 0, np.isin(every.labels, every.table["label"][~kept]))
    answer(tmp_path / "kept.csv")
    pick(dock, "export", "Table")
    assert [*pd.read_csv(tmp_path / "kept.csv")["label"]] == [*every.table["label"][kept]]

    tab.findChild(QCheckBox, "not_touches_border").click()
    settle(dock)
    qtbot.mouseClick(plot.viewport(), LEFT, pos=start)
    settle(dock)
    assert dock.settings.keep == "touches_border==0"

    rule = tab.findChild(QLineEdit, "keep")
    for text, is_error in (("aera<3", True), ("area_px<", True), ("", False)):
        rule.setText(text)
        rule.editingFinished.emit()
        settle(dock)
        assert dock.status.is_error == is_error
    assert len(dock.model.result.table) == len(every.table)
    assert not grey.visible


def test_any_labels_layer_is_measured_as_it_is_painted(viewer, add, image, settle):
    layer = add(image)
    viewer.window.add_dock_widget(dock := MeasuringDock(viewer))
    settle(dock)
    assert dock.status.text.startswith("Open or paint a Labels layer")
    marks = np.zeros((160, 160), np.int32)
    marks[10:20, 10:20], marks[50:54, 60:70] = 7, 100_000
    labels = viewer.add_labels(marks, scale=layer.scale, units=layer.units)
    settle(dock)
    pd.testing.assert_frame_equal(dock.model.result.table, nm.measure(marks, image).table)
    labels.fill((12, 12), 0)
    settle(dock)
    assert dock.model.result.table[["label", "area_px"]].to_numpy().tolist() == [[100_000, 40]]
