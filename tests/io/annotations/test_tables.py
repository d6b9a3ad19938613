import contextlib
from itertools import permutations

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_moran as nm

SPACING = {"Z": 0.5, "Y": 0.2, "X": 0.2}
MOVIE = nm.Image(np.zeros((3, 40, 60), np.uint8), "TYX", SPACING)
VOLUME = nm.Image(np.zeros((3, 2, 40, 60), np.uint8), "ZCYX", SPACING)
PLANE = nm.Image(np.zeros((40, 60), np.uint8), "YX", SPACING)
# Every table below marks these pixels: plane, y, x.
MARKED = [[0, 5, 10], [2, 30, 55]]

ON_A_MOVIE = {
    "Fiji Results": " ,Area,X,Y,Slice\n1,0,2.0,1.0,1\n2,0.36,11.1,6.1,3",
    "MOSAIC table": " ,Trajectory,Frame,x,y,z,NPscore\n1,1,0,10.5,5.5,0,1\n2,1,2,55.5,30.5,0,1",
    "ComDet table": " ,X_(px),Y_(px),Channel,Slice,Frame\n1,10,5,1,1,1\n2,55,30,1,1,3",
    "ThunderSTORM table": 'id,frame,"x [nm]","y [nm]"\n1,1,2100,1100\n2,3,11100,6100',
    "localisation table": "frame,xnano,ynano\n1,2100,1100\n3,11100,6100",
    "TrackMate table": (
        "LABEL,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,FRAME\nLabel,Quality,X,Y,Z,Frame\n"
        "Label,Quality,X,Y,Z,Frame\n,(quality),(micron),(micron),(micron),\n"
        "ID1,7,2.0,1.0,0,0\nID2,9,11.0,6.0,0,2"
    ),
    "plain table": "frame,y,x\n0,5,10\n2,30,55",
}
ON_A_VOLUME = {
    "Fiji Results": " ,Area,XM,YM,Ch,Slice\n1,0,10,5,2,1\n2,0,55,30,2,3",
    "Cell Counter table": " ,Type,Slice,X,Y,Value\n1,1,2,10,5,9\n2,1,6,55,30,9",
    "napari table": "index,axis-0,axis-1,axis-2\n0.0,0,5,10\n1.0,2,30,55",
    "scikit-image table": ",area,centroid-0,centroid-1,centroid-2\n0,9,0,5,10\n1,9,2,30,55",
    "TrackMate table": "POSITION_X,POSITION_Y,POSITION_Z,FRAME\n2.0,1.0,0,0\n11.0,6.0,1.0,0",
    "plain table": "X (µm),Y (µm),Z (µm)\n2.0,1.0,0\n11.0,6.0,1.0",
}
CASES = [(p, t, i) for i, ts in ((MOVIE, ON_A_MOVIE), (VOLUME, ON_A_VOLUME)) for p, t in ts.items()]
HABITS = [
    str,
    str.upper,
    str.lower,
    lambda text: text.replace(",", ";").replace(".", ","),
    lambda text: text.replace(",", "\t").replace("\n", "\r\n"),
    lambda text: "Spots of cell 3, by eye\n\n" + text.replace("\n", "\n,,\n") + "\n\n",
]


def read(folder, text, image=None, **options):
    (folder / "marks.csv").write_bytes(text.encode())
    return nm.read_annotation(folder / "marks.csv", image, **options)


@pytest.mark.parametrize(("program", "text", "image"), CASES, ids=[case[0] for case in CASES])
def test_each_program_marks_the_same_pixels_however_saved(tmp_path, program, text, image):
    for habit in HABITS:
        marks = read(tmp_path, habit(text), image)
        np.testing.assert_allclose(marks.points, MARKED, atol=1e-9)
        assert marks.reading.startswith(program)
        assert (marks.axes, marks.shape) == (image.axes.replace("C", ""), (3, 40, 60))
        assert (marks.unused, marks.warnings, marks.labels) == (0, (), None)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n10,5",
        ",label,area,x,y\n0,1,9,10,5",
        '"","x","y"\n"1",10,5',
        " ,X,Y\n1,10,5",
        " ,X,Y\n1,2.000,1.0000001",
        "row,col\n5,10",
        "x_um,y_um,x_px,y_px\n9,9,10,5",
        "x_nm,y_nm,x_error\n2000,1000,7",
        "x,y\nµm,µm\n2,1",
        "Centroid X µm,Centroid Y µm\n2.1,1.1",
        "x,y,t\n10,5,0.25",
    ],
)
def test_a_plain_table_is_in_pixels_unless_it_names_a_unit(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text, PLANE).points, [[5, 10]], atol=1e-5)


