"""A finder's exports, which are always of the whole image and never of a preview."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari_moran.backend.errors import InputError
from napari_moran.backend.results.objects import Objects
from napari_moran.io.atomic import atomic_path
from napari_moran.io.images.write import write_labels
from napari_moran.io.settings import save_settings
from napari_moran.io.tables import write_table
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.actions import FIGURES, SETTINGS, TABLES, ask_to_save

_KINDS = {"csv": TABLES, "pdf": FIGURES, "json": SETTINGS, "tif": "TIFF image (*.tif)"}


def export(model: FinderModel, ending: str, write: Callable[[Path, Any], object]) -> None:
    """Ask where, and call `write(path, result)` in the background.

    The name and the result are of one request, whatever happens while the dialog is open.
    """
    name, whole = model.whole_request().source.layer.name, model.whole_result()
    if path := ask_to_save(model, "Export", f"{name}.{ending}", _KINDS[ending.split(".")[-1]]):
        model.save(path, lambda progress: write(path, whole(progress)))


def object_exports(model: FinderModel) -> dict[str, Call]:
    """Return the entries of Export that every finder has."""
    return {
        "Table…": partial(export, model, "objects.csv", lambda to, r: write_table(to, r.table)),
        "Labels…": partial(_export_labels, model),
        "Values used…": partial(export, model, "settings.json", _write_values),
    }


def _export_labels(model: FinderModel) -> None:
    request = model.whole_request()
    if not request.is_large:
        export(model, "labels.tif", lambda to, r: write_labels(to, r.labels, r.axes, r.spacing_um))
        return
    name = f"{request.source.layer.name}.labels.zarr"
    if path := ask_to_save(model, "Export", name, "OME-Zarr folder (*.zarr)"):
        model.save(path, lambda progress: _copy_folder(request.run_in_chunks(progress)[1], path))


def _copy_folder(labels: Path, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path.name} is there already; choose another name for the labels.")
    with atomic_path(path) as unfinished:
        shutil.copytree(labels, unfinished)


def _write_values(path: Path, result: Objects[Any]) -> None:
    levels = result.levels.astype(object).where(result.levels.notna(), None)
    save_settings(path, result.settings, levels=levels.to_dict("records"))
