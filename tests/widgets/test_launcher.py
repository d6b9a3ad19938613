import sys

import numpy as np
import pytest
import tifffile

from napari_moran.backend.errors import InputError
from napari_moran.samples.puncta import puncta
from napari_moran.widgets import launcher
from napari_moran.widgets.launcher import launch, open_viewer
from napari_moran.widgets.model.napari_private import main_window


@pytest.fixture
def opened(viewer, monkeypatch, settle):
    monkeypatch.setattr("napari.Viewer", lambda **_: viewer)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def dock_after(paths):
        dock = open_viewer(paths).window.dock_widgets["Moran Segmentation (Moran)"]
        settle(dock)
        return dock

    return dock_after


def test_the_image_has_most_of_a_small_screen(opened, viewer, monkeypatch):
    monkeypatch.setattr(launcher, "new_viewer", lambda: viewer)
    assert not opened([]).visibleRegion().isEmpty()
    assert main_window(viewer).width() == 1366
    assert viewer.canvas.size[1] > 1366 / 2


def test_with_no_file_the_dock_shows_the_samples_puncta(opened):
    found, truth = opened([]).model.layers.get("labels").data > 0, puncta().truth > 0
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.8


def test_the_first_file_is_analysed_and_on_top(opened, viewer, tmp_path):
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", np.eye(32, dtype=np.uint8))
    assert opened([tmp_path / "a.tif", str(tmp_path / "b.tif")]).model.shown.name == "a"
    assert [layer.name for layer in viewer.layers[:2]] == ["b", "a"]


def test_a_bad_file_is_refused_before_a_window_opens(qapp, tmp_path):
    (tmp_path / "a.tif").write_text("not an image")
    with pytest.raises(InputError, match=r"a\.tif"):
        launch([tmp_path / "a.tif"])


def test_with_no_display_the_subcommand_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="napari-moran segment FILE -o OUT"):
        launch()
