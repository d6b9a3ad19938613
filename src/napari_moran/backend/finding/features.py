"""What a taught model knows of each candidate, and its verdict. All of it is local."""

import math
from itertools import product

import cv2
import numpy as np

from napari_moran.backend.engine import constants
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.view import bars
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, SegmentSettings
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.taught import FEATURES, Taught

# Before any answer, the log odds of an object rise by this for each e-fold of the margin.
STEEPNESS = 4.0
# The half-widths of the boxes around a candidate, in object diameters.
_BOXES = (0.12, 0.35, 0.8, 1.6, 3.2)


def diameter(settings: Finder) -> float:
    """Return the width, in pixels, of a typical object under calibrated settings."""
    if isinstance(settings, SegmentSettings):
        return DIAMETER_PER_ORDER * (settings.order or 1)
    return settings.spot_size or 1


def features_of(frame: Frame, found: Candidates, settings: Finder) -> Array:
    """Return a row of `FEATURES` for each candidate, with intensities in units of the level."""
    level, least_snr = bars(settings.without("sensitivity"))
    level = level or float(np.finfo(np.float32).tiny)
    height = np.maximum(found.height, 1e-3 * level)
    over_level = np.log(height / level)
    over_noise = np.log(np.maximum(found.snr, 1) / max(least_snr, 1))

    sign, across = -1 if settings.dark else 1, diameter(settings)
    boxes = _Boxes(frame, sign)
    # Each box is at least a pixel wider than the one before.
    widths = np.maximum(across * np.array(_BOXES), np.arange(len(_BOXES)))
    halves = np.rint(widths[:, None] / frame.aspect).astype(int)
    means = [boxes.mean(found.positions, half) for half in halves]
    steps = np.eye(len(frame.aspect), dtype=int)[-2:] * halves[3]
    beside = [
        boxes.mean(found.positions + way * step, halves[1]) for step in steps for way in (1, -1)
    ]
    spread = boxes.spread(found.positions, halves[-1])
    columns = {
        "margin": np.minimum(over_level, 2 * over_noise),
        "height": over_level,
        "snr": over_noise,
        "roundness": found.roundness,
        "background": np.arcsinh((means[-1] - boxes.zero) / level),
        "brightness": np.arcsinh((means[1] - boxes.zero) / level),
        "core": (means[0] - means[1]) / height,
        "body": (means[1] - means[2]) / height,
        "halo": (means[2] - means[3]) / height,
        "surround": (means[3] - means[4]) / height,
        "slope": np.hypot(beside[0] - beside[1], beside[2] - beside[3]) / height,
        "texture": np.log(np.maximum(spread, 1e-3 * level) / level),
        "neighbours": (np.max(beside, axis=0) - means[1]) / height,
    }
    for name in ("core", "body", "halo", "surround", "slope", "neighbours"):
        columns[name] = np.arcsinh(2 * columns[name])
    return np.nan_to_num(np.column_stack([columns[name] for name in FEATURES]))


def log_odds(taught: Taught, features: Array, sensitivity: float = 0) -> Array:
    """Return how much likelier than not each candidate is an object, as a natural logarithm."""
    shift = sensitivity * STEEPNESS * math.log(constants.LEVEL_RANGE)
    return np.asarray(features @ np.array(taught.weights) + taught.bias + shift)


class _Boxes:
    """Means over boxes of any size, from one summed-area table. Objects are high."""

    def __init__(self, frame: Frame, sign: int) -> None:
        self._shape = np.array(frame.pixels.shape)
        values = (frame.floats - (middle := sum(frame.limits) / 2)) * sign
        if frame.valid is not None:
            values = np.where(frame.valid, values, 0)
        self._sums, self._squares = _summed(values), _summed(values * values)
        self._counts = None if frame.valid is None else _summed(frame.valid.astype(np.float32))
        self.zero = -middle * sign

    def mean(self, centres: Array, half: Array, table: Array | None = None) -> Array:
        """Return the mean of the pixels that exist within `half` of each centre."""
        centres = np.clip(centres, 0, self._shape - 1)
        ends = np.maximum(centres - half, 0), np.minimum(centres + half + 1, self._shape)
        counts = (ends[1] - ends[0]).prod(axis=1)
        if self._counts is not None:
            counts = np.maximum(_between(self._counts, ends), 1)
        return np.asarray(_between(self._sums if table is None else table, ends) / counts)

    def spread(self, centres: Array, half: Array) -> Array:
        """Return their SD."""
        variance = self.mean(centres, half, self._squares) - self.mean(centres, half) ** 2
        return np.asarray(np.sqrt(np.maximum(variance, 0)))


def _summed(values: Array) -> Array:
    if values.ndim == 2:
        return cv2.integral(values, sdepth=cv2.CV_64F)
    planes = [_summed(plane) for plane in values]
    return np.cumsum([0 * planes[0], *planes], axis=0)


def _between(table: Array, ends: tuple[Array, Array]) -> Array:
    total = np.zeros(len(ends[0]))
    for corner in product((0, 1), repeat=table.ndim):
        place = tuple(ends[end][:, axis] for axis, end in enumerate(corner))
        total += (-1) ** (table.ndim - sum(corner)) * table[place]
    return total
