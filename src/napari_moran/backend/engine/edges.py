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
    # A clear object is drawn on the sharp picture, and a faint one on the lag.
    clear = np.r_[0, 1 / (1 + (c.CLEAR_SDS * sds / tops) ** 2)].astype(np.float32)
    claims = as_volume(owners), as_volume(seen.lag), as_volume(seen.sharp_lag), clear
    heights, haze = np.r_[1.0, tops], np.zeros(len(clear))
    _add_haze(*claims[:2], c.FLANK * heights, haze)
    haze *= c.HAZE_GAIN
    for _ in range(2):
        _settle(*claims, c.EDGE * heights + haze, heights)
    edges = np.minimum(c.EDGE * heights + haze, 0.9 * heights).astype(np.float32)
    # Values well inside or outside the edge are clipped. Smoothing them then evens the outline
    # without moving it towards bright specks.
    gains = (256 / c.EDGE / heights).astype(np.float32)
    soft = np.empty(seen.sharp.shape, np.uint8)
    maps = *claims[:2], as_volume(seen.background), clear, edges, gains
    pictures = np.array((1, *seen.bins.steps)[-3:]), as_volume(seen.sharp), as_volume(soft)
    rows = owners.shape[-2]
    in_bands(lambda a, b: _grade(*maps, *pictures, a, b), rows, soft.size // rows // 4)

    *deep, sigma, _ = (c.EVENING * sigma for sigma in seen.noise_sigmas)
    soft = smoothed(soft, (*deep, 0, 0)) if deep else soft
    return per_plane(lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma, borderType=MIRROR), soft)


@kernel
def _add_haze(owners: Array, lag: Array, flanks: Array, haze: Array) -> None:
    """Find by how much the lag beside each object, where no other lies, exceeds its flank."""
    depth, height, width = owners.shape
    borders = np.ones(len(haze))
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                owner = owners[z, y, x]
                for side in range(4 if owner else 0):
                    j = min(max(y + (side == 1) - (side == 0), 0), height - 1)
                    i = min(max(x + (side == 3) - (side == 2), 0), width - 1)
                    if owners[z, j, i] == 0:
                        haze[owner] += max(lag[z, j, i] - flanks[owner], 0.0)
                        borders[owner] += 1
    for owner in range(len(haze)):
        haze[owner] /= borders[owner]


@kernel
def _settle(
    owners: Array, lag: Array, sharp: Array, clear: Array, edges: Array, heights: Array
) -> None:
    """Make each object's height its mean within its edge."""
    totals, sizes = np.zeros(len(heights)), np.zeros(len(heights))
    owners, lag, sharp = owners.ravel(), lag.ravel(), sharp.ravel()
    for at in range(len(owners)):
        owner = owners[at]
        if owner:
            value = lag[at] + clear[owner] * (sharp[at] - lag[at])
            if value > edges[owner]:
                totals[owner] += value
                sizes[owner] += 1
    for owner in range(len(heights)):
        if sizes[owner]:
            heights[owner] = totals[owner] / sizes[owner]


@kernel
def _grade(
    owners: Array,
    lag: Array,
    background: Array,
    clear: Array,
    edges: Array,
    gains: Array,
    steps: Array,
    sharp: Array,
    soft: Array,
    first: int,
    end: int,
) -> None:
    """Write how far inside its edge each pixel lies, in the rows of bins from `first` to `end`."""
    depth, height, width = sharp.shape
    across, zero = owners.shape[2], np.float32(0)
    slope, offset = np.empty(across * steps[2], np.float32), np.empty(across * steps[2], np.float32)
    for z in range(depth):
        k = z // steps[0]
        for j in range(first, end):
            for i in range(across):
                owner, times, plus = owners[k, j, i], zero, zero
                if owner:
                    own = lag[k, j, i]
                    over = own - clear[owner] * (own + background[k, j, i]) - edges[owner]
                    times, plus = clear[owner] * gains[owner], over * gains[owner] + np.float32(128)
                for x in range(i * steps[2], (i + 1) * steps[2]):
                    slope[x], offset[x] = times, plus
            for y in range(j * steps[1], min((j + 1) * steps[1], height)):
                values, out = sharp[z, y], soft[z, y]
                for x in range(width):
                    inside = values[x] * slope[x] + offset[x]
                    out[x] = np.uint8(min(max(inside, zero), np.float32(255)))
