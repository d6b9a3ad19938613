import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_moran.backend.processing.intensity import find_padding
from napari_moran.backend.source.frame import Frame

RNG = np.random.default_rng(0)
Y, X = np.mgrid[:96, :96]
DISTANCE = np.hypot(Y - 48, X - 48)


def test_a_cleared_surround_is_padding():
    pixels = RNG.poisson(50, Y.shape) * (DISTANCE < 40)
    np.testing.assert_array_equal(find_padding(Frame.of(pixels)), DISTANCE >= 40)


@pytest.mark.parametrize(
    "pixels",
    [
        RNG.poisson(0.02, Y.shape),
        (DISTANCE < 40) * 9,
        (200 * np.exp(-(DISTANCE**2) / 200)).astype(np.uint8),
        RNG.poisson(50, Y.shape) * (np.hypot(Y % 32 - 16, X % 32 - 16) < 6),
    ],
    ids=["few photons", "a drawing", "a fading blob", "small islands"],
)
def test_a_dark_field_is_not_padding(pixels):
    assert find_padding(Frame.of(pixels)) is None


@pytest.mark.parametrize("size", [96, 400])
@pytest.mark.parametrize("islands", [True, False])
def test_one_cleared_nucleus_is_a_specimen_in_a_frame_of_any_size(size, islands):
    nucleus = np.random.default_rng(0).poisson(50, Y.shape) * (DISTANCE < 30)
    pixels = np.pad(nucleus, (0, size - 96))
    np.testing.assert_array_equal(find_padding(Frame.of(pixels), islands=islands), pixels == 0)


@pytest.mark.parametrize("islands", [True, False])
def test_a_subtracted_background_with_few_grey_levels_is_not_padding(islands):
    field = ndi.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 5)
    pixels = np.maximum(6 * field / field.std(), 0).round().astype(np.uint8)
    assert find_padding(Frame.of(pixels), islands=islands) is None


def test_clipped_noise_is_not_padding_after_a_change_of_gamma():
    rng = np.random.default_rng(0)
    light = 6 * ndi.gaussian_filter(1.0 * (DISTANCE < 35), 3)
    pixels = np.sqrt(rng.poisson(light)).astype(np.float32)
    assert find_padding(Frame.of(pixels)) is None
