"""The outline of each cell in a field, whether evenly stained or seen only as crowded spots.

All the work is done on a reduced copy, in which lengths are the same at every scale tried.
"""

import math
from functools import partial

import cv2
import numpy as np

from napari_moran.backend.cells.coverslip import fit_coverslip, quantile
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import Basins
from napari_moran.backend.processing.filters import blur, disc, mean_of_existing
from napari_moran.backend.processing.intensity import LEAST_SPECIMEN, existing, find_padding
from napari_moran.backend.processing.labelling import (
    keep_labels,
    label_pieces,
    label_sizes,
)
from napari_moran.backend.source.frame import Frame

# Pixels a bin; wider bins are tried when spots are too far apart to merge into a cell.
_BIN_WIDTHS = (4, 8, 16)
# In bins: the smoothing that merges spots, the widest gap closed, and the smallest cell.
_SMOOTHING = 2.0
_GAP_RADIUS = 5
_THINNEST_RADIUS = 3
_LEAST_AREA = 150
_LEAST_RADIUS = math.sqrt(_LEAST_AREA / math.pi)
_EDGE_RADIUS = 4
# Cells are parted at a neck narrower than this share of the smaller one.
_NECK = 0.7
# In SDs of the smoothed coverslip: where a cell begins, and what is sure.
_CELL_SDS = 3.5
_SURE_SDS = 6.5
# So few bins of coverslip may be quiet by chance, and a cell must then stand twice as high.
_SCANT_COVERSLIP = 600
# A cell outshines the coverslip's uneven light too, by this many of its SDs.
_UNEVEN_SDS = 2.5
# A cell's edge lies at this share of its level nearby.
_EDGE = 0.35
_HAZE = 0.15
# Things that fill more of the border than this are tissue, or the inside of a cell.
_MOST_BORDER = 0.5
# Nor is it coverslip if so much of it, as a share of the cells' area, is lit: think of dendrites.
_MOST_STRAYS = 0.33
# On a cleared surround, large islands are cells if they are so much of what is left.
_MOSTLY = 0.95


def outline_cells(frame: Frame) -> Array:
    """Return int32 labels of the cells, shaped like the frame; all 0 if none stands out.

    A volume is outlined on its projection along z. Where the surround has been cleared to
    zero, what was left are the cells.
    """
    padded = find_padding(frame, islands=False) is not None
    valid = exists = existing(frame, padded)
    low, high = frame.limits
    values = frame.scaled(low, high - low or 1)
    if exists is not None:
        values[~exists] = 0
    if values.ndim == 3:
        slices = len(values) if valid is None else valid.sum(axis=0).clip(1)
        values = (values.sum(axis=0) / slices).astype(np.float32)
        valid = None if valid is None else np.asarray(valid.any(axis=0))
    labels = _outline_plane(values, valid)
    if padded and valid is not None and not labels.any():
        islands, count = label_pieces(valid)
        sizes = label_sizes(islands, count)
        if sizes[sizes >= LEAST_SPECIMEN].sum() > _MOSTLY * sizes.sum():
            labels = keep_labels(islands, sizes >= LEAST_SPECIMEN)
    if exists is not None:
        return np.asarray(labels * exists)
    return labels if frame.pixels.ndim == 2 else np.tile(labels, (len(frame.pixels), 1, 1))


def _outline_plane(values: Array, valid: Array | None) -> Array:
    for width in _BIN_WIDTHS:
        bins = tuple(math.ceil(length / width) for length in values.shape[::-1])
        reduced = partial(cv2.resize, dsize=bins, interpolation=cv2.INTER_AREA)
        known = np.ones(bins[::-1], bool)
        if valid is not None:
            known = reduced(valid.astype(np.float32)) > 0.51
        if np.count_nonzero(known) < 2 * _LEAST_AREA or min(bins) < 2 * _GAP_RADIUS:
            break
        binned = mean_of_existing(reduced, values, valid)
        smooth = _smoothed(binned, known)
        surface, spread = fit_coverslip(smooth, known)
        light = _smoothed(above := binned - surface, known)
        cells = _candidates(above, light, known, spread)
        inside, bare = cells > 0, known & ~_shaped(cells > 0, cv2.MORPH_DILATE, _EDGE_RADIUS)
        if not (inside.any() and bare.any()):
            continue
        level = quantile(light[inside], 0.5)
        doubt = 1 + _SCANT_COVERSLIP / np.count_nonzero(bare)
        if level < doubt * _SURE_SDS * _sd(light, bare):
            continue  # the spots may yet merge in wider bins
        border = known & (cv2.erode(known.view(np.uint8), disc(1), borderValue=0) == 0)
        enclosed = inside[border].mean() <= _MOST_BORDER
        strays = np.count_nonzero(light[bare] > level / 4)
        if (
            enclosed
            and strays < _MOST_STRAYS * np.count_nonzero(inside)
            and level > _UNEVEN_SDS * _sd(smooth, bare)
            and _edge_step(inside, light, known) > level / 2
        ):
            return _enlarged(cells, values.shape)
        break
    return np.zeros(values.shape, np.int32)


