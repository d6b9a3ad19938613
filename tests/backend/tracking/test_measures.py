import numpy as np
import pytest
from scipy import stats

import napari_moran as nm
from napari_moran.backend.tracking.lifetimes import kaplan_meier
from napari_moran.backend.tracking.steps import count_steps


@pytest.mark.parametrize("error", [0, 0.7])
@pytest.mark.parametrize("dims", [2, 3])
def test_diffusion_is_corrected_for_localization_error(sim, error, dims):
    paths = sim.walk(150, 40, size=3000, dims=dims)
    paths[sim.rng.random(paths.shape[:2]) < 0.1] = np.nan
    units = {"pixel_size_um": 0.1, "z_step_um": 0.1, "frame_interval_s": 0.05}
    row = nm.track(sim.table(paths, error), **units).summary.iloc[0]
    assert row["diffusion_px2_per_frame"] == pytest.approx(0.5, rel=0.08)
    assert row["diffusion_um2_per_s"] == pytest.approx(row["diffusion_px2_per_frame"] * 0.2)
    assert row["localization_error_px"] == pytest.approx(error, abs=0.25)
    assert row["free_share"] > 0.92


def test_motion_blur_does_not_bias_diffusion(sim):
    blurred = sim.walk(150, 400, 0.1**0.5, size=3000).reshape(150, 40, 10, 2).mean(axis=2)
    row = nm.track(sim.table(blurred)).summary.iloc[0]
    assert row["diffusion_px2_per_frame"] == pytest.approx(0.5, rel=0.06)


def test_uneven_time_stamps_are_used_as_they_are(sim):
    intervals = np.where(np.arange(40) % 4 == 0, 0.5, 0.1)
    steps = sim.rng.normal(size=(150, 40, 2)) * np.sqrt(2 * 5 * intervals)[:, None]
    table = sim.table(sim.placed(steps, 3000))
    result = nm.track(table.assign(time_s=intervals.cumsum()[table["t"]]), pixel_size_um=1)
    assert result.summary["diffusion_um2_per_s"][0] == pytest.approx(5, rel=0.07)
    assert result.tracks["lifetime_s"].median() == pytest.approx(intervals[1:].sum() + 0.1)


@pytest.mark.parametrize("exponent", [0.5, 1, 1.5])
def test_the_anomalous_exponent(sim, exponent):
    paths = sim.apart(sim.fractional(100, 100, exponent).cumsum(axis=1), by=1000)
    row = nm.track(sim.table(paths, error=0.3)).summary.iloc[0]
    assert row["exponent"] == pytest.approx(exponent, abs=0.1)


