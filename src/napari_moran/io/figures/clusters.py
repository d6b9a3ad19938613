"""Charts of detected clusters: their features, the published levels, and a movie's time course."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_moran.backend.clusters.published import features
from napari_moran.backend.clusters.published.levels import CANDIDATE_LEVEL, CELL_LEVEL
from napari_moran.backend.clusters.published.steps import Steps
from napari_moran.io.figures.charts import (
    GREEN,
    GREY,
    ORANGE,
    Chart,
    Heat,
    Rule,
    Series,
    write_charts,
)

_COURSES = {"count": "Clusters", "corrected_intensity": "Intensity"}
_LEVELS = {CELL_LEVEL: ("θ", GREEN), CANDIDATE_LEVEL: ("θ″", ORANGE)}


def feature_chart(table: pd.DataFrame, plot: str) -> Chart:
    """Return one of `features.PLOTS`, on ranges that hold every cluster."""
    binnings = features.fitted_binnings(table)
    counts = features.counts(features.bin_clusters(table, binnings), plot)
    across, *others = (binnings[name] for name in plot.split("-"))
    if not others:
        return Chart([Series(across.edges, counts, "bars")], across.label, "Clusters")
    (up,) = others
    shown = np.where(counts, counts, np.nan).T
    heat = Heat(shown, across.edges, up.edges, (0, counts.max() or 1), "Clusters")
    return Chart([heat], across.label, up.label)


def level_chart(steps: Steps, step: str) -> Chart:
    """Return the published method's histograms of step "1a" or "4d", with their levels."""
    histograms = steps.histograms[step]
    marks: list[Series | Rule] = [Series(h.edges, h.counts, "bars") for h in histograms[:1]]
    said = []
    if step == "1a":
        for key, level in histograms[0].levels.items():
            symbol, colour = _LEVELS[key]
            marks.append(Rule(level, colour=colour, name=symbol))
            said.append(f"{symbol} = {level:.4g}")
    else:
        for each in histograms[1:]:
            marks.append(Series(each.edges.repeat(2)[1:-1], each.counts.repeat(2), colour=GREY))
        marks += [Rule(at, colour=GREY) for each in histograms for at in each.levels.values()]
        if steps.level is not None:
            marks.append(Rule(steps.level, name="mean"))
            said.append(f"mean level = {steps.level:.4g}")
    return Chart(
        marks, "Intensity", "Pixels", f"Step {step}: {', '.join(said) or 'no level'}", log_y=True
    )


def time_course_charts(course: pd.DataFrame) -> list[Chart]:
    """Return count and intensity along a result's `time_course`."""
    along = course.columns[0]
    totals = course.groupby(along)[list(_COURSES)].sum()
    x, x_label = totals.index.to_numpy(), "Frame" if along == "t" else "Slice"
    return [
        Chart([Series(x, totals[column].to_numpy())], x_label, label)
        for column, label in _COURSES.items()
    ]


def write_feature_figure(path: str | Path, table: pd.DataFrame) -> None:
    """Save a table's four histograms and six heatmaps."""
    write_charts(path, [feature_chart(table, plot) for plot in features.PLOTS], columns=4)


def write_time_course_figure(path: str | Path, course: pd.DataFrame) -> None:
    """Save count and intensity along a result's `time_course`."""
    write_charts(path, time_course_charts(course), columns=2)
