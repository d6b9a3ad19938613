"""Steps 6 and 7 of the paper: each pixel's p from the law, and its class."""

import math
from collections.abc import Callable

import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.image import Array
from napari_moran.backend.moran.lag import Neighbours
from napari_moran.backend.moran.law import Law
from napari_moran.backend.source.frame import as_rows

NOISE, HIGH_HIGH, LOW_LOW, LOW_HIGH, HIGH_LOW = range(5)

# p is interpolated between these, and is never below the first, 1e-9.
_LEVELS = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in np.linspace(-6, 3.5, 1024)])


def significant(lag: Array, neighbours: Neighbours, law: Law, alpha: float, two: bool) -> Array:
    """Return where p is at most `alpha`, without computing p; `two` makes p two-sided."""
    critical = law.critical(np.array([alpha]), two)
    passed = np.empty(lag.shape, bool)
    _by_rows(_compare, lag, passed, neighbours, law.numbers, critical)
    return passed


def p_values(lag: Array, neighbours: Neighbours, law: Law, alpha: float, two: bool) -> Array:
    """Return float32 p, which is at most `alpha` exactly where `significant` says so."""
    levels = np.unique(np.r_[_LEVELS, alpha])
    critical = law.critical(levels, two)
    p = np.empty(lag.shape, np.float32)
    _by_rows(_look_up, lag, p, neighbours, law.numbers, critical, levels.astype(np.float32))
    return p


def classify(pixels: Array, mean: float, lag: Array, passed: Array) -> Array:
    """Turn `passed`, in place, into uint8 classes by the signs of z and lag."""
    classes = passed.view(np.uint8)
    own, around, out = pixels.reshape(-1), lag.reshape(-1), classes.reshape(-1)
    in_bands(lambda a, b: _quadrants(own[a:b], mean, around[a:b], out[a:b]), out.size, 1)
    return classes


def _by_rows(
    work: Callable[..., None], lag: Array, out: Array, neighbours: Neighbours, *tables: Array
) -> None:
    lags, outs, row_of = as_rows(lag), as_rows(out), neighbours.row_of

    def band(start: int, stop: int) -> None:
        work(lags[start:stop], outs[start:stop], neighbours.number, row_of[start:stop], *tables)

    in_bands(band, *lags.shape)


@kernel
def _between(numbers: Array, number: float) -> tuple[int, int, float]:
    """Return the laws on either side of a number of neighbours, and the smaller one's share."""
    upper = len(numbers) - 1
    while upper and number < numbers[upper - 1] * 1.0001:
        upper -= 1
    if upper == 0 or not number < numbers[upper] * 0.9999:
        return upper, upper, 0.0
    # A law's width goes with the inverse root of the number.
    low, high = np.sqrt(numbers[upper - 1]), np.sqrt(numbers[upper])
    return upper - 1, upper, (high / np.sqrt(number) - 1) / (high / low - 1)


@kernel
def _blend(smaller: np.float32, larger: np.float32, share: float) -> np.float32:
    return larger + np.float32(share) * (smaller - larger)


@kernel
def _compare(
    lag: Array, passed: Array, number: Array, row_of: Array, numbers: Array, critical: Array
) -> None:
    width = lag.shape[1]
    low, high = np.empty(width, np.float32), np.empty(width, np.float32)
    known = np.zeros(width, np.float32)
    for row in range(len(lag)):
        if row == 0 or row_of[row] != row_of[row - 1]:
            here = number[row_of[row]]
            for x in range(width):
                if here[x] != known[x] and not np.isnan(here[x]):
                    known[x] = here[x]
                    a, b, share = _between(numbers, here[x])
                    low[x] = -_blend(critical[0, a, 0], critical[0, b, 0], share)
                    high[x] = _blend(critical[1, a, 0], critical[1, b, 0], share)
        lags, out = lag[row], passed[row]
        for x in range(width):
            out[x] = (lags[x] <= low[x]) | (lags[x] >= high[x])


@kernel
def _look_up(
    lag: Array,
    p: Array,
    number: Array,
    row_of: Array,
    numbers: Array,
    critical: Array,
    levels: Array,
) -> None:
    width, table = lag.shape[1], critical.reshape(-1)
    smaller, larger, found = np.empty((3, width), np.uint32)
    shares, sizes = np.empty((2, width), np.float32)
    for row in range(len(lag)):
        for x in range(width):
            a, b, shares[x] = _between(numbers, number[row_of[row], x])
            side = len(numbers) * (lag[row, x] > 0)
            smaller[x], larger[x] = (side + a) * len(levels), (side + b) * len(levels)
            sizes[x], found[x] = abs(lag[row, x]), 0
        # Find the first level whose critical lag is reached. Bisecting a whole row a step at
        # a time lets the processor work on many pixels at once.
        left = len(levels)
        while left > 1:
            half = np.uint32(left >> 1)
            for x in range(width):
                at = found[x] + half - np.uint32(1)
                needed = _blend(table[smaller[x] + at], table[larger[x] + at], shares[x])
                found[x] += half * np.uint32(sizes[x] < needed)
            left -= left >> 1
        for x in range(width):
            size, at, before = sizes[x], found[x], max(found[x] - 1, 0)
            reached = _blend(table[smaller[x] + at], table[larger[x] + at], shares[x])
            missed = _blend(table[smaller[x] + before], table[larger[x] + before], shares[x])
            if size >= reached:
                part = max((missed - size) / (missed - reached), 1e-3) if at else 1.0
                p[row, x] = levels[at] - (1 - part) * (levels[at] - levels[before])
            else:
                p[row, x] = np.nan if np.isnan(size) else 1


@kernel
def _quadrants(pixels: Array, mean: float, lag: Array, classes: Array) -> None:
    for at in range(classes.size):
        if pixels[at] > mean:
            quadrant = HIGH_HIGH if lag[at] > 0 else HIGH_LOW
        else:
            quadrant = LOW_HIGH if lag[at] > 0 else LOW_LOW
        classes[at] *= np.uint8(quadrant)
