"""What is bright but no object, and so must have no say in the level."""

from collections.abc import Sequence

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.level import Grain
from napari_moran.backend.engine.texture import of_rank, without_outliers
from napari_moran.backend.image import Array


def without_aggregates(by_frame: Sequence[Array], breadths: Array, unclear: Array) -> list[Array]:
    """Return each frame's heights, with 0 for aggregates.

    Those are far higher and wider than the rest, and few beside all that pass the `unclear`
    heights of a texture. Among grain of their own width, a few high spots are the objects.
    """
    heights = np.concatenate(by_frame)
    if not (clear := np.count_nonzero(heights > unclear)):
        return list(by_frame)
    few = np.clip(c.OUTLIERS * len(by_frame), *np.multiply(c.DIRT, clear))
    wide = breadths > c.WIDER * np.median(breadths)
    own = heights * ~(wide & (heights > c.HIGHER * of_rank(heights, int(few))))
    return np.split(own, np.cumsum([*map(len, by_frame)])[:-1])


def own_grain(grain: Grain, own_heights: Array) -> Grain:
    """Leave out the highest maxima of dirt, whose candidates have no own height."""
    if own_heights.all():
        return grain
    own = own_heights[own_heights > 0]
    top = without_outliers(own).max() if own.size else of_rank(grain.heights, c.OUTLIERS)
    kept = grain.heights[grain.heights <= top], own_heights[own_heights > top]
    return grain._replace(heights=np.concatenate(kept))
