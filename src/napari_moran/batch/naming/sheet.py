"""Reading a sample sheet: a row for each file, each field of several files, or each scene."""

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
    file_of,
    folders_of,
    row_of,
    stem_of,
)
from napari_moran.batch.naming.scenes import ScenesOf, meant_by
from napari_moran.io.tables import read_table

_FILE_WORDS = ("file", "filename", "image file", "path", "image", "sample", "name")
_SCENE_WORDS = ("scene", "series", "position", "well")
_NO = {"no", "n", "false", "0"}
_NAMED_AT_MOST = 5


def read_sheet(
    proposed: Mapping[str, Sample], path: Path, scenes_of: ScenesOf
) -> tuple[dict[str, Sample], str, list[str]]:
    """Return what each file or scene in use is, what a replicate is called, and notes.

    `proposed` has every file, with the channel and field that hold if the sheet names none.
    """

    def is_header(names: list[str]) -> bool:
        words = set(map(_role, names))
        by_file = words & {*_FILE_WORDS} and words & {*GROUP_WORDS, *REPLICATE_WORDS}
        return bool(by_file or (words & {*_SCENE_WORDS} and words & {*GROUP_WORDS}))

    table = read_table(path, is_header, needs="a column file and a column group")
    columns = {_role(name): name for name in reversed(table.columns)}

    def first(words: Sequence[str]) -> str:
        return next((word for word in words if word in columns), "")

    files, scenes = (
        table.text(columns[word]) if word else []
        for word in (first(_FILE_WORDS), first(_SCENE_WORDS))
    )
    files, scenes = files or [""] * len(scenes), scenes or [""] * len(files)
    named = [file for file, scene in zip(files, scenes, strict=True) if file or scene]
    # With one row for each file, a well or a position only says where that file was taken.
    by_scene = "scene" in columns or len({*named} - {""}) < len(named)
    if not (by_scene and any(scenes) and any(scenes_of(file)[1:] for file in proposed)):
        files, scenes = files if any(files) else scenes, [""] * len(files)
    rows = [at for at, (file, scene) in enumerate(zip(files, scenes, strict=True)) if file or scene]
    files, scenes = (
        [*accumulate((files[at] for at in rows), _or_above)],
        [scenes[at] for at in rows],
    )
    names = [" ".join(each).strip() for each in zip(files, scenes, strict=True)]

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

    found = _rows_by_scene(_rows_by_file(files, proposed, path), scenes, scenes_of)
    unmatched = sorted({*range(len(names))}.difference(*found.values()))
    _check_one_each(found, [names[row] for row in unmatched], path)
    samples = {}
    for file, [row] in found.items():
        if unused[row]:
            continue
        own = proposed[file_of(file)]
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


def _rows_by_file(
    names: list[str], proposed: Mapping[str, Sample], path: Path
) -> dict[str, list[int]]:
    """Return the rows that name each file; one that has no name is meant for all."""
    known: dict[str, list[str]] = {}
    for file, sample in proposed.items():
        folder = "/".join(folders_of(file))
        spellings = (file, f"{folder}/{stem_of(file)}", f"{folder}/{sample.field}")
        for key in {key for each in spellings for key in _endings(each)}:
            known.setdefault(key, []).append(file)
    for_all = [row for row, name in enumerate(names) if not name]
    rows = {file: [*for_all] for file in proposed}
    for row, name in enumerate(names):
        files = next((known[key] for key in _endings(name) if key in known), [])
        if len({proposed[file].channel for file in files}) < len(files):
            raise InputError(
                f"In {path.name}, {name} may be {files[0]} or {files[-1]}; write it in full."
            )
        for file in files:
            rows[file].append(row)
    return rows


def _rows_by_scene(
    rows: Mapping[str, list[int]], typed: list[str], scenes_of: ScenesOf
) -> dict[str, list[int]]:
    """Share out a file's rows among its scenes, if they name any."""
    found = {}
    for file, own in rows.items():
        if not any(typed[row] for row in own):
            found[file] = own
        elif not (scenes := scenes_of(file)) or len(scenes) == len(own) == 1:
            found[file] = own[:1]  # if it cannot be read, the run gives the cause
        else:
            blank = [row for row in own if not typed[row]]
            for scene, fit in zip(scenes, meant_by([typed[r] for r in own], scenes), strict=True):
                row = row_of(file, scene) if scenes[1:] else file
                found[row] = [own[at] for at in fit] + blank
    return found


def _check_one_each(rows: Mapping[str, list[int]], unmatched: list[str], path: Path) -> None:
    what = "file" if all(file_of(each) == each for each in rows) else "scene"
    if twice := [each for each, own in rows.items() if own[1:]]:
        raise InputError(
            f"{path.name} lists {_listed(twice)} twice; keep one row for each file, "
            "or tell its scenes apart in a column scene."
        )
    if missing := [each for each, own in rows.items() if not own]:
        hint = f" (it has {unmatched[0]}, which is no {what})" if unmatched else ""
        raise InputError(
            f"{path.name} does not list {_listed(missing)}{hint}; add a row for each {what}, "
            "with no in a column use to leave it out."
        )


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
    return (
        words.removesuffix("s")
        if words.endswith(("files", "images", "groups", "scenes", "wells"))
        else words
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return ", ".join(names[:_NAMED_AT_MOST]) + (f" and {more:,} more" if more > 0 else "")
