"""How each track moves: its diffusion coefficient, anomalous exponent and class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_moran.backend.image import Array

CLASSES = ("immobile", "confined", "free", "directed")
TOO_SHORT = "too short"
LEAST_FOR_DIFFUSION, LEAST_FOR_CLASS = 5, 10
_LAGS = 10
# Free diffusion passes this z, on each side, in 1% of tracks.
_UNLIKELY = 2.326
_LARGEST_ERROR_PX = 1.0


@dataclass(frozen=True, eq=False)
class Paths:
    """Positions less the drift, ordered by `track` (from 0, none missing) and then by `frame`."""

    track: Array
    frame: Array
    clock: Array
    position: Array

    @cached_property
    def length(self) -> Array:
        """The number of positions in each track."""
        return np.bincount(self.track)

    @cached_property
    def last(self) -> Array:
        """Each track's last row."""
        return self.length.cumsum() - 1

    @cached_property
    def first(self) -> Array:
        """Each track's first row."""
        return self.last - self.length + 1

    def mean(self, rows: Array | slice, values: Array) -> Array:
        """Return each track's mean of values that belong to these rows; NaN if it has none."""
        track, count = self.track[rows], len(self.length)
        with np.errstate(invalid="ignore"):
            return np.bincount(track, values, count) / np.bincount(track, minlength=count)

    def msd(self, lag: int) -> tuple[Array, Array]:
        """Return each track's mean time, and mean squared displacement, over `lag` frames."""
        key = self.track * (self.frame.max(initial=0) + lag + 1) + self.frame
        later = np.minimum(np.searchsorted(key, key + lag), len(key) - 1)
        rows = np.flatnonzero(key[later] == key + lag)
        step = self.position[later[rows]] - self.position[rows]
        time = self.clock[later[rows]] - self.clock[rows]
        return self.mean(rows, time), self.mean(rows, np.einsum("ij,ij->i", step, step))


@dataclass(frozen=True, eq=False)
class Movement:
    """Arrays with a value for each track, in px and frames, and the movie's localization error."""

    diffusion: Array
    exponent: Array
    kind: Array
    error: float


def describe_movement(paths: Paths, immobile_px: float) -> Movement:
    """Measure and class every track at once."""
    dims, length = paths.position.shape[1], paths.length
    rows = np.flatnonzero(np.diff(paths.track) == 0)
    steps = np.diff(paths.position, axis=0)[rows]
    step_variance = paths.mean(rows, (steps**2).mean(axis=1))
    spread = np.zeros(len(length))
    for along in paths.position.T:
        spread += paths.mean(np.s_[:], (along - paths.mean(np.s_[:], along)[paths.track]) ** 2)
    spread /= dims
    with np.errstate(divide="ignore", invalid="ignore"):
        curves = np.array([paths.msd(lag) for lag in range(1, _LAGS + 1)])
        times, msd = curves[:, 0], curves[:, 1] / dims
        # The scatter about the centre over the steps' is 1/2 for pure noise, and grows with motion.
        extent = spread * length / (length - 1) / step_variance
        error = _error_variance(msd, length * (msd[3] < 8 * msd[0]))
        z = _extent_z(extent, np.minimum(error / step_variance, 0.45), length, dims)
        # In a few frames a slow spot has not got far either.
        limit = immobile_px * np.where(length < LEAST_FOR_CLASS, 0.5, 1)
        still = (spread < limit**2) & ((extent < 1) | (spread < (immobile_px / 3) ** 2))
        kind = np.select(
            [
                still & (length >= LEAST_FOR_DIFFUSION),
                length < LEAST_FOR_CLASS,
                z < -_UNLIKELY,
                z > _UNLIKELY,
            ],
            ["immobile", TOO_SHORT, "confined", "directed"],
            "free",
        )
        exponent = _exponent(times, msd - np.minimum(2 * error, 0.9 * msd[0]), length)
        diffusion = _diffusion(paths, rows, steps, (z > _UNLIKELY) & ~still)
    return Movement(
        np.where(length >= LEAST_FOR_DIFFUSION, diffusion, np.nan),
        np.where((length >= LEAST_FOR_CLASS) & (kind != "immobile"), exponent, np.nan),
        kind,
        float(np.sqrt(error)),
    )


