import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_moran.backend.processing.filters import blur, dilate, enlarge, erode

SHAPES = pytest.mark.parametrize("shape", [(11, 14), (7, 11, 14)])


def values(shape):
    return np.random.default_rng(0).random(shape, np.float32)


@SHAPES
def test_filters_agree_with_scipy(shape):
    data, sigmas, sizes = values(shape), (2, 1, 3)[-len(shape) :], (3, 5, 7)[-len(shape) :]
    expected = ndi.gaussian_filter(data, sigmas, mode="constant", truncate=3)
    np.testing.assert_allclose(blur(data, sigmas), expected, atol=1e-5)
    np.testing.assert_array_equal(erode(data, sizes), ndi.minimum_filter(data, sizes))
    np.testing.assert_array_equal(dilate(data, sizes), ndi.maximum_filter(data, sizes))


@SHAPES
def test_blocks_are_enlarged_in_place(shape):
    sums, factors = values(shape), (2, 3, 4)[-len(shape) :]
    shape = np.multiply(shape, factors) - 1
    expected = ndi.zoom(sums, factors, order=1, mode="nearest", grid_mode=True)
    cropped = expected[tuple(slice(length) for length in shape)]
    np.testing.assert_allclose(enlarge(sums, factors, shape), cropped, rtol=1e-4)
