"""The pixels inside outlines, by ImageJ's rule: those whose centre is enclosed.

An outline is a list of rings, each with rows of y, x; a ring inside another is a hole.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array

MAX_CROSSINGS = 50_000_000
# No larger labels are painted.
MAX_PIXELS = 500_000_000
# A centre that lies on an edge goes to the outline on its left, whatever the rounding.
_TIE = 1e-8


class Runs(NamedTuple):
    """Stretches of pixels along rows, sorted by the outline that they are in."""

    outline: Array
    row: Array
    start: Array
    stop: Array

    def areas(self, count: int) -> Array:
        """Return each outline's number of pixels."""
        return np.bincount(self.outline, self.stop - self.start, count)

    def centres(self, count: int) -> Array:
        """Return each outline's centre; NaN if it holds no pixel."""
        lengths, middles = self.stop - self.start, (self.start + self.stop - 1) / 2
        sums = [np.bincount(self.outline, lengths * along, count) for along in (self.row, middles)]
        with np.errstate(invalid="ignore"):
            return np.stack(sums, axis=1) / self.areas(count)[:, None]


def runs_inside(outlines: Sequence[Sequence[Array]], shape: tuple[int, ...]) -> Runs:
    """Return the pixels of all outlines, cut to a plane of `shape`, at the cost of their edges."""
    rings = [ring for outline in outlines for ring in outline]
    lengths = np.array([len(ring) for ring in rings], np.intp)
    owners = np.repeat(np.arange(len(outlines)), [len(outline) for outline in outlines])
    y, x = np.concatenate([np.empty((0, 2)), *rings]).T
    following = np.arange(1, len(y) + 1)
    ends = np.cumsum(lengths)[lengths > 0]
    following[ends - 1] = ends - lengths[lengths > 0]

    next_row = np.clip(np.floor(y + 1), 0, shape[0]).astype(np.intp)
    counts = np.abs(next_row[following] - next_row)
    if counts.sum() > MAX_CROSSINGS:
        raise InputError(
            f"The outlines are longer than the limit of {MAX_CROSSINGS:,} pixels in all; "
            "check their unit, or split the file."
        )
    edge = np.repeat(np.arange(len(y)), counts)
    end = following[edge]
    row = np.minimum(next_row[edge], next_row[end])
    row += np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    crossing = x[edge] + (row - y[edge]) / (y[end] - y[edge]) * (x[end] - x[edge])
    column = np.clip(np.floor(crossing + 1 + _TIE), 0, shape[1]).astype(np.intp)
    outline = np.repeat(owners, lengths)[edge]
    order = np.lexsort((column, outline * shape[0] + row))
    enter, leave = order[::2], order[1::2]
    return Runs(outline[enter], row[enter], column[enter], column[leave])


def fill(rings: Sequence[Array], shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Array]:
    """Return the part of a plane that an outline covers, and the outline's mask within it."""
    runs = runs_inside([rings], shape)
    if not len(runs.row):
        return (slice(0, 0), slice(0, 0)), np.zeros((0, 0), bool)
    top, left = int(runs.row.min()), int(runs.start.min())
    bottom, right = int(runs.row.max()) + 1, int(runs.stop.max())
    mask = np.zeros((bottom - top, right - left), np.int32)
    paint(mask, runs.row - top, runs.start - left, runs.stop - left, runs.outline + 1)
    return (slice(top, bottom), slice(left, right)), mask > 0


@kernel
def paint(labels: Array, rows: Array, starts: Array, stops: Array, numbers: Array) -> None:
    """Write runs into 2-D labels; later ones cover earlier ones."""
    for run in range(len(rows)):
        for x in range(starts[run], stops[run]):
            labels[rows[run], x] = numbers[run]


def ellipse(corners: Array) -> Array:
    """Return the ring of the ellipse in a box, given by its four corners in turn."""
    corners = np.asarray(corners, float)
    half_sides = np.stack([corners[1] - corners[0], corners[2] - corners[1]]) / 2
    # So many vertices keep the ring within a thousandth of a pixel of the curve.
    count = 4 * int(np.clip(np.nan_to_num(18 * np.abs(half_sides).max() ** 0.5), 8, 1000))
    angles = np.arange(count) * (2 * np.pi / count)
    return corners.mean(axis=0) + np.stack([np.cos(angles), np.sin(angles)], axis=1) @ half_sides
