"""Which label of one image lies under each label of another."""

import numpy as np

from napari_moran.backend.image import Array


def largest_overlap(labels: Array, others: Array, sizes: Array, count: int) -> Array:
    """Return, for labels 1 to `count`, the other value in the largest of its overlaps."""
    rising = np.argsort(sizes, kind="stable")
    winners = np.zeros(count + 1, np.int64)
    winners[labels[rising]] = others[rising]  # the largest overlap is written last
    return winners[1:]
