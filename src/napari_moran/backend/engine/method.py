"""The default finders, for either class of settings: calibrate once, then find anywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from napari_moran.backend.clusters.settings import MAX_SPOT_SIZE, DetectSettings
from napari_moran.backend.compiled import each_at_once
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.background import coarse_step
from napari_moran.backend.engine.bins import bin_steps
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.doubts import doubts
from napari_moran.backend.engine.fibres import fibre_share
from napari_moran.backend.engine.lag import Lag
from napari_moran.backend.engine.level import SNRS
from napari_moran.backend.engine.outlines import outline_objects
from napari_moran.backend.engine.picture import Survey, survey_of
from napari_moran.backend.engine.sample import Sample
from napari_moran.backend.engine.scale import sigmas_voted
from napari_moran.backend.engine.spots import FWHM_PER_SIGMA, Spots
from napari_moran.backend.engine.view import SMALLEST_SPOT, Finder, View, bars, setting_names
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, MAX_ORDER, SegmentSettings
from napari_moran.backend.moran.window import largest_order, window_sigma
from napari_moran.backend.processing.labelling import keep_labels, label_sizes
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

S = TypeVar("S", SegmentSettings, DetectSettings)
Keep = Callable[[Frame, Candidates], Array]

# Objects up to so many typical diameters across come out of chunks as they do in memory.
_LARGEST_DIAMETERS = 8


def calibrate(
    frames: Sequence[Frame],
    settings: S,
    stages: Stages = NO_REUSE,
    cells: Sequence[Array | None] | None = None,
) -> S:
    """Fill in the size, fibres, level and least SNR that are unset, from all the frames together.

    `cells` holds each frame's cell labels, or None. With one frame, `find` reuses the `stages`.
    """
    size_name, snr_name = setting_names(settings)
    views = _views(frames, settings, stages, cells)
    if getattr(settings, size_name) is None:
        settings = settings.replace(**{size_name: _sizes(views, settings)[0]})
    if isinstance(settings, SegmentSettings):  # a frame too small for the order fails alone
        order = math.floor(settings.order or 1)
        views = [view for view in views if order <= largest_order(view.shape)] or views
        if settings.fibres is None:
            settings = settings.replace(fibres=fibre_share([v.fibres(settings) for v in views]))
    if settings.level is None or getattr(settings, snr_name) is None:
        level, least = Sample(views, settings).thresholds()
        settings = settings.replace(level=level, **{snr_name: least})
    return settings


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
    whole = survey_of(frames, settings.padded, islands=isinstance(settings, SegmentSettings))
    pictures = [View(frame, settings, survey=whole).picture for frame in frames]
    leasts = [(picture.survey.least_noise or 0, picture.survey.least_skew) for picture in pictures]
    weights = [frame.count + 1 for frame in frames]
    noise, skew = np.average(leasts, axis=0, weights=weights)
    return replace(whole, least_noise=float(noise), least_skew=float(skew))


def prepare(frame: Frame, settings: DetectSettings, stages: Stages) -> None:
    """Keep in the `stages` what detection can work out before its cells are known."""
    view = View(frame, settings, stages)
    _ = view.seen(settings).candidates if settings.spot_size else view.blobs


def searched(frame: Frame, settings: Finder, stages: Stages = NO_REUSE) -> Array | None:
    """Return the pixels that are neither missing nor padding; None if that is all of them."""
    return View(frame, settings, stages).picture.exists


def candidates(
    frame: Frame,
    settings: Finder,
    stages: Stages = NO_REUSE,
    cells: Array | None = None,
    survey: Survey | None = None,
) -> Candidates:
    """Return all that might be an object, in the `cells` if given, with calibrated settings."""
    every, inside = View(frame, settings, stages, cells, survey).candidates(settings)
    return every.chosen(inside)


def own_heights(frame: Frame, settings: Finder, stages: Stages, found: Candidates) -> Array:
    """Return the heights of some candidates, with 0 for those on any lettering or on fibres."""
    return View(frame, settings, stages).own_heights(settings, found, drawings=False)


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
    view = View(frame, settings, stages, cells, survey)
    seen = view.seen(settings)
    every, inside = view.candidates(settings)
    offered = every.chosen(inside)
    chosen = inside[offered.kept if keep is None else np.asarray(keep(frame, offered), bool)]
    if isinstance(seen, Spots):
        count, (labels, columns) = len(chosen), seen.outline(every.positions[chosen])
        columns["score"] = every.height[chosen]
    else:
        assert isinstance(settings, SegmentSettings)
        labels, count, source = outline_objects(seen, chosen, split=settings.split)
        if settings.min_size > 1:
            large = label_sizes(labels, count) >= settings.min_size
            labels, count, source = keep_labels(labels, large), int(large.sum()), source[large]
        chance = view.by_chance(settings, every.snr[source]) / view.share_of_whole
        columns = {"score": every.snr[source], "p_value": -np.expm1(-chance)}
    weakest = every.snr[chosen].min(initial=SNRS[-1])
    level, snr = bars(settings)
    # A stack's first frame speaks for all, and a chunk for nothing.
    plain = keep is None and frame.whole is None and not any(frame.index)
    warnings = doubts(view.picture, every.height[chosen], every.snr[chosen]) if plain else ()
    return Found(
        labels,
        count,
        columns,
        chosen={"noise": view.picture.mean_noise, "padded": view.picture.survey.padded},
        warnings=tuple(warnings),
        searched=view.picture.exists,
        scale_bar=view.picture.has_scale_bar,
        clutter=int(np.count_nonzero((offered.snr >= snr) & (offered.height < level))),
        outside=int(every.kept.sum() - offered.kept.sum()),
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
    seen = View(frame, settings, stages, cells).seen(settings)
    shape, every = frame.pixels.shape, seen.candidates
    pixel = np.clip(np.rint(point).astype(int), 0, np.array(shape) - 1)
    away = np.linalg.norm((every.positions - pixel) * frame.aspect, axis=1)
    radius = FWHM_PER_SIGMA * seen.sigma
    nearest = np.argsort(away)[:1]
    near = bool((away <= radius).any())
    if isinstance(seen, Spots):
        labels = seen.outline(every.positions[nearest] if near else pixel[None])[0]
    else:
        assert isinstance(settings, SegmentSettings)
        labels = outline_objects(seen, np.flatnonzero(away < 4 * radius), split=settings.split)[0]
    own = labels[tuple(pixel)]
    if not own and near:
        own = labels[tuple(every.positions[nearest[0]])]
    if own:
        mask = labels == own
    else:  # nothing stands out there, so it gets the typical size
        grids = np.ogrid[tuple(map(slice, shape))]
        squares = (((at - p) * s) ** 2 for at, p, s in zip(grids, pixel, frame.aspect, strict=True))
        mask = np.asarray(sum(squares) <= radius**2)
    box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(mask))
    return box, mask[box]


def maps(
    frame: Frame, settings: SegmentSettings, stages: Stages = NO_REUSE, cells: Array | None = None
) -> tuple[Array, Array]:
    """Return the local I and the p of every pixel, as the refined segmentation tests them."""
    seen = View(frame, settings, stages, cells).seen(settings)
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
        step *= math.lcm(4, coarse_step(c.BACKGROUND_ORDERS * order / step))
        far, grid = 4 * c.BACKGROUND_ORDERS * order + c.NOISE_WINDOW, (*deep, step, step)
    return tuple(math.ceil(far / step) for step in aspect), grid, largest


def _views(
    frames: Sequence[Frame], settings: Finder, stages: Stages, cells: Sequence[Array | None] | None
) -> list[View]:
    stages = stages if len(frames) == 1 else NO_REUSE
    pairs = zip(frames, [None] * len(frames) if cells is None else cells, strict=True)
    return each_at_once(lambda pair: View(pair[0], settings, stages, pair[1]), list(pairs))


def _sizes(views: Sequence[View], settings: Finder) -> list[float]:
    blobs = each_at_once(lambda view: view.blobs, views)
    if isinstance(settings, DetectSettings):
        found = FWHM_PER_SIGMA * np.array(sigmas_voted(blobs, large=False))
        found = np.clip(found, SMALLEST_SPOT, MAX_SPOT_SIZE)
    else:
        found = c.ORDER_PER_SIGMA * np.array(sigmas_voted(blobs, large=True)) ** c.ORDER_POWER - 1
        found = np.clip(
            found, 1, max(min(MAX_ORDER, max(largest_order(view.shape) for view in views)), 1)
        )
    return list(dict.fromkeys(round(float(size), 2) for size in found))
