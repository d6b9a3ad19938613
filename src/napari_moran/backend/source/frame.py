"""One plane or volume, in memory and ready for analysis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from napari_moran.backend.compiled import in_strips
from napari_moran.backend.image import Array

# What OpenCV and the compiled kernels are handed, always in native byte order.
_KEPT_TYPES = tuple(np.dtype(kind) for kind in (np.uint8, np.uint16, np.float32, np.float64))
# A lone pixel this many times further out than the others' range is no measurement.
_WILD = 2000
_SAMPLES = 4096


class Whole(NamedTuple):
    """The frame that a chunk was cut from: its shape, how many pixels exist, and their extremes."""

    shape: tuple[int, ...]
    existing: int
    limits: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels as (Y, X) or (Z, Y, X); make one with `Frame.of`.

    Attributes
    ----------
    pixels
        C-contiguous uint8, uint16, float32 or float64. Never written to.
    valid
        True where a pixel exists: it is finite and in the region. None if all do.
    regions
        The region that each pixel lies in, 0 for none. None if no region was given.
    aspect
        The step along each axis, in pixel widths.
    index
        The frame's place in its stack; empty for a single frame.
    whole
        For a chunk, the frame that it is part of.
    timed
        Whether it is one exposure of a movie, in which things may move.
    """

    pixels: Array
    valid: Array | None
    regions: Array | None
    aspect: tuple[float, ...]
    index: tuple[int, ...] = ()
    whole: Whole | None = None
    timed: bool = False

    @classmethod
    def of(
        cls, pixels: Array, regions: Array | None = None, aspect: tuple[float, ...] | None = None
    ) -> "Frame":
        """Convert pixels of any type, byte order and layout, with no loss."""
        native = pixels.dtype.newbyteorder("=")
        if native not in _KEPT_TYPES:
            whole = native.kind in "iu" and -(2**24) <= pixels.min() <= pixels.max() <= 2**24
            native = np.dtype(np.float32 if whole or native.itemsize <= 2 else np.float64)
        pixels = np.ascontiguousarray(pixels, native)
        valid = None if regions is None else np.ascontiguousarray(regions > 0)
        if native.kind == "f" and not (finite := np.isfinite(pixels)).all():
            valid = finite if valid is None else valid & finite
        if valid is not None and valid.all():
            valid = None
        return cls(pixels, valid, regions, aspect or (1.0,) * pixels.ndim)

    def without_wild_pixels(self) -> "Frame":
        """Take lone, absurd values, as a division by almost zero leaves, for missing pixels.

        Beside them, float32 has no digits left for the picture.
        """
        if self.pixels.dtype.kind != "f" or not self.count:
            return self
        every = np.s_[:: self.pixels.size // _SAMPLES | 1]
        sample = self.pixels.ravel()[every].astype(float)
        sample = np.sort(sample if self.valid is None else sample[self.valid.ravel()[every]])
        if not sample.size:
            return self
        spare = -(-sample.size // 1000)
        low, high = sample[[min(spare, sample.size - 1), max(sample.size - 1 - spare, 0)]]
        if not 0 < _WILD * (high - low) < max(self.limits[1] - low, low - self.limits[0]):
            return self
        exists = np.ones(self.pixels.shape, bool) if self.valid is None else self.valid
        away = np.where(exists, np.abs(self.pixels - low), 0)
        ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
        beside = cv2.dilate(as_rows(away), ring).reshape(away.shape)
        wild = away / _WILD > np.maximum(beside, high - low)
        return replace(self, valid=exists & ~wild) if wild.any() else self

    def scaled(self, zero: float, unit: float) -> Array:
        """Return the pixels as float32 steps of `unit` from `zero`."""
        pixels, scaled = self.pixels.reshape(-1), np.empty(self.pixels.size, np.float32)
        exact = np.promote_types(pixels.dtype, np.float32)

        def scale(part: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):  # only in pixels that do not exist
                own = pixels[part].astype(exact)
                own -= zero
                np.divide(own, unit, out=scaled[part])

        in_strips(scale, pixels.size)
        return scaled.reshape(self.pixels.shape)

    @cached_property
    def count(self) -> int:
        """The number of pixels that exist."""
        return self.pixels.size if self.valid is None else int(np.count_nonzero(self.valid))

    @cached_property
    def floats(self) -> Array:
        """The pixels as float32, unless they are float64: kernels compile once for each type."""
        return np.require(self.pixels, np.promote_types(self.pixels.dtype, np.float32), "W")

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest value that exists in the whole frame; zeros if none does."""
        if self.whole:
            return self.whole.limits
        if self.valid is None:
            low, high, _, _ = cv2.minMaxLoc(as_rows(self.pixels))
            return low, high
        existing = self.pixels[self.valid]
        return (float(existing.min()), float(existing.max())) if existing.size else (0.0, 0.0)


def as_rows(array: Array) -> Array:
    """View a plane or volume as 2-D, for OpenCV's functions that work pixel by pixel."""
    return array.reshape(-1, array.shape[-1])


def as_volume(array: Array) -> Array:
    """View a plane as a volume of one slice, so that one kernel serves both."""
    return array if array.ndim == 3 else array[None]
