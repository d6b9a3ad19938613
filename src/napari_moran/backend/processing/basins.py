"""Dividing a landscape into hills, and joining those that a high pass connects."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numba.extending import register_jitable

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import copy_where

# The steepest way up is sought for so many pixels at a time, which stay in the cache.
_BLOCK = 1024
_AROUND = {axes: np.array(list(product((-1, 0, 1), repeat=axes))) for axes in (2, 3)}


@dataclass(frozen=True, eq=False)
class Basins:
    """The pixels from which the steepest climb ends on each peak.

    Attributes
    ----------
    labels
        The basin of each pixel, from 1; 0 outside the landscape.
    peaks, heights
        Each basin's peak as (N, dimensions) indices, and its height.
    neighbours, passes
        Pairs of touching basins, counted from 0, and the height at which they touch,
        highest first.
    """

    labels: Array
    peaks: Array
    heights: Array
    neighbours: Array
    passes: Array

    @classmethod
    def of(cls, landscape: Array, inside: Array) -> "Basins":
        """Find the basins of a float32 plane or volume, where `inside` is True."""
        inner = (slice(1, -1),) * landscape.ndim
        padded = np.full([length + 2 for length in landscape.shape], -np.inf, np.float32)
        copy_where(padded[inner], landscape, inside)
        strides = np.array(padded.strides) // padded.itemsize
        around = _AROUND[padded.ndim] @ strides
        flat = padded.reshape(-1)
        labels, tops = _labelled(flat, around)
        passes = _passes(flat, labels, strides)
        return cls(
            np.ascontiguousarray(labels.reshape(padded.shape)[inner]),
            np.transpose(np.unravel_index(tops, padded.shape)) - 1,
            flat[tops],
            *passes,
        )

    def joined(self, bars: Array, share: float = np.inf) -> Array:
        """Return, for each basin, the highest one that it is joined with.

        Over each pass, from the highest down, the lower hill joins the higher if the pass
        is above the lower hill's bar, or above `share` of the higher hill.
        """
        leaders = np.arange(len(self.heights), dtype=np.uint32)
        _join(self.heights, bars.astype(np.float32), share, self.neighbours, self.passes, leaders)
        return leaders.astype(int)


def _labelled(landscape: Array, around: Array) -> tuple[Array, Array]:
    """Return the basin of each pixel of a flat, padded landscape, and each basin's top."""
    uphill, margin = np.zeros(landscape.size, np.uint32), int(around[-1])

    def point(start: int, stop: int) -> None:
        highest = np.empty(_BLOCK, np.float32)
        _point_uphill(landscape, around, start + margin, stop + margin, highest, uphill)

    in_bands(point, landscape.size - 2 * margin, 1)
    labels, tops = np.zeros(landscape.size, np.int32), np.empty(landscape.size, np.int64)
    return labels, tops[: _climb(uphill, labels, tops)].copy()


def _passes(landscape: Array, labels: Array, strides: Array) -> tuple[Array, Array]:
    """Return the basins on both sides of each border between pixels, and its height."""
    inside = labels > 0
    found = [
        ((labels[:-step] != labels[step:]) & inside[:-step] & inside[step:]).nonzero()[0]
        for step in strides
    ]
    here = np.concatenate(found)
    there = here + strides.repeat([len(each) for each in found])
    heights = np.minimum(landscape[here], landscape[there])
    order = _descending(heights)
    pairs = np.column_stack([labels[here], labels[there]]).take(order, axis=0)
    return pairs.view(np.uint32) - 1, heights[order]


def _descending(values: Array) -> Array:
    """Return a stable order of float32 values, five times as fast as NumPy's stable sort."""
    bits = values.view(np.int32).astype(np.int64)
    ranks = np.where(bits < 0, bits & 0x7FFFFFFF, -bits)
    return np.sort(ranks << 32 | np.arange(len(values))) & 0xFFFFFFFF


@kernel
def _point_uphill(
    landscape: Array, around: Array, start: int, stop: int, highest: Array, uphill: Array
) -> None:
    """Point each pixel to the highest one around it, and those outside to pixel 0."""
    for first in range(start, stop, _BLOCK):
        own, size = np.uint64(first), np.uint64(_BLOCK if first + _BLOCK < stop else stop - first)
        for n in range(size):
            highest[n] = landscape[own + n]
        for step in around:
            other = np.uint64(first + step)
            for n in range(size):
                # Ties go to the later pixel, so a plateau cannot lead in a circle.
                if landscape[other + n] >= highest[n] > -np.inf:
                    highest[n], uphill[own + n] = landscape[other + n], other + n


@kernel
def _climb(uphill: Array, labels: Array, tops: Array) -> int:
    """Label each pixel as its top, list the `tops`, and return their number."""
    count = 0
    # A sweep each way shortens nearly all paths to one step, with no branch to mispredict.
    for pixel in range(len(uphill) - 1, 0, -1):
        uphill[pixel] = uphill[uphill[pixel]]
    for pixel in range(1, len(uphill)):
        if uphill[pixel] == pixel:
            tops[count] = pixel
            count += 1
            labels[pixel] = count
        uphill[pixel] = uphill[uphill[pixel]]
    for pixel in range(len(uphill) - 1, 0, -1):
        uphill[pixel] = leader(uphill, uphill[uphill[pixel]])
        labels[pixel] = labels[uphill[pixel]]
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
