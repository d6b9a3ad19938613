import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_moran.backend.processing.filters import (
    blur,
    depth_within,
    dilate,
    enlarge,
    erode,
    smoothed,
    smoothed_at,
)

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


@pytest.mark.parametrize("z_step", [0.5, 1, 3.3])
def test_depth_is_scipys_distance(z_step):
    inside = ndi.gaussian_filter(np.random.default_rng(0).normal(size=(12, 40, 33)), 3) > -0.02
    inside[5] = True
    expected = ndi.distance_transform_edt(inside, (z_step, 1, 1))
    assert np.allclose(depth_within(inside, z_step), expected, atol=1e-4)


@pytest.mark.parametrize("missing", [False, True])
def test_smoothing_at_some_pixels_is_as_everywhere(missing):
    values = np.random.default_rng(0).random((9, 30), np.float32)
    exists = values > 0.2 if missing else None
    y, x = np.indices(values.shape).reshape(2, -1)
    expected = smoothed(values, (2, 2), exists).ravel()
    assert np.allclose(smoothed_at(values, 2, exists, y, x), expected, atol=1e-6)
