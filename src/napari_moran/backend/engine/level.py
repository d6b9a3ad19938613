"""Where objects end and clutter begins: one level, and one least SNR, for an experiment."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.texture import Texture, count_reaching, of_rank, without_outliers
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import gaussian_taps

# The SNRs that a threshold is chosen among.
SNRS = np.arange(c.LEAST_SNR, 9, 0.01)
# A candidate may pass either of two filters, so white noise has up to this many times the theory's.
_WHITE_EXCESS = 1.4
# The levels that are weighed, as natural logarithms of their share of the typical height.
_STEP = 0.05
_LOGS = np.arange(-200, 81) * _STEP
# Heights within this factor of one another are of one kind of object.
_ALIKE = 1.5


class Grain(NamedTuple):
    """What a frame holds besides objects.

    Attributes
    ----------
    heights
        Those of all the finder's maxima, in intensity units.
    windows
        The area that they lie in, in squares of the filter's sigma.
    texture
        The background's own maxima and minima.
    haze
        The height that a haze's summits reach, unless the finder takes them off by itself.
    """

    heights: Array
    windows: float
    texture: Texture
    haze: float = 0.0


def strict_snr(by_chance: Array, false_objects: float) -> float:
    """Return the SNR that noise passes so many times; `by_chance` is how often for each of SNRS."""
    return round(float(SNRS[np.argmax(by_chance <= max(false_objects, by_chance[-1]))]), 2)


def least_snr(snrs: Array, high_enough: Array, by_chance: Array, strict: float) -> float:
    """Return the `strict` SNR, or a lower one if many objects lie just under it.

    It falls as long as only a small share of what that adds can be noise (Benjamini and
    Hochberg 1995). The very faintest candidates show how much more there is than theory says.
    Noise with far more is wider than it seems, and has ever more further out.
    """
    faintest = np.searchsorted(SNRS, c.LEAST_SNR + 0.5)
    excess = np.count_nonzero(snrs < SNRS[faintest]) / (by_chance[0] - by_chance[faintest] + 1)
    first = np.searchsorted(SNRS, strict - 1e-6)
    below = np.searchsorted(np.sort(snrs[high_enough]), SNRS)
    added = np.maximum(below[first] - below - c.OUTLIERS, 0)
    false = (by_chance - by_chance[first]) * max(excess, 1) * max(excess / _WHITE_EXCESS, 1) ** 2
    return round(float(SNRS[np.argmax(false <= c.FALSE_SHARE * added)]), 2)


def choose_level(
    by_frame: Sequence[Array],
    noises: Array,
    grains: Sequence[Grain],
    reach: float,
    mottle: float,
    *,
    segments: bool,
) -> float:
    """Return the least height of an object, given each frame's significant candidates' heights.

    Every level is weighted by what the histogram of heights looks like around it, and by how
    likely it is beforehand. The result is never under the texture's `reach`, in noise SDs,
    nor under the height that the `mottle` reaches.
    """
    heights = np.concatenate(by_frame)
    clear = np.split(heights * (heights > c.VOTING_SDS * noises), np.cumsum([*map(len, by_frame)]))
    heights, noises = heights[heights > 0], noises[heights > 0]
    if not heights.size:
        return 0.0
    maxima = np.concatenate([grain.heights for grain in grains])
    unclear = np.maximum(reach * noises, mottle)
    apart = _height_apart(maxima, heights * (heights > unclear))
    typical, top = _typical([np.minimum(own, c.CEILING * apart) for own in by_frame])
    # From here on, heights are shares of the typical one, and noise is that around such objects.
    heights = heights / typical
    noise = math.exp(np.average(np.log(noises), weights=np.minimum(heights, 1) ** 2)) / typical
    texture = noise * reach
    lowest = max(texture, mottle / typical)
    maxima = maxima / typical
    cues = c.SEGMENTATION_CUES if segments else c.DETECTION_CUES
    # Where a crowd is nearly as high as the typical object, the field is full of objects.
    full = min(of_rank(maxima, int(sum(grain.windows for grain in grains) / c.FULL_AREA)), 1)
    expected = math.log(cues.share) - cues.full * full
    weights = _by_histogram(maxima, heights, cues, lowest)
    weights -= cues.tails * np.log1p(((_LOGS - expected) / cues.leeway) ** 2)
    # A gap above the objects, or above a dim group of them, is not the one below them.
    weights -= cues.bend * np.maximum(_LOGS - math.log(apart / typical), 0)
    weights -= cues.bend * _over_groups(clear[:-1], grains, typical)
    # Where a few heights tower over the typical one, that is likely the clutter's.
    weights += cues.towering * math.log(top / typical) * _LOGS
    weights -= cues.texture * np.log1p((texture / np.exp(_LOGS)) ** 2)
    return typical * max(math.exp(_midmean(np.exp(weights - weights.max()))), lowest)


def _height_apart(maxima: Array, significant: Array) -> float:
    """Return the usual height of those that a gap parts from the noise; far above all if none.

    Clutter fades into the noise, so these are objects, however far some aggregates outshine them.
    """
    unit = float(max(maxima.max(initial=0), significant.max())) / math.exp(_LOGS[-1] / 2)
    of_all, own = (_spread(_histogram(each / unit), c.GAP) for each in (maxima, significant))
    crowd = int(np.argmax(of_all))
    apart = np.zeros(len(_LOGS))
    apart[crowd:] = np.maximum(own[crowd:] - c.DIM_GROUP * np.minimum.accumulate(of_all[crowd:]), 0)
    apart[-1] += c.OUTLIERS / 2
    return unit * math.exp(_midmean(apart))


def _by_histogram(maxima: Array, significant: Array, cues: c.Cues, texture: float) -> Array:
    """Return the logarithm of each level's weight, by the heights around it.

    On logarithmic axes their histogram falls along the clutter, and bends where objects begin.
    """
    # A larger sample has the same shape, but ever deeper feet, which would outweigh all else.
    thinning = 1 + len(significant) / c.ENOUGH
    of_all, of_significant = (_histogram(each) / thinning for each in (maxima, significant))
    density, significant_density = (
        np.log(_spread(each / _STEP, c.SMOOTHING) + cues.few) for each in (of_all, of_significant)
    )
    weights = cues.bend * (_spread(density, cues.span) - density)
    weights += cues.fall * np.minimum(np.gradient(significant_density, _STEP), 0)

    passing = _spread(np.cumsum(of_all[::-1])[::-1], 2 * _STEP)
    around = np.add.outer(np.multiply(cues.span, cues.counted_at), _LOGS)
    weights += cues.counts @ np.interp(around, _LOGS, np.log(passing + cues.crowd))
    # The foot above all heights is a bend too, and means no objects only if they may be texture.
    reach = 2 * texture if cues.texture else 0  # detection leaves that to the floor
    beyond = np.clip((_LOGS - math.log(reach + ROUNDING)) / c.SMOOTHING, 0, 1)
    # The more candidates the texture cannot explain, the less likely that none is an object.
    none = 0.03 / (1 + (beyond @ of_significant if cues.texture else 0))
    return np.asarray(weights - cues.empty * beyond * np.log1p(c.OUTLIERS / (passing + none)))


def _histogram(shares: Array) -> Array:
    places = np.rint((np.log(shares[shares > 0]) - _LOGS[0]) / _STEP).astype(int)
    return np.bincount(np.minimum(places[places >= 0], len(_LOGS) - 1), minlength=len(_LOGS))


def _spread(values: Array, sigma: float) -> Array:
    taps = gaussian_taps(sigma / _STEP)
    ends = np.ones(len(taps) // 2)
    return np.convolve(np.concatenate([values[0] * ends, values, values[-1] * ends]), taps, "valid")


def _midmean(weights: Array) -> float:
    """Return the mean of the middle 40% of the weighted `_LOGS`.

    Unlike the best of them it moves without jumps, and unlike the mean of all it seldom lands
    on the hump between two gaps.
    """
    below = np.cumsum(weights) / weights.sum()
    return float(_LOGS[0] + _STEP * np.clip((0.7 - below) / 0.4, 0, 1).sum())


def _typical(by_frame: Sequence[Array]) -> tuple[float, float]:
    """Return the height that halves the sum of squared heights, and the frames' usual top."""
    frames = [np.sort(without_outliers(own[own > 0])) for own in by_frame if (own > 0).any()]
    clipped, tops = np.sort(np.concatenate(frames)), np.array([own[-1] for own in frames])
    energy = np.cumsum((clipped / clipped[-1]) ** 2)
    typical = float(np.interp(energy[-1] / 2, energy, clipped))
    return typical, max(float(np.average(tops, weights=tops / clipped[-1])), typical)


