"""Where the objects could have been: the region that chance is judged in."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_moran.backend.colocalization.channel import Channel
from napari_moran.backend.colocalization.distances import distance_to
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_pieces
from napari_moran.backend.source.regions import checked_region

GIVEN, OWN, OCCUPIED = "the given region", "the results' own cells or region", "the occupied area"

# A disc of 1.3 times the distance to the 6th neighbour is empty by chance once in 15,000 times.
_NEIGHBOUR, _GAP_FACTOR = 6, 1.3
_BINS_PER_RADIUS = 12
# The outermost objects fall short of the true edge by about this share of that disc's radius.
_MARGIN = 0.15


class Region(NamedTuple):
    """`parts` numbers the cells or separate pieces, which no object leaves; 0 is outside."""

    parts: Array
    source: str


def choose_region(first: Channel, second: Channel, given: Any, steps: Array) -> Region:
    """Return where both channels were looked for, or failing that where their objects are."""
    outlines = first.outlines + second.outlines
    if given is not None:
        outlines.append(checked_region(given, first.shape))
    if not outlines:
        return Region(label_pieces(_occupied(first, second, steps))[0], OCCUPIED)
    outlines = [np.broadcast_to(marks, first.shape) for marks in outlines]
    inside = reduce(np.logical_and, [marks > 0 for marks in outlines])
    if not inside.any():
        raise InputError(
            "The region and the two channels' cells have no pixel in common; "
            "analyse both channels in the same region."
        )
    numbered = [marks for marks in outlines if marks[inside].min() < marks[inside].max()]
    parts = numbered[0] * inside if numbered else label_pieces(inside)[0]
    return Region(parts, OWN if given is None else GIVEN)


def _occupied(first: Channel, second: Channel, steps: Array) -> Array:
    """Return the objects with the gaps between them closed, but for gaps too wide for chance."""
    everywhere = np.ones(first.shape, bool)
    objects = Shapes.of(first, everywhere).mask() | Shapes.of(second, everywhere).mask()
    centres = np.concatenate([first.centres, second.centres]) * steps[-len(first.shape) :]
    if len(centres) < 2 or not objects.any():
        return objects.reshape(first.shape)
    rank = min(_NEIGHBOUR, len(centres) - 1)
    spacing = np.median(KDTree(centres).query(centres[:: len(centres) // 2000 + 1], [rank + 1])[0])
    radius = max(_GAP_FACTOR * float(spacing), 2.0)

    # Closing by so wide a disc needs no more than a coarse grid.
    block = np.clip(radius / _BINS_PER_RADIUS // steps, 1, objects.shape).astype(int)
    sides = block * steps
    margin = np.where(np.array(objects.shape) > 1, np.ceil(radius / sides) + 1, 0).astype(int)
    coarse = np.zeros(-(-np.array(objects.shape) // block) + 2 * margin, bool)
    places = np.unravel_index(np.flatnonzero(objects), objects.shape)
    coarse[
        tuple(at // size + edge for at, size, edge in zip(places, block, margin, strict=True))
    ] = True
    depth = distance_to(distance_to(coarse, sides) > radius, sides)
    for axis, length in enumerate(objects.shape):
        at = (np.arange(length) + 0.5) / block[axis] - 0.5 + margin[axis]
        depth = _interpolated(depth, at, axis)
    return np.asarray((depth > (1 - _MARGIN) * radius) | objects).reshape(first.shape)


def _interpolated(volume: Array, at: Array, axis: int) -> Array:
    if volume.shape[axis] == 1:
        return volume
    below = np.floor(at).astype(int)
    part = (at - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return np.asarray(volume.take(below, axis) * (1 - part) + volume.take(below + 1, axis) * part)
