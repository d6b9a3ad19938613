"""A few aggregates do not take the place of many faint objects."""

import numpy as np
import pytest

import napari_moran as nm

SHAPE = 384, 384
FINDERS = [(nm.segment, nm.SegmentSettings()), (nm.detect_clusters, nm.DetectSettings())]


@pytest.fixture
def fields(draw_spots):
    def draw(seed, spots, aggregates):
        """Return a field of spots three times as high as the noise, without and with dirt."""
        rng = np.random.default_rng(seed)
        places, heights = rng.uniform(4, 380, (spots, 2)), 30 * rng.lognormal(0, 0.2, spots)
        clean = rng.poisson(100 + draw_spots(SHAPE, places, heights, 1.3))
        dirt = draw_spots(SHAPE, rng.uniform(8, 376, (aggregates, 2)), 400, 2.4)
        return clean, clean + rng.poisson(dirt)

    return draw


@pytest.mark.parametrize(("find", "settings"), FINDERS)
@pytest.mark.parametrize("images", [1, 4])
@pytest.mark.parametrize(("spots", "aggregates"), [(100, 3), (400, 5)])
def test_aggregates_leave_the_faint_spots_counted(
    fields, find, settings, images, spots, aggregates
):
    clean, dirty = zip(*(fields(seed, spots, aggregates) for seed in range(images)), strict=True)
    without, with_dirt = (
        len(find(each[0], settings=nm.calibrate(list(each), settings)).table)
        for each in (clean, dirty)
    )
    assert without > spots / 2
    assert with_dirt - aggregates == pytest.approx(without, rel=0.2)  # they may enlarge the size
