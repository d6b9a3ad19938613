"""Counting the steps in which an immobile cluster bleaches."""

from collections.abc import Sequence

import numpy as np

from napari_moran.backend.image import Array

# A change must explain this many noise variances for each unit of log(frames).
_PENALTY = 2.5
# A step under this share of one molecule's light is a flicker.
_LEAST_STEP = 0.4


def count_steps(traces: Sequence[Array]) -> Array:
    """Return how many molecules each trace loses, or NaN if it does not end in the dark.

    Molecules that bleach together give one step of twice the size, which counts as two.
    """
    fits = [plateaus(trace) for trace in traces]
    last = [levels[-2] - levels[-1] for levels, _ in fits if len(levels) > 1]
    counts = np.full(len(traces), np.nan)
    if not last or (unit := float(np.median(last))) <= 0:
        return counts
    for at, (levels, frames) in enumerate(fits):
        while len(levels) > 1 and (sizes := np.abs(np.diff(levels))).min() < _LEAST_STEP * unit:
            pair = np.s_[sizes.argmin() : sizes.argmin() + 2]
            levels[pair] = [float(np.average(levels[pair], weights=frames[pair]))]
            frames[pair] = [sum(frames[pair])]
        drops = -np.diff(levels)
        single = np.abs(drops)[np.abs(drops) < 1.5 * unit]
        own = np.median(single) if len(single) else unit
        if len(drops) and abs(levels[-1]) < own / 2 < levels[0]:
            counts[at] = max(np.sign(drops) @ np.maximum(np.rint(np.abs(drops) / own), 1), 1)
    return counts


def plateaus(trace: Array) -> tuple[list[float], list[int]]:
    """Return the levels of a staircase through the trace, and the frames that each lasts."""
    trace = trace[np.isfinite(trace)]
    if len(trace) < 2:
        return [], []
    noise = max(1.048 * np.median(np.abs(np.diff(trace))), 1e-6 * np.ptp(trace))
    least = _PENALTY * np.log(len(trace) + 1) * noise**2
    pending, pieces = [trace], []
    while pending:
        piece = pending.pop()
        left = np.arange(1, len(piece))
        gain = (piece - piece.mean()).cumsum()[:-1] ** 2 * len(piece) / (left * left[::-1])
        if len(gain) and gain.max() > least:
            pending += np.split(piece, [gain.argmax() + 1])[::-1]
        else:
            pieces.append(piece)
    # A molecule that bleaches during an exposure leaves one frame between two levels.
    pieces = [piece for at, piece in enumerate(pieces) if len(piece) > 1 or at == 0]
    return [float(piece.mean()) for piece in pieces], [len(piece) for piece in pieces]
