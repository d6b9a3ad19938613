import numpy as np
import pytest


@pytest.fixture(scope="session")
def draw_spots():
    """Return a function that draws Gaussian spots at (z,) y, x positions on zero."""

    def draw(shape, centres, heights=100, sigma=1.5):
        grid = np.indices(shape, float)
        light = np.zeros(shape)
        sigmas = np.broadcast_to(sigma, len(shape))
        for centre, height in zip(centres, np.broadcast_to(heights, len(centres)), strict=True):
            squares = sum(((g - c) / s) ** 2 for g, c, s in zip(grid, centre, sigmas, strict=True))
            light += height * np.exp(-squares / 2)
        return light

    return draw
