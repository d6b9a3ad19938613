"""Dividing a landscape into hills, and joining those that a high pass connects."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import places_where

_OUTSIDE = np.array([-np.inf], np.float32)
_AROUND = {axes: np.array(list(product((-1, 0, 1), repeat=axes))) for axes in (2, 3)}


@dataclass(frozen=True, eq=False)
class Basins:
    """The pixels from which the steepest climb ends on each peak.

    Attributes
    ----------
    shape, pixels, basins
        The landscape's shape, the flat indices of its pixels, and the basin of each, from 0.
    peaks, heights
        Each basin's peak as (N, dimensions) indices, and its height.
    neighbours, passes
        Pairs of touching basins, and the height at which they touch, highest first.
    """

    shape: tuple[int, ...]
    pixels: Array
    basins: Array
    peaks: Array
    heights: Array
    neighbours: Array
    passes: Array

    @classmethod
    def of(cls, landscape: Array, inside: Array) -> "Basins":
        """Find the basins of a float32 plane or volume, where `inside` is True."""
        flat = inside.reshape(-1)
        pixels = places_where(lambda part: flat[part], flat.size)
        heights = np.concatenate([landscape.take(pixels), _OUTSIDE])
        listed = _Listed.of(pixels, landscape.shape)
        basins, tops = _climbed(listed, heights)
        peaks = np.transpose(np.unravel_index(pixels.take(tops), landscape.shape))
        passes = _passes(listed, heights, basins)
        return cls(landscape.shape, pixels, basins[:-1], peaks, heights.take(tops), *passes)

    def painted(self, values: Array) -> Array:
        """Return int32 labels with each basin's value on its pixels, and 0 elsewhere."""
        labels = np.zeros(self.shape, np.int32)
        labels.reshape(-1)[self.pixels] = values.astype(np.int32).take(self.basins)
        return labels

    def holding(self, pixels: Array) -> Array:
        """Return the basins of those `pixels`, given as flat indices, that lie in any."""
        listed = np.searchsorted(self.pixels, pixels)
        return self.basins[listed[np.searchsorted(self.pixels, pixels, "right") > listed]]

    def joined(self, bars: Array, share: float = np.inf) -> Array:
        """Return, for each basin, the highest one that it is joined with.

        Over each pass, from the highest down, the lower hill joins the higher if the pass
        is above the lower hill's bar, or above `share` of the higher hill.
        """
        leaders = np.arange(len(self.heights), dtype=np.uint32)
        _join(self.heights, bars.astype(np.float32), share, self.neighbours, self.passes, leaders)
        return leaders.astype(int)


class _Listed(NamedTuple):
    """Pixels as flat `places` in a grid with an empty rim, whose `strides` count pixels.

    The `grid` holds each one's place in the list, and elsewhere the list's length.
    """

    places: Array
    grid: Array
    strides: Array

    @classmethod
    def of(cls, pixels: Array, shape: tuple[int, ...]) -> "_Listed":
        grid = np.full([length + 2 for length in shape], len(pixels), np.uint32)
        strides = np.array(grid.strides) // grid.itemsize
        places = pixels // shape[-1]
        if len(shape) == 3:
            places += places // shape[1] * strides[1]
        places *= 2
        places += pixels
        places += strides.sum()
        grid.reshape(-1)[places] = np.arange(len(pixels), dtype=np.uint32)
        return cls(places, grid.reshape(-1), strides)


def _climbed(listed: _Listed, heights: Array) -> tuple[Array, Array]:
    """Return the basin of each listed pixel, and each basin's top."""
    count, around = len(listed.places), _AROUND[len(listed.strides)] @ listed.strides
    uphill = np.empty(count, np.uint32)

    def point(a: int, b: int) -> None:
        _point_uphill(listed.places[a:b], listed.grid, heights, around, uphill[a:b])

    in_bands(point, count, 1)
    basins, tops = np.empty(count + 1, np.uint32), np.empty(count, np.int64)
    return basins, tops[: _climb(uphill, basins, tops)]


def _passes(listed: _Listed, heights: Array, basins: Array) -> tuple[Array, Array]:
    """Return the basins on both sides of each border between pixels, and its height."""
    sides = []
    for stride in listed.strides:
        beside = listed.grid[stride:].take(listed.places)
        here = np.flatnonzero((basins.take(beside) != basins[:-1]) & (beside < len(beside)))
        sides.append(np.column_stack([here, beside.take(here)]))
    pairs = np.concatenate(sides)
    passes = np.minimum(*heights.take(pairs).T)
    order = _descending(passes)
    return basins.take(pairs.take(order, axis=0)), passes.take(order)


def _descending(values: Array) -> Array:
    """Return a stable order of float32 values, five times as fast as NumPy's stable sort."""
    bits = values.view(np.int32).astype(np.int64)
    ranks = np.where(bits < 0, bits & 0x7FFFFFFF, -bits)
    return np.sort(ranks << 32 | np.arange(len(values))) & 0xFFFFFFFF


@kernel
def _point_uphill(places: Array, grid: Array, heights: Array, around: Array, uphill: Array) -> None:
    """Point each pixel to the highest one around it."""
    for n in range(len(places)):
        highest, best = heights[-1], grid[0]
        for step in around:
            other = grid[np.uint64(places[n] + step)]
            # Ties go to the later pixel, so a plateau cannot lead in a circle.
            best = other if heights[other] >= highest else best
            highest = heights[other] if heights[other] > highest else highest
        uphill[n] = best


@kernel
def _climb(uphill: Array, basins: Array, tops: Array) -> int:
    """Give each pixel its top's basin, list the `tops`, and return their number."""
    count = 0
    # A sweep each way shortens nearly all paths to one step, with no branch to mispredict.
    for pixel in range(len(uphill) - 1, -1, -1):
        uphill[pixel] = uphill[uphill[pixel]]
    for pixel in range(len(uphill)):
        tops[count], basins[pixel] = pixel, count
        count += uphill[pixel] == pixel
        uphill[pixel] = uphill[uphill[pixel]]
    for pixel in range(len(uphill) - 1, -1, -1):
        uphill[pixel] = leader(uphill, uphill[uphill[pixel]])
        basins[pixel] = basins[uphill[pixel]]
    return count


@kernel
def _join(
    heights: Array, bars: Array, share: float, neighbours: Array, passes: Array, leaders: Array
) -> None:
    for at in range(len(passes)):
        high, low = leader(leaders, neighbours[at, 0]), leader(leaders, neighbours[at, 1])
        if heights[high] < heights[low]:
            high, low = low, high
        if passes[at] > bars[low] or passes[at] > share * heights[high]:
            leaders[low] = high
    for basin in range(len(leaders)):
        leaders[basin] = leader(leaders, leaders[basin])


@register_jitable
def leader(leaders: Array, member: int) -> int:
    """Follow `leaders` to one that leads itself, and shorten the way for the next time."""
    while leaders[member] != member:
        leaders[member] = leaders[leaders[member]]
        member = leaders[member]
    return member
