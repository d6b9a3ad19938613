import numpy as np
import tifffile
from qtpy.QtWidgets import QFileDialog, QLabel, QPushButton

import napari_moran as nm
from napari_moran.samples.foci import foci
from napari_moran.samples.puncta import puncta
from napari_moran.widgets.reader import file_layers

IMAGES = [
    (puncta(seed, size=128).image.data * gain).astype(np.uint16)
    for seed, gain in enumerate((1, 2, 4))
]


def test_the_open_images_share_one_calibration(viewer, open_dock, settle):
    layers = [viewer.add_image(pixels) for pixels in IMAGES]
    viewer.add_image(IMAGES[0].astype(np.float32) / 1000, name="acquired otherwise")
    dock = open_dock("Moran Segmentation")
    dock.picker.images.choose(layers[0])
    settle(dock)
    alone = dock.model.result.settings.level
    dock.calibration.on.choose("open")
    expected = nm.calibrate(IMAGES)
    for layer in layers:
        dock.picker.images.choose(layer)
        settle(dock)
        assert dock.model.result.settings == expected
    assert expected.level != alone
    assert dock.settings.level is None
    assert f"least contrast {expected.level:.3g}" in dock.findChild(QLabel, "calibration").text()

    viewer.layers.remove(layers[1])
    settle(dock)
    assert dock.model.result.settings == nm.calibrate(IMAGES[::2])


def test_a_folder_s_calibration_previews_its_batch(
    viewer, open_dock, settle, tmp_path, monkeypatch, in_process
):
    (folder := tmp_path / "images").mkdir()
    for name, pixels in zip("abc", IMAGES, strict=True):
        tifffile.imwrite(folder / f"{name}.tif", pixels)
    ((data, options, _),) = file_layers(folder / "a.tif")
    viewer.add_image(data, **options)
    dock = open_dock("Moran Segmentation")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    dock.calibration.on.setCurrentText("A folder…")
    dock.model.update(sensitivity=0.3)
    settle(dock)
    nm.run_batch(folder, tmp_path / "out", dock.settings)
    (stored,) = (tmp_path / "out").rglob("a*.labels.tif")
    assert np.array_equal(dock.model.result.labels, tifffile.imread(stored))
    assert not np.array_equal(dock.model.result.labels, nm.segment(data, sensitivity=0.3).labels)
    assert len(dock.model.calibration.images(dock.model.source, dock.settings)) == 3

    other = open_dock("TIRF Cluster Detection")
    assert other.calibration.on.currentText() == "Folder images"


def test_cells_that_the_user_gave_count_whatever_the_other_images_show(viewer, open_dock, settle):
    for pixels in IMAGES:
        viewer.add_image(pixels)
    dock = open_dock("TIRF Cluster Detection")
    dock.calibration.on.choose("open")
    settle(dock)
    assert dock.model.result.settings.outline_cells is False
    dock.cells.choice.choose(viewer.add_shapes([[[0, 0], [127, 60]]]))
    settle(dock)
    assert 0 < dock.model.result.table["x"].max() < 61


def test_a_movie_s_preview_is_a_frame_of_its_run(viewer, open_dock, settle):
    viewer.add_image(np.stack(IMAGES), axis_labels="TYX")
    dock = open_dock("Moran Segmentation")
    whole = nm.segment(nm.Image(np.stack(IMAGES), "TYX"))
    for frame in (0, 2):
        viewer.dims.set_current_step(0, frame)
        settle(dock)
        assert np.array_equal(dock.model.result.labels > 0, whole.labels[frame] > 0)


def test_both_sizes_of_object_are_a_click_away(viewer, open_dock, settle):
    sample = foci(size=384)
    viewer.add_image(sample.image.data[1])
    dock = open_dock("Moran Segmentation")
    settle(dock)
    for name, truth in (("size_0", sample.truth[1]), ("size_1", sample.truth[0])):
        button = dock.findChild(QPushButton, name)
        assert button.isVisible()
        button.click()
        settle(dock)
        area = np.median(np.bincount(truth.ravel())[1:])
        assert area / 3 < dock.model.result.table["area_px"].median() < 3 * area
