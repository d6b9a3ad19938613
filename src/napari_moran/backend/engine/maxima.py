"""The maxima of a band-pass filter, and how much of each is due to a round blob."""

import math

import numpy as np
from numba.extending import register_jitable

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, erode
from napari_moran.backend.source.frame import as_volume


def spot_gain(narrow: float, wide: float) -> float:
    """Return what a difference of Gaussians, in spot sigmas, makes of a spot of height 1."""
    return 1 / (1 + narrow**2) - 1 / (1 + wide**2)


def round_maxima(
    response: Array, smooth: Array, least: float, sigmas: tuple[float, float]
) -> tuple[Array, Array]:
    """Return the flat indices of maxima above `least`, and the round share of each.

    With a negative `least` they are the minima below it. `response` is the difference of two
    Gaussian means of these `sigmas`, and `smooth` is the first. The share is 1 for a spot and
    nearly so for a streak; ridges and edges are left out.
    """
    extremes = (erode if least < 0 else dilate)(response, (3,) * response.ndim)
    pictures = response.ravel(), extremes.ravel(), smooth.ravel()
    height, width = response.shape[-2:]
    narrow, wide = sigmas
    # Beside a blurred edge, the response is about this many times the slope.
    edge = (wide - narrow) / math.sqrt(2)

    def band(start: int, stop: int) -> tuple[Array, Array]:
        at, share = np.empty((stop - start) * width, int), np.empty((stop - start) * width)
        count = _round_maxima(*pictures, height, width, start, stop, least, edge, at, share)
        return at[:count], share[:count]

    at, share = zip(*in_bands(band, response.size // width, width // 8), strict=True)
    return np.concatenate(at), np.concatenate(share)


def _around(values: Array, at: tuple[Array, ...]) -> tuple[Array, Array]:
    """Return the three rows' flat starts and the three columns around places, in their planes."""
    *planes, y, x = at
    height, width = values.shape[-2:]
    rows = np.array([np.maximum(y - 1, 0), y, np.minimum(y + 1, height - 1)])
    columns = np.array([np.maximum(x - 1, 0), x, np.minimum(x + 1, width - 1)])
    return (rows + planes[0] * height if planes else rows) * width, columns


def slopes(values: Array, at: tuple[Array, ...]) -> Array:
    """Return how much values change from one pixel to the next, in their steepest direction."""
    rows, columns = _around(values, at)
    above, below = values.take(rows[::2] + columns[1])
    left, right = values.take(rows[1] + columns[::2])
    return np.asarray(np.sqrt(np.square(below - above) + np.square(right - left)) / 2)


def off_rim(rise: Array, rim: Array) -> Array:
    """Return the share of a rise that is left where a glow's rim can make one of `rim`."""
    ratio = np.square(rim / (abs(rise) + ROUNDING))
    return np.asarray(np.maximum(1 - ratio * ratio, 0))


def between_pixels(values: Array, at: tuple[Array, ...]) -> tuple[Array, ...]:
    """Return where maxima lie in their planes, by a parabola along each axis."""
    rows, columns = _around(values, at)
    lines = values.take([rows + columns[1], rows[1] + columns])
    before, own, after = lines.swapaxes(0, 1)
    down, across = (after - before) / (2 * (2 * own - before - after) + ROUNDING**2)
    return *at[:-2], at[-2] + down.clip(-0.5, 0.5), at[-1] + across.clip(-0.5, 0.5)


def curvatures(values: Array, at: tuple[Array, ...], sign: int) -> Array:
    """Return how fast values fall away in their flattest and steepest direction in the plane.

    The places need not be whole. With a `sign` of -1, it is how fast values rise.
    """
    places = np.zeros((3, len(at[0])))
    places[-len(at) :] = at
    both = np.empty((2, len(at[0])))
    _curvatures(as_volume(values), places, sign, both)
    return both


@kernel
def _curvatures(values: Array, places: Array, sign: int, both: Array) -> None:
    """Interpolate second differences by a parabola along each axis."""
    _, height, width = values.shape
    for n in range(places.shape[1]):
        z, y, x = int(places[0, n]), int(places[1, n] + 0.5), int(places[2, n] + 0.5)
        down, across = _stencils(places[1, n] - y), _stencils(places[2, n] - x)
        yy = xx = xy = 0.0
        for j in range(5):
            row, own, slope, bend = _mirrored(y + j - 2, height), 0.0, 0.0, 0.0
            for i in range(5):
                value = values[z, row, _mirrored(x + i - 2, width)]
                own += value * across[i]
                slope += value * across[5 + i]
                bend += value * across[10 + i]
            yy, xx, xy = yy + own * down[10 + j], xx + bend * down[j], xy + slope * down[5 + j]
        apart = math.sqrt((xx - yy) * (xx - yy) + xy * xy / 4)
        both[0, n], both[1, n] = (sign * (xx + yy) - apart) / 2, (sign * (xx + yy) + apart) / 2


@register_jitable
def _mirrored(place: int, length: int) -> np.uint64:
    place = max(place, -1 - place)
    return np.uint64(max(min(place, 2 * length - 1 - place), 0))


@register_jitable
def _stencils(offset: float) -> tuple[float, ...]:
    """Return five pixels' weights for the value, the rise across it, and the fall around it."""
    a, b, c = offset * (offset - 1) / 2, 1 - offset * offset, offset * (offset + 1) / 2
    return 0.0, a, b, c, 0.0, -a, -b, a - c, b, c, -a, 2 * a - b, 2 * b - a - c, 2 * c - b, -c


@kernel
def heights_less_specks(
    response: Array,
    values: Array,
    smooth: Array,
    noise: Array,
    at: Array,
    share: Array,
    gains: tuple[float, float],
    discount: float,
    heights: Array,
) -> None:
    """Write the maxima's heights; `gains` are a spot's `response`, and its tip over `smooth`.

    A speck's tip is higher than its response suggests, by more than the noise explains. At most
    three quarters go, so that the smallest spots still rank by their light.
    """
    for n in range(len(at)):
        here = np.uint64(at[n])
        height = response[here] / gains[0]
        excess = (values[here] - smooth[here] - 2 * noise[here]) / gains[1] - height
        whole = height * share[n]
        left = whole - discount * excess * (excess > 0)
        heights[n] = left if left > whole / 4 else whole / 4


@kernel
def _round_maxima(
    response: Array,
    extremes: Array,
    smooth: Array,
    height: int,
    width: int,
    start: int,
    stop: int,
    least: float,
    edge: float,
    at: Array,
    share: Array,
) -> int:
    """Take derivatives within each plane, so that a spot's length along z does not matter."""
    count = 0
    for row in range(start, stop):
        first, y, listed = row * width, row % height, count
        for pixel in range(np.uint64(first), np.uint64(first + width)):
            at[np.uint64(listed)] = pixel  # kept only by counting it, which spares a branch
            listed += response[pixel] == extremes[pixel]
        for n in range(count, listed):
            here = at[n]
            if response[here] * least < least * least:
                continue
            up, down = here - width * (y > 0), here + width * (y < height - 1)
            left, right = -1 * (here > first), 1 * (here < first + width - 1)
            yy = 2 * smooth[here] - smooth[up] - smooth[down]
            xx = 2 * smooth[here] - smooth[here + left] - smooth[here + right]
            xy = (
                smooth[up + left]
                + smooth[down + right]
                - (smooth[up + right] + smooth[down + left])
            )
            dy, dx = smooth[down] - smooth[up], smooth[here + right] - smooth[here + left]
            ridge = math.sqrt((yy - xx) * (yy - xx) + xy * xy / 4) / abs(yy + xx)
            steep = edge / 2 / response[here]
            at[count] = here
            share[count] = 1 - ridge * math.sqrt(ridge) - (dy * dy + dx * dx) * steep * steep
            count += share[count] > 0
    return count
