"""Chance: one channel's objects are moved at random, with their shapes, over the other's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from napari_moran.backend.colocalization.density import LEVELS, density_levels
from napari_moran.backend.colocalization.distances import ROUNDING
from napari_moran.backend.colocalization.point_grid import PointGrid
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.colocalization.zones import Zones
from napari_moran.backend.compiled import in_bands, kernel, thread_count
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress

# The draws hold the answer for every distance up to this many pixel widths, at least.
_REACH = 32
_MOST_DISTANCES = 4096
_DRAWS_A_BATCH = _EXAMPLES = 50
# So many landings tell the rate of association at each level of density.
_LANDINGS = 500_000
# An object that finds no room in this many tries stays where it is.
_TRIES = 50
# In the map of ranks: outside the region, on the other channel, and above any rank.
_OUTSIDE, _COVERED, _FAR = np.uint16(0), np.uint16(1), np.uint16(0xFFFF)
_TOUCHING = 100
# Whether an object still fits is asked after this many of its pixels.
_BLOCK = np.uint64(128)


class Rule(NamedTuple):
    """Associated means at most `within` pixel widths apart, and `percent` covered."""

    within: float
    percent: int


@dataclass(frozen=True, eq=False)
class Draws:
    """What each draw gave, for every distance and overlap, so that sliders need no new draws.

    Attributes
    ----------
    distances
        Rising from 0, in pixel widths.
    slack
        A distance that is not among them is rounded up by at most this share.
    scores
        By object and draw: up to 100, the percentage that the other channel left uncovered
        where it touched; above that, 100 more than the gap's place in `distances`.
    levels, home
        The other channel's density where each object landed in each draw, and where it lies.
    """

    distances: Array
    slack: float
    scores: Array
    levels: Array
    home: Array

    def associated(self, rule: Rule) -> Array:
        """Return, by object and for the first few draws, whether it was associated."""
        return self.scores[:, :_EXAMPLES] <= self._limit(rule)

    def counts(self, rule: Rule, members: Array | None = None) -> Array:
        """Return the number of associated objects in each draw, of all or of some `members`.

        Objects that land where the other channel is sparser than at home meet it less often
        for that alone. The rates at each level of density make up for this, in mean and spread.
        """
        chosen = slice(None) if members is None else members
        limit = self._limit(rule)
        landed = self._landed if members is None else _tally(self.levels[members])
        home = np.bincount(self.home[chosen], minlength=LEVELS)
        rates = self._rates[:, min(limit, self._rates.shape[1] - 1)]
        counts = (self.scores[chosen] <= limit).sum(axis=0, dtype=np.int32) + (
            home - landed
        ) @ rates
        variances = rates * (1 - rates)
        widening = np.sqrt((1 + home @ variances) / (1 + landed @ variances))
        counts = counts.mean() + widening * (counts - counts.mean())
        return np.asarray(counts.round().clip(0, home.sum()))

    def _limit(self, rule: Rule) -> int:
        rank = np.searchsorted(self.distances, rule.within * (1 + self.slack), "right") - 1
        return _TOUCHING + int(rank) - rule.percent

    @cached_property
    def _landed(self) -> Array:
        return _tally(self.levels)

    @cached_property
    def _rates(self) -> Array:
        """By level and score, the share of the objects landing there that scored at most that."""
        some = np.s_[:, : _LANDINGS // len(self.home) + 1]
        kinds = int(self.scores.max()) + 1
        codes = self.levels[some].astype(np.int32) * kinds + self.scores[some]
        counts = np.bincount(codes.ravel(), minlength=LEVELS * kinds).reshape(LEVELS, kinds)
        counts = counts.cumsum(axis=1)
        return np.asarray(counts / np.maximum(counts[:, -1:], 1))


def _tally(levels: Array) -> Array:
    """Return, by draw, how many objects landed at each level."""
    return np.array([np.bincount(draw, minlength=LEVELS) for draw in levels.T])


def reach_for(within: float) -> int:
    """Return how far the draws must look; it changes seldom, so that a slider can reuse them."""
    return _REACH * 2 ** math.ceil(math.log2(max(within / _REACH, 1)))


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
                score = (gaps > 1e-9) * (_TOUCHING + np.minimum(np.ceil(above) + 1, len(limits)))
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
                scores[owner, draw] = _TOUCHING + least - _COVERED - int(covered * share + 1e-9)
