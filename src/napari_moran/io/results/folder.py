"""A result folder: what it holds, and which images are finished.

Beside the files for the user, a hidden folder has `run.json` and, for each image, its rows of
every table, its overlay and, written last, its record. The run's tables and report are made
from these alone, so a run that was interrupted ends with the same output as any other.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.io.atomic import PARTIAL_PATTERN, WriteError, write_text, writing
from napari_moran.io.results import format_one
from napari_moran.io.results.records import FORMAT_VERSION, Record, Run, restored

STATE = ".napari-moran"
SETTINGS, REPORT = "settings.json", "report.html"


class Occupied(InputError):
    """The folder holds something that only overwriting may replace."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; choose another output folder, or ask to overwrite (--overwrite)."
        )
        self.cause = cause


def stamp(paths: Iterable[Path]) -> str:
    """Return a digest of the sizes and dates of some files, or of all that a folder holds."""
    digest = hashlib.blake2s(digest_size=8)
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            with suppress(OSError):  # reading it will give the cause
                status = file.stat()
                digest.update(f"{status.st_size} {status.st_mtime_ns};".encode())
    return digest.hexdigest()


def digest_of(path: Path) -> str:
    """Return a digest of a file's content, which copying does not change."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@dataclass(frozen=True)
class ResultFolder:
    """The output folder of one run.

    It may hold these `tables`, and for each image files with these `endings`.
    """

    path: Path
    tables: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()

    @property
    def claimed(self) -> bool:
        """Whether a run has been started here."""
        return self._run_file.is_file()

    def file_names(self, name: str) -> list[str]:
        """Return every file that may be written for the image of this name."""
        return [name + ending for ending in self.endings]

    def part(self, name: str, ending: str) -> Path:
        """Return where a piece of an image's result is kept."""
        key = hashlib.blake2s(name.encode(), digest_size=10).hexdigest()
        return self.path / STATE / f"{key}.{ending}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and at the end clear away what a killed writer left."""
        from filelock import FileLock, Timeout

        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; choose a folder for the results.")
        lock = FileLock(self.path / STATE / "lock", blocking=False)
        with writing(self.path), suppress(Timeout):
            (self.path / STATE).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        if not lock.is_locked:
            raise InputError(
                f"Another run is writing to {self.path}; wait for it, or choose another folder."
            )
        try:
            yield
        finally:
            with suppress(InputError):
                folders = {(self.path / name).parent for name in self.run().images}
                for folder in {self.path, self.path / STATE, *folders}:
                    for partial in folder.glob(PARTIAL_PATTERN):
                        remove(partial)
            lock.release()

    def run(self) -> Run:
        """Return the run, which has no settings if none has been started here."""
        try:
            stored = dict(json.loads(self._run_file.read_bytes()))
            if stored.get("format_version") == 1:
                return format_one.run_of(stored, self.records())
            run = restored(Run, stored)
        except (OSError, ValueError, TypeError, KeyError):
            return Run()
        if run.format_version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} holds results in format {run.format_version}, and this napari-moran "
                f"writes {FORMAT_VERSION}; update it, or choose another output folder."
            )
        return run if all(map(_is_inside, [*run.images, *run.unfinished])) else Run()

    def save_run(self, run: Run) -> None:
        """Store what was asked of the folder."""
        write_text(self._run_file, json.dumps(asdict(run)))

    def records(self) -> list[Record]:
        """Return the record of every image that is finished or has failed."""
        paths = sorted((self.path / STATE).glob("*.record.json"))
        return [*filter(None, map(_read_record, paths))]

    def record(self, name: str) -> Record | None:
        """Return an image's record, if it has one."""
        return _read_record(self.part(name, "record.json"))

    def save(self, record: Record) -> None:
        """Mark an image as finished, or as failed."""
        write_text(self.part(record.name, "record.json"), json.dumps(asdict(record)))

    def finished(self, name: str, state: str) -> Record | None:
        """Return an image's record, if its inputs are unchanged and its files all there."""
        record = self.record(name)
        if record is None or record.problem or record.stamp != state:
            return None
        parts = [self.part(name, end) for end in ("jpg", *(f"{t}.csv" for t in record.tables))]
        whole = all(path.exists() for path in (*parts, *(self.path / f for f in record.files)))
        return record if whole else None

    def changed(self, record: Record) -> list[str]:
        """Return those of an image's files that another program has changed."""
        paths = {file: self.path / file for file in self.file_names(record.name)}
        there = [file for file in record.digests if file in paths and paths[file].is_file()]
        return [file for file in there if digest_of(paths[file]) != record.digests[file]]

    def forget(self, name: str) -> None:
        """Delete an image's results, and last its record; a file that was changed is kept."""
        if record := self.record(name):
            for file in self.changed(record):
                self.set_aside(file)
            for file in set(self.file_names(name)) & set(record.files):
                remove(self.path / file)
        tables = [f"{table}.csv" for table in self.tables]
        for ending in ("jpg", "zoom", *tables, "record.json"):
            remove(self.part(name, ending))

    def set_aside(self, file: str, ending: str = ".csv") -> str:
        """Give a file that the user has changed a name that no run writes to, and return it."""
        ending = max((e for e in (*self.endings, ending) if file.endswith(e)), key=len)
        marks = (" (kept)" if number == 1 else f" (kept {number})" for number in count(1))
        names = (file.removesuffix(ending) + mark + ending for mark in marks)
        free = next(name for name in names if not (self.path / name).exists())
        with writing(self.path / file):
            (self.path / file).rename(self.path / free)
        return free

    @property
    def _run_file(self) -> Path:
        return self.path / STATE / "run.json"


def _read_record(path: Path) -> Record | None:
    try:
        stored = json.loads(path.read_bytes())
        record = restored(Record, stored)
        record = record if "version" in stored else format_one.record_of(record)
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return record if _is_inside(record.name) else None


def _is_inside(name: str) -> bool:
    """A folder that was handed on must not be able to name files outside itself."""
    return not (Path(name).anchor or ".." in Path(name).parts)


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
