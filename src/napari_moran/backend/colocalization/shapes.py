"""Objects as runs of pixels along rows, which are quick to move and to compare."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_moran.backend.colocalization.channel import Channel
from napari_moran.backend.image import Array
from napari_moran.backend.results.annotation import nearest_pixels
from napari_moran.backend.source.frame import as_rows, as_volume

# The columns of a run. Rows are counted through the whole volume, and STOP is past its end.
ROW, START, STOP, OWNER = range(4)


@dataclass(frozen=True, eq=False)
class Shapes:
    """The parts of a channel's objects that lie in the region.

    Attributes
    ----------
    runs
        In reading order, with owners numbered from 0.
    kept
        For each owner, its row in the channel's table.
    shape
        Always (Z, Y, X).
    points
        The exact position of each owner, if the objects are points.
    """

    runs: Array
    kept: Array
    shape: tuple[int, ...]
    points: Array | None

    @classmethod
    def of(cls, channel: Channel, inside: Array) -> "Shapes":
        """Cut a channel's objects to a mask. A point is the pixel that it lies in."""
        if channel.labels is None:
            pixels, in_image = nearest_pixels(channel.centres, channel.shape)
            row, x = np.divmod(np.ravel_multi_index(pixels, channel.shape), channel.shape[-1])
            runs = np.column_stack([row, x, x + 1, np.flatnonzero(in_image)])[inside[pixels]]
            runs = runs[np.lexsort((runs[:, START], runs[:, ROW]))]
        else:
            runs = _runs(as_rows(channel.labels * inside))
        kept, runs[:, OWNER] = np.unique(runs[:, OWNER], return_inverse=True)
        points = channel.centres[kept] if channel.labels is None else None
        return cls(runs, kept, as_volume(inside).shape, points)

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def by_owner(self) -> tuple[Array, Array]:
        """The runs sorted by owner, and where each owner's begin, with the total last."""
        runs = self.runs[np.argsort(self.runs[:, OWNER], kind="stable")]
        return runs, np.searchsorted(runs[:, OWNER], np.arange(len(self) + 1))

    @cached_property
    def sizes(self) -> Array:
        """Each owner's number of pixels."""
        lengths = self.runs[:, STOP] - self.runs[:, START]
        return np.bincount(self.runs[:, OWNER], lengths, len(self)).astype(np.int64)

    @cached_property
    def anchors(self) -> Array:
        """The flat index of a pixel in the middle of each owner."""
        runs, begins = self.by_owner
        middle = runs[(begins[:-1] + begins[1:]) // 2]
        return middle[:, ROW] * self.shape[2] + (middle[:, START] + middle[:, STOP]) // 2

    @cached_property
    def pixels(self) -> Array:
        """The flat index of every pixel, owner by owner."""
        runs, _ = self.by_owner
        lengths = runs[:, STOP] - runs[:, START]
        first = runs[:, ROW] * self.shape[2] + runs[:, START] - (np.cumsum(lengths) - lengths)
        return np.asarray(np.repeat(first, lengths) + np.arange(lengths.sum()))

    def mask(self) -> Array:
        """Return a volume that is True on the objects."""
        mask = np.zeros(self.shape, bool)
        mask.reshape(-1)[self.pixels] = True
        return mask

    def least(self, volume: Array) -> Array:
        """Return the lowest value of a volume under each owner."""
        begins = np.cumsum(self.sizes) - self.sizes
        return np.minimum.reduceat(volume.reshape(-1)[self.pixels], begins)


def _runs(rows: Array) -> Array:
    changes = np.ones((len(rows), rows.shape[1] + 1), bool)
    np.not_equal(rows[:, 1:], rows[:, :-1], out=changes[:, 1:-1])
    row, x = np.divmod(np.flatnonzero(changes), changes.shape[1])
    starts = np.flatnonzero(x < rows.shape[1])
    labels = rows[row[starts], x[starts]]
    return np.column_stack([row[starts], x[starts], x[starts + 1], labels - 1])[labels > 0]
