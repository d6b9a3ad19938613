"""Where objects end and clutter begins: one level, and one least SNR, for an experiment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array

# The SNRs that a threshold is chosen among.
SNRS = np.arange(c.LEAST_SNR, 9, 0.01)
# The upper quartile of the matched filter's minima in white noise, in its SDs.
_WHITE_QUARTILE = 1.55
# The levels that are weighed, as natural logarithms of their share of the expected one.
_STEP = 0.04
_AWAY = np.arange(-100, 101) * _STEP


@dataclass(frozen=True, eq=False)
class Grain:
    """A frame's small ups and downs, each in SDs of its pixel noise.

    `maxima` and `minima` are the matched filter's, and `ordinary` are all maxima of the
    finder's own filter, most of which are no objects.
    """

    maxima: Array
    minima: Array
    ordinary: Array


def least_snr(snrs: Array, by_chance: Array, false_objects: float) -> float:
    """Return the SNR that noise passes `false_objects` times, or less if many objects lie there.

    `by_chance` is how many maxima noise gives above each of `SNRS`. The threshold falls as long
    as only a small share of what that adds can be noise (Benjamini and Hochberg 1995).
    """
    strict = np.argmax(by_chance <= max(false_objects, by_chance[-1]))
    below = np.searchsorted(np.sort(snrs), SNRS)
    added = np.maximum(below[strict] - below - c.OUTLIERS, 0)
    return round(float(SNRS[np.argmax(by_chance <= by_chance[strict] + c.FALSE_SHARE * added)]), 2)


def choose_level(heights: Array, noises: Array, grains: Sequence[Grain], *, segments: bool) -> float:
    """Return the least height of an object, given the significant candidates of all frames.

    Where faint candidates outnumber the clear ones they are clutter, and the level is expected
    at so many `times` the ordinary maximum. It moves from there to a gap among the heights, if
    one is near, and is never within the reach of the background's texture.
    """
    heights, noises = heights[heights > 0], noises[heights > 0]
    if not heights.size:
        return 0.0
    typical = _typical(np.sort(heights), len(grains))
    noise = math.exp(np.average(np.log(noises), weights=np.minimum(heights / typical, 1) ** 2))
    maxima, minima, ordinary = map(
        np.concatenate, zip(*(vars(g).values() for g in grains), strict=True)
    )
    texture = noise * _texture(maxima, minima)

    usual = noise * _of_rank(ordinary, len(ordinary) // 4) + 1e-9 * typical
    # In a field full of objects, or one with few faint candidates, the faint ones are objects.
    cluttered = min(typical / usual / c.FULL, 1)
    if segments:  # the lag has few maxima but those of objects, so `usual` may be one
        clear = np.sum(1 / (1 + (typical / 3 / heights) ** 4))
        cluttered *= min(len(heights) / clear / c.CLUTTERED, 1)
    times = c.SEGMENT_CLUTTER if segments else c.DETECT_CLUTTER
    most = c.MOST_SHARE * cluttered**1.5
    expected = max(min(most * typical, times * usual), c.LEAST_SHARE * typical, texture)
    bounds = texture / expected, max(typical / expected, 1)
    return expected * math.exp(_towards_gap(np.log(heights / expected), *bounds))


def _towards_gap(logs: Array, least: float, most: float) -> float:
    """Return a mean of the levels near 0, which moves smoothly, weighted towards gaps in `logs`."""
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


def _texture(maxima: Array, minima: Array) -> float:
    """Return how many noise SDs the background's own maxima reach, beyond what noise explains.

    Texture has minima as deep as its maxima are high. The gaps in a crowd are far shallower
    than its objects, and are no texture.
    """
    rank = len(minima) // 4
    if not rank:
        return 0.0
    high, deep = _of_rank(maxima, rank), _of_rank(minima, rank)
    plain = 1 / (1 + min(high / deep / c.CROWDED, 10) ** 16)
    return c.TEXTURE_REACH * math.sqrt(max(deep**2 - _WHITE_QUARTILE**2, 0)) * plain


def _of_rank(values: Array, higher: int) -> float:
    """Return the value that so many others exceed; 0 if there are too few."""
    return float(np.partition(values, -higher - 1)[-higher - 1]) if higher < len(values) else 0.0
