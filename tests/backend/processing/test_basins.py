import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi

from napari_moran.backend.processing.basins import Basins


@given(st.integers(0, 1000), st.sampled_from([(9, 12), (1, 15), (4, 5, 6)]))
def test_each_pixel_belongs_to_the_peak_that_its_steepest_climb_reaches(seed, shape):
    rng = np.random.default_rng(seed)
    landscape = rng.permutation(np.prod(shape)).reshape(shape).astype(np.float32)
    inside = rng.random(shape) < 0.8
    basins = Basins.of(landscape, inside)
    labels = basins.painted(np.arange(len(basins.heights)) + 1)
    uphill = ndi.maximum_filter(np.where(inside, landscape, -1), 3, mode="constant", cval=-1)
    step = dict(zip(landscape[inside], uphill[inside], strict=True))
    for height, label in zip(landscape[inside], labels[inside], strict=True):
        while step[height] != height:
            height = step[height]
        assert basins.heights[label - 1] == height
    assert not labels[~inside].any()


def test_hills_join_over_a_high_pass_only():
    landscape = np.array([[9, 5, 6, 1, 4]], np.float32)
    basins = Basins.of(landscape, landscape > 0)
    assert basins.joined(basins.heights - 2).tolist() == [0, 0, 2]
    assert basins.joined(basins.heights).tolist() == [0, 1, 2]
    assert basins.joined(basins.heights, share=0.5).tolist() == [0, 0, 2]
