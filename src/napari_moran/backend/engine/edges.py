"""Segmentation's edges: each object is cut at a share of its own height."""

from functools import partial

import cv2
import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.lag import Lag, Territories
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import MIRROR, per_plane, smoothed
from napari_moran.backend.source.frame import as_volume


def within_edges(seen: Lag, owned: Territories, sds: Array) -> Array:
    """Return how far within an object each pixel is: 0 outside, 128 on its edge, up to 255.

    `sds` are the lag's noise at the objects' maxima.
    """
    share = c.EDGE + c.PEAKED / seen.sigma**2
    # A clear object is drawn on the sharp picture, and a faint one on the lag.
    clear = np.append(0, 1 / (1 + (c.CLEAR_SDS * sds / owned.tops) ** 2)).astype(np.float32)
    heights, bins, labels = np.append(1.0, owned.tops), owned.bins, as_volume(owned.labels)
    sums = np.zeros((2, len(heights)))
    _add_haze(bins, labels.reshape(-1), seen.lag.reshape(-1), labels.shape, c.FLANK * heights, sums)
    haze = c.HAZE_GAIN * sums[0] / (sums[1] + 1)
    owners, lag = labels.take(bins), seen.lag.take(bins)
    # What is drawn on is the sharp picture times `slopes`, plus `rest`.
    slopes = clear.take(owners)
    rest = lag - slopes * (lag + seen.background.take(bins))
    values = slopes * seen.sharp_means.take(bins) + rest
    for _ in range(2):  # an object's height is its mean within its edge
        sums[:] = 0
        _add_within(owners, values, share * heights + haze, sums)
        np.divide(sums[0], sums[1], out=heights, where=sums[1] > 0)
    edges = np.minimum(share * heights + haze, 0.9 * heights).astype(np.float32)
    # Values well inside or outside the edge are clipped. Smoothing them then evens the outline
    # without moving it towards bright specks.
    gains = (256 / c.EDGE / heights).astype(np.float32).take(owners)
    slopes *= gains
    offsets = (rest - edges.take(owners)) * gains + np.float32(128)
    soft = np.zeros(seen.sharp.shape, np.uint8)
    grid = labels.shape, seen.bins.volume_steps
    grade = partial(_grade, *grid, as_volume(seen.sharp), as_volume(soft))
    in_bands(lambda a, b: grade(bins[a:b], slopes[a:b], offsets[a:b]), len(bins), 1)

    *deep, sigma, _ = (c.EVENING * sigma for sigma in seen.noise_sigmas)
    soft = smoothed(soft, (*deep, 0, 0)) if deep else soft
    return per_plane(lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma, borderType=MIRROR), soft)


@kernel
def _add_haze(
    bins: Array, owners: Array, lag: Array, shape: tuple[int, ...], flanks: Array, sums: Array
) -> None:
    """Sum and count how far the lag beside each object, where no other lies, exceeds its flank."""
    _, height, width = shape
    first = end = above = below = 0
    for at in bins:
        if at >= end:
            first = at // width * width
            end, y = first + width, at // width % height
            above, below = width * (y > 0), width * (y < height - 1)
        owner, total, free = np.uint32(owners[np.uint64(at)]), 0.0, 0
        for other in (at - above, at + below, at - (at > first), at + (at < end - 1)):
            excess, beside = lag[np.uint64(other)] - flanks[owner], owners[np.uint64(other)] == 0
            total += excess * ((excess > 0) & beside)
            free += beside
        sums[0, owner] += total
        sums[1, owner] += free


@kernel
def _add_within(owners: Array, values: Array, edges: Array, sums: Array) -> None:
    """Sum and count each object's values within its edge."""
    for n in range(len(owners)):
        owner = np.uint32(owners[n])
        within = values[n] > edges[owner]
        sums[0, owner] += values[n] * within
        sums[1, owner] += within


@kernel
def _grade(
    shape: tuple[int, ...],
    steps: tuple[int, ...],
    sharp: Array,
    soft: Array,
    bins: Array,
    slopes: Array,
    offsets: Array,
) -> None:
    """Write how far inside its edge each pixel of some `bins` lies, of a grid of this `shape`."""
    depth, height, width = sharp.shape
    zero, full = np.float32(0), np.float32(255)
    stop = 0
    while (start := stop) < len(bins):  # a row of bins at a time
        row = bins[start] // shape[2]
        while stop < len(bins) and bins[stop] < (row + 1) * shape[2]:
            stop += 1
        front, top = row // shape[1] * steps[0], row % shape[1] * steps[1]
        for z in range(front, min(front + steps[0], depth)):
            for y in range(top, min(top + steps[1], height)):
                for right in range(steps[2]):
                    for n in range(np.uint64(start), np.uint64(stop)):
                        x = np.uint64(min((bins[n] - row * shape[2]) * steps[2] + right, width - 1))
                        inside = sharp[z, y, x] * slopes[n] + offsets[n]
                        inside = inside if inside > zero else zero
                        soft[z, y, x] = np.uint8(inside if inside < full else full)
