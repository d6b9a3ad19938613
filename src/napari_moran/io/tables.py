"""Reading tables as people save them, and writing tables that spreadsheets open right."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.atomic import atomic_path
from napari_moran.io.numbers import NUMBER, decimal_mark, to_number
from napari_moran.io.reading import reading, refuse_large, text_bytes

LIMIT_MB, _WORKBOOK_LIMIT_MB = 2000, 50
WORKBOOKS = (".xlsx", ".xlsm", ".ods")
# The header, the separator and the decimal mark are judged from the start of the file.
_SAMPLE_LINES = 200
_SEPARATORS = ",;\t| "
_EMPTY_LINE = re.compile(r'[,;\t| "\xa0]*')
_SUMMARIES = {"total", "sum", "mean", "average", "median", "sd", "min", "max"}
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_APOSTROPHE = re.compile(f"^'(?={_FORMULA})")
_BLANK = ("", "\xa0")
_CSV = {"na_values": _BLANK, "keep_default_na": False, "skipinitialspace": True}
_CSV |= {"index_col": False, "encoding_errors": "replace"}
# In chunks the parser stays in the cache, and does not warn of columns that mix types.
_CSV |= {"chunksize": 2**15, "low_memory": False}
# A column after the header's last, which catches the rows that are too long.
_BEYOND = "beyond"
# The text of a long table would take several times its memory.
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Table:
    """A table whose columns are parsed when they are asked for.

    Attributes
    ----------
    columns
        The header's names, trimmed and in lower case.
    header
        The header as it stands in the file.
    first_rows
        The cells of the rows at the top.
    summary_rows
        How many rows such as Total, or Fiji's Mean and SD, were taken off the end.
    """

    path: Path
    columns: list[str]
    header: str
    first_rows: list[list[str]]
    summary_rows: int
    _separator: str
    _rows: bytes

    def without_first(self, count: int) -> "Table":
        """Return the table less some rows at the top, such as a row of units."""
        file = io.BytesIO(self._rows)
        header = file.readline()
        filled = (
            raw for raw in file if not _EMPTY_LINE.fullmatch(raw.decode(errors="replace").rstrip())
        )
        if not list(islice(filled, count)):
            return self
        return replace(self, first_rows=self.first_rows[count:], _rows=header + file.read())

    def text(self, column: str) -> list[str]:
        """Return a column's cells as they were typed, trimmed."""
        (cells,) = self._parsed([column], dtype=object)
        codes, distinct = pd.factorize(cells.fillna(""))
        texts = [_APOSTROPHE.sub("", cell).strip() for cell in distinct]
        return list(np.array(texts, object)[codes])

    def numbers(self, *columns: str) -> Array:
        """Return rows × columns of floats, with NaN where a cell holds no number."""
        sample = {cell for row in self.first_rows for cell in row}
        has_commas = "," in "".join(sample)
        decimal = "," if has_commas and set(map(decimal_mark, sample)) - {None} == {","} else "."
        parsed = self._parsed(columns, decimal=decimal, na_values=[*_BLANK, "NaN"])
        values = [
            cells.to_numpy(float) if cells.dtype.kind in "iuf" else self._typed(name, sample)
            for name, cells in zip(columns, parsed, strict=True)
        ]
        return np.stack(values).T

    def _parsed(self, columns: Sequence[str], **options: object) -> list[pd.Series]:
        for name in columns:
            if self.columns.count(name) != 1:
                raise InputError(
                    f"{self.path.name} needs one column named {name}, and has "
                    f"{', '.join(self.columns):.200}; correct its header."
                )
        places = [str(self.columns.index(name)) for name in columns]
        cells = self._read(usecols=[*places, _BEYOND], **options)
        # A full column shows that no row is empty.
        if cells[places[0]].hasnans or cells[_BEYOND].count():
            cells = cells[self._filled_rows]
        return [cells[place] for place in places]

    @cached_property
    def _filled_rows(self) -> pd.Series:
        cells = self._read(usecols=range(len(self.columns) + 1))
        for row in cells[cells[_BEYOND].notna()].to_numpy():
            self.refuse_long_row(["" if pd.isna(cell) else str(cell).strip() for cell in row])
        return cells.notna().any(axis=1)

    def _read(self, **options: object) -> pd.DataFrame:
        with reading(self.path):
            file = io.BytesIO(self._rows)
            return pd.concat(pd.read_csv(file, sep=self._separator, **_CSV | options))

    def refuse_long_row(self, row: list[str]) -> None:
        """Refuse a row with more cells than the header, whose values would be in wrong columns."""
        if _filled(row) > len(self.columns) and any(map(NUMBER.fullmatch, row)):
            raise InputError(
                f"In {self.path.name}, the row {self._separator.join(row)!r:.60} has more cells "
                f"than the header's {len(self.columns)}; name every column, and do not use the "
                "separator as a decimal mark."
            )

    def _typed(self, column: str, sample: set[str]) -> Array:
        """Read a column that mixes numbers with text, or groups their digits."""
        codes, distinct = pd.factorize(np.array(self.text(column), object))
        plain = (normalize("NFKC", cell) for cell in distinct)
        cells = [cell if NUMBER.fullmatch(cell) else "" for cell in plain]
        marks = set(map(decimal_mark, [*sample, *cells])) - {None}
        unsure = [cell for cell in cells if "," in cell and decimal_mark(cell) is None]
        if unsure and not marks:
            three_decimals = self._separator != "," and all("," in c for c in cells if c)
            marks = {","} if self._separator == ";" or three_decimals else set()
        if unsure and len(marks) != 1:
            raise InputError(
                f"In column {column} of {self.path.name}, the comma in {unsure[0]} may mark "
                "decimals or thousands; save the numbers with a decimal point and no grouping."
            )
        usual = "," if marks == {","} else "."
        return np.array([to_number(cell, decimal_mark(cell) or usual) for cell in cells])[codes]


