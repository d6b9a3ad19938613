"""Fibres, such as a dendrite's shaft, which are background to the puncta on them.

They are traced by sliding straight lines under the picture (Soille and Talbot 2001).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_moran.backend.compiled import kernel, unlocked_property
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.background import coarse_step, coarsened
from napari_moran.backend.engine.means import Means
from napari_moran.backend.engine.texture import without_outliers
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import enlarge, per_plane

_ANGLES = np.arange(8) * np.pi / 8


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
    def covered(self) -> float:
        """The share of the picture that long lines would cover, were they all of one height."""
        light = self.long if self._exists is None else self.long[self._exists]
        return float(light.mean() ** 2 / np.square(light).mean()) if light.any() else 0.0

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

    def _under_lines(self, values: Array, sigmas: float) -> Array:
        reach = round(self.means.bins.across(sigmas * self.means.sigma)[-1] / self._step / 2)
        return per_plane(lambda plane: line_opening(plane, reach), values)


def fibre_share(frames: Sequence[Fibres]) -> float:
    """Return how sure it is that what holds long lines is fibres, and no row of touching objects.

    Fibres leave most of the field free, and what lies on them is small and pointed.
    """
    share = np.interp(frames[0].means.order, c.PUNCTA_ORDER, (1, 0))
    if share:
        share *= np.interp(np.mean([each.covered for each in frames]), c.PACKED, (1, 0))
    if not share:
        return 0.0
    tops = [each.means.roundness.tops(each.means.sd) for each in frames]
    weights = np.concatenate([without_outliers(rises) ** 3 for rises, _ in tops])
    if weights.size:
        pointed = np.average(np.concatenate([each for _, each in tops]), weights=weights)
        share *= np.interp(pointed, c.POINTED, (0, 1))
    return round(float(share), 2)


def line_opening(plane: Array, reach: int) -> Array:
    """Return how high above 0 a level line of 2 `reach` + 1 pixels, turned any way, fits under.

    Its two ends do not count, since they reach into the spines on a shaft. Up to half of it may
    hang over the border, where a fibre goes on.
    """
    padded = np.pad(plane, reach, constant_values=np.inf)
    # From the ends inwards, since most lines fail there.
    along = np.outer(np.arange(reach, -1, -1), (1, -1)).ravel()[:-1]
    down, across = (np.rint(np.outer(f(_ANGLES), along)).astype(int) for f in (np.sin, np.cos))
    middles, reached = np.flatnonzero(np.pad(plane > 0, reach)), np.zeros_like(padded)
    _slide(padded.ravel(), middles, down * padded.shape[1] + across, reached.ravel())
    return np.asarray(reached[reach : reach + plane.shape[0], reach : reach + plane.shape[1]])


@kernel
def _slide(values: Array, middles: Array, lines: Array, reached: Array) -> None:
    """Each of the `lines` holds the flat offsets of its pixels from its middle."""
    for at in middles:
        for n in range(len(lines)):
            first, last = values[np.uint64(at + lines[n, 0])], values[np.uint64(at + lines[n, 1])]
            lowest, k = first if first < last else last, 2
            if lowest == np.inf:
                continue
            while lowest > 0 and k < lines.shape[1]:
                own = values[np.uint64(at + lines[n, k])]
                lowest, k = own if own < lowest else lowest, k + 1
            if lowest > 0:
                for k in range(2, lines.shape[1]):
                    on = np.uint64(at + lines[n, k])
                    reached[on] = lowest if lowest > reached[on] else reached[on]
