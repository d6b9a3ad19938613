"""Labels as polygons for a Shapes layer."""

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.io.annotations.write import traced_rings

# napari takes seconds to draw more polygons than this.
MOST_OUTLINES = 3000

# Polygons in a result's axes, and the label of each.
Rings = tuple[list[Array], list[int]]


def outlines(labels: Array, progress: Progress = silent) -> Rings:
    """Return the outer edge of each piece of each label in each plane, and its label."""
    rings, owners = [], []
    for index in np.ndindex(labels.shape[:-2]):
        for label, traced in traced_rings(labels[index]):
            progress(0, 0)
            for ring in traced:
                # A ring starts on a top edge, and only a hole has corners above where it starts.
                if ring[:, 1].min() == ring[0, 1]:
                    corners = np.empty((len(ring), labels.ndim))
                    corners[:, :-2], corners[:, -2:] = index, ring[:, ::-1] - 0.5
                    rings.append(corners)
                    owners.append(label)
    return rings, owners
