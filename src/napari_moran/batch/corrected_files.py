"""Taking labels that were changed by hand into a result folder's keeping."""

import shutil
from pathlib import Path
from typing import NamedTuple

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import SIDES
from napari_moran.io.atomic import atomic_path
from napari_moran.io.results.folder import ResultFolder, remove
from napari_moran.io.results.records import Record

# What the names of the files of an image's channels end in.
ROLES = ("", *(f".{side}" for side in SIDES))


class CorrectionFiles(NamedTuple):
    """The labels that the user sees, those last found, and the two sides of a correction."""

    shown: Path
    automatic: Path
    before: Path
    after: Path


def correction_files(folder: ResultFolder, name: str, role: str) -> CorrectionFiles:
    """Return where one channel's labels are kept."""
    kept = (folder.part(name, f"{kind}{role}.tif") for kind in CorrectionFiles._fields[1:])
    return CorrectionFiles(folder.path / f"{name}{role}.labels.tif", *kept)


def redrawn(folder: ResultFolder, record: Record) -> tuple[str, ...]:
    """Return the roles of an image's labels that are no longer as they were written."""
    files = {f"{record.name}{role}.labels.tif": role for role in ROLES}
    there = [file for file in files if file in record.files and (folder.path / file).is_file()]
    if record.digests:
        return tuple(files[file] for file in folder.changed(record) if file in there)
    return tuple(files[file] for file in there if _differs_from_rows(folder, record, files[file]))


def adopt(folder: ResultFolder, record: Record, role: str) -> None:
    """Keep the labels in the folder as the correction of those that were found."""
    files = correction_files(folder, record.name, role)
    if not files.automatic.exists():
        _restore_automatic(folder, record, role)
    copy(files.automatic, files.before)
    copy(files.shown, files.after)


def discard(folder: ResultFolder, name: str) -> bool:
    """Delete an image's corrections, and tell whether it had any."""
    files = [correction_files(folder, name, role) for role in ROLES]
    had = any(each.after.exists() for each in files)
    for path in (path for each in files for path in (each.after, each.before)):
        remove(path)
    return had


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
        labels = np.asarray(read_image(correction_files(folder, record.name, role).shown).data)
    except (InputError, OSError):
        return False
    rows = rows[rows["side"] == role[1:]] if role else rows
    numbers, sizes = np.unique(labels[labels > 0], return_counts=True)
    stated = rows.filter(regex="^(area|volume)_px$").iloc[:, 0]
    return dict(zip(numbers, sizes, strict=True)) != dict(zip(rows["label"], stated, strict=True))


def _restore_automatic(folder: ResultFolder, record: Record, role: str) -> None:
    """Format 1 kept no copy of the labels, but has the same objects as ROIs."""
    import numpy as np

    from napari_moran.io.annotations.read import read_annotation
    from napari_moran.io.images.read import read_image
    from napari_moran.io.images.write import write_labels

    files = correction_files(folder, record.name, role)
    shown, rois = read_image(files.shown), folder.path / f"{record.name}{role}.RoiSet.zip"
    labels = read_annotation(rois, shown).labels if rois.exists() else None
    write_labels(
        files.automatic, np.zeros(shown.data.shape) if labels is None else labels, shown.axes
    )
