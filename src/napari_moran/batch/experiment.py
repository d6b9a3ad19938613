"""A finished run as an experiment: what can be compared between groups, and how it comes out."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.groups.compare import compare_groups
from napari_moran.backend.groups.result import GroupComparison
from napari_moran.backend.groups.threshold import ThresholdDependence
from napari_moran.batch.analyses.table import SIDES
from napari_moran.batch.results import Results
from napari_moran.batch.unusual import Oddity, oddities
from napari_moran.io.figures.charts import column_title
from napari_moran.io.figures.groups import superplot, threshold_plot
from napari_moran.io.results.records import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What a row is, by table; `figures` are those that an analysis gives of each image.
_ROWS = {"figures": "image", "summary": "image", "cells": "cell", "objects": "object"}
_NO_MEASURES = {"series", "label", "cell", "region", "track", "t", "z", "y", "x", "partner"}
_NO_MEASURES |= {"group", "replicate", "channel", "second_channel", "scene", "image", "excluded"}


class Measure(NamedTuple):
    """A column of one of a run's tables, in one channel."""

    table: str
    column: str
    channel: str = ""

    @property
    def rows(self) -> str:
        """What has a value: an image, a cell, an object or a track."""
        return _ROWS.get(self.table, self.table.removesuffix("s"))

    @property
    def title(self) -> str:
        """Its name on an axis."""
        name = self.column if self.table == "figures" else column_title(self.column)
        name += f" by {self.rows}" * (self.rows != "image")
        return f"{self.channel}: {name}" if self.channel else name


