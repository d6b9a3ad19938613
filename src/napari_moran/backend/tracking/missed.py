"""Looking again, where a track says that its spot should be and none was found.

At a known place, and for a known brightness, much weaker evidence is enough than anywhere in a
frame. A spot that hid in its neighbour shows once that neighbour's usual light is taken away.
"""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import blur
from napari_moran.backend.progress import Progress
from napari_moran.backend.tracking.ahead import each_ahead
from napari_moran.backend.tracking.photometry import (
    fit_heights,
    read_volume,
    sigmas_of,
    total_light,
)
from napari_moran.backend.tracking.recording import Recording
from napari_moran.backend.tracking.spots import NONE, Spots, track_numbers

# How far the search reaches, in SDs of the expected place and at most in the spots' SDs.
_REACH, _FURTHEST = 2.5, 4.0
# A spot is there if it has this share of its usual height, and stands this clear of the noise.
_LEAST_SHARE, _LEAST_SNR = 0.45, 3.0
_NEIGHBOURS = 3


def look_again(
    recording: Recording, steady: Spots, after: Array, progress: Progress
) -> tuple[Recording, Array]:
    """Return the recording with the spots found in the tracks' gaps, and the links through them.

    `steady` are its spots less the drift.
    """
    objects = recording.objects
    assert objects is not None
    spots, aspect, track = recording.spots, recording.aspect, track_numbers(after)
    source, frame, place, spread = _expected(steady, after, track, recording.clock)
    drift = (spots.position - steady.position)[spots.starts[:-1]]
    place += np.column_stack([np.interp(frame, spots.frames, along) for along in drift.T])
    sigmas, usual = sigmas_of(recording.widths), np.full(track.max() + 1, np.nan)
    light = np.full(len(frame), np.nan)

    def read(now: int) -> tuple[slice, Array, Array, Array, Array]:
        own = slice(*np.searchsorted(spots.frame, [now, now + 1]))
        volume, seen = read_volume(objects, now), spots.position[own] / aspect
        pixels, widths = volume if sigmas[0] else volume[0], sigmas[sigmas > 0].tolist()
        smooth = blur(pixels, widths, cv2.BORDER_REFLECT).reshape(volume.shape)
        return own, volume, smooth, seen, fit_heights(volume, seen, sigmas)[0]

    frames = each_ahead(read, range(frame.max(initial=-1) + 1), objects.stack.shape[1:], progress)
    for now, (own, volume, smooth, seen, heights) in enumerate(frames):
        before = usual[track[own]]
        if len(wanted := np.flatnonzero(frame == now)):
            known = seen, np.nan_to_num(np.fmin(heights, before))
            sought = place[wanted] / aspect, spread[wanted, None] / aspect
            theirs = usual[track[source[wanted]]]
            with np.errstate(divide="ignore", invalid="ignore"):
                found, height = _search(volume, smooth, sigmas, *sought, theirs, known)
            place[wanted], light[wanted] = found * aspect, height * total_light(sigmas)
        usual[track[own]] = np.where(np.isnan(before), heights, 0.7 * before + 0.3 * heights)
    there = np.isfinite(light)
    return _with(recording, after, source[there], frame[there], place[there], light[there])


def _expected(
    spots: Spots, after: Array, track: Array, clock: Array
) -> tuple[Array, Array, Array, Array]:
    """For each missed frame, return the spot before the gap, the frame, a place and its SD."""
    rows = np.flatnonzero(after != NONE)
    steps = spots.position[after[rows]] - spots.position[rows]
    times = spots.clock[after[rows]] - spots.clock[rows]
    rates = (steps**2).sum(axis=1) / times / spots.dims
    typical = np.median(rates) if len(rates) else 0
    rate = (np.bincount(track[rows], rates) + typical) / (np.bincount(track[rows]) + 1)
    missed = spots.frame[after[rows]] - spots.frame[rows] - 1
    link = np.repeat(np.arange(len(rows)), missed)
    frame = spots.frame[rows[link]] + np.arange(len(link)) - (missed.cumsum() - missed)[link] + 1
    share = (clock[frame] - spots.clock[rows[link]]) / times[link]
    spread = np.sqrt(rate[track[rows[link]]] * times[link] * share * (1 - share))
    return rows[link], frame, spots.position[rows[link]] + share[:, None] * steps[link], spread


