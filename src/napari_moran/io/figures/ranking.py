"""Figures of a ranking: the matrix, the best matches, and the fit to ratings."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.similarity.differences import Overlay, overlays
from napari_moran.backend.similarity.ratings import Calibration
from napari_moran.backend.similarity.result import Similarity
from napari_moran.io.figures.charts import ORANGE, Chart, Series, log_ticks, write_charts
from napari_moran.io.figures.write import new_figure, write_figure

_MOST_NAMED = 60
_ACROSS, _DOWN = 5, 3
_MATCHES_OVERLAID = 3
_NAME_LENGTH = 36
# A file's name is drawn as typed, even with $ in it.
_AS_TYPED: dict[str, Any] = {"parse_math": False, "fontsize": 7}


def overlay_chart(overlay: Overlay, title: str = "") -> Chart:
    """Return the query's and a match's distribution of one feature."""
    curves = [
        Series(overlay.x, overlay.first, name="Query"),
        Series(overlay.x, overlay.second, colour=ORANGE, name="Match"),
    ]
    ticks = log_ticks(overlay.x) if overlay.logarithmic else None
    return Chart(curves, overlay.label, "Share", title, log_x=overlay.logarithmic, x_ticks=ticks)


def calibration_chart(calibration: Calibration, title: str = "") -> Chart:
    """Return each rated pair, and the fitted line."""
    scores, ratings = (calibration.pairs[column].to_numpy() for column in ("score", "rating"))
    ends = np.array([scores.min(), scores.max()])
    marks = [Series(scores, ratings, "dots"), Series(ends, calibration(ends), colour=ORANGE)]
    return Chart(marks, "Score", "Mean rating", title)


def write_matrix_figure(path: str | Path, result: Similarity) -> None:
    """Save the scored cells' matrix in clustered order."""
    order = result.order
    figure = new_figure(9, 8)
    axes = figure.subplots()
    scores, edges = result.matrix[np.ix_(order, order)], np.arange(len(order) + 1) - 0.5
    mesh = axes.pcolormesh(edges, edges, scores, rasterized=len(order) > _MOST_NAMED)
    axes.invert_yaxis()
    figure.colorbar(mesh, label=f"Score ({result.settings.method})", shrink=0.6)
    if len(order) <= _MOST_NAMED:
        names = [_short(result.names[at]) for at in order]
        axes.set_xticks(range(len(order)), names, rotation=90, **_AS_TYPED)
        axes.set_yticks(range(len(order)), names, **_AS_TYPED)
    write_figure(path, figure)


def write_ranking_figure(path: str | Path, result: Similarity, query: int) -> None:
    """Save the thumbnails of the query and its best matches."""
    shown = [query, *_best(result, query, _ACROSS * _DOWN - 1)]
    rows = -(-len(shown) // _ACROSS)
    figure = new_figure(2 * _ACROSS, 2.2 * rows)
    for place, at in enumerate(shown):
        entry, axes = result.entries[at], figure.add_subplot(rows, _ACROSS, place + 1)
        axes.set_axis_off()
        caption = f"{place}: score {result.matrix[query, at]:.3f}" if place else "Query"
        axes.set_title(f"{caption}\n{_short(entry.name)}", **_AS_TYPED)
        if entry.thumbnail is not None:
            axes.imshow(entry.thumbnail, cmap="gray", vmin=0, vmax=255, interpolation="none")
    write_figure(path, figure)


def write_overlay_figure(
    path: str | Path, result: Similarity, query: int, match: int | None = None
) -> None:
    """Save the query's distributions under those of one match, or of each of the best few."""
    charts = [
        overlay_chart(each, f"{_short(result.names[at])}\n{each.feature}: {each.score:.3f}")
        for at in (_best(result, query, _MATCHES_OVERLAID) if match is None else [match])
        for each in overlays(result.entries[query], result.entries[at], result.settings)
    ]
    write_charts(path, charts or [Chart((), title="No scored match")], columns=4)


def write_calibration_figure(path: str | Path, calibration: Calibration) -> None:
    """Save the ratings against the scores."""
    write_charts(path, [calibration_chart(calibration, str(calibration).replace(" (", "\n("))])


def _best(result: Similarity, query: int, number: int) -> list[int]:
    return list(result.rank(query).dropna(subset="rank")["index"][:number])


def _short(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else "…" + name[1 - _NAME_LENGTH :]
