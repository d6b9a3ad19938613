"""A movie's labels, made a frame at a time, since all of them at once may not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from napari_moran.backend.image import Array

Key = int | slice


@dataclass(frozen=True, eq=False)
class LazyLabels:
    """Int32 labels with time first, which can be indexed like an array or made into one."""

    shape: tuple[int, ...]
    frame: Callable[[int], Array]
    dtype = np.dtype(np.int32)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of pixels."""
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Key | tuple[Key, ...]) -> Array:
        time, *rest = (
            key if isinstance(key, tuple) and key else (slice(None) if key == () else key,)
        )
        if not isinstance(time, slice | int | np.integer):
            return np.asarray(self)[key]
        frames = range(len(self))[time]
        if isinstance(frames, int):
            return self.frame(frames)[tuple(rest)]
        shape = np.broadcast_to(0, self.shape[1:])[tuple(rest)].shape
        block = np.empty((len(frames), *shape), self.dtype)
        for at, frame in enumerate(frames):
            block[at] = self.frame(frame)[tuple(rest)]
        return block

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


@dataclass(frozen=True, eq=False)
class SparseFrames:
    """The labelled pixels of each frame; called with a frame's number, it draws them."""

    shape: tuple[int, ...]
    frames: dict[int, tuple[Array, Array]]

    def add(self, frame: int, labels: Array, offset: int) -> None:
        """Keep a frame, with its numbers raised by `offset`."""
        places = np.flatnonzero(labels.ravel() != 0)
        numbers = labels.ravel()[places] + np.int32(offset)
        self.frames[frame] = places.astype(np.min_scalar_type(labels.size)), numbers

    def __call__(self, frame: int) -> Array:
        labels = np.zeros(self.shape, np.int32)
        places, numbers = self.frames[frame]
        labels.ravel()[places] = numbers
        return labels
