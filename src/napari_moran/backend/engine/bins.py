"""A picture averaged in bins narrower than a filter, which loses nothing and saves time."""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine.picture import Picture, Places
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import MIRROR, blur, enlarge, per_plane

# Borders between touching objects follow the bins, and wider ones would show as steps.
_WIDEST = 4


def bin_steps(sigma: float, aspect: tuple[float, ...]) -> tuple[int, ...]:
    """Return the bins' size along each axis for a filter of this sigma."""
    # The slack is the least that gives the paper's order 4 bins of three pixels.
    return tuple(min(max(int(sigma / step + 0.06), 1), _WIDEST) for step in aspect)


def _middles_along(step: int, size: int) -> list[tuple[slice, slice]]:
    """Pair bins with their middle pixels; a bin that the border cuts short takes the last."""
    whole = len(range(step // 2, size, step))
    last = [(np.s_[whole:], np.s_[-1:])] if whole * step < size else []
    return [(np.s_[:whole], np.s_[step // 2 :: step]), *last]


@dataclass(frozen=True, eq=False)
class Bins:
    """Bins of `steps` pixels, from the picture's first corner."""

    picture: Picture
    steps: tuple[int, ...]

    @classmethod
    def of(cls, picture: Picture, sigma: float) -> "Bins":
        """Return the bins that suit a filter of this sigma."""
        return cls(picture, bin_steps(sigma, picture.aspect))

    @property
    def volume_steps(self) -> tuple[int, ...]:
        """The bins' size along z, y and x, also in a plane."""
        return (1, *self.steps)[-3:]

    @unlocked_property
    def share(self) -> Array | None:
        """The share of each bin's pixels that exist; None if all do."""
        exists = self.picture.exists
        return None if exists is None else self.means(exists.astype(np.float32))

    @unlocked_property
    def exists(self) -> Array | None:
        """The bins in which any pixel exists; None if all do."""
        return None if self.share is None else self.share > 0

    def across(self, length: float) -> tuple[float, ...]:
        """Return a length in pixel widths as a number of bins along each axis."""
        return tuple(length / a / b for a, b in zip(self.picture.aspect, self.steps, strict=True))

    def means(self, values: Array) -> Array:
        """Return the mean in each bin; one that the border cuts takes that of its neighbour."""
        if max(self.steps) == 1:
            return values
        *deep, down, across = self.steps
        rows, columns = max(values.shape[-2] // down, 1), max(values.shape[-1] // across, 1)
        below, beside = (
            -(-values.shape[-2] // down) - rows,
            -(-values.shape[-1] // across) - columns,
        )

        def shrink(plane: Array) -> Array:
            plane = plane[: rows * down, : columns * across]
            small = cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
            return cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_REPLICATE)

        values = per_plane(shrink, values)
        if deep and deep[0] > 1:
            values = np.pad(values, ((0, -len(values) % deep[0]), (0, 0), (0, 0)), "symmetric")
            values = values.reshape(-1, deep[0], *values.shape[1:]).mean(axis=1, dtype=np.float32)
        return values

    def smoothed(self, sigma: float) -> Array:
        """Return the Gaussian mean of the pixels that exist, at each bin."""
        sigmas = [
            math.sqrt(max(wanted**2 - (1 - 1 / step**2) / 12, 0))
            for wanted, step in zip(self.across(sigma), self.steps, strict=True)
        ]
        total = blur(self.means(self.picture.values), sigmas, MIRROR)
        return total if self.share is None else total / (blur(self.share, sigmas, MIRROR) + 1e-12)

    def pixels(self, at: Places) -> Places:
        """Return the middle pixel of some bins."""
        sides = zip(at, self.steps, self.picture.values.shape, strict=True)
        return tuple(np.minimum(place * step + step // 2, size - 1) for place, step, size in sides)

    def middles(self, values: Array) -> Array:
        """Return the value at each bin's middle pixel."""
        if max(self.steps) == 1:
            return values
        sides = list(zip(self.steps, values.shape, strict=True))
        middles = np.empty([-(-size // step) for step, size in sides], values.dtype)
        for parts in product(*(_middles_along(*side) for side in sides)):
            bins, pixels = zip(*parts, strict=True)
            middles[bins] = values[pixels]
        return middles

    def spread(self, values: Array) -> Array:
        """Interpolate float32 values of the bins at every pixel."""
        return enlarge(values, self.steps, self.picture.values.shape)
