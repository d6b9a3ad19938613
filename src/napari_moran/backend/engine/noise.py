"""The noise of single pixels, and how often it makes a maximum of some height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from napari_moran.backend.compiled import each_at_once
from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import MIRROR, box_mean
from napari_moran.backend.source.frame import as_rows, as_volume

# What float32 rounding makes of values from 0 to 1.
ROUNDING = 1e-5
# Second differences along both axes cancel slopes and edges (Immerkær 1996). So scaled, their
# mean size on Gaussian noise is its SD.
_TO_SD = math.sqrt(math.pi / 2) / 6
_TAPS = np.array([1, -2, 1], np.float32) * _TO_SD, np.array([1, -2, 1], np.float32)
# A pixel less its four neighbours' mean has this share of the pixels' skewness.
_SKEW_KEPT = (1 - 4 / 4**3) / (1 + 4 / 4**2) ** 1.5
_SAMPLE = 1 << 16
_STRIP_ROWS, _MARGIN = 256, c.NOISE_WINDOW // 2 + 1


@dataclass(frozen=True, eq=False)
class Roughness:
    """What the pixels' own estimates of the noise's SD come to.

    Attributes
    ----------
    noise
        Their mean in a square around each pixel.
    least
        A share of their mean over all, or half a grey level where the picture has few.
    suspects, of_suspects
        The flat indices of pixels that are far rougher than their square, and their estimates.
    """

    noise: Array
    least: float
    suspects: Array
    of_suspects: Array

    @classmethod
    def of(cls, values: Array, known: Array | None) -> "Roughness":
        """Measure the `known` pixels, in strips that stay in the cache."""
        volume, noise = as_volume(values), np.empty_like(values)
        depth, height, width = volume.shape
        rows, every = max(_STRIP_ROWS, 4 * _SAMPLE // width), max(values.size // _SAMPLE, 1)
        corners = list(product(range(depth), range(0, height, rows)))

        def strip(z: int, top: int) -> tuple[float, float, int, Array, Array]:
            first = max(top - _MARGIN, 0)
            box, inner = np.s_[z, first : top + rows + _MARGIN], np.s_[top - first :]
            exists = None if known is None else as_volume(known)[box]
            rough = cv2.sepFilter2D(volume[box], -1, *_TAPS, borderType=MIRROR)
            mean = box_mean(np.abs(rough, out=rough), c.NOISE_WINDOW, exists)
            rough, mean = rough[inner][:rows], mean[inner][:rows]
            as_volume(noise)[z, top : top + rows] = mean
            high, own = rough > np.multiply(mean, 2 * c.SPIKE, out=mean), rough
            if exists is not None:
                high, own = high & exists[inner][:rows], rough[exists[inner][:rows]]
            at = np.flatnonzero(high)
            return (
                *_sum_and_step(own, every),
                own.size,
                at + (z * height + top) * width,
                rough.take(at),
            )

        strips = each_at_once(lambda corner: strip(*corner), corners, rows * width // 16)
        totals, steps, sizes, suspects, own = zip(*strips, strict=True)
        mean, half_step = sum(totals) / max(sum(sizes), 1), float(min(steps)) / _TO_SD / 2
        # The tones of a drawing are no grey levels: it is smooth nearly everywhere.
        least = max(c.LEAST_NOISE * mean, min(half_step, 10 * mean), ROUNDING)
        return cls(noise, least, np.concatenate(suspects), np.concatenate(own))


def _sum_and_step(rough: Array, every: int) -> tuple[float, float]:
    """Return the sum of some estimates, and the least that is not 0 in a sample of them."""
    if not rough.size:
        return 0.0, math.inf
    sample = np.ascontiguousarray(rough[::every]).reshape(1, -1)
    step = cv2.minMaxLoc(sample, (sample > ROUNDING / 5).view(np.uint8))[0]
    return cv2.sumElems(rough.reshape(1, -1))[0], step or math.inf


def least_skew(values: Array, known: Array | None) -> float:
    """Return the skewness that the noise surely has, as a photomultiplier's does.

    It shows in how many more pixels lie below their neighbours' mean than above it.
    """
    rows = as_rows(values)
    every = max(rows.size // _SAMPLE, 1)
    own = np.s_[1:-1:every, 1:-1]
    excess = 4 * rows[own]
    excess -= rows[:-2:every, 1:-1]
    excess -= rows[2::every, 1:-1]
    excess -= rows[1:-1:every, :-2]
    excess -= rows[1:-1:every, 2:]
    excess = excess if known is None else excess[as_rows(known)[own]]
    more = np.count_nonzero(excess < -ROUNDING) - np.count_nonzero(excess > ROUNDING)
    sure = (more - 4 * math.sqrt(excess.size)) / max(excess.size, 1)
    return max(float(sure) * 3 * math.sqrt(2 * math.pi) / _SKEW_KEPT, 0.0)


def mend_spikes(values: Array, rough: Roughness, least: float) -> bool:
    """Draw hot and dead pixels back to their neighbours' range; say if there were any.

    Those near the noise may be single photons, and stay.
    """
    suspects = rough.suspects[rough.of_suspects > 2 * c.SPIKE * least]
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
