"""Where objects end and clutter begins: one level, and one least SNR, for an experiment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array

# The SNRs that a threshold is chosen among.
SNRS = np.arange(c.LEAST_SNR, 9, 0.01)
# The upper quartile of a band-pass filter's round minima in white noise, in its SDs.
_WHITE_QUARTILE = 1.55


@dataclass(frozen=True, eq=False)
class Grain:
    """The heights of all of a band-pass filter's maxima and minima, and the noise at the minima."""

    maxima: Array
    minima: Array
    noise: Array


def least_snr(snrs: Array, by_chance: Array, false_objects: float) -> float:
    """Return the SNR that noise passes `false_objects` times, or less if many objects lie there.

    `by_chance` is how many maxima noise gives above each of `SNRS`. The threshold falls as long
    as only a small share of what that adds can be noise (Benjamini and Hochberg 1995).
    """
    strict = np.argmax(by_chance <= max(false_objects, by_chance[-1]))
    below = np.searchsorted(np.sort(snrs), SNRS)
    added = np.maximum(below[strict] - below - c.OUTLIERS, 0)
    return round(float(SNRS[np.argmax(by_chance <= by_chance[strict] + c.FALSE_SHARE * added)]), 2)


def choose_level(heights: Array, grains: Sequence[Grain]) -> float:
    """Return the least height of an object, given those of all significant candidates.

    It is a mean over all levels above the texture, weighted towards a share of the typical
    object and towards where the count depends least on the level. So it finds a gap between
    clutter and objects, and yet moves smoothly.
    """
    texture = _texture(grains)
    heights = np.sort(heights[heights > 0])
    if not heights.size:
        return texture
    typical = _typical(heights)
    # The more the faint candidates outnumber those near the typical one, the more are clutter.
    clear = np.sum(1 / (1 + (typical / 3 / heights) ** 8))
    share = min(c.LEAST_SHARE * math.sqrt(len(heights) / clear), c.MOST_SHARE)
    expected = max(share * typical, texture)

    away, step = np.linspace(-5 * c.LEVEL_LEEWAY, 5 * c.LEVEL_LEEWAY, 201, retstep=True)
    place = ((np.log(heights / expected) - away[0]) / step).round().clip(-1, len(away))
    counts = np.bincount(place.astype(int) + 1, minlength=len(away) + 2)
    nearness = np.exp(-0.5 * ((away[:, None] - away) / c.HEIGHT_SPREAD) ** 2)
    density = nearness @ counts[1:-1] / (c.HEIGHT_SPREAD * math.sqrt(2 * math.pi))
    above = counts[::-1].cumsum()[::-1][1:-1]
    # How fast the count falls as the level rises, both as logarithms; steep if none is left.
    slope = (density + 2) / (above + 0.5)
    weights = np.exp(-0.5 * (away / c.LEVEL_LEEWAY) ** 2) / (slope + c.FLAT) ** c.STEADINESS
    weights *= np.clip((np.log(expected / max(texture, 1e-9 * expected)) + away) / step + 1, 0, 1)
    return float(expected * np.exp(weights @ away / weights.sum()))


def _typical(ascending: Array) -> float:
    """Return the height that halves the sum of squared heights, with the very highest clipped."""
    outliers = min(max(c.OUTLIERS, len(ascending) // 300), len(ascending) // 2 + 1)
    clipped = np.minimum(ascending, ascending[-outliers])
    energy = np.cumsum((clipped / clipped[-1]) ** 2)
    return float(np.interp(energy[-1] / 2, energy, clipped))


def _texture(grains: Sequence[Grain]) -> float:
    """Return how high the background's own maxima reach, beyond what noise explains.

    Texture has minima as deep as its maxima are high. The gaps in a crowd are far shallower
    than its objects, and are no texture.
    """
    maxima, minima, noise = (
        np.concatenate([getattr(grain, name) for grain in grains])
        for name in ("maxima", "minima", "noise")
    )
    rank = len(minima) // 4 + 1
    if rank < c.OUTLIERS or rank > len(maxima):
        return 0.0
    high, deep = (float(np.partition(each, -rank)[-rank]) for each in (maxima, minima))
    ratio = float(np.partition(minima / noise, -rank)[-rank]) / _WHITE_QUARTILE
    beyond_noise = deep * np.sqrt(max(1 - 1 / ratio**2, 0))
    plain = 1 / (1 + min(high / deep / c.CROWDED, 10) ** 16)
    return float(c.TEXTURE_REACH * beyond_noise * plain)
