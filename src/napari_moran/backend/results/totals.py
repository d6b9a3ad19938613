"""Sums over each object's pixels, from which its measurements follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_moran.backend.compiled import in_bands, kernel_without_nan
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import Frame, as_volume

# Columns of the running sums, and of the running maxima (minima are negated).
_N, _Z, _Y, _X, _ZZ, _YY, _XX, _ZY, _ZX, _YX, _TOTAL, _EXISTING, _AT_TOP, _AT_EDGE = range(14)
_Z0, _Y0, _X0, _Z1, _Y1, _X1, _LOWEST, _HIGHEST = range(8)
_PRODUCTS = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]
# Values at which cameras clip, and how many pixels at the image's maximum make a plateau.
_FULL_SCALES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_PLATEAU_PIXELS = 4


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums and maxima, a row an object. Places are z, y and x, also in a plane.

    Those of an object's pieces can be put together, so a frame can be measured in chunks.
    `top` is the frame's highest value, and `others` names the further pictures that were summed.
    """

    sums: Array
    maxima: Array
    top: float
    others: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, frame: Frame, labels: Array, count: int, others: Mapping[str, Frame] | None = None
    ) -> "Totals":
        """Sum over int32 labels from 1 to `count`, in one pass over each picture."""
        sums, maxima = _accumulate(frame, labels, count)
        more = [
            _accumulate(other, labels, count)[0][:, [_TOTAL, _EXISTING]]
            for other in (others or {}).values()
        ]
        return cls(np.hstack([sums, *more]), maxima, frame.limits[1], tuple(others or ()))

    @classmethod
    def joined(cls, parts: Sequence["Totals"], labels: Array, count: int) -> "Totals":
        """Add each row of the parts to the object in `labels`, from 1 to `count`; 0 is none."""
        sums = np.zeros((count + 1, parts[0].sums.shape[1]))
        maxima = np.full((count + 1, _HIGHEST + 1), -np.inf)
        np.add.at(sums, labels, np.concatenate([part.sums for part in parts]))
        np.maximum.at(maxima, labels, np.concatenate([part.maxima for part in parts]))
        return replace(parts[0], sums=sums[1:], maxima=maxima[1:])

    def rows(self, index: Array) -> "Totals":
        """Return some of the rows."""
        return replace(self, sums=self.sums[index], maxima=self.maxima[index])

    def moved(self, corner: Sequence[int]) -> "Totals":
        """Return the totals of a frame that begins at `corner` of a larger one."""
        shift = np.array([0, *corner][-3:], float)
        sums, maxima = self.sums.copy(), self.maxima.copy()
        before = self.sums[:, _Z : _X + 1]
        after = sums[:, _Z : _X + 1] = before + self.sizes[:, None] * shift
        for column, (a, b) in enumerate(_PRODUCTS, _ZZ):
            sums[:, column] += shift[a] * before[:, b] + shift[b] * after[:, a]
        maxima[:, _Z0 : _X1 + 1] += np.r_[-shift, shift]
        return replace(self, sums=sums, maxima=maxima)

    @property
    def sizes(self) -> Array:
        """The number of pixels of each object."""
        return self.sums[:, _N]

    @property
    def centres(self) -> Array:
        """The mean place of each object's pixels."""
        return np.asarray(self.sums[:, _Z : _X + 1] / self.sizes[:, None])

    @property
    def covariances(self) -> Array:
        """Each object's 3 × 3 second moments about its centre."""
        second = self.sums[:, [[_ZZ, _ZY, _ZX], [_ZY, _YY, _YX], [_ZX, _YX, _XX]]]
        centres = self.centres
        # A pixel is a square, not a point, which adds 1/12 along each axis.
        spread = second / self.sizes[:, None, None] + np.eye(3) / 12
        return np.asarray(spread - centres[:, :, None] * centres[:, None, :])

    @property
    def boxes(self) -> Array:
        """Each object's first z, y and x, and then its last."""
        return (self.maxima[:, _Z0 : _X1 + 1] * [-1, -1, -1, 1, 1, 1]).astype(np.int64)

    @property
    def at_edge(self) -> Array:
        """Which objects reach the frame's border or a pixel that does not exist."""
        return self.sums[:, _AT_EDGE] > 0

    @property
    def saturated(self) -> Array:
        """Which objects hold pixels that the camera clipped."""
        return self.sums[:, _AT_TOP] >= (1 if self.top in _FULL_SCALES else _PLATEAU_PIXELS)

    def extreme(self, *, lowest: bool = False) -> Array:
        """Return each object's highest or lowest value; NaN if none of its pixels exists."""
        values = -self.maxima[:, _LOWEST] if lowest else self.maxima[:, _HIGHEST]
        return np.where(np.isfinite(values), values, np.nan)

    def intensity(self, other: str | None = None) -> tuple[Array, Array]:
        """Return the sum and the mean of the pixels that exist, in the frame or another picture."""
        at = _TOTAL if other is None else _AT_EDGE + 1 + 2 * self.others.index(other)
        total, existing = self.sums[:, at], self.sums[:, at + 1]
        return total, total / np.where(existing > 0, existing, np.nan)


