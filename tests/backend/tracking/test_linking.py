import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import napari_moran as nm
from napari_moran.backend.tracking.linking import assign
from napari_moran.backend.tracking.track import calibrate_tracking

MOTIONS = {
    "diffusing": lambda sim: sim.walk(100, 30),
    "3-D": lambda sim: sim.walk(200, 30, size=80, dims=3),
    "directed": lambda sim: sim.placed(sim.runs(200, 30, speed=6)),
    "switching": lambda sim: sim.placed(
        np.where(np.arange(30)[:, None] % 12 < 6, sim.runs(100, 30, 5), sim.runs(100, 30, 1, 9))
    ),
    # The linker's model assumes none of these.
    "subdiffusive": lambda sim: sim.placed(sim.fractional(100, 30, 0.5)),
    "superdiffusive": lambda sim: sim.placed(sim.fractional(100, 30, 1.6)),
    "heavy tails": lambda sim: sim.placed(0.6 * sim.rng.standard_t(2.5, (100, 30, 2))),
    "circling": lambda sim: sim.placed(
        3 * np.stack([f(np.arange(30) / 2 + np.arange(100)[:, None]) for f in (np.sin, np.cos)], 2)
    ),
    "along one axis": lambda sim: sim.placed(sim.rng.normal(0, (0.1, 2), (100, 30, 2))),
    "of every speed": lambda sim: sim.placed(
        sim.rng.normal(size=(100, 30, 2)) * np.geomspace(0.03, 2.5, 100)[:, None, None]
    ),
    "few runners among the still": lambda sim: np.vstack(
        [sim.walk(90, 30, 0.02), sim.placed(sim.runs(10, 30, speed=6))]
    ),
}


@pytest.mark.parametrize("motion", MOTIONS)
def test_links_are_right_with_no_settings(sim, motion):
    paths = MOTIONS[motion](sim)
    paths[sim.rng.random(paths.shape[:2]) < 0.04] = np.nan
    result = nm.track(sim.table(paths, error=0.1))
    assert sim.link_f1(result.table) > 0.96
    assert len(result.tracks) < 1.25 * len(paths)
    assert not result.warnings


@pytest.mark.parametrize("size", [6, 3000])
def test_the_assignment_is_the_best_one(size):
    rng = np.random.default_rng(size)
    rows = np.repeat(np.arange(size), 2)
    columns = rows + np.tile([0, 1], size)
    kept = rng.random(len(rows)) < 0.8
    gains = np.zeros((size, size + 1))
    gains[rows[kept], columns[kept]] = rng.integers(1, 5, kept.sum())
    found = assign(*np.nonzero(gains), gains[gains > 0])
    assert all(len(set(side)) == len(side) for side in found)
    assert gains[found].sum() == gains[linear_sum_assignment(gains, maximize=True)].sum()


def test_step_size_and_birth_rate_are_learned(sim):
    paths = sim.walk(1200, 40, step=1.5, size=600)
    start = sim.rng.integers(-60, 40, (1200, 1))
    age = np.arange(40) - start
    paths[(age < 0) | (age >= sim.rng.geometric(0.08, (1200, 1)))] = np.nan
    learned = nm.track(sim.table(paths)).settings
    assert learned.step_px == pytest.approx(1.5, rel=0.15)
    assert learned.birth_rate == pytest.approx(0.08, rel=0.3)
    assert learned.directed_share < 0.05


def test_lone_spots_are_not_strung_into_fast_tracks(sim):
    paths = sim.walk(300, 40, size=1500)
    age = np.arange(40) - sim.rng.integers(-20, 40, (300, 1))
    paths[(age < 0) | (age >= sim.rng.geometric(0.05, (300, 1)))] = np.nan
    lone = sim.rng.uniform(0, (40, 1500, 1500), (1200, 3))
    lone = pd.DataFrame(lone, columns=["t", "y", "x"]).astype({"t": int})
    result = nm.track(pd.concat([sim.table(paths), lone]))
    assert result.summary["diffusion_px2_per_frame"][0] == pytest.approx(0.5, rel=0.15)
    assert result.settings.step_px == pytest.approx(1, rel=0.3)


def test_a_few_fast_spots_are_followed_among_slow_ones(sim):
    table = sim.table(np.vstack([sim.walk(95, 30, 0.3, 500), sim.walk(5, 30, 4, 500)]))
    found = nm.track(table).table
    assert sim.link_f1(found[found["truth"] >= 95]) > 0.95


def test_fixed_values_hold_and_a_result_repeats_itself(sim):
    table = sim.table(sim.placed(sim.runs(40, 20, speed=5)))
    first = nm.track(table)
    assert first.settings.directed_share > 0.9
    pd.testing.assert_frame_equal(nm.track(table, settings=first.settings).table, first.table)
    tight = nm.track(table, motion="diffusing", step_px=0.2, birth_rate=0.3)
    used = tight.settings
    assert (used.step_px, used.birth_rate, used.directed_share) == (0.2, 0.3, 0)
    assert tight.tracks["frames"].median() == 1


def test_one_calibration_serves_slow_and_fast_movies(sim):
    tables = [sim.table(sim.walk(60, 20, step)) for step in (0.3, 2)]
    settings, _ = calibrate_tracking(tables)
    for table in tables:
        result = nm.track(table, settings=settings)
        assert result.settings == settings
        assert sim.link_f1(result.table) > 0.97


def test_gaps_are_bridged_up_to_the_longest_allowed(sim):
    paths = sim.apart(sim.walk(9, 20))
    paths[0, 8:11] = np.nan
    assert len(nm.track(sim.table(paths)).tracks) == 9
    assert len(nm.track(sim.table(paths), max_gap=2).tracks) == 10


def test_steps_as_long_as_the_spacing_are_called_guesses(sim):
    result = nm.track(sim.table(sim.walk(400, 15, step=4) % 200))
    assert sim.link_f1(result.table) < 0.7
    assert "guesses" in result.warnings[0]


def test_a_crowd_with_a_huge_fixed_step_is_still_linked_one_to_one(sim):
    result = nm.track(sim.table(sim.walk(3000, 3, size=100)), step_px=500, birth_rate=1e-4)
    assert not result.table.duplicated(["track", "t"]).any()
    assert result.warnings


def test_units_and_order_of_rows_do_not_change_the_links(sim):
    table = sim.table(sim.walk(80, 20, size=120))
    first = nm.track(table).table
    other = nm.track(table.assign(y=table["y"] * 64, x=table["x"] * 64, t=table["t"] * 5)[::-1])
    assert (other.table["truth"] == first["truth"]).mean() > 0.9
    assert sim.link_f1(other.table) == pytest.approx(sim.link_f1(first), abs=0.01)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 3), st.floats(0, 50)), max_size=40))
def test_every_spot_is_in_one_track_and_no_track_has_two_in_a_frame(rows):
    table = pd.DataFrame([(0, 0, 0.0), (1, 0, 0.0), *rows], columns=["t", "y", "x"])
    result = nm.track(table)
    assert sorted(map(tuple, result.table[["t", "y", "x"]].to_numpy())) == sorted(
        map(tuple, table.to_numpy())
    )
    assert not result.table.duplicated(["track", "t"]).any()
    assert result.summary["tracks"][0] == result.table["track"].nunique()
