"""Where the objects could have been: the region that chance is judged in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.channel import Channel
from napari_moran.backend.colocalization.distances import distance_to
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_pieces, label_sizes
from napari_moran.backend.results.numbering import is_mask, numbered
from napari_moran.backend.source.regions import Regions, as_regions, checked_region

GIVEN, OWN, OCCUPIED = "the given region", "the results' own cells or region", "the occupied area"

# A disc of 1.3 times the distance to the 6th neighbour is empty by chance once in 15,000 times.
_NEIGHBOUR, _GAP_FACTOR = 6, 1.3
_BINS_PER_RADIUS = 12
# The outermost objects fall short of the true edge by about this share of that disc's radius.
_MARGIN = 0.15


@dataclass(frozen=True, eq=False)
class Territory:
    """Where objects are counted.

    Attributes
    ----------
    parts
        Numbers the cells, regions or separate pieces, which no object leaves; 0 is outside.
    areas
        What gets rows of its own, under "region" and "cell".
    """

    parts: Array
    source: str
    areas: Mapping[str, Regions]

    @cached_property
    def inside(self) -> Array:
        """The mask of all parts."""
        return self.parts > 0

    @cached_property
    def sizes(self) -> dict[str, dict[int, int]]:
        """The pixels of each region and each cell that are inside, by its number."""
        sizes = {}
        for kind, areas in self.areas.items():
            labels, count, zones = numbered(np.broadcast_to(areas.labels, self.parts.shape))
            at, numbers = areas.members(zones)
            pixels = pd.Series(label_sizes(labels * self.inside, count)[at])
            sizes[kind] = pixels.groupby(numbers).sum().to_dict()
        return sizes


def choose_territory(
    first: Channel, second: Channel, region: object, cells: object, correction: Alignment
) -> Territory:
    """Return where both channels were looked for, or failing that where their objects are."""
    shape, results = first.shape, [each.result for each in (first, second) if each.result]
    # The user's own outlines give the rows, or else the first channel's.
    outlines = {
        "region": [_checked(region, shape, "region"), *(each.regions for each in results)],
        "cell": [_checked(cells, shape, "outline of cells"), *(each.outlines for each in results)],
    }
    areas = {kind: next(filter(None, each)) for kind, each in outlines.items() if any(each)}
    masks = [each.labels > 0 for listed in outlines.values() for each in listed if each]
    masks = masks or [_occupied(first, second, first.steps)]
    inside = reduce(np.logical_and, masks, np.ones(shape, bool))
    if second.labels is not None and correction.any():
        inside &= correction.array_back(np.ones(shape, bool), first.steps)
    if areas and not inside.any():
        raise InputError(
            "The region and the two channels' cells have no pixel in common; "
            "analyse both channels in the same region."
        )
    cuts = [each.labels for each in areas.values()]
    cuts += [each.nuclei > 0 for each in results[:1] if each.nuclei is not None]
    source = GIVEN if region is not None or cells is not None else OWN if areas else OCCUPIED
    if "region" in areas and not areas["region"].names and len(areas["region"].numbers) < 2:
        del areas["region"]  # its row would be the image's
    return Territory(_parts(inside, cuts), source, areas)


def _checked(given: object, shape: tuple[int, ...], name: str) -> Regions | None:
    if given is None:
        return None
    regions = as_regions(given, name)
    labels = checked_region(regions, shape, name=name)
    if name != "region" and not regions.names and is_mask(labels):
        labels = label_pieces(labels > 0)[0]
    return replace(regions, labels=labels)


def _parts(inside: Array, cuts: list[Array]) -> Array:
    """Number the pieces into which labels cut a mask, or else its connected pieces."""
    parts, count = inside.astype(np.int32), 1
    for cut in cuts:
        ranks, kinds, _ = numbered(cut)
        parts, count, _ = numbered((parts * np.int64(kinds + 1) + ranks) * inside)
    return parts if count > 1 else label_pieces(inside)[0]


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