@pytest.mark.parametrize(("unit", "step"), [("nm", 200), ("inch", 1 / 96), ("micron", 264.58)])
def test_fiji_results_follow_the_files_own_calibration(tmp_path, unit, step):
    options = {"imagej": True, "resolution": (1 / step,) * 2, "metadata": {"unit": unit}}
    tifffile.imwrite(tmp_path / "a.tif", PLANE.data, **options)
    marks = read(tmp_path, f" ,Mean,X,Y\n1,7,{10 * step},{5 * step}", tmp_path / "a.tif")
    np.testing.assert_allclose(marks.points, [[5, 10]], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "point", "words"),
    [
        ({}, [1, 2, 4], "in pixels, first pixel's centre at 0, planes counted from 0"),
        ({"unit": "um"}, [1, 10, 20], "in µm (0.2 a pixel)"),
        ({"unit": "um", "pixel_size_um": 0.5}, [1, 4, 8], "(0.5 a pixel)"),
        ({"origin": "one", "first_plane": 1}, [0, 1, 3], "centre at 1"),
        ({"swap_xy": True, "merge_planes": True}, [4, 2], "swapped"),
    ],
)
def test_the_reading_is_reported_and_can_be_overridden(tmp_path, options, point, words):
    marks = read(tmp_path, "x,y,frame\n4,2,1", MOVIE, **options)
    np.testing.assert_allclose(marks.points, [point])
    assert words in marks.reading


def test_unusable_rows_are_counted_and_the_others_keep_their_columns(tmp_path):
    text = "x,y,score,Annotator\n1,2,0.5,Ann\n,3,0.1,Ann\n?,4,0.1,Bo\n99,5,0.1,Bo\n50,6,0.7,07"
    marks = read(tmp_path, text, PLANE)
    assert marks.points.tolist() == [[2, 1], [6, 50]]
    assert (marks.scores.tolist(), marks.observers.tolist()) == ([0.5, 0.7], ["Ann", "07"])
    assert marks.unused == 3
    assert "x or y (2); marks outside the image (1)" in marks.warnings[0]


def test_fijis_summary_is_no_mark_and_a_lost_area_moves_nothing(tmp_path):
    rows = ["1,a,0.36,2.1,1.1", "2,a,,11.1,6.1", *(f"3,{n},1,1,1" for n in ("Mean", "SD", "Max"))]
    marks = read(tmp_path, "\n".join([" ,Label,Area,X,Y", *rows]), PLANE)
    np.testing.assert_allclose(marks.points, [[5, 10], [30, 55]])
    assert marks.unused == 3


def test_a_header_alone_marks_nothing(tmp_path):
    assert read(tmp_path, "index,axis-0,axis-1\n", PLANE).points.shape == (0, 2)


def test_planes_are_never_merged_unasked(tmp_path):
    marks = read(tmp_path, ON_A_MOVIE["plain table"], PLANE)
    assert marks.axes == "TYX"
    assert "merge_planes" in marks.warnings[0]
    assert read(tmp_path, "x,y,frame\n1,2,20", PLANE).axes == "YX"