def _over_groups(by_frame: Sequence[Array], grains: Sequence[Grain], typical: float) -> Array:
    """Return how far each of the `_LOGS` cuts into, or lies above, some frames' highest objects.

    Grain lies in the bright frames too, and a dim group's objects do not. So the frames that end
    at a height must have far more clear candidates of it than those that go on have maxima, even
    a little lower, as grain varies.
    """
    if len(by_frame) < 2:
        return np.zeros(len(_LOGS))
    edges = np.outer((_ALIKE**-2, 1 / _ALIKE, _ALIKE), typical * np.exp(_LOGS))

    def passing(frames: Sequence[Array]) -> Array:
        return np.stack([count_reaching(own, edges) for own in frames], axis=1)

    _, reaching, above = passing(by_frame)
    lower, _, higher = passing([grain.heights for grain in grains])
    windows = np.array([grain.windows for grain in grains])
    ending = (1 - above / np.maximum(reaching, 1)) ** 2 * (reaching > 0)
    dense = np.average((lower - higher) / windows[:, None], 0, above * (1 - ending) + ROUNDING)
    excess = (ending * (reaching - above)).sum(axis=0) - c.DIM_GROUP * dense * (windows @ ending)
    sure = np.clip(excess / c.OUTLIERS - 0.5, 0, 1)
    return np.asarray((sure * (_LOGS[:, None] - _LOGS + math.log(_ALIKE))).max(axis=1, initial=0))