def _diffusion(paths: Paths, rows: Array, steps: Array, directed: Array) -> Array:
    """Estimate from the steps' covariance, which localization error and blur do not bias.

    Vestergaard et al. 2014, doi:10.1103/PhysRevE.89.022726. Directed tracks lose their mean
    velocity first, and with it three steps' worth of the estimate.
    """
    time, track = np.diff(paths.clock)[rows], paths.track[rows]
    whole = paths.position[paths.last] - paths.position[paths.first]
    velocity = whole / (paths.clock[paths.last] - paths.clock[paths.first])[:, None]
    steps = steps - np.where(directed[:, None], velocity, 0)[track] * time[:, None]
    pairs = np.flatnonzero(np.diff(track) == 0)
    covariance = paths.mean(rows[pairs], (steps[pairs] * steps[pairs + 1]).mean(axis=1))
    estimate = paths.mean(rows, (steps**2).mean(axis=1)) / 2 + covariance
    return estimate / paths.mean(rows, time) / np.where(directed, 1 - 3 / (paths.length - 1), 1)


def _error_variance(msd: Array, weight: Array) -> float:
    """Return half of the offset of a power law through the pooled MSD at 1, 2 and 4 frames."""
    msd = msd[[0, 1, 3]]
    used = (weight >= LEAST_FOR_CLASS) & np.isfinite(msd).all(axis=0) & (msd[0] > 0)
    if not used.any():
        return 0.0
    one, two, four = np.average(msd[:, used], axis=1, weights=(weight / msd[0])[used])
    growth = np.clip((four - two) / (two - one), 1.2, 2) if two > one else 2
    return float(np.clip((one - (two - one) / (growth - 1)) / 2, 0, _LARGEST_ERROR_PX**2))


def _exponent(times: Array, msd: Array, length: Array) -> Array:
    """Fit a line to log MSD on log time, over the first quarter of the lags."""
    lags = np.arange(1, _LAGS + 1)[:, None]
    used = (lags <= np.maximum(length // 4, 3)) & (msd > 0)
    weight = used / lags
    x, y = np.log(np.where(used, times, 1)), np.log(np.where(used, msd, 1))
    x = x - (weight * x).sum(axis=0) / weight.sum(axis=0)
    slope = (weight * x * y).sum(axis=0) / (weight * x * x).sum(axis=0)
    return np.where(used.sum(axis=0) > 1, slope, np.nan)


def _extent_z(extent: Array, noise: Array, length: Array, dims: int) -> Array:
    """Return how unusual each extent is for free diffusion with that share of noise, as a z.

    In the cosine basis a noisy random walk has independent terms, so the extent exceeds a
    value when a weighted sum of chi-squares is positive. Its tail is found by saddlepoint.
    """
    z, tested = (
        np.zeros(len(length)),
        np.flatnonzero((length >= LEAST_FOR_DIFFUSION) & (extent > 0)),
    )
    if not len(tested):
        return z
    terms = length[tested] - 1
    starts, own = terms.cumsum() - terms, np.repeat(tested, terms)
    order = np.arange(len(own)) - np.repeat(starts, terms) + 1
    gain = 4 * np.sin(np.pi * order / (2 * length[own])) ** 2
    weights = (1 / gain - extent[own]) * (1 - 2 * noise[own] + noise[own] * gain)
    low = 0.5 / np.minimum(np.minimum.reduceat(weights, starts), -1e-9)
    high = 0.5 / np.maximum(np.maximum.reduceat(weights, starts), 1e-9)
    for _ in range(30):
        saddle = (low + high) / 2
        shrink = 1 - 2 * np.repeat(saddle, terms) * weights
        rising = np.add.reduceat(weights / shrink, starts) > 0
        low, high = np.where(rising, low, saddle), np.where(rising, saddle, high)
    root = np.sign(saddle) * np.sqrt(np.abs(dims * np.add.reduceat(np.log(shrink), starts)))
    slope = saddle * np.sqrt(2 * dims * np.add.reduceat((weights / shrink) ** 2, starts))
    z[tested] = np.where(np.abs(root) > 0.1, root + np.log(slope / root) / root, 0)
    return z
