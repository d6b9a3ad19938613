"""Which objects of two channels overlap or lie near each other, and where they meet."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_moran.backend.colocalization.distances import ROUNDING
from napari_moran.backend.colocalization.shapes import OWNER, ROW, START, STOP, Shapes
from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array


class Pairs(NamedTuple):
    """Pairs of owners, sorted by the first.

    `gap` is between their nearest pixels, in pixel widths. `place` is (z, y, x): the centre
    of the `shared` pixels or, if there are none, the middle of the gap.
    """

    own: Array
    other: Array
    gap: Array
    shared: Array
    place: Array

    def only(self, chosen: Array) -> "Pairs":
        """Return some of the pairs."""
        return Pairs(*(column[chosen] for column in self))

    def swapped(self) -> "Pairs":
        """Return the pairs as the other channel sees them."""
        return Pairs(self.other, self.own, *self[2:]).only(np.lexsort((self.own, self.other)))


def find_pairs(own: Shapes, other: Shapes, reach: Array | float, steps: Array) -> Pairs:
    """Return all pairs no farther apart than `reach`, which may differ by own object."""
    reach = np.broadcast_to(reach, len(own)) * np.float64(1 + ROUNDING)
    if not (len(own) and len(other)):
        found = np.empty((0, 7))
    elif own.points is not None and other.points is not None:
        found = _near_points(own.points, other.points, reach, steps[-own.points.shape[1] :])
    else:
        depth, height, _ = own.shape
        rows = np.searchsorted(other.runs[:, ROW], np.arange(depth * height + 1))
        arguments = (
            *own.by_owner,
            other.runs,
            rows,
            np.zeros((len(other), 7)),
            height,
            reach,
            steps,
        )
        found = np.empty((4 * len(own), 7))
        if (count := _near_runs(*arguments, found)) > len(found):
            _near_runs(*arguments, found := np.empty((count, 7)))
        found = found[:count]
    ours, theirs, shared = found[:, [0, 1, 3]].astype(np.int64).T
    pairs = Pairs(ours, theirs, found[:, 2], shared, found[:, 4:])
    return pairs.only(np.argsort(ours * len(other) + theirs, kind="stable"))


def _near_points(own: Array, other: Array, reach: Array, steps: Array) -> Array:
    near = KDTree(other * steps).query_ball_point(own * steps, reach)
    ours = np.repeat(np.arange(len(own)), [len(each) for each in near])
    theirs = np.concatenate(near).astype(np.int64)
    found = np.zeros((len(ours), 7))
    found[:, 0], found[:, 1] = ours, theirs
    found[:, 2] = np.linalg.norm((own[ours] - other[theirs]) * steps, axis=1)
    found[:, 3] = found[:, 2] == 0
    found[:, -len(steps) :] = (own[ours] + other[theirs]) / 2
    return found


@kernel
def _near_runs(
    runs: Array,
    begins: Array,
    others: Array,
    rows: Array,
    met: Array,
    height: int,
    reach: Array,
    steps: Array,
    found: Array,
) -> int:
    """Count the pairs, and write as many as fit. `met` is scratch, a row for each other owner."""
    count, depth = 0, (len(rows) - 1) // height
    partners = np.empty(len(met), np.int64)
    for owner in range(len(reach)):
        known, limit = 0, reach[owner] ** 2
        deep, tall = int(reach[owner] / steps[0]), int(reach[owner] / steps[1])
        for run in range(begins[owner], begins[owner + 1]):
            z, y = runs[run, ROW] // height, runs[run, ROW] % height
            first, last = runs[run, START], runs[run, STOP] - 1
            for z2 in range(max(z - deep, 0), min(z + deep + 1, depth)):
                for y2 in range(max(y - tall, 0), min(y + tall + 1, height)):
                    apart = ((z2 - z) * steps[0]) ** 2 + ((y2 - y) * steps[1]) ** 2
                    at, end = rows[z2 * height + y2], rows[z2 * height + y2 + 1]
                    if apart > limit or at == end:
                        continue
                    wide = int(np.sqrt(limit - apart) / steps[2])
                    at += np.searchsorted(others[at:end, STOP], first - wide + 1)
                    while at < end and others[at, START] <= last + wide:
                        left, right = max(first, others[at, START]), min(last, others[at, STOP] - 1)
                        gap = apart + (max(left - right, 0) * steps[2]) ** 2
                        pair = met[others[at, OWNER]]
                        if not pair[0]:
                            partners[known] = others[at, OWNER]
                            known += 1
                            pair[0], pair[2], pair[3] = 1, np.inf, 0
                        if gap < pair[2] or gap == 0:
                            shared = right - left + 1 if gap == 0 else 0
                            weight = shared / (pair[3] + shared) if shared else 1.0
                            pair[2], pair[3] = gap, pair[3] + shared
                            pair[4] += weight * ((z + z2) / 2 - pair[4])
                            pair[5] += weight * ((y + y2) / 2 - pair[5])
                            pair[6] += weight * ((left + right) / 2 - pair[6])
                        at += 1
        for partner in partners[:known]:
            pair = met[partner]
            if count < len(found):
                found[count, 0], found[count, 1], found[count, 2] = owner, partner, np.sqrt(pair[2])
                for column in range(3, 7):
                    found[count, column] = pair[column]
            pair[0] = 0
            count += 1
    return count
