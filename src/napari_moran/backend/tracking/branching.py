"""Merges and splits: tracks that end in, or start from, a track that goes on."""

import numpy as np
from scipy.spatial import KDTree

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.motion import FREEDOM
from napari_moran.backend.tracking.spots import NONE, Spots, reversed_links, track_numbers

_LEAST_SPOTS = 3
_LEAST_SCATTER = 0.1


def find_branches(spots: Spots, after: Array) -> tuple[Array, Array]:
    """Return the merges and the splits, as rows of a track's end and the spot that it touches."""
    before = reversed_links(after)
    return _joining(spots, after, before, 1), _joining(spots, before, after, -1)


def _joining(spots: Spots, onward: Array, backward: Array, way: int) -> Array:
    """Pair loose ends with the tracks that they run into, with time going this way.

    An end lies near another track by chance, or because it joined it; then that track also
    gains its light. The share of ends that join is learned, so chance alone gives none.
    """
    track = track_numbers(onward if way > 0 else backward)
    length, linked = np.bincount(track), np.flatnonzero(onward != NONE)
    long = length[track] >= _LEAST_SPOTS
    ends = np.flatnonzero((onward == NONE) & long & spots.inner[way > 0])
    hosts = np.flatnonzero((backward != NONE) & long)
    if not len(ends) or not len(hosts):
        return np.empty((0, 2), int)
    apart = 2 * np.linalg.norm(np.ptp(spots.position, axis=0)) + 1
    places = np.column_stack([spots.position, apart * spots.frame])
    tree = KDTree(places[hosts], balanced_tree=False)
    distance, nearest = tree.query(places[ends] + (0, 0, 0, way * apart))
    hosts = hosts[nearest]
    squared = ((spots.position[onward[linked]] - spots.position[linked]) ** 2).sum(axis=1)
    steps = np.bincount(track[linked], squared, len(length))[track[ends]] / length[track[ends]]
    # Two spots become one while their centres are still a width apart.
    variance = steps / spots.dims + (spots.size / 2.355) ** 2 + 1e-12
    odds = _student(distance**2, variance, spots.dims) / spots.density
    odds *= spots.frame[hosts] == spots.frame[ends] + way
    with np.errstate(divide="ignore", invalid="ignore"):
        light = np.log(spots.brightness)
        changes = np.abs(light[onward[linked]] - light[linked])
        if np.isfinite(changes).any():
            scatter = max(1.48 * np.median(changes[np.isfinite(changes)]), _LEAST_SCATTER) ** 2
            alone = light[backward[hosts]]
            summed = _student((light[hosts] - np.logaddexp(alone, light[ends])) ** 2, scatter, 1)
            odds *= np.nan_to_num(summed / _student((light[hosts] - alone) ** 2, scatter, 1), nan=1)
    share = 0.5
    for _ in range(50):
        chance = share * odds / (share * odds + 1 - share)
        share = chance.sum() / (len(ends) + 1)
    return np.column_stack([ends, hosts])[chance > 0.5]


def _student(squared: Array, variance: Array | float, dims: int) -> Array:
    tail = (1 + squared / (FREEDOM * variance)) ** (-(FREEDOM + dims) / 2)
    return tail / (2 * np.pi * variance) ** (dims / 2)
