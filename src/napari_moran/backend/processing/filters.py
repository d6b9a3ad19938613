"""OpenCV's filters for float32 or uint8 planes and volumes alike, with one size an axis."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from napari_moran.backend.image import Array

# A Gaussian is cut off this many sigmas from its centre.
GAUSSIAN_REACH = 3.0
MIRROR = cv2.BORDER_REFLECT


@lru_cache(256)
def gaussian_taps(sigma: float, sigmas_out: float = GAUSSIAN_REACH) -> Array:
    """Return float32 weights that sum to 1; a sigma of 0 gives the single weight 1. Shared."""
    reach = math.ceil(sigmas_out * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def convolve(values: Array, taps: Sequence[Array], border: int = cv2.BORDER_CONSTANT) -> Array:
    """Convolve with one row of weights an axis; by default all is 0 beyond the border."""
    one = np.ones(1, np.float32)
    return _by_axes(
        values,
        lambda plane: cv2.sepFilter2D(plane, -1, taps[-1], taps[-2], borderType=border),
        lambda columns: cv2.sepFilter2D(columns, -1, one, taps[0], borderType=border),
    )


def blur(values: Array, sigmas: Sequence[float], border: int = cv2.BORDER_CONSTANT) -> Array:
    """Blur by a Gaussian. Dividing by the blurred mask of existing pixels gives their mean."""
    return convolve(values, [gaussian_taps(sigma) for sigma in sigmas], border)


def smoothed(values: Array, sigmas: Sequence[float], exists: Array | None = None) -> Array:
    """Return the Gaussian mean of the pixels that exist, mirrored at the border."""
    return mean_of_existing(lambda plane: blur(plane, sigmas, MIRROR), values, exists)


def erode(values: Array, sizes: Sequence[int]) -> Array:
    """Return the least value in a box of odd `sizes`, or in its part within the array."""
    return _in_box(cv2.erode, values, sizes)


def dilate(values: Array, sizes: Sequence[int]) -> Array:
    """Return the greatest value in a box of odd `sizes`, or in its part within the array."""
    return _in_box(cv2.dilate, values, sizes)


def enlarge(values: Array, factors: Sequence[int], shape: Sequence[int]) -> Array:
    """Interpolate between the centres of blocks of `factors` pixels, and crop to `shape`."""
    if values.ndim == 3 and factors[0] > 1:
        columns = values.reshape(len(values), -1)
        values = cv2.resize(columns, None, fx=1, fy=factors[0]).reshape(-1, *values.shape[1:])
    large = per_plane(lambda plane: cv2.resize(plane, None, fx=factors[-1], fy=factors[-2]), values)
    return large[tuple(slice(length) for length in shape)]


def square(width: float, dimensions: int) -> tuple[int, ...]:
    """Return the sizes of a box about `width` pixels wide and one plane deep."""
    side = 2 * int(width / 2) + 1
    return (1, side, side)[-dimensions:]


def opening(values: Array, sizes: Sequence[int], exists: Array | None = None) -> Array:
    """Cut off the hills narrower than a box; steps and slopes stay in place."""
    if exists is None:
        return dilate(erode(values, sizes), sizes)
    lowest = erode(np.where(exists, values, np.inf), sizes)
    return np.where(exists, dilate(np.where(exists, lowest, -np.inf), sizes), values)


def mean_of_existing(
    average: Callable[[Array], Array], values: Array, exists: Array | None
) -> Array:
    """Apply an averaging filter to the pixels that exist; 0 where none is in reach."""
    if exists is None:
        return average(values)
    weights = np.maximum(average(exists.astype(np.float32)), np.float32(1e-12))
    return np.asarray(average(np.where(exists, values, np.float32(0))) / weights)


def per_plane(function: Callable[[Array], Array], values: Array) -> Array:
    """Apply a 2-D filter to a plane, or to each plane of a volume."""
    return _by_axes(values, function, lambda columns: columns)


def _in_box(extreme: Callable[..., Array], values: Array, sizes: Sequence[int]) -> Array:
    return _by_axes(
        values,
        lambda plane: extreme(plane, np.ones(tuple(sizes[-2:]), np.uint8)),
        lambda columns: extreme(columns, np.ones((sizes[0], 1), np.uint8)),
    )


def _by_axes(
    values: Array, in_plane: Callable[[Array], Array], along_z: Callable[[Array], Array]
) -> Array:
    if values.ndim == 2:
        return in_plane(values)
    planes = np.stack([in_plane(plane) for plane in values])
    return along_z(planes.reshape(len(planes), -1)).reshape(planes.shape)
