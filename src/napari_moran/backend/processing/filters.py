"""OpenCV's filters for float32 or uint8 planes and volumes alike, with one size an axis."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import cv2
import numpy as np

from napari_moran.backend.compiled import in_strips, kernel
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
        [len(each) for each in taps],
        lambda plane: cv2.sepFilter2D(plane, -1, taps[-1], taps[-2], borderType=border),
        lambda columns: cv2.sepFilter2D(columns, -1, one, taps[0], borderType=border),
    )


def blur(values: Array, sigmas: Sequence[float], border: int = cv2.BORDER_CONSTANT) -> Array:
    """Blur by a Gaussian. Dividing by the blurred mask of existing pixels gives their mean."""
    return convolve(values, [gaussian_taps(sigma) for sigma in sigmas], border)


def smoothed(values: Array, sigmas: Sequence[float], exists: Array | None = None) -> Array:
    """Return the Gaussian mean of the pixels that exist, mirrored at the border."""
    return mean_of_existing(lambda plane: blur(plane, sigmas, MIRROR), values, exists)


def box_mean(values: Array, side: int, exists: Array | None) -> Array:
    """Return the mean of the pixels that exist in a square of each plane, mirrored at its rim."""
    box = partial(cv2.blur, ksize=(side, side), borderType=MIRROR)
    return mean_of_existing(partial(per_plane, box), values, exists)


def smoothed_at(values: Array, sigma: float, exists: Array | None, y: Array, x: Array) -> Array:
    """Return what `smoothed` gives at a few pixels of a plane."""
    taps = gaussian_taps(sigma)

    def average(plane: Array) -> Array:
        mirrored = cv2.copyMakeBorder(plane, *(len(taps) // 2,) * 4, MIRROR)
        means = np.empty(len(y), np.float32)
        _weigh_patches(mirrored, taps, y, x, means)
        return means

    return mean_of_existing(average, values, exists)


@kernel
def _weigh_patches(plane: Array, taps: Array, tops: Array, lefts: Array, means: Array) -> None:
    for n in range(len(means)):
        total = 0.0
        for j in range(len(taps)):
            row, y, x = np.float32(0), np.uint64(tops[n] + j), np.uint64(lefts[n])
            for i in range(np.uint64(len(taps))):
                row += taps[i] * plane[y, x + i]
            total += taps[j] * row
        means[n] = total


def erode(values: Array, sizes: Sequence[int]) -> Array:
    """Return the least value in a box of odd `sizes`, or in its part within the array."""
    return _in_box(cv2.erode, values, sizes)


def dilate(values: Array, sizes: Sequence[int]) -> Array:
    """Return the greatest value in a box of odd `sizes`, or in its part within the array."""
    return _in_box(cv2.dilate, values, sizes)


def depth_within(inside: Array, z_step: float) -> Array:
    """Return the exact distance to the outside of a volume's mask, in pixel widths."""
    exact = partial(cv2.distanceTransform, distanceType=cv2.DIST_L2, maskSize=cv2.DIST_MASK_PRECISE)
    in_plane = per_plane(lambda plane: exact(plane) ** 2, inside.view(np.uint8))
    in_plane = in_plane.reshape(len(inside), -1)
    least = np.empty_like(in_plane)

    def along_z(part: slice) -> None:
        squares = in_plane[:, part].copy()
        own = squares.copy()
        for away in range(1, len(own)):
            if (more := (away * z_step) ** 2) >= own.max():
                break
            further = squares + np.float32(more)
            np.minimum(own[away:], further[:-away], out=own[away:])
            np.minimum(own[:-away], further[away:], out=own[:-away])
        least[:, part] = np.sqrt(own)

    in_strips(along_z, *in_plane.shape[::-1])
    return least.reshape(inside.shape)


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


@cache
def disc(radius: int) -> Array:
    """Return a round footprint for OpenCV's morphology. Shared."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(y * y + x * x <= radius * (radius + 1), np.uint8)


def opening(values: Array, sizes: Sequence[int], exists: Array | None = None) -> Array:
    """Cut off the hills narrower than a box; steps and slopes stay in place."""
    if exists is None:
        return dilate(erode(values, sizes), sizes)
    lowest = erode(np.where(exists, values, np.inf), sizes)
    return np.where(exists, dilate(np.where(exists, lowest, -np.inf), sizes), values)


def at_least(values: Array, least: float) -> Array:
    """Raise values to `least`, in place. NumPy vectorises this with a row, but not a number."""
    row = np.full(values.shape[-1], least, values.dtype)
    return np.asarray(np.maximum(values, row, out=values))


def places_where(test: Callable[[slice], Array], size: int) -> Array:
    """Return the flat indices at which a test of slices holds, with no large temporary array."""
    return np.concatenate(in_strips(lambda part: test(part).nonzero()[0] + part.start, size))


def mean_of_existing(
    average: Callable[[Array], Array], values: Array, exists: Array | None
) -> Array:
    """Apply an averaging filter to the pixels that exist; 0 where none is in reach."""
    if exists is None:
        return average(values)
    weights = at_least(average(exists.astype(np.float32)), 1e-12)
    return np.asarray(average(np.where(exists, values, np.float32(0))) / weights)


def per_plane(function: Callable[[Array], Array], values: Array) -> Array:
    """Apply a 2-D filter to a plane, or to each plane of a volume."""
    if values.ndim == 2:
        return function(values)
    first = function(values[0])
    planes = np.empty((len(values), *first.shape), first.dtype)

    def fill(part: slice) -> None:
        for z in range(part.start, part.stop):
            planes[z] = function(values[z]) if z else first

    in_strips(fill, len(values), values[0].size)
    return planes


def _in_box(extreme: Callable[..., Array], values: Array, sizes: Sequence[int]) -> Array:
    return _by_axes(
        values,
        sizes,
        lambda plane: extreme(plane, np.ones(tuple(sizes[-2:]), np.uint8)),
        lambda columns: extreme(columns, np.ones((sizes[0], 1), np.uint8)),
    )


def _by_axes(
    values: Array,
    sizes: Sequence[int],
    in_plane: Callable[[Array], Array],
    along_z: Callable[[Array], Array],
) -> Array:
    """Apply the two parts of a filter, but not one whose `sizes` are 1."""
    if values.ndim == 2 or sizes[0] == 1:
        return per_plane(in_plane, values)
    planes = per_plane(in_plane, values) if max(sizes[1:]) > 1 else values.copy()
    columns = planes.reshape(len(planes), -1)
    in_strips(lambda x: np.copyto(columns[:, x], along_z(columns[:, x])), *columns.shape[::-1])
    return planes
