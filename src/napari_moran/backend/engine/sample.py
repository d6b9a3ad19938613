"""What the frames of a calibration show together, and the level and least SNR that follow."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from napari_moran.backend.compiled import each_at_once
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.dirt import own_grain, without_aggregates
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.engine.level import SNRS, Grain, choose_level, least_snr, strict_snr
from napari_moran.backend.engine.mottle import Mottle, mottle_reach
from napari_moran.backend.engine.occupancy import on_specimen
from napari_moran.backend.engine.texture import (
    Texture,
    beside_objects,
    reach_under_objects,
    shared_reach,
)
from napari_moran.backend.engine.view import Finder, View, setting_names
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings


class Sample:
    """The candidates and the grain of some frames, under settings whose size is known."""

    def __init__(self, views: Sequence[View], settings: Finder) -> None:
        self._views, self._settings = views, settings
        self._segments = isinstance(settings, SegmentSettings)
        offered = each_at_once(lambda view: view.candidates(settings), views)
        self._found = [every.chosen(inside) for every, inside in offered]
        self._grains = each_at_once(lambda view: view.grain(settings), views)
        self._texture = Texture.pooled([grain.texture for grain in self._grains])
        if self._segments:
            self._texture = beside_objects(self._texture, partial(self._extrema, as_finest=True))
        snrs = SNRS / self._texture.gain
        self._by_chance = np.sum([view.by_chance(settings, snrs) for view in views], axis=0)
        images = sum(view.share_of_whole for view in views)
        self._strict = strict_snr(self._by_chance, settings.false_objects * images)

    def thresholds(self) -> tuple[float, float]:
        """Return the level and the least SNR; one that the settings give stays."""
        level = self._level() if self._settings.level is None else self._settings.level
        least = getattr(self._settings, setting_names(self._settings)[1])
        return level, self._least_snr(level) if least is None else least

    def _level(self) -> float:
        sure = [each.chosen(each.snr >= self._strict) for each in self._found]
        settings, grains = self._settings, self._off_glass(sure) if self._segments else self._grains
        pairs = list(zip(self._views, sure, strict=True))
        heights = [view.own_heights(settings, each) for view, each in pairs]
        breadths = np.concatenate([view.breadths(settings, each) for view, each in pairs])
        noises, reach = _pooled(sure, "noise"), self._texture_reach(sure)
        # Many objects hide the haze under them, so the hazier frames speak for all.
        haze = sorted(grain.haze for grain in grains)[len(grains) * 3 // 4]
        lowest = max(self._mottle(sure, snrs=False), haze)
        heights = without_aggregates(heights, breadths, np.maximum(reach * noises, lowest))
        grains = list(map(own_grain, grains, heights))
        level = choose_level(heights, noises, grains, reach, lowest, segments=self._segments)
        # Where nothing is sure the least SNR may yet fall, and must not let the texture in.
        noises = _pooled(self._found, "noise")
        return level or reach * float(np.median(noises) if noises.size else 0)

    def _off_glass(self, sure: Sequence[Candidates]) -> list[Grain]:
        """Leave out the noise of empty places, whose maxima would draw the level down to them."""
        lags = [cast(Lag, view.seen(self._settings)) for view in self._views]
        places, shapes = [lag.maxima[0] for lag in lags], [lag.picture.values.shape for lag in lags]
        kept = on_specimen(places, [each.positions for each in sure], shapes, lags[0].sigma)
        pairs = zip(self._grains, kept, strict=True)
        return [grain._replace(heights=grain.heights[own]) for grain, own in pairs]

    def _least_snr(self, level: float) -> float:
        snrs, heights = _pooled(self._found, "snr"), _pooled(self._found, "height")
        least = least_snr(snrs, heights >= level, self._by_chance, self._strict)
        if self._segments:
            return least
        return max(least, round(min(self._mottle(self._found, snrs=True), c.STRONGEST_MOTTLE), 2))

    def _texture_reach(self, sure: Sequence[Candidates]) -> float:
        settings, textures = self._settings, [grain.texture for grain in self._grains]
        if not isinstance(settings, SegmentSettings):
            pairs = zip(self._views, sure, strict=True)
            lit = [view.texture_under(settings, each) for view, each in pairs]
            rare = self._strict / self._texture.gain
            everywhere = shared_reach(self._texture, textures, sure, rare)
            return max(everywhere, shared_reach(Texture.pooled(lit), lit, sure, rare))
        # Segmentation's texture is seen through a finer filter, which cannot bound the lag's.
        finest = shared_reach(self._texture, textures, sure, math.inf)
        return max(finest, reach_under_objects(self._extrema, len(self._views)))

    def _extrema(self, sign: int, *, as_finest: bool = False) -> Array:
        """Return the texture at the objects' size, all over or where the finest was measured."""

        def own(n: int) -> Array:
            assert isinstance(self._settings, SegmentSettings)
            brightest = self._grains[n].texture.brightest if as_finest else 1
            return self._views[n].fibres(self._settings).means.texture(sign, brightest)

        return np.concatenate(each_at_once(own, range(len(self._views))))

    def _mottle(self, among: Sequence[Candidates], *, snrs: bool) -> float:
        def own(n: int) -> Mottle:
            return self._views[n].mottle(self._settings, among[n], self._strict, snrs=snrs)

        margin = c.MOTTLE_SNR if snrs else c.MOTTLE_HEIGHT
        return mottle_reach(each_at_once(own, range(len(among))), margin)


def _pooled(found: Sequence[Candidates], column: str) -> Array:
    return np.concatenate([getattr(each, column) for each in found])
