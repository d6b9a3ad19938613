"""A frame made ready for filtering: objects high, spikes mended, and its noise known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.noise import ROUNDING, Roughness, least_skew, mend_spikes
from napari_moran.backend.engine.scale_bar import scale_bar
from napari_moran.backend.engine.texture import of_rank
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import at_least, dilate, erode, square
from napari_moran.backend.processing.intensity import existing, find_padding
from napari_moran.backend.source.frame import Frame, as_rows

# Fewer pixels than this spell nothing.
_LEAST_LETTERING = 50
_DARK_SQUARE = 8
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
    least_skew
        The skewness that the noise has at any brightness.
    """

    padded: bool
    limits: tuple[float, float]
    least_noise: float | None = None
    least_skew: float = 0.0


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
    has_scale_bar: bool

    @classmethod
    def of(cls, frame: Frame, survey: Survey, *, dark: bool, mend: bool = True) -> "Picture":
        """Convert a frame; `mend` draws hot and dead pixels back to their neighbours' range."""
        low, high = survey.limits
        unit = (high - low or 1.0) * (-1 if dark else 1)
        values = frame.scaled(high if dark else low, unit)
        exists = _searched_pixels(frame, survey)
        if (bar := scale_bar(frame, survey.limits)) is not None:
            exists = ~bar if exists is None else exists & ~bar
        known = None
        if exists is not None:
            values[~exists] = 0
            known = erode(exists.view(np.uint8), square(3, exists.ndim)).view(bool)
        rough = Roughness.of(values, known)
        if survey.least_noise is None:
            least = rough.least * abs(unit)
            survey = replace(survey, least_noise=least, least_skew=least_skew(values, known))
        least = (survey.least_noise or 0) / abs(unit)
        if mend and mend_spikes(values, rough, least):
            rough = Roughness.of(values, known)
        noise = at_least(rough.noise, least)
        return cls(values, exists, noise, unit, frame.aspect, survey, bar is not None)

    @property
    def mean_noise(self) -> float:
        """The mean SD of the pixels that exist, in intensity units."""
        mask = None if self.exists is None else as_rows(self.exists).view(np.uint8)
        return cv2.mean(as_rows(self.noise), mask)[0] * abs(self.unit)

    @unlocked_property
    def saturated(self) -> Array:
        """The pixels that have the highest value."""
        return np.asarray(self.values > 1 - ROUNDING)

    @unlocked_property
    def dark(self) -> float:
        """The value where there is no glow: one small square in twenty has a lower mean."""
        values = as_rows(self.values)
        size = [max(length // _DARK_SQUARE, 1) for length in values.shape[::-1]]
        values = values[: size[1] * _DARK_SQUARE, : size[0] * _DARK_SQUARE]
        means: Array = cv2.resize(values, size, interpolation=cv2.INTER_AREA).ravel()
        if self.exists is not None:
            exists = as_rows(self.exists)[: values.shape[0], : values.shape[1]].astype(np.float32)
            shares = cv2.resize(exists, size, interpolation=cv2.INTER_AREA).ravel()
            means = means[shares > 0.5] / shares[shares > 0.5]
        return -of_rank(-means, len(means) // 20)

    def within(self, inside: Array) -> "Picture":
        """Return the picture with nothing but what lies `inside`."""
        exists = inside if self.exists is None else inside & self.exists
        return replace(self, values=self.values * exists, exists=exists)

    def taken(self, rows: Array, columns: Array) -> "Picture":
        """Return the picture that these rows and columns of each plane make."""

        def of(layer: Array) -> Array:
            return np.asarray(layer.take(rows, -2).take(columns, -1))

        exists = None if self.exists is None else of(self.exists)
        return replace(self, values=of(self.values), noise=of(self.noise), exists=exists)

    def drawn_at(self, at: Places, reach: float) -> Array:
        """Tell which places lie within `reach` of burnt-in lettering.

        That falls from the highest value to near the lowest in one pixel, as no lens's image does.
        """
        full = self.saturated
        if np.count_nonzero(full) < _LEAST_LETTERING:
            return np.zeros(len(at[0]), bool)
        sharp = full & (erode(self.values, square(3, full.ndim)) < 0.25)
        return np.asarray(dilate(sharp.view(np.uint8), square(2 * reach + 1, full.ndim))[at] > 0)

    def intensity(self, values: Array) -> Array:
        """Return values as the frame has them."""
        return self.survey.limits[self.unit < 0] + self.unit * values.astype(float)

    def windows(self, sigma: float, inside: Array | None) -> float:
        """Return the searched size in squares, or cubes, of side `sigma`."""
        masks = [mask for mask in (self.exists, inside) if mask is not None]
        size = np.count_nonzero(masks[0] & masks[-1]) if masks else self.values.size
        sides = [
            min(max(sigma / step, 1), length)
            for step, length in zip(self.aspect, self.values.shape, strict=True)
        ]
        return size / math.prod(sides) / (4 if len(sides) == 3 else 1)

    def skew(self, noise: Array, background: Array) -> Array:
        """Return the skewness of single pixels.

        That of photon counts is their SD over their mean, with the darkest pixel for no light.
        """
        return np.maximum(noise / np.maximum(background, noise / 3), self.survey.least_skew)

    def noise_at(self, at: Places, sigma: float) -> Array:
        """Return the pixel noise as a filter of this sigma meets it at some places.

        Of the four squares that meet there the second noisiest counts, which at a cell's rim
        lies inside the cell. Near the border the filter sees pixels twice.
        """
        *planes, y, x = at
        half, (height, width) = c.NOISE_WINDOW // 2, self.noise.shape[-2:]
        rows = np.array([np.maximum(y - half, 0), np.minimum(y + half, height - 1)])
        rows = (rows + planes[0] * height if planes else rows) * width
        a, d = self.noise.take(rows + np.maximum(x - half, 0))
        b, e = self.noise.take(rows + np.minimum(x + half, width - 1))
        noise = np.maximum(
            np.minimum(np.maximum(a, b), np.maximum(d, e)),
            np.maximum(np.minimum(a, b), np.minimum(d, e)),
        ).astype(float)
        for place, length, step in zip(at, self.noise.shape, self.aspect, strict=True):
            noise = noise * _border_gains(length, step / sigma).take(place)
        # The mean size of skewed noise understates its SD.
        return np.asarray(noise * math.hypot(1, self.survey.least_skew / 4))


@lru_cache(16)
def _border_gains(length: int, sigmas_per_pixel: float) -> Array:
    """Return how much noisier a Gaussian mean is at each place along an axis, for its mirrors."""
    places = np.arange(length)
    inside = (np.minimum(places, places[::-1]) + 0.5) * sigmas_per_pixel
    return np.asarray(np.sqrt(1 + np.exp(-inside * inside)))


def survey_of(frames: Sequence[Frame], padded: bool | None, *, islands: bool) -> Survey:
    """Find the padding and the limits of one frame from its parts.

    With `islands`, separate things on a cleared surround are objects, however large.
    """
    lows, highs = zip(*map(_measured_limits, frames), strict=True)
    if padded is None:
        padded = any(find_padding(frame, islands=islands) is not None for frame in frames)
    return Survey(padded, (min(lows), max(highs)))


def _searched_pixels(frame: Frame, survey: Survey) -> Array | None:
    """Return the pixels that are neither missing nor padding; None if that is all of them."""
    exists = existing(frame, survey.padded)
    if frame.limits == survey.limits:
        return exists
    low, high = survey.limits
    far = c.NO_DATA * (high - low)
    measured = (frame.floats >= np.float64(low - far)) & (frame.floats <= np.float64(high + far))
    return np.asarray(measured if exists is None else measured & exists)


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
