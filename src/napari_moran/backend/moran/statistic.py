"""Local Moran's I of one frame, as stages that a slider can reuse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.moran.histogram import Histogram
from napari_moran.backend.moran.lag import Neighbours, slope, spatial_lag, standardised
from napari_moran.backend.moran.law import Law
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.shuffle import check_reachable, shuffled_p
from napari_moran.backend.moran.significance import classify, p_values, significant
from napari_moran.backend.moran.window import Window, check_order
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

PAPER_ORDER = 4


@dataclass(frozen=True, eq=False)
class Statistic:
    """One frame's maps. `own` gives z; the lag may be of another channel."""

    own: Frame
    whole: Histogram
    lag: Array
    classes: Array
    find_p: Callable[[], Array]

    @cached_property
    def z(self) -> Array:
        """Standardised values, NaN where no pixel exists."""
        z = standardised(self.own, self.whole)
        if self.own.valid is not None:
            z[~self.own.valid] = np.nan
        return z

    @property
    def global_i(self) -> float:
        """The slope of lag on z."""
        return slope(self.z, self.lag)


def frame_statistic(
    frame: Frame,
    settings: SegmentSettings,
    stages: Stages = NO_REUSE,
    progress: Progress = silent,
    *,
    whole: Histogram | None = None,
    own: Frame | None = None,
) -> Statistic:
    """Test every pixel of a frame.

    Parameters
    ----------
    whole
        If the frame is a chunk, the sum of all chunks' histograms. With the exact law, pixels
        at least the window's reach from a cut then come out as in the whole image.
    own
        For the bivariate statistic, the channel that gives z, while `frame` gives the lag.
    """
    order = round(settings.order or PAPER_ORDER)
    if settings.permutations:
        check_reachable(settings.alpha, settings.permutations)
    if whole is None:
        check_order(order, frame.pixels.shape)
        whole = stages.reuse("histogram", (), lambda: Histogram.of(frame))
    window = Window.of(order, settings.weights, frame.aspect).within(frame.pixels.shape)
    kept = stages.within("window", (order, settings.weights))
    neighbours = kept.reuse("neighbours", (), lambda: Neighbours.of(frame, window))
    lag = kept.reuse("lag", (), lambda: spatial_lag(frame, whole, neighbours))

    find_p: Callable[[], Array]
    if not whole.sd:
        find_p, passed = partial(np.add, lag, 1), np.zeros(lag.shape, bool)
    elif settings.permutations:
        test = {name: getattr(settings, name) for name in ("permutations", "seed", "two_sided")}
        p = kept.reuse(
            "shuffles",
            tuple(test.values()),
            lambda: shuffled_p(
                standardised(frame, whole), frame.valid, lag, neighbours, progress=progress, **test
            ),
        )
        find_p, passed = p.view, p <= np.float32(settings.alpha)
    else:
        law = kept.reuse("law", (), lambda: Law.of(whole, window, neighbours.fewest))
        question = (lag, neighbours, law, settings.alpha, settings.two_sided)
        find_p, passed = partial(p_values, *question), significant(*question)

    own, own_whole = (frame, whole) if own is None else (own, Histogram.of(own))
    return Statistic(own, own_whole, lag, classify(own.pixels, own_whole.mean, lag, passed), find_p)
