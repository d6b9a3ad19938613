"""A frame made ready for filtering: objects high, spikes mended, and its noise known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy import special

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import blur, erode, mean_of_existing, per_plane, square
from napari_moran.backend.processing.intensity import existing, find_padding
from napari_moran.backend.source.frame import Frame, as_rows

# Second differences along both axes cancel slopes and edges (Immerkær 1996). So scaled, their
# mean size on Gaussian noise is its SD.
_DIFFERENCES = np.array([1, -2, 1], np.float32)
_TO_SD = math.sqrt(math.pi / 2) / 6
# What float32 rounding makes of values from 0 to 1.
ROUNDING = 1e-5
MIRROR = cv2.BORDER_REFLECT
Places = tuple[Array, ...]


@dataclass(frozen=True)
class Survey:
    """What is measured on a whole frame, and must be the same for all its chunks.

    Attributes
    ----------
    padded
        Whether flat patches of the lowest value lie outside the picture.
    limits
        The lowest and highest value, without those that mark missing data.
    least_noise
        The SD assumed where the picture is clipped or flat, in intensity units.
    """

    padded: bool
    limits: tuple[float, float]
    least_noise: float | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """Float32 `values` from 0 to about 1, in steps of `unit`, which is negative for dark objects.

    `exists` is None if every pixel does. `noise` is the SD of single pixels around each place.
    """

    values: Array
    exists: Array | None
    noise: Array
    unit: float
    aspect: tuple[float, ...]
    survey: Survey

    @classmethod
    def of(cls, frame: Frame, survey: Survey, *, dark: bool, mend: bool = True) -> "Picture":
        """Convert a frame; `mend` draws hot and dead pixels back to their neighbours' range."""
        low, high = survey.limits
        unit = (high - low or 1.0) * (-1 if dark else 1)
        with np.errstate(over="ignore", invalid="ignore"):  # only in pixels that do not exist
            values = frame.floats - (high if dark else low)
            values /= unit
            values = values.astype(np.float32, copy=False)
        exists = searched_pixels(frame, survey)
        known = None
        if exists is not None:
            values[~exists] = 0
            known = erode(exists.view(np.uint8), square(3, exists.ndim)).view(bool)
        rough = _roughness(values)
        if survey.least_noise is None:
            survey = replace(survey, least_noise=_least_noise(rough, known) * abs(unit))
        least = np.float32((survey.least_noise or 0) / abs(unit))
        noise = _local_mean(rough, known, least)
        if mend and _mend(values, rough, noise, known):
            noise = _local_mean(_roughness(values), known, least)
        return cls(values, exists, noise, unit, frame.aspect, survey)

    def in_cells(self, cells: Array) -> "Picture":
        """Return the picture with nothing outside the cells."""
        exists = cells > 0 if self.exists is None else (cells > 0) & self.exists
        return replace(self, values=self.values * exists, exists=exists)

    def intensity(self, values: Array) -> Array:
        """Return values as the frame has them."""
        return self.survey.limits[self.unit < 0] + self.unit * values.astype(float)

    def noise_at(self, at: Places, sigma: float) -> Array:
        """Return the pixel noise as a filter of this sigma meets it at some places.

        Of the four squares that meet there the second noisiest counts, which at a cell's rim
        lies inside the cell. Near the border the filter sees pixels twice.
        """
        *planes, y, x = at
        half, (height, width) = c.NOISE_WINDOW // 2, self.noise.shape[-2:]
        a, b, d, e = (
            self.noise[(*planes, np.clip(y + dy, 0, height - 1), np.clip(x + dx, 0, width - 1))]
            for dy, dx in product((-half, half), repeat=2)
        )
        noise = np.maximum(
            np.minimum(np.maximum(a, b), np.maximum(d, e)),
            np.maximum(np.minimum(a, b), np.minimum(d, e)),
        ).astype(float)
        for place, length, step in zip(at, self.noise.shape, self.aspect, strict=True):
            inside = (np.minimum(place, length - 1 - place) + 0.5) * step / sigma
            noise = noise * np.sqrt(1 + np.exp(-inside * inside))
        return np.asarray(noise)


def survey_of(frames: Sequence[Frame], padded: bool | None, specimen: float) -> Survey:
    """Find the padding and the limits of one frame from its parts; see `find_padding`."""
    lows, highs = zip(*map(_measured_limits, frames), strict=True)
    if padded is None:
        padded = any(find_padding(frame, specimen=specimen) is not None for frame in frames)
    low, high = min(lows), max(highs)
    return Survey(padded, (low, high))


