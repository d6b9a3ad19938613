"""Choosing links: one sparse assignment at each boundary between frames, swept several times.

At a boundary every link across it is undone, and the loose ends on both sides are paired anew
so that the whole movie is likeliest. No sweep can make it less likely than the one before.
"""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.tracking.motion import (
    Chains,
    Motion,
    joined,
    pass_backward,
    pass_forward,
    squared_step,
)
from napari_moran.backend.tracking.spots import NONE, Spots, reversed_links

# An end is offered only its best few partners, within a few spacings, so work stays bounded.
_OFFERS = 6
_MOST_SPACINGS = 4.0
_REACH_SDS = 6.0
# The solver's time grows as the square of its problem, so large ones are given in parts.
_ROWS_AT_ONCE = 400
# The share of links in which brightness changes at will, as when two spots overlap.
_FLICKER = 0.1


def chains_of(spots: Spots, after: Array | None = None) -> Chains:
    """Return the spots as the kernels take them, with a copy of any links."""
    after = np.full(len(spots), NONE) if after is None else after.copy()
    points = np.column_stack([spots.position, spots.clock])
    past, future = np.zeros((2, len(spots), 3))
    return Chains(points, reversed_links(after), after, past, future, spots.dims)


def link(
    spots: Spots,
    motion: Motion,
    max_gap: int,
    sweeps: int,
    after: Array | None = None,
    progress: Progress = silent,
) -> Array:
    """Return each spot's successor, or NONE; `after` holds links to improve on."""
    chains, starts, frames = chains_of(spots, after), spots.starts, spots.frames
    by_y = np.lexsort((spots.position[:, 1], spots.frame))
    order = by_y, starts, frames
    # The odds of a link over so many frames, against a death and a birth.
    blinks = motion.blink_rate * (1 - motion.dark_rate) * motion.dark_rate ** np.arange(max_gap)
    odds = np.append([0, 1 - motion.blink_rate], blinks) * (1 - motion.birth_rate)
    odds /= motion.birth_rate**2 * spots.density
    lone = 1 / (1 + motion.lone_share / motion.birth_rate**2)
    # What a spot gives up by ceasing to be alone; at the movie's ends it may be no loner.
    loners = np.where(np.array(spots.inner), lone, 1.0)
    earliest = np.searchsorted(frames, frames - max_gap - 1)
    latest = np.searchsorted(frames, frames + max_gap + 1, "right")
    limit = _MOST_SPACINGS * spots.spacing
    for sweep in range(sweeps):
        # At first the later frames are not yet linked, and would all look like loose ends.
        blind = after is None and sweep == 0
        pass_backward(chains, motion)
        for slot in range(1, len(frames)):
            progress(sweep * len(frames) + slot, sweeps * len(frames))
            window = earliest[slot], slot, slot + 1 if blind else latest[slot - 1]
            ends, partners, gains = _offers(
                chains, motion, order, window, odds, loners, spots.brightness_score, limit, blind
            )
            contested = _settle(chains, ends, partners, gains)
            if contested.any():
                ends, partners = assign(ends[contested], partners[contested], gains[contested])
                chains.after[ends], chains.before[partners] = partners, ends
            pass_forward(chains, motion, starts[slot], starts[slot + 1])
    return chains.after


