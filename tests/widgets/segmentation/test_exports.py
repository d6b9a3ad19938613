import threading
from pathlib import Path

import pandas as pd
import pytest
from napari.utils.notifications import notification_manager
from qtpy.QtWidgets import QFileDialog, QPushButton

import napari_moran as nm
from napari_moran.samples.puncta import puncta


@pytest.fixture
def export_while_busy(dock, viewer, qtbot, tmp_path, monkeypatch):
    """Open a second image, export its table while it computes, and give what lets it finish."""
    go, other = threading.Event(), puncta(1, size=96).image.data

    def held(image, **options):
        go.wait(60)
        return nm.segment(image, **options)

    def accept(parent, title, suggestion, kinds):
        return str(tmp_path / Path(suggestion).name), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", accept)
    dock.model.analysis = held
    second = viewer.add_image(other, name="B")
    qtbot.waitUntil(lambda: dock.model.layer is second)
    assert dock.model.stale
    dock.findChild(QPushButton, "export").menu().actions()[0].trigger()
    yield go.set, len(nm.segment(other).table)
    go.set()


def test_a_file_is_named_after_the_image_whose_rows_it_holds(
    dock, export_while_busy, settle, tmp_path
):
    finish, count = export_while_busy
    assert len(dock.model.result.table) != count
    finish()
    settle(dock)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["B.objects.csv"]
    assert len(pd.read_csv(tmp_path / "B.objects.csv")) == count


def test_an_export_outlives_its_dock_and_says_so(dock, viewer, export_while_busy, settle, tmp_path):
    finish, count = export_while_busy
    viewer.window.remove_dock_widget(dock)
    finish()
    settle(dock)
    assert len(pd.read_csv(tmp_path / "B.objects.csv")) == count
    assert notification_manager.records[-1].message == "Saved B.objects.csv."
