"""A picture's means under the Moran window, their noise, and the glow that they lie on."""

import math
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.background import background_under
from napari_moran.backend.engine.bins import Bins
from napari_moran.backend.engine.mottle import is_shallow
from napari_moran.backend.engine.noise import ROUNDING, filter_moments
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.engine.roundness import Roundness
from napari_moran.backend.engine.texture import of_rank
from napari_moran.backend.image import Array
from napari_moran.backend.moran.window import window_sigma
from napari_moran.backend.processing.filters import gaussian_taps, smoothed

# Round heights are divided by this, so that white noise shows no texture at any order.
_OVER_WHITE = 1.15


@dataclass(frozen=True, eq=False)
class Means:
    """A picture seen through the Moran window of this `order`, at the middle of each bin."""

    picture: Picture
    order: float

    @property
    def sigma(self) -> float:
        """The window's sigma, in pixel widths."""
        return window_sigma(self.order)

    @property
    def noise_sigmas(self) -> tuple[float, ...]:
        """The window's sigma along each axis, in pixels."""
        return tuple(self.sigma / step for step in self.picture.aspect)

    @unlocked_property
    def bins(self) -> Bins:
        """Bins a little narrower than the window's sigma."""
        return Bins.of(self.picture, self.sigma)

    @unlocked_property
    def moments(self) -> tuple[float, float, float]:
        """The centre's share of the Gaussian, and the SD and skewness of the lag without it."""
        taps = [gaussian_taps(sigma).astype(float) for sigma in self.noise_sigmas]
        centre = math.prod(float(each.max()) for each in taps)
        sd, skew = filter_moments(taps)
        squares, cubes = sd**2 - centre**2, skew * sd**3 - centre**3
        return centre, math.sqrt(squares) / (1 - centre), cubes / squares**1.5

    @unlocked_property
    def mean(self) -> Array:
        """The window's mean with its centre, which is smooth enough to show shapes."""
        return self.bins.smoothed(self.sigma)

    @unlocked_property
    def sd(self) -> Array:
        """The lag's SD in noise."""
        sd = self.bins.middles(self.picture.noise) * np.float32(self.moments[1])
        return sd if self.cover is None else np.asarray(sd / np.sqrt(self.cover))

    @unlocked_property
    def cover(self) -> Array | None:
        """The share of each window that exists; None if all of it does."""
        share = self.bins.share
        return None if share is None else smoothed(share, self.bins.across(self.sigma), None) + 1e-6

    @unlocked_property
    def glow(self) -> Array:
        """The background that is wider than any object."""
        return background_under(self.mean, self.sd, self.bins, c.BACKGROUND_ORDERS * self.order)

    @unlocked_property
    def roundness(self) -> Roundness:
        """How round the mean is at each place."""
        return Roundness(self.mean, self.bins.across(self.sigma)[-1], self.bins.exists)

    @property
    def haze_reach(self) -> float:
        """The height that the summits of a smooth, lumpy background reach."""
        return self.roundness.haze_reach(self.sd) * abs(self.picture.unit)

    def texture(self, sign: int, brightest: float = 1) -> Array:
        """Return the maxima's round heights in SDs of the noise; the minima's if `sign` is -1.

        They are those on the `brightest` share of the glow.
        """
        at, heights = self._minima if sign < 0 else self._maxima
        if brightest < 1:
            glows = self.glow.take(self._minima[0])
            lit = self.glow.take(at) >= of_rank(glows, int(brightest * len(glows)))
            at, heights = at[lit], heights[lit]
        return np.asarray(heights / self.sd.take(at) / _OVER_WHITE)

    def shallow_minima(self, dark: float) -> Array:
        """Return the heights that the minima on a glow would have upside down."""
        places, depths = self._minima
        glows, sd = self.mean.take(places) - dark, self.sd.take(places)
        depths = depths + sd / 2
        shallow = is_shallow(np.maximum(depths, c.LEAST_SNR * sd), glows)
        return np.asarray(depths[shallow] * abs(self.picture.unit))

    @unlocked_property
    def _minima(self) -> tuple[Array, Array]:
        return self._extrema(-1)

    @unlocked_property
    def _maxima(self) -> tuple[Array, Array]:
        return self._extrema(1)

    def _extrema(self, sign: int) -> tuple[Array, Array]:
        """Return the maxima's flat indices and round heights; the minima's with a `sign` of -1."""
        places, exists = self.roundness.extrema(sign * ROUNDING / 10), self.bins.exists
        places = places if exists is None else places[exists.take(places)]
        return places, self.roundness.height(np.unravel_index(places, self.mean.shape), sign)
