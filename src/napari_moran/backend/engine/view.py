"""One frame as the settings see it, with the stages that later calls reuse."""

import math
import zlib
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.fibres import Fibres
from napari_moran.backend.engine.finest import finest_texture, texture_up_to
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.engine.level import Grain
from napari_moran.backend.engine.means import Means
from napari_moran.backend.engine.mottle import Mottle, is_shallow
from napari_moran.backend.engine.noise import ROUNDING, false_maxima
from napari_moran.backend.engine.picture import Picture, Survey, survey_of
from napari_moran.backend.engine.scale import Blobs, blobs_of
from napari_moran.backend.engine.spots import FWHM_PER_SIGMA, LEAST_ROUND, Spots
from napari_moran.backend.engine.texture import Texture
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.window import check_order
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

Finder = SegmentSettings | DetectSettings

# A spot under this width, in pixels, cannot be told from a hot pixel.
SMALLEST_SPOT = 2.0
# A narrower Gaussian falls between the pixels.
_LEAST_SIGMA = 0.65


def setting_names(settings: Finder) -> tuple[str, str]:
    """Return what the settings call the objects' size and their least SNR."""
    segments = isinstance(settings, SegmentSettings)
    return ("order", "threshold") if segments else ("spot_size", "min_snr")


def bars(settings: Finder) -> tuple[float, float]:
    """Return the level and the least SNR of calibrated settings, as the sensitivity moves them."""
    strictness = c.LEVEL_RANGE**-settings.sensitivity
    snr = getattr(settings, setting_names(settings)[1]) or 0
    return (settings.level or 0) * strictness, snr * strictness**0.25