def _sd(values: Array, where: Array) -> float:
    return float(cv2.meanStdDev(values, mask=where.view(np.uint8))[1][0, 0])


def _smoothed(values: Array, known: Array) -> Array:
    return mean_of_existing(
        lambda each: blur(each, (_SMOOTHING,) * 2, cv2.BORDER_REFLECT),
        values,
        None if known.all() else known,
    )


def _candidates(above: Array, light: Array, known: Array, spread: float) -> Array:
    """Label what rises over the coverslip; `light` is `above` smoothed, with this `spread`."""
    body = cv2.morphologyEx(light, cv2.MORPH_OPEN, disc(_THINNEST_RADIUS))
    nearby = cv2.dilate(body, disc(_GAP_RADIUS))
    # Smoothing moves an edge outwards, so it is drawn on the sharp image.
    lit = (light > np.maximum(_CELL_SDS * spread, _EDGE / 2 * nearby)) & (above > _EDGE * nearby)
    parts = _parted(_solid(lit & known, known))
    # Haze and specks beside a cell are far dimmer than the cell itself.
    levels = _levels(light, parts)
    lit &= (parts > 0) & (light > _HAZE * levels.take(parts))
    cells = parts * _solid(lit, parts > 0)
    large = label_sizes(cells, len(levels) - 1) >= _LEAST_AREA
    return keep_labels(cells, large & (levels[1:] > 2 * _CELL_SDS * spread))


def _levels(light: Array, labels: Array) -> Array:
    """Return each label's upper quartile, after a 0 for the coverslip."""
    numbers = labels[inside := labels > 0]
    by_label = np.split(
        light[inside][numbers.argsort(kind="stable")], np.bincount(numbers).cumsum()
    )
    return np.array([0, *(quantile(own, 0.75) for own in by_label[1:-1])])


def _solid(mask: Array, known: Array) -> Array:
    """Close gaps, fill holes, and drop what is thin."""
    gaps, count = label_pieces(~_shaped(mask, cv2.MORPH_CLOSE, _GAP_RADIUS), diagonal=False)
    outside = np.zeros(count + 1, bool)
    outside[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = True
    outside[0] = False
    return _shaped(known & ~outside.take(gaps), cv2.MORPH_OPEN, _THINNEST_RADIUS)


def _parted(mask: Array) -> Array:
    """Label a mask's pieces, divided at their necks."""
    if mask.all() or not mask.any():
        return mask.astype(np.int32)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    basins = Basins.of(depth, mask)
    # A lobe too small to be a cell stays with its neighbour.
    leaders = basins.joined(_NECK * basins.heights * (basins.heights > _LEAST_RADIUS))
    numbers = np.cumsum(leaders == np.arange(len(leaders)))
    return basins.painted(numbers[leaders])


def _edge_step(inside: Array, light: Array, known: Array) -> float:
    """Return how far the light falls across the outline; a glow has no such step."""
    rings = []
    for side in (inside, ~inside):
        deep, deeper = (_shaped(side, cv2.MORPH_ERODE, _EDGE_RADIUS + more) for more in (0, 1))
        rings.append(light[deep & ~deeper & known])
    return quantile(rings[0], 0.5) - quantile(rings[1], 0.5) if all(map(len, rings)) else 0.0


def _enlarged(cells: Array, shape: tuple[int, ...]) -> Array:
    """Return the labels at full size, with smooth outlines."""
    soft = blur((cells > 0).astype(np.float32), (0.8, 0.8), cv2.BORDER_REFLECT)
    inside = cv2.resize(soft, shape[::-1], interpolation=cv2.INTER_LINEAR) > 0.49
    if cells.max() == 1:
        return inside.astype(np.int32)
    marks = cells.astype(np.float32)
    marks = np.where(cells > 0, marks, cv2.dilate(marks, disc(2))).astype(np.int32)
    labels = cv2.resize(marks, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(np.multiply(labels, inside, out=labels))


def _shaped(mask: Array, operation: int, radius: int) -> Array:
    return cv2.morphologyEx(mask.view(np.uint8), operation, disc(radius)).view(bool)
