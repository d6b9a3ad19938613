"""Choosing which of a file's marks are read."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.io.annotations.marks import Marks
from napari_moran.io.annotations.settings import AnnotationSettings

_LARGEST_COORDINATE = 1e15


def _finite(marks: Marks) -> Marks:
    low, high = marks.bounds()
    usable = np.maximum(-low, high).max(axis=1) < _LARGEST_COORDINATE
    planes = {
        a: np.where(np.abs(p) < _LARGEST_COORDINATE, p, np.nan) for a, p in marks.planes.items()
    }
    return replace(marks, planes=planes).where(usable, "rows or marks with no number for x or y")


def of_kind(path: Path, marks: Marks, settings: AnnotationSettings) -> Marks:
    """Return the marks that have a place and, if one is asked for, are of that kind."""
    marks = _finite(marks)
    kinds, listed = _kinds(marks)
    if settings.only is not None:
        wanted = [kind for kind in kinds if is_named(kind, settings.only)]
        if not wanted:
            advice = (
                f"choose among: {listed}" if kinds else "it has no classes, so leave `only` out"
            )
            raise InputError(f"{path.name} has no marks of {settings.only!r:.40}; {advice}.")
        marks = marks.where(np.isin(np.asarray(marks.kinds), wanted))
    return marks


def _kinds(marks: Marks) -> tuple[list[str], str]:
    kinds = [] if marks.kinds is None else list(dict.fromkeys(marks.kinds))
    return kinds, f"{', '.join(kind or '(none)' for kind in kinds):.200}"


def to_use(path: Path, marks: Marks, settings: AnnotationSettings) -> Marks:
    """Return the points, the outlines or both, with a warning where kinds are mixed."""
    kinds, listed = _kinds(marks)
    if len(kinds) > 1 and settings.only is None:
        warning = f"{path.name} has marks of several kinds ({listed}); set `only` to take one."
        marks = replace(marks, warnings=(*marks.warnings, warning))
    outlined = marks.outlined
    if settings.use != "all":
        keep = outlined == (settings.use == "outlines")
        if len(keep) and not keep.any():
            raise InputError(f"{path.name} has no {settings.use}; choose a file that has.")
        return marks.where(keep)
    if outlined.any() and not outlined.all():
        warning = (
            f"{path.name} has both outlines and points, and each point is taken as an object "
            "of one pixel; set `use` to take only one of the two."
        )
        return replace(marks, warnings=(*marks.warnings, warning))
    return marks


def is_named(kind: str, wanted: str) -> bool:
    """Tell whether a class has this name; "2" also names "Type 2"."""
    return wanted.strip().casefold() in (kind.casefold(), kind.rpartition(" ")[2].casefold())
