"""The zones of the region within which objects are moved at random."""

import math
from typing import NamedTuple

import numpy as np

from napari_moran.backend.colocalization.distances import distance_to
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import as_volume

# Objects are moved within tiles that hold about this many, and are this many objects wide.
_OBJECTS_PER_TILE, _DIAMETERS_PER_TILE = 30, 10
_DIAMETERS_PER_SLAB = 4
# They also keep to their band of distance from the region's edge, in pixel widths.
_BANDS = (4, 8, 16)


class Zones(NamedTuple):
    """The region's flat pixel indices, zone by zone, and where each zone begins, total last."""

    pixels: Array
    begins: Array
    inside: Array


def divide(parts: Array, first: Shapes, second: Shapes, steps: Array) -> Zones:
    """Divide the region into the zones within which objects are moved.

    Two channels that are both denser in one cell, at one end of it or at its edge are not
    associated for that. Keeping each object in its zone keeps those densities in the null.
    """
    inside = as_volume(parts > 0)
    sizes = np.r_[first.sizes, second.sizes] * (steps.prod() if len(inside) > 1 else 1)
    diameter = 1.2 * np.percentile(sizes, 90) ** (1 / 3 if len(inside) > 1 else 1 / 2)
    area_each = inside.any(axis=0).sum() / min(len(first), len(second))
    side = max(math.sqrt(_OBJECTS_PER_TILE * area_each), _DIAMETERS_PER_TILE * diameter, 48)
    # Both channels fade with depth, so a volume is cut into thinner slabs.
    slab = max(_DIAMETERS_PER_SLAB * diameter / steps[0], 3)
    zone = as_volume(parts).astype(np.int64)
    for axis, length in enumerate((slab, side, side)):
        others = tuple({0, 1, 2} - {axis})
        tile = _tiles(np.asarray(inside.any(axis=others)), length)
        zone *= tile.max() + 1
        zone += np.expand_dims(tile, others)
    depth = distance_to(~inside, steps)
    zone *= len(_BANDS) + 1
    zone += sum((depth > limit).view(np.uint8) for limit in _BANDS)
    zone = zone[inside]
    order = np.argsort(zone, kind="stable")
    begins = np.flatnonzero(np.diff(zone[order], prepend=-1, append=-1))
    return Zones(np.flatnonzero(inside)[order], begins, inside)


def _tiles(used: Array, side: float) -> Array:
    """Number equal tiles, each about `side` long, over the used stretch of an axis."""
    first, last = np.flatnonzero(used)[[0, -1]]
    count = max(round((last - first + 1) / side), 1)
    return np.asarray(
        np.clip((np.arange(len(used)) - first) * count // (last - first + 1), 0, count)
    )