def _search(
    volume: Array,
    smooth: Array,
    sigmas: Array,
    places: Array,
    spreads: Array,
    usual: Array,
    known: tuple[Array, Array],
) -> tuple[Array, Array]:
    """Return the likeliest place near each expected one, and its height; NaN if none is there."""
    used = sigmas > 0
    spreads = np.hypot(spreads, 0.5)
    reach = np.ceil(np.minimum(_REACH * spreads.max(axis=0), _FURTHEST * sigmas)).astype(int)
    grid = np.rint(places).astype(int)[:, None] + np.argwhere(np.ones(2 * reach + 1)) - reach
    inside = ((grid >= 0) & (grid < volume.shape)).all(axis=2)
    _, background, noise = fit_heights(volume, places, sigmas)
    # Filtered with its own shape, a spot keeps 1/√2 of its height along each axis.
    heights = smooth[tuple(np.moveaxis(grid * inside[..., None], 2, 0))] - background[:, None]
    heights *= 2 ** (used.sum() / 2)
    seen, theirs = known
    if len(seen):
        near = KDTree(seen).query(places, range(1, min(_NEIGHBOURS, len(seen)) + 1))[1]
        for other in near.T:
            apart = (grid - seen[other, None])[..., used] / sigmas[used]
            heights -= theirs[other, None] * np.exp(-np.einsum("ijk,ijk->ij", apart, apart) / 4)
    error = noise / np.sqrt(total_light(sigmas) / 2 ** (used.sum() / 2)) + 1e-3 * np.abs(usual)
    away = (grid - places[:, None]) / spreads[:, None]
    away = np.einsum("ijk,ijk->ij", away, away)
    # Beyond a clear margin over the noise, the fit is limited by the model and not by photons.
    sharpness = np.minimum((usual / error) ** 2, 50) / usual
    score = np.minimum(heights, 1.5 * usual[:, None]) * sharpness[:, None] - away / 2
    score = np.where(inside & (away <= 3**2) & np.isfinite(score), score, -1e30)
    height = heights[np.arange(len(places)), score.argmax(axis=1)]
    chance = np.exp(score - score.max(axis=1, keepdims=True))
    found = np.einsum("ij,ijk->ik", chance, grid) / chance.sum(axis=1, keepdims=True)
    there = (height > np.maximum(_LEAST_SHARE * usual, _LEAST_SNR * error)) & (usual > 0)
    return found, np.where(there & (score.max(axis=1) > -1e30), height, np.nan)


def _with(
    recording: Recording, after: Array, source: Array, frame: Array, place: Array, light: Array
) -> tuple[Recording, Array]:
    """Put new spots into the gaps that follow the spots `source`; they have no label."""
    table, old = recording.table, len(after)
    columns = dict(zip("zyx", (place / recording.aspect).T, strict=True))
    columns = {axis: columns[axis] for axis in recording.axes.lower()}
    columns |= {
        name: table[name].to_numpy()[source] for name in ("cell", "region") if name in table
    }
    new = pd.DataFrame({"label": 0, "t": frame, **columns, "corrected_intensity": light})
    table = pd.concat([table, new], ignore_index=True) if len(new) else table
    rows, first = old + np.arange(len(new)), np.diff(source, prepend=NONE) != 0
    onward = np.where(np.roll(first, -1), after[source], rows + 1)
    after = np.append(after, onward)
    after[source[first]] = rows[first]
    order = np.argsort(table["t"].to_numpy(), kind="stable")
    after = np.where(after == NONE, NONE, np.argsort(order)[after])[order]
    return replace(recording, table=table.take(order).reset_index(drop=True)), after
