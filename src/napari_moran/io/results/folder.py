"""A result folder: what it holds, whose it is, and which images are finished.

Beside the files for the user, a hidden folder has `run.json` and, for each image, its rows of
every table, its overlay and, written last, its record. The run's tables and report are made
from these alone, so a run that was interrupted ends with the same output as any other.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from napari_moran import __version__
from napari_moran.backend.errors import InputError
from napari_moran.io.atomic import PARTIAL_PATTERN, WriteError, write_text

FORMAT_VERSION = 1
STATE = ".napari-moran"
SETTINGS, REPORT = "settings.json", "report.html"


class Occupied(InputError):
    """The folder holds something that only overwriting may replace."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; choose another output folder, or ask to overwrite (--overwrite)."
        )
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Record:
    """What became of one image.

    Attributes
    ----------
    name
        Its path in the result folder, less the ending.
    paths, series
        The file or files that it came from, and the scene.
    count, finding
        The number of objects, and one line on them; `count` is None if there is a `problem`.
    files
        What was written for it, from the top of the result folder.
    figures, legend, view
        For the report: numbers to plot by title, the overlay's colours by name, and what it shows.
    """

    name: str
    paths: list[str]
    series: int
    group: str
    stamp: str
    problem: str = ""
    count: int | None = None
    finding: str = ""
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    legend: dict[str, str] = field(default_factory=dict)
    view: str = ""
    used: dict[str, Any] = field(default_factory=dict)


def stamp(paths: Iterable[Path]) -> str:
    """Return a digest of the sizes and dates of some files, or of all that a folder holds."""
    digest = hashlib.blake2s(digest_size=8)
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            with suppress(OSError):  # reading it will give the cause
                status = file.stat()
                digest.update(f"{status.st_size} {status.st_mtime_ns};".encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class ResultFolder:
    """The output folder of one run, which may write these tables, and for each image files
    that end so."""

    path: Path
    tables: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()

    def file_names(self, name: str) -> list[str]:
        """Return every file that may be written for the image of this name."""
        return [name + ending for ending in self.endings]

    @property
    def claimed(self) -> bool:
        """Whether a run has been started here."""
        return self._run_file.is_file()

    def part(self, name: str, ending: str) -> Path:
        """Return where a piece of an image's result is kept."""
        key = hashlib.blake2s(name.encode(), digest_size=10).hexdigest()
        return self.path / STATE / f"{key}.{ending}"

    def save(self, record: Record) -> None:
        """Mark an image as finished."""
        write_text(self.part(record.name, "record.json"), json.dumps(asdict(record)))

    def finished(self, name: str, state: str) -> Record | None:
        """Return an image's record, if its inputs are unchanged and its files all there."""
        record = _read_record(self.part(name, "record.json"))
        if record is None or record.stamp != state:
            return None
        parts = [self.part(name, end) for end in ("jpg", *(f"{t}.csv" for t in record.tables))]
        whole = all(path.exists() for path in (*parts, *(self.path / f for f in record.files)))
        return record if whole else None

    def forget(self, name: str) -> None:
        """Delete the files that an image's record lists, and then the record."""
        record = _read_record(self.part(name, "record.json"))
        files = [
            self.path / file for file in self.file_names(name) if record and file in record.files
        ]
        parts = ["jpg", *(f"{table}.csv" for table in self.tables), "record.json"]
        for path in (*files, *(self.part(name, end) for end in parts)):
            remove(path)

    def claim(
        self,
        recipe: Mapping[str, Any],
        images: Mapping[str, tuple[Sequence[Path], str]],
        inputs: Iterable[Path],
        *,
        overwrite: bool,
    ) -> None:
        """Take the folder for a run, or raise InputError and change nothing.

        `images` has each image's files and stamp, by name. `inputs` are never written to.
        """
        earlier, records = self._earlier_run(), list(self._records())
        run = {"format_version": FORMAT_VERSION, "version": __version__, "recipe": recipe}
        waiting = [
            name
            for name, (_, state) in images.items()
            if overwrite or not self.finished(name, state)
        ]
        run_files = [SETTINGS, REPORT, *(f"{table}.csv" for table in self.tables)]
        stale = [each for each in records if overwrite or each.name not in images]
        ours = {file for record in records for file in record.files}
        ours.update(
            file for name in earlier.get("unfinished", []) for file in self.file_names(name)
        )
        ours.update(run_files if earlier else ())
        at_stake = [*run_files, *(file for name in waiting for file in self.file_names(name))]
        at_stake += [file for record in stale for file in record.files]
        there = [file for file in at_stake if os.path.lexists(self.path / file)]
        protected = {os.path.realpath(path) for path in inputs}
        for file in there:
            if os.path.realpath(self.path / file) in protected:
                raise InputError(f"{self.path / file} is an input; choose another output folder.")
        if not overwrite:
            if records:
                self._check_same_run(earlier, run, records, images)
            if foreign := [file for file in there if file not in ours]:
                raise Occupied(f"{self.path / foreign[0]} is there already, and not from this run")
        for record in stale:
            self.forget(record.name)
        for file in run_files if overwrite else ():
            remove(self.path / file)
        for folder in {self.path, self.path / STATE, *((self.path / n).parent for n in images)}:
            for partial in folder.glob(PARTIAL_PATTERN):
                remove(partial)
        write_text(self._run_file, json.dumps(run | {"unfinished": waiting}))

    def release(self) -> None:
        """End the run; from now on only the files that records list count as its own."""
        write_text(self._run_file, json.dumps(self._earlier_run() | {"unfinished": []}))

    @property
    def _run_file(self) -> Path:
        return self.path / STATE / "run.json"

    def _earlier_run(self) -> dict[str, Any]:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; choose a folder for the results.")
        try:
            run = dict(json.loads(self._run_file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        if run.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.path} holds results in format {run.get('format_version')}, and this "
                f"napari-moran writes {FORMAT_VERSION}; choose another output folder."
            )
        return run

    def _records(self) -> Iterator[Record]:
        return filter(None, map(_read_record, sorted((self.path / STATE).glob("*.record.json"))))

    def _check_same_run(
        self,
        earlier: Mapping[str, Any],
        run: Mapping[str, Any],
        records: list[Record],
        images: Mapping[str, tuple[Sequence[Path], str]],
    ) -> None:
        if change := _first_change(earlier, {key: run[key] for key in ("recipe", "version")}):
            raise Occupied(f"{self.path} holds results made with other settings ({change})")
        present = {os.path.realpath(path) for paths, _ in images.values() for path in paths}
        for record in records:
            moved = record.name in images and images[record.name][1] == record.stamp
            if not moved and not present.issuperset(map(os.path.realpath, record.paths)):
                raise Occupied(
                    f"{self.path} holds the results of {record.paths[0]}, which is not among "
                    "these images"
                )


def _first_change(old: Any, new: Any, name: str = "") -> str:
    """Say which of the values in `new` is the first to differ, if any does."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        was = "not set" if old is None else old
        return "" if old == new else f"{name} was {was}"
    return next(filter(None, (_first_change(old.get(key), new[key], key) for key in new)), "")


def _read_record(path: Path) -> Record | None:
    try:
        record = Record(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    # A folder that was handed on must not be able to name files outside itself.
    return None if Path(record.name).anchor or ".." in Path(record.name).parts else record


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(
            f"Cannot replace {path} ({error.strerror}); close any program that has it open."
        ) from error
