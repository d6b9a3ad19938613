"""The maxima of a band-pass filter, and how much of each is due to a round blob."""

import math

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate
from napari_moran.backend.source.frame import as_volume


def spot_gain(narrow: float, wide: float) -> float:
    """Return what a difference of Gaussians, in spot sigmas, makes of a spot of height 1."""
    return 1 / (1 + narrow**2) - 1 / (1 + wide**2)


def round_maxima(
    response: Array, smooth: Array, least: Array | float, sigmas: tuple[float, float]
) -> tuple[Array, Array]:
    """Return the flat indices of maxima above `least`, and the round share of each.

    `response` is the difference of two Gaussian means of these `sigmas`, and `smooth` is the
    first. The share is 1 for a spot and nearly so for a streak; ridges and edges are left out.
    """
    highest = dilate(response, (3,) * response.ndim)
    at = np.flatnonzero(response >= np.maximum(highest, least, out=highest))
    narrow, wide = sigmas
    # Beside a blurred edge, the response is about this many times the slope.
    edge = (wide - narrow) / math.sqrt(2)
    share = _round_share(as_volume(response), as_volume(smooth), at, edge)
    return at[share > 0], share[share > 0]


def around(values: Array, at: tuple[Array, ...]) -> list[list[Array]]:
    """Return the 3 × 3 values around some places, within their planes."""
    *planes, y, x = at
    rows, columns = (
        (np.maximum(place - 1, 0), place, np.minimum(place + 1, length - 1))
        for place, length in zip((y, x), values.shape[-2:], strict=True)
    )
    return [[values[(*planes, row, column)] for column in columns] for row in rows]


def least_curvature(values: Array, at: tuple[Array, ...]) -> Array:
    """Return how fast values fall away in their flattest direction within the plane."""
    above, beside, below = around(values, at)
    yy, xx = 2 * beside[1] - above[1] - below[1], 2 * beside[1] - beside[0] - beside[2]
    xy = (above[0] + below[2] - above[2] - below[0]) / 2
    return np.asarray(xx + yy - np.hypot(xx - yy, xy)) / 2


@kernel
def _round_share(response: Array, smooth: Array, at: Array, edge: float) -> Array:
    """Take derivatives within each plane, so that a spot's length along z does not matter."""
    _, height, width = smooth.shape
    share = np.zeros(len(at))
    for n in range(len(at)):
        row, x = at[n] // width, at[n] % width
        z, y = row // height, row % height
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        left, right = max(x - 1, 0), min(x + 1, width - 1)
        yy = 2 * smooth[z, y, x] - smooth[z, up, x] - smooth[z, down, x]
        xx = 2 * smooth[z, y, x] - smooth[z, y, left] - smooth[z, y, right]
        xy = (smooth[z, up, left] + smooth[z, down, right]) - (
            smooth[z, up, right] + smooth[z, down, left]
        )
        dy, dx = smooth[z, down, x] - smooth[z, up, x], smooth[z, y, right] - smooth[z, y, left]
        if (yy + xx) * response[z, y, x] != 0:
            ridge = ((yy - xx) * (yy - xx) + xy * xy / 4) / ((yy + xx) * (yy + xx))
            slope = (dy * dy + dx * dx) * (edge / 2 / response[z, y, x]) ** 2
            share[n] = 1 - ridge**0.75 - slope
    return share
