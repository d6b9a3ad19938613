"""Points sorted into square bins, for the millions of look-ups that random draws need.

SciPy's KDTree takes seven times as long over them, which is seconds.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array


class PointGrid(NamedTuple):
    """(z, y, x) in pixel widths, bin by bin, and where each bin begins, with the total last."""

    places: Array
    begins: Array
    side: float
    rows: int
    columns: int

    @classmethod
    def of(cls, places: Array, height: float, width: float) -> "PointGrid":
        """Sort points into bins that hold about one each."""
        side = max(math.sqrt(height * width / len(places)), 1)
        rows, columns = int(height / side) + 1, int(width / side) + 1
        row, column = (places[:, 1:] / side).astype(np.int64).clip(0, (rows - 1, columns - 1)).T
        bins = row * columns + column
        order = np.argsort(bins)
        begins = np.searchsorted(bins[order], np.arange(rows * columns + 1))
        return cls(places[order], begins, float(side), rows, columns)

    def gaps(self, pixels: Array, within: Array, shape: Array, steps: Array, reach: float) -> Array:
        """Return the distance to the nearest point, or infinity if that is past `reach`.

        Row n of `pixels` holds flat indices, and `within[n]` is where to stand in each of them.
        """
        gaps = np.empty(pixels.shape, np.float32)
        _search(*self, pixels, within, shape, steps, reach, gaps)
        return gaps


@kernel
def _search(
    places: Array,
    begins: Array,
    side: float,
    rows: int,
    columns: int,
    pixels: Array,
    within: Array,
    shape: Array,
    steps: Array,
    reach: float,
    gaps: Array,
) -> None:
    """Look in an ever larger square of bins, until the nearest point must be in it."""
    for point in range(len(pixels)):
        for draw in range(pixels.shape[1]):
            line = pixels[point, draw] // shape[2]
            z = (line // shape[1] + within[point, 0]) * steps[0]
            y = (line % shape[1] + within[point, 1]) * steps[1]
            x = (pixels[point, draw] - line * shape[2] + within[point, 2]) * steps[2]
            radius = min(side, reach)
            while True:
                best = np.inf
                left = min(max(int((x - radius) / side), 0), columns - 1)
                right = min(int((x + radius) / side), columns - 1)
                top = min(max(int((y - radius) / side), 0), rows - 1)
                for row in range(top, min(int((y + radius) / side) + 1, rows)):
                    for at in range(
                        begins[row * columns + left], begins[row * columns + right + 1]
                    ):
                        apart = (places[at, 0] - z) ** 2 + (places[at, 1] - y) ** 2
                        best = min(best, apart + (places[at, 2] - x) ** 2)
                best = np.sqrt(best)
                if best <= radius or radius >= reach:
                    break
                radius = min(best * 1.000001, 2 * radius, reach)
            gaps[point, draw] = best if best <= reach else np.inf
