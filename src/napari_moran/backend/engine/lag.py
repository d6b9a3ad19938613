"""Segmentation's filter: the Moran lag against the local background, and its maxima."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.bins import Bins
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.fibres import Fibres
from napari_moran.backend.engine.maxima import between_pixels, off_rim, slopes
from napari_moran.backend.engine.means import Means
from napari_moran.backend.engine.noise import ROUNDING, normal_score
from napari_moran.backend.engine.picture import Picture, Places
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import Basins
from napari_moran.backend.processing.filters import smoothed
from napari_moran.backend.source.frame import as_rows

# The blur that the pixel grid needs to give a smooth outline.
_PIXEL_SIGMA = 0.4


class Territories(NamedTuple):
    """The `bins` that objects may claim, as flat indices, and their `shares` of the top's lag.

    `labels` numbers every bin's object from 1, and `tops` is the lag at each object's maximum.
    """

    bins: Array
    shares: Array
    labels: Array
    tops: Array


@dataclass(frozen=True, eq=False)
class Lag:
    """The lag of some `means`, with this `share` of their `fibres` as background."""

    means: Means
    fibres: Fibres
    share: float

    @property
    def picture(self) -> Picture:
        """What is filtered."""
        return self.means.picture

    @property
    def bins(self) -> Bins:
        """The bins at whose middles it is."""
        return self.means.bins

    @property
    def sigma(self) -> float:
        """The window's sigma, in pixel widths."""
        return self.means.sigma

    @property
    def noise_sigmas(self) -> tuple[float, ...]:
        """The window's sigma along each axis, in pixels."""
        return self.means.noise_sigmas

    @property
    def peaked(self) -> float:
        """How much higher the objects' edges and necks lie, for being near the pixels' size."""
        return c.PEAKED * math.exp(-(self.sigma**2) / 2)

    @unlocked_property
    def background(self) -> Array:
        """The local background."""
        return self.fibres.on_glow(self.share)

    @unlocked_property
    def lag(self) -> Array:
        """The neighbours' weighted mean over the local background: a pixel is not its own."""
        centre = self.means.moments[0]
        own, mean = as_rows(self.bins.middles(self.picture.values)), as_rows(self.means.mean)
        lag = cv2.addWeighted(mean, 1 / (1 - centre), own, -centre / (1 - centre), 0)
        lag -= as_rows(self.background)
        return lag.reshape(self.means.mean.shape)

    @unlocked_property
    def sharp(self) -> Array:
        """The picture that outlines are drawn on, barely smoothed."""
        picture = self.picture
        sigmas = [math.hypot(c.SHARP * sigma, _PIXEL_SIGMA) for sigma in self.noise_sigmas]
        values = smoothed(picture.values, sigmas, picture.exists)
        if values.ndim == 3:  # take off the light from above and below (Agard 1984)
            along_z = 2 * self.noise_sigmas[0], 0, 0
            blurred = as_rows(smoothed(values, along_z, picture.exists))
            rows = as_rows(values)
            cv2.addWeighted(rows, 1 + c.DEFOCUS, blurred, -c.DEFOCUS, 0, rows)
        if picture.exists is not None:
            np.copyto(values, self.bins.spread(self.means.mean), where=~picture.exists)
        return values

    @unlocked_property
    def sharp_means(self) -> Array:
        """The sharp picture's mean in each bin."""
        return self.bins.means(self.sharp)

    @unlocked_property
    def _hills(self) -> tuple[Basins, Array, Array, Places]:
        """The sharpened mean's basins, their plateaus' tops, the distinct ones and their summits.

        A basin is distinct if a dip beyond the noise parts it from all higher ones.
        """
        inside = self.lag > self.means.sd
        inside = inside if self.bins.exists is None else inside & self.bins.exists
        mean, wider, background = map(
            as_rows, (self.means.mean, self.means.roundness.wider, self.background)
        )
        sharpened = cv2.addWeighted(wider, -c.UNSHARP, background, c.UNSHARP - 1, 0)
        sharpened += mean
        basins = Basins.of(sharpened.reshape(inside.shape), inside)
        bars = basins.heights - self.means.sd[tuple(basins.peaks.T)]
        leaders, plateaus = basins.joined(bars), basins.joined(bars, c.PLATEAU)
        # A plateau goes with its highest maximum, but a whole fibre is no plateau.
        away = (basins.peaks[leaders] - basins.peaks[plateaus[leaders]]) / self.bins.across(1)
        near = np.linalg.norm(away, axis=1) < c.BACKGROUND_ORDERS * self.means.order
        distinct = np.flatnonzero(leaders == np.arange(len(leaders)))
        summits = between_pixels(sharpened.reshape(inside.shape), tuple(basins.peaks[distinct].T))
        return basins, np.where(near, plateaus[leaders], leaders), distinct, summits

    @unlocked_property
    def _tested(self) -> tuple[Candidates, Array, tuple[Array, Array]]:
        """The candidates, the basin of each, and the `maxima`."""
        basins, leaders, distinct, summits = self._hills
        tops = np.flatnonzero(leaders == np.arange(len(leaders)))
        at = tuple(basins.peaks[tops].T)
        # A background cannot follow a glow into its corners, and leaves crescents along its rim.
        seen = self.means.roundness
        rim = np.minimum(c.LAG_RIM * seen.wider_sigma * slopes(seen.wider, at), self.means.glow[at])
        lag = np.maximum(self.lag[at] * np.sqrt(off_rim(self.lag[at], rim)), ROUNDING)
        # A plateau's top may lie on its flat middle or its straight rim, so its roundest counts.
        roundest = np.zeros(len(leaders))
        np.maximum.at(roundest, leaders[distinct], seen.height(summits))
        round_height = roundest[tops]
        height = np.minimum(lag, round_height + self.means.sd[at] / 2)
        roundness = height / lag
        # The test is of the lag, less what is plainly a rim, a fibre or a glow.
        z, sd = self._z(at, np.minimum(lag, round_height + 3 * self.means.sd[at]))
        good = z > c.LEAST_SNR
        unit = abs(self.picture.unit)
        positions, raised = np.transpose(self.bins.pixels(at)), lag > ROUNDING
        found = Candidates(
            positions[good],
            height[good] * unit,
            z[good],
            self.picture.intensity(self.background[at][good]),
            sd[good] * unit,
            roundness[good],
            np.zeros(good.sum(), bool),
        )
        return found, tops[good], (positions[raised], height[raised] * unit)

    @property
    def candidates(self) -> Candidates:
        """The lag's maxima that stand apart from their neighbours, with none kept yet."""
        return self._tested[0]

    def bins_of(self, chosen: Array) -> Array:
        """Return the flat index of each `chosen` candidate's bin."""
        peaks = self._hills[0].peaks[self._tested[1][chosen]]
        return np.asarray(np.ravel_multi_index(tuple(peaks.T), self.lag.shape))

    def territories(self, chosen: Array) -> Territories:
        """Return the bins that climb to each `chosen` candidate and lie on its flanks."""
        basins, leaders, *_ = self._hills
        tops = self._tested[1][chosen]
        numbers = np.zeros(len(leaders), np.int32)
        numbers[tops] = np.arange(1, len(tops) + 1)
        owners = numbers[leaders].take(basins.basins)
        owned = np.flatnonzero(owners != 0)
        bins, owners = basins.pixels.take(owned), owners.take(owned)
        heights = np.append(np.float32(1), self.lag.take(self.bins_of(chosen)))
        shares = self.lag.take(bins) / heights.take(owners)
        near = np.flatnonzero(shares > c.FLANK)
        bins, owners = bins.take(near), owners.take(near)
        labels = np.zeros(self.lag.shape, np.int32)
        labels.reshape(-1)[bins] = owners
        return Territories(bins, shares.take(near), labels, heights[1:])

    @property
    def maxima(self) -> tuple[Array, Array]:
        """The positions and heights of all the lag's maxima, however faint."""
        return self._tested[2]

    def bands_at(self, positions: Array) -> tuple[Array, Array]:
        """Return what a narrow band-pass filter and the next wider one see at some pixels."""
        return self.means.roundness.bands_at(tuple((positions // self.bins.steps).T))

    def is_round(self, bins: Array) -> Array:
        """Tell which bins, given as flat indices, are rounder than a noisy fibre."""
        heights = self.means.roundness.height(np.unravel_index(bins, self.lag.shape))
        return heights > c.SHAFT * self.lag.take(bins) + self.means.sd.take(bins)

    def maps(self) -> tuple[Array, Array]:
        """Return each pixel's local I, in noise variances, and the chance of so high a lag."""
        everywhere: Places = tuple(np.indices(self.lag.shape, sparse=True))
        z = self.bins.spread(self._z(everywhere, self.lag)[0].astype(np.float32))
        own = self.picture.values - self.bins.spread(self.background)
        local_i, p = (
            own * self.bins.spread(self.lag) / self.picture.noise**2,
            scipy.special.ndtr(-z),
        )
        if self.picture.exists is not None:
            local_i[~self.picture.exists] = p[~self.picture.exists] = np.nan
        return local_i, p

    def _z(self, at: Places, lag: Array) -> tuple[Array, Array]:
        _, gain, skew = self.means.moments
        noise = self.picture.noise_at(self.bins.pixels(at), self.sigma)
        noise = noise if self.means.cover is None else noise / np.sqrt(self.means.cover[at])
        return normal_score(
            lag / (noise * gain), skew * self.picture.skew(noise, self.background[at])
        ), noise * gain
