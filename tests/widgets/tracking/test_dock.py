from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPushButton

import napari_moran as nm
from napari_moran.samples.movie import moving_clusters
from napari_moran.widgets.reader import image_layers
from napari_moran.widgets.shared.controls import NumberBox

MOVIE = moving_clusters(size=160, frames=50)


@pytest.fixture
def opened(viewer, open_dock, settle):
    def on(image):
        for data, options, _ in image_layers(image) if image else ():
            viewer.add_image(data, **options)
        dock = open_dock("Cluster Tracking")
        dock.said = []
        dock.model.said.connect(lambda text, *more: dock.said.append(f"{text} {more}"))
        dock.model.failed.connect(dock.said.append)
        settle(dock)
        return dock

    return on


@pytest.fixture
def dock(opened):
    return opened(MOVIE.image)


def press(dock, name):
    dock.findChild(QPushButton, name).click()


def choose_in_menu(dock, name, entry):
    actions = dock.findChild(QPushButton, name).menu().actions()
    next(action for action in actions if action.text() == entry).trigger()


def click(viewer, position):
    event = SimpleNamespace(pos=np.zeros(2), position=position, button=1, type="mouse_release")
    for callback in viewer.mouse_drag_callbacks:
        if callback.__name__ == "pressed":
            list(callback(viewer, event))


def test_opening_shows_what_python_finds(dock, viewer):
    expected, layers = nm.track(MOVIE.image), dock.model.layers
    pd.testing.assert_frame_equal(dock.model.result.tracks, expected.tracks)
    tracks = layers.get("tracks")
    assert len(tracks.data) == len(layers.get("spots").data) == len(expected.table)
    np.testing.assert_array_equal(tracks.scale, viewer.layers[0].scale)
    np.testing.assert_array_equal(layers.get("labels").data[7], expected.labels[7])
    assert tracks.metadata["settings"]["step_px"] == expected.settings.step_px
    assert "the simulation" in dock.findChild(NumberBox, "frame_interval_s").text()

    assert len(tracks.graph) >= len(expected.branches) > 0
    rows = pd.DataFrame(tracks.data).groupby(0)
    for child, parents in tracks.graph.items():
        steps = (rows.first().loc[child] - rows.last().loc[parents]).to_numpy()
        assert (steps[:, 0] >= 1).all()
        assert np.abs(steps[:, 1:]).max() < 10
    for title in ("Motion", "Lifetimes", "Intensity"):
        dock.tabs.open(title).draw()
        assert dock.tabs[title].plots[0].chart.marks


def test_choosing_on_the_canvas_or_in_the_table_shows_the_track(dock, viewer, settle):
    result, tab = dock.model.result, dock.tabs["Tracks"]
    spot = result.subset("frames>30").table.iloc[10]
    click(viewer, viewer.layers[0].data_to_world(spot[["t", "y", "x"]].to_numpy(float)))
    settle(dock)
    assert result.tracks["track"][tab.table.row] == dock.model.chosen == spot["track"]
    own = result.traces[result.traces["track"] == spot["track"]]
    np.testing.assert_array_equal(tab.trace.chart.marks[-1].y, own["intensity"])
    np.testing.assert_array_equal(tab.msd.chart.marks[0].y, result.msd(spot["track"])["msd_um2"])
    _, seen, pixels = tab.strip.shown[3]
    assert not seen or pixels[len(pixels) // 2, len(pixels) // 2] > np.median(pixels) + 30

    tab.table.selectRow(len(result.tracks) - 1)
    settle(dock)
    assert dock.model.frame == result.tracks["t_start"].iloc[-1]


def test_colouring_filtering_and_typing_the_interval(dock, settle):
    layer, before = dock.model.layers.get("tracks"), dock.model.result
    for column in before.tracks:
        dock.colour_by.choose(column)
        assert np.isfinite(layer.track_colors).all()
    dock.colour_by.choose("class")
    kinds = before.tracks.set_index("track")["class"][layer.features["track"]].to_numpy()
    assert pd.DataFrame(layer.track_colors).groupby(kinds).nunique().max(axis=None) == 1
    assert len(np.unique(layer.track_colors, axis=0)) == len(set(kinds))

    def keep(rule):
        (edit := dock.findChild(QLineEdit, "keep_tracks")).setText(rule)
        edit.editingFinished.emit()
        settle(dock)

    keep("class=free")
    assert set(layer.features["track"]) == set(before.subset("class=free").tracks["track"])
    keep("frames>999")
    assert not layer.visible
    keep("size>1")
    assert "no column" in dock.said[-1]
    keep("")
    dock.findChild(NumberBox, "frame_interval_s").setValue(0.2)
    settle(dock)
    assert layer.visible
    assert dock.model.result.recording.objects is before.recording.objects
    assert dock.model.result.tracks["lifetime_s"].sum() == pytest.approx(
        2 * before.tracks["lifetime_s"].sum(), rel=0.01
    )


def test_cuts_and_joins_outlast_other_settings(dock, settle):
    model, count = dock.model, len(dock.model.result.tracks)
    track = int(model.result.subset("frames>40").tracks["track"][0])
    model.choose(track)
    model.go_to(20)
    settle(dock)
    press(dock, "cut")
    settle(dock)
    assert len(model.result.tracks) == count + 1
    model.update(frame_interval_s=1.0)
    settle(dock)
    new = model.result.tracks.iloc[-1]
    assert (new["t_start"], model.chosen) == (20, track)
    press(dock, "join")
    dock.tabs["Tracks"].table.selectRow(count)
    settle(dock)
    assert len(model.result.tracks) == count
    press(dock, "undo")
    settle(dock)
    assert len(model.result.tracks) == count + 1


def test_cuts_outlive_the_dock_and_go_through_a_file(opened, viewer, settle, tmp_path, monkeypatch):
    dock, path = opened(MOVIE.image), tmp_path / "m.edits.json"
    count = len(dock.model.result.tracks)
    dock.model.choose(int(dock.model.result.subset("frames>40").tracks["track"][0]))
    dock.model.go_to(20)
    dock.model.cut()
    viewer.window.remove_dock_widget(dock)
    dock = opened(None)
    assert (len(dock.model.result.tracks), dock.model.corrections.unsaved) == (count + 1, True)
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
    for entry, expected in (("Save…", count + 1), ("Clear", count), ("Load…", count + 1)):
        choose_in_menu(dock, "corrections", entry)
        settle(dock)
        assert len(dock.model.result.tracks) == expected
    assert not dock.model.corrections.unsaved
    in_python = nm.track(MOVIE.image, edits=nm.load_edits(path))
    pd.testing.assert_frame_equal(in_python.tracks, dock.model.result.tracks)
    assert in_python.tracks["edited"].sum() == 2


def test_it_begins_with_the_settings_of_detection(opened, open_dock, viewer, settle):
    viewer.add_image(MOVIE.image.data[:12], axis_labels=("t", "y", "x"))
    settle(finder := open_dock("TIRF Cluster Detection"))
    finder.model.apply(finder.settings.replace(spot_size=4, sensitivity=-0.2, pixel_size_um=0.25))
    settle(finder)
    used = opened(None).model.result.detection
    assert (used.spot_size, used.sensitivity, used.pixel_size_um) == (4, -0.2, 0.25)


def test_exports_and_settings_files(dock, settle, tmp_path, monkeypatch):
    def answer(_, title, name, kinds):
        return str(tmp_path / (name.rpartition("Moving clusters")[2].strip(".") or "x")), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
    for entry in ("Tables…", "TrackMate file…", "Labels by track…", "Figure…"):
        choose_in_menu(dock, "export", entry)
        settle(dock)
    assert len(pd.read_csv(tmp_path / "tracks.csv")) == len(dock.model.result.tracks)
    assert tifffile.imread(tmp_path / "tracks.labels.tif").shape == (50, 160, 160)
    assert {"trackmate.xml", "tracks.pdf"} < {path.name for path in tmp_path.iterdir()}

    learned, path = dock.model.result.settings, str(tmp_path / "s.json")
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (path, ""))
    for entry in ("Fix the automatic values", "Save…", "Back to the defaults"):
        choose_in_menu(dock, "settings", entry)
        settle(dock)
    assert dock.settings == nm.TrackSettings()
    assert nm.Recipe.load(path).steps[-1] == learned
    choose_in_menu(dock, "settings", "Load…")
    settle(dock)
    assert dock.settings == learned


