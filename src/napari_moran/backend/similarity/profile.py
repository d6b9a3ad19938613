"""The default vector: smoothed distributions of the clusters' size, shape, contrast and density.

Every feature lies on a logarithmic axis, so that a score depends on ratios alone. The vector is
the outer product of the four distributions. Its cosine is the product of theirs, so it is never
formed, and one feature that differs is enough to lower a score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage as ndi

from napari_moran.backend.image import Array

_STEPS_A_WIDTH = 3
# The share of the clusters' own contrast that counts as stain, so that an unstained membrane,
# whose level over the coverslip is mere noise, is never divided by.
_LEAST_STAIN = 0.25


@dataclass(frozen=True)
class Axis:
    """A feature's range, and the width in natural logarithms over which it is smoothed."""

    label: str
    low: float
    high: float
    width: float

    @cached_property
    def grid(self) -> Array:
        """The logarithms at which the distribution is kept."""
        margin, step = 3 * self.width, self.width / _STEPS_A_WIDTH
        return np.arange(np.log(self.low) - margin, np.log(self.high) + margin, step)

    def distribution(self, values: Array) -> Array:
        """Return the values' smoothed distribution, of length 1; none is left out."""
        logs = np.log(np.clip(values, self.low, self.high))
        below, beyond = np.divmod((logs - self.grid[0]) / (self.grid[1] - self.grid[0]), 1)
        at, size = below.astype(np.intp), len(self.grid)
        shared = np.bincount(at, 1 - beyond, size) + np.bincount(at + 1, beyond, size)
        smooth = ndi.gaussian_filter1d(shared, _STEPS_A_WIDTH, mode="constant", truncate=8)
        return np.asarray(smooth / np.linalg.norm(smooth), np.float32)


AXES = {
    "size": Axis("Diameter ({length})", 0.005, 500, 0.08),
    "shape": Axis("Long / short axis", 1, 20, 0.1),
    "contrast": Axis("Contrast / stain", 0.001, 100, 0.2),
    "density": Axis("Clusters per {room}", 1e-8, 1e4, 0.5),
}

Profile = dict[str, Array]


def profiles(table: pd.DataFrame, rooms: dict[str, float], coverslip: float) -> dict[str, Profile]:
    """Return the profile of some cells' clusters in "px" and, if it is known, in "µm".

    `rooms` is the cells' area or volume in each unit, and `coverslip` its level. Contrast
    is taken relative to the stain above the coverslip, which cancels gain, offset and exposure.
    """
    if table.empty:
        return {}
    # A cluster with no free pixel around it has no background of its own.
    background = np.nan_to_num(table["background"].to_numpy(float), nan=coverslip)
    contrast = np.maximum(table["max_intensity"].to_numpy(float) - background, 0)
    stain = max(np.median(background) - coverslip, 0) + _LEAST_STAIN * np.median(contrast)
    unitless = {"shape": table["elongation"].to_numpy(), "contrast": contrast / (stain or 1)}
    found = {}
    for unit, suffix in (("px", "px"), ("µm", "um")):
        if f"diameter_{suffix}" in table:
            values = unitless | {
                "size": table[f"diameter_{suffix}"].to_numpy(),
                "density": np.array([len(table) / rooms[unit]]),
            }
            found[unit] = {name: axis.distribution(values[name]) for name, axis in AXES.items()}
    return found
