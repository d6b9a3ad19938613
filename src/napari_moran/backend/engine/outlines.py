"""Segmentation's outlines: what lies within the edges is made solid, and cut at its necks."""

import cv2
import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.edges import within_edges
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.engine.necks import between_necks
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import Basins
from napari_moran.backend.processing.runs import Runs
from napari_moran.backend.source.frame import as_rows, as_volume


def outline_objects(seen: Lag, chosen: Array, *, split: bool) -> tuple[Array, int, Array]:
    """Return labels for the `chosen` candidates, their number, and the candidate of each."""
    mask, runs, cores = _solid_mask(seen, chosen)
    pieces, count = runs.pieces()
    rank = np.concatenate([[-np.inf], seen.candidates.snr[chosen]])
    if split:
        basins, leaders, shafts = between_necks(seen, mask, chosen, cores)
        parts = _parts(seen, basins, leaders, runs, pieces, count)
        cores.reshape(-1)[shafts] = 0
    else:
        parts = np.zeros(seen.lag.shape, np.int32), np.zeros(1, int), np.arange(count + 1) + 1
    runs, numbers, best = _divided(seen, runs, pieces, parts, cores, rank)
    owned = best > 0
    labels = runs.painted((np.cumsum(owned) * owned)[numbers]).reshape(mask.shape)
    return labels, int(np.count_nonzero(owned)), chosen[best[owned] - 1]


def _solid_mask(seen: Lag, chosen: Array) -> tuple[Array, Runs, Array]:
    """Return 255 within the objects, as runs too, and the owner of each bin that is sure."""
    owned = seen.territories(chosen)
    mask = within_edges(seen, owned, seen.candidates.noise[chosen] / abs(seen.picture.unit))
    # Crumbs of the noise or haze around an object have neither its lag nor its brightness.
    unsure = (owned.shares <= 1 - c.EDGE) & (seen.bins.middles(mask).take(owned.bins) <= 240)
    cv2.threshold(as_rows(mask), 127, 255, cv2.THRESH_BINARY, as_rows(mask))
    runs = Runs.of(mask)
    filled = _fill_holes(seen, as_volume(mask), runs.holes(), as_volume(owned.labels))
    if seen.picture.exists is not None:
        mask *= seen.picture.exists
    if filled or seen.picture.exists is not None:
        runs = Runs.of(mask)
    owned.labels.reshape(-1)[owned.bins.compress(unsure)] = 0
    return mask, runs, owned.labels


def _fill_holes(seen: Lag, mask: Array, holes: Array, owners: Array) -> bool:
    """Fill small `Runs.holes`, but not the gaps between touching objects; say if any was."""
    largest, steps, filled = (4 * seen.sigma) ** 2, seen.bins.volume_steps, False
    for _, z, top, left, bottom, right in holes[holes[:, 0] < largest].tolist():
        box, corner = mask[z, top - 1 : bottom + 2, left - 1 : right + 2], (left - 1, top - 1)
        contours, family = cv2.findContours(box, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for n in np.flatnonzero(family[0, :, 3] >= 0).tolist():
            x, y = (contours[n][:, 0] + corner).T
            around = owners[z // steps[0], y // steps[1], x // steps[2]]
            if cv2.contourArea(contours[n]) < largest and (around == around[0]).all():
                cv2.fillPoly(box, [contours[n]], (255,))
                filled = True
    return filled


def _parts(
    seen: Lag, basins: Basins, leaders: Array, runs: Runs, pieces: Array, count: int
) -> tuple[Array, Array, Array]:
    """Return the part of each bin, the piece of each part, and a part for the rest of each piece.

    The parts are the `basins` that share a leader.
    """
    hill_homes = np.append(0, runs.at(seen.bins.pixels(tuple(basins.peaks.T)), pieces))
    # A bin can hold pixels of two pieces. Those that its maximum does not belong to go with
    # their own piece's highest maximum, or stand alone if it has none.
    fallback = len(hill_homes) + np.arange(count + 1)
    ascending = np.argsort(basins.heights, kind="stable")
    ascending = ascending[leaders[ascending] == ascending] + 1
    fallback[hill_homes[ascending]] = ascending
    return basins.painted(leaders + 1), hill_homes, fallback


def _divided(
    seen: Lag, runs: Runs, pieces: Array, parts: tuple[Array, ...], owners: Array, rank: Array
) -> tuple[Runs, Array, Array]:
    """Cut runs where `_parts` meet. Return them, the part of each, and each part's best owner.

    Parts are numbered anew from 1, by their first pixel.
    """
    hills, homes, fallback = parts
    (z, y, x), steps, (_, height, width) = (
        runs.places,
        seen.bins.volume_steps,
        as_volume(hills).shape,
    )
    rows = (z // steps[0] * height + y // steps[1]) * width
    sizes = runs.stops - runs.starts
    table = np.column_stack([runs.starts, runs.stops, pieces, rows + x // steps[2], x % steps[2]])
    cut = np.empty((3, sizes.sum() // steps[2] + 2 * len(sizes)), int)
    numbers, best = np.zeros((2, len(homes) + len(fallback) + 1), int)
    count = _cut(
        table, steps[2], hills.ravel(), homes, fallback, owners.ravel(), rank, numbers, best, cut
    )
    return Runs(runs.shape, cut[0, :count], cut[1, :count]), cut[2, :count], best


@kernel
def _cut(
    runs: Array,
    step: int,
    hills: Array,
    homes: Array,
    fallback: Array,
    owners: Array,
    rank: Array,
    numbers: Array,
    best: Array,
    cut: Array,
) -> int:
    """A run is its start, stop, piece, first bin and place in that; `cut` gets the new ones."""
    count = parts = 0
    for n in range(len(runs)):
        start, stop, piece, at, last = runs[n, 0], runs[n, 1], runs[n, 2], runs[n, 3], -1
        edge = start - runs[n, 4]
        while edge < stop:
            part = hills[at] if homes[hills[at]] == piece else fallback[piece]
            if part != last:
                if numbers[part] == 0:
                    parts += 1
                    numbers[part] = parts
                cut[0, count], cut[2, count] = start if last < 0 else edge, numbers[part]
                count, last = count + 1, part
            if rank[owners[at]] > rank[best[numbers[part]]]:
                best[numbers[part]] = owners[at]
            at, edge = at + 1, edge + step
            cut[1, count - 1] = edge if edge < stop else stop
    return count
