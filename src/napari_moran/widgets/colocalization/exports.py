"""The Colocalization dock's Export and Settings menus."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QPushButton

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.io.figures.colocalization import write_figures
from napari_moran.io.settings import load_all_settings, load_settings, save_settings
from napari_moran.io.tables import write_table
from napari_moran.widgets.colocalization.calibrating import control_reader
from napari_moran.widgets.colocalization.model import ColocalizationModel
from napari_moran.widgets.shared.actions import (
    FIGURES,
    SETTINGS,
    TABLES,
    ask_to_open,
    menu_button,
    save_as,
    settings_button,
)

Writer = Callable[[Path, Colocalization], object]


def file_menus(model: ColocalizationModel) -> tuple[QPushButton, QPushButton]:
    """Return the two buttons."""
    exports: dict[str, tuple[str, str, Writer]] = {
        "Table": ("objects.csv", TABLES, lambda path, r: write_table(path, r.table)),
        "Pairs": ("overlaps.csv", TABLES, lambda path, r: write_table(path, r.overlaps)),
        "Summary": ("summary.csv", TABLES, lambda path, r: write_table(path, r.summary_rows())),
        "Cells": ("cells.csv", TABLES, lambda path, r: write_table(path, r.by_cell)),
        "Figures": ("figures.pdf", FIGURES, write_figures),
        "Values used": ("settings.json", SETTINGS, _write_values),
    }
    entries = {f"{what}…": partial(_export, model, what, *how) for what, how in exports.items()}
    more = {"Measure bleed-through on a control…": partial(_measure_control, model)}
    return (
        menu_button(model, "Export", "Save a table or the figures.", entries),
        settings_button(model, partial(_load, model), more, lambda: model.all_settings),
    )


def _export(model: ColocalizationModel, what: str, ending: str, kinds: str, write: Writer) -> None:
    if (shown := model.shown) is None:
        raise InputError("There is nothing to export yet; choose two channels first.")
    if model.stale:
        raise InputError("The result is not up to date; export it once it has been worked out.")
    if what == "Cells" and "cells" not in shown.tables:
        raise InputError("The objects are not counted in cells; choose a layer under Cells from.")
    name = f"{shown.pair.channels[0].name}.colocalization.{ending}"
    save_as(model, what.lower(), name, kinds, lambda path: write(path, shown.result))


def _load(model: ColocalizationModel, path: Path) -> None:
    rule = load_settings(path, ColocalizeSettings)
    model.apply({**load_all_settings(path, SegmentSettings, DetectSettings), "colocalize": rule})


def _measure_control(model: ColocalizationModel) -> None:
    read = control_reader(list(model.picks.values()), model.settings)
    if path := ask_to_open(model, "Open an image with only one of the two stains"):
        model.aside.submit(lambda _: read(path), lambda values: model.update(**values))


def _write_values(path: Path, result: Colocalization) -> None:
    used = {role: side.result.settings for role, side in result.sides.items() if side.result}
    save_settings(path, used | {"colocalize": result.settings})
