"""The figures of a comparison of groups: the SuperPlot, and the ratio against the threshold."""

import math
import textwrap
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_moran.backend.groups.result import GroupComparison, interval_text, number_text, p_text
from napari_moran.backend.groups.threshold import ThresholdDependence
from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, YELLOW
from napari_moran.io.figures.write import new_figure, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, YELLOW)
_MARKERS = "osD^v"
# More small dots than this in a group are thinned evenly; they would only hide each other.
_MOST_DOTS = 1500
# With more groups, there is no room for the ratio above each.
_MOST_LABELLED = 10
# On a linear axis, values this many times the largest mean would flatten the means.
_LOG_FROM = 15


def superplot(comparison: GroupComparison, title: str, rows: str = "image") -> "Figure":
    """Draw a SuperPlot (Lord et al. 2020, doi:10.1083/jcb.202001064).

    Small dots are the `rows` (images, cells or objects), large ones their replicates' means,
    and the bars the mean and SD of those.
    """
    table, values, means = comparison.table, comparison.values, comparison.replicates
    nested = len(values) > len(means)
    crowded = len(table) > _MOST_LABELLED
    figure = new_figure(min(max(3.4, 1 + (0.35 if crowded else 1.2) * len(table)), 40), 3.6)
    axes = figure.add_subplot()
    names = list(means["replicate"].unique())
    centres = []
    for x, row in enumerate(table.to_dict("records")):
        own = means[means["group"] == row["group"]].assign(x=0.0)
        # Paired replicates keep their colour and place from group to group.
        order = names if comparison.paired else list(own["replicate"])
        style = pd.Series(range(len(order)), index=order)
        if not nested and not comparison.paired:
            style[:] = 0
        dots = values[values["group"] == row["group"]]
        if nested:
            dots = dots[:: math.ceil(len(dots) / _MOST_DOTS)]
            colours = np.take(_COLOURS, style[dots["replicate"]], mode="wrap")
            across = x + 0.36 * _spread(dots["value"].to_numpy())
            size = 12 if len(dots) < 200 else 4
            axes.scatter(across, dots["value"], size, colours, alpha=0.45, linewidths=0)
        places = pd.Series(np.linspace(-1, 1, len(order) + 2)[1:-1], index=order)
        own["x"] = x + 0.3 * places[own["replicate"]].to_numpy()
        for number, alike in own.groupby(style[own["replicate"]].to_numpy() % 30):
            size, colour = 45 if len(own) < 20 else 18, _COLOURS[number % 6]
            large = axes.scatter(
                alike["x"], alike["mean"], size, colour, marker=_MARKERS[number % 5]
            )
            large.set(edgecolor="k", linewidth=0.7, zorder=4)
        axes.hlines(row["mean"], x - 0.3, x + 0.3, "k", linewidth=1.5, zorder=3)
        axes.errorbar(x, row["mean"], row["sd"], color="k", linewidth=0.9, capsize=5, zorder=3)
        centres.append(own)
    if comparison.paired:
        for _, own in pd.concat(centres).groupby("replicate"):
            axes.plot(own["x"], own["mean"], color=GREY, linewidth=0.6, zorder=2)

    lowest = min(values["value"].min(), (table["mean"] - table["sd"]).min())
    if lowest > 0 and values["value"].max() > _LOG_FROM * means["mean"].max():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    elif lowest >= 0:
        axes.set_ylim(0, 1.04 * axes.get_ylim()[1])
    labels = [
        f"{_wrapped(str(group), 14)}\nn = {(means['group'] == group).sum()}"
        for group in table["group"]
    ]
    axes.set_xticks(range(len(table)), labels, rotation=90 * crowded)
    axes.set(xlim=(-0.6, len(table) - 0.4), ylabel=_wrapped(title, 38))
    if not crowded:
        _state_effects(axes, comparison)
    key = f"Large dots: the mean of each {comparison.unit}; small dots: {rows}s."
    key = key if nested else f"A dot is one {comparison.unit}."
    key += " Bars: mean ± SD."
    if table["ratio"][1:].notna().any() and not crowded:
        kinds = table["geometric"][1:]
        kind = "geometric" if kinds.all() else "geometric or plain" if kinds.any() else "the"
        key += f" Ratios of {kind} means{' (95% CI)' * bool(table['ratio_low'].notna().any())}."
    figure.supxlabel(_wrapped(key, int(figure.get_figwidth() * 17)), fontsize=7, color="#555555")
    _tidy(axes)
    return figure


