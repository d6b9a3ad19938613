"""Where a result folder keeps corrections, and noticing labels that were changed by hand."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import SIDES
from napari_moran.io.atomic import atomic_path
from napari_moran.io.edits import ENDING as EDITS
from napari_moran.io.results.folder import ResultFolder, digest_of, remove
from napari_moran.io.results.records import Record

# What the names of the files of an image's channels end in.
ROLES = ("", *(f".{side}" for side in SIDES))


class CorrectionFiles(NamedTuple):
    """One channel's corrections and labels.

    `written` is a copy of the labels as the run wrote them, and `changed` one of labels that
    the user changed, until they have been turned into `edits`.
    """

    labels: Path
    edits: Path
    written: Path
    changed: Path


def correction_files(folder: ResultFolder, name: str, role: str) -> CorrectionFiles:
    """Return the files of the channel whose names end in `role`."""
    shown = (folder.path / f"{name}{role}{ending}" for ending in (".labels.tif", EDITS))
    kept = (folder.part(name, f"{kind}{role}.tif") for kind in ("written", "changed"))
    return CorrectionFiles(*shown, *kept)


def edits_stamp(folder: ResultFolder, name: str) -> str:
    """Return a digest of an image's corrections; empty if it has none."""
    files = (correction_files(folder, name, role) for role in ROLES)
    paths = (path for each in files for path in (each.edits, each.changed))
    return "".join(digest_of(path) for path in paths if path.is_file())


def redrawn(folder: ResultFolder, record: Record) -> tuple[str, ...]:
    """Return the roles of an image's labels that are no longer as they were written."""
    files = {f"{record.name}{role}.labels.tif": role for role in ROLES}
    there = [file for file in files if file in record.files and (folder.path / file).is_file()]
    changed = folder.changed(record)
    undigested = (file for file in there if file not in record.digests)
    changed += [file for file in undigested if _differs_from_rows(folder, record, files[file])]
    return tuple(files[file] for file in there if file in changed)


def adopt(folder: ResultFolder, record: Record, roles: Sequence[str]) -> None:
    """Take changed labels into safe keeping, after which the file may be written again."""
    digests = dict(record.digests)
    for role in roles:
        files = correction_files(folder, record.name, role)
        copy(files.labels, files.changed)
        digests[f"{record.name}{role}.labels.tif"] = digest_of(files.labels)
    if roles:
        folder.save(replace(record, digests=digests))


def hand_over(folder: ResultFolder, old: str, new: str) -> None:
    """Let an image's corrections follow it to another name."""
    for role in ROLES:
        before, after = (correction_files(folder, name, role)[1:] for name in (old, new))
        for source, target in zip(before, after, strict=True):
            if source.exists() and not target.exists():
                copy(source, target)
                remove(source)


def keep_as_labels(folder: ResultFolder, name: str, role: str) -> str:
    """Hand back changed labels that cannot be used, and return their file's name."""
    files = correction_files(folder, name, role)
    copy(files.changed, files.labels)
    kept = folder.set_aside(f"{name}{role}.labels.tif")
    remove(files.changed)
    return kept


def put_away(folder: ResultFolder, name: str, *, keep: bool) -> list[str]:
    """Stop applying an image's corrections, and return the names under which they are kept."""
    kept = []
    for role in ROLES:
        files = correction_files(folder, name, role)
        if keep and files.changed.exists():
            kept.append(keep_as_labels(folder, name, role))
        if keep and files.edits.exists():
            kept.append(folder.set_aside(f"{name}{role}{EDITS}", EDITS))
        remove(files.changed)
        remove(files.edits)
    return kept


def copy(source: Path, target: Path) -> None:
    """Copy a file atomically."""
    with atomic_path(target) as partial:
        shutil.copyfile(source, partial)


def _differs_from_rows(folder: ResultFolder, record: Record, role: str) -> bool:
    """Format 1 kept no digests, but its rows give each object's size."""
    import numpy as np
    import pandas as pd

    from napari_moran.io.images.read import read_image

    try:
        rows = pd.read_csv(folder.part(record.name, "objects.csv"))
        labels = np.asarray(read_image(correction_files(folder, record.name, role).labels).data)
    except (InputError, OSError):
        return False
    rows = rows[rows["side"] == role[1:]] if role else rows
    numbers, sizes = np.unique(labels[labels > 0], return_counts=True)
    stated = rows.filter(regex="^(area|volume)_px$").iloc[:, 0]
    return dict(zip(numbers, sizes, strict=True)) != dict(zip(rows["label"], stated, strict=True))
