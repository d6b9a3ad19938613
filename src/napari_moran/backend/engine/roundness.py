"""How round a picture is at each place, seen through the Moran window and two wider Gaussians."""

import math
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.maxima import curvatures, round_maxima
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.picture import Places
from napari_moran.backend.engine.texture import of_rank
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import smoothed

# A disc curves most, by 1 / e of its height, under a Gaussian of its radius over √2.
_HEIGHT_PER_CURVATURE = math.e
# A haze is measured at about so many places.
_HAZE_SAMPLE = 4096
# At one place in ten, noise makes the first two means differ by more than this, squared and in
# variances of the first.
_NOISE_SQUARED = 1.645**2 * (1 + 1 / c.ROUND_SIGMAS**2 - 4 / (1 + c.ROUND_SIGMAS**2))


@dataclass(frozen=True, eq=False)
class Roundness:
    """The `mean` under a Gaussian of `sigma` bins, and the bins that exist; None if all do."""

    mean: Array
    sigma: float
    exists: Array | None

    @property
    def wider_sigma(self) -> float:
        """The second Gaussian's sigma, in bins."""
        return c.ROUND_SIGMAS * self.sigma

    @unlocked_property
    def wider(self) -> Array:
        """The mean under the second Gaussian."""
        more = self.sigma * math.sqrt(c.ROUND_SIGMAS**2 - 1)
        return smoothed(self.mean, (0, more, more)[-self.mean.ndim :], self.exists)

    @unlocked_property
    def _widest(self) -> Array:
        """The mean under twice the Gaussian of `wider`, at every other bin."""
        every_other = np.s_[..., ::2, ::2]
        more = self.wider_sigma * 0.75**0.5
        return smoothed(
            np.ascontiguousarray(self.wider[every_other]),
            (0, more, more)[-self.mean.ndim :],
            None if self.exists is None else self.exists[every_other],
        )

    def height(self, at: Places, sign: int = 1) -> Array:
        """Return the height of a disc that curves as the picture does in its flattest direction.

        That is the most over a few scales: all of a round object's height, and nothing for
        an even glow, a fibre or an edge. A `sign` of -1 turns the picture upside down.
        """
        *planes, y, x = at
        wide = self.wider_sigma
        flat, steep = curvatures(self.mean, at, sign)
        # A bright fibre's own photon noise makes bumps on it, which are far from round.
        speck = flat * np.clip(2 * flat / (abs(steep) + ROUNDING**2), 0, 1)
        by_scale = (
            c.OFF_SIZE * self.sigma**2 * speck,
            wide**2 * curvatures(self.wider, at, sign)[0],
            c.OFF_SIZE * wide**2 * curvatures(self._widest, (*planes, y / 2, x / 2), sign)[0],
        )
        return np.asarray(_HEIGHT_PER_CURVATURE * np.max(by_scale, axis=0, initial=0))

    def extrema(self, least: float) -> Array:
        """Return the flat indices of the `round_maxima` of the mean less the wider one."""
        sigmas = self.sigma, self.wider_sigma
        return round_maxima(self.mean - self.wider, self.mean, least, sigmas)[0]

    def bands_at(self, at: Places) -> tuple[Array, Array]:
        """Return what a narrow band-pass filter and the next wider one see at some bins."""
        *planes, y, x = at
        wider = self.wider[at]
        return self.mean[at] - wider, wider - self._widest[(*planes, y // 2, x // 2)]

    def tops(self, sd: Array) -> tuple[Array, Array]:
        """Return how far the clear, round maxima rise above `wider`, and how pointed they are.

        That is the geometric mean of their curvatures over that rise, whatever they stand on.
        """
        places = self.extrema(c.VOTING_SDS * float(sd.min()))
        rises = self.mean.take(places) - self.wider.take(places)
        clear = rises > c.VOTING_SDS * sd.take(places)
        flat, steep = curvatures(self.mean, np.unravel_index(places[clear], sd.shape), 1)
        return rises[clear], self.sigma**2 * np.sqrt(np.maximum(flat * steep, 0)) / rises[clear]

    def haze_reach(self, sd: Array) -> float:
        """Return the round height that a haze's summits reach, where the mean's noise is `sd`.

        It follows from the depth of the widest minima. Packed objects have such minima too, but
        they have edges, which a wider filter sees little better than a narrow one.
        """
        step = max(round(math.sqrt(self._widest.size / _HAZE_SAMPLE)), 1)
        exists = np.broadcast_to(True, sd.shape) if self.exists is None else self.exists
        *planes, y, x = np.nonzero(exists[..., :: 2 * step, :: 2 * step])
        if not y.size:
            return 0.0
        at, halved = (*planes, 2 * step * y, 2 * step * x), (*planes, step * y, step * x)
        noise = float(sd[at].mean())
        narrow, wide = (of_rank(np.square(band), y.size // 10) for band in self.bands_at(at))
        chance = _NOISE_SQUARED * noise**2
        smooth = np.interp(math.sqrt(wide / max(narrow - chance, chance / 10)), c.SMOOTH, (0, 1))
        if not smooth:
            return 0.0
        deep = max(of_rank(curvatures(self._widest, halved, -1)[0], y.size // 20), 0)
        depth = _HEIGHT_PER_CURVATURE * self.wider_sigma**2 * deep
        return float(smooth * (c.HAZE_REACH * depth + 2 * noise))
