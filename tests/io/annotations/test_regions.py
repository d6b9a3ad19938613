import json
import pickle
import zipfile

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi

import napari_moran as nm
from napari_moran.io.annotations.read import read_region

PLANE = nm.Image(np.zeros((40, 60), np.uint8))
STACK = nm.Image(np.zeros((8, 40, 60), np.uint8), "ZYX")


def saved(folder, *squares):
    """Save squares, each a name, left edge, side and perhaps a slice from 1, as a ROI set."""
    with zipfile.ZipFile(path := folder / "RoiSet.zip", "w") as archive:
        for number, (name, left, side, *place) in enumerate(squares):
            sides = {"left": left, "top": 5, "right": left + side, "bottom": 5 + side}
            place = place[0] if place and isinstance(place[0], dict) else {"position": sum(place)}
            roi = ImagejRoi(roitype=ROI_TYPE.RECT, name=name, **sides, **place)
            archive.writestr(f"{number}.roi", roi.tobytes())
    return path


def areas(regions):
    """Return each region's pixels on each plane, by name."""
    return {regions.names[n]: regions.mask(n).sum(axis=(-2, -1)).tolist() for n in regions.numbers}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 30)), min_size=1, max_size=5))
def test_overlapping_outlines_stay_whole(tmp_path_factory, squares):
    named = [(f"R{n}", *square) for n, square in enumerate(squares)]
    path = saved(tmp_path_factory.mktemp("rois"), *named)
    marks = pickle.loads(pickle.dumps(nm.read_annotation(path, PLANE)))
    for regions in (read_region(path, PLANE), marks.as_regions()):
        assert areas(regions) == {name: side**2 for name, _, side in named}


@pytest.mark.parametrize("image", [STACK, PLANE])
def test_the_slice_in_view_means_nothing(tmp_path, image):
    squares = [("0002-0015-0010", 0, 20, 2), ("0003-0008-0005", 2, 6, 3), ("0004-1-2", 18, 10, 4)]
    regions = read_region(saved(tmp_path, *squares, ("Soma", 40, 9), ("Axon", 50, 3, 30)), image)
    assert list(areas(regions).values()) == [400, 36, 100, 81, 9]


@pytest.mark.parametrize(
    "names", [["Soma"] * 3, ["Soma-z2", "Soma-z3", "Soma-z6"], ["1", "2", "3"]]
)
def test_a_region_outlined_slice_by_slice_is_a_volume(tmp_path, names):
    slices = zip(names, (4, 0, 2), (4, 12, 8), (2, 3, 6), strict=True)
    path = saved(tmp_path, *slices, ("Glia", 30, 5, 3))
    assert areas(read_region(path, STACK)) == {
        names[0].partition("-")[0]: [0, 16, 144, 144, 64, 64, 0, 0],
        "Glia": [25] * 8,
    }
    assert list(areas(read_region(path, PLANE)).values()) == [144, 25]


def test_a_volume_holds_for_every_frame_unless_it_is_outlined_in_each(tmp_path):
    movie = nm.Image(np.zeros((2, 3, 40, 60), np.uint8), "TZYX")
    squares = [("A", 0, 4 + t, {"z_position": z, "t_position": t}) for t in (1, 2) for z in (1, 2)]
    assert areas(read_region(saved(tmp_path, *squares[:2]), movie)) == {"A": [25, 25, 0]}
    assert areas(read_region(saved(tmp_path, *squares), movie)) == {"A": [[25, 25, 0], [36, 36, 0]]}


def test_nested_regions_each_count_what_lies_inside(tmp_path):
    labels = np.zeros((40, 60), np.int32)
    labels[10, [3, 12, 14, 50]] = 1, 2, 3, 4
    marks = nm.read_annotation(saved(tmp_path, ("Cell", 0, 30), ("Nucleus", 10, 10)), PLANE)
    rows = nm.measure(labels, PLANE, region=marks).by_region
    assert rows["count"].tolist()[-2:] == [3, 2]


def test_outlines_of_another_image_are_refused(tmp_path):
    with pytest.raises(nm.InputError, match="outside the image"):
        read_region(saved(tmp_path, ("A", 100, 5)), PLANE)


def feature(low, high, kind, **properties):
    ring = [[low, low], [high, low], [high, high], [low, high], [low, low]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"geometry": geometry, "properties": {"objectType": kind, **properties}}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", ["detection", "cell", "annotation"])
def test_a_qupath_parent_is_a_region_and_no_object(tmp_path, kind, nested):
    children = [feature(10, 14, kind), feature(30, 34, kind)]
    parent = feature(2, 38, "annotation", classification={"name": "Tumor"})
    parent["properties"]["childObjects"] = children * nested
    (path := tmp_path / "a.geojson").write_text(json.dumps([parent, *children * (not nested)]))
    marks = nm.read_annotation(path, PLANE)
    assert (np.count_nonzero(marks.labels), len(marks.points), marks.warnings) == (32, 2, ())
    assert areas(marks.as_regions())["Tumor"] == 36**2
    if kind != "annotation":
        assert list(areas(read_region(path, PLANE))) == ["Tumor"]
        assert list(areas(read_region(path, PLANE, cells=True)).values()) == [16, 16]


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_labels_from_other_programs_keep_their_numbers(tmp_path, dtype):
    labels = np.zeros((40, 60), dtype)
    labels[:20, :30], labels[:20, 30:], labels[30:] = 3, 900, 7
    tifffile.imwrite(tmp_path / "a_cp_masks.tif", labels)
    regions = read_region(tmp_path / "a_cp_masks.tif", STACK, cells=True)
    np.testing.assert_array_equal(regions.labels, labels)


def test_cellposes_own_file_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a_seg.npy", {"masks": np.ones((40, 60))})
    with pytest.raises(nm.InputError, match="Save masks as PNG"):
        read_region(tmp_path / "a_seg.npy", PLANE, cells=True)
