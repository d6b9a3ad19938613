"""Reading a result folder's records, of any version, and finding their images again."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import ANALYSES, ENDINGS, TABLES
from napari_moran.batch.inputs import natural
from napari_moran.io.results import format_one
from napari_moran.io.results.folder import STATE, ResultFolder
from napari_moran.io.results.records import Record, Run
from napari_moran.io.settings import read_settings_file


def result_folder(path: str | os.PathLike[str]) -> ResultFolder:
    """Return the folder at a path, with all that any analysis may write into it."""
    return ResultFolder(Path(path).expanduser().absolute(), TABLES, ENDINGS)


def stored_images(
    folder: ResultFolder, run: Run, images: str | os.PathLike[str] | None
) -> tuple[Run, list[Record], Path | None]:
    """Return the run, its records in order with their paths as they are now, and their root."""
    records = {record.name: record for record in folder.records()}
    if run.format_version == 1:
        failed = format_one.failures(folder.path / STATE)
        records = {record.name: record for record in failed} | records
        order = sorted(records.values(), key=lambda r: _place(files_of(r)[0], r.series))
        run = replace(run, images=[*dict.fromkeys([*(r.name for r in order), *run.unfinished])])
    listed = [_complete(records[name]) for name in run.images if name in records]
    root = _find_root(folder.path, run, listed, images)
    if root is not None:
        listed = [replace(r, paths=[str(root / file) for file in files_of(r)]) for r in listed]
    return run, listed, root


def files_of(record: Record) -> list[str]:
    """Return an image's files, from the folder of the images."""
    used = record.used
    return used.get("files") or [used[key] for key in ("file", "second_file") if key in used]


def _complete(record: Record) -> Record:
    """Give a record the defaults of the settings that its version did not have."""
    used = {
        role: own
        | {
            n: s.default
            for n, s in ANALYSES[own["analysis"]].settings.specs().items()
            if n not in own
        }
        for role, own in record.used.get("settings", {}).items()
        if own["analysis"] in ANALYSES
    }
    return replace(record, used=record.used | {"settings": used}) if used else record


def _place(file: str, series: int) -> tuple[object, ...]:
    *folders, name = map(natural, file.split("/"))
    return folders, name, series


def run_in_settings(folder: Path) -> Run:
    """Return what the visible settings file tells of a run."""
    with suppress(InputError):
        stored = read_settings_file(folder / "settings.json")
        return Run(stored["settings"], stored.get("files", {}))
    return Run()


def _find_root(
    here: Path, run: Run, records: Sequence[Record], given: str | os.PathLike[str] | None
) -> Path | None:
    """Return the first place that holds the images; a copy beside the results goes first."""
    name = PureWindowsPath(run.root).name  # which takes either kind of slash
    places = [here / run.root_from_here] if run.root_from_here else []
    places += [Path(run.root), here.parent / name, here.parent, here, here.parent.parent / name]
    files = [files_of(record)[0] for record in records[:: len(records) // 8 + 1]]
    for place in places if given is None else [Path(given).expanduser()]:
        with suppress(OSError):
            if any((place / file).exists() for file in files):
                return Path(os.path.abspath(place))  # noqa: PTH100
    if given is not None and files:
        raise InputError(f"{given} does not hold {files[0]}; choose the folder of the images.")
    return None
