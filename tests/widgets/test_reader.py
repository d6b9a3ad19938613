import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from napari.layers import Image, Labels, Points

import napari_moran as nm
from napari_moran.io.annotations.read import MARK_SUFFIXES
from napari_moran.io.annotations.write import write_roi_set
from napari_moran.io.images.formats import IMAGE_SUFFIXES
from napari_moran.widgets.dropping import get_reader
from napari_moran.widgets.model.images import image_of
from napari_moran.widgets.reader import file_layers, image_layers

PIXELS = np.random.default_rng(0).integers(0, 999, (3, 2, 40, 60), np.uint16)


def drop(viewer, path):
    return viewer.open(path, plugin="napari-moran")


@pytest.fixture
def stack(tmp_path):
    details = {"axes": "ZCYX", "unit": "um", "spacing": 0.5, "Labels": ["GFP", "Red"] * 3}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(5, 5), metadata=details)
    return tmp_path / "a.tif"


def test_the_manifest_lists_every_format():
    manifest = yaml.safe_load((Path(__file__).parents[2] / "napari.yaml").read_text("utf-8"))
    patterns = manifest["contributions"]["readers"][0]["filename_patterns"]
    assert {f"*{suffix}" for suffix in IMAGE_SUFFIXES + MARK_SUFFIXES} <= set(patterns)


def test_a_layer_for_each_channel_with_its_size(viewer, stack):
    layers = drop(viewer, stack)
    assert [layer.name for layer in layers] == ["a - GFP", "a - Red"]
    assert layers[1].axis_labels == ("Z", "Y", "X")
    assert layers[1].scale.tolist() == [0.5, 0.2, 0.2]
    image = image_of(layers[1])
    np.testing.assert_array_equal(image.data, PIXELS[:, 1])
    assert image.spacing_um == pytest.approx({"Z": 0.5, "Y": 0.2, "X": 0.2})
    assert image.spacing_source == "ImageJ calibration"


def test_rgb_stays_rgb_with_its_samples_last():
    ((data, details, _),) = image_layers(nm.Image(PIXELS[:, 0], "SYX"))
    assert (details["rgb"], details["metadata"]["axes"]) == (True, "YXS")
    np.testing.assert_array_equal(data[..., 2], PIXELS[2, 0])


