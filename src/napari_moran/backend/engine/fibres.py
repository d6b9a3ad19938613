"""Fibres, such as a dendrite's shaft, which are background to the puncta on them.

They are traced by sliding straight lines under the picture (Soille and Talbot 2001).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import cv2
import numpy as np

from napari_moran.backend.compiled import unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.background import coarse_step, coarsened
from napari_moran.backend.engine.means import Means
from napari_moran.backend.engine.texture import without_outliers
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import box_mean, enlarge, per_plane

_ANGLES = np.arange(8) * np.pi / 8
# A line's surroundings are so many times as wide as it is long.
_AROUND = 3


@dataclass(frozen=True, eq=False)
class Fibres:
    """What holds long lines above the glow of some `means`."""

    means: Means

    def on_glow(self, share: float) -> Array:
        """Return the glow with this share of the fibres' light."""
        glow = self.means.glow
        if not share or not self.long.any():
            return glow
        # A long line shows that there is a fibre, and a short one follows its bends and its crest.
        short = self._under_lines(self._raised * (self.long > 0), c.SHORT_LINE)
        light = share * np.minimum(c.OVER_LONG * self.long, c.OVER_SHORT * short)
        steps = (1, self._step, self._step)[-glow.ndim :]
        return np.asarray(glow + enlarge(light, steps, glow.shape))

    @unlocked_property
    def long(self) -> Array:
        """How high above the glow a long line reaches, every few bins."""
        return self._under_lines(self._raised, c.LONG_LINE)

    @property
    def energies(self) -> tuple[float, float]:
        """The sums of squares of the long lines' mean over their surroundings, and of themselves.

        Were all of one height, the ratio is the share of those that they cover. Empty glass
        adds to neither, and so does not make a tissue look sparse.
        """
        light, side = self.long, 2 * _AROUND * self._reach(c.LONG_LINE) + 1
        around = box_mean(light, side, self._exists)
        if self._exists is not None:
            light, around = light[self._exists], around[self._exists]
        unit = self.means.picture.unit**2
        return float(np.square(around).sum()) * unit, float(np.square(light).sum()) * unit

    @property
    def _step(self) -> int:
        return coarse_step(self.means.bins.across(c.BACKGROUND_ORDERS * self.means.order)[-1])

    @unlocked_property
    def _exists(self) -> Array | None:
        cover = self.means.cover
        return None if cover is None else coarsened(cover, self._step) > 0.5

    @unlocked_property
    def _raised(self) -> Array:
        means, coarse = self.means, partial(coarsened, step=self._step)
        raised = coarse(means.mean) - coarse(means.glow)
        raised *= raised > coarse(means.sd)
        return np.asarray(raised if self._exists is None else raised * self._exists)

    def _reach(self, sigmas: float) -> int:
        return round(self.means.bins.across(sigmas * self.means.sigma)[-1] / self._step / 2)

    def _under_lines(self, values: Array, sigmas: float) -> Array:
        return per_plane(partial(line_opening, reach=self._reach(sigmas)), values)


def fibre_share(frames: Sequence[Fibres]) -> float:
    """Return how sure it is that what holds long lines is fibres, and no row of touching objects.

    Fibres leave most of their surroundings free, and what lies on them is small and pointed.
    """
    share = np.interp(frames[0].means.order, c.PUNCTA_ORDER, (1, 0))
    if share:
        around, own = np.sum([each.energies for each in frames], axis=0)
        share *= np.interp(around / (own or 1), c.PACKED, (1, 0))
    if not share:
        return 0.0
    tops = [each.means.roundness.tops(each.means.sd) for each in frames]
    weights = np.concatenate([rises * without_outliers(rises) ** 2 for rises, _ in tops])
    if weights.size:
        pointed = np.average(np.concatenate([each for _, each in tops]), weights=weights)
        share *= np.interp(pointed, c.POINTED, (0, 1))
    return round(float(share), 2)


def line_opening(plane: Array, reach: int) -> Array:
    """Return how high above 0 a level line of 2 `reach` + 1 pixels, turned any way, fits under.

    Its two ends do not count, since they reach into the spines on a shaft. Up to half of it may
    hang over the border, where a fibre goes on.
    """
    reached = np.zeros_like(plane)
    for line, inner, unheld in _lines(plane.shape, reach):
        lowest = cv2.erode(plane, line)
        lowest.put(unheld, 0)
        if lowest.any():
            cv2.max(reached, cv2.dilate(lowest, inner), reached)
    return reached


@lru_cache(8)
def _lines(shape: tuple[int, ...], reach: int) -> list[tuple[Array, Array, Array]]:
    """Return each line's footprint, that without its ends, and where both ends hang over."""
    lines, steps = [], np.arange(-reach, reach + 1)
    for angle in _ANGLES:
        y, x = (reach + np.rint(f(angle) * steps).astype(int) for f in (np.sin, np.cos))
        ends, inner = np.zeros((2, len(steps), len(steps)), np.uint8)
        ends[y[[0, -1]], x[[0, -1]]] = inner[y[1:-1], x[1:-1]] = 1
        held = cv2.dilate(np.ones(shape, np.uint8), ends)
        lines.append((ends | inner, inner, np.flatnonzero(held == 0)))
    return lines
