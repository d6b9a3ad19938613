"""The local background of segmentation: what is left when the objects are taken away."""

import cv2
import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.bins import Bins
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import (
    dilate,
    disc,
    enlarge,
    erode,
    per_plane,
    smoothed,
    square,
)

_FAR = np.float32(1e30)


def background_under(mean: Array, sd: Array, bins: Bins, width: float) -> Array:
    """Return the background of a smoothed picture whose noise is `sd`, on its bins.

    A wide square and a disc slid under the picture follow ramps, seams and tissue edges, and
    bridge crowded objects. They rest on the noise's lowest dips, so the mean of all that lies
    near them is added.
    """
    shape, ndim = mean.shape, mean.ndim
    width = bins.across(width)[-1]
    step = coarse_step(width)
    mean, sd, width = coarsened(mean, step), coarsened(sd, step), width / step
    exists = np.ones(mean.shape, bool)
    if bins.exists is not None:
        exists = coarsened(bins.exists.astype(np.float32), step) > 0.999
    box = square(width, ndim)
    floor = np.maximum(_opening(mean, exists, box), _round_opening(mean, exists, box[-1]))
    above = mean - floor
    lift: Array = c.BACKGROUND_SDS * sd
    for _ in range(2):
        high = exists & (above > lift + c.BACKGROUND_SDS * sd)
        plain = (exists & ~dilate(high.view(np.uint8), square(3, ndim)).view(bool)).astype("f4")
        sigmas = (0, width / 3, width / 3)[-ndim:]
        lift = smoothed(above * plain, sigmas, None) / (smoothed(plain, sigmas, None) + 1e-3)
    return np.ascontiguousarray(enlarge(floor + lift, (1, step, step)[-ndim:], shape))


def coarsened(values: Array, step: int) -> Array:
    """Return the value at the middle of each square of `step` bins."""
    below, beside = (-length % step for length in values.shape[-2:])

    def shrink(plane: Array) -> Array:
        plane = cv2.copyMakeBorder(plane, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        return cv2.resize(plane, (plane.shape[1] // step, plane.shape[0] // step))

    return per_plane(shrink, values) if step > 1 else values


def coarse_step(width: float) -> int:
    """Return every how many bins the background is traced, under a square of this width."""
    return max(int(width / 9), 1)


def _opening(values: Array, exists: Array, box: tuple[int, ...]) -> Array:
    """Where a ramp climbs to the border, the square may overhang as far as the rise suggests."""
    inner = tuple(slice(side // 2, -(side // 2) or None) for side in box)
    padded = np.full([size + side - 1 for size, side in zip(values.shape, box, strict=True)], _FAR)
    np.copyto(padded[inner], values, where=exists)
    lowest = erode(padded, box)
    overhanging = dilate(np.where(lowest < _FAR, lowest, 0), box)[inner]
    within = dilate(np.where(exists, lowest[inner], 0), box)
    rise = within - erode(np.where(exists, within, _FAR), [2 * side - 1 for side in box])
    return np.asarray(np.minimum(overhanging, within + np.maximum(rise, 0)))


def _round_opening(values: Array, exists: Array, width: int) -> Array:
    """The square alone leaves four crescents of a nucleus, which would count among its foci."""
    shape = disc(width // 2)
    lowest = per_plane(lambda plane: cv2.erode(plane, shape), np.where(exists, values, _FAR))
    return per_plane(lambda plane: cv2.dilate(plane, shape), np.where(exists, lowest, 0))
