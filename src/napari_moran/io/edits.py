"""Corrections as JSON files, one to a line."""

import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.io.atomic import write_text
from napari_moran.io.reading import read_text

ENDING = ".edits.json"
# 2 added the cuts and joins of tracks.
FORMAT_VERSION = 2
_LIMIT_MB = 200


def save_edits(path: str | Path, edits: Iterable[Edit]) -> None:
    """Write corrections to a file.

    Parameters
    ----------
    path
        As NAME.edits.json in a result folder, they are applied to that image by every run.
    edits
        In the order in which they were made.

    Examples
    --------
    >>> save_edits("cell.edits.json", [Edit.delete((40, 12))])  # doctest: +SKIP
    """
    own = ({f.name: v for f in fields(e) if (v := getattr(e, f.name)) != f.default} for e in edits)
    lines = ",".join(f"\n    {json.dumps(edit)}" for edit in own)
    write_text(path, f'{{\n  "format_version": {FORMAT_VERSION},\n  "edits": [{lines}\n  ]\n}}\n')


def load_edits(path: str | Path) -> tuple[Edit, ...]:
    """Read the corrections in a file.

    Parameters
    ----------
    path
        A file from `save_edits`, the Correct tab or a result folder.

    Returns
    -------
    tuple of Edit
        For `correct` or `track`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_edits(f"{folder}/cell.edits.json", [Edit.delete((40, 12))])
    ...     load_edits(f"{folder}/cell.edits.json")[0].points
    ((40, 12),)
    """
    path = Path(path)
    text = read_text(path, _LIMIT_MB)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid JSON ({error}); correct it, or save the corrections again."
        ) from error
    if not (isinstance(document, dict) and isinstance(document.get("edits"), list)):
        raise InputError(f"{path.name} holds no corrections; choose a file ending in {ENDING}.")
    if (version := document.get("format_version")) not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path.name} gives format_version {version!r:.20}, and this napari-moran reads the "
            f"numbers up to {FORMAT_VERSION}; correct the file, or update napari-moran."
        )
    return tuple(_edit(path, at, entry) for at, entry in enumerate(document["edits"], 1))


def stored_edits(file: Path | None) -> tuple[Edit, ...]:
    """Return the corrections in a file that need not exist."""
    return load_edits(file) if file and file.exists() else ()


def _edit(path: Path, at: int, entry: object) -> Edit:
    names = [field.name for field in fields(Edit)]
    try:
        if not (isinstance(entry, dict) and {"kind"} <= entry.keys() <= {*names}):
            raise InputError(f"Give its kind, and no other entries than {', '.join(names[1:])}.")
        return Edit(**entry)
    except InputError as error:
        raise InputError(f"Correction {at} in {path.name}: {error}") from error
