"""Saturated patches wider than a spot, in which a matched filter sees only a rim."""

from dataclasses import dataclass

import numpy as np
import scipy

from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, erode, square
from napari_moran.backend.processing.labelling import label_pieces


@dataclass(frozen=True, eq=False)
class Plateaus:
    """The patches' `labels`, rims included, and for each the flat index of a pixel near its middle.

    `feet` are the lowest values around them.
    """

    labels: Array
    middles: Array
    feet: Array

    @classmethod
    def of(cls, picture: Picture, size: float) -> "Plateaus | None":
        """Find the patches that hold a square wider than `size`; None if there is none."""
        box = square(size + 2, picture.values.ndim)
        full = picture.saturated.view(np.uint8)
        if np.count_nonzero(full) < box[-1] ** 2 or not (cores := erode(full, box)).any():
            return None
        # The rim reaches half a spot past the saturated pixels.
        rim = dilate(dilate(cores, box), square(size, full.ndim)) > 0
        labels, count = label_pieces(rim if picture.exists is None else rim & picture.exists)
        middles, feet = np.zeros(count, int), np.zeros(count)
        for n, sides in enumerate(scipy.ndimage.find_objects(labels)):
            own = np.argwhere(labels[sides] == n + 1) + [side.start for side in sides]
            middle = own[np.argmin(((own - own.mean(axis=0)) ** 2).sum(axis=1))]
            middles[n] = np.ravel_multi_index(middle, labels.shape)
            around = tuple(
                slice(max(s.start - b, 0), s.stop + b) for s, b in zip(sides, box, strict=True)
            )
            feet[n] = picture.values[around].min()
        return cls(labels, middles, feet)

    def draw(self, seeds: Array, labels: Array, centres: Array) -> None:
        """Give the seeds that lie on a patch all of it, in `labels` and the (N, axes) `centres`."""
        boxes = scipy.ndimage.find_objects(self.labels)
        for n in np.flatnonzero(self.labels.ravel()[seeds]):
            patch = self.labels.ravel()[seeds[n]]
            own = self.labels[boxes[patch - 1]] == patch
            labels[boxes[patch - 1]][own] = n + 1
            centres[n] = np.argwhere(own).mean(axis=0) + [side.start for side in boxes[patch - 1]]
