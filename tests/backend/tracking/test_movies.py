import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

import napari_moran as nm
from napari_moran.backend.progress import Cancelled
from napari_moran.backend.tracking.track import calibrate_tracking
from napari_moran.samples.movie import moving_clusters

LIGHT = 2 * np.pi * 1.3**2


@pytest.fixture(scope="module")
def sample():
    return moving_clusters(size=160, frames=50)


@pytest.fixture(scope="module")
def result(sample):
    return nm.track(sample.image)


def test_the_sample_gives_back_its_truth(sample, result):
    assert len(result.table) == pytest.approx(len(sample.truth), rel=0.04)
    assert result.drift.iloc[-1][["y", "x"]].tolist() == pytest.approx([1.47, -2.45], abs=0.3)
    free = result.tracks[result.tracks["class"] == "free"]
    assert free["diffusion_um2_per_s"].mean() == pytest.approx(0.05, rel=0.3)
    assert result.recording.interval_s == pytest.approx(0.1)
    assert "the simulation" in " ".join(result.notes)


def test_labels_are_numbered_by_track(result):
    labels, table = np.asarray(result.labels), result.table
    under = labels[table["t"], np.rint(table["y"]).astype(int), np.rint(table["x"]).astype(int)]
    assert (under == table["track"]).mean() > 0.97
    np.testing.assert_array_equal(result.labels[3:5, 10:20], labels[3:5, 10:20])
    long = result.subset("frames>=20")
    assert set(np.unique(long.labels)) == {0, *long.tracks["track"]}
    assert long.tracks["frames"].min() >= 20 > result.tracks["frames"].min()


def test_a_result_of_each_frame_gives_the_same_tracks(sample, result):
    found = nm.detect_clusters(sample.image, stack="each")
    pd.testing.assert_frame_equal(nm.track(found).tracks, result.tracks)
    segmented = nm.track(sample.image, detection=nm.SegmentSettings())
    assert len(segmented.table) == pytest.approx(len(result.table), rel=0.2)


def test_calibrated_settings_are_used_as_they_are(sample):
    settings, detection = calibrate_tracking([sample.image])
    result = nm.track(sample.image, settings=settings, detection=detection)
    assert (result.settings, result.detection) == (settings, detection.replace(stack="each"))


@pytest.mark.parametrize("axes", ["ZYX", "QYX"])
def test_slices_are_taken_as_frames(sample, axes):
    data = sample.image.data[:8]
    result = nm.track(nm.Image(data, axes, {"Z": 1, "X": 0.1}, times_s=tuple(range(8))))
    assert "taken as frames" in result.notes[0]
    assert result.recording.interval_s == 1
    assert result.table["y"].tolist() == nm.track(data).table["y"].tolist()


def test_time_stamps_that_do_not_rise_are_not_used():
    table = SPOTS.assign(time_s=[5, 5])
    assert "type the frame interval" in nm.track(table).warnings[0]
    assert not nm.track(table, frame_interval_s=2).warnings


def test_a_dim_frame_is_found_again_and_a_blink_is_not(sim):
    paths, heights = sim.grid(4, 15) + sim.walk(16, 15, 0.5, 0), np.full((16, 15), 100.0)
    heights[0, 7], heights[1, 7] = 60, 0
    result = nm.track(sim.movie(paths, 82, heights), keep="contrast>75")
    again = result.table[result.table["found_again"] & (result.table["t"] == 7)]
    distance = np.linalg.norm(again[["y", "x"]].to_numpy()[:, None] - paths[:2, 7], axis=2)
    assert distance[:, 0].min() < 0.6
    assert distance[:, 1].min() > 5
    assert len(result.tracks) == 16


@pytest.mark.parametrize("smear", [8, 11, 14])
def test_spots_smeared_by_their_speed_are_kept(sim, smear):
    fine = np.vstack([sim.grid(3, 80, by=30), np.zeros((1, 80, 2))])
    fine[-1] = np.column_stack([np.full(80, 110), 10 + smear / 8 * np.arange(80)])
    pixels = sim.pixels(fine, 160, heights=25, background=2).reshape(10, 8, 160, 160).sum(axis=1)
    runner = nm.track(pixels).subset("y_start>100, frames>1").tracks
    assert runner["frames"].tolist() == [10]
    assert runner["velocity_px_per_frame"][0] == pytest.approx(smear, rel=0.05)