def assign(rows: Array, columns: Array, gains: Array) -> tuple[Array, Array]:
    """Return the pairs, each row and column at most once, whose gains have the largest sum."""
    row_names, row = np.unique(rows, return_inverse=True)
    column_names, column = np.unique(columns, return_inverse=True)
    height, width = len(row_names), len(column_names)
    if height > 2 * _ROWS_AT_ONCE:
        graph = csr_array((gains, (row, height + column)), (height + width,) * 2)
        group = connected_components(graph, directed=False)[1][:height]
        part = (np.bincount(group).cumsum() // _ROWS_AT_ONCE)[group][row]
        if len(names := np.unique(part)) > 1:
            pairs = [assign(rows[own], columns[own], gains[own]) for own in part == names[:, None]]
            return np.concatenate([p[0] for p in pairs]), np.concatenate([p[1] for p in pairs])
    # Each row has a column of its own for staying unpaired. Whole numbers keep ties exact.
    alone = np.arange(height)
    costs = np.rint(1000 * (gains.max() + 1 - np.append(gains, np.zeros(height))))
    row, column = np.append(row, alone), np.append(column, width + alone)
    order = np.lexsort((column, row))
    bounds = np.searchsorted(row[order], np.arange(height + 1)).astype(np.int32)
    matrix = csr_array(
        (costs[order], column[order].astype(np.int32), bounds), (height, width + height)
    )
    row, column = min_weight_full_bipartite_matching(matrix)
    return row_names[row[column < width]], column_names[column[column < width]]


@kernel
def _offers(
    c: Chains,
    m: Motion,
    order: tuple[Array, Array, Array],
    window: tuple[int, int, int],
    odds: Array,
    loners: Array,
    score: Array,
    limit: float,
    blind: bool,
) -> tuple[Array, Array, Array]:
    """Undo the links across a boundary, and list the links that would gain likelihood."""
    (by_y, starts, frames), (earliest, slot, latest) = order, window
    boundary, count = starts[slot], 0
    for i in range(starts[earliest], boundary):
        if c.after[i] >= boundary:
            c.before[c.after[i]] = c.after[i] = NONE
    heads, ys, bounds = _loose_heads(c, by_y, starts[slot : latest + 1])
    room = _OFFERS * (boundary - starts[earliest])
    ends, partners, gains = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    for own in range(earliest, slot):
        for i in range(starts[own], starts[own + 1]):
            if c.after[i] != NONE:
                continue
            first, y = count, c.points[i, 1]
            for other in range(slot, latest):
                lag = frames[other] - frames[own]
                if lag >= len(odds):
                    break
                reach = min(limit, _reach(m, c.points[starts[other], 3] - c.points[i, 3]))
                low, high = bounds[other - slot], bounds[other - slot + 1]
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if ys[middle] < y - reach else (low, middle)
                for place in range(low, bounds[other - slot + 1]):
                    if ys[place] > y + reach:
                        break
                    j = heads[place]
                    if squared_step(c.points, i, j) > reach * reach:
                        continue
                    ratio = odds[lag] * joined(c, m, i, j)
                    ratio *= loners[0, i] if c.before[i] == NONE else 1.0
                    ratio *= loners[1, j] if c.after[j] == NONE and not blind else 1.0
                    ratio *= _alike(score[i], score[j], m.brightness_memory)
                    if not ratio > 1:
                        continue
                    at, gain = count, math.log(ratio)
                    if count - first < _OFFERS:
                        count += 1
                    else:
                        at = first
                        for offer in range(first, count):
                            at = offer if gains[offer] < gains[at] else at
                        if gains[at] >= gain:
                            continue
                    ends[at], partners[at], gains[at] = i, j, gain
    return ends[:count], partners[:count], gains[:count]


@kernel
def _loose_heads(c: Chains, by_y: Array, starts: Array) -> tuple[Array, Array, Array]:
    """List these frames' spots that have no predecessor, their rising y, and each frame's start."""
    heads, ys = np.empty(starts[-1] - starts[0], np.int64), np.empty(starts[-1] - starts[0])
    bounds, count = np.zeros(len(starts), np.int64), 0
    for frame in range(1, len(starts)):
        for place in range(starts[frame - 1], starts[frame]):
            heads[count], ys[count] = by_y[place], c.points[by_y[place], 1]
            count += c.before[by_y[place]] == NONE
        bounds[frame] = count
    return heads, ys, bounds


@kernel
def _reach(m: Motion, time: float) -> float:
    diffusing = _REACH_SDS * max(m.step_px, m.slow_step_px) * math.sqrt(time)
    directed = (m.speed_px + _REACH_SDS / 2 * max(m.speed_sd_px, m.wobble_px)) * time
    return max(diffusing, directed) if m.directed_share > 0 else diffusing


@kernel
def _alike(a: float, b: float, correlation: float) -> float:
    """Return how much likelier two normal scores are from one spot than from two."""
    if correlation == 0:
        return 1.0
    rest = 1 - correlation**2
    copula = math.exp((b * b - (b - correlation * a) ** 2 / rest) / 2) / math.sqrt(rest)
    return _FLICKER + (1 - _FLICKER) * copula


@kernel
def _settle(c: Chains, ends: Array, partners: Array, gains: Array) -> Array:
    """Make the links that gain more than their two best rivals together; mark what is left.

    Every best assignment holds them, and they are most, which spares the solver.
    """
    contested = np.zeros(len(ends), np.bool_)
    if not len(ends):
        return contested
    first, last = ends[0], ends[0]
    for partner in partners:
        last = max(last, partner)
    best, second = np.zeros(last + 1 - first), np.zeros(last + 1 - first)
    for offer in range(len(ends)):
        for spot in (ends[offer] - first, partners[offer] - first):
            second[spot] = max(second[spot], min(best[spot], gains[offer]))
            best[spot] = max(best[spot], gains[offer])
    for offer in range(len(ends)):
        i, j = ends[offer], partners[offer]
        if gains[offer] > second[i - first] + second[j - first]:
            c.after[i], c.before[j] = j, i
    for offer in range(len(ends)):
        contested[offer] = c.after[ends[offer]] == NONE and c.before[partners[offer]] == NONE
    return contested
