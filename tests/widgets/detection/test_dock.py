from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from napari.layers import Shapes
from qtpy.QtWidgets import QCheckBox, QFileDialog, QLabel, QPushButton, QRadioButton, QWidget
from scipy import ndimage

import napari_moran as nm
from napari_moran.backend.clusters.published.features import PLOTS
from napari_moran.backend.clusters.published.steps import STEP_NAMES
from napari_moran.samples.tirf import tirf_cell, tirf_movie
from napari_moran.widgets.reader import image_layers

SAMPLE = tirf_cell(size=320, cells=2, clusters=40, specks=3)


def add(viewer, image):
    ((data, details, _),) = image_layers(image)
    return viewer.add_image(data, **details)


def export(dock, entry, path, button="export"):
    actions = dock.findChild(QPushButton, button).menu().actions()
    with mock.patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")):
        next(action for action in actions if action.text().startswith(entry)).trigger()


@pytest.fixture
def dock(viewer, open_dock, settle):
    add(viewer, SAMPLE.image)
    dock = open_dock("TIRF Cluster Detection")
    settle(dock)
    return dock


def test_it_shows_pythons_result_and_links_its_views(dock, settle, tmp_path):
    expected = nm.detect_clusters(SAMPLE.image)
    table = expected.table
    assert np.array_equal(dock.model.layers.get("labels").data, expected.labels)
    assert dock.status.text.startswith(f"{len(table)} clusters")
    assert dock.status.text.endswith("in 2 cells")
    assert "outside the cells" in dock.findChild(QLabel, "notes").text()
    assert dock.findChild(QLabel, "warnings").isHidden()
    outlined = dock.model.layers.get("cells").to_labels(expected.cells.shape) > 0
    assert (outlined == (expected.cells > 0)).mean() > 0.98

    dock.findChild(QCheckBox, "show_boxes").setChecked(True)
    dock.tabs.open("Cells")
    settle(dock)
    boxes = np.array(dock.model.layers.get("boxes").data)
    assert np.ptp(boxes, axis=1).prod(axis=1) == pytest.approx(table["area_px"] / table["extent"])
    dock.tabs["Cells"].table.selectRow(1)
    assert len(dock.model.layers.get("chosen").data) == expected.summary["count"][1]

    dock.tabs.open("Plots")
    for plot in reversed(PLOTS):
        dock.tabs["Plots"].which.choose(plot)
        settle(dock)
        (mark,) = dock.tabs["Plots"].plot.chart.marks
        assert np.nansum(mark.values if "-" in plot else mark.y) == len(table)
    dock.tabs["Plots"].plot.brushed.emit(29.5, 1000, 0, 1)
    large = table[table["area_px"] >= 30]
    assert dock.model.layers.get("chosen").data == pytest.approx(large[["y", "x"]].to_numpy())
    dock.tabs["Plots"].plot.clicked.emit(mark.x[mark.y.argmax()] + 0.1, 0)
    assert len(dock.model.layers.get("chosen").data) == mark.y.max()

    export(dock, "Cells", tmp_path / "cells.csv")
    export(dock, "Histograms", tmp_path / "features.svg")
    settle(dock)
    assert list(pd.read_csv(tmp_path / "cells.csv")["count"]) == list(expected.summary["count"])
    assert "Short / long side" in (tmp_path / "features.svg").read_text()


def test_the_outline_can_be_corrected_supplied_and_switched_off(dock, viewer, settle):
    first = dock.model.result
    dock.tabs.open("Cells")
    settle(dock)
    dock.findChild(QPushButton, "edit_outlines").click()
    painted = viewer.layers.selection.active
    assert painted.mode == "paint"
    painted.fill(np.argwhere(first.cells == 2)[0], 0)
    settle(dock)
    assert len(dock.model.result.table) == pytest.approx(first.summary["count"][0], abs=1)
    assert set(dock.model.result.table["cell"]) == {1}

    drawn = viewer.add_layer(Shapes(scale=painted.scale, units=painted.units))
    dock.cells.choice.choose(drawn)
    settle(dock)
    assert np.array_equal(dock.model.result.cells, first.cells)
    drawn.add_rectangles([[0, 0], [319, 100]])
    settle(dock)
    assert 0 < len(dock.model.result.table) < len(first.table)
    assert dock.model.result.table["x"].max() < 101

    dock.cells.choice.choose(False)
    settle(dock)
    assert len(dock.model.result.table) > len(first.table)
    assert "cell" not in dock.status.text
    assert not dock.model.layers.get("cells").visible


def test_a_stroke_extends_the_cell_that_it_starts_at(dock, viewer, settle):
    def label_at(pixel):
        event = SimpleNamespace(position=painted.data_to_world(pixel))
        painted.mouse_drag_callbacks[0](painted, event)
        return painted.selected_label

    dock.tabs.open("Cells")
    settle(dock)
    dock.findChild(QPushButton, "edit_outlines").click()
    painted = viewer.layers.selection.active
    in_second = np.argwhere(painted.data == 2).mean(axis=0)
    assert [label_at(in_second), label_at((0, 319))] == [2, 3]
    painted.selected_label = 1
    assert label_at(in_second) == 1