def test_traces_cover_every_channel_gaps_and_five_frames_around(sim):
    paths, lit = sim.grid(4, 30), np.zeros((16, 30))
    lit[:, 8:20], lit[0, 12] = 100, 0
    lit[8:] = 100
    second = np.where(np.arange(30) >= 17, 60.0, 0)
    data = np.stack([sim.pixels(paths, 82, heights) for heights in (lit, second)], axis=1)
    result = nm.track(nm.Image(data, "TCYX", channel_names=("coat", "dynamin")), channel="coat")
    number = result.subset("y_start<20, x_start<20").tracks["track"].item()
    trace = result.traces[result.traces["track"] == number].set_index("t")
    phases = ["before"] * 5 + ["seen"] * 4 + ["gap"] + ["seen"] * 7 + ["after"] * 5
    assert trace["phase"].tolist() == phases
    assert trace["intensity"].tolist() == pytest.approx(lit[0, 3:25] * LIGHT, abs=22 * LIGHT)
    assert trace["intensity_dynamin"].tolist() == pytest.approx(
        second[3:25] * LIGHT, abs=16 * LIGHT
    )
    cohort = result.cohorts.set_index("age_frames")
    assert cohort["tracks"].unique().tolist() == [8]
    assert cohort["intensity"][[-1, 0, 11, 12]].tolist() == pytest.approx(
        [0, 100 * LIGHT, 100 * LIGHT, 0], abs=12 * LIGHT
    )


def test_volumes_are_tracked_in_their_own_units(sim):
    paths = sim.rng.normal(0, 0.5, (9, 12, 3)).cumsum(axis=1) / (2, 1, 1)
    paths[..., 1:] += sim.grid(3, 12, by=14)
    paths[..., 0] += 7
    light = np.zeros((12, 15, 56, 56))
    for t, volume in enumerate(light):
        z, y, x = (
            np.exp(-0.5 * ((np.arange(n) - paths[:, t, axis, None]) / 1.4) ** 2)
            for axis, n in enumerate(volume.shape)
        )
        volume += 20 + 150 * np.einsum("sz,sy,sx->zyx", z, y, x)
    result = nm.track(nm.Image(sim.rng.poisson(light), "TZYX", {"Z": 0.2, "X": 0.1}))
    assert result.tracks["frames"].tolist() == [12] * 9
    assert sorted(result.tracks["z_end"]) == pytest.approx(sorted(paths[:, -1, 0]), abs=0.3)
    assert result.summary["diffusion_px2_per_frame"][0] == pytest.approx(0.125, rel=0.4)
    assert result.labels[0].shape == (15, 56, 56)


def test_each_cell_has_its_own_appearances(sim):
    paths, cells = sim.grid(6, 30), np.ones((115, 115), int)
    cells[:, 57:] = 2
    paths[paths[:, 0, 1] > 57, :10] = np.nan
    rows = nm.track(sim.movie(paths, 115), cells=cells).by_cell.set_index("cell")
    assert rows["appearances"].to_dict() == {1: 0, 2: 18}
    assert rows["appearances_per_px_frame"][2] == pytest.approx(18 / 115 / 58 / 29)


def test_cells_that_are_found_keep_their_numbers_as_they_move():
    rng, (y, x), frames = np.random.default_rng(0), np.indices((140, 280)), []
    for t in range(12):
        cells, spots = np.zeros((2, 140, 280))
        # The left one is the higher at first, and the right one at last.
        for centre, count, way in ((70, 3, 1), (210, 2, -1)):
            cells += 60 * (np.hypot(y - 70 - way * (t - 5.5) / 2, x - centre) < 52)
            spots[50::20, centre - 20 :: 20][:count, :count] = 2500
        frames.append(rng.poisson(10 + gaussian_filter(cells, 2) + gaussian_filter(spots, 1.3)))
    movie = nm.Image(np.array(frames, np.uint16), "TYX")
    for given in (movie, nm.detect_clusters(movie, stack="each")):
        table = nm.track(given).table
        assert table.groupby(table["x"] > 140)["cell"].agg(set).tolist() == [{1}, {2}]


def test_frames_are_read_one_at_a_time_and_work_can_be_cancelled(sample):
    class Lazy:
        shape, dtype = (12, 160, 160), np.dtype(np.uint16)

        def __getitem__(self, key):
            assert isinstance(key[0], int)
            return sample.image.data[key]

    done = []
    assert len(nm.track(nm.Image(Lazy(), "TYX"), progress=lambda n, _: done.append(n)).tracks)
    assert done == sorted(done)

    def cancel(now, total):
        if now > 0.8 * total:
            raise Cancelled

    with pytest.raises(Cancelled):
        nm.track(nm.Image(Lazy(), "TYX"), progress=cancel)


