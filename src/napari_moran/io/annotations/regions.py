"""Outlines as named regions, each kept whole, and as volumes where they were drawn so."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.source.regions import Region, Regions
from napari_moran.io.annotations.marks import Marks
from napari_moran.io.annotations.outlines import MAX_PIXELS, fill

# The ROI Manager's own names, and what it and people add to number a region's slices.
_NUMBERING = re.compile(r"^[\d-]+$|([-_ ](z|t|slice ?|frame ?)\d+)+$|[-_ ]\d+$", re.IGNORECASE)
# An outline goes on with the one before it if they share this much of the smaller.
_SHARED = 0.5


class Outline(NamedTuple):
    """One ROI: its number in the file, its frame and slice if it has them, and its pixels."""

    number: int
    name: str
    places: dict[str, int]
    box: tuple[slice, slice]
    mask: Array


@dataclass
class Drawn:
    """A region's outlines, and the axes along which it was outlined plane by plane."""

    outlines: list[Outline]
    axes: str = ""

    @property
    def widest(self) -> Outline:
        """The outline that stands for the region."""
        return max(self.outlines, key=lambda outline: np.count_nonzero(outline.mask))


def drawn_regions(marks: Marks, sizes: dict[str, int]) -> Regions:
    """Return outlines, in pixels and on named planes, as regions of an image of these sizes.

    Fiji notes the plane that was in view with every ROI, so that alone means nothing.
    """
    plane = (sizes["Y"], sizes["X"])
    drawn = []
    for number, rings in enumerate(marks.rings or []):
        box, mask = fill(rings, plane)
        if mask.any():
            places = {a: round(p[number]) for a, p in marks.planes.items() if p[number] > -0.5}
            drawn.append(Drawn([Outline(number, marks.name(number), places, box, mask)]))
    if not drawn:
        raise InputError("No outline lies in the image; choose regions that were drawn on it.")
    for axis in reversed(marks.planes):
        drawn = _joined(drawn, axis)
    drawn.sort(key=lambda region: min(outline.number for outline in region.outlines))
    spanned = {axis for region in drawn for axis in region.axes if axis in sizes}
    axes = [axis for axis in "TZ" if axis in sizes and (axis in spanned or "T" in spanned)]
    shape = (*(sizes[axis] for axis in axes), *plane)
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(
            f"The regions span {math.prod(shape):,} pixels, over the limit of {MAX_PIXELS:,}; "
            "crop the image, or give them as labels."
        )
    stack = {axis: sizes[axis] for axis in axes}
    return Regions.of((_region(each, stack) for each in drawn), shape)


def _joined(drawn: list[Drawn], axis: str) -> list[Drawn]:
    """Make one region of those that follow each other along an axis."""
    by_place, result = defaultdict(list), []
    for region in drawn:
        outline = region.widest
        if axis in outline.places:
            by_place[outline.places[axis]].append((region, outline))
        else:
            result.append(region)
    chains: list[list[tuple[Drawn, Outline]]] = []
    for place in sorted(by_place):
        found, ends = by_place[place], [chain[-1][1] for chain in chains]
        continued, linked = set(), set()
        for _, new, old in sorted(_links([outline for _, outline in found], ends, axis)):
            if old not in continued and new not in linked:
                chains[old].append(found[new])
                continued.add(old)
                linked.add(new)
        chains += [[each] for new, each in enumerate(found) if new not in linked]
    for chain in chains:
        regions, outlines = zip(*chain, strict=True)
        if len(chain) > 2 or (len(chain) == 2 and _is_pair(outlines[0], outlines[1], axis)):
            axes = axis + max(region.axes for region in regions)
            result.append(Drawn([each for region in regions for each in region.outlines], axes))
        else:
            result += regions
    return result


def _links(found: list[Outline], ends: list[Outline], axis: str) -> list[tuple[float, int, int]]:
    """Return the pairs that may be one region, each after a cost that puts the likest first."""
    boxes = np.array([[(s.start, s.stop) for s in end.box] for end in ends]).reshape(-1, 2, 2)
    links = []
    for new, one in enumerate(found):
        low, high = np.array([(side.start, side.stop) for side in one.box]).T
        for old in np.flatnonzero(((boxes[..., 0] < high) & (boxes[..., 1] > low)).all(axis=1)):
            other = ends[old]
            same_frame = axis == "T" or one.places.get("T") == other.places.get("T")
            if same_frame and _NUMBERING.sub("", one.name) == _NUMBERING.sub("", other.name):
                of_smaller, of_both = _shares(one, other)
                if of_smaller >= _SHARED:
                    links.append((one.places[axis] - other.places[axis] - of_both, new, int(old)))
    return links


def _is_pair(first: Outline, second: Outline, axis: str) -> bool:
    """Tell a volume of two slices from a cell and its nucleus, or one cell above another."""
    adjacent = second.places[axis] - first.places[axis] == 1
    return adjacent and _shares(first, second)[1] >= _SHARED


def _shares(one: Outline, other: Outline) -> tuple[float, float]:
    """Return the pixels in common as a share of the smaller outline, and of both together."""
    box = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(one.box, other.box, strict=True)
    )
    first, second = (each.mask[_within(box, each.box)] for each in (one, other))
    common = np.count_nonzero(first & second)
    sizes = [np.count_nonzero(each.mask) for each in (one, other)]
    return common / min(sizes), common / (sum(sizes) - common)


def _within(inner: tuple[slice, ...], outer: tuple[slice, ...]) -> tuple[slice, ...]:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(part.start - whole.start, part.stop - whole.start) for part, whole in pairs)


def _region(drawn: Drawn, stack: dict[str, int]) -> Region:
    """Paint a region's outlines; along an axis that the image lacks, they are merged."""
    names = [outline.name for outline in drawn.outlines]
    stem = _NUMBERING.sub("", names[0])
    name = names[0] if len(set(names)) == 1 or not stem else stem
    sides = zip(*(outline.box for outline in drawn.outlines), strict=True)
    box = tuple(slice(min(s.start for s in side), max(s.stop for s in side)) for side in sides)
    lengths = [length if axis in drawn.axes else 1 for axis, length in stack.items()]
    mask = np.zeros((*lengths, *(side.stop - side.start for side in box)), bool)
    for outline in drawn.outlines:
        at = [outline.places.get(axis, 0) if axis in drawn.axes else 0 for axis in stack]
        if all(place < length for place, length in zip(at, lengths, strict=True)):
            mask[tuple(at)][_within(outline.box, box)] |= outline.mask
    for axis in reversed(range(len(stack))):
        for index in np.ndindex(mask.shape[:axis]):
            _fill_skipped(mask[index])
    return Region(name, (slice(None),) * len(stack) + box, mask)


def _fill_skipped(planes: Array) -> None:
    """Give the planes between two outlined ones the nearer outline."""
    for low, high in pairwise(np.flatnonzero(planes.reshape(len(planes), -1).any(axis=1))):
        middle = (low + high) // 2 + 1
        planes[low + 1 : middle], planes[middle:high] = planes[low], planes[high]
