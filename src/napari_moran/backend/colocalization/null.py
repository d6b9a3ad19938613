"""Chance: one channel's objects are moved at random, with their shapes, over the other's."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from napari_moran.backend.colocalization.density import density_levels
from napari_moran.backend.colocalization.distances import ROUNDING
from napari_moran.backend.colocalization.draws import TOUCHING, Draws
from napari_moran.backend.colocalization.point_grid import PointGrid
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.colocalization.zones import Zones
from napari_moran.backend.compiled import in_bands, kernel, thread_count
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress

_MOST_DISTANCES = 4096
_DRAWS_A_BATCH = 50
# An object that finds no room in this many tries stays where it is.
_TRIES = 50
# In the map of ranks: outside the region, on the other channel, and above any rank.
_OUTSIDE, _COVERED, _FAR = np.uint16(0), np.uint16(1), np.uint16(0xFFFF)
# Whether an object still fits is asked after this many of its pixels.
_BLOCK = np.uint64(128)


def _distances(
    reach: int, steps: Array, shape: tuple[int, ...], any_gap: bool
) -> tuple[Array, float]:
    """Return every gap that pixels can have, or else a fine scale; and the slack that it needs."""
    spans = [min(length, int(reach / step) + 1) for length, step in zip(shape, steps, strict=True)]
    if not any_gap and math.prod(spans) <= 16 * _MOST_DISTANCES:
        gaps = np.linalg.norm(np.indices(spans).reshape(3, -1).T * steps, axis=1)
        gaps = np.unique(gaps[gaps <= reach].round(9))
        if len(gaps) <= _MOST_DISTANCES:
            return gaps, ROUNDING
    scale = np.geomspace(0.01, reach, _MOST_DISTANCES)
    return np.r_[0, scale], scale[1] / scale[0] - 1


def draw(
    shapes: Shapes,
    other: Shapes,
    distance_map: Array,
    zones: Zones,
    reach: int,
    steps: Array,
    *,
    draws: int,
    seed: tuple[int, ...],
    progress: Progress,
) -> Draws:
    """Move `shapes` about `draws` times; `distance_map` is the distance to `other`."""
    exact = None
    if shapes.points is not None and other.points is not None:
        exact = _point_search(shapes, shapes.points, other.points, steps, reach * (1 + ROUNDING))
    distances, slack = _distances(reach, steps, shapes.shape, exact is not None)
    # A margin of outside keeps an object from running off one side and on at the other.
    depth, height, width = shapes.shape
    limits = (distances * (1 + ROUNDING)).astype(np.float32)
    spots = _with_margin(zones.pixels, height, width)
    ranks = np.full(depth * (height + 1) * (width + 1), _OUTSIDE, np.uint16)
    ranks[spots] = np.searchsorted(limits, distance_map.reshape(-1)[zones.pixels]) + _COVERED
    anchors = _with_margin(shapes.anchors, height, width)
    offsets = _with_margin(shapes.pixels, height, width) - np.repeat(anchors, shapes.sizes)
    bodies = (offsets, np.r_[0, np.cumsum(shapes.sizes)])
    seats = np.empty(depth * height * width, np.min_scalar_type(len(spots)))
    seats[zones.pixels] = np.arange(len(spots))
    seat = seats[shapes.anchors].astype(np.int64)
    order = np.argsort(seat, kind="stable")
    groups = (seat, order, np.searchsorted(seat[order], zones.begins))

    scores, levels = (np.empty((len(shapes), draws), kind) for kind in (np.uint16, np.uint8))
    level_at = density_levels(other, zones.inside).reshape(-1)[zones.pixels % (height * width)]

    def fill(starts: range, first: int, last: int) -> None:
        for start in starts[first:last]:
            batch = scores[:, start : start + _DRAWS_A_BATCH]
            taken, rng = np.empty(batch.shape, np.int64), np.random.default_rng([*seed, start])
            score = np.empty_like(batch)
            _place(rng, ranks, spots, zones.begins, *groups, *bodies, taken, score)
            if exact is not None:
                # The distances rise by a constant factor, so a logarithm finds a gap's place.
                gaps = exact(zones.pixels[taken])
                above = np.log(np.maximum(gaps / limits[1], 1)) / np.float32(math.log1p(slack))
                score = (gaps > 1e-9) * (TOUCHING + np.minimum(np.ceil(above) + 1, len(limits)))
            batch[:], levels[:, start : start + _DRAWS_A_BATCH] = score, level_at[taken]

    for done in range(0, draws, at_once := 2 * thread_count() * _DRAWS_A_BATCH):
        progress(done, draws)
        starts = range(done, min(done + at_once, draws), _DRAWS_A_BATCH)
        in_bands(partial(fill, starts), len(starts))
    return Draws(distances, slack, scores, levels, level_at[seat])


def _with_margin(flat: Array, height: int, width: int) -> Array:
    rows = flat // width
    return np.asarray(flat + rows + rows // height * (width + 1))


def _point_search(
    shapes: Shapes, own: Array, other: Array, steps: Array, reach: float
) -> Callable[[Array], Array]:
    """Return what gives the exact gaps of points moved by whole pixels to other pixels."""
    own, other = (np.pad(points, [(0, 0), (3 - points.shape[1], 0)]) for points in (own, other))
    shape = np.array(shapes.shape)
    within = own - np.column_stack(np.unravel_index(shapes.anchors, shapes.shape))
    grid = PointGrid.of(other * steps, *(shape * steps)[1:])
    return partial(grid.gaps, within=within, shape=shape, steps=steps, reach=reach)


@kernel
def _place(
    rng: np.random.Generator,
    ranks: Array,
    spots: Array,
    zone_begins: Array,
    seat: Array,
    order: Array,
    group_begins: Array,
    offsets: Array,
    body_begins: Array,
    taken: Array,
    scores: Array,
) -> None:
    """Move each zone's objects along its pixels by one random step, wrapping at its end.

    Moving them together keeps their crowding or clumping, on which the spread of chance
    depends. One that then sticks out of the region is placed anew, alone.
    """
    steps = np.empty(taken.shape[1], np.int64)
    for zone in range(len(zone_begins) - 1):
        first, length = zone_begins[zone], zone_begins[zone + 1] - zone_begins[zone]
        for draw in range(len(steps)):
            steps[draw] = int(rng.random() * length)
        for member in range(group_begins[zone], group_begins[zone + 1]):
            owner = order[member]
            begin, end = np.uint64(body_begins[owner]), np.uint64(body_begins[owner + 1])
            lowest, highest = -offsets[begin], len(ranks) - offsets[body_begins[owner + 1] - 1]
            share = 100.0 / (end - begin)
            for draw in range(len(steps)):
                to = seat[owner] + steps[draw]
                to -= length * (to >= first + length)
                for attempt in range(_TRIES + 1):
                    spot, least, covered, at = spots[to], _FAR, np.uint32(0), begin
                    if not lowest <= spot < highest:
                        least = _OUTSIDE
                    while at < end and least != _OUTSIDE:
                        stop = min(at + _BLOCK, end)
                        while at < stop:
                            rank = ranks[np.uint64(spot + offsets[at])]
                            least = min(least, rank)
                            covered += np.uint32(rank == _COVERED)
                            at += np.uint64(1)
                    if least != _OUTSIDE:
                        break
                    to = first + int(rng.random() * length) if attempt < _TRIES - 1 else seat[owner]
                taken[owner, draw] = to
                scores[owner, draw] = TOUCHING + least - _COVERED - int(covered * share + 1e-9)
