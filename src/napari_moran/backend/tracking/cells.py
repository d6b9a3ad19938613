"""Giving a cell one number through a movie, whose frames each number their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.summaries import FrameFacts
from napari_moran.backend.tracking.linking import assign

# Every so many pixels along y and x are enough to tell which cell is which.
_STEP = 3


class CellNumbers:
    """A cell takes the number of the one that it overlaps most, as each was last seen.

    A new cell keeps its own number, unless another has had that.
    """

    def __init__(self) -> None:
        self._last: Array = np.zeros((), np.int64)
        self._used = {0}

    def carry(self, outlines: Array, facts: FrameFacts, spots: Array) -> tuple[FrameFacts, Array]:
        """Return the next frame's facts, and the cell of each of its spots, in these numbers."""
        assert facts.cells is not None
        own = outlines[..., ::_STEP, ::_STEP]
        cells = np.union1d(np.append(facts.cells["cell"], 0), own)
        rows, last = np.searchsorted(cells, own), np.broadcast_to(self._last, own.shape)
        number = np.zeros(len(cells), np.int64)
        if (both := (own > 0) & (last > 0)).any():
            pairs, shared = np.unique(last[both] * len(cells) + rows[both], return_counts=True)
            earlier, same = assign(*np.divmod(pairs, len(cells)), shared.astype(float))
            number[same] = earlier
        for row in np.flatnonzero(number == 0)[1:]:
            number[row] = max(self._used) + 1 if cells[row] in self._used else cells[row]
            self._used.add(int(number[row]))
        self._last = np.where(own > 0, number[rows], np.where(np.isin(last, number), 0, last))
        renumbered = {**facts.cells, "cell": number[np.searchsorted(cells, facts.cells["cell"])]}
        return replace(facts, cells=renumbered), number[np.searchsorted(cells, spots)]


def with_lasting_cells(objects: Objects, table: pd.DataFrame) -> tuple[Objects, pd.DataFrame]:
    """Return a result and its spots, in the order of `t`, with one number for each cell."""
    outlines = objects.outlines
    if outlines is None or outlines.names or outlines.overlaps:  # ROIs hold for every frame
        return objects, table
    known, frames, cell = CellNumbers(), [*objects.frames], table["cell"].to_numpy().copy()
    starts = np.searchsorted(table["t"], np.arange(len(frames) + 1))
    for t, labels in enumerate(np.broadcast_to(outlines.labels, objects.stack.shape)):
        if frames[t].cells is not None:
            own = slice(starts[t], starts[t + 1])
            frames[t], cell[own] = known.carry(labels, frames[t], cell[own])
    return replace(objects, frames=tuple(frames)), table.assign(cell=cell)
