"""The background's own ups and downs: the grain of a tissue, or noise that was smoothed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.candidates import Candidates
from napari_moran.backend.image import Array

# The upper quartile of the matched filter's minima in white noise is 1.55 of its SDs, and a
# small picture's comes out up to so high.
_WHITE_QUARTILE = 1.64
# So an excess may be too low by this share of the minima's depth.
_SLIGHT = 0.35
# In a Gaussian texture, one maximum in 32 is at least this many times that quartile.
_GAUSSIAN_SPREAD = 1.55
# Slightly smoothed noise has this many times the excess under a wide filter as under that one.
_WIDER = 1.3


@dataclass(frozen=True, eq=False)
class Texture:
    """All maxima and minima of a filter matched to spots, in the SDs that the pixels suggest.

    `windows` is the area that they lie in, in squares of the filter's sigma, if it was noted.
    `trust` is under 1 where they were picked from a place that may hold the thickest crowd.
    `brightest` is the share of the picture that they stand for, where it glows most.
    """

    maxima: Array
    minima: Array
    trust: float = 1.0
    windows: float = 0.0
    brightest: float = 1.0

    @classmethod
    def pooled(cls, textures: Sequence["Texture"]) -> "Texture":
        """Return the texture of several frames together."""
        if len(textures) == 1:
            return textures[0]
        maxima, minima = [t.maxima for t in textures], [t.minima for t in textures]
        trust = float(np.mean([t.trust for t in textures]))
        return cls(np.concatenate(maxima), np.concatenate(minima), trust)

    @property
    def strength(self) -> float:
        """The texture's SD beyond the pixels' noise, in SDs of that noise."""
        return self.excess * self.share

    @unlocked_property
    def excess(self) -> float:
        """The minima's SD beyond the pixels' noise, be it a texture's or a crowd's."""
        if len(self.minima) < 4:
            return 0.0
        return math.sqrt(max((self.quartiles[1] / _WHITE_QUARTILE) ** 2 - 1, 0))

    @property
    def gain(self) -> float:
        """How many times noisier a wide filter is than single pixels suggest.

        It is at most twice; stronger textures are kept out by their `reach`.
        """
        return math.hypot(1, min(_WIDER * self.excess, math.sqrt(3)) * self.share)

    def reach(self, rare: float) -> float:
        """Return how high the texture's maxima may be, in SDs of the pixels' noise.

        Tissue has long tails. Smoothed noise is Gaussian, and ends at the `rare` z of its own SDs.
        """
        count, most = len(self.minima), c.TEXTURE_REACH * self.strength
        if not most:
            return 0.0
        (high, deep), deepest = self.quartiles, of_rank(self.minima, count // 32)
        tail = max(deepest / deep / _GAUSSIAN_SPREAD, 1) ** 2
        error = 2 / math.sqrt(count // 4)  # few minima cannot show that a tail is short
        return min(most, rare * max(high, deep) / _WHITE_QUARTILE * tail * (1 + error))

    @unlocked_property
    def quartiles(self) -> tuple[float, float]:
        """The upper quartiles, as means of the ranks around them, which a crop moves less."""
        ranks = slice(len(self.minima) // 7, len(self.minima) * 3 // 8 + 1)
        return _mean_of_ranks(self.maxima, ranks), _mean_of_ranks(self.minima, ranks)

    @unlocked_property
    def share(self) -> float:
        """How much of the `excess` is texture.

        Texture has minima as deep as its maxima are high. The gaps in a crowd are far shallower
        than its objects or outnumber them, or those are more alike than any texture's maxima.
        Packed objects with flat tops have deeper gaps than maxima, and fewer; a nucleus with
        dark nucleoli has deeper ones too, but more.
        """
        rank, (high, deep) = len(self.minima) // 4, self.quartiles
        if not (rank and deep):
            return 1.0
        highest = _mean_of_ranks(self.maxima, slice(rank // 16, rank * 3 // 16 + 1))
        tops, gaps = len(self.maxima) or 1, len(self.minima)
        alike = max(c.ALIKE * high / (highest or 1), 1)
        packed = max((gaps - 2 * math.sqrt(gaps)) / tops, 1)
        crowded = self._one_sided * packed * (alike if rank >= 2 * c.OUTLIERS else 1)
        lopsided = deep / (high or deep) * tops / gaps * (1 - c.BY_CHANCE / math.sqrt(tops))
        share = self.trust * float(np.interp(crowded, c.CROWDED, (1, 0)))
        return share * float(np.interp(lopsided, c.LOPSIDED, (1, 0)))

    @property
    def _one_sided(self) -> float:
        """How many times higher the maxima are than the minima are deep.

        Noise evens the two out, so it is taken off both. A noisy crowd swallows the noise's
        maxima; where those outnumber the minima, a few grey levels have overstated the noise.
        """
        high, deep = np.divide(self.quartiles, _WHITE_QUARTILE)
        beyond = math.sqrt(1 + max(high**2 - deep**2, 0) / (self.excess**2 + (_SLIGHT * deep) ** 2))
        return float(max(high / deep, beyond / max(len(self.maxima) / len(self.minima), 1)))


def shared_reach(
    pooled: Texture, textures: Sequence[Texture], found: Sequence[Candidates], rare: float
) -> float:
    """Return the `Texture.reach` of the frames' background, given what each has `found`.

    A dense crowd looks like a texture. It is none if another frame shows many clear objects on
    a far smoother background.
    """
    reach = least = pooled.reach(rare)
    if len(found) < 2:
        return reach
    for texture, each in zip(textures, found, strict=True):
        own = 2 * texture.reach(rare)
        clear = np.count_nonzero(each.height > max(own, c.PLAIN_SDS) * each.noise)
        least = min(least, float(np.interp(clear, (c.OUTLIERS, c.MANY[0]), (reach, own))))
    return least


def beside_objects(finest: Texture, extrema: Callable[[int], Array]) -> Texture:
    """Return the `finest` texture, trusted less where it may be the flanks of a noisy crowd.

    Noise hides from so fine a filter how one-sided a crowd is, but not from one of the objects'
    own size, whose maxima `extrema` gives for 1, and minima for -1.
    """
    if not finest.strength or finest.excess >= c.TISSUE_STRENGTH:
        return finest
    crowd = 1 - Texture(extrema(1), extrema(-1)).share
    swamped = min(c.TISSUE_STRENGTH - finest.excess, 1)
    return replace(finest, trust=float(finest.trust * (1 - crowd * swamped)))


def reach_under_objects(extrema: Callable[[int], Array], frames: int) -> float:
    """Return the reach of a texture at the objects' own size, as a tissue has.

    `extrema` gives the frames' maxima for 1, and their minima for -1. Packed objects in noise
    look much the same. So it counts only if it is weak, its minima mirror its maxima closely,
    and more than one thing in each frame stands far above it.
    """
    minima = extrema(-1)
    if not 0 < Texture(minima, minima).excess < c.SOMA[1]:
        return 0.0  # which spares measuring the maxima
    texture = Texture(extrema(1), minima)
    high, deep = texture.quartiles
    sure = np.interp(texture.excess, c.SOMA, (1, 0)) * np.interp(high / deep, c.EVEN, (1, 0))
    sure *= np.interp(of_rank(texture.maxima, frames) / (high or deep), c.TOWERING, (0, 1))
    return float(sure * texture.reach(math.inf))


def count_reaching(values: Array, levels: Array) -> Array:
    """Return how many values are at least as high as each of the `levels`."""
    return np.asarray(len(values) - np.searchsorted(np.sort(values), levels))


def of_rank(values: Array, higher: int) -> float:
    """Return the value that so many others exceed; 0 if there are too few."""
    return float(np.partition(values, -higher - 1)[-higher - 1]) if higher < len(values) else 0.0


def without_outliers(heights: Array) -> Array:
    """Lower the few highest, which may be dirt or lettering, to the next."""
    # Dirt is rare: of a few dozen heights, eight are the objects.
    outliers = max(min(c.OUTLIERS, len(heights) // 10), len(heights) // 100, 3)
    return np.asarray(np.minimum(heights, of_rank(heights, min(outliers - 1, len(heights) // 2))))


def _mean_of_ranks(values: Array, ranks: slice) -> float:
    """Return the mean of these ranks from the top; those that are missing count as 0."""
    return float(np.sort(values)[::-1][ranks].sum() / (ranks.stop - ranks.start))
