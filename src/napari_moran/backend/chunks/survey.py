"""The numbers that describe a whole frame, gathered a part at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from napari_moran.backend.chunks import limits
from napari_moran.backend.chunks.tasks import Tasks
from napari_moran.backend.chunks.tiles import Tile, core_shape, cut
from napari_moran.backend.source.frame import Frame, Whole
from napari_moran.backend.source.stacks import Index, Stack

T = TypeVar("T")

_SPARSE = (..., slice(None, None, 8), slice(None, None, 8))


class Survey:
    """Reads one frame of a stack, in parts that do not overlap."""

    def __init__(self, stack: Stack, index: Index, tasks: Tasks) -> None:
        self._read, self._tasks = partial(stack.frame, index), tasks
        self._shape = shape = stack.shape[len(index) :]
        none, ones = (0,) * len(shape), (1,) * len(shape)
        # The parts of a volume are several slices deep, and have more pixels to match.
        units = (16, 256, 256) if len(shape) == 3 else (64, 64)
        pixels = limits.SAMPLE_PIXELS * (4 if len(shape) == 3 else 1)
        self._parts = cut(shape, core_shape(shape, none, units, pixels), none, ones)

    @cached_property
    def whole(self) -> Whole:
        """How many pixels exist, and their extremes."""
        lows, highs = zip(*[own for n, own, _ in self._seen if n] or [(0.0, 0.0)], strict=True)
        return Whole(self._shape, sum(n for n, _, _ in self._seen), (min(lows), max(highs)))

    def each(self, function: Callable[[Frame], T]) -> list[T]:
        """Return `function` of each part."""
        work = partial(_on_part, self._read, function)
        return self._tasks.map(work, self._parts, pixels=self._parts[0].size, steps=3)

    def samples(self) -> list[Frame]:
        """Return a few parts, from the emptiest to the busiest."""
        counts, _, spreads = zip(*self._seen, strict=True)
        usable = [at for at, sd in enumerate(spreads) if sd and 4 * counts[at] >= max(counts)]
        ranked = sorted(usable, key=spreads.__getitem__) or [int(np.argmax(counts))]
        chosen = np.unique(np.linspace(0, len(ranked) - 1, limits.SAMPLES).round().astype(int))
        boxes = [self._parts[ranked[at]].core for at in chosen]
        return [replace(self._read(box=box), whole=self.whole) for box in boxes]

    @cached_property
    def _seen(self) -> list[tuple[int, tuple[float, float], float]]:
        return self.each(_describe)


def _on_part(read: Callable[..., Frame], function: Callable[[Frame], T], part: Tile) -> T:
    return function(read(box=part.core))


def _describe(frame: Frame) -> tuple[int, tuple[float, float], float]:
    values = frame.pixels[_SPARSE]
    if frame.valid is not None:
        values = values[frame.valid[_SPARSE]]
    return frame.count, frame.limits, float(values.std()) if values.size else 0.0
