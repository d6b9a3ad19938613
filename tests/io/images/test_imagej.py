"""ImageJ's calibration. The expected values are those that ImageJ 1.53t gives."""

import numpy as np
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.images.write import write_labels

PIXELS = np.zeros((160, 200), np.uint16)


def read(folder, entries, per_unit=1, tag_unit="NONE", pixels=PIXELS):
    text = "\n".join(["ImageJ=1.53t", *entries.split(), ""])
    options = {"resolution": (per_unit, per_unit), "resolutionunit": tag_unit, "metadata": None}
    tifffile.imwrite(folder / "a.tif", pixels, description=text, photometric=1, **options)
    return nm.read_image(folder / "a.tif")


@pytest.mark.parametrize(
    ("entries", "per_unit", "tag_unit", "size"),
    [
        ("unit=um", 50_000, "CENTIMETER", 0.2),
        ("unit=micron", 5, "INCH", 0.2),
        ("unit=cm", 50_000, "CENTIMETER", 0.2),
        ("unit=\\u00C5", 1 / 2000, "NONE", 0.2),
        ("unit=pixel", 50_000, "CENTIMETER", None),
        ("unit=inch", 180, "INCH", None),
        ("unit=cm", 1200 / 2.54, "CENTIMETER", None),
        ("unit=micron", 350 / 25_400, "NONE", None),
        ("unit=micron", 1 / 20, "NONE", 20),
    ],
)
def test_units(tmp_path, entries, per_unit, tag_unit, size):
    assert read(tmp_path, entries, per_unit, tag_unit).spacing_um.get("X") == pytest.approx(size)


@pytest.mark.parametrize(
    ("entries", "x", "y"),
    [
        ("xorigin=-15.0 yorigin=-10.0", 15.5, 10.5),
        ("inverty=true", 12.5, 23.3),
        ("inverty=true yorigin=100.0", 12.5, 11.5),
    ],
)
def test_results_count_from_the_origin_and_trackmate_does_not(tmp_path, entries, x, y):
    image = read(tmp_path, f"unit=micron {entries}", 5)
    (tmp_path / "fiji.csv").write_text(f" ,Area,X,Y\n1,1,{x},{y}")
    (tmp_path / "spots.csv").write_text("POSITION_X,POSITION_Y,FRAME\n12.4,8.4,0")
    for name in ("fiji.csv", "spots.csv"):
        np.testing.assert_allclose(nm.read_annotation(tmp_path / name, image).points, [[42, 62]])


@pytest.mark.parametrize(("per_cm", "step"), [(2000, 0.0005), (50_000, 0.2)])
def test_fiji_measures_in_micrometres_only_below_one(tmp_path, per_cm, step):
    scale = read(tmp_path, "unit=cm", per_cm, "CENTIMETER").fiji_scale
    assert scale.steps["X"] == pytest.approx(step)


def test_a_missing_spacing_is_1_but_our_labels_keep_theirs_unknown(tmp_path):
    stack = np.ones((2, 8, 8), np.uint16)
    assert read(tmp_path, "images=2 slices=2 unit=micron", 5, pixels=stack).spacing_um["Z"] == 1
    write_labels(tmp_path / "labels.tif", stack, "ZYX", {"X": 0.2})
    assert nm.read_image(tmp_path / "labels.tif").spacing_um == {"Y": 0.2, "X": 0.2}


def test_signed_integers(tmp_path):
    image = read(
        tmp_path, "cf=0 c0=-32768.0 c1=1.0 vunit=Gray", pixels=np.uint16([[32_868, 32_760]])
    )
    np.testing.assert_array_equal(image.data, np.int16([[100, -8]]), strict=True)


@pytest.mark.parametrize(
    ("curve", "stored", "value"),
    [
        (0, 20, 15.5),
        (1, 20, 16015.5),
        (2, 20, 36015.5),
        (3, 20, 36175.5),
        (4, 2, 6.0828),
        (5, 20, 12.212716),
        (6, 20, 3.958586),
        (6, 0, -1500),
        (7, 20, 1.881024),
        (8, 2, 5.212419e-13),
        (9, 200, 5.052622),
        (10, 2, 40),
        (10, 20, 0),
        (11, 2, 40.369895),
        (12, 40, 0.7),
        (13, 2, 41.130105),
        (21, 51, 0.69897),
    ],
)
def test_calibrated_values(tmp_path, curve, stored, value):
    entries = f"cf={curve} c0=1.5 c1=0.7 c2=40 c3=2.5 c4=0.001 vunit=OD"
    image = read(tmp_path, entries, pixels=np.full((2, 2), stored, np.uint8))
    np.testing.assert_allclose(image.data, value, rtol=1e-5)


@pytest.mark.parametrize("axis", ["frames", "slices"])
def test_the_frame_interval_also_serves_frames_called_slices(tmp_path, axis):
    entries = f"images=2 {axis}=2 finterval=50 tunit=ms"
    image = read(tmp_path, entries, pixels=np.ones((2, 8, 8), np.uint16))
    assert (image.times_s, image.time_source) == ((0, 0.05), "ImageJ's frame interval")
    assert not read(tmp_path, f"images=2 {axis}=2 fps=7", pixels=np.ones((2, 8, 8), "u2")).times_s
