"""The one reader of tables of marks, which follows the conventions of the table's program."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.annotations.conventions import (
    CONVENTIONS,
    FIJI_RESULTS,
    FIJI_TITLES,
    ROW_NUMBERS,
    Convention,
)
from napari_moran.io.annotations.marks import ANNOTATION, PIXELS, Mark, Marks, gathered
from napari_moran.io.annotations.outlines import ellipse
from napari_moran.io.annotations.parents import role_of
from napari_moran.io.images.calibration import micrometres
from napari_moran.io.tables import Table, read_table

_PIXEL_NAMES = ("px", "pix", "pixel", "pixels")
_UNIT = r"[ _]*[\[(] ?(?P<bracketed>[^\])]*?) ?[\])]|[ _/](?P<bare>\S+)"
_FIJI_MEASUREMENTS = {"mean", "min", "slice", "ch", "counter"}


class Column(NamedTuple):
    """A column's name, and the unit that the name gives, if any."""

    name: str
    unit: str


def read_mark_table(path: Path, text: str | None = None) -> Marks:
    """Return the marks of a table from any of the programs in CONVENTIONS."""
    table = read_table(path, _has_coordinates, needs="columns named x and y", text=text)
    convention = next(_fitting(table), None)
    if convention is None:
        raise InputError(f"{path.name} has no columns named x and y; name them so.")
    wanted = ("y", "x", "z", "plane", "t", "stack", "outer", "area", "score")
    found = {role: _column(getattr(convention, role), tuple(table.columns)) for role in wanted}
    columns = {role: column for role, column in found.items() if column}
    if "plane" in columns and "z" in columns:
        del columns["z"]
    table, unit = _past_further_headers(table, columns["x"])
    if _size(columns["y"].unit or unit) != _size(unit):
        raise InputError(f"In {path.name}, x and y have different units; give both in one.")
    values = dict(zip(columns, table.numbers(*(c.name for c in columns.values())).T, strict=True))

    areas = values.get("area", np.zeros(len(values["x"])))
    is_area = np.where(np.isfinite(areas), areas > 0, (areas[np.isfinite(areas)] > 0).any())
    unit = unit or (not is_area.any() and convention.unit_without_areas) or convention.unit
    planes = {
        axis: values[role]
        for role, axis in (("z", "Z"), ("plane", "Z"), ("t", "T"), ("stack", "I"), ("outer", "Q"))
        if role in values and not np.isnan(values[role]).all()
    }
    if "T" in planes and (columns["t"].unit or (np.nan_to_num(planes["T"], posinf=0) % 1).any()):
        del planes["T"]  # a time, not a frame's number
    marks = Marks(
        program=convention.program,
        yx=np.stack([values["y"], values["x"]]).T,
        origin=np.where(is_area, 0.5, convention.origin),
        planes=planes,
        first_plane=convention.first_plane,
        unit=unit,
        z_unit=columns["z"].unit or unit if "z" in columns else PIXELS,
        by_position=bool(convention.outer) and columns.get("t") != ("frame", ""),
        from_fiji_origin=convention.program == FIJI_RESULTS,
        names=_texts(table, convention.name),
        kinds=_texts(table, convention.kind, titled=True),
        roles=_roles(table, convention),
        scores=values["score"]
        if "score" in values and np.isfinite(values["score"]).all()
        else None,
        observers=_texts(table, convention.observer),
        left_out={"summary rows": table.summary_rows} if table.summary_rows else {},
    )
    of_shapes = _column(("shape.type", "vertex.index"), tuple(table.columns))
    return _as_shapes(table, marks) if of_shapes else marks


@lru_cache(maxsize=1024)
def _column(patterns: tuple[str, ...], names: tuple[str, ...]) -> Column | None:
    """Return the best column for a role: one in pixels, where there is a choice."""
    for pattern in patterns:
        found = []
        for name in names:
            if match := re.fullmatch(f"(?:{pattern})(?:{_UNIT})?", name):
                unit = match["bracketed"] or match["bare"] or ""
                if unit in _PIXEL_NAMES:
                    found.append(Column(name, PIXELS))
                elif not match["bare"] or micrometres(unit):
                    found.append(Column(name, unit))
        if found:
            return min(found, key=lambda column: column.unit not in ("", PIXELS))
    return None


def _size(unit: str) -> float | str:
    return micrometres(unit) or unit


