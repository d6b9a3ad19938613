import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.annotations.read import read_region

LABELS = np.zeros((32, 48), np.uint8)
LABELS[8:16, 8:16], LABELS[16:24, 24:40] = 1, 2
MASK = LABELS > 0


def read(folder, pixels, image=LABELS, written=None, **options):
    tifffile.imwrite(folder / "m.tif", pixels, **written or {})
    return nm.read_annotation(folder / "m.tif", image, **options)


@pytest.mark.parametrize(
    ("pixels", "written"),
    [
        (MASK, {}),
        (MASK.astype(np.float32), {}),
        (MASK * np.uint8(255), {"photometric": "miniswhite"}),
        (
            MASK * np.uint8(255),
            {"colormap": np.tile(np.arange(256, dtype="u2")[::-1] * 257, (3, 1))},
        ),
        (np.dstack([MASK * np.uint8(255)] * 3), {}),
        (np.uint8([[0, 0, 0], [0, 9, 200], [200, 0, 0]])[LABELS], {}),
        (np.uint8([[255, 255, 255], [200, 0, 0], [0, 9, 200]])[LABELS], {}),
        (LABELS, {}),
    ],
)
def test_masks_and_labels(tmp_path, pixels, written):
    marks = read(tmp_path, pixels, written=written)
    np.testing.assert_array_equal(marks.labels, LABELS)
    assert not marks.warnings


def test_a_jpeg_mask_is_cut_at_half_white(tmp_path):
    PIL.Image.fromarray(np.roll(MASK, 3, 1) * np.uint8(255)).save(tmp_path / "m.jpg")
    np.testing.assert_array_equal(
        nm.read_annotation(tmp_path / "m.jpg").labels, np.roll(LABELS, 3, 1)
    )


def test_black_objects_on_white_are_objects(tmp_path):
    white = ~MASK * np.uint8(255)
    marks = read(tmp_path, white)
    np.testing.assert_array_equal(marks.labels, LABELS)
    assert "invert=False" in marks.warnings[0]
    assert not read(tmp_path, white, invert=True).warnings
    np.testing.assert_array_equal(read(tmp_path, white, invert=False).labels, ~MASK)
    np.testing.assert_array_equal(read_region(tmp_path / "m.tif", LABELS).labels > 0, ~MASK)


def test_a_stack_takes_the_images_axes(tmp_path):
    stack = np.stack([LABELS] * 5)
    assert read(tmp_path, stack, nm.Image(stack, "TYX")).axes == "TYX"
    assert read(tmp_path, LABELS, nm.Image(stack, "TYX")).axes == "YX"


def test_one_channel_is_chosen(tmp_path):
    both, written = np.stack([0 * LABELS, LABELS]), {"imagej": True}
    with pytest.raises(nm.InputError, match="several channels"):
        read(tmp_path, both, written=written)
    np.testing.assert_array_equal(read(tmp_path, both, written=written, only="1").labels, LABELS)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (LABELS[1:], r"shape \(31, 48\) and the image \(32, 48\)"),
        (LABELS.T, "swapped"),
        (LABELS / 4, "fractions"),
        (np.random.default_rng(0).poisson(50, LABELS.shape), "like a picture"),
    ],
)
def test_bad_masks_name_the_cause(tmp_path, pixels, cause):
    with pytest.raises(nm.InputError, match=rf"m\.tif.*{cause}"):
        read(tmp_path, pixels)


@pytest.mark.parametrize("frames", [3, 4])
def test_planes_that_were_stored_as_colours_are_planes(tmp_path, frames):
    labels = np.zeros((frames, 12, 12), np.uint16)
    for at in range(frames):
        labels[at, 2 * at : 2 * at + 4, 3:7] = at + 1
    tifffile.imwrite(tmp_path / "a.tif", labels, photometric="rgb", planarconfig="separate")
    marks = nm.read_annotation(tmp_path / "a.tif", nm.Image(labels, "TYX"))
    assert np.array_equal(marks.labels, labels)