def _accumulate(frame: Frame, labels: Array, count: int) -> tuple[Array, Array]:
    pixels = frame.floats.reshape(-1)
    valid = np.empty(0, bool) if frame.valid is None else frame.valid.reshape(-1)
    shape, flat, top = as_volume(labels).shape, labels.reshape(-1), frame.limits[1]

    def band(start: int, stop: int) -> tuple[Array, Array]:
        sums = np.zeros((count + 1, _AT_EDGE + 1))
        maxima = np.full((count + 1, _HIGHEST + 1), -np.inf)
        _add_rows(flat, pixels, valid, shape, top, start, stop, sums, maxima)
        return sums[1:], maxima[1:]

    sums, maxima = zip(
        *in_bands(band, labels.size // labels.shape[-1], labels.shape[-1] // 8), strict=True
    )
    return np.add.reduce(sums), np.maximum.reduce(maxima)


@kernel_without_nan
def _add_rows(
    labels: Array,
    pixels: Array,
    valid: Array,
    shape: tuple[int, ...],
    top: float,
    start: int,
    stop: int,
    sums: Array,
    maxima: Array,
) -> None:
    """Add each run of one label along a row to that label's sums."""
    depth, height, width = shape
    for row in range(start, stop):
        z, y = row // height, row % height
        outer = (y == 0) | (y == height - 1) | ((depth > 1) & ((z == 0) | (z == depth - 1)))
        first, deep = row * width, height * width * (depth > 1)
        end = first
        while end < first + width:
            begin, label = end, labels[end]
            while end < first + width and labels[np.uint64(end)] == label:
                end += 1
            if not 0 < label < len(sums):
                continue
            total, lowest, highest, existing, at_top = 0.0, np.inf, -np.inf, 0, 0
            for at in range(np.uint64(begin), np.uint64(end)):
                if len(valid) == 0 or valid[at]:
                    value = np.float64(pixels[at])
                    total += value
                    lowest = value if value < lowest else lowest
                    highest = value if value > highest else highest
                    existing += 1
                    at_top += value == top
            edge = outer | (begin == first) | (end == first + width)
            if len(valid) and not edge:
                whole = valid[begin - 1] & valid[end]
                for on in range(begin, end):
                    whole &= valid[on - width] & valid[on + width]
                    whole &= valid[on - deep] & valid[on + deep]
                edge = not whole
            n, left, right = end - begin, begin - first, end - first - 1
            x = (left + right) / 2
            xx = x * x + (n * n - 1) / 12
            k, j = float(z), float(y)
            moments = 1.0, k, j, x, k * k, j * j, xx, k * j, k * x, j * x
            for column in range(_TOTAL):
                sums[label, column] += n * moments[column]
            sums[label, _TOTAL] += total
            sums[label, _EXISTING] += existing
            sums[label, _AT_TOP] += at_top
            sums[label, _AT_EDGE] += edge
            extremes = -k, -j, -float(left), k, j, float(right), -lowest, highest
            for column in range(_HIGHEST + 1):
                old, new = maxima[label, column], extremes[column]
                maxima[label, column] = new if new > old else old
