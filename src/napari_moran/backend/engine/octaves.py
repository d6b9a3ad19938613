"""The round blobs of one octave of scale, and how much each is like an object."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.maxima import round_maxima, spot_gain
from napari_moran.backend.engine.mottle import Mottle, is_shallow, mottle_reach
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.rays import Rays
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import erode, smoothed_at

# Each octave is blurred to these sigmas, in its own pixels. Blobs are sought between the middle
# two, which suits this sigma, and sized by the outer two pairs.
SIGMAS = 1.0, math.sqrt(2), 2.0, math.sqrt(8)
SUITED = 8**0.25
GAIN = spot_gain(SIGMAS[1] / SUITED, SIGMAS[2] / SUITED)
_NOISE_GAIN = math.sqrt((1 / 8 + 1 / 16 - 1 / 6) / math.pi)
_SKEW_KEPT = 0.3
# From these octaves on, blobs are over 25 and over 50 pixels wide.
MIDDLING, LARGE = 3, 4
# A plane's values, noise and existing pixels.
Layers = tuple[Array, Array, Array | None]


class Octave(NamedTuple):
    """An octave's blobs, and their `excess` over the `bars` that noise seldom reaches there.

    Minima mirror them up to the height of `haze`, and shallow ones up to that of `mottle`.
    """

    number: int
    shape: tuple[int, ...]
    y: Array
    x: Array
    excess: Array
    bars: Array
    mottle: float
    haze: float

    def beyond(self, reach: float) -> Array:
        """Return 0 for the blobs within this height, and 1 from twice that."""
        return np.clip((self.excess + self.bars) / (reach + ROUNDING**2) - 1, 0, 1)

    def like_objects(
        self, finer: Sequence[Array], finer_haze: float, *, large: bool
    ) -> tuple[Array, Array, float]:
        """Return the heights, lowered for haze, how far each blob is no lobe, and the haze's reach.

        `finer` holds the pictures of the octaves before, and `finer_haze` is the last one's reach.
        Only `large` objects must have an edge.
        """
        heights, closed, haze = self.excess.copy(), np.ones(len(self.y)), 0.0

        @cache
        def rays(*, closer: bool) -> Rays:
            """Clumps of haze look edged from afar, so large blobs get a closer look."""
            return Rays(finer, 2 if closer else 1, self.y, self.x, self.excess)

        if self.haze > self.mottle:
            # Packed nuclei have gaps as deep as a haze's, and only their edges tell them from it.
            edged = rays(closer=self.number >= MIDDLING).edged if large else np.zeros(1)
            clumps = finer_haze / 2  # of a finer haze, which averages out as noise does
            heights *= np.maximum(self.beyond(self.haze), edged * self.beyond(clumps))
            haze = max(self.haze * (1 - edged.mean()), clumps)
        if self.number > 1:  # the smallest objects are all flank
            around = rays(closer=self.number >= LARGE)
            closed = around.closed
            if large:
                heights *= around.edged
                closed = np.maximum(closed, np.interp((1 - closed).sum(), c.MANY, (0, 1)))
        return heights, closed, haze

    def single(self, finer: Sequence["Octave"]) -> Array:
        """Return how far each blob is one object, and no colony of the `finer` octaves' blobs."""
        (height, width), light = self.shape, np.zeros(len(self.y))
        for members in finer:
            back = self.number - members.number
            y, x = members.y >> back, members.x >> back
            places = np.minimum(y, height - 1) * width + np.minimum(x, width - 1)
            own = np.bincount(places, members.excess, height * width).astype(np.float32) / 4**back
            means = smoothed_at(own.reshape(self.shape), SIGMAS[2], None, self.y, self.x)
            light = np.maximum(light, 2 * math.pi * SIGMAS[2] ** 2 * means)
        return np.asarray(np.interp(light / self.excess, c.COLONY, (1, 0)))


def clear_blobs(response: Array, layers: Layers, skew: float, dark: float, octave: int) -> Octave:
    """Return an octave's round maxima that pass the noise."""
    smooth, noise, exists = layers
    sds = c.VOTING_SDS + (c.VOTING_SDS**2 - 1) / 6 * skew * _SKEW_KEPT / 2**octave
    bar = np.float32(sds * _NOISE_GAIN / 2**octave)
    # The mirror image beyond the border, or a region's edge, makes blobs of ramps and corners.
    inner = np.zeros(smooth.shape, np.uint8)
    inner[1:-1, 1:-1] = 1 if exists is None else erode(exists.view(np.uint8), (3, 3))[1:-1, 1:-1]

    def extrema(sign: int) -> tuple[Array, Array, Array]:
        at, share = round_maxima(response, smooth, float(sign * bar * noise.min()), SIGMAS[1:3])
        heights = abs(response.take(at)) * share
        good = np.flatnonzero((heights - bar * noise.take(at)) * inner.take(at) > 0)
        at, heights = at[good], heights[good]
        return at, heights, is_shallow(heights / GAIN, smooth.take(at) - dark)

    at, heights, shallow = extrema(1)
    bars, mottle, haze = bar * noise.take(at), 0.0, 0.0
    if octave and at.size:  # the finest texture is in the noise already
        _, depths, dips = extrema(-1)
        if shallow.any():
            mottle = mottle_reach([Mottle(depths[dips], heights, bars, shallow)], c.MOTTLE_HEIGHT)
        haze = mottle_reach([Mottle(depths, heights, bars, heights > 0)], c.MOTTLE_HEIGHT)
    y, x = np.divmod(at, smooth.shape[1])
    return Octave(octave, smooth.shape, y, x, heights - bars, bars, mottle, haze)