def test_scenes_and_pyramids(viewer, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for scene, name in enumerate("AB"):
            tiff.write(PIXELS[scene, 0], metadata={"Name": name}, subifds=1)
            tiff.write(PIXELS[scene, 0, ::2, ::2], subfiletype=1)
    first, second = drop(viewer, tmp_path / "a.ome.tif")
    assert (first.name, first.visible, second.name, second.visible) == (
        "a - A",
        True,
        "a - B",
        False,
    )
    assert second.multiscale
    np.testing.assert_array_equal(image_of(second).data, PIXELS[1, 0])


def test_a_huge_plane_gets_a_pyramid(tmp_path):
    pixels = tifffile.memmap(tmp_path / "a.tif", shape=(9000, 9000), dtype=np.uint8)
    pixels[8992, 4800] = 7
    pixels.flush()
    ((levels, _, _),) = file_layers(tmp_path / "a.tif")
    assert [level.shape[0] for level in levels] == [9000, 2250, 563]
    tracemalloc.start()
    coarsest = levels[-1].compute(scheduler="synchronous")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.argwhere(coarsest).tolist() == [[562, 300]]
    assert peak < pixels.nbytes / 5


def test_dropped_marks_lie_on_their_pixels(viewer, stack, tmp_path):
    image = drop(viewer, stack)[0]
    (tmp_path / "Results.csv").write_text(" ,Area,X,Y,Slice,Rater\n1,0,2.0,1.0,3,Bo")
    (tmp_path / "counter.csv").write_text("Type,Slice,X,Y\n1,6,10,5")
    labels = np.zeros((3, 40, 60), np.int32)
    labels[2, 4:7, 9:12] = 1
    write_roi_set(tmp_path / "RoiSet.zip", labels, "ZYX", 2)
    tifffile.imwrite(
        tmp_path / "drawn.tif", labels.astype(np.uint8) * 255, photometric="minisblack"
    )
    world = image.data_to_world((2, 5, 10))
    for name in ("counter.csv", "Results.csv"):
        (points,) = drop(viewer, tmp_path / name)
        assert isinstance(points, Points)
        np.testing.assert_allclose(points.data_to_world(points.data[0]), world)
        assert points.units == image.units
    assert points.features["observer"].tolist() == ["Bo"]
    assert points.metadata["reading"].startswith("Fiji Results")
    for name in ("RoiSet.zip", "drawn.tif"):
        (outlines,) = drop(viewer, tmp_path / name)
        assert isinstance(outlines, Labels)
        np.testing.assert_array_equal(outlines.data, labels)
        np.testing.assert_allclose(outlines.data_to_world((2, 5, 10)), world)


def test_dropped_outlines_keep_their_regions_apart_from_the_layer(viewer, stack, tmp_path):
    drop(viewer, stack)
    labels = np.zeros((3, 40, 60), np.int32)
    labels[2, 4:7, 9:12] = 1
    write_roi_set(tmp_path / "RoiSet.zip", labels, "ZYX", 2)
    (layer,) = drop(viewer, tmp_path / "RoiSet.zip")
    layer.data[:] = 0
    marks = layer.metadata["annotation"]
    np.testing.assert_array_equal(marks.labels, labels)
    np.testing.assert_array_equal(marks.as_regions().labels, labels[2])


def test_drops_into_an_empty_viewer(viewer, tmp_path):
    (tmp_path / "none.csv").write_text("index,axis-0,axis-1\n")
    assert len(drop(viewer, tmp_path / "none.csv")[0].data) == 0
    tifffile.imwrite(tmp_path / "a.mask.tif", PIXELS[0, 0] > 900)
    assert isinstance(drop(viewer, tmp_path / "a.mask.tif")[0], Labels)
    tifffile.imwrite(tmp_path / "cell_mask.tif", PIXELS[0, 0])
    assert isinstance(drop(viewer, tmp_path / "cell_mask.tif")[0], Image)


def test_what_cannot_be_opened_is_left_to_other_readers(tmp_path):
    assert get_reader(str(tmp_path)) is None
    for name in ("settings.json", "frame_001.npy", "frame_1", "protocol.xml", "photos.zip"):
        (tmp_path / name).write_text('{"order": 2}')
        assert get_reader(str(tmp_path / name)) is None


def test_a_folder_opens_its_images(stack):
    tifffile.imwrite(stack.with_name("b.tif"), PIXELS[0, 0])
    layers = [details for _, details, _ in get_reader(str(stack.parent))(None)]
    shown = {details["name"]: details["visible"] for details in layers}
    assert shown == {"a - GFP": True, "a - Red": True, "b": False}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("shape", [(200, 200), (200, 200, 3)])
def test_a_dim_8_bit_image_opens_visible(tmp_path, lazy, shape):
    pixels = np.random.default_rng(0).poisson(3, shape).astype(np.uint8)
    pixels[50:70, 50:70] = 30
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    ((_, details, _),) = image_layers(nm.read_image(tmp_path / "a.tif", lazy=lazy))
    assert details["contrast_limits"] == (0, 30)


def test_a_speck_does_not_leave_the_image_black_nor_a_lone_spot_turn_up_the_noise():
    noise = np.random.default_rng(0).normal(100, 5, (200, 200))
    noise[3, 3] = 60_000
    cell = noise.copy()
    cell[50:90, 50:90] += 400
    assert image_layers(nm.Image(cell))[0][1]["contrast_limits"][1] == pytest.approx(510, abs=10)
    assert "contrast_limits" not in image_layers(nm.Image(noise))[0][1]
