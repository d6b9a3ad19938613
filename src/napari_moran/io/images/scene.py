"""One image of a file, described from its header, with a way to read any part of it."""

import math
import re
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, FijiScale

# One slice an axis, each with a start and a stop inside the image, and no step.
Window = tuple[slice, ...]

MAX_SIDE = 1_000_000
MAX_TERABYTES = 10
MAX_PLANES = 10_000_000
# No codec packs a real image tighter; smaller claims than HARMLESS_BYTES are simply tried.
MAX_COMPRESSION = 50_000
HARMLESS_BYTES = 10**8
_NO_SPECIMEN = re.compile(r"thumbnail|label|macro|overview|(.*\W)?(label|macro) image\]?")


class Closable(Protocol):
    """A library's open file."""

    def close(self) -> None:
        """Let go of the file."""


F = TypeVar("F", bound=Closable)
V = TypeVar("V")


class KeptOpen(Generic[F]):
    """A library's file, closed once nothing can read from it; hold `lock` while reading."""

    def __init__(self, path: Path, file: F) -> None:
        self.path, self.file, self.lock = path, file, threading.RLock()
        weakref.finalize(self, file.close)


@dataclass(frozen=True)
class Level:
    """The pixels at one resolution; `chunks` is the shape of the least that can be read."""

    shape: tuple[int, ...]
    read: Callable[[Window], Array]
    chunks: tuple[int, ...]


@dataclass(frozen=True)
class Acquisition:
    """What a file says about time: a stamp for a plane's number, or the planned interval.

    `source` is whose they are, as in "ImageJ's".
    """

    source: str = ""
    stamps_s: Callable[[int], float] | None = None
    interval_s: float = 0


@dataclass(frozen=True)
class Scene:
    """A series, position or well, with its pyramid from the finest level down.

    Attributes
    ----------
    axes
        In tifffile's letters, R standing for stage positions.
    spacing_um
        What the file claims, believable or not; `may_be_dpi` if it may be meant for a printer.
    planes
        Each plane's number, or -1 where the file lacks it; of length 1 along a plane's own axes.
    frames
        The frames' first numbers, if some were left out.
    problem
        Why the scene cannot be read, to follow its name in a sentence.
    """

    name: str
    axes: str
    dtype: np.dtype[np.generic]
    levels: tuple[Level, ...]
    spacing_um: Mapping[str, float | None] = field(default_factory=dict)
    spacing_source: str = ""
    channel_names: tuple[str, ...] = ()
    position_names: tuple[str, ...] = ()
    may_be_dpi: bool = False
    fiji_scale: FijiScale = field(default_factory=FijiScale)
    acquisition: Acquisition = Acquisition()
    exposures_s: tuple[float, ...] = ()
    bit_depth: int = 0
    planes: Array | None = None
    frames: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape at full resolution."""
        return self.levels[0].shape

    @property
    def nbytes(self) -> int:
        """The size in memory at full resolution."""
        return math.prod(self.shape) * self.dtype.itemsize

    def with_planes(self, numbers: Array) -> "Scene":
        """Return the scene with the numbers of its planes, given along its first axes."""
        inner = (1,) * (len(self.axes) - numbers.ndim)
        return replace(self, planes=numbers.reshape(numbers.shape + inner))

    def holding(self, stored: Array) -> "Scene":
        """Return the scene with its planes numbered in order, given which of them exist."""
        return self.with_planes(np.where(stored, np.arange(stored.size).reshape(stored.shape), -1))

    def plane_places(self, letter: str) -> Array:
        """Return each plane's place along an axis, for planes that are numbered in order."""
        shape = () if self.planes is None else self.planes.shape
        if letter not in self.axes[: len(shape)]:
            return np.zeros(math.prod(shape), np.intp)
        return np.broadcast_to(
            np.indices(shape, sparse=True)[self.axes.index(letter)], shape
        ).ravel()

    def take(self, axis: int, places: Sequence[int]) -> "Scene":
        """Return the scene at some rising places along an axis."""

        def narrowed(level: Level) -> Level:
            def read(window: Window) -> Array:
                wanted = np.array(places[window[axis]])
                parts = [
                    level.read(_with(window, axis, slice(int(run[0]), int(run[-1]) + 1)))
                    for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
                ]
                return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)

            return Level(_with(level.shape, axis, len(places)), read, level.chunks)

        def chosen(values: Sequence[V]) -> tuple[V, ...]:
            return tuple(values[at] for at in places) if len(values) == self.shape[axis] else ()

        scene = replace(self, levels=tuple(map(narrowed, self.levels)))
        if self.planes is not None and self.planes.shape[axis] > 1:
            scene = replace(scene, planes=self.planes.take(places, axis))
        if self.axes[axis] == "T":
            return replace(scene, frames=chosen(self.frames or range(self.shape[axis])))
        if self.axes[axis] == "C":
            names, exposures = chosen(self.channel_names), chosen(self.exposures_s)
            return replace(scene, channel_names=names, exposures_s=exposures)
        return scene

    def at(self, axis: int, index: int) -> "Scene":
        """Return the scene at one place along an axis, without that axis."""

        def narrowed(level: Level) -> Level:
            def read(window: Window) -> Array:
                full = (*window[:axis], slice(index, index + 1), *window[axis:])
                return level.read(full).squeeze(axis)

            shape, chunks = ((*s[:axis], *s[axis + 1 :]) for s in (level.shape, level.chunks))
            return Level(shape, read, chunks)

        axes = self.axes[:axis] + self.axes[axis + 1 :]
        planes = None if self.planes is None else self.planes.take(index, axis, mode="clip")
        return replace(self, axes=axes, levels=tuple(map(narrowed, self.levels)), planes=planes)


