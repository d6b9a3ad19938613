"""The charts of a comparison and of a fit."""

import math

import numpy as np
import pandas as pd

from napari_moran.backend.comparison.fit import GOALS, Fit
from napari_moran.backend.comparison.result import Comparison
from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Chart,
    Rule,
    Series,
)

_CURVES = {
    "f1": ("F1", BLUE),
    "precision": ("precision", PURPLE),
    "recall": ("recall", ORANGE),
    "ap": ("AP", GREEN),
}
_METHOD_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED)
# The plane's FPR axis is logarithmic, so an FPR of 0 is drawn here.
_LEAST_FPR = 1e-5
_SHARES = (0, 1.05)


def score_text(value: float, digits: int = 3) -> str:
    """Return a score, a small one with two significant digits, and a dash if undefined."""
    if math.isnan(value):
        return "–"
    return f"{value:.2g}" if 0 < value < 0.01 else f"{value:.{digits}f}"


def curve_colours(result: Comparison) -> dict[str, str]:
    """Return the name and colour of each line of `curve_chart`."""
    return dict(_lines(result).values())


def curve_chart(result: Comparison, curve: pd.DataFrame, *, key: bool = False) -> Chart:
    """Draw the object scores against the IoU level, or against the distance."""
    levels, used = curve.iloc[:, 0].to_numpy(), result.settings
    lines = [
        Series(levels, curve[score].to_numpy(), "line", colour, name * key)
        for score, (name, colour) in reversed(_lines(result).items())
    ]
    now = Rule(used.iou if result.by_overlap else used.distance, colour=GREY)
    title = "Least overlap (IoU)" if result.by_overlap else "Within (px)"
    return Chart([now, *lines], title, "Score", y_range=_SHARES)


def _lines(result: Comparison) -> dict[str, tuple[str, str]]:
    lines = dict(_CURVES)
    if result.found.scores is None:
        del lines["ap"]
    elif result.settings.match == "circles":
        lines["hit_precision"] = ("paper's mAP", GREY)
    return lines


def method_colours(fit: Fit) -> dict[str, str]:
    """Return each method's colour, by its title."""
    return dict(zip((sweep.title for sweep in fit.sweeps.values()), _METHOD_COLOURS, strict=False))


def sweep_chart(fit: Fit, trial: int) -> Chart:
    """Draw a trial's method over its sizes, a line a level, below the other methods' best."""
    method, level = fit.trials.loc[trial, ["method", "level"]]
    sweep, colours = fit.sweeps[method], method_colours(fit)
    trials = fit.trials[fit.trials["method"] == method].sort_values("size")
    lines = [
        Series(
            rows["size"].to_numpy(),
            rows[fit.goal].to_numpy(),
            "dotted line",
            colours[sweep.title] if at == level else GREY,
        )
        for at, rows in sorted(trials.groupby("level"), key=lambda group: group[0] == level)
    ]
    others = [
        Rule(score, "y", colours[fit.sweeps[other].title])
        for other, score in zip(fit.best["method"], fit.best[fit.goal], strict=True)
        if other != method and np.isfinite(score)
    ]
    name = sweep.size_name.replace("_", " ").capitalize()
    return Chart([*others, *lines], f"{name} (px)", GOALS[fit.goal])


def plane_places(fit: Fit) -> tuple[Array, Array]:
    """Return each trial's FPR and TPR or, for points, its recall and precision."""
    if fit.trials["tpr"].isna().all():
        return fit.trials["recall"].to_numpy(), fit.trials["precision"].to_numpy()
    return np.maximum(fit.trials["fpr"].to_numpy(), _LEAST_FPR), fit.trials["tpr"].to_numpy()


def plane_chart(fit: Fit, *, key: bool = False) -> Chart:
    """Draw every trial of every method in that plane."""
    (x, y), colours = plane_places(fit), method_colours(fit)
    dots = []
    for method, sweep in reversed(fit.sweeps.items()):
        own = (fit.trials["method"] == method).to_numpy() & np.isfinite(x + y)
        dots.append(Series(x[own], y[own], "dots", colours[sweep.title], sweep.title * key))
    if fit.trials["tpr"].isna().all():
        return Chart(dots, "Recall", "Precision", x_range=_SHARES, y_range=_SHARES)
    return Chart(dots, "FPR", "TPR", x_range=(_LEAST_FPR, 1), y_range=_SHARES, log_x=True)