def searched_pixels(frame: Frame, survey: Survey) -> Array | None:
    """Return the pixels that are neither missing nor padding; None if that is all of them."""
    exists = existing(frame, survey.padded)
    if frame.limits == survey.limits:
        return exists
    low, high = survey.limits
    far = c.NO_DATA * (high - low)
    measured = (frame.floats >= np.float64(low - far)) & (frame.floats <= np.float64(high + far))
    return np.asarray(measured if exists is None else measured & exists)


def smoothed(values: Array, sigmas: Sequence[float], exists: Array | None) -> Array:
    """Return the Gaussian mean of the pixels that exist, mirrored at the border."""
    return mean_of_existing(lambda plane: blur(plane, sigmas, MIRROR), values, exists)


def filter_moments(weights: Sequence[Array]) -> tuple[float, float]:
    """Return a separable filter's SD and skewness on independent pixels that have 1 of each."""
    squares, cubes = (math.prod(float((part**n).sum()) for part in weights) for n in (2, 3))
    return math.sqrt(squares), cubes / squares**1.5


def normal_score(sds: Array, noise: Array, background: Array, skew_kept: float) -> Array:
    """Return the z that is as rare as so many SDs of photon noise (Wilson and Hilferty 1931).

    Counts of photons have a skewness of their SD over their mean, and the darkest pixel stands
    for no light. `skew_kept` is the share of that skewness which the filter lets through.
    """
    skew = skew_kept * noise / (np.maximum(background, 0) + noise / 3)
    return np.asarray(6 / skew * (np.cbrt(1 + skew * sds / 2) - 1) + skew / 6)


def false_maxima(z: Array, shape: Sequence[int], sigmas: Sequence[float]) -> Array:
    """Return how many maxima above `z` noise has, smoothed by `sigmas` (Worsley et al. 1996)."""
    tests = np.ones(np.shape(z))
    for length, sigma in zip(shape, sigmas, strict=True):
        tests *= np.minimum(1 + length * z / (2 * math.sqrt(math.pi) * sigma), length)
    return np.asarray(tests * special.ndtr(-z))


def _measured_limits(frame: Frame) -> tuple[float, float]:
    """Return the frame's limits, or the next values where those are absurdly far out."""
    low, high = frame.limits
    if frame.pixels.dtype.kind != "f" or low == high:
        return low, high
    every = np.s_[:: frame.pixels.size // 4096 | 1]
    sample = frame.pixels.ravel()[every].astype(float)
    sample = sample if frame.valid is None else sample[frame.valid.ravel()[every]]
    sample = sample[(low < sample) & (sample < high)]
    far = c.NO_DATA * float(np.ptp(sample)) if sample.size else 0.0
    if not far or (sample.min() - far <= low and high <= sample.max() + far):
        return low, high
    values = frame.pixels.ravel() if frame.valid is None else frame.pixels[frame.valid]
    values = values[(sample.min() - far <= values) & (values <= sample.max() + far)]
    return float(values.min()), float(values.max())


def _roughness(values: Array) -> Array:
    taps = _DIFFERENCES * _TO_SD, _DIFFERENCES
    rough = per_plane(lambda plane: cv2.sepFilter2D(plane, -1, *taps, borderType=MIRROR), values)
    return np.asarray(np.abs(rough, out=rough))


def _least_noise(rough: Array, known: Array | None) -> float:
    """Return a share of the mean noise, or half a grey level where the picture has few."""
    own = as_rows(rough) if known is None else rough[known]
    if not own.size:
        return ROUNDING
    mean = cv2.mean(own)[0]
    half_step = cv2.minMaxLoc(own, (own > ROUNDING / 5).view(np.uint8))[0] / _TO_SD / 2
    # The tones of a drawing are no grey levels: it is smooth nearly everywhere.
    return max(c.LEAST_NOISE * mean, min(half_step, 10 * mean), ROUNDING)


def _local_mean(rough: Array, known: Array | None, least: np.float32) -> Array:
    def average(values: Array) -> Array:
        box = (c.NOISE_WINDOW,) * 2
        return per_plane(lambda plane: cv2.blur(plane, box, borderType=MIRROR), values)

    mean = mean_of_existing(average, rough, known)
    return np.asarray(np.maximum(mean, least, out=mean))


def _mend(values: Array, rough: Array, noise: Array, known: Array | None) -> bool:
    """Mend spikes in place, and say if there were any. Weaker ones may be single photons."""
    suspect = rough > noise * np.float32(2 * c.SPIKE)
    *planes, y, x = at = np.unravel_index(
        np.flatnonzero(suspect if known is None else suspect & known), values.shape
    )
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
