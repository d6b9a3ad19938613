"""Warnings for pictures that can be read two ways, where only the user knows which is meant."""

import math
from collections.abc import Iterator

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.image import Array

# Neighbours in rank are far apart if their heights differ by this factor.
_GAP = 1.8
# Bright-field nuclei reached 4.3 or more times as far below the median as above it, and images
# of bright objects 3.5 or less.
_LOPSIDED = 4.0
_SAMPLE = 4096


def doubts(picture: Picture, heights: Array, snrs: Array) -> Iterator[str]:
    """Yield the warnings for a whole frame whose objects have these heights and SNRs."""
    if _looks_inverted(picture):
        other = "dark" if picture.unit > 0 else "bright"
        yield f"The objects look {other}; if they are, set polarity (--polarity) to {other}."
    elif level := _level_of_the_few(heights, snrs):
        yield (
            "A few objects stand far above the rest, which are near the noise and may be grain. "
            f"To count only those few, set the level to {float(f'{level:.2g}'):g}."
        )


def _looks_inverted(picture: Picture) -> bool:
    """Most of a picture is background, and objects reach further from that than anything else."""
    every = np.s_[:: picture.values.size // _SAMPLE | 1]
    values = picture.values.ravel()[every]
    values = np.sort(values if picture.exists is None else values[picture.exists.ravel()[every]])
    rare, lit = len(values) // 1000, values[values > 0]  # black may be padding
    if not 0 < rare < len(lit):
        return False
    low, middle, high = lit[rare], values[len(values) // 2], values[-1 - rare]
    return bool(middle - low > _LOPSIDED * (high - middle))


def _level_of_the_few(heights: Array, snrs: Array) -> float | None:
    """Return the level that parts a few high objects from a crowd near the noise, if one does.

    No rule can tell whether those are dirt among faint objects, or objects among grain.
    """
    if len(heights) < 4 * c.OUTLIERS or 2 * np.count_nonzero(snrs < c.PLAIN_SDS) < len(snrs):
        return None
    highest = np.sort(heights)[::-1][1 : c.OUTLIERS + 1]
    last = int(np.argmax(highest[:-1] / highest[1:]))
    above, below = highest[last : last + 2]
    return math.sqrt(above * below) if above > _GAP * below else None
