"""Where segmentation divides what touches: at the necks of thickness times lag."""

import math

import cv2
import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import Basins
from napari_moran.backend.processing.filters import at_least, depth_within, smoothed
from napari_moran.backend.source.frame import as_rows


def between_necks(
    seen: Lag, mask: Array, chosen: Array, owners: Array
) -> tuple[Basins, Array, Array]:
    """Return the mask's basins, the highest that no neck parts each from, and the fibres' bins.

    A part that holds no `chosen` candidate and is round nowhere is no object of its own. It is
    the middle of a rod if it is about as bright as its owner, and else a fibre under a punctum.
    """
    basins = Basins.of(*_bulk(seen, mask))
    at = tuple(basins.peaks.T)
    neck, lag = c.NECK + seen.peaked, seen.lag[at]
    bars = basins.heights * (neck - seen.means.sd[at] / 2 / np.maximum(lag, 1e-9))
    leaders = basins.joined(bars)

    tops = seen.bins_of(chosen)
    straight = leaders == np.arange(len(leaders))
    straight[leaders[basins.holding(tops)]] = False
    doubtful = np.flatnonzero(straight[leaders].take(basins.basins))
    bins, parts = basins.pixels[doubtful], leaders[basins.basins[doubtful]]
    straight[parts[seen.is_round(bins)]] = False
    rods = straight & (lag > c.ROD * np.append(np.inf, seen.lag.take(tops))[owners[at]])
    if rods.any():
        leaders = basins.joined(np.where(rods, -1, bars))
    return basins, leaders, bins[(straight & ~rods)[parts]]


def _bulk(seen: Lag, mask: Array) -> tuple[Array, Array]:
    """Return each bin's thickness times its lag, and whether the mask reaches into it."""
    bins, filled = seen.bins, seen.bins.means(mask)
    depth = _depth(filled > 252, bins.across(1))
    rows = as_rows(depth)
    cv2.addWeighted(rows, 1, as_rows(filled), 1 / 255, 0, rows, cv2.CV_32F)
    bulk = smoothed(depth, bins.across(math.sqrt(2) * c.EVENING * seen.sigma), None)
    bulk *= seen.lag
    return at_least(bulk, 0), filled > 0


def _depth(inside: Array, bins_per_pixel: tuple[float, ...]) -> Array:
    """Return the distance to the outside, in bin widths."""
    if inside.all():
        return np.ones(inside.shape, np.float32)
    if inside.ndim == 2:
        return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return depth_within(inside, bins_per_pixel[-1] / bins_per_pixel[0])
