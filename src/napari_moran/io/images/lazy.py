"""An array that stays in its file until a part of it is asked for."""

import math
import operator
from collections.abc import Callable
from pathlib import Path
from types import EllipsisType

import numpy as np
from numpy.typing import DTypeLike

from napari_moran.backend.image import Array
from napari_moran.io.images.scene import Level, Window, window_shape
from napari_moran.io.reading import reading

Key = int | slice | EllipsisType | tuple[int | slice | EllipsisType, ...]


class LazyArray:
    """Indexing with numbers and slices reads that part alone, and gives a NumPy array.

    It can be shared by threads. Pickled, it holds only what `reopen` needs to find it again.
    """

    def __init__(
        self,
        path: Path,
        level: Level,
        dtype: np.dtype[np.generic],
        reopen: tuple[Callable[..., "LazyArray"], tuple[object, ...]],
    ) -> None:
        self.shape = level.shape
        self.chunks = level.chunks
        self.dtype = dtype.newbyteorder("=")
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * dtype.itemsize
        self._path, self._read, self._reopen = path, level.read, reopen

    def __getitem__(self, key: Key) -> Array:
        window: list[slice] = []
        rest: list[int | slice] = []
        for part, length in zip(self._expanded(key), self.shape, strict=True):
            chosen = range(length)[part]
            if isinstance(chosen, int):
                window.append(slice(chosen, chosen + 1))
                rest.append(0)
            else:
                low, high = sorted((chosen[0], chosen[-1])) if chosen else (0, -1)
                window.append(slice(low, high + 1))
                rest.append(slice(None, None, chosen.step))
        if 0 in (shape := window_shape(tuple(window))):
            return np.empty(shape, self.dtype)[tuple(rest)]
        with reading(self._path):
            return self._read(tuple(window)).astype(self.dtype, copy=False)[tuple(rest)]

    def thinned(self, steps: tuple[int, ...]) -> "LazyArray":
        """Return every so-many-th pixel along each axis, still unread."""

        def read(window: Window) -> Array:
            key = (slice(p.start * n, p.stop * n, n) for p, n in zip(window, steps, strict=True))
            return self[tuple(key)].copy()  # a view would keep the pixels in between

        shape, chunks = (
            tuple(-(-length // step) for length, step in zip(each, steps, strict=True))
            for each in (self.shape, self.chunks)
        )
        reopen = (LazyArray.thinned, (self, steps))
        return LazyArray(self._path, Level(shape, read, chunks), self.dtype, reopen)

    def _expanded(self, key: Key) -> list[int | slice]:
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
        given = [p if isinstance(p, slice) else operator.index(p) for p in parts if p is not ...]
        if len(given) > self.ndim:
            raise IndexError(f"Too many indices for an array of {self.ndim} dimensions.")
        given[gap:gap] = [slice(None)] * (self.ndim - len(given))
        return given

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Callable[..., "LazyArray"], tuple[object, ...]]:
        return self._reopen

    def __repr__(self) -> str:
        return f"<{self.shape} {self.dtype} in {self._path.name}>"
