"""A result with all that the dock shows of it."""

from dataclasses import dataclass

import pandas as pd

from napari_moran.backend.colocalization.result import VALUES_USED, Colocalization
from napari_moran.backend.colocalization.side import Side
from napari_moran.backend.colocalization.sources import in_prose
from napari_moran.io.figures import colocalization as figures
from napari_moran.io.figures.charts import Chart
from napari_moran.io.wording import counted, rounded
from napari_moran.widgets.colocalization.pair import Pair
from napari_moran.widgets.model.placement import Placement


@dataclass(frozen=True, eq=False)
class Shown:
    """Make it in the background, with `Shown.of`. `calibrated_on` is in words."""

    result: Colocalization
    pair: Pair
    place: Placement
    calibrated_on: str
    charts: dict[str, Chart]
    tables: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, result: Colocalization, pair: Pair, place: Placement, where: str) -> "Shown":
        """Compute the tables, layers and charts."""
        side = result.first
        _ = side.groups, result.second.groups, result.describe(result.second)
        charts = {"distance": figures.share_against_distance(side)}
        for name, measure in zip(("size", "intensity"), side.measures, strict=False):
            charts[name] = figures.distribution(side, measure)
        if len(side.measures) > 1:
            charts["scatter"] = figures.size_against_intensity(side)
        tables = {
            "objects": result.table,
            "pairs": result.overlaps,
            "cells": result.by_cell,
            "regions": result.by_region,
        }
        return cls(result, pair, place, where, charts, {k: t for k, t in tables.items() if [*t]})

    @property
    def summary(self) -> str:
        """The pairs, both directions, the values used and the alignment, in paragraphs."""
        result = self.result
        lines = [f"{result.describe_overlaps()}, in {result.region_source}."]
        for side in result.sides.values():
            finding = "" if side.draws is None else f"; {result.describe(side)}"
            lines.append(f"{counted(side.count, 'object')}{finding}.")
        found = zip(result.sides.values(), self.pair.channels, strict=True)
        used = [self._values(side, read.is_raw) for side, read in found if side.result]
        subtracted = [
            f"Subtracted {percent:g}% bleed-through from {in_prose(side.name)}."
            for side, percent in zip(
                result.sides.values(), result.settings.bleed_percents, strict=True
            )
            if percent
        ]
        paragraphs = (
            *([line] for line in lines),
            used,
            [result.describe_shift(), *subtracted],
            result.notes,
        )
        return "\n\n".join("\n".join(each) for each in paragraphs if each)

    def _values(self, side: Side, found_here: bool) -> str:
        assert side.result is not None
        specs, used = side.result.settings.specs(), side.result.settings.as_dict()
        values = [
            f"{specs[name].label.lower()} {rounded(used[name])} {specs[name].unit}".strip()
            for name in VALUES_USED
            if used.get(name) is not None
        ]
        source = f"calibrated on {self.calibrated_on}" if found_here else "from its own dock"
        return f"For {in_prose(side.name)}, {source}: {', '.join(values) or 'as measured'}."
