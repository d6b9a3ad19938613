import contextlib
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiread
from skimage.measure import points_in_poly

import napari_moran as nm
from napari_moran.io.annotations.outlines import fill
from napari_moran.io.annotations.read import read_region
from napari_moran.io.annotations.write import write_roi_set

CANVAS = np.zeros((40, 60), np.uint8)
Y, X = np.indices(CANVAS.shape)


def box(kind, left, top, width, height, **details):
    return ImagejRoi(
        roitype=kind, left=left, top=top, right=left + width, bottom=top + height, **details
    )


def saved(folder, *rois):
    with zipfile.ZipFile(path := folder / "RoiSet.zip", "w") as archive:
        archive.writestr("__MACOSX/._0.roi", b"junk")
        for number, roi in enumerate(rois):
            archive.writestr(f"{number}.roi", roi.tobytes())
    return path


@given(st.integers(0, 10**6), st.integers(3, 12))
def test_fill_takes_the_centres_inside(seed, corners):
    ring = np.random.default_rng(seed).uniform(-10, 70, (corners, 2))
    window, mask = fill([ring], CANVAS.shape)
    filled = np.zeros(CANVAS.shape, bool)
    filled[window] = mask
    np.testing.assert_array_equal(filled.ravel(), points_in_poly(np.c_[Y.ravel(), X.ravel()], ring))


@given(st.integers(-3, 20), st.integers(8, 39), st.integers(1, 30))
def test_an_oval_is_imagejs_and_is_cut_at_the_edge(tmp_path_factory, left, width, height):
    path = tmp_path_factory.getbasetemp() / "oval.roi"
    path.write_bytes(box(ROI_TYPE.OVAL, left, 2, width, height).tobytes())
    inside = ((X + 0.5 - left) / width - 0.5) ** 2 + ((Y + 0.5 - 2) / height - 0.5) ** 2 <= 0.25
    np.testing.assert_array_equal(nm.read_annotation(path, CANVAS).labels > 0, inside)


def test_curves_enclose_the_area_that_geometry_gives(tmp_path):
    def area(roi):
        return np.count_nonzero(nm.read_annotation(saved(tmp_path, roi)).labels)

    rounded = box(ROI_TYPE.RECT, 0, 0, 100, 80, rounded_rect_arc_size=60)
    assert area(rounded) == pytest.approx(8000 - (4 - np.pi) * 30**2, abs=10)
    parabola = np.float32([0, 0, 0, 2, 50, 120, 100, 0, 4])
    composite = box(ROI_TYPE.RECT, 0, 0, 100, 60, multi_coordinates=parabola, shape_roi_size=9)
    assert area(composite) == pytest.approx(2 / 3 * 100 * 60, abs=15)
    angles = np.arange(6) * np.pi / 3
    spline = ImagejRoi.frompoints(60 + 50 * np.c_[np.cos(angles), np.sin(angles)])
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    assert area(spline) == pytest.approx(np.pi * 50**2, rel=0.01)


def test_a_mixed_set(tmp_path):
    points = ImagejRoi.frompoints([[50, 30], [55, 35]])
    points.roitype = ROI_TYPE.POINT
    path = saved(
        tmp_path,
        box(ROI_TYPE.RECT, 4, 4, 2, 2, name="nucleus"),
        box(ROI_TYPE.RECT, 2, 2, 10, 10, name="cell"),
        box(ROI_TYPE.LINE, 0, 0, 5, 5),
        box(ROI_TYPE.RECT, 20, 20, 9, 9, subtype=ROI_SUBTYPE.TEXT, text="a", version=227),
        points,
    )
    marks = nm.read_annotation(path, CANVAS)
    assert np.bincount(marks.labels.ravel())[1:].tolist() == [4, 96, 1, 1]
    assert (marks.names[:2], marks.unused) == (("nucleus", "cell"), 2)
    assert any("overlap" in warning for warning in marks.warnings)
    assert nm.read_annotation(path, use="points").points.tolist() == [[30, 50], [35, 55]]
    assert np.count_nonzero(read_region(path, CANVAS).labels) == 100


@pytest.mark.parametrize(
    "place",
    [{"position": 6}, {"c_position": 2, "z_position": 3}, {"name": "0006-0004-0004"}],
)
def test_slice_positions(tmp_path, place):
    volume = nm.Image(np.zeros((4, 2, 40, 60)), "ZCYX")
    path = saved(tmp_path, box(ROI_TYPE.RECT, 3, 3, 3, 3, **place))
    marks = nm.read_annotation(path, volume)
    assert (marks.points.tolist(), marks.labels.shape) == ([[2, 4, 4]], (4, 40, 60))
    assert read_region(path, volume).labels.shape == (40, 60)


def test_a_roi_set_is_a_region(tmp_path):
    image = np.random.default_rng(0).normal(100, 1, CANVAS.shape)
    image[10:16, 10:16] = image[10:16, 45:51] = 200
    region = nm.read_annotation(saved(tmp_path, box(ROI_TYPE.RECT, 0, 0, 30, 40)), image)
    found = nm.segment(image, method="published", order=1, region=region)
    assert found.labels[12, 12]
    assert not found.labels[:, 30:].any()


