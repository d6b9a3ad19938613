import numpy as np
import pytest

import napari_moran as nm

T = np.arange(40)[:, None]
DRIFTS = {
    "steady": T * (0.3, -0.2),
    "faster than the steps": T * (3.0, 4.0),
    "swaying": np.sin(T / 4) * (3, 2),
    "a jolt": (T >= 20) * (25.0, -18.0),
}


@pytest.mark.parametrize("kind", DRIFTS)
def test_drift_is_measured_and_removed(sim, kind):
    paths = np.vstack([sim.walk(20, 40, 0), sim.walk(60, 40, 1)]) + DRIFTS[kind]
    result = nm.track(sim.table(paths, error=0.1))
    assert np.abs(result.drift[["y", "x"]] - DRIFTS[kind]).max(axis=None) < 0.6
    assert sim.link_f1(result.table) > 0.98
    assert result.summary["immobile_share"][0] == pytest.approx(0.25, abs=0.03)
    assert "drift" in result.notes[-1]
    assert not result.warnings


def test_drift_shows_in_diffusing_spots_alone(sim):
    result = nm.track(sim.table(sim.walk(150, 40, size=500) + DRIFTS["steady"]))
    assert result.drift.iloc[-1][["y", "x"]].tolist() == pytest.approx([11.7, -7.8], abs=1.5)
    assert "if this is a flow" in result.warnings[0]
    assert not nm.track(result.table[["t", "y", "x"]], remove_drift=False).drift["y"].any()


@pytest.mark.parametrize("count", [1, 4, 12])
def test_no_drift_is_made_up_from_diffusion(sim, count):
    for _ in range(6):
        assert not nm.track(sim.table(sim.walk(count, 120))).drift["y"].any()


def test_transport_in_one_direction_is_not_drift(sim):
    steps = sim.rng.uniform(1, 4, (40, 1, 1)) * np.tile([0.0, 1.0], (40, 30, 1))
    result = nm.track(sim.table(sim.placed(steps), error=0.1))
    assert result.summary[["drift_px", "directed_share"]].iloc[0].tolist() == [0, 1]


def pairs_that_meet(sim, count=12):
    hosts = sim.apart(sim.walk(count, 24, 0.3), by=24) + 20
    guests = hosts + np.maximum(12 - np.arange(24), 0)[:, None] * (0, 0.9)
    return np.vstack([hosts, guests])


@pytest.mark.parametrize("way", [1, -1])
def test_merges_and_splits_name_their_partners(sim, way):
    paths = pairs_that_meet(sim)
    paths[12:, 12:] = np.nan
    result = nm.track(sim.table(paths[:, ::way]))
    column, other = ("merged_into", "parent")[::way]
    tracks, pair = result.tracks, result.table.groupby("track")["truth"].first() % 12
    branched = tracks[tracks[column] > 0]
    assert len(branched) == len(result.branches) == 12
    assert pair[branched["track"]].tolist() == pair[branched[column]].tolist()
    assert not tracks[other].any()
    assert branched["censored"].all() if way > 0 else not branched["start_seen"].any()
    assert not nm.track(sim.table(paths), branches=False).tracks["merged_into"].any()


def test_merges_are_found_in_pixels(sim):
    result = nm.track(sim.movie(pairs_that_meet(sim)[:, ::1], 130))
    assert result.summary["merges"][0] >= 10
    assert result.summary["splits"][0] <= 1


def test_deaths_beside_other_tracks_by_chance_are_no_merges(sim):
    paths = sim.walk(300, 30)
    paths[np.arange(30) > sim.rng.integers(4, 40, (300, 1))] = np.nan
    assert nm.track(sim.table(paths)).summary["merges"][0] <= 2
