"""Stage drift: the part of the steps that the spots of a frame share."""

import numpy as np
from scipy.spatial import KDTree

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.spots import NONE, Spots, track_numbers

_FOLDS = 4
_LEAST_SPOTS = 3
# How many frames to either side are averaged; the one that best predicts other tracks is used.
_WINDOWS = (0, 1, 4, 16, 64, 10**9)
_SIGNIFICANT = 3.0
_VOTERS, _VOTES_EACH = 100, 40


def measure_drift(spots: Spots, after: Array) -> Array:
    """Return the stage's shift in each of `spots.frames`, or zeros if none can be shown.

    Steady spots weigh most. A shift must predict the steps of tracks that it was not measured
    on, or it is only their noise.
    """
    none = np.zeros((len(spots.frames), 3))
    rows = np.flatnonzero((after != NONE) & (spots.slot[after] == spots.slot + 1))
    if len(rows) < _LEAST_SPOTS * max(len(none) - 1, 1):
        return none
    track, slot = track_numbers(after)[rows], spots.slot[after[rows]]
    steps = spots.position[after[rows]] - spots.position[rows]
    time = spots.clock[after[rows]] - spots.clock[rows]
    speeds, fold, rest = steps / time[:, None], track % _FOLDS, steps
    for _ in range(3):
        weight = _weights(_dot(rest, rest), track)
        bins, count = fold * len(none) + slot, _FOLDS * len(none)
        totals = [np.bincount(bins, weight * values, count) for values in (*speeds.T, 1)]
        sums = np.column_stack(totals).reshape(_FOLDS, -1, 4)
        others = sums.sum(axis=0) - sums
        means = np.array([_averaged(others, reach) for reach in _WINDOWS])
        # Each window's squared error on the tracks left out, less what is the same for all.
        best = int(
            (means * (means * sums[..., 3:] - 2 * sums[..., :3])).sum(axis=(1, 2, 3)).argmin()
        )
        rest = steps - means[best, fold, slot] * time[:, None]
    # Weights that favoured either side would make a difference out of nothing.
    plain, less = _dot(steps, steps), _dot(rest, rest)
    gains = np.sqrt(_weights(plain + less, track)) * (plain - less)
    if gains.sum() <= _SIGNIFICANT * np.sqrt(gains @ gains) or _persists(rest, weight, rows, after):
        return none
    intervals = np.diff(spots.clock[spots.starts[:-1]], prepend=spots.clock[0])
    return (_averaged(sums.sum(axis=0), _WINDOWS[best]) * intervals[:, None]).cumsum(axis=0)


def find_jolts(spots: Spots, after: Array) -> Array:
    """Return the shifts that were too sudden to be linked across, in each of `spots.frames`."""
    jolts = np.zeros((len(spots.frames), 3))
    rows = np.flatnonzero((after != NONE) & (spots.slot[after] == spots.slot + 1))
    if not len(rows):
        return jolts
    lengths = np.linalg.norm(spots.position[after[rows]] - spots.position[rows], axis=1)
    typical, counts = float(np.median(lengths)), np.diff(spots.starts)
    possible = np.minimum(counts[:-1], counts[1:])
    held = np.bincount(spots.slot[rows], lengths <= 1.5 * typical, len(possible)) / possible
    for slot in np.flatnonzero((held < np.median(held) / 2) & (possible > _LEAST_SPOTS)).tolist():
        shift = _commonest_shift(spots.at(slot), spots.at(slot + 1), 1.5 * typical)
        # A shift within the ordinary steps is linked across, and measured with the rest.
        jolts[slot + 1] = shift * (np.linalg.norm(shift) > 2.5 * typical)
    return jolts.cumsum(axis=0)


def _commonest_shift(earlier: Array, later: Array, radius: float) -> Array:
    """Let each pair of nearby spots vote for its displacement."""
    voters = earlier[:: -(-len(earlier) // _VOTERS)]
    near = KDTree(later).query(voters, min(_VOTES_EACH, len(later)))[1]
    votes = KDTree((later[near] - voters[:, None]).reshape(-1, 3))
    support = votes.query_ball_point(votes.data, radius, return_length=True)
    if support.max() < max(_LEAST_SPOTS + 1, len(voters) / 3, 3 * np.median(support)):
        return np.zeros(3)
    return votes.data[votes.query_ball_point(votes.data[support.argmax()], radius)].mean(axis=0)


def _weights(squared: Array, track: Array) -> Array:
    """Weigh a step by its track's steadiness, and less if it is an outlier there.

    Steadiness counts twice: the noise of still spots cancels over time, and real motion adds up.
    """
    prior = np.median(squared) + 1e-12
    variance = ((np.bincount(track, squared) + prior) / (np.bincount(track) + 1))[track]
    variance = np.maximum(variance, np.quantile(variance, 0.1))
    return 1 / (variance * np.maximum(variance, squared / 4))


def _averaged(sums: Array, reach: int) -> Array:
    """Turn weighted sums, with their weights last, into running means along the frames."""
    at = np.arange(sums.shape[-2])
    total = np.concatenate([np.zeros_like(sums[..., :1, :]), sums.cumsum(axis=-2)], axis=-2)
    window = total[..., np.minimum(at + reach + 1, len(at)), :]
    window -= total[..., np.maximum(at - reach, 0), :]
    return np.divide(
        window[..., :3], window[..., 3:], np.zeros_like(window[..., :3]), where=window[..., 3:] > 0
    )


def _persists(rest: Array, weight: Array, rows: Array, after: Array) -> bool:
    """Tell whether the spots keep courses of their own: they are transported, not drifting."""
    follower = np.searchsorted(rows, after[rows]) % len(rows)
    weight = weight * (rows[follower] == after[rows])
    return bool(weight @ _dot(rest, rest[follower]) > weight @ _dot(rest, rest) / 2)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)
