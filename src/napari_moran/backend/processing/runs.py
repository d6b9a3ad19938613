"""A mask as runs of pixels along its rows, which are far fewer than its pixels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.basins import leader
from napari_moran.backend.processing.filters import places_where
from napari_moran.backend.source.frame import as_volume


@dataclass(frozen=True, eq=False)
class Runs:
    """Ascending ranges of flat indices into a volume of this `shape`.

    The indices count one more row and column, which are empty, so that no run touches the next
    row's or plane's by wrapping around.
    """

    shape: tuple[int, ...]
    starts: Array
    stops: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        """Find where a plane or volume is not 0."""
        depth, height, width = shape = as_volume(mask).shape
        flat = np.zeros(1 + depth * (height + 1) * (width + 1), bool)
        np.not_equal(mask, 0, out=flat[1:].reshape(depth, height + 1, width + 1)[:, :-1, :-1])
        changes = places_where(lambda part: flat[1:][part] != flat[:-1][part], flat.size - 1)
        return cls(shape, changes[::2].copy(), changes[1::2].copy())

    @cached_property
    def places(self) -> tuple[Array, Array, Array]:
        """The z, y and x of each run's first pixel."""
        rows, x = np.divmod(self.starts, self.shape[2] + 1)
        return *np.divmod(rows, self.shape[1] + 1), x

    def pieces(self, *, diagonal: bool = True) -> tuple[Array, int]:
        """Number each run's connected piece from 1, in the order of the rows, and count them."""
        depth, height, width = self.shape
        earlier = [(0, 1), *product([1] * (depth > 1), (-1, 0, 1) if diagonal else (0,))]
        shifts = np.array([(z * (height + 1) + y) * (width + 1) for z, y in earlier])
        leaders = np.arange(len(self.starts), dtype=np.uint32)
        _link(self.starts, self.stops, shifts, int(diagonal), leaders)
        numbers = np.cumsum(leaders == np.arange(len(leaders)))
        return numbers[leaders], int(numbers[-1:].sum())

    def holes(self) -> Array:
        """Return a row for each gap that is enclosed within its plane.

        It holds the number of pixels, z, the first y and x, and the last y and x.
        """
        depth, height, width = self.shape
        starts = np.concatenate([[-width - 1], self.stops])
        stops = np.concatenate([self.starts, [depth * (height + 1) * (width + 1)]])
        pieces, count = Runs((1, height, width), starts, stops).pieces(diagonal=False)
        enclosed = np.flatnonzero(pieces > 1)
        if not enclosed.size:
            return np.empty((0, 6), int)
        gaps, hole = Runs(self.shape, starts[enclosed], stops[enclosed]), pieces[enclosed] - 2
        (z, y, x), sizes = gaps.places, gaps.stops - gaps.starts
        ends = np.full((count - 1, 5), -height - width)
        np.maximum.at(ends, hole, np.column_stack([z, -y, -x, y, x + sizes - 1]))
        return np.column_stack([np.bincount(hole, sizes).astype(int), abs(ends)])

    def at(self, pixels: tuple[Array, ...], values: Array) -> Array:
        """Return the value of the run over each of some pixels, or 0."""
        depth, height, width = self.shape
        flat = np.ravel_multi_index(pixels, (depth, height + 1, width + 1)[-len(pixels) :])
        run = np.searchsorted(self.starts, flat, "right")
        return np.asarray(np.append(0, values)[run] * (flat < np.append(0, self.stops)[run]))

    def painted(self, values: Array) -> Array:
        """Return an int32 volume with each run's value on its pixels."""
        volume = np.zeros(self.shape, np.int32)
        starts, sizes = np.ravel_multi_index(self.places, self.shape), self.stops - self.starts

        def paint(a: int, b: int) -> None:
            _paint(starts[a:b], sizes[a:b], values[a:b], volume.reshape(-1))

        in_bands(paint, len(starts), 4)
        return volume


@kernel
def _link(starts: Array, stops: Array, shifts: Array, slack: int, leaders: Array) -> None:
    """Lead each run to the first that it is connected with, over runs `shifts` further back."""
    for shift in shifts:
        first = 0
        for run in range(len(starts)):
            while stops[first] + slack <= starts[run] - shift:
                first += 1
            for other in range(first, run):
                if starts[other] >= stops[run] - shift + slack:
                    break
                a, b = leader(leaders, leaders[run]), leader(leaders, leaders[other])
                leaders[a] = leaders[b] = a if a < b else b
    for run in range(len(starts)):
        leaders[run] = leaders[leaders[run]]


@kernel
def _paint(starts: Array, sizes: Array, values: Array, flat: Array) -> None:
    for run in range(len(starts)):
        start, value = np.uint64(starts[run]), values[run]
        for n in range(np.uint64(sizes[run])):
            flat[start + n] = value