@settings(max_examples=60)
@given(
    st.sampled_from(["YX", "TYX", "ZYX", "TZYX"]),
    st.integers(1, 2),
    arrays(np.int32, (2, 3, 6, 7), elements=st.sampled_from([0, 1, 1, 70_000])),
)
def test_a_written_set_reads_back_to_the_same_pixels(tmp_path_factory, axes, channels, labels):
    labels = labels[(0,) * (4 - len(axes))]
    path = tmp_path_factory.getbasetemp() / "RoiSet.zip"
    write_roi_set(path, labels, axes, channels, channels - 1)
    marks = nm.read_annotation(path, nm.Image(np.zeros((channels, *labels.shape)), "C" + axes))
    numbers = np.array([0, *(int(name.split("-")[0]) for name in marks.names)])
    read = 0 if marks.labels is None else np.searchsorted(np.union1d(marks.labels, 0), marks.labels)
    np.testing.assert_array_equal(numbers[read], labels)
    frames = labels if "T" in axes else [labels]
    assert len(marks.points) == sum(np.count_nonzero(np.unique(frame)) for frame in frames)


def test_a_ring_is_written_as_a_composite_and_always_alike(tmp_path):
    labels = np.zeros((8, 40_000), np.int32)
    labels[1:6, 1:6], labels[3, 3], labels[2:4, 39_000] = 1, 2, 3
    write_roi_set(tmp_path / "a.zip", labels)
    ring, dot, _ = roiread(tmp_path / "a.zip")
    assert len(ring.coordinates(multi=True)) == 2
    assert sorted(dot.coordinates().tolist()) == [[3, 3], [3, 4], [4, 3], [4, 4]]
    np.testing.assert_array_equal(nm.read_annotation(tmp_path / "a.zip", labels).labels, labels)
    write_roi_set(tmp_path / "b.zip", labels)
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high], [low, low]]


def read_json(folder, document, image=None, **options):
    (folder / "a.geojson").write_text(json.dumps(document))
    return nm.read_annotation(folder / "a.geojson", image, **options)


def test_geojson(tmp_path):
    holed = {
        "type": "MultiPolygon",
        "coordinates": [[square(0, 10), square(2, 4)], [square(20, 22)]],
    }
    assert np.bincount(read_json(tmp_path, holed, CANVAS).labels.ravel())[1:].tolist() == [100]
    dots = {"type": "MultiPoint", "coordinates": [[30.5, 7.5]], "plane": {"c": -1, "z": 2, "t": 0}}
    features = [
        {"geometry": shape, "properties": {"classification": {"name": name}}}
        for shape, name in ((holed, "Tumor"), (dots, "Spot"))
    ]
    for document in (features, {"type": "FeatureCollection", "features": features}):
        assert read_json(tmp_path, document).names == ("Tumor", "Spot")
        assert read_json(tmp_path, document, only="spot").points.tolist() == [[2, 7, 30]]


def test_a_slide_sized_outline_is_not_painted(tmp_path):
    marks = read_json(tmp_path, {"type": "Polygon", "coordinates": [square(0, 90_000)]})
    assert (marks.labels, marks.points.tolist()) == (None, [[44_999.5, 44_999.5]])
    assert "only their centres" in marks.warnings[0]


def test_napari_shapes(tmp_path):
    corners = [(9.5, 9.5), (9.5, 49.5), (29.5, 49.5), (29.5, 9.5)]
    rows = [f"0,ellipse,{n},{y},{x}" for n, (y, x) in enumerate(corners)]
    rows += ["1,line,0,1,1", "1,line,1,5,5"]
    (tmp_path / "s.csv").write_text(
        "\n".join(["index,shape-type,vertex-index,axis-0,axis-1", *rows])
    )
    marks = nm.read_annotation(tmp_path / "s.csv", CANVAS)
    np.testing.assert_array_equal(
        marks.labels, ((Y - 19.5) / 10) ** 2 + ((X - 29.5) / 20) ** 2 <= 1
    )
    assert marks.unused == 1


NUMBERS = st.integers(-5, 70) | st.floats() | st.none() | st.just("a")
NESTED = st.recursive(NUMBERS, lambda inner: st.lists(inner, max_size=3), max_leaves=8)
RINGS = st.lists(st.lists(st.lists(NUMBERS, min_size=2, max_size=2), max_size=4), max_size=2)


@settings(max_examples=100)
@given(
    st.sampled_from(["Point", "Polygon", "MultiPolygon"]), NESTED | RINGS, NUMBERS, st.booleans()
)
def test_any_geojson_gives_marks_or_a_sentence(tmp_path_factory, kind, coordinates, z, on_image):
    geometry = {"type": kind, "coordinates": coordinates, "plane": {"z": z}}
    with contextlib.suppress(nm.InputError):
        marks = read_json(tmp_path_factory.getbasetemp(), geometry, CANVAS if on_image else None)
        assert np.isfinite(marks.points).all()


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(4, 150), st.integers(0, 255)), max_size=4), st.integers(0, 99)
)
def test_a_corrupt_roi_gives_marks_or_a_sentence(tmp_path_factory, changes, lost):
    content = bytearray(ImagejRoi.frompoints([[1.5, 1], [30, 2], [9, 30]], name="a").tobytes())
    for place, value in changes:
        content[place] = value
    (path := tmp_path_factory.getbasetemp() / "a.roi").write_bytes(content[: len(content) - lost])
    with contextlib.suppress(nm.InputError):
        assert np.isfinite(nm.read_annotation(path, CANVAS).points).all()
