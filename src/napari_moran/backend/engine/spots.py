"""Detection: the maxima of a filter matched to the spots, and an outline around each."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.floods import grow, stand_apart
from napari_moran.backend.engine.level import Grain
from napari_moran.backend.engine.maxima import (
    curvatures,
    heights_less_specks,
    off_rim,
    round_maxima,
    slopes,
    spot_gain,
)
from napari_moran.backend.engine.mottle import is_shallow
from napari_moran.backend.engine.noise import ROUNDING, filter_moments, normal_score
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.engine.plateaus import Plateaus
from napari_moran.backend.engine.smears import Smears
from napari_moran.backend.engine.texture import Texture, without_outliers
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import gaussian_taps, opening, smoothed, square
from napari_moran.backend.results.found import Columns
from napari_moran.backend.source.frame import as_volume

# Noise alone takes so many SDs off a round spot's height.
_ROUNDNESS_SDS = 1.5
# A maximum that is rounder than this is no part of a streak or a fibre.
LEAST_ROUND = 0.75
FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))


@dataclass(frozen=True, eq=False)
class Spots:
    """A picture seen through differences of Gaussians that suit spots of this `sigma`.

    In a `timed` picture, a streak is a spot that moved.
    """

    picture: Picture
    sigma: float
    timed: bool = False

    @property
    def noise_sigmas(self) -> tuple[float, ...]:
        """The blur that would give noise as many high maxima as it has here."""
        return tuple(c.NARROW * self.sigma / step for step in self.picture.aspect)

    @unlocked_property
    def smooth(self) -> Array:
        """The picture under the narrow Gaussian."""
        return smoothed(self.picture.values, self.noise_sigmas, self.picture.exists)

    @unlocked_property
    def response(self) -> Array:
        """The narrow Gaussian mean less the wide one; 0 where no pixel exists."""
        wide = self._widened(c.WIDE)
        response = np.subtract(self.smooth, wide, out=wide)
        return response if self.picture.exists is None else response * self.picture.exists

    @unlocked_property
    def _maxima(self) -> tuple[Array, Array]:
        return self._round_maxima(ROUNDING / 10)

    @unlocked_property
    def _minima(self) -> tuple[Array, Array]:
        return self._round_maxima(-ROUNDING / 10)

    @unlocked_property
    def _surround(self) -> Array:
        return self._widened(c.SURROUND)

    @unlocked_property
    def candidates(self) -> Candidates:
        """The maxima that stand apart from their neighbours, with none kept yet."""
        picture, shape, response = self.picture, self.smooth.shape, self.response.ravel()
        gain, surround = self._moments(c.WIDE)[0], self._surround.ravel()
        at, share, snr, noise = self._tested(*self._maxima, sign=1)
        saddle = response[at] - np.maximum(c.DIP * response[at], gain * noise)
        good = snr > c.LEAST_SNR
        good[good] = stand_apart(as_volume(self.response), at[good], saddle[good], self._reach)
        scale = gain / spot_gain(c.NARROW, c.WIDE)
        found = np.array([at, self._heights(at, share), snr, surround[at], noise * scale, share])
        found = found.compress(good, axis=1)
        found = self._with_smears(found) if self.timed else found
        if (plateaus := self._plateaus) is not None:
            rise, sd = 1 - plateaus.feet, picture.noise.ravel()[plateaus.middles] * scale
            whole = [plateaus.middles, rise, rise / sd, plateaus.feet, sd, np.ones(len(sd))]
            found = np.hstack([found[:, plateaus.labels.take(found[0].astype(int)) == 0], whole])
        at, height, snr, background, noise, share = found
        return Candidates(
            np.transpose(np.unravel_index(at.astype(int), shape)),
            height * abs(picture.unit),
            snr,
            picture.intensity(background),
            noise * abs(picture.unit),
            share,
            np.zeros(len(at), bool),
        )

    def _tested(self, at: Array, share: Array, sign: int) -> tuple[Array, Array, Array, Array]:
        """Return the maxima that may be significant, their round share, SNR and pixel noise.

        With a `sign` of -1, they are minima.
        """
        picture, surround = self.picture, self._surround
        (gain, skew), (matched_gain, matched_skew) = map(self._moments, (c.WIDE, c.SURROUND))
        own, noise = self.response.take(at) / (sign * gain), picture.noise.take(at)
        share = np.minimum(share + _ROUNDNESS_SDS * noise / own, 1)
        own *= share
        rise = (self.smooth.take(at) - surround.take(at)) * sign
        matched = rise * share * share**2 / matched_gain
        hopeful = np.maximum(own, matched) > 0.8 * c.LEAST_SNR * noise
        at, share, own, rise, matched = (
            each.compress(hopeful) for each in (at, share, own, rise, matched)
        )

        places = np.unravel_index(at, surround.shape)
        rim = c.SPOT_RIM * c.SURROUND * self.sigma * slopes(surround, places)
        # On a haze's summit, each filter rises by the curvature times its difference of variances.
        wide, widest = (width**2 - c.NARROW**2 for width in (c.WIDE, c.SURROUND))
        curvature = sum(curvatures(surround, places, sign)) / 2 * self.sigma**2
        summit = c.SUMMIT * widest * (curvature - c.SPOT_CURVATURE * abs(rise))
        # What stands clear of the noise is a wide cluster, and left to the level.
        summit = np.clip(summit, 0, c.PLAIN_SDS * matched_gain * picture.noise.take(at))
        own = np.maximum(own - summit * wide / widest / gain, 0)
        matched *= off_rim(rise, rim) * np.maximum(1 - summit / (abs(rise) + ROUNDING), 0)
        noise = picture.noise_at(places, c.NARROW * self.sigma)
        if picture.exists is not None:
            cover = smoothed(picture.exists.astype(np.float32), self.noise_sigmas, None)
            noise /= np.sqrt(cover.take(at))
        skews = picture.skew(noise, surround.take(at))
        # A ridge or an edge has more photon noise than its surroundings, so shape counts twice.
        snr = np.maximum(
            normal_score(own * share / noise, skews * skew),
            normal_score(matched / noise, skews * matched_skew),
        )
        return at, share, snr, noise

    def _heights(self, at: Array, share: Array) -> Array:
        """Return the maxima's round heights, less some of what only their middle pixel has."""
        heights = np.empty(len(at))
        pictures = self.response, self.picture.values, self.smooth, self.picture.noise
        response, values, smooth, noise = (each.ravel() for each in pictures)
        gains = spot_gain(c.NARROW, c.WIDE), spot_gain(0, c.NARROW)
        heights_less_specks(response, values, smooth, noise, at, share, gains, c.SPECK, heights)
        return heights

    def _with_smears(self, found: Array) -> Array:
        """Put one candidate on each streak, with the height that its light would have at rest."""
        (at, share), gain, noise = self._maxima, self._moments(c.WIDE)[0], self.picture.noise
        clear = self.response.take(at) > c.VOTING_SDS * gain * noise.take(at)
        seeds = at.compress(clear & (share < LEAST_ROUND))
        smears = Smears.of(self.response, self._surround, seeds, found[0].astype(int), self.sigma)
        at, scale = smears.middles, 1 / spot_gain(c.NARROW, c.WIDE)
        top, sd = self.response.take(smears.tops) * scale, noise.take(at) * gain * scale
        rows = at, top * smears.spread, top / sd, self._surround.take(at), sd, 1 / smears.spread
        return np.hstack([found[:, ~smears.covered], rows])

    @unlocked_property
    def _plateaus(self) -> Plateaus | None:
        return Plateaus.of(self.picture, FWHM_PER_SIGMA * self.sigma)

    def grain(self, inside: Array | None) -> Grain:
        """Return the heights of all maxima `inside`, and the texture there."""
        heights = self._heights(*_within(self._maxima, inside)) * abs(self.picture.unit)
        return Grain(heights, self.picture.windows(self.sigma, inside), self.texture(inside))

    def texture(self, inside: Array | None) -> Texture:
        """Return all maxima and minima `inside`, in SDs of the noise."""
        gain, noise = self._moments(c.WIDE)[0], self.picture.noise.ravel()
        response = self.response.ravel()
        found = (_within(each, inside) for each in (self._maxima, self._minima))
        return Texture(*(abs(response[at]) * share / noise[at] / gain for at, share in found))

    def texture_under(self, found: Candidates, inside: Array | None) -> Texture:
        """Return the texture where it glows at least half as much as under some candidates.

        A dark field around nuclei hides their grain in the `texture` of the whole. This one is
        trusted as far as the candidates, weighted by their heights, lie on that glow, and the
        field does not: leaving out the dips of an even field would only bias its texture.
        """
        weights = without_outliers(found.height)
        if not weights.any():
            return Texture(weights[:0], weights[:0])
        # A spot's own light in the surround is no glow.
        own = found.height / abs(self.picture.unit) / (1 + c.SURROUND**2)
        glows = self._surround[tuple(found.positions.T)] - own
        least = (np.average(glows, weights=weights) + self.picture.dark) / 2
        lit = self._surround > np.float32(least)
        lit = lit if inside is None else lit & inside
        glow, field = (self.picture.windows(self.sigma, each) for each in (lit, inside))
        trust = np.interp(np.average(glows > least, weights=weights), c.ON_GLOW, (0, 1))
        trust *= np.interp(glow / field, (c.ON_GLOW[1], 1), (1, 0))
        return replace(self.texture(lit), trust=float(trust))

    def bands_at(self, positions: Array) -> tuple[Array, Array]:
        """Return what a narrow band-pass filter and the next wider one see at some pixels."""
        at = tuple(positions.T)
        return self.response[at], self.smooth[at] - self.response[at] - self._surround[at]

    def shallow_minima(self, dark: float, inside: Array | None) -> Array:
        """Return the heights and SNRs that the minima on a glow would have upside down."""
        at, share = _within(self._minima, inside)
        scale = -1 / spot_gain(c.NARROW, c.WIDE)
        shallow = is_shallow(self.response.take(at) * scale, self.smooth.take(at) - dark)
        at, share, snr, _ = self._tested(at[shallow], share[shallow], sign=-1)
        return np.array([self.response.take(at) * share * scale * abs(self.picture.unit), snr])

    def outline(self, positions: Array) -> tuple[Array, Columns]:
        """Return labels for spots at these pixels, and their centres.

        A spot reaches down to half its smoothed height, which is 30% of its own.
        """
        shape = self.smooth.shape
        seeds = np.ravel_multi_index(tuple(positions.T), shape)
        labels = np.zeros(shape, np.int32)
        steps = np.array((1.0, *self.picture.aspect)[-3:])
        centres = grow(as_volume(self._raised), seeds, self._reach, steps, as_volume(labels))
        centres = centres[-len(shape) :]
        if self._plateaus is not None:
            self._plateaus.draw(seeds, labels, centres.T)
        return labels, dict(zip("zyx"[-len(shape) :], centres, strict=True))

    @unlocked_property
    def _raised(self) -> Array:
        box = square(c.SPOT_REACH * FWHM_PER_SIGMA * self.sigma + 2, self.smooth.ndim)
        raised = opening(self.smooth, box, self.picture.exists)
        np.subtract(self.smooth, raised, out=raised)
        return raised if self.picture.exists is None else raised * self.picture.exists

    @property
    def _reach(self) -> Array:
        far = c.SPOT_REACH * FWHM_PER_SIGMA * self.sigma
        return np.array([0, *(math.ceil(far / step) for step in self.picture.aspect)][-3:])

    def _widened(self, width: float) -> Array:
        """Blur further within each plane only, so that spots may be of any length along z."""
        more = self.sigma * math.sqrt(width**2 - c.NARROW**2)
        return smoothed(self.smooth, (0, more, more)[-self.smooth.ndim :], self.picture.exists)

    def _round_maxima(self, least: float) -> tuple[Array, Array]:
        sigmas = c.NARROW * self.sigma, c.WIDE * self.sigma
        return round_maxima(self.response, self.smooth, least, sigmas)

    def _moments(self, width: float) -> tuple[float, float]:
        return _moments(self.noise_sigmas, self.sigma * math.sqrt(width**2 - c.NARROW**2))


def _within(maxima: tuple[Array, Array], inside: Array | None) -> tuple[Array, Array]:
    at, share = maxima
    if inside is None:
        return maxima
    kept = inside.take(at)
    return at.compress(kept), share.compress(kept)


@lru_cache(16)
def _moments(sigmas: tuple[float, ...], more: float) -> tuple[float, float]:
    *deep, _, narrow = (gaussian_taps(sigma).astype(float) for sigma in sigmas)
    wide = np.convolve(narrow, gaussian_taps(more))
    narrow = np.pad(narrow, (len(wide) - len(narrow)) // 2)
    return filter_moments([*deep, np.outer(narrow, narrow) - np.outer(wide, wide)])
