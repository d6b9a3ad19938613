"""Segmentation's edges: each object is cut at a share of its own height."""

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
    share = c.EDGE + seen.peaked
    # A clear object is drawn on the sharp picture, and a faint one on the lag.
    clear = np.append(0, 1 / (1 + (c.CLEAR_SDS * sds / owned.tops) ** 2)).astype(np.float32)
    heights, bins, labels = np.append(1.0, owned.tops), owned.bins, as_volume(owned.labels)
    sums = np.zeros((2, len(heights)))
    _add_haze(bins, labels.reshape(-1), seen.lag.reshape(-1), labels.shape, c.FLANK * heights, sums)
    # Noise lifts the edge as haze does, or its bumps beside an object would join that.
    bumps = np.minimum(np.append(0, sds), (c.NOISY_EDGE - c.EDGE) * heights)
    haze = sums[0] / (sums[1] + 1) + bumps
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
    soft = np.empty(seen.sharp.shape, np.uint8)
    steps, pictures = seen.bins.volume_steps, (as_volume(seen.sharp), as_volume(soft))
    depth, rows, columns = labels.shape

    def grade(first: int, end: int) -> None:
        starts = np.searchsorted(bins, np.arange(first, end + 1) * columns)
        lines = np.zeros((2, columns * steps[2]), np.float32)
        _grade(bins, slopes, offsets, starts, first, rows, steps, *pictures, lines)

    in_bands(grade, depth * rows, soft.size // (depth * rows) // 8)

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
    bins: Array,
    slopes: Array,
    offsets: Array,
    starts: Array,
    first: int,
    rows: int,
    steps: tuple[int, ...],
    sharp: Array,
    soft: Array,
    lines: Array,
) -> None:
    """Write how far inside its edge each pixel lies, in the rows of bins from `first` on.

    Each row's `bins` begin at its entry in `starts`, and a plane has so many `rows`.
    """
    depth, height, width = sharp.shape
    zero, full = np.float32(0), np.float32(255)
    for row in range(first, first + len(starts) - 1):
        for x in range(width):
            lines[0, x] = lines[1, x] = 0
        for n in range(np.uint64(starts[row - first]), np.uint64(starts[row - first + 1])):
            left = bins[n] * steps[2] - row * lines.shape[1]
            for at in range(np.uint64(left), np.uint64(left + steps[2])):
                lines[0, at], lines[1, at] = slopes[n], offsets[n]
        front, top = row // rows * steps[0], row % rows * steps[1]
        for z in range(front, front + steps[0] if front + steps[0] < depth else depth):
            for y in range(top, top + steps[1] if top + steps[1] < height else height):
                for x in range(width):
                    inside = sharp[z, y, x] * lines[0, x] + lines[1, x]
                    inside = inside if inside > zero else zero
                    soft[z, y, x] = np.uint8(inside if inside < full else full)
