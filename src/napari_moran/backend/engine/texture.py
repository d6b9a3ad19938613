"""The background's own ups and downs: the grain of a tissue, or noise that was smoothed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array

# The upper quartile of the matched filter's minima in white noise is 1.55 of its SDs, and a
# small picture's comes out up to so high.
_WHITE_QUARTILE = 1.64
# In a Gaussian texture, one maximum in 32 is at least this many times that quartile.
_GAUSSIAN_SPREAD = 1.55


class Texture(NamedTuple):
    """All maxima and minima of a filter matched to spots, in the SDs that the pixels suggest."""

    maxima: Array
    minima: Array

    @classmethod
    def pooled(cls, textures: Sequence["Texture"]) -> "Texture":
        """Return the texture of several frames together."""
        return cls(*map(np.concatenate, zip(*textures, strict=True)))

    @property
    def strength(self) -> float:
        """The texture's SD beyond the pixels' noise, in SDs of that noise.

        Texture has minima as deep as its maxima are high. The gaps in a crowd are far shallower
        than its objects, or those are more alike than any texture's maxima.
        """
        rank = len(self.minima) // 4
        if not rank:
            return 0.0
        high, deep = of_rank(self.maxima, rank), of_rank(self.minima, rank)
        alike = max(_GAUSSIAN_SPREAD * high / (of_rank(self.maxima, rank // 8) or 1), 1)
        alike = alike if rank >= 2 * c.OUTLIERS else 1
        plain = 1 / (1 + min(alike * high / deep / c.CROWDED, 10) ** 16)
        return math.sqrt(max((deep / _WHITE_QUARTILE) ** 2 - 1, 0)) * plain


def of_rank(values: Array, higher: int) -> float:
    """Return the value that so many others exceed; 0 if there are too few."""
    return float(np.partition(values, -higher - 1)[-higher - 1]) if higher < len(values) else 0.0
