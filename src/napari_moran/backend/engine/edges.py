"""Segmentation's edges: each object is cut at a share of its own height."""

import cv2
import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import MIRROR, per_plane, smoothed
from napari_moran.backend.source.frame import as_volume


def within_edges(seen: Lag, owners: Array, tops: Array, sds: Array) -> Array:
    """Return how far within an object each pixel is: 0 outside, 128 on its edge, up to 255.

    `owners` numbers the bins that each object may claim, from 1. `tops` and `sds` are the lag
    and its noise at the objects' maxima.
    """
    share = c.EDGE + c.PEAKED / seen.sigma**2
    # A clear object is drawn on the sharp picture, and a faint one on the lag.
    clear = np.append(0, 1 / (1 + (c.CLEAR_SDS * sds / tops) ** 2)).astype(np.float32)
    heights = np.append(1.0, tops)
    lag, owners = as_volume(seen.lag), as_volume(owners)
    sums = np.zeros((2, len(heights)))
    _add_haze(owners, lag, c.FLANK * heights, sums)
    haze = c.HAZE_GAIN * sums[0] / (sums[1] + 1)
    for _ in range(2):  # an object's height is its mean within its edge
        sums[:] = 0
        flat = owners.ravel(), lag.ravel(), seen.sharp_lag.ravel()
        _add_within(*flat, clear, share * heights + haze, sums)
        np.divide(sums[0], sums[1], out=heights, where=sums[1] > 0)
    edges = np.minimum(share * heights + haze, 0.9 * heights).astype(np.float32)
    # Values well inside or outside the edge are clipped. Smoothing them then evens the outline
    # without moving it towards bright specks.
    gains = (256 / c.EDGE / heights).astype(np.float32)
    soft = np.empty(seen.sharp.shape, np.uint8)
    maps = owners, lag, as_volume(seen.background), clear, edges, gains
    steps, pictures = seen.bins.volume_steps, (as_volume(seen.sharp), as_volume(soft))
    _, rows, columns = owners.shape

    def grade(first: int, end: int) -> None:
        slopes, offsets = np.empty((2, columns * steps[2]), np.float32)
        _grade(*maps, steps, *pictures, first, end, slopes, offsets)

    in_bands(grade, rows, soft.size // rows // 8)

    *deep, sigma, _ = (c.EVENING * sigma for sigma in seen.noise_sigmas)
    soft = smoothed(soft, (*deep, 0, 0)) if deep else soft
    return per_plane(lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma, borderType=MIRROR), soft)


@kernel
def _add_haze(owners: Array, lag: Array, flanks: Array, sums: Array) -> None:
    """Sum and count how far the lag beside each object, where no other lies, exceeds its flank."""
    depth, height, width = owners.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                owner = owners[z, y, x]
                for side in range(4 if owner else 0):
                    j = y + ((side == 1) & (y < height - 1)) - ((side == 0) & (y > 0))
                    i = x + ((side == 3) & (x < width - 1)) - ((side == 2) & (x > 0))
                    if owners[z, j, i] == 0:
                        excess = lag[z, j, i] - flanks[owner]
                        sums[0, owner] += excess * (excess > 0)
                        sums[1, owner] += 1


@kernel
def _add_within(
    owners: Array, lag: Array, sharp: Array, clear: Array, edges: Array, sums: Array
) -> None:
    """Sum and count each object's values within its edge."""
    for at in range(len(owners)):
        owner = np.uint32(owners[at])
        if owner:
            value = lag[at] + clear[owner] * (sharp[at] - lag[at])
            within = value > edges[owner]
            sums[0, owner] += value * within
            sums[1, owner] += within


@kernel
def _grade(
    owners: Array,
    lag: Array,
    background: Array,
    clear: Array,
    edges: Array,
    gains: Array,
    steps: tuple[int, ...],
    sharp: Array,
    soft: Array,
    first: int,
    end: int,
    slopes: Array,
    offsets: Array,
) -> None:
    """Write how far inside its edge each pixel lies, in the rows of bins from `first` to `end`."""
    depth, height, width = sharp.shape
    across, zero, full = owners.shape[2], np.float32(0), np.float32(255)
    for z in range(depth):
        k = z // steps[0]
        for j in range(first, end):
            for x in range(width):
                slopes[x] = offsets[x] = 0
            for i in range(across):
                owner = owners[k, j, i]
                if owner:
                    own = lag[k, j, i]
                    over = own - clear[owner] * (own + background[k, j, i]) - edges[owner]
                    times, plus = clear[owner] * gains[owner], over * gains[owner] + np.float32(128)
                    for at in range(np.uint64(i * steps[2]), np.uint64((i + 1) * steps[2])):
                        slopes[at], offsets[at] = times, plus
            stop = (j + 1) * steps[1]
            for y in range(j * steps[1], stop if stop < height else height):
                for x in range(width):
                    inside = sharp[z, y, x] * slopes[x] + offsets[x]
                    inside = inside if inside > zero else zero
                    soft[z, y, x] = np.uint8(inside if inside < full else full)
