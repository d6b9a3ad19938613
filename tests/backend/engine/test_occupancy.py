"""Empty glass and blank controls have no say in the level."""

import numpy as np
import pytest

import napari_moran as nm
from napari_moran.backend.engine.occupancy import on_specimen

SHAPE = 400, 400


@pytest.mark.parametrize("count", [5, 40, 5000])
def test_scattered_points_leave_no_tile_empty_however_few_they_are(count):
    rng = np.random.default_rng(0)
    places, found = (rng.integers(0, 400, (n, 2)) for n in (1000, count))
    assert on_specimen([places], [found], [SHAPE], 1.25)[0].all()


def test_the_bare_part_of_a_frame_and_a_bare_frame_are_empty():
    rng = np.random.default_rng(0)
    places, found = rng.integers(0, 400, (1000, 2)), rng.integers(0, (400, 200), (300, 2))
    part, bare = on_specimen([places] * 2, [found, found[:0]], [SHAPE] * 2, 1.25)
    np.testing.assert_array_equal(part, places[:, 1] < 200)
    assert not bare.any()


@pytest.mark.parametrize("seed", range(3))
def test_blank_controls_do_not_let_the_clutter_in(draw_spots, seed):
    rng = np.random.default_rng(seed)
    heights = np.append(rng.lognormal(4.3, 0.4, 80), rng.lognormal(2.2, 0.5, 600))
    image = rng.normal(100 + draw_spots(SHAPE, rng.uniform(0, 400, (680, 2)), heights, 2), 4)
    calibrated = nm.calibrate([image, *rng.normal(100, 4, (5, *SHAPE))])
    alone = len(nm.segment(image).table)
    assert len(nm.segment(image, settings=calibrated).table) == pytest.approx(alone, rel=0.2)
