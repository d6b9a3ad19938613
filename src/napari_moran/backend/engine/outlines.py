"""Segmentation's outlines: what lies within the edges is made solid, and cut at its necks."""

import math

import cv2
import numpy as np
import scipy

from napari_moran.backend.compiled import kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.edges import within_edges
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import Basins
from napari_moran.backend.processing.filters import smoothed
from napari_moran.backend.processing.labelling import keep_labels, label_pieces
from napari_moran.backend.source.frame import as_rows, as_volume


def outline_objects(seen: Lag, chosen: Array, *, split: bool) -> tuple[Array, int, Array]:
    """Return labels for the `chosen` candidates, their number, and the candidate of each."""
    owners, tops = seen.territories(chosen)
    share = seen.lag / np.r_[np.float32(1), tops].take(owners)
    owners *= share > c.FLANK
    mask = within_edges(seen, owners, tops, seen.candidates.noise[chosen] / abs(seen.picture.unit))
    # Crumbs of the noise or haze around an object have neither its lag nor its brightness.
    cores = owners * ((share > 1 - c.EDGE) | (seen.bins.middles(mask) > 240))
    cv2.threshold(as_rows(mask), 127, 255, cv2.THRESH_BINARY, as_rows(mask))
    steps = np.array((1, *seen.bins.steps)[-3:])
    _fill_holes(as_volume(mask), as_volume(owners), steps, (4 * seen.sigma) ** 2)
    if seen.picture.exists is not None:
        mask *= seen.picture.exists
    labels, count = label_pieces(mask > 0)
    homes = seen.bins.middles(labels)
    hills, hill_homes, fallback = _parts(seen, mask, homes, count, split=split)
    rank = np.r_[-np.inf, seen.candidates.snr[chosen]]
    best = _number(
        as_volume(labels), steps, as_volume(hills), hill_homes, fallback, as_volume(cores), rank
    )
    return keep_labels(labels, best > 0), int(np.count_nonzero(best)), chosen[best[best > 0] - 1]


def _fill_holes(mask: Array, owners: Array, steps: Array, largest: float) -> None:
    """Fill small holes in each plane, but not the gaps between touching objects."""
    for z, plane in enumerate(mask):
        contours, family = cv2.findContours(plane, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for n in np.flatnonzero(family[0, :, 3] >= 0) if contours else ():
            x, y = contours[n][:, 0].T
            area = cv2.contourArea(contours[n])
            around = owners[z // steps[0], y // steps[1], x // steps[2]]
            if area < largest and (around == around[0]).all():
                cv2.fillPoly(plane, [contours[n]], (255,))


def _parts(
    seen: Lag, mask: Array, homes: Array, count: int, *, split: bool
) -> tuple[Array, Array, Array]:
    """Return the part of each bin, the piece of each part, and a part for the rest of each piece.

    The parts are the maxima of a piece's bulk: its thickness times its lag.
    """
    if not split:
        return np.zeros(homes.shape, np.int32), np.zeros(1, np.int32), np.arange(count + 1) + 1
    bins = seen.bins
    filled = bins.means(mask) / np.float32(255)
    depth = _depth(filled > 0.99, bins.across(1))
    thickness = smoothed(depth + filled, bins.across(math.sqrt(2) * c.EVENING * seen.sigma), None)
    basins = Basins.of(thickness * np.maximum(seen.lag, 0), filled > 0)
    at = tuple(basins.peaks.T)
    leaders = basins.joined(
        basins.heights * (c.NECK - seen.sd[at] / 2 / np.maximum(seen.lag[at], 1e-9))
    )
    hill_homes = np.r_[np.int32(0), homes[at]]
    # A bin can hold pixels of two pieces. Those that its maximum does not belong to go with
    # their own piece's highest maximum, or stand alone if it has none.
    fallback = len(hill_homes) + np.arange(count + 1)
    ascending = np.argsort(basins.heights, kind="stable")
    ascending = ascending[leaders[ascending] == ascending] + 1
    fallback[hill_homes[ascending]] = ascending
    return np.r_[0, leaders + 1].astype(np.int32).take(basins.labels), hill_homes, fallback


def _depth(inside: Array, bins_per_pixel: tuple[float, ...]) -> Array:
    """Return the distance to the outside, in bin widths."""
    if inside.all():
        return np.ones(inside.shape, np.float32)
    if inside.ndim == 2:
        return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    spacing = bins_per_pixel[-1] / np.array(bins_per_pixel)
    return np.asarray(scipy.ndimage.distance_transform_edt(inside, spacing), np.float32)


@kernel
def _number(
    labels: Array,
    steps: Array,
    hills: Array,
    homes: Array,
    fallback: Array,
    owners: Array,
    rank: Array,
) -> Array:
    """Number the pieces' parts by their first pixel, and return each one's best owner."""
    depth, height, width = labels.shape
    bins = np.arange(width) // steps[2]
    numbers = np.zeros(len(homes) + len(fallback), np.int32)
    best, count = np.zeros(len(numbers), np.int32), 0
    for z in range(depth):
        for y in range(height):
            k, j = z // steps[0], y // steps[1]
            line, parts, owned = labels[z, y], hills[k, j], owners[k, j]
            for x in range(width):
                piece = line[x]
                if piece == 0:
                    continue
                part = parts[bins[x]]
                if homes[part] != piece:
                    part = fallback[piece]
                if numbers[part] == 0:
                    count += 1
                    numbers[part] = count
                line[x] = number = numbers[part]
                if rank[owned[bins[x]]] > rank[best[number]]:
                    best[number] = owned[bins[x]]
    return best[1 : count + 1]
