import dask.array as da
import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QWidget
from skimage import data

import napari_moran as nm
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta
from napari_moran.widgets.model import request
from napari_moran.widgets.reader import file_layers


def control(dock, name):
    return dock.findChild(QWidget, name)


def small_stack():
    return nuclei(size=64, depth=16, count=5).image


def test_a_stack_is_previewed_a_plane_at_a_time(viewer, open_dock, settle, tmp_path, answer, pick):
    stack, read = small_stack(), set()

    def noted(block, block_id=None):
        read.add(block_id[0])
        return block

    lazy = da.from_array(stack.data, (1, -1, -1)).map_blocks(noted, meta=stack.data[:0])
    placed = {"scale": (1, 0.5, 0.5), "units": "µm", "translate": (3, 10, 20), "rotate": 30}
    layer = viewer.add_image(lazy, axis_labels=tuple("zyx"), contrast_limits=(0, 200), **placed)
    read.clear()
    viewer.dims.set_point(0, 3 + 9)
    dock = open_dock("Moran Segmentation")
    settle(dock)
    labels = dock.model.layers.get("labels")
    assert read == {9}
    assert dock.status.text.startswith("Preview of slice 9")
    assert np.array_equal(labels.data[0], nm.segment(stack.data[9]).labels)
    assert labels.data_to_world((0, 5, 7)) == pytest.approx(layer.data_to_world((9, 5, 7)))
    assert (labels.units, labels.axis_labels) == (layer.units, layer.axis_labels)

    viewer.dims.set_point(0, 3 + 6)
    settle(dock)
    assert np.array_equal(labels.data[0], nm.segment(stack.data[6]).labels)

    whole = nm.segment(stack)
    answer(tmp_path / "labels.tif")
    pick(dock, "export", "Labels")
    assert np.array_equal(tifffile.imread(tmp_path / "labels.tif"), whole.labels)
    control(dock, "run").click()
    settle(dock)
    viewer.dims.set_point(0, 3 + 8)
    settle(dock)
    assert np.array_equal(labels.data, whole.labels)
    assert labels.data_to_world((1, 5, 7)) == pytest.approx(layer.data_to_world((1, 5, 7)))
    assert dock.status.text.endswith("µm³")


def test_an_unknown_axis_is_asked_about_and_each_mode_repeats_on_the_file(
    viewer, open_dock, settle, tmp_path
):
    pixels = np.stack([small_stack().data[6:10]] * 2, axis=1)
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": "QCYX"}, photometric=1)
    for layer_data, options, _ in file_layers(tmp_path / "a.tif"):
        viewer.add_image(layer_data, **options)
    dock = open_dock("Moran Segmentation")
    settle(dock)
    assert dock.status.text.startswith("Preview")
    control(dock, "run").click()
    assert "does not say" in dock.status.text
    control(dock, "axes").choose("ZYX")
    settle(dock)
    for mode in ("plane", "each", "mean", "max", "3d"):
        control(dock, "stack").choose(mode)
        dock.model.run_all()
        settle(dock)
        layer = dock.model.layers.get("labels")
        settings = nm.SegmentSettings(**layer.metadata["settings"])
        expected = nm.segment(nm.read_image(tmp_path / "a.tif"), settings=settings)
        assert (settings.axes, settings.stack) == ("ZCYX", mode)
        assert expected.labels.any()
        assert np.array_equal(layer.data.squeeze(), expected.labels)


def test_a_region_is_taken_through_world_coordinates(dock, image, viewer, settle):
    control(dock, "draw").click()
    settle(dock)
    assert "region is empty" in dock.status.text
    assert viewer.layers.selection.active is dock.picker.regions.layer
    shapes = viewer.add_shapes(units="µm")
    control(dock, "region").choose(shapes)
    shapes.add_rectangles([[[0.95, 1.95], [11.95, 13.95]]])
    settle(dock)
    region = np.zeros((160, 160), np.uint8)
    region[10:120, 20:140] = 1
    assert np.array_equal(dock.model.result.labels, nm.segment(image, region=region).labels)

    coarse = viewer.add_labels(
        region[::2, ::2], scale=(0.2, 0.2), translate=(0.05, 0.05), units="µm"
    )
    control(dock, "region").choose(coarse)
    settle(dock)
    assert np.array_equal(dock.model.result.region, region)
    coarse.fill((30, 30), 4)
    settle(dock)
    assert set(dock.model.result.table["region"]) == {4}
    coarse.undo()
    settle(dock)
    assert set(dock.model.result.table["region"]) == {1}


