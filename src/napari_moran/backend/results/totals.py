"""Sums over each object's pixels, from which its measurements follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_moran.backend.compiled import in_bands, kernel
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
    volume, pixels = as_volume(labels), as_volume(frame.floats)
    valid = np.empty((0, 0, 0), bool) if frame.valid is None else as_volume(frame.valid)
    top = frame.limits[1]

    def band(start: int, stop: int) -> tuple[Array, Array]:
        sums = np.zeros((count + 1, _AT_EDGE + 1))
        maxima = np.full((count + 1, _HIGHEST + 1), -np.inf)
        _add_rows(volume, pixels, valid, top, start, stop, sums, maxima)
        return sums[1:], maxima[1:]

    sums, maxima = zip(
        *in_bands(band, labels.size // labels.shape[-1], labels.shape[-1]), strict=True
    )
    return np.add.reduce(sums), np.maximum.reduce(maxima)


@kernel
def _add_rows(
    labels: Array,
    pixels: Array,
    valid: Array,
    top: float,
    start: int,
    stop: int,
    sums: Array,
    maxima: Array,
) -> None:
    """Add each run of one label along a row to that label's sums."""
    depth, height, width = labels.shape
    for row in range(start, stop):
        z, y = row // height, row % height
        outer = y == 0 or y == height - 1 or (depth > 1 and (z == 0 or z == depth - 1))
        below, above = max(z - 1, 0), min(z + 1, depth - 1)
        x = 0
        while x < width:
            label, begin = labels[z, y, x], x
            if not 0 < label < len(sums):
                x += 1
                continue
            total, lowest, highest, existing, at_top = 0.0, np.inf, -np.inf, 0, 0
            while x < width and labels[z, y, x] == label:
                if not valid.size or valid[z, y, x]:
                    value = np.float64(pixels[z, y, x])
                    total += value
                    lowest, highest = min(lowest, value), max(highest, value)
                    existing += 1
                    at_top += value == top
                x += 1
            edge = outer or begin == 0 or x == width
            if valid.size and not edge:
                whole = valid[z, y, begin - 1] & valid[z, y, x]
                for at in range(begin, x):
                    whole &= valid[z, y - 1, at] & valid[z, y + 1, at]
                    whole &= valid[below, y, at] & valid[above, y, at]
                edge = not whole
            n, middle = x - begin, (begin + x - 1) / 2
            own = sums[label]
            own[_N] += n
            own[_Z] += n * z
            own[_Y] += n * y
            own[_X] += n * middle
            own[_ZZ] += n * z * z
            own[_YY] += n * y * y
            own[_XX] += n * (middle * middle + (n * n - 1) / 12)
            own[_ZY] += n * z * y
            own[_ZX] += n * z * middle
            own[_YX] += n * y * middle
            own[_TOTAL] += total
            own[_EXISTING] += existing
            own[_AT_TOP] += at_top
            own[_AT_EDGE] += edge
            most = maxima[label]
            for column, place in enumerate((-z, -y, -begin, z, y, x - 1)):
                most[column] = max(most[column], place)
            most[_LOWEST] = max(most[_LOWEST], -lowest)
            most[_HIGHEST] = max(most[_HIGHEST], highest)
