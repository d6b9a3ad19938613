"""The noise of single pixels, and how often it makes a maximum of some height."""

import math
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import (
    MIRROR,
    at_least,
    mean_of_existing,
    per_plane,
    places_where,
)
from napari_moran.backend.source.frame import as_rows

# What float32 rounding makes of values from 0 to 1.
ROUNDING = 1e-5
# Second differences along both axes cancel slopes and edges (Immerkær 1996). So scaled, their
# mean size on Gaussian noise is its SD.
_DIFFERENCES = np.array([1, -2, 1], np.float32)
_TO_SD = math.sqrt(math.pi / 2) / 6
# A pixel less its four neighbours' mean has this share of the pixels' skewness.
_SKEW_KEPT = (1 - 4 / 4**3) / (1 + 4 / 4**2) ** 1.5
_SAMPLE = 1 << 16


def roughness(values: Array) -> Array:
    """Return each pixel's own estimate of the noise's SD."""
    taps = _DIFFERENCES * _TO_SD, _DIFFERENCES

    def of_plane(plane: Array) -> Array:
        rough = cv2.sepFilter2D(plane, -1, *taps, borderType=MIRROR)
        return np.asarray(np.abs(rough, out=rough))

    return per_plane(of_plane, values)


def least_noise(rough: Array, known: Array | None) -> float:
    """Return a share of the mean noise, or half a grey level where the picture has few."""
    own = as_rows(rough) if known is None else rough[known]
    if not own.size:
        return ROUNDING
    mean = cv2.mean(own)[0]
    own = own[:: max(own.size // _SAMPLE, 1)]
    half_step = cv2.minMaxLoc(own, (own > ROUNDING / 5).view(np.uint8))[0] / _TO_SD / 2
    # The tones of a drawing are no grey levels: it is smooth nearly everywhere.
    return max(c.LEAST_NOISE * mean, min(half_step, 10 * mean), ROUNDING)


def least_skew(values: Array, known: Array | None) -> float:
    """Return the skewness that the noise surely has, as a photomultiplier's does.

    It shows in how many more pixels lie below their neighbours' mean than above it.
    """
    rows = as_rows(values)
    every = max(rows.size // _SAMPLE, 1)
    own = np.s_[1:-1:every, 1:-1]
    around = (
        rows[:-2:every, 1:-1] + rows[2::every, 1:-1] + rows[1:-1:every, :-2] + rows[1:-1:every, 2:]
    )
    excess = 4 * rows[own] - around
    excess = excess if known is None else excess[as_rows(known)[own]]
    more = np.count_nonzero(excess < -ROUNDING) - np.count_nonzero(excess > ROUNDING)
    sure = (more - 4 * math.sqrt(excess.size)) / max(excess.size, 1)
    return max(float(sure) * 3 * math.sqrt(2 * math.pi) / _SKEW_KEPT, 0.0)


def local_noise(rough: Array, known: Array | None, least: float) -> Array:
    """Return the noise's SD in a square around each pixel."""

    def average(values: Array) -> Array:
        box = (c.NOISE_WINDOW,) * 2
        return per_plane(lambda plane: cv2.blur(plane, box, borderType=MIRROR), values)

    return at_least(mean_of_existing(average, rough, known), least)


def mend_spikes(values: Array, rough: Array, noise: Array, known: Array | None) -> bool:
    """Draw hot and dead pixels back to their neighbours' range; say if there were any.

    Those near the noise may be single photons, and stay.
    """
    rough, noise = rough.ravel(), noise.ravel()
    suspects = places_where(lambda part: rough[part] > 2 * c.SPIKE * noise[part], rough.size)
    suspects = suspects if known is None else suspects[known.ravel()[suspects]]
    *planes, y, x = at = np.unravel_index(suspects, values.shape)
    if not y.size or min(values.shape[-2:]) < 2:
        return False
    rows, columns = (
        (abs(place - 1), place, length - 1 - abs(length - 2 - place))
        for place, length in zip((y, x), values.shape[-2:], strict=True)
    )
    around = [values[(*planes, *place)] for place in product(rows, columns)]
    own = around.pop(4)
    low, high = np.min(around, axis=0), np.max(around, axis=0)
    nearest = np.clip(own, low, high)
    # The trace keeps rounding from deciding the ties of whole numbers.
    spike = abs(own - nearest) > (c.SPIKE + 0.01) * (high - low) + ROUNDING
    values[at] = np.where(spike, nearest, own)
    return bool(spike.any())


def filter_moments(weights: Sequence[Array]) -> tuple[float, float]:
    """Return a separable filter's SD and skewness on independent pixels that have 1 of each."""
    squares, cubes = (math.prod(float((part**n).sum()) for part in weights) for n in (2, 3))
    return math.sqrt(squares), cubes / squares**1.5


def normal_score(sds: Array, skew: Array) -> Array:
    """Return the z that is as rare as so many SDs of skewed noise (Wilson and Hilferty 1931)."""
    return np.asarray(6 / skew * (np.cbrt(1 + skew * sds / 2) - 1) + skew / 6)


def false_maxima(z: Array, shape: Sequence[int], sigmas: Sequence[float]) -> Array:
    """Return how many maxima above `z` noise has, smoothed by `sigmas` (Worsley et al. 1996)."""
    tests = np.ones(np.shape(z))
    for length, sigma in zip(shape, sigmas, strict=True):
        tests *= np.minimum(1 + length * z / (2 * math.sqrt(math.pi) * sigma), length)
    tails = np.fromiter(map(math.erfc, np.ravel(z / math.sqrt(2)).tolist()), float)
    return np.asarray(tests * tails.reshape(tests.shape) / 2)
