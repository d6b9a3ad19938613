"""Reading a sample sheet: a row for each file, or for each field of several files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from unicodedata import normalize

from napari_moran.backend.errors import InputError
from napari_moran.batch.naming.sample import (
    CHANNEL_WORDS,
    GROUP_WORDS,
    REPLICATE_WORDS,
    Sample,
    folders_of,
    stem_of,
)
from napari_moran.io.tables import read_table

_FILE_WORDS = ("file", "filename", "image file", "path", "image", "sample", "name")
_NO = {"no", "n", "false", "0"}
_NAMED_AT_MOST = 5


def read_sheet(
    proposed: Mapping[str, Sample], path: Path
) -> tuple[dict[str, Sample], str, list[str]]:
    """Return what each file in use is, what a replicate is called, and notes.

    `proposed` has every file, with the channel and field that hold if the sheet names none.
    """

    def is_header(names: list[str]) -> bool:
        words = set(map(_role, names))
        return bool(words & {*_FILE_WORDS} and words & {*GROUP_WORDS, *REPLICATE_WORDS})

    table = read_table(path, is_header, needs="a column file and a column group")
    columns = {_role(name): name for name in reversed(table.columns)}

    def first(words: Sequence[str]) -> str:
        return next((word for word in words if word in columns), "")

    names = table.text(columns[first(_FILE_WORDS)])
    rows = [at for at, name in enumerate(names) if name]
    names = [names[at] for at in rows]

    def cells(word: str) -> list[str]:
        column = table.text(columns[word]) if word else None
        return [column[at] if column else "" for at in rows]

    unused = [
        use.casefold() in _NO or reason.casefold() not in {*_NO, ""}
        for use, reason in zip(
            cells(first(["use", "include"])), cells(first(["exclude", "excluded"])), strict=True
        )
    ]

    notes: list[str] = []

    def filled(word: str) -> list[str]:
        """Return a column; a value typed once above its rows, as in merged cells, holds for all."""
        typed = cells(word)
        if not any(one and one == other for one, other in pairwise(filter(None, typed))):
            gaps = [
                n for n, cell, out in zip(names, typed, unused, strict=True) if not (cell or out)
            ]
            if 0 < 3 * len(gaps) < len(typed):  # so few may have been overlooked
                notes.append(f"In {path.name}, {_listed(gaps)} took the {word} of the row above.")
            typed = list(accumulate(typed, _or_above))
        blank = [
            n for n, cell, out in zip(names, typed, unused, strict=True) if not cell and not out
        ]
        if blank and any(typed):
            raise InputError(f"In {path.name}, {_listed(blank)}: no {word} is given; fill it in.")
        return typed

    factors = [word for word in GROUP_WORDS if word in columns]
    factors = factors[:1] if first(GROUP_WORDS) == "group" else factors
    groups = [" ".join(filter(None, each)) for each in zip(*map(filled, factors), strict=True)]
    if groups and not any(groups):
        raise InputError(f"In {path.name}, the column {factors[0]} is empty; fill it in.")
    unit, fields = first(REPLICATE_WORDS), cells(first(["field"]))
    replicates, channels = filled(unit), cells(first(CHANNEL_WORDS))

    files_of, unmatched = _rows_files(names, proposed, path)
    samples = {}
    for file, own in proposed.items():
        if unused[row := files_of[file]]:
            continue
        sample = replace(own, group=groups[row] if groups else own.group, replicate=replicates[row])
        if channels[row]:
            place = [sample.group, sample.replicate, fields[row]] if fields[row] else []
            sample = replace(sample, channel=channels[row], field="_".join(filter(None, place)))
        samples[file] = sample
    absent = [names[row] for row in unmatched if not unused[row]]
    notes += [f"{path.name} lists files that are not there: {_listed(absent)}."] * bool(absent)
    return samples, unit, notes


def _or_above(above: str, cell: str) -> str:
    return cell or above


def _rows_files(
    names: list[str], proposed: Mapping[str, Sample], path: Path
) -> tuple[dict[str, int], list[int]]:
    """Return each file's row, and the rows that name no file."""
    known: dict[str, list[str]] = {}
    for file, sample in proposed.items():
        folder = "/".join(folders_of(file))
        spellings = (file, f"{folder}/{stem_of(file)}", f"{folder}/{sample.field}")
        for key in {key for each in spellings for key in _endings(each)}:
            known.setdefault(key, []).append(file)
    rows: dict[str, int] = {}
    twice, unmatched = [], []
    for row, name in enumerate(names):
        files = next((known[key] for key in _endings(name) if key in known), [])
        if len({proposed[file].channel for file in files}) < len(files):
            raise InputError(
                f"In {path.name}, {name} may be {files[0]} or {files[-1]}; write it in full."
            )
        twice += [file for file in files if rows.setdefault(file, row) != row]
        unmatched += [] if files else [row]
    if twice:
        raise InputError(f"{path.name} lists {_listed(twice)} twice; keep one row for each file.")
    if missing := [file for file in proposed if file not in rows]:
        hint = f" (it has {names[unmatched[0]]}, which is no file)" if unmatched else ""
        raise InputError(
            f"{path.name} does not list {_listed(missing)}{hint}; add a row for each file, "
            "with no in a column use to leave it out."
        )
    return rows, unmatched


def _endings(path: str) -> Iterator[str]:
    """Yield a path, and then with one folder fewer each time, in a spelling to compare."""
    parts = [part for part in re.split(r"[\\/]", normalize("NFKC", path).casefold()) if part]
    if parts and parts[-1].isdecimal():  # a spreadsheet makes 1 of 001
        parts[-1] = str(int(parts[-1]))
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _role(header: str) -> str:
    """Return "animal" for "Animal ID", and "dose" for "Dose (nM)"."""
    words = re.sub(r"[(\[].*", "", header).replace("_", " ").strip(" :#.*")
    words = re.sub(r" (id|no|nr|number|name)$", "", words)
    return words.removesuffix("s") if words.endswith(("files", "images", "groups")) else words


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return ", ".join(names[:_NAMED_AT_MOST]) + (f" and {more:,} more" if more > 0 else "")
