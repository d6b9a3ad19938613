"""Charts as plain data, so that a dock and an exported figure show the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.io.figures.write import new_figure, plain, write_figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#56b4e9", "#e69f00", "#009e73", "#d55e00"
PURPLE, YELLOW, GREY = "#cc79a7", "#f0e442", "#999999"

_UNITS = {"px": "px", "um": "µm", "um2": "µm²", "um3": "µm³", "s": "s"}
_TITLES = {"x": "x (px)", "y": "y (px)", "z": "Slice", "t": "Frame", "snr": "SNR", "iou": "IoU"}
_TITLES |= {"p": "p", "ap": "AP", "tpr": "TPR", "fpr": "FPR"}


def column_title(name: str) -> str:
    """Return a column's name in words: "area_um2" is "Area (µm²)"."""
    if name in _TITLES:
        return _TITLES[name]
    *words, last = name.split("_")
    unit = ""
    if words and last in _UNITS:
        unit = f" (per {_UNITS[last]})" if words[-1] == "per" else f" ({_UNITS[last]})"
    text = " ".join(words if unit else [*words, last]).removesuffix(" per")
    return (text if text in "xyz" else text[:1].upper() + text[1:]) + unit


@dataclass(frozen=True, eq=False)
class Series:
    """Values drawn as a line, as dots, as both, or as bars whose edges are `x`.

    With `kind="band"`, the area between `y` and `upper` is shaded. A `name` goes in the key.
    """

    x: Array
    y: Array
    kind: Literal["line", "dashes", "dots", "dotted line", "bars", "band"] = "line"
    colour: str = BLUE
    name: str = ""
    upper: Array | None = None


@dataclass(frozen=True, eq=False)
class Heat:
    """`values[row, column]` over evenly spaced edges, with y upwards; NaN is left blank."""

    values: Array
    x_edges: Array
    y_edges: Array
    limits: tuple[float, float] | None = None
    # What the values are; with a name, an exported figure has a colour bar.
    name: str = ""


@dataclass(frozen=True)
class Rule:
    """A dashed line right across the chart, where `axis` has this value."""

    at: float
    axis: Literal["x", "y"] = "x"
    colour: str = ORANGE
    name: str = ""


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes, and what is drawn on them, bottom first."""

    marks: Sequence[Series | Heat | Rule]
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_x: bool = False
    log_y: bool = False
    # Where to number the x axis, if the automatic ticks will not do.
    x_ticks: Sequence[float] | None = None


def log_ticks(values: Array) -> list[float]:
    """Return a few round ticks for these values on a log axis, whose own run into each other."""
    if not values.size:
        return []
    low, high = values.min(), values.max()
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    for digits in ((1,), (1, 3), (1, 2, 5)):
        ticks = [float(f"{digit}e{power}") for power in powers for digit in digits]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) >= 3:
            return ticks[:: -(-len(ticks) // 5)]
    return sorted({float(f"{tick:.2g}") for tick in np.geomspace(low, high, 7)[1::2]})


def write_charts(path: str | Path, charts: Sequence[Chart], columns: int = 1) -> None:
    """Save charts as one figure, in the format that the path's ending names."""
    rows = -(-len(charts) // columns)
    figure = new_figure(4.2 * columns, 3.4 * rows)
    for at, chart in enumerate(charts, 1):
        axes = figure.add_subplot(rows, columns, at)
        for mark in chart.marks:
            _draw(axes, mark)
        axes.set_xscale("log" if chart.log_x else "linear")
        axes.set_yscale("log" if chart.log_y else "linear")
        labels = {"xlabel": chart.x_label, "ylabel": chart.y_label, "title": chart.title}
        axes.set(**{key: plain(text) for key, text in labels.items()})
        if chart.x_ticks is not None:
            axes.set_xticks(chart.x_ticks, [f"{tick:g}" for tick in chart.x_ticks])
            axes.set_xticks([], minor=True)
        axes.set(xlim=chart.x_range, ylim=chart.y_range)
        if any(mark.name and not isinstance(mark, Heat) for mark in chart.marks):
            axes.legend(frameon=False)
    write_figure(path, figure)


def _draw(axes: Any, mark: Series | Heat | Rule) -> None:
    if isinstance(mark, Heat):
        low, high = mark.limits or (None, None)
        edges = mark.x_edges, mark.y_edges
        mesh = axes.pcolormesh(*edges, mark.values, vmin=low, vmax=high, rasterized=True)
        if mark.name:
            axes.figure.colorbar(mesh, ax=axes, label=plain(mark.name))
        return
    style = {"color": mark.colour, "label": plain(mark.name) or None}
    if isinstance(mark, Rule):
        (axes.axvline if mark.axis == "x" else axes.axhline)(mark.at, linestyle="--", **style)
    elif mark.kind == "bars":
        axes.stairs(mark.y, mark.x, fill=True, alpha=0.6, **style)
    elif mark.kind == "band":
        axes.fill_between(mark.x, mark.y, mark.upper, alpha=0.3, linewidth=0, **style)
    else:
        form = {"line": "-", "dashes": "--", "dots": "o", "dotted line": "o-"}[mark.kind]
        axes.plot(mark.x, mark.y, form, markersize=3, **style)
