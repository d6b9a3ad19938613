"""Ranking the images in files and folders, and writing the result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.similarity.ratings import Calibration, calibrate
from napari_moran.backend.similarity.result import Similarity
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.batch.collection import Collection, Ranked, file_sources
from napari_moran.batch.design import Names
from napari_moran.batch.inputs import Paths
from napari_moran.io.figures import ranking as figures
from napari_moran.io.ratings import read_ratings
from napari_moran.io.results.folder import ResultFolder
from napari_moran.io.settings import load_settings, read_settings_file, save_settings
from napari_moran.io.tables import write_table

# What can be exported, with its file's name in a run's folder.
EXPORTS = {
    "Ranking": "ranking.csv",
    "Matrix": "matrix.csv",
    "All cells": "cells.csv",
    "Group test": "groups.csv",
    "Correlations": "correlations.csv",
    "Ranking figure": "ranking.pdf",
    "Distributions figure": "distributions.pdf",
    "Matrix figure": "matrix.pdf",
    "Calibration figure": "calibration.pdf",
}
_SETTINGS = "settings.json"
_MATCHES_PRINTED = 10


@dataclass(frozen=True)
class RankingRun:
    """What to tell the user, and the cause for each file that was left out."""

    lines: list[str]
    unreadable: dict[str, str]


def rank_files(
    paths: Paths,
    out: Path,
    settings: SimilaritySettings,
    *,
    names: Names = None,
    query: str | None = None,
    ratings: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> RankingRun:
    """Rank the images against `query`, or the first scored one, and write `EXPORTS` to `out`."""
    if ResultFolder(out).claimed:  # both write a settings.json and a cells.csv
        raise InputError(f"{out} holds the results of a batch; choose another folder.")
    rated = None if ratings is None else read_ratings(ratings)
    sources = file_sources(paths, names=names)
    asked = {
        "images": [str(source.path) for source in sources],
        "query": query,
        "ratings": ratings and str(ratings),
    }
    if not overwrite:
        _refuse_to_replace(out, settings, asked)
    ranked = Collection().rank(sources, settings, progress)
    result = ranked.similarity
    at = first_scored(result) if query is None else result.find(query)
    calibration = None if rated is None else calibrate(result, rated)
    lines, available = _best_matches(result, at), writers(ranked, at, calibration)
    try:
        lines.append(str(result.group_test()))
    except InputError as error:
        del available["Group test"]
        if any(entry.group for entry in result.entries):
            lines.append(str(error))
    if calibration is not None:
        lines += [str(calibration), *calibration.warnings]

    save_settings(out / _SETTINGS, settings, run=asked, calibration=ranked.notes)
    for what, name in EXPORTS.items():
        if what in available:
            available[what](out / name)
        else:  # an earlier run's would pass for this one's
            (out / name).unlink(missing_ok=True)
    return RankingRun(
        [*ranked.cautions, *lines, *ranked.notes, *result.warnings, f"Written to {out}."],
        ranked.unreadable,
    )


def first_scored(result: Similarity) -> int:
    """Return the index of the first cell that can be a query."""
    scored = np.flatnonzero(np.isfinite(result.matrix.diagonal()))
    if not len(scored):
        raise InputError("No image has clusters to score; check the channel and the images.")
    return int(scored[0])


def ranking_table(result: Similarity, query: int, calibration: Calibration | None) -> pd.DataFrame:
    """Return the ranking with its query's name and, given ratings, the rating to expect."""
    table = result.rank(query)
    table.insert(0, "query", result.names[query])
    if calibration is not None:
        expected = calibration(table[result.settings.method].to_numpy())
        table.insert(table.columns.get_loc("clusters"), "expected_rating", expected)
    return table


def writers(
    ranked: Ranked, query: int, calibration: Calibration | None, match: int | None = None
) -> dict[str, Callable[[Path], Any]]:
    """Return a function of the path for each of `EXPORTS` that there is."""
    result = ranked.similarity
    found: dict[str, Callable[[Path], Any]] = {
        "Ranking": lambda path: write_table(path, ranking_table(result, query, calibration)),
        "Matrix": lambda path: write_table(path, _matrix_table(result)),
        "All cells": lambda path: write_table(path, _cell_table(ranked)),
        "Group test": lambda path: write_table(path, pd.DataFrame([result.group_test()])),
        "Ranking figure": partial(figures.write_ranking_figure, result=result, query=query),
        "Distributions figure": lambda path: figures.write_overlay_figure(
            path, result, query, match
        ),
        "Matrix figure": partial(figures.write_matrix_figure, result=result),
    }
    if calibration is not None:
        found["Correlations"] = partial(write_table, table=calibration.table)
        found["Calibration figure"] = lambda path: figures.write_calibration_figure(
            path, calibration
        )
    return found


def _best_matches(result: Similarity, query: int) -> list[str]:
    best = result.rank(query).dropna(subset="rank").head(_MATCHES_PRINTED)
    shown = best[["rank", "name", "profile", "published"]]
    table = shown.to_string(index=False, na_rep="-", float_format="{:.4f}".format)
    heading = f"Most like {result.names[query]}, of {len(result.names):,} cells:"
    return [heading, *(table.splitlines() if len(best) else ["No other cell is scored."])]


def _matrix_table(result: Similarity) -> pd.DataFrame:
    names = [result.names[at] for at in result.order]
    table = pd.DataFrame(result.matrix[np.ix_(result.order, result.order)], columns=names)
    table.insert(0, "name", names, allow_duplicates=True)
    return table


def _cell_table(ranked: Ranked) -> pd.DataFrame:
    table = ranked.similarity.table.astype(object)
    failed = [{"name": name, "note": f"Not read: {why}"} for name, why in ranked.unreadable.items()]
    return pd.concat([table, pd.DataFrame(failed)], ignore_index=True) if failed else table


def _refuse_to_replace(out: Path, settings: SimilaritySettings, asked: dict[str, Any]) -> None:
    """Let only the very same run replace files."""
    taken = [name for name in (_SETTINGS, *EXPORTS.values()) if (out / name).exists()]
    stored = read_settings_file(out / _SETTINGS) if _SETTINGS in taken else {}
    if taken and (
        stored.get("run") != asked or load_settings(out / _SETTINGS, SimilaritySettings) != settings
    ):
        raise InputError(
            f"{out} holds the {taken[0]} of another run; choose another folder, or add --overwrite."
        )
