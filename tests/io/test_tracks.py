from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.figures.charts import write_charts
from napari_moran.io.figures.tracking import all_charts
from napari_moran.io.trackmate import write_trackmate
from napari_moran.io.tracks import read_positions, write_tables, write_track_labels
from napari_moran.samples.movie import moving_clusters


@pytest.fixture(scope="module")
def result():
    return nm.track(moving_clusters(size=160, frames=50).image)


def test_the_trackmate_file_has_what_its_reader_asks_for(result, tmp_path):
    write_trackmate(tmp_path / "t.xml", result, tmp_path / 'a & "b".tif')
    root = ElementTree.parse(tmp_path / "t.xml").getroot()
    assert root.find("Model").attrib == {"spatialunits": "micron", "timeunits": "sec"}
    assert root.find("Settings/ImageData").get("filename") == 'a & "b".tif'
    for name in ("InitialSpotFilter", "SpotFilterCollection", "TrackFilterCollection"):
        assert root.find(f"Settings/{name}") is not None
    for kind in ("Spot", "Edge", "Track"):
        declared = {each.get("feature") for each in root.findall(f".//{kind}Features/Feature")}
        assert {name for each in root.iter(kind) for name in each.attrib} - {
            "ID",
            "name",
        } == declared

    spots = pd.DataFrame([each.attrib for each in root.iter("Spot")]).drop(columns="name")
    spots = spots.astype(float).set_index("ID").sort_index()
    assert spots[["POSITION_T", "POSITION_Y", "POSITION_X"]].to_numpy() == pytest.approx(
        result.table[["time_s", "y_um", "x_um"]].to_numpy()
    )
    tracks, seen = root.findall(".//Track"), set()
    for track in tracks:
        edges = np.array([[int(end) for end in edge.attrib.values()] for edge in track])
        assert (spots["FRAME"][edges[:, 0]].to_numpy() < spots["FRAME"][edges[:, 1]]).all()
        own = set(edges.ravel())
        assert seen.isdisjoint(own)
        assert len(own) == int(track.get("NUMBER_SPOTS"))
        seen |= own
    assert len(result.branches)
    assert sum(map(len, tracks)) == len(spots) - len(result.tracks) + len(result.branches)
    assert [each.get("TRACK_ID") for each in root.iter("TrackID")] == [
        each.get("TRACK_ID") for each in tracks
    ]


def test_no_tracks_are_written_too(result, tmp_path):
    none = result.subset("frames<0")
    write_trackmate(tmp_path / "t.xml", none)
    write_tables(tmp_path / "t.csv", none)
    assert ElementTree.parse(tmp_path / "t.xml").find(".//AllSpots").get("nspots") == "0"
    assert pd.read_csv(tmp_path / "t.summary.csv")["tracks"].tolist() == [0]


def test_tables_labels_and_figure(result, tmp_path):
    write_tables(tmp_path / "t.csv", result)
    write_track_labels(tmp_path / "t.tif", result)
    write_charts(tmp_path / "t.svg", all_charts(result), 2)
    assert pd.read_csv(tmp_path / "t.csv")["class"].tolist() == result.tracks["class"].tolist()
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "t.tif"), result.labels)
    assert "Bleaching alone" in (tmp_path / "t.svg").read_text("utf-8")
    again = nm.track(read_positions(tmp_path / "t.objects.csv")).summary
    assert again["diffusion_um2_per_s"][0] == pytest.approx(
        result.summary["diffusion_um2_per_s"][0], rel=0.1
    )


def test_positions_as_people_save_them(tmp_path):
    (path := tmp_path / "p.csv").write_text(
        "Spots\n\nFrame;X [px];Y;Time (s)\n0;1,5;2;0\n\n1;2,5;2;3\n"
    )
    table = nm.track(read_positions(path)).table
    assert table[["x", "time_s"]].to_numpy().tolist() == [[1.5, 0], [2.5, 3]]
    path.write_text("t,y\n0,1\n")
    with pytest.raises(nm.InputError, match="t, y and x"):
        read_positions(path)
