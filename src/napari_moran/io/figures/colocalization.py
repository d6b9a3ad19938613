"""The charts of colocalization, after Figure 5 of Dávid et al. 2024."""

from pathlib import Path

import numpy as np

from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.side import Side
from napari_moran.backend.colocalization.sources import SIDES, in_prose
from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import (
    GREY,
    Chart,
    Rule,
    Series,
    column_title,
    log_ticks,
    write_charts,
)

# The paper's cyan and yellow, dark enough for white paper.
CYAN, YELLOW = "#00b4d0", "#e0b000"
_BINS = 24


def size_against_intensity(side: Side) -> Chart:
    """Return each object's size and intensity, by group."""
    if len(side.measures) < 2:
        return Chart((), title="These objects have no intensities" if side.count else "")
    size, intensity = (side.table[name].to_numpy(float) for name in side.measures)
    marks = [
        Series(size[chosen], intensity[chosen], "dots", colour, name)
        for name, colour, chosen in _groups(side)
    ]
    across, up = map(column_title, side.measures)
    return Chart(marks, _of(side, across), up, log_x=True, x_ticks=log_ticks(size))


def distribution(side: Side, measure: str) -> Chart:
    """Return the groups' histograms of one of `side.measures`, with the effect size."""
    values = side.table[measure].to_numpy(float)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return Chart((), column_title(measure))
    is_size, low, high = measure == side.measures[0], finite.min(), finite.max()
    if is_size:
        edges = np.geomspace(low / 1.05, high * 1.05, _BINS + 1)
    else:
        edges = np.histogram_bin_edges(finite, _BINS)
    effect = side.effects.loc[measure]
    marks: list[Series | Rule] = []
    for name, colour, chosen in _groups(side):
        shares = 100 * np.histogram(values[chosen], edges)[0] / chosen.sum()
        marks += [
            Series(edges, shares, "bars", colour, name),
            Rule(float(np.median(values[chosen])), colour=colour),
        ]
    title = f"Cliff's delta {effect.delta:+.2f}" if np.isfinite(effect.delta) else ""
    if title and np.isfinite(effect.chance_delta):
        title += f" (by chance {effect.chance_delta:+.2f})"
    across, ticks = _of(side, column_title(measure)), log_ticks(finite) if is_size else None
    return Chart(marks, across, "Share of group (%)", title, log_x=is_size, x_ticks=ticks)


def share_against_distance(side: Side) -> Chart:
    """Return the share of objects within each distance of the other channel, and chance's."""
    curve = side.curve
    name = "distance_um" if "distance_um" in curve else "distance_px"
    at = curve[name].to_numpy()
    found, mean, low, high = 100 * curve[["fraction", "expected", "low", "high"]].to_numpy().T
    if not len(at):
        return Chart((), column_title(name))
    marks = [
        Series(at, low, "band", GREY, upper=high),
        Series(at, mean, "dashes", GREY),
        Series(at, found, "line", CYAN),
    ]
    return Chart(
        marks,
        column_title(name),
        _of(side, "Associated (%)"),
        "Grey: 95% of random draws",
        y_range=(0, 102),
    )


def write_figures(path: str | Path, result: Colocalization, side: Side | None = None) -> None:
    """Save the first channel's charts, or another side's, as one PDF, SVG or PNG figure."""
    side = side or result.first
    charts = [size_against_intensity(side)] if len(side.measures) > 1 else []
    charts += [share_against_distance(side), *(distribution(side, name) for name in side.measures)]
    write_charts(path, charts, min(len(charts), 2))


def _of(side: Side, title: str) -> str:
    return title if side.name in SIDES else f"{in_prose(side.name)}: {title[0].lower()}{title[1:]}"


def _groups(side: Side) -> list[tuple[str, str, Array]]:
    groups = (("lone", YELLOW, ~side.associated), ("associated", CYAN, side.associated))
    return [
        (f"{name} ({chosen.sum():,})", colour, chosen)
        for name, colour, chosen in groups
        if chosen.any()
    ]
