"""How dense a channel's objects are around each place, which chance has to follow."""

import math

import cv2
import numpy as np

from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.image import Array

LEVELS = 32
_LEVELS_PER_OCTAVE = 3
# Density is taken over this many objects. With fewer, a real partner would itself make the
# place look dense; with more, small patches would be smoothed away.
_NEIGHBOURS = 6
_BINS_PER_SPACING = 5


def density_levels(shapes: Shapes, inside: Array) -> Array:
    """Return a (Y, X) map of the objects' density in the (Z, Y, X) mask, in logarithmic steps.

    Each place is judged over the narrowest Gaussian that holds enough objects.
    """
    depths = inside.sum(axis=0, dtype=np.float32)
    side = max(math.sqrt(np.count_nonzero(depths) / len(shapes)) / _BINS_PER_SPACING, 2)
    height, width = depths.shape
    size = math.ceil(width / side), math.ceil(height / side)
    room = cv2.resize(depths, size, interpolation=cv2.INTER_AREA)
    y, x = np.divmod(shapes.pixels % depths.size, width)
    bins = y * size[1] // height * size[0] + x * size[0] // width
    sizes = np.repeat(shapes.sizes, shapes.sizes)
    # A large object is met more often, about in proportion to its width.
    objects, targets = (
        np.bincount(bins, weights, room.size).reshape(room.shape)
        for weights in (1 / sizes, sizes**-0.5)
    )
    maps = np.dstack([objects, targets, room]).astype(np.float32)
    density, window = np.full(room.shape, np.nan), 3
    while np.isnan(density).any() and window < max(size) / 2:
        near, met, space = _smoothed(maps, window).transpose(2, 0, 1)
        enough = near * (1.5 * window) ** 2 >= _NEIGHBOURS
        np.divide(met, np.maximum(space, 1e-6), out=density, where=enough & np.isnan(density))
        window = int(1.4 * window) | 1
    # What is left is far from all objects, or there are too few to tell one place from another.
    density[np.isnan(density)] = np.nanmin(density, initial=targets.sum() / room.sum())
    typical = np.median(density.reshape(-1)[bins])
    levels = _LEVELS_PER_OCTAVE * np.log2(np.maximum(density / typical, 1e-9)) + 0.7 * LEVELS
    levels = cv2.resize(levels.astype(np.float32), (width, height))
    return np.asarray(levels.clip(0, LEVELS - 1), np.uint8)


def _smoothed(maps: Array, window: int) -> Array:
    for _ in range(2):
        maps = cv2.blur(maps, (window, window), borderType=cv2.BORDER_CONSTANT)
    return maps