def row_at(figure: "Figure", comparison: GroupComparison, x: float, y: float) -> int:
    """Return the index of the value nearest to a place on a drawn SuperPlot, in shares of it."""
    to_data = figure.transFigure + figure.axes[0].transData.inverted()
    across, value = to_data.transform((x, y))
    groups, values = comparison.table["group"], comparison.values
    group = groups.iloc[int(np.clip(round(across), 0, len(groups) - 1))]
    return int((values["value"][values["group"] == group] - value).abs().idxmin())


def threshold_plot(dependence: ThresholdDependence, used: float | None = None) -> "Figure":
    """Draw each group's ratio with its interval against the sensitivity; `used` is marked."""
    figure = new_figure(3.8, 3.6)
    axes = figure.add_subplot()
    table = dependence.table
    ratios = table["ratio"][table["ratio"] > 0]
    ends = table[["ratio_low", "ratio_high"]].to_numpy()
    # An interval may reach zero or have no end; it then runs off the plot.
    low = max(np.nanmin([0.8, *ratios, *ends[:, 0]]), min([1, *ratios]) / 4) / 1.1
    high = min(np.nanmax([1.25, *ratios, *ends[:, 1]]), max([1, *ratios]) * 4) * 1.1
    lines = []
    for (group, own), colour in zip(table.groupby("group", sort=False), cycle(_COLOURS)):
        ratio, *band = (own[f"ratio{end}"].clip(low / 2, high * 2) for end in ("", "_low", "_high"))
        axes.fill_between(own["sensitivity"], *band, color=colour, alpha=0.25, linewidth=0)
        (line,) = axes.plot(own["sensitivity"], ratio, "o-", color=colour, markersize=4)
        lines.append((line, _wrapped(str(group), 24)))
    axes.axhline(1, color="k", linewidth=0.8)
    if used is not None:
        lines.append((axes.axvline(used, color=GREY, linestyle="--", linewidth=0.9), "as analysed"))
    axes.set_yscale("log")
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 12 else (1, 2, 5) if high / low < 300 else (1,)
    ticks = [step * 10.0**power for power in range(-6, 7) for step in steps]
    ticks = [0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.4, 1.7, 2] if high / low < 2.5 else ticks
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks([], minor=True)
    axes.set_xticks(table["sensitivity"].unique())
    axes.set(ylim=(low, high), xlabel="Sensitivity (higher finds fainter objects)")
    axes.set_ylabel(_wrapped(f"Ratio to {dependence.control}, with 95% CI", 34))
    named = lines if len(lines) <= len(_COLOURS) + 1 else lines[-1:] * (used is not None)
    if named:  # more groups than colours could not be told apart
        figure.legend(*zip(*named, strict=True), loc="outside upper center", ncols=3, frameon=False)
    _tidy(axes)
    return figure


def _spread(values: Array) -> Array:
    """Return sideways places from −1 to 1, wider where values are common, as in a violin."""
    counts, edges = np.histogram(values, min(30, 1 + len(values) // 8))
    width = np.interp(values, (edges[1:] + edges[:-1]) / 2, counts / counts.max())
    return np.asarray(width * np.random.default_rng(0).uniform(-1, 1, len(values)))


def _state_effects(axes: "Axes", comparison: GroupComparison) -> None:
    """Write the ratio and p above each group."""
    for x, row in enumerate(comparison.table.to_dict("records")):
        lines = [] if math.isnan(row["ratio"]) else [f"ratio {number_text(row['ratio'])}"]
        if not math.isnan(row["ratio_low"]):
            lines.append(f"({interval_text(row['ratio_low'], row['ratio_high'])})")
        text = "\n".join([*lines, p_text(row["p"])]) if x else "control"
        place = axes.get_xaxis_transform()
        axes.text(x, 1.02, text, transform=place, ha="center", va="bottom", fontsize=8)


def _tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)


def _wrapped(text: str, width: int) -> str:
    return plain(textwrap.fill(text, width, max_lines=3, placeholder="…"))
