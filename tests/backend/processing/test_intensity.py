import numpy as np
import pytest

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
