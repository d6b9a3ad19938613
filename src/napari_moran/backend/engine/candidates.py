"""What a finder offers as possible objects, before any is kept."""

from dataclasses import dataclass

import numpy as np

from napari_moran.backend.image import Array


@dataclass(frozen=True, eq=False)
class Candidates:
    """The maxima of a finder's filter in one frame, down to far below the level.

    Attributes
    ----------
    positions
        The pixel of each maximum, as (N, dimensions) whole numbers.
    height
        How far it stands out, in intensity units. `level` is compared with this.
    snr
        How unlikely noise is to make it, as a normal z. `min_snr` or `threshold` is compared
        with this.
    background
        The intensity around it.
    noise
        The SD that noise gives `height` there.
    roundness
        From 0 for a piece of a fibre or an edge to 1 for a round object.
    kept
        Whether the settings take it for an object.
    """

    positions: Array
    height: Array
    snr: Array
    background: Array
    noise: Array
    roundness: Array
    kept: Array

    def __len__(self) -> int:
        return len(self.height)

    def chosen(self, which: Array) -> "Candidates":
        """Return some of the candidates, by their numbers or a mask."""
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Candidates(*(column.take(which, axis=0) for column in vars(self).values()))