def _with(values: tuple[V, ...], at: int, value: V) -> tuple[V, ...]:
    return (*values[:at], value, *values[at + 1 :])


def by_planes(
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
    plane_chunks: tuple[int, ...],
    read_plane: Callable[[tuple[int, ...], Window], Array],
) -> Level:
    """Return a level that is stored as planes: the last `len(plane_chunks)` axes."""
    outer = len(shape) - len(plane_chunks)

    def read(window: Window) -> Array:
        lengths = window_shape(window)
        starts = [part.start for part in window[:outer]]
        if math.prod(lengths[:outer]) == 1:
            return read_plane(tuple(starts), window[outer:]).reshape(lengths)
        pixels = np.empty(lengths, dtype.newbyteorder("="))
        for offsets in np.ndindex(lengths[:outer]):
            index = tuple(start + offset for start, offset in zip(starts, offsets, strict=True))
            pixels[offsets] = read_plane(index, window[outer:])
        return pixels

    return Level(shape, read, (1,) * outer + plane_chunks)


def window_shape(window: Window) -> tuple[int, ...]:
    """Return the shape of what a window holds."""
    return tuple(part.stop - part.start for part in window)


def refuse_absurd(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[np.generic], stored_bytes: int | None = None
) -> None:
    """Refuse a size that no image has, or that a file of `stored_bytes` cannot hold."""
    claimed = math.prod(map(int, shape)) * dtype.itemsize
    if max(shape) > MAX_SIDE or claimed > MAX_TERABYTES * 10**12:
        limit = f"{MAX_SIDE:,} along an axis and {MAX_TERABYTES} TB in all"
    elif stored_bytes and claimed > max(HARMLESS_BYTES, MAX_COMPRESSION * stored_bytes):
        limit = f"{MAX_COMPRESSION:,} times the file's own {stored_bytes:,} bytes"
    else:
        return
    raise InputError(
        f"{path.name} claims {' × '.join(f'{length:,}' for length in shape)} pixels, and the "
        f"limit is {limit}; export it again, or a part of it."
    )


def refuse_many_planes(path: Path, count: int) -> None:
    """Refuse more planes than can be listed."""
    if count > MAX_PLANES:
        raise InputError(
            f"{path.name} claims {count:,} planes, and the limit is {MAX_PLANES:,}; "
            "export a part of it."
        )


def is_specimen(name: str) -> bool:
    """Tell a series by its name from the pictures that slide scanners add."""
    return not _NO_SPECIMEN.fullmatch(name.strip().lower())