def test_an_edited_outline_is_used_but_not_on_the_next_image(dock, viewer, settle):
    outline = dock.model.layers.get("cells")
    outline.selected_data = {0}
    outline.remove_selected()
    settle(dock)
    assert dock.cells.choice.layer is outline
    assert len(dock.model.result.summary) == 1
    other = tirf_cell(1, size=320, clusters=20).image
    dock.picker.images.choose(add(viewer, other))
    settle(dock)
    assert np.array_equal(dock.model.result.labels, nm.detect_clusters(other).labels)
    assert len(outline.data) == 1


def test_every_published_step_is_shown_with_its_count(dock, settle, tmp_path):
    dock.model.apply(dock.settings.replace(method="published"))
    dock.findChild(QWidget, "kernel").stepUp()
    settle(dock)
    expected = nm.detect_clusters(SAMPLE.image, "published", kernel=7)
    dock.tabs.open("Steps")
    for step in STEP_NAMES:
        settle(dock)
        assert dock.tabs["Steps"].line.text().startswith(step)
        assert f": {expected.published.count_after(step):,} " in dock.tabs["Steps"].line.text()
        if step in ("2b", "3a") or step >= "3c":
            assert np.array_equal(dock.tabs["Steps"].layers.get("step").data, expected.steps[step])
        else:
            lit = dock.tabs["Steps"].layers.get("step image").data > SAMPLE.image.data.min()
            assert np.array_equal(lit, expected.steps[step])
        dock.findChild(QPushButton, "next").click()
    assert dock.tabs["Steps"].plot.chart.marks[-1].at == expected.published.level
    export(dock, "Published", tmp_path / "levels.svg")
    dock.tabs.bar.setCurrentIndex(0)
    settle(dock)
    assert "mean level" in (tmp_path / "levels.svg").read_text()
    assert not any(layer.visible for layer in dock.tabs["Steps"].layers)


def test_a_movie_is_averaged_and_followed_over_time(viewer, open_dock, settle, tmp_path):
    movie = tirf_movie(frames=6, size=160, clusters=20, specks=0).image
    add(viewer, movie)
    dock = open_dock("TIRF Cluster Detection")
    dock.tabs.open("Time")
    settle(dock)
    assert np.array_equal(dock.model.result.labels, nm.detect_clusters(movie).labels)
    dock.tabs.open("Time")
    settle(dock)
    course = dock.tabs["Time"].course
    assert course.equals(nm.detect_clusters(movie, stack="each").time_course)
    dock.tabs["Time"].plots[0].clicked.emit(0.8, 0)
    export(dock, "Figure", tmp_path / "time.svg", "export_time_course")
    settle(dock)
    assert dock.model.shown.request.corner == {"T": 1}
    assert dock.tabs["Time"].course is course
    assert "Frame" in (tmp_path / "time.svg").read_text()


def test_a_movie_whose_spots_move_is_shown_by_frame(viewer, open_dock, settle):
    spots = np.zeros((6, 128, 128))
    spots[tuple(np.random.default_rng(0).integers(0, spots.shape, (150, 3)).T)] = 1500
    pixels = np.random.default_rng(1).poisson(20 + ndimage.gaussian_filter(spots, (0, 1.3, 1.3)))
    movie = nm.Image(pixels, "TYX")
    add(viewer, movie)
    dock = open_dock("TIRF Cluster Detection")
    whole = nm.detect_clusters(movie)
    for frame in (1, 5):
        viewer.dims.set_current_step(0, frame)
        settle(dock)
        assert dock.status.text.startswith(f"Preview of frame {frame}")
        assert np.array_equal(dock.model.layers.get("labels").data[0] > 0, whole.labels[frame] > 0)
    dock.findChild(QPushButton, "run").click()
    settle(dock)
    assert np.array_equal(dock.model.layers.get("labels").data, whole.labels)


def test_dark_spots_are_a_click_away(dock, viewer, settle):
    pixels = SAMPLE.image.data.max() - SAMPLE.image.data
    viewer.add_image(pixels)
    dock.cells.choice.choose(False)
    next(each for each in dock.findChildren(QRadioButton) if each.text() == "Dark").click()
    settle(dock)
    expected = nm.detect_clusters(pixels, polarity="dark", outline_cells=False)
    assert len(expected.table) > 30
    assert np.array_equal(dock.model.result.labels, expected.labels)


def test_images_with_nothing_to_find_leave_every_tab_working(dock, viewer, settle):
    dock.picker.images.choose(viewer.add_image(np.zeros((40, 40), np.uint8)))
    for method in ("adaptive", "published"):
        dock.model.apply(dock.settings.replace(method=method))
        for tab in range(dock.tabs.bar.count()):
            dock.tabs.bar.setCurrentIndex(tab)
            if dock.tabs["Steps"].built:
                dock.tabs["Steps"].slider.setValue(12)
            settle(dock)
            assert dock.status.text == "No clusters"
