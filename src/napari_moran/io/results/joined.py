"""Joining the tables of many images into one file, without holding them in memory."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import pandas as pd

from napari_moran.io.tables import csv_text

ENCODING = "utf-8-sig"
_TEXT = (
    *("image", "group", "replicate", "file", "second_file", "scene", "excluded", "channel"),
    *("second_channel", "region", "region_name", "cell_name", "warnings", "problem"),
)
_BLOCK = 1 << 22


def join_tables(
    joined: TextIO,
    parts: Sequence[Path | None],
    origins: Sequence[Mapping[str, object]],
    endings: Sequence[Mapping[str, object]] = (),
) -> None:
    """Write the rows of CSV files from `write_table` under all the columns that any has.

    Each part's rows begin with its origin's values, and end with its ending's, if there are
    any. A part that is None is one row of those.
    """
    (before, *starts), (after, *ends) = _cells(origins), _cells(endings or [{}] * len(parts))
    columns: list[str] = []
    headers = [_header(part) if part else () for part in parts]
    for header in dict.fromkeys(headers):
        at = 0
        for name in (name for name in header if name not in (*before, *after)):
            if name not in columns:  # a new column goes behind its neighbour
                columns.insert(at, name)
            at = columns.index(name) + 1
    writer = csv.writer(joined)
    writer.writerow([*before, *columns, *after])
    for part, header, start, end in zip(parts, headers, starts, ends, strict=True):
        if part is None:
            writer.writerow([*start, *[""] * len(columns), *end])
            continue
        with part.open(encoding=ENCODING, newline="") as rows:
            next(csv.reader(rows))
            if list(header) == columns and not (end or _has_quotes(part)):  # a line is a row
                csv.writer(line := io.StringIO()).writerow([*start, ""])
                prefix = line.getvalue()[:-2]
                joined.writelines(prefix + row for row in rows)
            else:
                own = csv.DictReader(rows, header)
                writer.writerows([*start, *map(row.get, columns), *end] for row in own)


def read_joined(source: Path | TextIO) -> pd.DataFrame:
    """Read a joined table, with names as the text that they were, be that NA, 007 or =1."""
    kinds = dict.fromkeys(_TEXT, str)
    table = pd.read_csv(
        source, dtype=kinds, keep_default_na=False, na_values=[""], low_memory=False
    )
    for name in table.columns.intersection(_TEXT):
        cells = table[name].fillna("")
        plain = {cell: re.sub(r"^'(?=\s*[=+\-@]|[\t\r])", "", cell) for cell in cells.unique()}
        table[name] = cells.map(plain) if any(a != b for a, b in plain.items()) else cells
    return table


def _cells(rows: Sequence[Mapping[str, object]]) -> list[list[str]]:
    """Return the header and the rows as `write_table` would write them."""
    table = pd.DataFrame(rows, dtype=object)
    if table.empty:
        return [[] for _ in range(len(rows) + 1)]
    return [*csv.reader(io.StringIO(csv_text(table), newline=""))]


def _header(path: Path) -> tuple[str, ...]:
    with path.open(encoding=ENCODING, newline="") as rows:
        return tuple(next(csv.reader(rows)))


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in block for block in iter(lambda: file.read(_BLOCK), b""))