@pytest.mark.parametrize(
    ("text", "image", "cause"),
    [
        ("x [nm],y [nm]\n1,2", None, "in nm, and the pixel size is unknown"),
        ("x (um),y (nm)\n1,2", PLANE, "different units"),
        ("x (feet),y (feet)\n1,2", PLANE, "'feet', which is not a known unit"),
        ("x,y\n5,50\n9,55", PLANE, "2 of the 2 marks.*swapped"),
        ("x,y\n5000,5000", PLANE, "set the unit to nm"),
        (" ,Mean,X,Y\n1,7,50,30", PLANE, "set the unit to px"),
        ("x,y,frame\n5,5,3", MOVIE, "first_plane to 1"),
        ("x,y\n-900,5", PLANE, "belong to this image"),
        ("x_um,y_um,z_um\n1,1,1", nm.Image(MOVIE.data, "ZYX", {"X": 1}), "slice spacing"),
        ("1,2\n3,4", PLANE, "no header row with columns named x and y"),
        ("x,y\na,b", PLANE, "only rows or marks with no number"),
        ("", PLANE, "is empty"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, image, cause):
    with pytest.raises(nm.InputError, match=cause):
        read(tmp_path, text, image)


def test_mosaic_text(tmp_path):
    found = "% Frame {}:\n%\tDetected particle positions:\n%\t\t1.5 1.5 0.0\n"
    found += "%\tParticles after non-particle discrimination (1 particles):\n%\t\t{} 0.0\n"
    report = "% Configuration:\n" + found.format(0, "10.5 5.5") + found.format(2, "55.5 30.5")
    assert read(tmp_path, report).points.tolist() == MARKED
    report += "%%\t 4th column: z coordinate\n%% Trajectory 1\n2 55.5 30.5 0.0 2.3 1.5\n"
    linked = read(tmp_path, report)
    assert linked.points.tolist() == MARKED[1:]
    assert "lists 2 particles" in linked.warnings[0]
    assert read(tmp_path, "frame 0\n10.5 5.5 0.0\n55.5 30.5 \n").points.tolist() == [
        [5, 10],
        [30, 55],
    ]


def test_cell_counter_counts_planes_through_channels(tmp_path):
    marker = "<Marker_Type><Type>{}</Type><Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY>"
    marker += "<MarkerZ>{}</MarkerZ></Marker></Marker_Type>"
    text = f"<File><Marker_Data>{marker.format(1, 10, 5, 2)}{marker.format(2, 55, 30, 5)}"
    text += "</Marker_Data></File>"
    marks = read(tmp_path, text, VOLUME)
    assert (marks.points.tolist(), marks.names) == (MARKED, ("Type 1", "Type 2"))
    assert read(tmp_path, text, channel_count=2, only="2").points.tolist() == MARKED[1:]
    assert "one channel is assumed" in " ".join(read(tmp_path, text).warnings)
    hyperstack = nm.Image(np.zeros((3, 2, 40, 60)), "TZYX")
    assert read(tmp_path, text, hyperstack).points[:, :2].tolist() == [[0, 1], [2, 0]]


CELLS = st.sampled_from(["", "0", "1", "2", "-3", "2.5", "1e300", "9e14", "inf", "nan", "a", '"'])
HEADERS = [text.partition("\n")[0] for _, text, _ in CASES]
HEADERS.append("index,shape-type,axis-0,axis-1,axis-2")


@settings(max_examples=200)
@given(st.sampled_from(HEADERS), st.sampled_from([None, PLANE, MOVIE, VOLUME]), st.data())
def test_any_table_gives_marks_or_a_sentence(tmp_path_factory, header, image, data):
    shapes = st.sampled_from(["polygon", "ellipse"])
    row = st.tuples(*(shapes if name == "shape-type" else CELLS for name in header.split(",")))
    text = "\n".join([header, *map(",".join, data.draw(st.lists(row, max_size=5)))])
    with contextlib.suppress(nm.InputError):
        assert np.isfinite(read(tmp_path_factory.getbasetemp(), text, image).points).all()


def test_fiji_results_with_no_image_say_that_the_unit_is_a_guess(tmp_path):
    text = " ,Mean,X,Y\n1,7,10,5"
    assert "give the image" in read(tmp_path, text, None).warnings[0]
    assert not read(tmp_path, text, PLANE).warnings


@pytest.mark.parametrize(
    "names", [(" ", "Area", "X", "Y"), ("Area", "Mean", "X", "Y"), ("Area", "X", "Y")]
)
def test_fiji_results_in_any_column_order(tmp_path, names):
    row = {" ": "1", "Area": "0.36", "Mean": "7", "X": "2.1", "Y": "1.1"}
    image = nm.Image(np.zeros((40, 60)), "YX", {"X": 0.2})
    for order in permutations(names):
        (tmp_path / "a.csv").write_text(f"{','.join(order)}\n{','.join(map(row.get, order))}")
        np.testing.assert_allclose(nm.read_annotation(tmp_path / "a.csv", image).points, [[5, 10]])


def test_qupath_planes_are_read_and_parents_left_out(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Object type,ROI,Z-slice,Timepoint,Centroid X px,Centroid Y px\n"
        "Annotation,Polygon,1,2,20,20\nDetection,Polygon,1,2,10.5,5.5\nCell,Polygon,3,0,2.5,4.5"
    )
    marks = nm.read_annotation(tmp_path / "a.csv", nm.Image(np.zeros((3, 4, 30, 30)), "TZYX"))
    assert marks.points.tolist() == [[2, 1, 5, 10], [0, 3, 4, 2]]


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZCYX", "TCYX", "CYX"])
@pytest.mark.parametrize("with_channels", [True, False])
def test_napari_points_keep_their_axes_beside_channels(tmp_path, axes, with_channels):
    point = {"T": 2, "Z": 3, "C": 1, "Y": 10, "X": 20}
    kept = [axis for axis in "TZYX" if axis in axes]
    cells = [str(point[axis]) for axis in (axes if with_channels else kept)]
    header = ",".join(f"axis-{n}" for n in range(len(cells)))
    (tmp_path / "a.csv").write_text(f"index,{header}\n0,{','.join(cells)}")
    image = nm.Image(np.zeros([point[axis] + 1 for axis in axes]), axes)
    marks = nm.read_annotation(tmp_path / "a.csv", image)
    assert (marks.axes, marks.points.tolist()) == ("".join(kept), [[point[a] for a in kept]])
