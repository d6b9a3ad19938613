"""The masks, labels and named outlines that limit an analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image, refuse_path

CELLS = "outline of the cells"


class Region(NamedTuple):
    """A named outline: a `mask` of the pixels in `box`, which may leave out leading axes."""

    name: str
    box: tuple[slice, ...]
    mask: Array


@dataclass(frozen=True, eq=False)
class Regions:
    """Numbered regions that may be nested or overlap; make them of outlines with `Regions.of`.

    Attributes
    ----------
    labels
        The zone of each pixel, 0 for none. Where one region lies alone, that is its number.
    names
        By number, where they are known.
    overlaps
        For each zone in which several regions lie, their numbers, the smallest region first.
    """

    labels: Array
    names: Mapping[int, str] = field(default_factory=dict)
    overlaps: Mapping[int, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, outlines: Iterable[Region], shape: tuple[int, ...]) -> "Regions":
        """Number outlines from 1. One with fewer axes than `shape` holds for every plane."""
        regions = dict(enumerate(outlines, 1))
        labels = np.zeros(shape, np.int32)
        leading = (slice(None),) * len(shape)
        windows = {n: labels[leading[len(each.box) :] + each.box] for n, each in regions.items()}
        masks = {n: np.broadcast_to(regions[n].mask, windows[n].shape) for n in regions}
        overlaps: dict[int, tuple[int, ...]] = {}
        for number in sorted(regions, key=lambda number: -np.count_nonzero(masks[number])):
            before, zone_of = np.unique(windows[number][masks[number]], return_inverse=True)
            after = np.full(len(before), number)
            for at in np.flatnonzero(before):
                after[at] = zone = len(regions) + len(overlaps) + 1
                overlaps[zone] = (number, *overlaps.get(before[at], (int(before[at]),)))
            windows[number][masks[number]] = after[zone_of]
        return cls(labels, {n: region.name for n, region in regions.items()}, overlaps)

    @cached_property
    def numbers(self) -> list[int]:
        """The regions that have any pixel."""
        zones = np.unique(self.labels[self.labels > 0])
        return sorted(set(self.members(zones)[1].tolist()))

    @cached_property
    def innermost_labels(self) -> Array:
        """The number of the smallest region over each pixel."""
        if not self.overlaps:
            return self.labels
        return self.innermost(np.arange(self.labels.max() + 1)).astype(np.int32)[self.labels]

    def mask(self, number: int) -> Array:
        """Return all the pixels of one region."""
        shared = (zone for zone, numbers in self.overlaps.items() if number in numbers)
        return np.isin(self.labels, [number, *shared])

    def members(self, zones: Array) -> tuple[Array, Array]:
        """Return an index into `zones` and a region's number, for each region over each zone."""
        if not self.overlaps:
            return np.arange(len(zones)), np.asarray(zones, np.int64)
        over = [self.overlaps.get(zone, (zone,)) for zone in zones.tolist()]
        counts = np.array([*map(len, over)], np.intp)
        return np.repeat(np.arange(len(zones)), counts), np.array(sum(over, ()), np.int64)

    def innermost(self, zones: Array) -> Array:
        """Return the smallest region over each zone."""
        at, numbers = self.members(zones)
        return numbers[np.unique(at, return_index=True)[1]]


def checked_region(
    region: object, shape: tuple[int, ...], *, name: str = "region", may_be_empty: bool = False
) -> Array:
    """Return a mask or labels that fit the last axes of `shape`, or raise InputError."""
    marks = as_regions(region, name).labels
    if marks.ndim < 2 or marks.shape != shape[-marks.ndim :]:
        raise InputError(
            f"The {name} has shape {marks.shape} and the image {shape}; "
            "give one drawn on this image."
        )
    if marks.dtype.kind == "f" and np.isfinite(marks).all() and (marks == marks.round()).all():
        marks = marks.astype(np.int64)
    if marks.dtype.kind not in "bui":
        raise InputError(f"The {name} must be a mask or whole-numbered labels.")
    if not (may_be_empty or marks.max() > 0):
        raise InputError(f"The {name} is empty; draw it over the image, or use no {name}.")
    return marks


def regions_for(
    source: object, image: Image, axes: str, fixed: Mapping[str, int], name: str = "region"
) -> Regions:
    """Check regions; those drawn on a stack also serve for one plane or for the projection."""
    regions = as_regions(source, name)
    drawn = "".join(axis for axis in "TZ" if image.sizes.get(axis, 1) > 1) + "YX"
    marks = regions.labels
    drawn = drawn[-marks.ndim :]
    if marks.shape == tuple(image.sizes[axis] for axis in drawn):
        for at, axis in reversed(list(enumerate(drawn))):
            if axis not in axes:
                marks = marks.take(fixed[axis], at) if axis in fixed else marks.max(at)
    shape = tuple(image.sizes[axis] for axis in axes)
    return replace(
        regions, labels=checked_region(marks, shape, name=name, may_be_empty=name == CELLS)
    )


def as_regions(source: object, name: str = "region") -> Regions:
    """Return the regions of an array, an image, an annotation or a result."""
    refuse_path(source, "read_annotation")
    if hasattr(source, "as_regions"):
        source = source.as_regions(cells=name == CELLS)
    if isinstance(source, Regions):
        return source
    outlines = source.data if isinstance(source, Image) else getattr(source, "labels", source)
    if outlines is None:
        raise InputError(f"The {name} holds only points; give outlines or a mask.")
    filled = outlines.filled(0) if isinstance(outlines, np.ma.MaskedArray) else outlines
    return Regions(np.asarray(filled))
