"""Tracks as tables, files and words."""

import math
from pathlib import Path

import pandas as pd

from napari_moran.backend.tracking.recording import READ_COLUMNS, plain_name
from napari_moran.backend.tracking.result import Tracks
from napari_moran.io.images.write import write_labels
from napari_moran.io.tables import read_table, write_table
from napari_moran.io.wording import counted, rounded


def read_positions(path: str | Path) -> pd.DataFrame:
    """Read a table of t (or frame), z, y and x, with the times, µm and intensities that it has."""
    table = read_table(
        path, lambda names: {"x", "y"} <= {*map(plain_name, names)}, needs="t, y and x"
    )
    names = [name for name in table.columns if plain_name(name) in ("frame", *READ_COLUMNS)]
    positions = pd.DataFrame(table.numbers(*names), columns=names)
    return positions.set_axis(positions.index + 1)


def tables_of(result: Tracks) -> dict[str, pd.DataFrame]:
    """Return every table, by the name that it has in a batch's folder."""
    drift = result.drift.drop(columns="t").add_prefix("drift_")
    return {
        "summary": result.summary,
        "objects": result.table,
        "tracks": result.tracks,
        "traces": result.traces,
        "cells": result.by_cell,
        "survival": result.survival,
        "cohorts": result.cohorts,
        "steps": result.step_counts,
        "frames": result.bleaching.join(drift),
    }


def write_tables(path: str | Path, result: Tracks) -> None:
    """Write the tracks to NAME.csv, and each other table beside it as NAME.TABLE.csv."""
    for name, table in tables_of(result).items():
        write_table(path if name == "tracks" else Path(path).with_suffix(f".{name}.csv"), table)


def write_track_labels(path: str | Path, result: Tracks) -> None:
    """Write the labels, numbered by track, as a movie."""
    assert result.labels is not None
    write_labels(path, result.labels, "T" + result.recording.axes, result.recording.spacing_um)


def describe_tracks(result: Tracks) -> str:
    """Return a line such as "412 tracks, D 0.051 µm²/s, median lifetime 2.4 s"."""
    parts = [counted(len(result.tracks), "track")]
    for wording, column, unit in (
        ("D", *unit_of(result.summary, "diffusion")),
        ("median lifetime", *unit_of(result.summary, "median_lifetime")),
    ):
        if math.isfinite(value := result.summary[column].iloc[0]):
            # An unbiased D of still spots is as often under 0 as over it.
            parts.append(f"{wording} {rounded(value, 2) if value > 0 else 'about 0'} {unit}")
    return ", ".join(parts)


def unit_of(table: pd.DataFrame, quantity: str) -> tuple[str, str]:
    """Return a quantity's column and its unit in words, the physical one if the table has it."""
    name = [column for column in table if column.startswith(f"{quantity}_")][-1]
    unit = name.removeprefix(f"{quantity}_")
    if unit.startswith("per_"):
        unit = "per " + unit.removeprefix("per_").replace("_", " and ")
    for old, new in (("_per_", "/"), ("um", "µm"), ("2", "²"), ("3", "³")):
        unit = unit.replace(old, new)
    return name, unit
