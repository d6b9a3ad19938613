"""The uneven light on the coverslip around the cells."""

import math
from functools import lru_cache, partial

import cv2
import numpy as np

from napari_moran.backend.image import Array

# The fit starts from this darkest share, and takes in all that lies within so many SDs of it.
_DARKEST = 0.3
_BARE_SDS = 2.5
# It has settled when no more than this share of the coverslip changes in a round.
_ROUNDS, _SETTLED = 8, 0.01
_MOST_SAMPLES = 8192
_TRACE = 1e-6
# The powers of y and x in a quadratic's six terms.
_DOWN, _ACROSS = np.array([0, 0, 1, 0, 1, 2]), np.array([0, 1, 0, 2, 1, 0])
_PAIRS = _DOWN[:, None] + _DOWN, _ACROSS[:, None] + _ACROSS
_RIDGE = 1e-9 * np.eye(6)


def fit_coverslip(smooth: Array, known: Array) -> tuple[Array, float]:
    """Fit a quadratic to the darker parts of a smoothed plane; return it and the SD about it."""
    step = max(2.0, math.sqrt(np.count_nonzero(known) / _MOST_SAMPLES))
    sample = partial(cv2.resize, dsize=[math.ceil(n / step) for n in smooth.shape[::-1]])
    values, usable = sample(smooth).astype(float), sample(known.astype(np.float32)) > 0.1
    if not usable.any():  # only thin strips exist
        return smooth, 1.0
    rows, columns = map(_powers, values.shape)
    weights = np.zeros((5, 5))
    bare = usable & (values <= quantile(values[usable], _DARKEST) + _TRACE)
    for _ in range(_ROUNDS):
        normal = (rows.T @ bare.astype(float) @ columns)[_PAIRS] + _RIDGE
        target = (rows.T @ (values * bare) @ columns)[_DOWN, _ACROSS]
        weights[_DOWN, _ACROSS] = np.linalg.solve(normal, target)
        residual = values - rows @ weights @ columns.T
        own = residual[bare]
        spread = max(math.sqrt(own @ own / own.size), _TRACE)
        before, bare = bare, usable & (residual < _BARE_SDS * spread)
        if np.count_nonzero(before != bare) <= _SETTLED * own.size:
            break
    rows, columns = map(_powers, smooth.shape)
    return (rows @ weights @ columns.T).astype(np.float32), spread


@lru_cache(16)
def _powers(length: int) -> Array:
    """Return powers 0 to 4 of each bin's centre, on an axis from -1 to 1."""
    return np.vander((2 * np.arange(length) + 1) / length - 1, 5, increasing=True)


def quantile(values: Array, share: float) -> float:
    """Return the value with `share` of the others below it, with less overhead than NumPy's."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
