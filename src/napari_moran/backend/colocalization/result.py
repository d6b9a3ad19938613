"""The result of colocalization."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from napari_moran.backend.colocalization import wording
from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.pairs import Pairs
from napari_moran.backend.colocalization.region import Territory
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.side import Side
from napari_moran.backend.colocalization.sources import SIDES, in_prose
from napari_moran.backend.image import Array

T = TypeVar("T")
Row = dict[str, float | str]

# The values of a channel's analysis that decide what is counted.
VALUES_USED = ("order", "spot_size", "fibres", "level", "sensitivity")


@dataclass(frozen=True, eq=False, repr=False)
class Colocalization:
    """Which objects of two channels are associated, and whether that is more than chance.

    Attributes
    ----------
    first, second
        Each channel's objects against the other's.
    shift
        How the second channel lay against the first before any correction; None if too few
        objects are partners to tell.
    correction
        What was taken off the second channel.
    settings
        Every value used, which repeats the run.
    warnings, notes
        What the user should act on, and what is only worth knowing.
    """

    first: Side
    second: Side
    territory: Territory
    shift: Alignment | None
    correction: Alignment
    settings: ColocalizeSettings
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def pairs(self) -> int:
        """The number of pairs of partners, such as synapses."""
        return len(self._pairs.own)

    @property
    def fraction(self) -> float:
        """The share of the first channel's objects that are associated; NaN if undefined."""
        return self.first.fraction

    @property
    def expected(self) -> float:
        """That share by chance."""
        return self.first.expected

    @property
    def p(self) -> float:
        """The chance of a share at least as large."""
        return self.first.p

    @property
    def sides(self) -> dict[str, Side]:
        """Both channels' objects, under "first" and "second"."""
        return dict(zip(SIDES, (self.first, self.second), strict=True))

    @property
    def region(self) -> Array:
        """The mask in which objects were counted and moved."""
        return self.territory.inside

    @property
    def region_source(self) -> str:
        """Where that came from, in words."""
        return self.territory.source

    @property
    def spacing_um(self) -> Mapping[str, float]:
        """The pixel size, where it is known."""
        return self.first.channel.spacing_um

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row an object: the first channel's, then the second's."""
        table = pd.concat([self.first.table, self.second.table], ignore_index=True)
        counts = self.first.count, self.second.count
        table.insert(0, "channel", np.repeat([self.first.name, self.second.name], counts))
        return table.assign(side=np.repeat(SIDES, counts))

    @cached_property
    def overlaps(self) -> pd.DataFrame:
        """One row a pair of partners, at least one of them associated, and where they meet."""
        pairs, axes = self._pairs, self.first.channel.axes
        labels = self.second.other_labels[pairs.own], self.first.other_labels[pairs.other]
        named, by_side = self._by_channel([{"label": each} for each in labels])
        columns = {
            **named,
            **dict(zip(axes, pairs.place.T[-len(axes) :], strict=True)),
            **{name: values[pairs.own] for name, values in self.first.places.items()},
            "overlap_px": pairs.shared,
            "distance_px": pairs.gap,
        }
        if "X" in self.spacing_um:
            columns["distance_um"] = pairs.gap * self.spacing_um["X"]
        return pd.DataFrame(columns | by_side)

    @cached_property
    def by_region(self) -> pd.DataFrame:
        """One row, with its own test, for each region that was given; empty if none was."""
        return self._by_area("region")

    @cached_property
    def by_cell(self) -> pd.DataFrame:
        """One row, with its own test, for each cell; empty if objects were not counted in cells."""
        rows = self._by_area("cell")
        found = [side.result for side in self.sides.values() if side.result]
        for result in (each for each in found if each.outlines is self.territory.areas.get("cell")):
            if len(rows):
                own = result.summary.set_index("cell").filter(
                    regex="^cell_(?!name$)|^touches|^included"
                )
                return rows.join(own, on="cell")
        return rows

    def describe(self, side: Side | None = None) -> str:
        """Return the pairs and the first channel's finding, or one side's finding, as one line."""
        if self.first.draws is None:
            return wording.no_objects(self.second if self.first.count else self.first)
        share = wording.share_of(side or self.first, self.settings.draws)
        return share if side else f"{self._counted_pairs}; {share}"

    def describe_overlaps(self) -> str:
        """Return the number and density of pairs as one line."""
        unit, size = list(self._sizes(int(np.count_nonzero(self.region))).items())[-1]
        if unit == "px" or not size:
            return self._counted_pairs
        per = f"per 100 µm{'²' if unit == 'um2' else '³'}"
        return f"{self._counted_pairs}, {100 * self.pairs / size:.3g} {per}"

    def describe_shift(self) -> str:
        """Return the misalignment of the channels, or its correction, as one line."""
        second = in_prose(self.second.name)
        if self.correction.any():
            return f"Corrected for {second} being {self.correction.describe()}."
        if self.shift is None:
            return "No common shift stands out."
        if not self.shift.is_clear:
            return "No shift between the channels."
        return f"Against {in_prose(self.first.name)}, {second} is {self.shift.describe()}."

    def summary(self) -> Row:
        """Return the image's figures by name, for one row of a table."""
        row = self._row(self.pairs, int(np.count_nonzero(self.region)), None, None)
        for role, side in self.sides.items():
            row[f"{role}_channel"] = side.name
            for measure, effect in side.effects.iterrows():
                row |= {f"{role}_{measure}_{key}": value for key, value in effect.items()}
            used = side.result.settings.as_dict() if side.result else {}
            row |= {f"{role}_{n}": used[n] for n in VALUES_USED if used.get(n) is not None}
        axes = self.first.channel.axes
        shift = self.shift or Alignment(np.full(len(axes), np.nan), np.nan, np.nan)
        row |= {f"shift_{a}_px": float(px) for a, px in zip(axes, shift.pixels, strict=True)}
        row["magnification_percent"] = shift.magnification_percent
        row["rotation_deg"] = shift.rotation_deg
        return row

    def summary_rows(self) -> pd.DataFrame:
        """Return the `summary` as a row for the region "all", and then the rows `by_region`."""
        whole = pd.DataFrame([{"region": "all"} | self.summary()])
        return pd.concat([whole, self.by_region.astype(object)], ignore_index=True)

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    @cached_property
    def _pairs(self) -> Pairs:
        pairs = self.first.pairs
        return pairs.only(self.first.associated[pairs.own] | self.second.associated[pairs.other])

    @property
    def _counted_pairs(self) -> str:
        return f"{self.pairs:,} {'pair' if self.pairs == 1 else 'pairs'}"

    def _by_area(self, kind: str) -> pd.DataFrame:
        """Return a row for each cell or region. A pair lies where its first object does."""
        if (areas := self.territory.areas.get(kind)) is None:
            return pd.DataFrame()
        firsts, seconds = (side.members(kind) for side in (self.first, self.second))
        partners = np.bincount(self._pairs.own, minlength=self.first.count)
        rows, nobody = [], np.empty(0, np.intp)
        for number, pixels in self.territory.sizes[kind].items():
            own, other = firsts.get(number, nobody), seconds.get(number, nobody)
            name = {f"{kind}_name": areas.names.get(number, "")} if areas.names else {}
            figures = self._row(int(partners[own].sum()), pixels, own, other)
            rows.append({kind: number, **name, **figures})
        return pd.DataFrame(rows)

    def _row(self, pairs: int, pixels: int, first: Array | None, second: Array | None) -> Row:
        """Return the figures of some objects of each channel, or with None of all."""
        named, by_side = self._by_channel([self.first.figures(first), self.second.figures(second)])
        sizes = self._sizes(pixels)
        return {
            "pairs": pairs,
            **{
                f"pairs_per_{unit}": pairs / size if size else np.nan
                for unit, size in sizes.items()
            },
            **named,
            **{f"region_{unit}": size for unit, size in sizes.items()},
            **by_side,
        }

    def _by_channel(self, values: list[dict[str, T]]) -> tuple[dict[str, T], dict[str, T]]:
        """Return both channels' values under their names, if they have any, and by their side."""
        named: dict[str, T] = {}
        by_side: dict[str, T] = {}
        for (role, side), own in zip(self.sides.items(), values, strict=True):
            by_side |= {f"{role}_{key}": value for key, value in own.items()}
            named |= {f"{key}_{side.name}": value for key, value in own.items()}
        return (by_side, {}) if self.first.name in SIDES else (named, by_side)

    def _sizes(self, pixels: int) -> dict[str, float]:
        axes = "ZYX"[-self.region.ndim :]
        if not set(axes) <= self.spacing_um.keys():
            return {"px": pixels}
        return {
            "px": pixels,
            f"um{len(axes)}": pixels * math.prod(self.spacing_um[a] for a in axes),
        }
