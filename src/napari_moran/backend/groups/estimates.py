"""One group against the control, from the means of their replicates."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from napari_moran.backend.image import Array

# Two replicates give a test in principle, but its variance rests on a single difference.
FEWEST_REPLICATES = 3
WELCH, PAIRED, RATIO_PAIRED = "Welch's t test", "paired t test", "ratio paired t test"


class Estimate(NamedTuple):
    """The effect with its 95% intervals; what cannot be known is NaN."""

    ratio: float = math.nan
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    p: float = math.nan
    test: str = ""


def estimate(treated: Array, control: Array, *, paired: bool) -> Estimate:
    """Compare two groups' replicate means; paired ones come in the same order."""
    if not len(treated) or not len(control):
        return Estimate()
    top, bottom = float(treated.mean()), float(control.mean())
    has_ratio = bottom > 0 and top >= 0
    # Days and animals differ by factors, which the logarithm takes out of paired values.
    logs = np.log(treated / control) if paired and min(*treated, *control) > 0 else None
    ratio = math.exp(logs.mean()) if logs is not None else top / bottom if has_ratio else math.nan
    point = Estimate(ratio, difference=top - bottom)
    if min(len(treated), len(control)) < FEWEST_REPLICATES:
        return point

    # The variances of the two means, and their covariance.
    of_top, of_bottom = (each.var(ddof=1) / len(each) for each in (treated, control))
    shared = np.cov(treated, control)[0, 1] / len(treated) if paired else 0.0
    variance = of_top + of_bottom - 2 * shared
    if variance <= (1e-7 * max(abs(top), abs(bottom))) ** 2:  # no scatter but rounding
        return point
    freedom = len(treated) - 1.0
    if not paired:  # Welch and Satterthwaite
        freedom = variance**2 / (of_top**2 / freedom + of_bottom**2 / (len(control) - 1))
    t = float(stdtrit(freedom, 0.975))
    error = math.sqrt(variance)
    statistic, low, high = (top - bottom) / error, math.nan, math.nan
    if logs is not None:
        log_error = logs.std(ddof=1) / math.sqrt(len(logs))
        statistic = logs.mean() / log_error if log_error else math.inf
        low, high = np.exp(logs.mean() + np.array([-t, t]) * log_error)
    elif has_ratio:
        low, high = _fieller(
            bottom**2 - t**2 * of_bottom, top * bottom - t**2 * shared, top**2 - t**2 * of_top
        )
    return point._replace(
        ratio_low=low,
        ratio_high=high,
        difference_low=top - bottom - t * error,
        difference_high=top - bottom + t * error,
        p=float(2 * stdtr(freedom, -abs(statistic))),
        test=RATIO_PAIRED if logs is not None else PAIRED if paired else WELCH,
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