def test_classes(sim):
    kinds = {
        "immobile": np.zeros((50, 50, 2)),
        "confined": sim.corralled(50, 50),
        "free": sim.walk(50, 50),
        "directed": sim.walk(50, 50) + sim.runs(50, 50, 1, 0).cumsum(axis=1),
    }
    result = nm.track(sim.table(sim.apart(np.vstack([*kinds.values()])), error=0.2))
    truth = np.array([*kinds])[result.table.groupby("track")["truth"].first() // 50]
    for kind in kinds:
        assert (result.tracks["class"][truth == kind] == kind).mean() >= 0.88, kind
    directed = result.tracks[result.tracks["class"] == "directed"]
    assert directed["diffusion_px2_per_frame"].mean() == pytest.approx(0.5, rel=0.2)
    assert directed["velocity_px_per_frame"].mean() == pytest.approx(1, rel=0.1)


def test_short_tracks_get_no_class_and_the_msd_is_the_plain_one(sim):
    paths = sim.apart(sim.walk(4, 8))
    result = nm.track(sim.table(paths))
    assert set(result.tracks["class"]) == {"too short"}
    assert result.tracks["exponent"].isna().all()
    own = result.table[result.table["track"] == 1][["y", "x"]].to_numpy()
    expected = [((own[lag:] - own[:-lag]) ** 2).sum(axis=1).mean() for lag in (1, 2, 3, 4)]
    assert result.msd(1)["msd_px2"].tolist() == pytest.approx(expected)


def test_kaplan_meier_agrees_with_scipy(sim):
    times, censored = sim.rng.integers(1, 20, 200), sim.rng.random(200) < 0.4
    known = stats.ecdf(stats.CensoredData.right_censored(times, censored)).sf
    survival, error, _ = kaplan_meier(times, censored, known.quantiles)
    assert survival == pytest.approx(known.probabilities)
    low = known.confidence_interval(stats.norm.cdf(1) * 2 - 1).low.probabilities
    assert (survival - error)[:-1] == pytest.approx(low[:-1])


def test_lifetimes_and_appearances_in_a_field_that_spots_leave(sim):
    count, frames, life, size = 2400, 60, 25, 160
    age = np.arange(frames) - sim.rng.integers(-140, frames, (count, 1))
    paths = sim.walk(count, frames, 1.2, size=400) - 120
    paths[(age < 0) | (age >= sim.rng.geometric(1 / life, (count, 1)))] = np.nan
    paths[((paths < 0) | (paths > size - 1)).any(axis=2)] = np.nan
    result = nm.track(sim.movie(paths, size, spacing_um={"X": 0.1}), frame_interval_s=0.5)
    curve = result.survival.set_index("lifetime_frames")
    for lifetime in (5, 15):
        row = curve.loc[:lifetime].iloc[-1]
        assert (
            abs(row["survival"] - (1 - 1 / life) ** (lifetime - 1))
            < 2.5 * row["survival_se"]
            < 0.18
        )
    assert result.tracks["lifetime_frames"].median() < 0.75 * life * np.log(2)
    rate = count / 200 / 40**2 / 0.5
    assert result.by_cell["appearances_per_um2_s"][0] == pytest.approx(rate, rel=0.25)
    assert not result.warnings


def test_bleaching_is_fitted_and_named_when_it_ends_the_tracks(sim):
    paths = sim.grid(12, 50)
    paths[np.arange(50) >= sim.rng.geometric(0.05, (144, 1))] = np.nan
    result = nm.track(sim.movie(paths, 210))
    assert result.bleaching_rate == pytest.approx(0.0513, rel=0.2)
    row = result.survival.set_index("lifetime_frames").loc[:14].iloc[-1]
    assert row["survival_from_first_frame"] == pytest.approx(row["unbleached"], abs=0.07)
    assert "bleaching" in result.warnings[-1]


def test_bleaching_steps_are_counted_in_a_movie(sim):
    molecules = np.resize([1, 2, 3, 4], 64)
    lives = (5 + sim.rng.geometric(0.04, (64, 4))) * (np.arange(4) < molecules[:, None])
    heights = 50 * (np.arange(150)[:, None] < lives[:, None]).sum(axis=2)
    paths = sim.grid(8, 150)
    result = nm.track(sim.movie(paths, 150, heights))
    tracks = result.tracks[result.tracks["t_start"] == 0]
    place = np.rint((tracks[["y_start", "x_start"]].to_numpy() - 16.5) / 16).astype(int) @ (8, 1)
    assert (tracks["bleaching_steps"] == molecules[place]).sum() >= 58
    assert result.step_counts["tracks"][:4].tolist() == pytest.approx([16] * 4, abs=4)


def test_steps_that_fall_together_or_within_a_frame_and_traces_that_stay_lit(sim):
    levels = [
        [2] * 9 + [1] * 9 + [0] * 5,
        [3] * 9 + [1] * 9 + [0] * 5,
        [1] * 9 + [0.5] + [0] * 5,
        [2] * 9 + [1] * 4 + [2] * 9 + [1] * 6 + [0] * 5,
        [3] * 9 + [2] * 9,
        [1] * 20,
    ]
    traces = [100 * np.array(each) + sim.rng.normal(0, 6, len(each)) for each in levels]
    np.testing.assert_array_equal(count_steps(traces), [2, 3, 1, 2, np.nan, np.nan])
