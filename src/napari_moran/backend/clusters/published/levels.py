"""The intensity levels that steps 1a and 4d read from histograms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.image import Array

# The paper's θ and θ″.
CELL_LEVEL = "cell"
CANDIDATE_LEVEL = "candidate"


@dataclass(frozen=True, eq=False)
class LevelHistogram:
    """A histogram of pixel values, and the levels read from it, each a bin's left edge."""

    counts: Array
    edges: Array
    levels: Mapping[str, float]


def sturges_bins(samples: int) -> int:
    """Return Sturges' number of bins, in the form that gives the paper's 20 for 512²."""
    return math.ceil(1 + 3.322 * math.log10(max(samples, 1)))


def cell_levels(values: Array) -> LevelHistogram:
    """Read step 1a's two levels; there are none unless the histogram has two peaks."""
    counts, edges = _histogram(values)
    peaks = _peaks(counts)
    if len(peaks) < 2:
        return LevelHistogram(counts, edges, {})
    dim, bright = np.sort(peaks[np.argsort(-counts[peaks], kind="stable")[:2]])
    valley = dim + np.argmin(counts[dim:bright])
    levels = {CELL_LEVEL: float(edges[valley]), CANDIDATE_LEVEL: float(edges[bright])}
    return LevelHistogram(counts, edges, levels)


def commonest_level(values: Array) -> LevelHistogram:
    """Read θ″ from the pixels of a cell that is already outlined."""
    counts, edges = _histogram(values)
    return LevelHistogram(counts, edges, {CANDIDATE_LEVEL: float(edges[counts.argmax()])})


def cluster_levels(values: Array, rule: str, number: int) -> tuple[LevelHistogram, ...]:
    """Return step 4d's histograms, each with its level if one of its bins meets the rule."""
    found = []
    for extra in range(number):
        counts, edges = _histogram(values, extra)
        at = first_violation(counts, rule)
        found.append(LevelHistogram(counts, edges, {} if at is None else {rule: float(edges[at])}))
    return tuple(found)


def first_violation(counts: Array, rule: str) -> int | None:
    """Return the first bin past the peak that meets the rule "1st" or "3rd"."""
    drops = -np.diff(counts)  # drops[i] is from bin i to bin i + 1
    for at in range(int(counts.argmax()) + 1, len(counts)):
        if rule == "1st":
            met = drops[at - 1] < 0
        else:
            met = at + 1 < len(drops) and drops[at] < min(drops[at - 1], drops[at + 1])
        if met:
            return at
    return None


def _peaks(counts: Array) -> Array:
    """Return the middle bin of each local maximum; scipy.signal takes half a second to import."""
    # Padded, because the glass usually peaks in the very first bin.
    steps = np.diff(np.pad(counts, 1))
    at = np.flatnonzero(steps)
    tops = (steps[at[:-1]] > 0) & (steps[at[1:]] < 0)
    return np.asarray((at[:-1] + at[1:] - 1)[tops] // 2)


def _histogram(values: Array, extra_bins: int = 0) -> tuple[Array, Array]:
    # As float64, since float32 cannot hold the edges of a narrow range.
    return np.histogram(values.astype(float), sturges_bins(values.size) + extra_bins)
