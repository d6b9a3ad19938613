"""Reading result folders of format 1, which napari-moran 0.1 wrote, as the present format."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from napari_moran.io.results.records import Record, Run
from napari_moran.io.settings import migrated

VERSION = "0.1.0"


def run_of(stored: Mapping[str, Any], records: Iterable[Record]) -> Run:
    """Return the run; what format 1 did not store follows from the records."""
    recipe = stored["recipe"]
    roles = {role: migrated(each, 1) for role, each in recipe.items() if isinstance(each, dict)}
    files = {name: recipe.get(name) for name in ("pair", "annotation", "region")}
    files["per_image"] = True
    done = next((record for record in records if not record.problem), None)
    root = done.paths[0][: -len(done.used["file"]) - 1] if done else ""
    unfinished = stored.get("unfinished", [])
    return Run(roles, files, unfinished=unfinished, root=root, version=VERSION, format_version=1)


def record_of(record: Record) -> Record:
    """Return a record with what format 1 left unsaid."""
    settings = {role: migrated(each, 1) for role, each in record.used["settings"].items()}
    used = record.used | {"settings": settings}
    return replace(record, used=used, channel=record.used["channels"][0], version=VERSION)


def failures(state: Path) -> Iterator[Record]:
    """Yield a record for each image that failed, which had only its row of the summary."""
    for part in state.glob("*.summary.csv"):
        if part.with_name(part.name.replace("summary.csv", "record.json")).exists():
            continue
        with part.open(encoding="utf-8-sig", newline="") as file:
            row = next(csv.DictReader(file), {})
        if row.get("problem"):
            place = {key: row[key] for key in ("file", "second_file", "scene") if key in row}
            stem = str(PurePosixPath(row["file"]).with_suffix("")).removesuffix(".ome")
            name = " - ".join(filter(None, [stem, row["scene"]]))
            series = int(row["series"])
            yield Record(name, [], series, row["group"], "", row["problem"], used=place)
