"""The law of a pixel's lag when the image is shuffled, computed with no shuffling."""

from dataclasses import dataclass

import numpy as np
import scipy

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.backend.moran.histogram import Histogram
from napari_moran.backend.moran.weighted_sums import sum_laws
from napari_moran.backend.moran.window import Window

_MOST_WEIGHTS = 48
# Equal weights tie often, so up to this many neighbours each number has a law of its own.
_EVERY_NUMBER = 124
# Otherwise one law has at most this many times the neighbours of the next.
_THINNING = 1.2


@dataclass(frozen=True, eq=False)
class Law:
    """The lag's law for the whole window, and for windows cut by a border.

    It depends on the whole image's histogram alone, so one serves every chunk of an image.

    Attributes
    ----------
    numbers
        The effective number of neighbours of each law, rising.
    below, grids
        By law and grid, as in `weighted_sums.Grid`: chances, and (start, step, slack) as lags.
    pixels
        How many pixels are shuffled.
    """

    numbers: Array
    below: Array
    grids: Array
    pixels: int

    @classmethod
    def of(cls, whole: Histogram, window: Window, fewest: float = 1) -> "Law":
        """Compute the laws down to `fewest` effective neighbours; `whole.sd` must not be 0."""
        weights, draws = _cut_windows(window, fewest)
        median, sd = whole.median, whole.sd
        parts = sum_laws((whole.values - median) / sd, whole.counts / whole.count, weights, draws)
        total, offset = draws @ weights, (median - whole.mean) / sd
        below = np.empty((len(draws), len(parts), max(part.below.shape[1] for part in parts)))
        grids = np.empty((len(draws), len(parts), 3))
        for at, part in enumerate(parts):
            cells = part.below.shape[1]
            below[:, at, :cells], below[:, at, cells:] = part.below, part.below[:, -1:]
            grids[:, at].T[:] = part.start / total + offset, part.step / total, part.slack / total
        return cls(total**2 / (draws @ weights**2), below, grids, whole.count)

    def critical(self, levels: Array, two_sided: bool) -> Array:
        """Return, by side (low, high), law and level, the size of lag at which p is that level."""
        # Shuffling draws without replacement, which narrows the law. Narrowing it in normal
        # scores, not in lags, leaves ties where they are.
        narrowing = np.sqrt(np.maximum(1 - self.numbers / self.pixels, 1 / self.pixels))
        tails = 2 if two_sided else 1
        chances = tails * scipy.special.ndtr(
            scipy.special.ndtri(levels / tails) * narrowing[:, None]
        )
        return _invert(self.below, self.grids, chances, two_sided)


def _cut_windows(window: Window, fewest: float) -> tuple[Array, Array]:
    """Return the distinct weights, and how many of each ever larger parts of the window hold.

    The window loses rows as it would at an edge, then columns as in a corner, then its rim.
    """
    weights = window.weights
    offsets = np.indices(weights.shape).reshape(weights.ndim, -1).T - window.reach
    weights = weights.reshape(-1)
    # Neighbours with the same key are lost together, those with the highest first.
    key = -weights
    for axis in range(offsets.shape[1] - 1, -1, -1):
        lost = offsets[:, axis] > 0
        key = np.where(lost, offsets[:, axis] + key.max() + 1, key)
    kept = np.lexsort((-weights, key))
    kept = kept[weights[kept] > 0]
    weights, key = weights[kept], key[kept]

    numbers = np.cumsum(weights) ** 2 / np.cumsum(weights**2)
    ends = np.flatnonzero(np.diff(key, append=np.inf))
    every = len(weights) <= _EVERY_NUMBER and np.ptp(weights) == 0
    chosen = [len(weights) - 1]
    while chosen[-1] and numbers[chosen[-1]] > fewest * 1.001:
        last = chosen[-1]
        aim = last - 1 if every else min(int(last / _THINNING), last - 1)
        whole_rows = ends[(ends >= aim) & (ends < last)]
        chosen.append(int(whole_rows[0]) if len(whole_rows) else aim)

    distinct, kind = np.unique(weights.astype(np.float32), return_inverse=True)
    if len(distinct) > _MOST_WEIGHTS:
        coarse = np.round(np.sqrt(weights) * _MOST_WEIGHTS)
        kind = np.unique(coarse, return_inverse=True)[1]
    sizes = np.bincount(kind)
    draws = [np.bincount(kind[: last + 1], minlength=len(sizes)) for last in reversed(chosen)]
    return np.bincount(kind, weights) / sizes, np.array(draws)


@kernel
def _invert(below: Array, grids: Array, chances: Array, two_sided: bool) -> Array:
    """Find by bisection the least size of lag whose tail holds no more than each chance."""
    laws, levels = chances.shape
    critical = np.empty((2, laws, levels), np.float32)
    for law in range(laws):
        cumulative, grid = below[law], grids[law]
        widest = abs(grid[0, 0]) + grid[0, 1] * (below.shape[2] + 4)
        for side in range(2):
            for level in range(levels):
                near, far = 0.0, widest
                while far - near > 3e-8 * far + 1e-4 * grid[-1, 1]:
                    size, tail = (near + far) / 2, 0.0
                    for high in range(2):
                        if two_sided or high == side:
                            tail += _tail(cumulative, grid, size, high)
                    near, far = (size, far) if tail > chances[law, level] else (near, size)
                critical[side, law, level] = far
    return critical


@kernel
def _tail(below: Array, grids: Array, size: float, high: int) -> float:
    """Return the chance of a lag of at least this size, ties included, on one side."""
    chance, last = 0.0, below.shape[1] - 1
    for at in range(len(grids)):
        lag = size - grids[at, 2] if high else grids[at, 2] - size
        place = min(max((lag - grids[at, 0]) / grids[at, 1], 0.0), last)
        cell = min(int(place), last - 1)
        under = below[at, cell] + (place - cell) * (below[at, cell + 1] - below[at, cell])
        chance += below[at, last] - under if high else under
    return chance