def test_points_and_labels_can_be_linked(opened, viewer, settle):
    viewer.add_points(MOVIE.truth[["t", "y", "x"]].to_numpy())
    dock = opened(None)
    assert len(dock.model.result.table) == len(MOVIE.truth)
    dock.model.choose(1)
    settle(dock)
    assert dock.tabs["Tracks"].msd.chart.marks

    found = nm.detect_clusters(MOVIE.image, stack="each")
    viewer.add_image(MOVIE.image.data)
    dock.spots.choose(viewer.add_labels(np.array(found.labels)))
    settle(dock)
    assert (~dock.model.result.table["found_again"]).sum() == len(found.table)
    assert "taken as frames" in dock.said[-1]


def test_other_channels_are_traced_and_drawn_cells_are_summarised(opened, viewer, settle):
    data = np.stack([MOVIE.image.data[:20], 2 * MOVIE.image.data[:20]], axis=1)
    dock = opened(nm.Image(data, "TCYX", channel_names=("coat", "dynamin"), name="field"))
    dock.picker.images.choose(viewer.layers[0])
    halves = [[(0, x), (159, x), (159, x + 79), (0, x + 79)] for x in (0, 80)]
    dock.cells.choose(viewer.add_shapes(np.array(halves), shape_type="polygon"))
    settle(dock)
    result = dock.model.result
    assert result.traces["intensity_dynamin"].sum() == pytest.approx(
        2 * result.traces["intensity"].sum()
    )
    assert result.by_cell["tracks"].min() > 5
    cells = dock.tabs.open("Cells")
    settle(dock)
    assert cells.table.model().rowCount() == 2


def test_another_docks_result_is_followed(dock, open_dock, settle):
    settle(finder := open_dock("Moran Segmentation"))
    dock.spots.choose(finder.model.layers.get("labels"))
    settle(dock)
    assert "press Run" in dock.said[-1]
    finder.model.run_all()
    settle(finder, dock)
    assert dock.model.result.recording.objects is finder.model.result


def test_volumes_their_projection_and_a_single_frame(opened, viewer, settle):
    depth = np.exp(-0.5 * (np.arange(-4, 5)[:, None, None] / 1.3) ** 2)
    light = 20 + np.maximum(MOVIE.image.data[:5, None, :64, :64] - 120.0, 0) * depth
    dock = opened(nm.Image(np.random.default_rng(0).poisson(light), "TZYX", {"Z": 0.1, "X": 0.1}))
    assert dock.model.layers.get("tracks").data[:, 2].mean() == pytest.approx(4, abs=0.5)
    dock.model.choose(1)
    settle(dock)
    assert dock.tabs["Tracks"].strip.shown
    dock.model.update(stack="max")
    settle(dock)
    assert "z" not in dock.model.result.table
    assert dock.model.layers.get("labels").data[1, 8].any()

    dock.picker.images.choose(viewer.add_image(MOVIE.image.data[0]))
    settle(dock)
    assert "two frames or more" in dock.said[-1]
    assert not any(layer.visible for layer in dock.model.layers)
