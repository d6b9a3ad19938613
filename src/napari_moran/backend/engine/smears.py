"""Spots that moved during a movie's exposure, and left a streak instead of a peak."""

import math
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.floods import flood, scratch
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import as_volume

# A ridge is followed down to this share of its top. There a spot at rest covers so many squares
# of its sigma, and its pixels lie so many sigmas from its middle, as an SD.
_FOOT, _SPOT_AREA, _SPOT_SD = 0.38, 5.3, 0.65
# That SD for two spots that can just be told apart.
_PAIR_SD = 2.0
_SD_PER_MEDIAN = 1.48


@dataclass(frozen=True, eq=False)
class Smears:
    """Thin ridges with two ends, as flat indices of their `middles` and their highest `tops`.

    `spread` is each one's area over that of a spot at rest, and `covered` tells which of the
    other candidates lie on one.
    """

    middles: Array
    tops: Array
    spread: Array
    covered: Array

    @classmethod
    def of(
        cls, response: Array, surround: Array, seeds: Array, spots: Array, sigma: float
    ) -> "Smears":
        """Follow the ridges from some maxima of a band-pass `response`; `spots` are candidates.

        `surround` is the picture under a wider Gaussian, to which a whole streak is one blob.
        """
        response, reach = as_volume(response), math.ceil(c.LONGEST_SMEAR * sigma)
        ridges, moments = np.zeros(response.size, np.int32), np.zeros((len(seeds), 6))
        places = np.column_stack(np.unravel_index(seeds, response.shape))
        _follow(response, places, *scratch(np.array([0, reach, reach])), ridges, moments)
        area = moments[:, 0]
        y, x, yy, xx, xy = moments[:, 1:].T / np.maximum(area, 1)
        yy, xx, xy = yy - y * y, xx - x * x, xy - y * x
        length = np.sqrt(abs(yy + xx + np.hypot(yy - xx, 2 * xy)) / 2) / sigma
        spread, on = area / (_SPOT_AREA * sigma**2), ridges.take(spots)
        several = np.bincount(on, minlength=len(seeds) + 1)[1:] > 1
        is_smear = (length > np.where(several, _PAIR_SD, 1.7 * _SPOT_SD)) & (area > 0)
        is_smear &= spread < 1.6 * length / _SPOT_SD

        middles = seeds + (np.rint(y) * response.shape[2] + np.rint(x)).astype(int) * is_smear
        middles = np.where(ridges[middles] == ridges[seeds], middles, seeds)  # if the ridge curves
        if is_smear.any():
            at, step = middles[is_smear], round(3 * sigma)
            # The ridge beside an edge lies on a slope, and that of a texture among its like.
            wide = _grid(as_volume(surround), at, step, 1)
            texture = _SD_PER_MEDIAN * np.median(abs(_grid(response, at, step, 3)), axis=1)
            clear = response.take(seeds[is_smear]) > c.VOTING_SDS * texture
            is_smear[is_smear] = clear & (wide[:, 4] >= wide.max(axis=1))
        covered = np.append(False, is_smear)[on]
        return cls(middles[is_smear], seeds[is_smear], spread[is_smear], covered)


def _grid(values: Array, at: Array, step: int, steps: int) -> Array:
    """Return a row of the values within so many `steps` of each place, in its plane."""
    z, *place = np.unravel_index(at, values.shape)
    offsets = step * (np.indices((2 * steps + 1,) * 2).reshape(2, -1) - steps)
    sides = zip(place, offsets, values.shape[1:], strict=True)
    y, x = (np.clip(middle[:, None] + away, 0, length - 1) for middle, away, length in sides)
    return np.asarray(values[z[:, None], y, x])


@kernel
def _follow(
    response: Array, seeds: Array, seen: Array, found: Array, ridges: Array, moments: Array
) -> None:
    """Number the ridge of each seed that tops one, and sum the powers of its pixels' offsets."""
    _, height, width = response.shape
    for n in range(len(seeds)):
        top = np.float64(response[seeds[n, 0], seeds[n, 1], seeds[n, 2]])
        for m in range(flood(response, seeds, n, (_FOOT * top, np.inf, top), seen, found)):
            y, x = found[m, 1] - seeds[n, 1], found[m, 2] - seeds[n, 2]
            if max(abs(y), abs(x)) == seen.shape[2] >> 1:  # a fibre, with no end in sight
                moments[n, 0] = 0
                break
            ridges[(found[m, 0] * height + found[m, 1]) * width + found[m, 2]] = n + 1
            for k, term in enumerate((1, y, x, y * y, x * x, y * x)):
                moments[n, k] += term
