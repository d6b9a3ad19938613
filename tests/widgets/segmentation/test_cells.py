import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QLineEdit

import napari_moran as nm
from napari_moran.samples.foci import foci
from napari_moran.widgets.reader import file_layers

SAMPLE = foci(size=256)
NUCLEI, FOCI, MARKER = SAMPLE.image.channel_names


@pytest.fixture
def dock(viewer, add, open_dock, settle):
    add(SAMPLE.image)
    viewer.layers.selection.active = viewer.layers[1]
    dock = open_dock("Moran Segmentation")
    settle(dock)
    return dock


def test_cells_from_another_channel_are_coloured_classed_and_linked(
    dock, settle, answer, pick, tmp_path
):
    dock.cells.choice.setCurrentText(NUCLEI)
    tab = dock.tabs.open("Cells")
    settle(dock)
    expected = nm.segment(SAMPLE.image, channel=FOCI, cells_from=NUCLEI, positive="3")
    summary = expected.summary
    colours = dock.model.layers.get("cell colours")
    shades = [colours.data[expected.cells == cell].max() for cell in summary["cell"]]
    assert np.corrcoef(shades, summary["count"])[0, 1] > 0.999

    rule = tab.findChild(QLineEdit, "positive")
    rule.setText("3")
    rule.editingFinished.emit()
    settle(dock)
    assert f"{expected.cell_statistics.positive_share:.0%} positive" in tab.line.text()
    assert [colours.data[expected.cells == cell].max() > 1 for cell in summary["cell"]] == [
        *summary["positive"]
    ]

    row = int(summary["count"].argmax())
    tab.table.selectRow(row)
    inside = expected.table[expected.table["cell"] == summary["cell"][row]]
    assert dock.model.layers.get("chosen").data == pytest.approx(inside[["y", "x"]].to_numpy())
    other = expected.table[expected.table["cell"] != summary["cell"][row]].iloc[:1]
    dock.model.views.choose(other.index)
    assert summary["cell"][tab.table.row] == other["cell"].item()

    answer(tmp_path / "cells.csv")
    pick(dock, "export", "Cells")
    saved = pd.read_csv(tmp_path / "cells.csv")
    name = f"cell_mean_intensity_{MARKER}"
    assert saved[name].to_numpy() == pytest.approx(summary[name], rel=1e-4)
    dock.tabs.open("Table")
    settle(dock)
    assert not colours.visible


def test_the_next_docks_begin_with_the_same_channel_and_cells(dock, open_dock, settle):
    dock.cells.choice.setCurrentText(NUCLEI)
    dock.picker.pixel_size.apply(nm.SegmentSettings(pixel_size_um=0.25))
    dock.picker.pixel_size.changed.emit()
    settle(dock)
    detection, ranking = map(open_dock, ("TIRF Cluster Detection", "SimMolCC Ranking"))
    settle(detection)
    expected = nm.detect_clusters(SAMPLE.image, channel=FOCI, cells_from=NUCLEI, pixel_size_um=0.25)
    pd.testing.assert_frame_equal(detection.model.result.table, expected.table, check_like=True)
    assert ranking.settings.cells_from == NUCLEI


def test_cells_from_a_file_or_another_file_s_layer(viewer, open_dock, settle, answer, tmp_path):
    nuclei, spots, _ = SAMPLE.image.data
    files = {"a_dna": nuclei, "a_foci": spots, "a_foci.cells": SAMPLE.truth[0].astype(np.uint16)}
    for name, pixels in files.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    for name in ("a_dna", "a_foci"):
        ((data, options, _),) = file_layers(tmp_path / f"{name}.tif")
        viewer.add_image(data, **options)
    dock = open_dock("Moran Segmentation")
    settle(dock)
    dock.cells.choice.choose(viewer.layers["a_dna"])
    settle(dock)
    expected = nm.segment(SAMPLE.image, channel=FOCI, cells_from=NUCLEI)
    assert [*dock.model.result.summary["count"]] == [*expected.summary["count"]]
    assert (dock.settings.channel, dock.settings.cells_from) == ("foci", "dna")

    answer(tmp_path / "a_foci.cells.tif")
    dock.cells.choice.setCurrentText("A file…")
    settle(dock)
    assert dock.settings.cells_from == dock.cells.choice.currentText() == "{name}.cells.tif"
    expected = nm.segment(spots, cells=SAMPLE.truth[0])
    assert [*dock.model.result.summary["count"]] == [*expected.summary["count"]]

    dock.picker.images.choose(viewer.layers["a_dna"])
    settle(dock)
    assert dock.status.text.startswith("This image needs one file {name}.cells.tif")


def test_nested_regions_have_their_names_and_each_counts_all_inside(dock, viewer, settle):
    layer = dock.model.layer
    corners = [[[-0.5, -0.5], [255.5, 255.5]], [[-0.5, -0.5], [127.5, 255.5]]]
    names = {"name": ["field", "<b>top"]}
    shapes = viewer.add_shapes(corners, features=names, scale=layer.scale, units=layer.units)
    dock.picker.regions.choose(shapes)
    settle(dock)
    tab = dock.tabs.open("Regions")
    settle(dock)
    result = dock.model.result
    top = int((result.table["y"] < 127.5).sum())
    assert result.by_region[["region_name", "count"]].to_numpy().tolist() == [
        ["field", len(result.table)],
        ["<b>top", top],
    ]
    for row, count in enumerate(result.by_region["count"]):
        tab.table.selectRow(row)
        assert len(dock.model.layers.get("chosen").data) == count