def read_table(
    path: str | Path,
    is_header: Callable[[list[str]], bool] | None = None,
    *,
    needs: str = "names for its columns",
    text: str | None = None,
) -> Table:
    """Read a table, whatever its separator, decimal mark, title rows and empty rows.

    Of an Excel workbook, the first sheet that has the header is read.

    Parameters
    ----------
    is_header
        Tells the header, given in lower case, from titles. By default it is the first full row.
    needs
        What `is_header` looks for, in the user's words.
    text
        The file's content, if it has been read already.
    """
    path = Path(path)
    for content in _sheets(path) if text is None else [text.encode()]:
        if table := _table(path, content, is_header or _is_words):
            return table
    raise InputError(f"{path.name} has no header row with {needs}; add one above the data.")


def _sheets(path: Path) -> Iterator[bytes]:
    """Yield a text file's content, or that of each sheet of a workbook."""
    with reading(path), path.open("rb") as file:
        start = file.read(2)
        if start == b"\xd0\xcf" or path.suffix.lower() == ".ods":
            raise InputError(f"{path.name} is no .xlsx workbook; save it as one, or as CSV UTF-8.")
        if start != b"PK" or path.suffix.lower() not in WORKBOOKS:
            yield text_bytes(path, LIMIT_MB)
            return
        refuse_large(path, _WORKBOOK_LIMIT_MB)
        with pd.ExcelFile(file, engine="openpyxl") as book:
            for name in book.sheet_names:
                sheet = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                cells = sheet.map(_as_typed)
                yield cells.to_csv(
                    sep="\t", header=False, index=False, lineterminator="\n"
                ).encode()


def _as_typed(cell: object) -> str:
    """Return a workbook's cell on one line, and a date without its midnight."""
    text = " ".join(str(cell).splitlines())
    return text if isinstance(cell, str) else text.removesuffix(" 00:00:00")


