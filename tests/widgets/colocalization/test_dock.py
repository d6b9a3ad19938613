"""The Colocalization dock in a real viewer."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QPushButton, QWidget
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.edits.edit import Edit
from napari_moran.samples.synapses import synapses
from napari_moran.widgets.colocalization import exports
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.reader import file_layers, image_layers
from napari_moran.widgets.shared import actions, calibrate

SAMPLE = synapses(size=256)
CYAN, YELLOW = (0, 1, 1, 1), (1, 1, 0, 1)
MICRONS = {"scale": (0.1, 0.1), "units": "µm"}


def add_images(viewer, sample=SAMPLE):
    return [viewer.add_image(data, **options) for data, options, _ in image_layers(sample.image)]


def choose_entry(dock, button, text):
    menu = dock.findChild(QPushButton, button).menu()
    next(action for action in menu.actions() if action.text() == text).trigger()


@pytest.fixture
def dock(open_dock):
    return open_dock("Colocalization")


def test_two_channels_give_the_figure_with_no_click(viewer, dock, settle, tmp_path, monkeypatch):
    settle(dock)
    assert "two channels" in dock.status.text
    add_images(viewer)
    settle(dock)
    expected = nm.colocalize(SAMPLE.image, SAMPLE.image)
    assert dock.status.text == expected.describe()
    assert dock.model.result.table.equals(expected.table[dock.model.result.table.columns])
    layers = dock.model.layers
    groups = layers.get("first")
    assert np.array_equal(groups.data, expected.first.groups)
    assert np.array_equal(layers.get("region").data, expected.region)
    assert np.allclose(layers.get("overlaps").data, expected.overlaps[["y", "x"]])
    assert np.allclose([groups.get_color(1), groups.get_color(2)], [CYAN, YELLOW], atol=0.15)
    assert np.allclose(groups.scale, 0.1)
    assert dock.minimumSizeHint().width() <= 360

    dock.findChild(QComboBox, "association").setCurrentText("They are near")
    dock.findChild(QWidget, "within_um").setValue(1.0)
    dock.findChild(QCheckBox, "show_moran").setChecked(True)
    settle(dock)
    assert dock.model.result.p == nm.colocalize(SAMPLE.image, SAMPLE.image, within_um=1).p
    assert dock.model.result.fraction > expected.fraction
    assert layers.get("first") is groups
    both = (SAMPLE.truth > 0).all(axis=0)
    assert (layers.get("moran").data[both] == 1).mean() > 0.95

    monkeypatch.setattr(actions, "ask_to_save", lambda _, title, name, kinds: tmp_path / name[-11:])
    monkeypatch.setattr(actions, "ask_to_open", lambda *_: tmp_path / "ttings.json")
    for entry in ("Table…", "Figures…", "Summary…"):
        choose_entry(dock, "export", entry)
    choose_entry(dock, "settings", "Save…")
    settle(dock)
    dock.model.invalidate()
    choose_entry(dock, "export", "Pairs…")
    assert "not up to date" in dock.status.text
    settle(dock)
    assert len(pd.read_csv(tmp_path / "objects.csv")) == len(expected.table)
    assert pd.read_csv(tmp_path / "summary.csv").first_fraction[0] == pytest.approx(
        dock.model.result.fraction
    )
    assert (tmp_path / "figures.pdf").read_bytes().startswith(b"%PDF")
    saved = dock.all_settings
    dock.findChild(QComboBox, "association").setCurrentText("They overlap")
    dock.first.analysis.setCurrentText("Cluster detection")
    settle(dock)
    assert dock.model.result.first.result.settings.analysis == "detect"
    choose_entry(dock, "settings", "Load…")
    assert dock.all_settings == saved


def test_table_plot_and_canvas_choose_together(viewer, dock, settle):
    add_images(viewer)
    settle(dock)
    table, model = dock.model.result.table, dock.model
    dock.tabs["Plots"].plot.clicked.emit(*table.loc[9, ["area_um2", "mean_intensity"]])
    tab = dock.tabs.open("Table")
    settle(dock)
    assert tab.table.row == 9
    tab.table.selectRow(5)
    assert np.allclose(model.layers.get("chosen").data, [table.loc[5, ["y", "x"]].astype(float)])
    model.selection.click(0.1 * table.loc[3, ["y", "x"]].to_numpy(float))
    assert tab.table.row == 3
    tab.choice.choose("pairs")
    settle(dock)
    tab.table.selectRow(2)
    assert np.allclose(model.layers.get("chosen").data, model.result.overlaps.loc[[2], ["y", "x"]])


def test_labels_and_points_are_taken_as_they_lie(viewer, dock, settle):
    truth = nm.colocalize(*SAMPLE.truth)
    labels = viewer.add_labels(SAMPLE.truth[0].copy(), **MICRONS)
    viewer.add_points(truth.second.table[["y", "x"]].to_numpy() / 10, units="µm")
    settle(dock)
    assert dock.model.result.settings.within_um == pytest.approx(0.3)
    assert dock.model.result.fraction == truth.fraction
    labels.fill(tuple(np.argwhere(labels.data)[0]), 0)
    settle(dock)
    assert dock.model.result.first.count == truth.first.count - 1

    dock.model.swap()
    settle(dock)
    assert len(dock.model.layers.get("first").data) == truth.second.count
    square = [[0, 0], [0, 128], [128, 128], [128, 0]]
    dock.regions.choose(viewer.add_shapes([square], shape_type="polygon", **MICRONS))
    settle(dock)
    assert dock.model.result.region.mean() == pytest.approx(0.25, abs=0.01)


def test_two_points_layers_and_a_region(viewer, dock, settle):
    for points in np.random.default_rng(0).uniform(0, 100, (2, 80, 2)):
        viewer.add_points(points)
    dock.regions.choose(viewer.add_shapes([[[0, 0], [50, 100]]], shape_type="rectangle"))
    settle(dock)
    assert 25 < dock.model.result.first.count < 55
    assert dock.model.result.settings.within_px == 3


def test_it_follows_the_segmentation_dock(viewer, open_dock, settle):
    image, _ = add_images(viewer)
    segmentation = open_dock("Moran Segmentation")
    segmentation.picker.images.choose(image)
    dock = open_dock("Colocalization")
    settle(segmentation, dock)
    dock.first.layers.choose(segmentation.model.layers.get("labels"))
    segmentation.model.apply(nm.SegmentSettings(method="published", order=2, min_size=30))
    dock.tabs["Layers"].toggles["moran"].setChecked(True)
    settle(segmentation, dock)
    assert dock.model.result.first.result is segmentation.model.result
    assert dock.model.layers.get("moran") is not None

    found = segmentation.model.result.table
    segmentation.model.update(keep="y<128")
    settle(segmentation, dock)
    kept = found[found.y < 128]
    assert list(dock.model.result.first.table.label) == list(kept.label)
    place = tuple(kept[["y", "x"]].iloc[0].round().astype(int).tolist())
    corrections_on(image, segmentation.settings).become([Edit("delete", (place,), axes="YX")])
    segmentation.model.rerun()
    settle(segmentation, dock)
    assert list(dock.model.result.first.table.label) == list(kept.label[1:])


def test_it_begins_with_what_a_finder_was_told(viewer, open_dock, settle):
    images = add_images(viewer, synapses(size=128))
    finder = open_dock("TIRF Cluster Detection")
    finder.picker.images.choose(images[0])
    settle(finder)
    finder.model.apply(finder.settings.replace(sensitivity=0.3, pixel_size_um=0.25))
    settle(finder)
    settle(dock := open_dock("Colocalization"))
    (side,) = [role for role, pick in dock.model.picks.items() if pick.layer is images[0]]
    assert (dock.all_settings[side].sensitivity, dock.model.pixel_um) == (0.3, 0.25)
    assert np.array_equal(dock.model.result.sides[side].result.labels, finder.model.result.labels)


def test_the_dock_in_front_has_the_canvas(viewer, open_dock, settle):
    def in_view(dock):
        dock.parentWidget().raise_()
        settle(*docks)
        return [layer for layer in viewer.layers if layer.visible]

    images = add_images(viewer, synapses(size=128))
    docks = list(map(open_dock, ("Moran Segmentation", "TIRF Cluster Detection")))
    settle(*docks)
    docks.append(dock := open_dock("Colocalization"))
    assert in_view(dock) == [*images, *dock.model.layers]
    # Both results are of one channel, so they are no pair.
    assert {dock.first.layer, dock.second.layer} == set(images)
    unwanted = dock.model.layers.get("region")
    unwanted.visible = False
    assert set(in_view(docks[0])) == {*images, *docks[0].model.layers}
    assert set(in_view(open_dock("Batch"))) == {*images, *docks[0].model.layers}
    assert set(in_view(dock)) == {*images, *dock.model.layers} - {unwanted}


def test_many_points_arrive_whole(viewer, dock, settle):
    points = np.argwhere(np.ones((50, 50))) * 10.0
    for each in (points, points[:2100] + 1):
        viewer.add_points(each)
    dock.model.apply({"colocalize": nm.ColocalizeSettings(draws=19, within_px=2)})
    settle(dock)
    first, overlaps = map(dock.model.layers.get, ("first", "overlaps"))
    assert first.visible
    assert np.isclose(first.border_color, CYAN, atol=0.15).all(axis=1).sum() == 2100
    assert len(overlaps.features) == len(overlaps.data) == 2100


def test_a_shift_is_reported_and_corrected(viewer, dock, settle):
    for labels in synapses(size=256, share=0.8, shift=(6, -5)).truth:
        viewer.add_labels(labels)
    settle(dock)
    before = dock.model.result
    assert any("is shifted by" in label.text() for label in dock.status.findChildren(QLabel))
    dock.findChild(QCheckBox, "correct_shift").setChecked(True)
    settle(dock)
    assert list(dock.model.result.correction.pixels.round()) == [6, -5]
    assert dock.model.result.fraction > before.fraction + 0.2


def test_a_volume_and_the_colours_of_one_image(viewer, dock, settle):
    red, green = (SAMPLE.image.data - 100).clip(0, 255).astype(np.uint8)
    viewer.add_image(np.dstack([red, green, 0 * red]), rgb=True)
    settle(dock)
    assert {dock.model.result.first.result.channel, dock.model.result.second.result.channel} == {
        "red",
        "green",
    }
    viewer.layers.clear()
    for labels in SAMPLE.truth:
        viewer.add_labels(np.array([0 * labels, labels, labels]), scale=(0.3, 0.1, 0.1), units="µm")
    settle(dock)
    assert "volume_um3" in dock.model.result.table
    table = dock.tabs.open("Table").table
    settle(dock)
    table.selectRow(0)
    assert dock.model.layers.get("chosen").data[0, 0] == 1.5


@pytest.mark.parametrize(
    ("crop", "options", "words"),
    [
        (200, MICRONS, "shapes"),
        (256, MICRONS | {"scale": (0.2, 0.2)}, "0.1 and 0.2 µm"),
        (256, MICRONS | {"translate": (1, 0)}, "moved or turned"),
        (0, MICRONS, "undefined"),
    ],
)
def test_channels_that_do_not_fit_are_said(viewer, dock, settle, crop, options, words):
    viewer.add_labels(SAMPLE.truth[0], **MICRONS)
    viewer.add_labels(SAMPLE.truth[1, :crop] if crop else 0 * SAMPLE.truth[1], **options)
    settle(dock)
    assert words in dock.status.text


def test_removing_layers_or_the_dock_in_mid_run_does_no_harm(viewer, dock, settle, qtbot):
    first, second = add_images(viewer)
    settle(dock)
    viewer.layers.remove(dock.model.layers.get("overlaps"))
    settle(dock)
    assert not dock.tabs["Layers"].toggles["overlaps"].isChecked()
    dock.model.apply({"colocalize": nm.ColocalizeSettings(draws=9999)})
    qtbot.waitUntil(lambda: dock.model.runner.busy)
    viewer.layers.remove(second)
    settle(dock)
    assert dock.model.result is None
    assert [layer for layer in viewer.layers if layer.visible] == [first]
    viewer.layers.append(second)
    qtbot.waitUntil(lambda: dock.model.runner.busy)
    viewer.window.remove_dock_widget(dock)
    qtbot.wait(200)
    assert [layer for layer in viewer.layers if layer.visible] == [first, second]


def opened(viewer, path):
    return [viewer.add_image(data, **options) for data, options, _ in file_layers(path)]


def test_the_preview_is_what_the_batch_gives(
    viewer, dock, settle, tmp_path, in_process, monkeypatch
):
    (folder := tmp_path / "in").mkdir()
    for seed, gain in enumerate((1, 1, 0.4)):
        pixels = 100 + gain * (synapses(seed, size=160, shift=(3, 0)).image.data - 100.0)
        for plane, stain in zip(pixels.astype(np.uint16), ("post", "pre"), strict=True):
            tifffile.imwrite(folder / f"field{seed}_{stain}.tif", plane)
    for path in sorted(folder.iterdir()):
        opened(viewer, path)
    dock.model.update(correct_shift=True, draws=19)
    settle(dock)
    alone = dock.model.result.summary()
    recipe = nm.Recipe(nm.SegmentSettings(), dock.settings, pair=("post", "pre"))
    row = nm.run_batch(folder, tmp_path / "out", recipe, workers=1).summary.iloc[-1]
    assert alone["first_level"] != pytest.approx(row.first_level, rel=0.05)
    monkeypatch.setattr(calibrate, "ask_for_folder", lambda *_: folder)
    names = ["pairs", "count_post", "count_pre", "first_level", "second_level"]
    for entry, words in (("A folder…", "the folder in"), ("The open images", "3 open images")):
        dock.findChild(QComboBox, "calibrate_on").setCurrentText(entry)
        summary = dock.tabs.open("Summary").text
        settle(dock)
        shown = dock.model.result.summary()
        assert [shown[name] for name in names] == pytest.approx(list(row[names]), rel=1e-4)
        assert f"For post, calibrated on {words}: order" in summary.text()


def test_layers_from_no_file_are_calibrated_together(viewer, dock, settle):
    fields = [gain * synapses(seed, size=128).image.data for seed, gain in enumerate((3, 1))]
    for number, field in enumerate(fields):
        for plane, stain in zip(field, "01", strict=True):
            viewer.add_image(plane, name=f"field {number} - {stain}")
    dock.findChild(QComboBox, "calibrate_on").setCurrentText("The open images")
    settle(dock)
    for at, side in enumerate(dock.model.result.sides.values()):
        assert side.result.settings.level == nm.calibrate([each[at] for each in fields]).level


def test_open_images_that_were_acquired_otherwise_have_no_say(viewer, dock, settle):
    field = synapses(size=128).image.data
    fields = {"deep": 9 * field.astype(np.uint16), "flat": (field // 8).astype(np.uint8)}
    for name, pixels in fields.items():
        for plane, stain in zip(pixels, "01", strict=True):
            viewer.add_image(plane, name=f"{name} - {stain}")
    dock.findChild(QComboBox, "calibrate_on").setCurrentText("The open images")
    for name in ("flat", "deep"):
        for side, stain in (("first", 0), ("second", 1)):
            dock.model.choose(side, viewer.layers[f"{name} - {stain}"])
        settle(dock)
        assert dock.model.result.first.result.settings.level == nm.calibrate(fields[name][0]).level


def test_cells_from_a_layer(viewer, dock, settle):
    channels = add_images(viewer)
    settle(dock)
    nuclei = sum(np.hypot(*np.ogrid[-128:128, -x : 256 - x]) < 50 for x in (64, 192))
    stain = np.random.default_rng(0).poisson(100 + 200 * nuclei)
    dock.cells.choose(viewer.add_image(stain, metadata={"channel": "DAPI"}, **MICRONS))
    tab = dock.tabs.open("Table")
    settle(dock)
    image = nm.Image(
        np.array([*(layer.data for layer in channels), stain]),
        "CYX",
        channel_names=(*SAMPLE.image.channel_names, "DAPI"),
    )
    expected = nm.colocalize(image, image, cells_from="DAPI").by_cell
    assert len(expected) == 2
    assert dock.model.result.by_cell.pairs.equals(expected.pairs)
    assert dock.all_settings["second"].cells_from == "DAPI"
    tab.choice.choose("cells")
    settle(dock)
    tab.table.selectRow(1)
    assert len(dock.model.layers.get("chosen").data) == expected.first_count[1]


def test_bleed_through_is_said_and_a_control_removes_it(
    viewer, dock, settle, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    for name, own in (("control", 0), ("both", 3000)):
        bright, dim = ndi.gaussian_filter(1.0 * (rng.random((2, 200, 200)) < 1e-3), (0, 1.5, 1.5))
        pixels = rng.poisson(100 + np.array([30_000 * bright, 1500 * bright + own * dim]))
        path = tmp_path / f"{name}.tif"
        tifffile.imwrite(path, pixels.astype(np.uint16), imagej=True, metadata={"axes": "CYX"})
    opened(viewer, path)
    settle(dock)
    assert "bleed-through" in dock.model.result.warnings[0]
    monkeypatch.setattr(exports, "ask_to_open", lambda *_: tmp_path / "control.tif")
    choose_entry(dock, "settings", "Measure bleed-through on a control…")
    settle(dock)
    assert dock.form.settings.bleed_percents == pytest.approx((0, 5), abs=0.2)
    assert dock.model.result.fraction < 0.25
    dock.model.swap()
    settle(dock)
    assert dock.model.result.second.fraction < 0.25
    assert [dock.all_settings[role].channel for role in ("first", "second")] == ["1", "0"]


def test_a_channels_controls_show_its_settings_once_unfolded(viewer, dock, settle):
    add_images(viewer)
    dock.model.analyse("first", nm.SegmentSettings(min_size=7))
    settle(dock)
    dock.first.details.expand()
    form = dock.first.forms[nm.SegmentSettings]
    assert form.settings.min_size == 7
    assert form.findChild(QWidget, "order").value() == dock.model.result.first.result.settings.order
    form.findChild(QWidget, "order").setValue(6)
    settle(dock)
    used = dock.model.result.first.result.settings
    assert (used.order, used.min_size) == (6, 7)
    dock.first.analysis.choose(nm.DetectSettings)
    settle(dock)
    assert isinstance(dock.model.result.first.result.settings, nm.DetectSettings)
    assert form.isHidden()