def test_bright_field_proposes_the_stain_and_dark_objects(dock, viewer, settle):
    rgb = data.immunohistochemistry()[300:, 300:]
    viewer.add_image(rgb)
    settle(dock)
    expected = nm.segment(nm.Image(rgb, "YXS"), channel="dab", polarity="dark")
    assert np.array_equal(dock.model.layers.get("labels").data, expected.labels)
    assert "DAB" in dock.model.picked.questions[0]
    control(dock, "channel").choose("green")
    settle(dock)
    assert (dock.model.result.channel, dock.settings.polarity) == ("green", "dark")
    control(dock, "image").choose(viewer.layers[0])
    settle(dock)
    assert dock.settings == nm.SegmentSettings()


@pytest.mark.parametrize(("tint", "channel"), [((0.5, 1, 0.3), "haematoxylin"), ((1, 1, 1), "red")])
def test_a_purple_or_grey_slide_gives_its_nuclei(dock, viewer, settle, tint, channel):
    y, x = np.indices((160, 160)) % 40
    density = np.random.default_rng(0).normal(0.1, 0.01, y.shape) + (np.hypot(y - 20, x - 20) < 7)
    viewer.add_image((255 * np.exp(-density[..., None] * tint)).astype(np.uint8))
    settle(dock)
    assert (dock.settings.channel, dock.settings.polarity) == (channel, "dark")
    assert len(dock.model.result.table) == 16


def test_multiscale_is_analysed_at_full_resolution(viewer, open_dock, settle, monkeypatch):
    pixels = puncta(size=256).image.data
    layer = viewer.add_image([pixels, pixels[::2, ::2]], multiscale=True)
    dock = open_dock("Moran Segmentation")
    settle(dock)
    assert np.array_equal(dock.model.layers.get("labels").data, nm.segment(pixels).labels)

    monkeypatch.setattr(request, "LARGEST_LIVE_PLANE", 200**2)
    monkeypatch.setattr(request, "PREVIEW_SIDE", 128)
    viewer.scene.camera.center = (250, 96)
    dock.model.refresh()
    settle(dock)
    labels = dock.model.layers.get("labels")
    assert np.array_equal(labels.data, nm.segment(pixels[128:, 32:160]).labels)
    assert labels.data_to_world((0, 0)) == pytest.approx(layer.data_to_world((128, 32)))


def test_an_image_chosen_again_comes_into_view_with_what_was_said_of_it(dock, viewer, settle):
    first = dock.picker.layer
    control(dock, "pixel_size_um").setValue(0.25)
    movie = viewer.add_image(np.stack([puncta(t, size=96).image.data * (t + 1) for t in range(3)]))
    settle(dock)
    assert dock.settings.pixel_size_um is None
    assert viewer.scene.camera.center[-2:] == pytest.approx((47.5, 47.5))
    control(dock, "axes").choose("TYX")
    settle(dock)
    for layer, said in ((first, (0.25, None)), (movie, (None, "TYX"))):
        control(dock, "image").choose(layer)
        control(dock, "image").activated.emit(0)
        settle(dock)
        assert (dock.settings.pixel_size_um, dock.settings.axes) == said
        assert [each for each in viewer.layers if each in (first, movie)][-1] is layer

    dock.model.run_all()
    settle(dock)
    (level,) = set(dock.model.result.levels["level"])
    assert control(dock, "level").value() == pytest.approx(level)
    dock.fix_settings()
    assert dock.settings.level == pytest.approx(level)
