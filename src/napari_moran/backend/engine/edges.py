"""Segmentation's edges: each object is cut at a share of its own height."""

import math
from itertools import product
from types import EllipsisType

import cv2
import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import GAUSSIAN_REACH, MIRROR, per_plane, smoothed
from napari_moran.backend.source.frame import as_volume

# Tiles of about this many pixels a side stay in the processor's cache, and empty ones are skipped.
_TILE = 256
Box = tuple[EllipsisType | slice, ...]


def within_edges(seen: Lag, owners: Array, tops: Array, sds: Array) -> Array:
    """Return how far within an object each pixel is: 0 outside, 128 on its edge, up to 255.

    `owners` numbers the bins that each object may claim, from 1. `tops` and `sds` are the lag
    and its noise at the objects' maxima. An object is smoothed as much as its noise needs: by
    the window's sigma, or by half or a quarter of it.
    """
    picture, steps = seen.picture, np.array((1, *seen.bins.steps)[-3:])
    needed = (c.CLEAR_SDS * sds / tops) ** (2 / owners.ndim)
    halvings = np.r_[-1, np.clip(np.round(-np.log2(needed)), 0, 2)].astype(np.int8).take(owners)
    tiles = _tiles(seen, halvings)

    def smooth(tile: tuple[int, Box, Box, Box]) -> Array:
        halving, _, box, _ = tile
        sigmas = [sigma / 2**halving for sigma in seen.noise_sigmas]
        exists = None if picture.exists is None else picture.exists[box]
        values = smoothed(picture.values[box], sigmas, exists)
        if values.ndim == 3:  # take off the light from above and below (Agard 1984)
            values += c.DEFOCUS * (
                values - smoothed(values, (2 * seen.noise_sigmas[0], 0, 0), exists)
            )
        return values

    smooths = [
        s for part in in_bands(lambda a, b: list(map(smooth, tiles[a:b])), len(tiles)) for s in part
    ]
    middles = np.zeros(owners.shape, np.float32)
    for (halving, bins, _, inner), values in zip(tiles, smooths, strict=True):
        own = seen.bins.middles(values[inner])
        np.copyto(middles[bins], own, where=halvings[bins] == halving)
    heights = _heights(middles - seen.background, owners, tops).take(owners)
    edges = seen.background + np.float32(c.EDGE) * heights

    # Values well inside or outside the edge are clipped. Smoothing them again then evens the
    # outline without moving it towards bright specks.
    soft = np.zeros(picture.values.shape, np.uint8)
    maps = as_volume(halvings), as_volume(edges), as_volume(np.float32(256 / c.EDGE) / heights)
    for (halving, _, box, inner), values in zip(tiles, smooths, strict=True):
        _grade(as_volume(values), halving, *maps, steps, _bounds(box, inner), as_volume(soft))
    *deep, sigma, _ = (c.EVENING * sigma for sigma in seen.noise_sigmas)
    soft = smoothed(soft, (*deep, 0, 0)) if deep else soft

    return per_plane(lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma, borderType=MIRROR), soft)


def _tiles(seen: Lag, halvings: Array) -> list[tuple[int, Box, Box, Box]]:
    """Return each halving that a tile needs, its bins, its pixels with a margin, and without."""
    step, shape = seen.bins.steps[-1], seen.picture.values.shape[-2:]
    side = max(_TILE, round(20 * seen.sigma)) // step
    starts = (range(0, length, side) for length in halvings.shape[-2:])
    tiles: list[tuple[int, Box, Box, Box]] = []
    for top, left in product(*starts):
        part = as_volume(halvings)[:, top : top + side, left : left + side]
        for halving in range(3):
            x, y, width, height = cv2.boundingRect((part == halving).any(axis=0).view(np.uint8))
            if not width:
                continue
            bins = slice(top + y, top + y + height), slice(left + x, left + x + width)
            margin = math.ceil(GAUSSIAN_REACH * seen.sigma / 2**halving)
            box: list[slice] = []
            inner: list[slice] = []
            for own, length in zip(bins, shape, strict=True):
                first, end = max(own.start * step - margin, 0), min(own.stop * step, length)
                box.append(slice(first, end + margin))
                inner.append(slice(own.start * step - first, end - first))
            tiles.append((halving, (..., *bins), (..., *box), (..., *inner)))
    return tiles


def _bounds(box: Box, inner: Box) -> Array:
    """Return, for y and x, where a tile's margin begins, and the tile's own range from there."""
    sides = [
        (a, b)
        for a, b in zip(box, inner, strict=True)
        if isinstance(a, slice) and isinstance(b, slice)
    ]
    return np.array([[side.start, part.start, part.stop] for side, part in sides])


def _heights(values: Array, owners: Array, tops: Array) -> Array:
    """Return, from index 1, each object's mean within its edge, starting from its lag."""
    at = np.flatnonzero(owners > 0)
    values, owner, heights = values.ravel()[at], owners.ravel()[at].astype(int), np.r_[1.0, tops]
    for _ in range(2):
        within = values > c.EDGE * heights[owner]
        sizes = np.bincount(owner, within, len(heights))
        totals = np.bincount(owner, values * within, len(heights))
        np.divide(totals, sizes, heights, where=sizes > 0)
    return heights.astype(np.float32)


@kernel
def _grade(
    smooth: Array,
    halving: int,
    halvings: Array,
    edges: Array,
    gains: Array,
    steps: Array,
    corner: Array,
    soft: Array,
) -> None:
    """Write how far inside its edge each pixel lies, with the edge at 128; see `_bounds`."""
    left, width = corner[1, 0] + corner[1, 1], corner[1, 2] - corner[1, 1]
    edge, gain = np.empty(width, np.float32), np.empty(width, np.float32)
    bins = np.arange(left, left + width) // steps[2]
    for z in range(len(smooth)):
        for row in range(corner[0, 1], corner[0, 2]):
            y = corner[0, 0] + row
            if y % steps[1] == 0:
                k, j = z // steps[0], y // steps[1]
                for x in range(width):
                    own = halvings[k, j, bins[x]] == halving
                    edge[x], gain[x] = edges[k, j, bins[x]] if own else 1e9, gains[k, j, bins[x]]
            values, out = smooth[z, row, corner[1, 1] :], soft[z, y, left:]
            for x in range(width):
                inside = (values[x] - edge[x]) * gain[x] + np.float32(128)
                out[x] |= np.uint8(min(max(inside, np.float32(0)), np.float32(255)))
