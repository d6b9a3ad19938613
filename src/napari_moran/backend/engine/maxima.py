"""The maxima of a band-pass filter, and how much of each is due to a round blob."""

import math

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, places_where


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
    flat, highest = response.ravel(), dilate(response, (3,) * response.ndim).ravel()
    bars = np.broadcast_to(np.ravel(least).astype(np.float32, copy=False), flat.shape)
    at = places_where(lambda n: (flat[n] >= highest[n]) & (flat[n] >= bars[n]), flat.size)
    narrow, wide = sigmas
    # Beside a blurred edge, the response is about this many times the slope.
    edge = (wide - narrow) / math.sqrt(2)
    share = np.empty(len(at))
    _round_share(flat, smooth.ravel(), *smooth.shape[-2:], at, edge, share)
    round_ones = (share > 0).nonzero()[0]
    return at[round_ones], share[round_ones]


def around(values: Array, at: tuple[Array, ...]) -> Array:
    """Return the 3 × 3 values around some places, within their planes, as (3, 3, N)."""
    *planes, y, x = at
    height, width = values.shape[-2:]
    rows = np.array([np.maximum(y - 1, 0), y, np.minimum(y + 1, height - 1)])
    columns = np.array([np.maximum(x - 1, 0), x, np.minimum(x + 1, width - 1)])
    rows = rows + planes[0] * height if planes else rows
    return values.take(rows[:, None] * width + columns)


def least_curvature(values: Array, at: tuple[Array, ...]) -> Array:
    """Return how fast values fall away in their flattest direction within the plane."""
    above, beside, below = around(values, at)
    yy, xx = 2 * beside[1] - above[1] - below[1], 2 * beside[1] - beside[0] - beside[2]
    xy = (above[0] + below[2] - above[2] - below[0]) / 2
    return np.asarray(xx + yy - np.hypot(xx - yy, xy)) / 2


@kernel
def _round_share(
    response: Array, smooth: Array, height: int, width: int, at: Array, edge: float, share: Array
) -> None:
    """Take derivatives within each plane, so that a spot's length along z does not matter."""
    y = first = 0
    for n in range(len(at)):
        here = at[n]
        while here >= first + width:  # the places ascend, and dividing is slow
            first, y = first + width, y + 1 if y + 1 < height else 0
        up, down = here - width * (y > 0), here + width * (y < height - 1)
        left, right = -1 * (here > first), 1 * (here < first + width - 1)
        yy = 2 * smooth[here] - smooth[up] - smooth[down]
        xx = 2 * smooth[here] - smooth[here + left] - smooth[here + right]
        xy = (smooth[up + left] + smooth[down + right]) - (smooth[up + right] + smooth[down + left])
        dy, dx = smooth[down] - smooth[up], smooth[here + right] - smooth[here + left]
        share[n] = 0
        if (yy + xx) * response[here] != 0:
            ridge = math.sqrt((yy - xx) * (yy - xx) + xy * xy / 4) / abs(yy + xx)
            steep = edge / 2 / response[here]
            share[n] = 1 - ridge * math.sqrt(ridge) - (dy * dy + dx * dx) * steep * steep
