import numpy as np
import pytest


@pytest.fixture
def pixels():
    """Nine discs of radius 6 at 24, 64 and 104, and a faint one at (44, 84)."""
    y, x = np.mgrid[:128, :128]
    discs = [(a, b, 300) for a in (24, 64, 104) for b in (24, 64, 104)] + [(44, 84, 40)]
    light = sum(top / (1 + np.exp(np.hypot(y - a, x - b) - 6)) for a, b, top in discs)
    return np.random.default_rng(0).normal(200 + light, 4).astype(np.uint16)
