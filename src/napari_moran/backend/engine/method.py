"""The default finders, for either class of settings: calibrate once, then find anywhere."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from napari_moran.backend.clusters.settings import MAX_SPOT_SIZE, DetectSettings
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.background import coarse_step
from napari_moran.backend.engine.bins import bin_steps
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.engine.level import SNRS, choose_level, least_snr
from napari_moran.backend.engine.outlines import outline_objects
from napari_moran.backend.engine.picture import Picture, Survey, false_maxima, survey_of
from napari_moran.backend.engine.scale import blobs_of, sigmas_voted
from napari_moran.backend.engine.spots import FWHM_PER_SIGMA, Spots
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, MAX_ORDER, SegmentSettings
from napari_moran.backend.moran.window import check_order, largest_order, window_sigma
from napari_moran.backend.processing.labelling import keep_labels, label_sizes
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

Finder = SegmentSettings | DetectSettings
S = TypeVar("S", bound=Finder)
Keep = Callable[[Frame, Candidates], Array]

# A spot under this width, in pixels, cannot be told from a hot pixel.
_SMALLEST_SPOT = 2.0
# To detection, islands of this many pixels on a cleared surround are cells, not clusters.
_LEAST_SPECIMEN = 500
# Objects up to so many typical diameters across come out of chunks as they do in memory.
_LARGEST_DIAMETERS = 8


def calibrate(
    frames: Sequence[Frame],
    settings: S,
    stages: Stages = NO_REUSE,
    cells: Sequence[Array | None] | None = None,
) -> S:
    """Fill in the size, level and least SNR that are unset, from all the frames together.

    `cells` holds each frame's cell labels, or None. With one frame, `find` reuses the `stages`.
    """
    size_name, snr_name = _names(settings)
    views = _views(frames, settings, stages, cells)
    if getattr(settings, size_name) is None:
        settings = settings.replace(**{size_name: _sizes(views, settings)[0]})
    if settings.level is not None and getattr(settings, snr_name) is not None:
        return settings

    heights, noises, snrs, grains, by_chance = [], [], [], [], np.zeros(len(SNRS))
    for view in views:
        seen = view.seen(settings)
        found = view.within_cells(seen.candidates)
        heights.append(seen.candidates.height[found])
        noises.append(seen.candidates.noise[found])
        snrs.append(seen.candidates.snr[found])
        if settings.level is None:
            grains.append(view.grain(settings))
        by_chance += view.by_chance(settings, SNRS)
    height, snr = np.concatenate(heights), np.concatenate(snrs)
    allowed = settings.false_objects * sum(view.share_of_whole for view in views)
    level = settings.level
    if level is None:
        clear = snr >= least_snr(snr[:0], by_chance, allowed)
        times = c.SEGMENT_CLUTTER if isinstance(settings, SegmentSettings) else c.DETECT_CLUTTER
        level = choose_level(height[clear], np.concatenate(noises)[clear], grains, times)
    least = getattr(settings, snr_name)
    if least is None:
        least = least_snr(snr[height >= level], by_chance, allowed)
    return settings.replace(level=level, **{snr_name: least})


def sizes(
    frames: Sequence[Frame],
    settings: Finder,
    stages: Stages = NO_REUSE,
    cells: Sequence[Array | None] | None = None,
) -> list[float]:
    """Return the distinct sizes of the objects, as orders or spot sizes, the default first."""
    return _sizes(_views(frames, settings, stages, cells), settings)


def survey(frames: Sequence[Frame], settings: Finder) -> Survey:
    """Measure on parts of one large frame what all its chunks must share."""
    whole = survey_of(frames, settings.padded, _specimen(settings))
    pictures = [_View(frame, settings, Stages(), None, whole).picture for frame in frames]
    noises = [picture.survey.least_noise or 0 for picture in pictures]
    weights = [frame.count + 1 for frame in frames]
    return replace(whole, least_noise=float(np.average(noises, weights=weights)))


def searched(frame: Frame, settings: Finder, stages: Stages = NO_REUSE) -> Array | None:
    """Return the pixels that are neither missing nor padding; None if that is all of them."""
    return _View(frame, settings, stages).picture.exists


def candidates(
    frame: Frame,
    settings: Finder,
    stages: Stages = NO_REUSE,
    cells: Array | None = None,
    survey: Survey | None = None,
) -> Candidates:
    """Return all that might be an object, in the `cells` if given, with calibrated settings."""
    return _View(frame, settings, stages, cells, survey).candidates(settings)[0]


def find(
    frame: Frame,
    settings: Finder,
    stages: Stages = NO_REUSE,
    *,
    cells: Array | None = None,
    survey: Survey | None = None,
    keep: Keep | None = None,
) -> Found:
    """Find and outline one frame's objects with calibrated settings.

    With `cells`, only what lies in them counts. `keep` chooses among the candidates in place
    of the settings.
    """
    view = _View(frame, settings, stages, cells, survey)
    seen = view.seen(settings)
    offered, numbers = view.candidates(settings)
    chosen = numbers[offered.kept if keep is None else np.asarray(keep(frame, offered), bool)]
    level, snr = _bars(settings)
    every = seen.candidates
    columns = {}
    if isinstance(seen, Spots):
        labels, count, columns, source = seen.outline(every.positions[chosen])
        source = chosen[source]
        columns["score"] = every.height[source]
    else:
        assert isinstance(settings, SegmentSettings)
        labels, count, source = outline_objects(seen, chosen, split=settings.split)
        if settings.min_size > 1:
            large = label_sizes(labels, count) >= settings.min_size
            labels, count, source = keep_labels(labels, large), int(large.sum()), source[large]
        columns["score"] = every.snr[source]
        chance = view.by_chance(settings, every.snr[source]) / view.share_of_whole
        columns["p_value"] = -np.expm1(-chance)
    weakest = every.snr[chosen].min(initial=SNRS[-1])
    noise = view.picture.noise[..., ::8, ::8]
    exists = view.picture.exists
    noise = noise if exists is None else noise[exists[..., ::8, ::8]]
    return Found(
        labels,
        count,
        columns,
        chosen={
            "noise": float(noise.mean()) * abs(view.picture.unit) if noise.size else math.nan,
            "padded": view.picture.survey.padded,
        },
        searched=exists,
        clutter=int(np.count_nonzero((offered.snr >= snr) & (offered.height < level))),
        outside=int(
            np.count_nonzero((every.snr >= snr) & (every.height >= level)) - offered.kept.sum()
        ),
        by_chance=float(view.by_chance(settings, np.array(weakest))),
    )


def outline_at(
    frame: Frame,
    settings: Finder,
    stages: Stages,
    point: Sequence[float],
    cells: Array | None = None,
) -> tuple[tuple[slice, ...], Array]:
    """Return the box and mask of the object that would be drawn at a click; never empty."""
    seen = _View(frame, settings, stages, cells).seen(settings)
    shape, every = frame.pixels.shape, seen.candidates
    pixel = np.clip(np.rint(point).astype(int), 0, np.array(shape) - 1)
    away = np.linalg.norm((every.positions - pixel) * frame.aspect, axis=1)
    radius = FWHM_PER_SIGMA * seen.sigma
    nearest = np.argsort(away)[:1]
    near = bool((away <= radius).any())
    if isinstance(seen, Spots):
        labels = seen.outline(every.positions[nearest] if near else pixel[None])[
            0
        ]
    else:
        assert isinstance(settings, SegmentSettings)
        labels = outline_objects(seen, np.flatnonzero(away < 4 * radius), split=settings.split)[0]
    own = labels[tuple(pixel)]
    if not own and near:
        own = labels[tuple(every.positions[nearest[0]])]
    if own:
        mask = labels == own
    else:  # nothing stands out there, so it gets the typical size
        offsets = zip(np.indices(shape, sparse=True), pixel, frame.aspect, strict=True)
        mask = np.asarray(sum(((at - p) * step) ** 2 for at, p, step in offsets) <= radius**2)
    box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(mask))
    return box, mask[box]


def maps(
    frame: Frame, settings: SegmentSettings, stages: Stages = NO_REUSE, cells: Array | None = None
) -> tuple[Array, Array]:
    """Return the local I and the p of every pixel, as the refined segmentation tests them."""
    seen = _View(frame, settings, stages, cells).seen(settings)
    assert isinstance(seen, Lag)
    return seen.maps()


def reach(
    settings: Finder, aspect: tuple[float, ...]
) -> tuple[tuple[int, ...], tuple[int, ...], float]:
    """Return a chunk's halo and what its corner must be a multiple of, along each axis.

    Last is the width, in pixels, up to which an object on a seam is as in memory.
    """
    if isinstance(settings, DetectSettings):
        size = settings.spot_size or 1
        largest, grid = _LARGEST_DIAMETERS * size, (1,) * len(aspect)
        far = 2 * largest + c.NOISE_WINDOW
    else:
        order = settings.order or 1
        sigma = window_sigma(order)
        largest = _LARGEST_DIAMETERS * DIAMETER_PER_ORDER * order
        *deep, _, step = bin_steps(sigma, aspect)
        step *= math.lcm(4, coarse_step(c.BACKGROUND_SIGMAS * sigma / step))
        far, grid = 4 * c.BACKGROUND_SIGMAS * sigma + c.NOISE_WINDOW, (*deep, step, step)
    return tuple(math.ceil(far / step) for step in aspect), grid, largest


class _View:
    """One frame and its cells, with the stages that settings share."""

    def __init__(
        self,
        frame: Frame,
        settings: Finder,
        stages: Stages,
        cells: Array | None = None,
        survey: Survey | None = None,
    ) -> None:
        self.frame, self.inside = frame, None if cells is None else cells > 0
        self._cells = cells
        self._key = None if cells is None else zlib.crc32(np.ascontiguousarray(cells).data)
        self._segments = isinstance(settings, SegmentSettings)
        dark = settings.polarity == "dark"
        mend = (getattr(settings, "spot_size", None) or _SMALLEST_SPOT) >= _SMALLEST_SPOT
        key = self._segments, dark, mend, settings.padded, survey
        self._stages = Stages() if stages is NO_REUSE else stages.within("engine", key)

        def picture() -> Picture:
            whole = survey or survey_of([frame], settings.padded, _specimen(settings))
            return Picture.of(frame, whole, dark=dark, mend=mend)

        self.picture = self._stages.reuse("picture", (), picture)

    @property
    def share_of_whole(self) -> float:
        whole = self.frame.whole
        return max(self.frame.count, 1) / max(whole.existing, 1) if whole else 1.0

    def _subject(self) -> Picture:
        cells = self._cells
        if cells is None or not self._segments:
            return self.picture
        return self._stages.reuse("in cells", self._key, lambda: self.picture.in_cells(cells))

    def blobs(self) -> Array:
        return self._stages.reuse(
            "blobs", self._key, lambda: blobs_of(self._subject(), self.inside, root=self._segments)
        )

    def seen(self, settings: Finder) -> Spots | Lag:
        if isinstance(settings, DetectSettings):
            sigma = max((settings.spot_size or 0) / FWHM_PER_SIGMA, 0.65)
            return self._stages.reuse("seen", sigma, lambda: Spots(self.picture, sigma))
        order = settings.order or 1
        check_order(math.floor(order), (self.frame.whole or self.frame.pixels).shape)
        key = order, self._key
        return self._stages.reuse("seen", key, lambda: Lag(self._subject(), window_sigma(order)))

    def grain(self, settings: Finder):
        seen = self.seen(settings)
        return self._stages.reuse("grain", (seen.sigma, self._key), lambda: seen.grain(self.inside))

    def within_cells(self, found: Candidates) -> Array:
        if self.inside is None:
            return np.arange(len(found))
        return np.flatnonzero(self.inside[tuple(found.positions.T)])

    def candidates(self, settings: Finder) -> tuple[Candidates, Array]:
        every = self.seen(settings).candidates
        numbers = self.within_cells(every)
        level, snr = _bars(settings)
        every = replace(every, kept=(every.height >= level) & (every.snr >= snr))
        return Candidates(*(column[numbers] for column in vars(every).values())), numbers

    def by_chance(self, settings: Finder, z: Array) -> Array:
        masks = [mask for mask in (self.inside, self.picture.exists) if mask is not None]
        share = np.count_nonzero(masks[0] & masks[-1]) / masks[0].size if masks else 1.0
        return share * false_maxima(z, self.frame.pixels.shape, self.seen(settings).noise_sigmas)


def _views(
    frames: Sequence[Frame], settings: Finder, stages: Stages, cells: Sequence[Array | None] | None
) -> list[_View]:
    stages = stages if len(frames) == 1 else NO_REUSE
    pairs = zip(frames, [None] * len(frames) if cells is None else cells, strict=True)
    return [_View(frame, settings, stages, own) for frame, own in pairs]


def _sizes(views: Sequence[_View], settings: Finder) -> list[float]:
    blobs = [view.blobs() for view in views]
    if isinstance(settings, DetectSettings):
        found = FWHM_PER_SIGMA * np.array(sigmas_voted(blobs, c.DETECT_SIZE_POWER, c.Z3))
        found = np.clip(found, _SMALLEST_SPOT, MAX_SPOT_SIZE)
    else:
        found = c.ORDER_PER_SIGMA * np.array(sigmas_voted(blobs, c.SEGMENT_SIZE_POWER, 0))
        shapes = [(view.frame.whole or view.frame.pixels).shape for view in views]
        found = np.clip(found, 1, max(min(MAX_ORDER, *map(largest_order, shapes)), 1))
    return list(dict.fromkeys(round(float(size), 2) for size in found))


def _names(settings: Finder) -> tuple[str, str]:
    segments = isinstance(settings, SegmentSettings)
    return ("order", "threshold") if segments else ("spot_size", "min_snr")


def _specimen(settings: Finder) -> float:
    return math.inf if isinstance(settings, SegmentSettings) else _LEAST_SPECIMEN


def _bars(settings: Finder) -> tuple[float, float]:
    """Return the level and the least SNR, as the sensitivity moves them."""
    snr = getattr(settings, _names(settings)[1]) or 0
    level, shift = settings.level or 0, -settings.sensitivity
    return level * c.LEVEL_RANGE**shift, snr * c.SNR_RANGE**shift
