"""The three ways of finding objects, each behind the same four functions."""

import math
import operator
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.engine import method as engine
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.engine.picture import Survey
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.features import features_of, log_odds
from napari_moran.backend.image import Array
from napari_moran.backend.moran.histogram import Histogram
from napari_moran.backend.moran.published import segment_published
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.statistic import PAPER_ORDER
from napari_moran.backend.moran.window import Window
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages

T = TypeVar("T")


class Parts(Protocol):
    """A frame that is too large to hold."""

    def each(self, function: Callable[[Frame], T]) -> list[T]:
        """Return `function` of each part."""

    def samples(self) -> list[Frame]:
        """Return a few parts that stand for all."""


class Reach(NamedTuple):
    """How a frame may be cut.

    Along each axis, a chunk must reach `halo` past its core and begin on a multiple of `grid`.
    An object on a seam is then as in memory if it is at most `largest` pixels across.
    """

    halo: tuple[int, ...]
    grid: tuple[int, ...]
    largest: float = math.inf


@dataclass(frozen=True)
class Method:
    """A method's functions, which take its own class of settings.

    Attributes
    ----------
    calibrate
        (frames, settings, stages, each frame's cells) → settings with the automatic ones fixed.
    find
        (frame, settings, stages, cells=, survey=, progress=) → `Found`. It is local.
    survey
        (parts, settings) → what `find` otherwise measures on the whole frame.
    reach
        (settings, aspect) → `Reach`.
    """

    calibrate: Callable[..., Any]
    find: Callable[..., Found]
    survey: Callable[[Parts, Any], object]
    reach: Callable[[Any, tuple[float, ...]], Reach]


def method_of(settings: Finder) -> Method:
    """Return the method that the settings name."""
    if settings.method != "published":
        return _ENGINE
    return _PUBLISHED_MORAN if isinstance(settings, SegmentSettings) else _PUBLISHED_DETECTOR


def _engine_find(
    frame: Frame,
    settings: Finder,
    stages: Stages,
    *,
    cells: Array | None,
    survey: Survey | None,
    progress: Progress,
) -> Found:
    def keep(frame: Frame, found: Candidates) -> Array:
        assert settings.taught is not None
        key = settings.without("taught", "sensitivity"), zlib.crc32(found.positions.tobytes())
        features = stages.reuse("features", key, lambda: features_of(frame, found, settings))
        return log_odds(settings.taught, features, settings.sensitivity) > 0

    chooser = None if settings.taught is None else keep
    return engine.find(frame, settings, stages, cells=cells, survey=survey, keep=chooser)


def _moran_find(
    frame: Frame,
    settings: SegmentSettings,
    stages: Stages,
    *,
    cells: Array | None,
    survey: Histogram | None,
    progress: Progress,
) -> Found:
    found = segment_published(frame, settings, stages, progress, whole=survey)
    return found if cells is None else found.within(cells)


def _moran_reach(settings: SegmentSettings, aspect: tuple[float, ...]) -> Reach:
    """Classes are exact one pixel past the core, which is all that joining needs."""
    window = Window.of(round(settings.order or PAPER_ORDER), settings.weights, aspect)
    return Reach(tuple(far + 1 for far in window.reach), (1,) * len(aspect))


def _detector_find(
    frame: Frame, settings: DetectSettings, stages: Stages, *, cells: Array | None, **_: object
) -> Found:
    from napari_moran.backend.clusters.published.method import detect_published

    return detect_published(frame, settings, stages, cells)


def _never_in_chunks(*_: object) -> Reach:
    raise ValueError("The published detector needs the whole frame.")


_ENGINE = Method(
    engine.calibrate,
    _engine_find,
    lambda parts, settings: engine.survey(parts.samples(), settings),
    lambda settings, aspect: Reach(*engine.reach(settings, aspect)),
)
_PUBLISHED_MORAN = Method(
    lambda frames, settings, *_: settings.replace(order=round(settings.order or PAPER_ORDER)),
    _moran_find,
    lambda parts, _: reduce(operator.add, parts.each(Histogram.of)),
    _moran_reach,
)
_PUBLISHED_DETECTOR = Method(
    lambda frames, settings, *_: settings, _detector_find, _never_in_chunks, _never_in_chunks
)
