"""One group against the control, from the means of their replicates."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from napari_moran.backend.image import Array

# Two replicates give a test in principle, but its variance rests on a single difference.
FEWEST_REPLICATES = 3
_TESTS = {
    (False, True): "Welch's t test on logarithms",
    (False, False): "Welch's t test",
    (True, True): "ratio paired t test",
    (True, False): "paired t test",
}


class Estimate(NamedTuple):
    """The effect with its 95% intervals; what cannot be known is NaN.

    `geometric` tells whether the ratio is that of the geometric means.
    """

    ratio: float = math.nan
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    p: float = math.nan
    test: str = ""
    geometric: bool = False


class _TTest(NamedTuple):
    """A difference of means, with the variances and covariance of the two behind it."""

    difference: float
    of_first: float
    of_second: float
    shared: float
    freedom: float

    @classmethod
    def of(cls, first: Array, second: Array, paired: bool) -> "_TTest":
        one, other = (float(each.var(ddof=1)) / len(each) for each in (first, second))
        shared = float(np.cov(first, second)[0, 1]) / len(first) if paired else 0.0
        freedom = len(first) - 1.0
        if not paired and one + other:  # Welch and Satterthwaite
            freedom = (one + other) ** 2 / (one**2 / freedom + other**2 / (len(second) - 1))
        return cls(float(first.mean() - second.mean()), one, other, shared, freedom)

    @property
    def error(self) -> float:
        return math.sqrt(max(self.of_first + self.of_second - 2 * self.shared, 0))

    @property
    def limit(self) -> float:
        return float(scipy.special.stdtrit(self.freedom, 0.975))

    @property
    def interval(self) -> Array:
        return self.difference + np.array([-1, 1]) * self.limit * self.error

    @property
    def p(self) -> float:
        statistic = abs(self.difference) / self.error if self.error else math.inf
        return float(2 * scipy.special.stdtr(self.freedom, -statistic))


def estimate(treated: Array, control: Array, *, paired: bool) -> Estimate:
    """Compare two groups' replicate means; paired ones come in the same order."""
    if not len(treated) or not len(control):
        return Estimate()
    top, bottom = float(treated.mean()), float(control.mean())
    # Animals and days differ by factors, so scatter grows with the mean. Logarithms take that
    # out, and the test then finds a fourfold effect up to twice as often.
    geometric = bool(min(treated.min(), control.min()) > 0)
    ratio = top / bottom if bottom > 0 and top >= 0 else math.nan
    if geometric:
        ratio = math.exp(np.log(treated).mean() - np.log(control).mean())
    point = Estimate(ratio, difference=top - bottom, geometric=geometric)
    if min(len(treated), len(control)) < FEWEST_REPLICATES:
        return point
    tested = plain = _TTest.of(treated, control, paired)
    if plain.error <= 1e-7 * max(abs(top), abs(bottom)):  # no scatter but rounding
        return point

    low = high = math.nan
    if geometric:
        tested = _TTest.of(np.log(treated), np.log(control), paired)
        low, high = np.exp(tested.interval)
    elif not math.isnan(ratio):
        squared = plain.limit**2
        low, high = _fieller(
            bottom**2 - squared * plain.of_second,
            top * bottom - squared * plain.shared,
            top**2 - squared * plain.of_first,
        )
    return point._replace(
        ratio_low=low,
        ratio_high=high,
        difference_low=plain.interval[0],
        difference_high=plain.interval[1],
        p=tested.p,
        test=_TESTS[paired, geometric],
    )


def _fieller(a: float, b: float, c: float) -> tuple[float, float]:
    """Span the ratios r ≥ 0 that the t test accepts, for which a r² − 2 b r + c ≤ 0.

    Fieller (1954), doi:10.1111/j.2517-6161.1954.tb00159.x. There is no upper end where the
    control's mean cannot be told from zero.
    """
    root = math.sqrt(max(b * b - a * c, 0))
    return (c / (b + root) if c > 0 else 0.0), ((b + root) / a if a > 0 else math.inf)


def holm(p: Array) -> Array:
    """Correct for the number of tests by Holm's steps; NaN is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
