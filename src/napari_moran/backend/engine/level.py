"""Where objects end and clutter begins: one level, and one least SNR, for an experiment."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array

# The SNRs that a threshold is chosen among.
SNRS = np.arange(c.LEAST_SNR, 9, 0.01)
# The upper quartile of the matched filter's minima in white noise, in its SDs.
_WHITE_QUARTILE = 1.55
# In a Gaussian texture, one maximum in 32 is at least this many times that quartile.
_GAUSSIAN_SPREAD = 1.55
# The levels that are weighed, as natural logarithms of their share of the expected one.
_STEP = 0.04
_AWAY = np.arange(-100, 101) * _STEP


class Grain(NamedTuple):
    """What a frame holds besides objects.

    Attributes
    ----------
    heights
        Those of all the finder's maxima, in intensity units.
    windows
        The area that they lie in, in squares of the filter's sigma.
    maxima, minima
        All those of a filter matched to spots, in SDs of the pixel noise.
    """

    heights: Array
    windows: float
    maxima: Array
    minima: Array


def strict_snr(by_chance: Array, false_objects: float) -> float:
    """Return the SNR that noise passes so many times; `by_chance` is how often for each of SNRS."""
    return round(float(SNRS[np.argmax(by_chance <= max(false_objects, by_chance[-1]))]), 2)


def least_snr(snrs: Array, high_enough: Array, by_chance: Array, strict: float) -> float:
    """Return the `strict` SNR, or a lower one if many objects lie just under it.

    It falls as long as only a small share of what that adds can be noise (Benjamini and
    Hochberg 1995). The very faintest candidates show how much more there is than theory says.
    """
    faintest = np.searchsorted(SNRS, c.LEAST_SNR + 0.5)
    excess = np.count_nonzero(snrs < SNRS[faintest]) / (by_chance[0] - by_chance[faintest] + 1)
    first = np.searchsorted(SNRS, strict - 1e-6)
    below = np.searchsorted(np.sort(snrs[high_enough]), SNRS)
    added = np.maximum(below[first] - below - c.OUTLIERS, 0)
    false = (by_chance - by_chance[first]) * max(excess, 1)
    return round(float(SNRS[np.argmax(false <= c.FALSE_SHARE * added)]), 2)


def choose_level(
    by_frame: Sequence[Array], noises: Array, grains: Sequence[Grain], order: float | None
) -> float:
    """Return the least height of an object, given each frame's significant candidates' heights.

    The level is expected where clutter ends, at a few times the ordinary maximum. It moves from
    there to a gap among the heights, if one is near, and stays above the background's texture.
    `order` is None for detection.
    """
    heights = np.concatenate(by_frame)
    heights, noises = heights[heights > 0], noises[heights > 0]
    if not heights.size:
        return 0.0
    area, times = (
        (c.DETECT_AREA, c.DETECT_CLUTTER) if order is None else (c.SEGMENT_AREA, c.SEGMENT_CLUTTER)
    )
    typical = _typical(np.sort(heights), len(grains))
    # From here on, heights are shares of the typical one, and noise is that around such objects.
    heights = heights / typical
    noise = math.exp(np.average(np.log(noises), weights=np.minimum(heights, 1) ** 2)) / typical
    windows = sum(grain.windows for grain in grains)
    maxima = np.concatenate([grain.heights for grain in grains]) / typical
    ordinary = _of_rank(maxima, int(windows / area))

    # In a field full of objects the ordinary maximum is one of them, and so are the fainter.
    full = max(times * ordinary, 1) ** 3
    clutter = min(times * math.sqrt(max(ordinary**2 - noise**2, 0)), c.MOST_SHARE) / full
    # Clutter grows in number as the level falls. Where maxima do not, they are dim objects.
    clutter *= min(max(4 * (_growth(maxima, ordinary) - c.GROWTH) + 1, 0), 1)
    # Bright spots have rings and ghosts, and only a crowd as dense as spots can be hides them.
    packed = _of_rank(maxima, int(windows / c.DETECT_AREA))
    crowd = max(times * packed * (1 if order is None else 2.5), 1) ** 3  # the lag has fewer maxima
    # They follow a frame's own spots, so the brightest frames must not speak for all.
    ghosts = c.SPOT_SHARE * _dimming(by_frame, grains, typical)
    expected = max(clutter, ghosts / max((order or 1) - 0.5, 1) / crowd)
    texture = noise * _texture(grains)
    expected = max(expected, texture, c.LEAST_SHARE)
    shift = _towards_gap(np.log(heights / expected), texture / expected, max(1 / expected, 1))
    return typical * expected * math.exp(shift)


def _growth(heights: Array, level: float) -> float:
    """Return how many times more heights pass half the level than all of it, less its doubt."""
    many, few = (np.count_nonzero(heights > each) + 1 for each in (level / 2, level))
    return float(many - 2 * math.sqrt(many) - c.OUTLIERS) / few


def _towards_gap(logs: Array, least: float, most: float) -> float:
    """Return a mean of the logarithms near 0, weighted towards gaps in `logs`.

    Unlike the best of them, it moves smoothly. `least` and `most` bound the ratios.
    """
    counts = np.histogram(logs, len(_AWAY), (_AWAY[0] - _STEP / 2, _AWAY[-1] + _STEP / 2))[0]
    density = np.log(_spread(counts / _STEP, c.LEVEL_LEEWAY / 2) + 1)
    gap = _spread(density, 2 * c.LEVEL_LEEWAY) - density
    weights = np.exp(c.GAP_POWER * gap - 0.5 * (_AWAY / c.LEVEL_LEEWAY) ** 2)
    weights *= np.clip((_AWAY - math.log(max(least, 1e-9))) / _STEP + 1, 0, 1)
    weights *= np.clip((math.log(most) - _AWAY) / _STEP + 1, 0, 1)
    return float(weights @ _AWAY / weights.sum())


def _spread(values: Array, sigma: float) -> Array:
    taps = np.exp(-0.5 * (_AWAY / sigma) ** 2)
    return np.convolve(values, taps / taps.sum(), "same")


def _typical(ascending: Array, frames: int) -> float:
    """Return the height that halves the sum of squared heights, with the very highest clipped."""
    outliers = min(max(c.OUTLIERS * frames, len(ascending) // 300), len(ascending) // 2 + 1)
    clipped = np.minimum(ascending, ascending[-outliers])
    energy = np.cumsum((clipped / clipped[-1]) ** 2)
    return float(np.interp(energy[-1] / 2, energy, clipped))


def _dimming(by_frame: Sequence[Array], grains: Sequence[Grain], typical: float) -> float:
    """Return a mean of the frames' own typical heights over that of all, led by the dim ones.

    Grain lies in the bright frames too, and a dim group's objects do not. So faint candidates
    speak for a frame only where it has over twice as many as the bright frames.
    """
    rows = [
        (_typical(np.sort(shares), 1), len(shares), np.sum(shares < c.SPOT_SHARE), grain.windows)
        for heights, grain in zip(by_frame, grains, strict=True)
        if len(shares := heights[heights > 0] / typical)
    ]
    own, number, faint, windows = np.array(rows).T
    beside_bright = windows * np.average(faint / windows, weights=number * own**2)
    weights = number - np.minimum(faint, 2 * beside_bright + c.OUTLIERS)
    return min(float(np.average(own**-2, weights=weights) ** -0.5), 1)


def _texture(grains: Sequence[Grain]) -> float:
    """Return how many noise SDs the background's own maxima reach, beyond what noise explains.

    Texture has minima as deep as its maxima are high. The gaps in a crowd are far shallower
    than its objects, or those are more alike than any texture's maxima.
    """
    maxima, minima = map(np.concatenate, zip(*(grain[2:] for grain in grains), strict=True))
    rank = len(minima) // 4
    if not rank:
        return 0.0
    high, deep = _of_rank(maxima, rank), _of_rank(minima, rank)
    alike = max(_GAUSSIAN_SPREAD * high / (_of_rank(maxima, rank // 8) or 1), 1)
    alike = alike if rank >= 2 * c.OUTLIERS else 1
    plain = 1 / (1 + min(alike * high / deep / c.CROWDED, 10) ** 16)
    return c.TEXTURE_REACH * math.sqrt(max(deep**2 - _WHITE_QUARTILE**2, 0)) * plain


def _of_rank(values: Array, higher: int) -> float:
    """Return the value that so many others exceed; 0 if there are too few."""
    return float(np.partition(values, -higher - 1)[-higher - 1]) if higher < len(values) else 0.0
