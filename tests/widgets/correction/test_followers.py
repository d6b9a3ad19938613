"""The other docks follow a correction."""

import numpy as np
import pytest
from qtpy.QtWidgets import QComboBox

from napari_moran.backend.edits.edit import Edit
from napari_moran.samples.tirf import tirf_cell


@pytest.fixture
def finder(viewer, open_dock, settle):
    """The detection dock, on the first of two cells."""
    for seed in (0, 1):
        viewer.add_image(tirf_cell(seed, size=128, clusters=12, specks=0).image.data)
    settle(dock := open_dock("TIRF Cluster Detection"))
    return dock


def delete_one(finder):
    labels = finder.model.result.labels
    brightest = finder.model.result.table.sort_values("score")["label"].iloc[-1]
    finder.tabs["Correct"].corrector.extend([Edit.delete(np.argwhere(labels == brightest)[0])])


def test_comparison(finder, viewer, open_dock, settle):
    viewer.add_labels(finder.model.result.labels.copy(), name="truth")
    settle(finder, dock := open_dock("Compare with Annotations"))
    assert dock.model.result.objects.fn == 0
    delete_one(finder)
    settle(finder, dock)
    assert dock.model.result.objects.fn == 1


def test_colocalization(finder, open_dock, settle):
    settle(finder, dock := open_dock("Colocalization"))
    dock.findChild(QComboBox, "first").choose(finder.model.layers.get("labels"))
    settle(finder, dock)
    before = len(dock.model.result.first.table)
    delete_one(finder)
    settle(finder, dock)
    assert len(dock.model.result.first.table) == before - 1 == len(finder.model.result.table)


def test_ranking(finder, open_dock, settle):
    settle(finder, dock := open_dock("SimMolCC Ranking"))
    before = dock.model.result.table["clusters"].sum()
    delete_one(finder)
    settle(finder, dock)
    assert dock.model.result.table["clusters"].sum() == before - 1