class View:
    """A frame and its cells. Its methods take the settings that it was made with, or calibrated."""

    def __init__(
        self,
        frame: Frame,
        settings: Finder,
        stages: Stages = NO_REUSE,
        cells: Array | None = None,
        survey: Survey | None = None,
    ) -> None:
        self.frame, self._cells = frame, cells
        self._segments = isinstance(settings, SegmentSettings)
        mend = (getattr(settings, "spot_size", None) or SMALLEST_SPOT) >= SMALLEST_SPOT
        key = self._segments, settings.dark, mend, settings.padded, survey
        self._stages = Stages() if stages is NO_REUSE else stages.within("engine", key)

        def picture() -> Picture:
            whole = survey or survey_of([frame], settings.padded, islands=self._segments)
            return Picture.of(frame, whole, dark=settings.dark, mend=mend)

        self.picture = self._stages.reuse("picture", (), picture)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole frame, if this is a part of one."""
        return (self.frame.whole or self.frame.pixels).shape

    @property
    def share_of_whole(self) -> float:
        """How much of the whole frame this is."""
        whole = self.frame.whole
        return max(self.frame.count, 1) / max(whole.existing, 1) if whole else 1.0

    @property
    def blobs(self) -> Array:
        """The blobs that vote for the size."""

        def found() -> Blobs:
            # Smoothed noise has far more blobs than its pixels suggest, which would outvote all.
            gain = max(self._texture.strength - (0 if self._segments else c.TISSUE_STRENGTH), 1)
            return blobs_of(self._subject, gain, self.picture.dark, large=self._segments)

        key = self._cells_key if self._segments else None
        return self._stages.reuse("blobs", key, found).within(self._inside)

    def seen(self, settings: Finder) -> Spots | Lag:
        """Return the frame under the finder's filter."""
        if isinstance(settings, DetectSettings):
            sigma = max((settings.spot_size or 0) / FWHM_PER_SIGMA, _LEAST_SIGMA)
            spots = partial(Spots, self.picture, sigma, self.frame.timed)
            return self._stages.reuse("seen", sigma, spots)
        fibres, share = self.fibres(settings), settings.fibres or 0
        return self._stages.reuse("seen", (fibres, share), lambda: Lag(fibres.means, fibres, share))

    def fibres(self, settings: SegmentSettings) -> Fibres:
        """Return what may be fibres under the settings' window."""
        order = settings.order or 1
        check_order(math.floor(order), self.shape)
        key = order, self._cells_key
        return self._stages.reuse("fibres", key, lambda: Fibres(Means(self._subject, order)))

    def grain(self, settings: Finder) -> Grain:
        """Return the small ups and downs within the cells."""
        seen = self.seen(settings)

        def found() -> Grain:
            if isinstance(seen, Spots):
                return seen.grain(self._inside)
            texture = texture_up_to(seen.picture, seen.sigma, self._texture)
            windows = seen.picture.windows(seen.sigma, self._inside)
            return Grain(seen.maxima[1], windows, texture, seen.means.haze_reach)

        key = seen.sigma, isinstance(seen, Lag) and seen.share, self._cells_key
        return self._stages.reuse("grain", key, found)

    def texture_under(self, settings: DetectSettings, found: Candidates) -> Texture:
        """Return the texture of the glow that some candidates lie on, within the cells."""
        seen = self.seen(settings)
        assert isinstance(seen, Spots)
        return seen.texture_under(found, self._inside)

    def mottle(self, settings: Finder, found: Candidates, strict: float, *, snrs: bool) -> Mottle:
        """Set some candidates beside the minima; noise seldom reaches the `strict` SNR.

        They are compared in height or, for detection's wider filter, in their `snrs`.
        """
        seen, picture = self.seen(settings), self.picture

        def minima() -> Array:
            if isinstance(seen, Spots):
                return seen.shallow_minima(picture.dark, self._inside)
            return seen.means.shallow_minima(picture.dark)[None]

        glows = (found.background - picture.intensity(np.zeros(1))) / picture.unit - picture.dark
        shallow = is_shallow(found.height / abs(picture.unit), glows)
        kept = self._stages.reuse("minima", (seen.sigma, self._cells_key), minima)
        if snrs:
            return Mottle(kept[1], found.snr, np.full(len(found), strict), shallow)
        return Mottle(kept[0], found.height, strict * found.noise, shallow)

    def candidates(self, settings: Finder) -> tuple[Candidates, Array]:
        """Return all of the frame's candidates, and the numbers of those in the cells."""
        every = self.seen(settings).candidates
        level, snr = bars(settings)
        every = replace(every, kept=(every.height >= level) & (every.snr >= snr))
        if self._cells is None:
            return every, np.arange(len(every))
        return every, np.flatnonzero(self._cells[tuple(every.positions.T)] > 0)

    def own_heights(self, settings: Finder, found: Candidates, *, drawings: bool = True) -> Array:
        """Return candidates' heights, with 0 on lettering and, to detection, on a fibre's bends.

        Where most are such, the objects are oblong, or the picture is one of the `drawings` that
        may be counted.
        """
        drawn = self.picture.drawn_at(tuple(found.positions.T), 2 * self.seen(settings).sigma)
        own = ~drawn | (2 * drawn.sum() >= len(drawn))
        if not self._segments:
            bent = own & (found.roundness < LEAST_ROUND)
            own &= ~bent | (2 * bent.sum() >= own.sum())
        return np.asarray(found.height * (own if drawings else own & ~drawn))

    def breadths(self, settings: Finder, found: Candidates) -> Array:
        """Return how many times more a wide filter sees of some candidates than a narrow one."""
        narrow, wide = self.seen(settings).bands_at(found.positions)
        return np.asarray(wide / np.maximum(narrow, ROUNDING))

    def by_chance(self, settings: Finder, z: Array) -> Array:
        """Return how many candidates above `z` noise alone would give in the cells."""
        sigmas = self.seen(settings).noise_sigmas
        return self._share_searched * false_maxima(z, self.frame.pixels.shape, sigmas)

    @cached_property
    def _inside(self) -> Array | None:
        return None if self._cells is None else self._cells > 0

    @cached_property
    def _cells_key(self) -> int | None:
        return None if self._inside is None else zlib.crc32(np.packbits(self._inside).data)

    @cached_property
    def _share_searched(self) -> float:
        masks = [mask for mask in (self._inside, self.picture.exists) if mask is not None]
        return np.count_nonzero(masks[0] & masks[-1]) / masks[0].size if masks else 1.0

    @property
    def _texture(self) -> Texture:
        measure = partial(finest_texture, self._subject, glow=self._segments)
        return self._stages.reuse("texture", self._cells_key, measure)

    @property
    def _subject(self) -> Picture:
        """To segmentation nothing exists outside the cells, or their glow would be an object."""
        inside = self._inside
        if inside is None or not self._segments:
            return self.picture
        return self._stages.reuse("in cells", self._cells_key, lambda: self.picture.within(inside))
