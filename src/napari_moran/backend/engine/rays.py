"""What a picture does along eight rays from each blob: whether it falls all round, and steeply."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import MIRROR

_DIRECTIONS = np.array([f(np.arange(8) * np.pi / 4) for f in (np.sin, np.cos)], np.float32)


class Rays:
    """The rays from the blobs at `y` and `x`, in the `finer` picture of so many octaves `back`."""

    def __init__(
        self, finer: Sequence[Array], back: int, y: Array, x: Array, heights: Array
    ) -> None:
        times = 2**back
        steps = np.arange(5 * times, dtype=np.float32)
        rays = np.multiply.outer(_DIRECTIONS, steps).reshape(2, 1, -1)
        ys, xs = (times * (np.array([y, x], np.float32)[..., None] + 0.5) - 0.5) + rays
        along = cv2.remap(finer[-back], xs, ys, cv2.INTER_LINEAR, borderMode=MIRROR)
        self._along = np.ascontiguousarray(along.reshape(len(y), 8, -1).transpose(2, 0, 1))
        self._heights = heights
        self._lowest, self._steep = self._along.min(axis=0), c.STEEP[back - 1]

    @property
    def closed(self) -> Array:
        """How far each blob is no lobe of a cell, which falls on one side only."""
        falls = np.sort(self._along[0] - self._lowest)
        return np.interp(falls[:, -1] / (falls[:, 2] + 1e-9), c.OPEN, (1, 0))

    @unlocked_property
    def edged(self) -> Array:
        """How far each blob has an edge, as a nucleus has and haze has not."""
        # At an edge, much of a middling ray's fall comes in one pixel.
        along, heights = self._along, self._heights
        falls = along.max(axis=0) - self._lowest
        steepest = np.sort((along[:-1] - along[1:]).max(axis=0) / (falls + 1e-9))
        each = (steepest[:, 3] + steepest[:, 4]) / 2 / self._steep
        # One blob's edge is uncertain, so all of about its height speak for it.
        ascending = np.argsort(heights)
        first, end = np.searchsorted(heights[ascending], np.outer((0.5, 2), heights))
        sums = np.append(0, np.cumsum(each[ascending]))
        return np.asarray(np.clip((sums[end] - sums[first]) / (end - first), 0.7, 1) ** 16)
