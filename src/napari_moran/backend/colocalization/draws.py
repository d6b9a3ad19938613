"""What the random draws gave, kept so that any rule can be judged on them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_moran.backend.colocalization.density import LEVELS
from napari_moran.backend.image import Array

# The score of an object that touches the other channel; see `Draws`.
TOUCHING = 100
# The draws hold the answer for every distance up to this many pixel widths, at least.
_REACH = 32
_EXAMPLES, _CURVE_POINTS = 50, 64
# So many landings tell the rate of association at each level of density.
_LANDINGS = 500_000
_OBJECTS_AT_ONCE = 1024
# From and to so many SDs of excess density, the correction for it sets in.
_DOUBT = 1.0, 2.5


class Rule(NamedTuple):
    """Associated means at most `within` pixel widths apart, and `percent` covered."""

    within: float
    percent: int


@dataclass(frozen=True, eq=False)
class Draws:
    """What each draw gave, for every distance and overlap, so that sliders need no new draws.

    Attributes
    ----------
    distances
        Rising from 0, in pixel widths.
    slack
        A distance that is not among them is rounded up by at most this share.
    scores
        By object and draw: up to 100, the percentage that the other channel left uncovered
        where it touched; above that, 100 more than the gap's place in `distances`.
    levels, home
        The other channel's density where each object landed in each draw, and where it lies.
    """

    distances: Array
    slack: float
    scores: Array
    levels: Array
    home: Array

    def associated(self, rule: Rule) -> Array:
        """Return, by object and for the first few draws, whether it was associated."""
        return self.scores[:, :_EXAMPLES] <= self._limit(rule)

    def counts(self, rule: Rule, members: Array | None = None) -> Array:
        """Return the number of associated objects in each draw, of all or of some `members`.

        Objects that land where the other channel is sparser than at home meet it less often
        for that alone. The rates at each level of density make up for this, in mean and spread.
        """
        chosen = slice(None) if members is None else members
        limit = self._limit(rule)
        landed = self._landed if members is None else _tally(self.levels[members])
        home = np.bincount(self.home[chosen], minlength=LEVELS)
        rates = self._rates[:, min(limit, self._rates.shape[1] - 1)]
        landed = home + self._sharing * (landed - home)
        counts = (self.scores[chosen] <= limit).sum(axis=0, dtype=np.int32) + (
            home - landed
        ) @ rates
        variances = rates * (1 - rates)
        widening = np.sqrt((1 + home @ variances) / (1 + landed @ variances))
        counts = counts.mean() + widening * (counts - counts.mean())
        return np.asarray(counts.round().clip(0, home.sum()))

    @cached_property
    def curve(self) -> tuple[Array, ...]:
        """Some distances, the mean count within each, and the band that holds 95% of the draws."""
        wanted = np.linspace(0, self.distances[-1], _CURVE_POINTS + 1)
        distances = np.unique(self.distances[np.searchsorted(self.distances, wanted, "right") - 1])
        counts = np.array([self.counts(Rule(each, 0)) for each in distances])
        return distances, counts.mean(axis=1), *np.percentile(counts, [2.5, 97.5], axis=1)

    def _limit(self, rule: Rule) -> int:
        rank = np.searchsorted(self.distances, rule.within * (1 + self.slack), "right") - 1
        return TOUCHING + int(rank) - rule.percent

    @cached_property
    def _sharing(self) -> float:
        """From 0 to 1, how surely the channels share their density.

        A partner itself makes its place a little denser, so the correction costs some power. It is
        made only as far as objects clearly lie in denser places than they land in.
        """
        drawn = self.levels[:, :_EXAMPLES]
        excess = (self.home - drawn.mean(axis=1)).sum() / math.sqrt(drawn.var(axis=1).sum() + 1e-9)
        return float(np.interp(excess, _DOUBT, (0, 1)))

    @cached_property
    def _landed(self) -> Array:
        return _tally(self.levels)

    @cached_property
    def _rates(self) -> Array:
        """By level and score, the share of the objects landing there that scored at most that."""
        some = np.s_[:, : _LANDINGS // len(self.home) + 1]
        kinds = int(self.scores.max()) + 1
        codes = self.levels[some].astype(np.int32) * kinds + self.scores[some]
        counts = np.bincount(codes.ravel(), minlength=LEVELS * kinds).reshape(LEVELS, kinds)
        counts = counts.cumsum(axis=1)
        return np.asarray(counts / np.maximum(counts[:, -1:], 1))


def _tally(levels: Array) -> Array:
    """Return, by draw, how many objects landed at each level."""
    starts = LEVELS * np.arange(levels.shape[1])
    counts = np.zeros(LEVELS * len(starts))
    for at in range(0, len(levels), _OBJECTS_AT_ONCE):
        codes = levels[at : at + _OBJECTS_AT_ONCE] + starts
        counts += np.bincount(codes.ravel(), minlength=len(counts))
    return counts.reshape(-1, LEVELS)


def reach_for(within: float) -> int:
    """Return how far the draws must look; it changes seldom, so that a slider can reuse them."""
    return _REACH * 2 ** math.ceil(math.log2(max(within / _REACH, 1)))
