"""The ups and downs of a glow, such as a stained membrane's, which are told by their minima.

A mottle has as many minima as maxima, and as deep. So have packed objects, but their gaps reach
down to the dark, and a mottle's minima are shallow beside the glow under them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.texture import count_reaching, of_rank
from napari_moran.backend.image import Array

# Short of the deepest minimum itself, where rounding would decide.
_STEPS = np.linspace(0, 1, 128, endpoint=False)


class Mottle(NamedTuple):
    """A frame's candidates, and its shallow minima as they would measure upside down.

    Attributes
    ----------
    minima, maxima
        Both as heights, or both as SNRs.
    bars
        What noise seldom reaches at each maximum.
    shallow
        Which maxima are `is_shallow` too.
    """

    minima: Array
    maxima: Array
    bars: Array
    shallow: Array


def is_shallow(heights: Array, glows: Array) -> Array:
    """Tell which maxima or minima are small beside the light that they lie on."""
    return glows > c.SHALLOW * heights


def mottle_reach(frames: Sequence[Mottle], margin: float) -> float:
    """Return `margin` times the height up to which the minima account for the maxima."""
    minima, maxima, bars, shallow = map(np.concatenate, zip(*frames, strict=True))
    # Further down, noise has made minima whose maxima were never significant.
    least = of_rank(np.minimum(maxima, bars), len(maxima) // 2)
    if not least or not (minima >= least).any():
        return 0.0
    levels = least * (minima.max() / least) ** _STEPS
    bands = np.outer(levels, (1, margin))
    deeper, higher = (count_reaching(each, bands) for each in (minima, maxima))

    def mirrored_up_to(minima: Array, maxima: Array) -> float:
        # A few deep minima are dark specks unless all the lesser ones bear them out.
        mirrored = np.minimum.accumulate(np.interp(minima / (maxima + 1), c.MIRRORED, (0, 1)))
        return float(mirrored @ np.ediff1d(levels, to_begin=least))

    # Many objects outnumber the minima, but not among the maxima of about the same height.
    among_alike = mirrored_up_to(deeper @ (1, -1), higher @ (1, -1))
    top = max(mirrored_up_to(deeper[:, 0], higher[:, 0]), among_alike / margin)
    under = maxima <= margin * top
    if not under.any():
        return margin * top
    # A bright patch's mottle says nothing of the faint objects beside it.
    on_glow = np.interp(shallow[under].mean(), c.ON_GLOW, (0, 1))
    # Many objects in a lattice have deep gaps too, but are all as high as those are deep.
    below = (top - np.quantile(maxima[under], 0.25)) / max(top - least, ROUNDING * least)
    lattice = np.interp(below, (0, c.SPREAD_BELOW), (1, 0)) * np.interp(under.sum(), c.MANY, (0, 1))
    return float(margin * top * on_glow * (1 - lattice))