def _table(path: Path, content: bytes, is_header: Callable[[list[str]], bool]) -> Table | None:
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    file = io.BytesIO(content)
    starts = {}  # where the rows after each line begin
    lines: list[str] = []
    for raw in islice(file, _SAMPLE_LINES):
        if not _EMPTY_LINE.fullmatch(line := raw.decode("utf-8-sig", "replace").rstrip("\r\n")):
            starts[len(lines)] = file.tell()
            lines.append(line)
    sample = "".join(lines)
    readings: list[tuple[tuple[bool, bool, int, int], str, int, list[list[str]]]] = []
    for separator in [each for each in _SEPARATORS if each in sample] or [","]:
        if separator == " " and any(rank[0] for rank, *_ in readings):
            break
        rows = [_cells(line, separator) for line in lines]
        at = _header_row(rows, is_header)
        if at is not None:
            fits = all(_filled(row) <= len(rows[at]) for row in rows[at:])
            width = min(len(rows[at]), max(map(len, rows[at + 1 :]), default=len(rows[at])))
            rank = (separator != " " and width > 1, fits, width, -at)
            readings.append((rank, separator, at, rows))
    if not readings:
        return None
    _, separator, at, rows = max(readings, key=lambda found: found[0])
    numbers = separator.join([*map(str, range(len(rows[at]))), _BEYOND])
    end, summaries = _before_summaries(content, starts[at], separator)
    body = b"\n".join([numbers.encode(), memoryview(content)[starts[at] : end]])
    table = Table(path, _names(rows[at]), lines[at], rows[at + 1 :], summaries, separator, body)
    for row in table.first_rows:
        table.refuse_long_row(row)
    return table


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    """Write a CSV file atomically; its byte-order mark tells Excel that it is UTF-8."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        for start in range(0, len(table) or 1, _ROWS_AT_ONCE):
            file.write(csv_text(table.iloc[start : start + _ROWS_AT_ONCE], header=not start))


def csv_text(table: pd.DataFrame, *, header: bool = True) -> str:
    """Return a table as CSV, with an apostrophe before text that would be run as a formula."""
    safe = table.rename(columns=_inert)
    for at, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            cells = safe.iloc[:, at].astype(object)
            if changed := {cell: _inert(cell) for cell in set(cells) if _inert(cell) is not cell}:
                safe.isetitem(at, [changed.get(cell, cell) for cell in cells])
    return str(safe.to_csv(index=False, header=header, lineterminator="\r\n"))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def _before_summaries(content: bytes, start: int, separator: str) -> tuple[int, int]:
    """Return where the rows of data end, and how many summaries follow."""
    end, count = len(content), 0
    while end > start:
        begin = max(start, content.rfind(b"\n", start, end - 1) + 1)
        line = content[begin:end].decode(errors="replace").rstrip("\r\n")
        is_summary = not _SUMMARIES.isdisjoint(_names(_cells(line, separator)[:2]))
        if not is_summary and not _EMPTY_LINE.fullmatch(line):
            break
        end, count = begin, count + is_summary
    return end, count


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if _filled(cells) == 1 and ',"' in cells[0]:  # Excel took the whole line for one cell
            cells = next(csv.reader(cells[:1]))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _names(row: list[str]) -> list[str]:
    return [" ".join(normalize("NFKC", cell).lstrip("#\ufeff").lower().split()) for cell in row]


def _filled(row: list[str]) -> int:
    """Return the number of cells up to the last that holds anything."""
    return next((count for count in range(len(row), 0, -1) if row[count - 1]), 0)


def _is_words(names: list[str]) -> bool:
    words = [name for name in names if name and not NUMBER.match(name)]
    return 2 * len(words) > sum(map(bool, names))


def _header_row(rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int | None:
    if not rows:
        return None
    usual = int(np.median([_filled(row) for row in rows[len(rows) // 2 :]]))
    fitting = (at for at, row in enumerate(rows) if is_header(_names(row)))
    first = next(fitting, None)
    if first is None or _filled(rows[first]) >= usual:
        return first
    return next((at for at in fitting if _filled(rows[at]) >= usual), first)
