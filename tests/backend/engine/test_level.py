"""The choice of a level, on heights alone."""

import numpy as np
import pytest

from napari_moran.backend.engine.level import Grain, choose_level
from napari_moran.backend.engine.texture import Texture


@pytest.mark.parametrize("reach", [40, 50])
def test_a_crowd_that_rises_well_above_the_texture_is_not_taken_for_a_blank(reach):
    heights = np.random.default_rng(0).triangular(0, 20, 120, 15000)
    grain = Grain(heights, 7e5, Texture(np.empty(0), np.empty(0)))
    level = choose_level([heights], np.ones(len(heights)), [grain], reach, 0, segments=True)
    assert level == pytest.approx(reach, rel=0.1)
