"""What colocalization says of one channel's objects."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from napari_moran.backend.colocalization.channel import Channel
from napari_moran.backend.colocalization.distances import ROUNDING
from napari_moran.backend.colocalization.draws import Draws, Rule
from napari_moran.backend.colocalization.pairs import Pairs
from napari_moran.backend.colocalization.region import Territory
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import relabel
from napari_moran.backend.results.areas import place_columns, zones_at
from napari_moran.backend.results.found import Columns
from napari_moran.backend.results.objects import Objects

ASSOCIATED, LONE = 1, 2

_SIZES = ("area_um2", "volume_um3", "area_px", "volume_px")


@dataclass(frozen=True, eq=False, repr=False)
class Side:
    """One channel's objects in the region, against the other channel's.

    Shares and p are NaN if either channel has no object there.
    """

    channel: Channel
    shapes: Shapes
    territory: Territory
    rule: Rule
    # This channel's pairs that meet the rule's distance, and each object's nearest partner.
    pairs: Pairs
    nearest: Pairs
    other_labels: Array
    draws: Draws | None

    @property
    def name(self) -> str:
        """The channel's name."""
        return self.channel.name

    @property
    def labels(self) -> Array | None:
        """The objects numbered from 1, after any correction of shift; None for points."""
        return self.channel.labels

    @property
    def result(self) -> Objects | None:
        """The analysis that found the objects, if there was one."""
        return self.channel.result

    @property
    def count(self) -> int:
        """The number of objects in the region."""
        return len(self.shapes)

    @cached_property
    def associated(self) -> Array:
        """Whether each object is associated."""
        partnered = np.bincount(self.pairs.own, minlength=self.count) > 0
        return np.asarray(partnered & (100 * self._shared >= self.rule.percent * self.shapes.sizes))

    @property
    def fraction(self) -> float:
        """The share of objects that are associated."""
        return self._whole["fraction"]

    @property
    def expected(self) -> float:
        """The share that is associated by chance, on average."""
        return self._whole["expected"]

    @property
    def p(self) -> float:
        """(G + 1) / (draws + 1), where G draws associated at least as many objects."""
        return self._whole["p"]

    def figures(self, members: Array | None = None) -> dict[str, float]:
        """Return the count, the share and the test of all objects, or of some `members`."""
        associated = self.associated if members is None else self.associated[members]
        count, found = len(associated), int(associated.sum())
        fraction = expected = p = np.nan
        if self.draws is not None and count:
            drawn = self.draws.counts(self.rule, members)
            fraction, expected = found / count, float(drawn.mean() / count)
            p = float(((drawn >= found).sum() + 1) / (len(drawn) + 1))
        return {
            "count": count,
            "associated": found,
            "fraction": fraction,
            "expected": expected,
            "p": p,
        }

    def members(self, kind: str) -> dict[int, Array]:
        """Return the objects of each "cell" or "region" that has any, by its number."""
        at, numbers = self.territory.areas[kind].members(self._zones[kind])
        return {n: at[rows] for n, rows in pd.Series(at).groupby(numbers).indices.items()}

    @cached_property
    def places(self) -> Columns:
        """The columns that say in which region and cell each object lies."""
        columns: Columns = {}
        for kind, areas in self.territory.areas.items():
            columns |= place_columns(kind, areas, self._zones[kind])
        return columns

    @cached_property
    def groups(self) -> Array | None:
        """A uint8 image: 1 on associated objects and 2 on lone ones; None for points."""
        if self.labels is None:
            return None
        group = np.zeros(len(self.channel.table) + 1, np.uint8)
        group[self.shapes.kept + 1] = np.where(self.associated, ASSOCIATED, LONE)
        return relabel(self.labels, group)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row an object."""
        own = self.channel.table.iloc[self.shapes.kept].reset_index(drop=True)
        begins = np.searchsorted(self.pairs.own, np.arange(self.count + 1))
        names = list(map(str, self.other_labels[self.pairs.other].tolist()))
        found = len(self.nearest.own) > 0
        columns: dict[str, object] = {
            **self.places,
            "associated": self.associated,
            "partners": np.diff(begins),
            "partner_labels": [" ".join(names[a:b]) for a, b in pairwise(begins.tolist())],
            "overlap_px": self._shared,
            "overlap_fraction": self._shared / self.shapes.sizes,
            "nearest_label": self.other_labels[self.nearest.other] if found else 0,
            "nearest_px": self.nearest.gap if found else np.nan,
        }
        if "X" in self.channel.spacing_um:
            columns["nearest_um"] = (
                self.nearest.gap if found else np.nan
            ) * self.channel.spacing_um["X"]
        place = ["label", *self.channel.axes]
        return pd.concat([own[place].assign(**columns), own.drop(columns=place)], axis=1)

    @property
    def measures(self) -> list[str]:
        """The columns of size and intensity by which the groups can be compared."""
        known = self.channel.table.columns
        return [name for name in _SIZES if name in known][:1] + [
            name for name in ("mean_intensity",) if name in known
        ]

    @cached_property
    def effects(self) -> pd.DataFrame:
        """One row a measure: the groups' medians, and Cliff's delta, found and by chance.

        Large objects meet a partner more often by chance alone, so the delta is to be read
        against `chance_delta`, not against 0.
        """
        rows = {}
        for name in self.measures:
            values = self.table[name]
            ranks = values.rank().to_numpy()
            examples: Array | list[Array] = (
                [] if self.draws is None else self.draws.associated(self.rule).T
            )
            rows[name] = {
                "associated_median": values[self.associated].median(),
                "lone_median": values[~self.associated].median(),
                "delta": _delta(ranks, self.associated),
                "chance_delta": pd.Series([_delta(ranks, each) for each in examples]).mean(),
            }
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The share within each distance, with chance's mean and the band of 95% of draws."""
        names = ["distance_px", "fraction", "expected", "low", "high"]
        curve = pd.DataFrame(columns=names, dtype=float)
        if self.draws is not None:
            distances, *chance = self.draws.curve
            near = np.searchsorted(np.sort(self.nearest.gap), distances * (1 + ROUNDING), "right")
            shares = [distances, *(each / self.count for each in (near, *chance))]
            curve = pd.DataFrame(dict(zip(names, shares, strict=True)))
        if "X" in self.channel.spacing_um:
            curve.insert(1, "distance_um", curve["distance_px"] * self.channel.spacing_um["X"])
        return curve

    @cached_property
    def _whole(self) -> dict[str, float]:
        return self.figures()

    @cached_property
    def _zones(self) -> dict[str, Array]:
        """The zone under each centre or, if that lies outside, under a part that is inside."""
        own, zones = self.channel.table.iloc[self.shapes.kept], {}
        anchors = np.unravel_index(self.shapes.anchors, self.channel.shape)
        for kind, areas in self.territory.areas.items():
            central = zones_at(own, areas.labels, "".join(self.channel.axes), inside=False)
            zones[kind] = np.where(central, central, areas.labels[anchors[-areas.labels.ndim :]])
        return zones

    @cached_property
    def _shared(self) -> Array:
        shared = np.bincount(self.pairs.own, self.pairs.shared, self.count).astype(np.int64)
        return np.minimum(shared, self.shapes.sizes)  # several points may lie in one pixel


def _delta(ranks: Array, chosen: Array) -> float:
    """Return how much more often a chosen object outranks another than the reverse."""
    some, rest = int(chosen.sum()), int((~chosen).sum())
    if not (some and rest):
        return np.nan
    return float(2 * (ranks[chosen].sum() - some * (some + 1) / 2) / (some * rest) - 1)