def _has_coordinates(names: list[str]) -> bool:
    if not any(re.search("[xy]|row|centroid", name) for name in names):
        return False
    return any(_coordinates(convention, names) for convention in CONVENTIONS)


def _coordinates(convention: Convention, names: list[str]) -> list[Column]:
    x, y = (_column(patterns, tuple(names)) for patterns in (convention.x, convention.y))
    return [x, y] if x and y else []


def _fitting(table: Table) -> Iterator[Convention]:
    names = [*filter(None, table.columns), *_fiji_signs(table)]
    for convention in CONVENTIONS:
        signed = any(
            all(any(re.fullmatch(part, name) for name in names) for part in sign.split(",") if part)
            for sign in convention.sign
        )
        if not (signed and _coordinates(convention, table.columns)):
            continue
        if not convention.whole or (
            set(names) == {ROW_NUMBERS, "x", "y"}
            and not np.nan_to_num(np.modf(table.numbers("x", "y"))[0]).any()
        ):
            yield convention


def _fiji_signs(table: Table) -> Iterator[str]:
    if {"X", "Y", "Area"} <= set(re.findall(r"\w+", table.header)):
        yield FIJI_TITLES
    first = table.first_rows[0] if table.first_rows else ["1"]
    unnamed = [cell for name, cell in zip(table.columns, first, strict=False) if not name]
    # pandas and R leave a name empty too, but ImageJ puts a space there.
    spaced = re.search(r'(^|[,;\t])"? "?([,;\t]|$)', table.header)
    is_counted = any(cell.isdecimal() and cell != "0" for cell in unnamed)
    if is_counted and (spaced or _FIJI_MEASUREMENTS & set(table.columns)):
        yield ROW_NUMBERS


def _roles(table: Table, convention: Convention) -> Array | None:
    if (types := _texts(table, convention.role)) is None:
        return None
    codes, distinct = pd.factorize(types)
    roles = np.array([*map(role_of, distinct)], object)[codes]
    if (shapes := _texts(table, ("roi",))) is not None:
        roles[(roles == ANNOTATION) & (shapes == "Points")] = ""
    return np.asarray(roles)


def _past_further_headers(table: Table, x: Column) -> tuple[Table, str]:
    """Pass over the rows of other names and of units that TrackMate puts under its header."""
    at, unit, count = table.columns.index(x.name), x.unit, 0
    for row in table.first_rows:
        cell = "".join(row[at : at + 1]).lower()
        name = cell.strip("[]()")
        if name in _PIXEL_NAMES:
            unit = PIXELS
        elif micrometres(name):
            unit = name
        elif cell != "x" and not (cell == "" and "(quality)" in map(str.lower, row)):
            break
        count += 1
    return table.without_first(count), unit


def _texts(table: Table, names: tuple[str, ...], *, titled: bool = False) -> Array | None:
    """Return the first of these columns; `titled` turns a bare 2 into "channel 2"."""
    name = next((name for name in names if name in table.columns), None)
    if name is None:
        return None
    codes, texts = pd.factorize(np.array(table.text(name), object))
    titles = [f"{name} {text}" if titled and text.isdecimal() else text for text in texts]
    return np.array(titles, object)[codes]


def _as_shapes(table: Table, vertices: Marks) -> Marks:
    """Join the rows of napari's table of shapes, which has one for each vertex."""
    column = _column(("shape.type",), tuple(table.columns))
    types = [name.lower() for name in table.text(column.name if column else "shape-type")]
    rows_by_shape = pd.Series(types).groupby(table.numbers("index")[:, 0], sort=False).indices

    def shapes() -> Iterator[Mark | str]:
        for rows in rows_by_shape.values():
            shape, ring = types[rows[0]], vertices.yx[rows]
            planes = {axis: places[rows[0]] for axis, places in vertices.planes.items()}
            if shape in ("polygon", "rectangle"):
                yield Mark([ring], 0, planes)
            elif shape == "ellipse" and len(ring) == 4 and np.isfinite(ring).all():
                yield Mark([ellipse(ring)], 0, planes)
            elif shape in ("line", "path"):
                yield "lines, which enclose nothing"
            else:
                yield "shapes of an unknown type or with vertices missing"

    return replace(gathered("napari shapes", shapes()), by_position=vertices.by_position)
