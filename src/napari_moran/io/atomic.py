"""Writing a file so that it is either complete or absent."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_moran.backend.errors import InputError

# What a killed process leaves behind; such files can be deleted.
PARTIAL_PATTERN = ".*.partial"


class WriteError(InputError):
    """A file could not be written: the disk is full, say, or the folder is read-only."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a sentence."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path} ({error.strerror or error}); check that the disk has room, "
            "that the folder can be written to and that no other program has the file open."
        ) from error


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block succeeds."""
    path = Path(path)
    partial = path.parent / f".{uuid.uuid4().hex[:12]}.partial"
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            if partial.is_file():
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        with suppress(OSError):
            partial.unlink()


def write_text(path: str | Path, text: str, encoding: str = "utf-8") -> None:
    """Write text atomically, with the same line ends on every system."""
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode(encoding, "backslashreplace"))
