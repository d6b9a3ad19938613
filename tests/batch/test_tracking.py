import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.cli import main
from napari_moran.samples import movie

pytestmark = pytest.mark.usefixtures("in_process")


def save(path, seed, axes="TYX"):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = movie.moving_clusters(seed, size=128, frames=45).image.data
    metadata = {"axes": axes, "finterval": 0.1, "unit": "um"}
    tifffile.imwrite(path, data, imagej=True, resolution=(10, 10), metadata=metadata)


def test_groups_are_compared_by_their_motion_under_one_calibration(tmp_path, monkeypatch):
    for group, step in (("control", 1.0), ("drug", 0.5)):
        monkeypatch.setattr(movie, "STEP", step)
        for at in range(3):
            save(tmp_path / "in" / group / f"cell{at}.tif", at + 3 * len(group))
    assert main(["track", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    results = nm.open_results(tmp_path / "out")
    assert len({each.used["settings"]["track"]["step_px"] for each in results.records}) == 1
    compared = nm.compare_groups(results.summary, "diffusion_um2_per_s", control="control")
    drug = compared.table.set_index("group").loc["drug"]
    assert drug["ratio"] == pytest.approx(0.25, abs=0.1)
    assert "Diffusion" in (tmp_path / "out/report.html").read_text("utf-8")
    assert 'filename="cell0.tif"' in (tmp_path / "out/drug/cell0.trackmate.xml").read_text("utf-8")


def test_a_movie_of_slices_gives_what_python_gives(tmp_path, capsys):
    save(path := tmp_path / "m.tif", 0, "ZYX")
    assert main(["track", str(path), "-o", str(tmp_path / "out"), "--max-gap", "1"]) == 0
    assert "slices taken as frames" in capsys.readouterr().out
    stored, own = pd.read_csv(tmp_path / "out/tracks.csv"), nm.track(nm.read_image(path), max_gap=1)
    pd.testing.assert_frame_equal(stored[[*own.tracks]], own.tracks, check_dtype=False)


def test_tables_are_linked_and_never_overwritten_unasked(tmp_path, capsys):
    truth = movie.moving_clusters(size=128, frames=20).truth
    truth[["t", "y", "x"]].to_csv(path := tmp_path / "spots.csv", index=False)
    words = ["track", str(path), "-o", str(tmp_path / "out"), "--pixel-size-um", "0.1"]
    assert main(words) == 0
    tracks = pd.read_csv(tmp_path / "out/spots/tracks.csv")
    assert len(tracks) == pytest.approx(truth["track"].nunique(), abs=1)
    assert "displacement_um" in tracks
    assert main(words) == 2
    assert "--overwrite" in capsys.readouterr().err
