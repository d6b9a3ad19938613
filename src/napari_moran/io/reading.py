"""Turning whatever goes wrong with a file into one sentence."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from napari_moran.backend.errors import InputError

# What another program wrote, of which no type is known until it is used.
JsonObject = dict[str, Any]
# Metadata that cannot be parsed leaves the pixels readable.
UNPARSABLE = (LookupError, TypeError, ValueError, AttributeError)
# How libCZI, nd2 and liffile say that a file ends too soon.
_WORDS_FOR_BAD_BYTES = ("Illegal data", "Not enough data", "Invalid ChunkMap", "'MemBlock_")
_BAD_BYTES = (EOFError, struct.error, zlib.error, BadZipFile, ParseError, JSONDecodeError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise InputError if the block fails, with the cause of the failure."""
    try:
        if not path.exists():
            raise InputError(f"There is no file {path}; check its name and folder.")
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device; save its content as a file.")
        yield
    except InputError:
        raise
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(
            f"Cannot open {path.name} ({error.strerror}); choose a file that you may read."
        ) from error
    except MemoryError as error:
        raise InputError(
            f"{path.name} does not fit in memory; read a part of it, or close other programs."
        ) from error
    except Exception as error:
        raise _explained(path, error) from error


def _explained(path: Path, error: Exception) -> InputError:
    kind = type(error)
    cause = " ".join(str(error).split())[:120].rstrip(".") or kind.__name__
    if isinstance(error, OSError) and error.errno:
        name = Path(str(error.filename or path)).name
        return InputError(f"Cannot read {name} ({error.strerror}); check its drive and folder.")
    if isinstance(error, ImportError):
        return InputError(
            f"A library that {path.name} needs does not load ({cause}); install it again."
        )
    # The readers' and codecs' own errors, and Pillow's OSError, are about the file's bytes.
    own = kind.__name__.endswith("FileError") or kind.__module__.startswith("imagecodecs")
    if own or cause.startswith(_WORDS_FOR_BAD_BYTES) or isinstance(error, (*_BAD_BYTES, OSError)):
        return damaged(path, cause)
    return InputError(
        f"Cannot read {path.name} ({kind.__name__}: {cause}); if it opens elsewhere, update "
        "napari-moran and its libraries, or export it in another format."
    )


def damaged(path: Path, cause: str) -> InputError:
    """Return the error for a file that cannot be read to its end."""
    return InputError(
        f"{path.name} is damaged or incomplete ({cause.rstrip('.')}); copy or export it again."
    )


def refuse_large(path: Path, limit_mb: int) -> None:
    """Refuse a file above the limit for its kind."""
    if path.stat().st_size > limit_mb * 10**6:
        raise InputError(
            f"{path.name} is larger than the limit of {limit_mb:,} MB for such a file; "
            "check that it is the right one, or split it."
        )


def text_bytes(path: Path, limit_mb: int) -> bytes:
    """Return a text file's content, still as UTF-8."""
    with reading(path):
        refuse_large(path, limit_mb)
        content = path.read_bytes()
    if b"\0" in content:
        raise InputError(f"{path.name} is not UTF-8 text; save it as such (in Excel: CSV UTF-8).")
    return content


def read_text(path: Path, limit_mb: int) -> str:
    """Return a text file's content with plain line ends."""
    return io.TextIOWrapper(io.BytesIO(text_bytes(path, limit_mb)), "utf-8-sig", "replace").read()