class Experiment:
    """Results under a review's decisions; excluded images count nowhere."""

    def __init__(self, results: Results) -> None:
        self.results, self.review = results, results.review
        self.included = [each for each in results.done if each.name not in self.review.excluded]
        self.groups = list(dict.fromkeys(each.group for each in self.included if each.group))
        self._rows = cache(self._read_rows)

    def channel(self, record: Record) -> str:
        """Return what an image's own figures are of; those of a pair are of neither channel."""
        return "" if self._one_pair else record.channel

    @cached_property
    def _one_pair(self) -> bool:
        channels = {each.channel for each in self.results.done}
        return self.results.recipe.takes_pair and len(channels) == 1

    @cached_property
    def oddities(self) -> dict[str, Oddity]:
        """Each image's oddity, the most unusual first; excluding one does not reorder them."""
        return oddities(self.results.records)

    @cached_property
    def main(self) -> list[Measure]:
        """Each channel's main result."""
        title = main_title(self.included)
        channels = dict.fromkeys(self.channel(each) for each in self.included if each.figures)
        return [Measure("figures", title, channel) for channel in channels]

    @property
    def tables(self) -> list[str]:
        """The tables whose columns can be compared."""
        having = {name for each in self.included for name in each.tables}
        return ["figures", *(name for name in (*_ROWS, "tracks") if name in having)]

    def measures(self, table: str) -> list[Measure]:
        """Return a table's columns of numbers in each channel, the main result first."""
        # Where the channels have names, a column for the first stands again under its name.
        named = table == "summary" and self.results.recipe.takes_pair
        measures = [
            Measure(table, column, str(channel))
            for channel, rows in self._rows(table).groupby("channel", sort=False)
            for column in rows.select_dtypes(["number", "bool"]).dropna(axis=1, how="all")
            if column not in _NO_MEASURES and not (named and _stands_again(column, rows))
        ]
        mains = (self.results.main, *(each.column for each in self.main))
        return sorted(measures, key=lambda each: each.column not in mains)

    def values(self, measure: Measure) -> pd.DataFrame:
        """Return a row for each value, with its image, group and replicate."""
        rows = self._rows(measure.table)
        rows = rows[rows["channel"] == measure.channel]
        return rows.reindex(columns=["image", "group", "replicate", measure.column])

    def compare(self, measure: Measure) -> GroupComparison:
        """Compare the groups."""
        return self._compare(self.values(measure), measure.column)

    def dependence(self, measure: Measure) -> ThresholdDependence | None:
        """Repeat the comparison of a main result over the sensitivities, if the run kept them."""
        records = [each for each in self.included if self.channel(each) == measure.channel]
        if measure not in self.main or not all(each.sweep for each in records):
            return None
        main = self.compare(measure)
        sweep = pd.DataFrame([each.sweep for each in records], [each.name for each in records])
        values = self.values(measure).join(sweep, on="image")
        comparisons = {}
        for step in sweep:
            with suppress(InputError):  # a share has no value where nothing is found
                comparisons[float(step)] = self._compare(values, step, main)
        if self.sensitivity is not None:
            comparisons[self.sensitivity] = main
        return ThresholdDependence.of(comparisons) if len(comparisons) > 1 else None

    def findings(self) -> list[str]:
        """Return how each main result compares between the groups, in sentences."""
        lines = []
        for measure in self.main if len(self.groups) > 1 else ():
            try:
                comparison, dependence = self.compare(measure), self.dependence(measure)
            except InputError as error:
                lines.append(f"{measure.title}: {error}")
                continue
            lines += [f"{measure.title}, {line}" for line in comparison.findings()]
            lines += [*(dependence.findings() if dependence else ()), *comparison.notes]
        return list(dict.fromkeys(lines))

    @property
    def sensitivity(self) -> float | None:
        """The one that was used, unless the channels had different ones."""
        used = {each.as_dict().get("sensitivity") for each in self.results.recipe.finders}
        return used.pop() if len(used) == 1 else None

    def _compare(
        self, values: pd.DataFrame, column: str, like: GroupComparison | None = None
    ) -> GroupComparison:
        named = (values["replicate"] != "").any()
        unit = self.results.design.unit if named else ""
        # A control that was renamed or wholly excluded is no reason to show nothing.
        control = self.review.control if self.review.control in self.groups else None
        return compare_groups(
            values.rename(columns={"replicate": unit or "replicate"}),
            column,
            replicate=unit or None,
            control=like.control if like else control,
            paired=like.paired if like else self.review.paired if named else None,
        )

    def _read_rows(self, table: str) -> pd.DataFrame:
        names = pd.DataFrame(
            [(each.name, each.group, each.replicate, self.channel(each)) for each in self.included],
            columns=["image", "group", "replicate", "channel"],
        )
        if table == "figures":
            return names.join(pd.DataFrame([each.figures for each in self.included]))
        rows = self.results.table(table)
        if rows.empty:
            return names[:0]
        if "region" in rows and (whole := rows["region"] == "all").any() and table == "summary":
            rows = rows[whole | ~rows["image"].isin(rows["image"][whole])]
        if "included" in rows:  # not the cells that the border cuts
            rows = rows[rows["included"].astype(bool)]
        # Where two channels were analysed together, each object is of one of them.
        own = ["channel"] if "side" in rows else []
        rows = rows.drop(columns=list({"group", "replicate", "channel"} - {*own}), errors="ignore")
        rows = rows.merge(names.drop(columns=own), on="image")
        return rows.assign(channel=rows["channel"].fillna("").astype(str))


def main_title(records: Iterable[Record]) -> str:
    """Return the title of the main result; an image lacks the figures that are undefined on it."""
    fullest = max((list(each.figures) for each in records), key=len, default=[])
    return fullest[0] if fullest else "result"


def _stands_again(column: str, rows: pd.DataFrame) -> bool:
    side, _, figure = column.partition("_")
    return side in SIDES and any(name.startswith(f"{figure}_") for name in rows)


class Outcome(NamedTuple):
    """One measure compared, and for a main result its dependence on the threshold."""

    measure: Measure
    comparison: GroupComparison
    dependence: ThresholdDependence | None
    sensitivity: float | None

    @classmethod
    def of(cls, experiment: Experiment, measure: Measure) -> "Outcome":
        """Work it out, or raise InputError if the groups cannot be compared."""
        comparison, dependence = experiment.compare(measure), experiment.dependence(measure)
        return cls(measure, comparison, dependence, experiment.sensitivity)

    def superplot(self) -> "Figure":
        """Draw the comparison."""
        return superplot(self.comparison, self.measure.title, self.measure.rows)

    def threshold_plot(self) -> "Figure":
        """Draw the ratio against the sensitivity."""
        if self.dependence is None:
            raise InputError(
                "Only the main result is followed over the sensitivity, in a run of several "
                "groups by a default method; choose that result, or run again."
            )
        return threshold_plot(self.dependence, self.sensitivity)