def test_cutting_and_joining_undo_each_other(result):
    row = result.tracks.loc[result.tracks["frames"].idxmax()]
    cut = result.cut(row["track"], row["t_start"] + 10)
    new = cut.tracks.iloc[-1]
    assert (new["t_start"], new["t_end"]) == (row["t_start"] + 10, row["t_end"])
    assert (cut.traces["track"] == new["track"]).sum() >= new["frames"] + 5
    joined = cut.join(new["track"], row["track"])
    for name in ("table", "traces"):
        pd.testing.assert_frame_equal(getattr(joined, name), getattr(result, name))
    pd.testing.assert_frame_equal(joined.tracks.assign(edited=False), result.tracks)
    assert joined.subset("edited").tracks["track"].tolist() == [row["track"]]
    with pytest.raises(nm.InputError, match="share frames"):
        result.join(*result.subset("t_start=0").tracks["track"][:2])
    with pytest.raises(nm.InputError, match="after its first"):
        result.cut(row["track"], row["t_start"])
    long = result.subset("frames>=20")
    assert len(long.cut(row["track"], row["t_start"] + 10).tracks) == len(long.tracks) + 1


def test_edits_name_places_and_those_that_fit_nothing_are_counted(result):
    track = result.tracks["track"][result.tracks["frames"].idxmax()]
    spots = result.table[result.table["track"] == track][["t", "y", "x"]].to_numpy()
    edits = [nm.Edit.cut(spots[5] + (0, 0.5, 0)), nm.Edit.cut(spots[10]), nm.Edit.cut(spots[10])]
    edits += [nm.Edit.join(spots[12], spots[0]), nm.Edit.cut((3, -50, 0)), nm.Edit.delete(spots[0])]
    edited = result.corrected(edits)
    assert edited.subset("edited").tracks["frames"].tolist() == [len(spots) - 5, 5]
    assert "no longer fit the tracks: 2" in edited.warnings[-1]


@pytest.mark.parametrize("value", [0, 7])
def test_blank_movies_give_empty_tables(value):
    result = nm.track(np.full((4, 40, 40), value, np.float32), spot_size=3, level=1)
    assert result.tracks.empty
    assert result.summary["tracks"][0] == 0
    assert result.cohorts.empty
    assert not np.asarray(result.labels).any()


def test_dark_frames_in_a_movie_are_bridged(sim):
    pixels = sim.pixels(sim.grid(4, 14), 82).astype(np.float32)
    pixels[5], pixels[9] = 0, np.nan
    assert nm.track(pixels).tracks["frames"].tolist() == [12] * 16


SPOTS = pd.DataFrame({"t": [0, 1], "y": [1.0, 2.0], "x": [1.0, 2.0]})


@pytest.mark.parametrize(
    ("movie", "options", "message"),
    [
        (np.zeros((30, 30)), {}, "two frames or more"),
        (nm.Image(np.zeros((1, 30, 30)), "TYX"), {}, "two frames or more"),
        (np.zeros((3, 30, 30)), {"stack": "mean"}, "every frame"),
        (nm.Image(np.zeros((3, 3, 30, 30)), "TZYX"), {"stack": "each"}, "one by one"),
        (np.full((3, 30, 30), np.nan), {}, "no finite pixel"),
        ("movie.tif", {}, "read_image"),
        (SPOTS.drop(columns="x"), {}, "no column x"),
        (SPOTS[:1], {}, "two frames or more"),
        (SPOTS[:0], {}, "two frames or more"),
        (SPOTS.assign(t=[0, 0.1]), {}, "count frames"),
        (SPOTS.assign(y=[1, "far"]), {}, "Row 1 .* for y"),
        (SPOTS.assign(X=1), {}, "two columns named x"),
        (SPOTS, {"sensitivity": 1}, "no effect"),
        (SPOTS, {"keep_tracks": "size>1"}, "no column"),
    ],
)
def test_bad_input_gets_one_sentence(movie, options, message):
    with pytest.raises(nm.InputError, match=message):
        nm.track(movie, **options)


def test_tables_as_other_programs_name_them():
    table = SPOTS.set_axis(["Frame", " Y", "X"], axis=1).assign(note="kept").reindex([0, 5, 1])
    assert nm.track(table).table[["track", "note"]].to_numpy().tolist() == [[1, "kept"]] * 2
