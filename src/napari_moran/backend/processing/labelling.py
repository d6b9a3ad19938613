"""Numbering connected pieces, and dropping some of them."""

import cv2
import numpy as np

from napari_moran.backend.compiled import in_strips, kernel
from napari_moran.backend.image import Array
from napari_moran.backend.processing.runs import Runs


def label_pieces(mask: Array, *, diagonal: bool = True) -> tuple[Array, int]:
    """Return int32 labels of a 2-D or 3-D mask's connected pieces, and their number."""
    if mask.ndim == 2:
        flags = np.ascontiguousarray(mask, bool).view(np.uint8)
        count, labels = cv2.connectedComponents(flags, connectivity=8 if diagonal else 4)
        return labels, count - 1
    runs = Runs.of(mask)
    pieces, count = runs.pieces(diagonal=diagonal)
    return runs.painted(pieces), count


def label_sizes(labels: Array, count: int) -> Array:
    """Return the number of pixels of labels 1 to `count`."""
    sizes = np.zeros(count + 1, np.int64)
    _count(np.require(labels, np.int32, ["C", "W"]).reshape(-1), sizes)
    return sizes[1:]


def keep_labels(labels: Array, keep: Array) -> Array:
    """Return labels renumbered from 1, with label n + 1 only where `keep[n]`."""
    if keep.all():
        return labels
    return relabel(labels, np.r_[0, np.cumsum(keep) * keep].astype(np.int32))


def relabel(labels: Array, numbers: Array) -> Array:
    """Return `numbers[labels]`, in blocks whose indices stay in the processor's cache."""
    old, new = labels.reshape(-1), np.empty(labels.size, numbers.dtype)
    in_strips(lambda part: numbers.take(old[part], out=new[part], mode="clip"), old.size)
    return new.reshape(labels.shape)


@kernel
def _count(labels: Array, sizes: Array) -> None:
    last, begin = 0, 0
    for at in range(len(labels) + 1):
        label = labels[at] if at < len(labels) else 0
        if label != last:
            if 0 < last < len(sizes):
                sizes[last] += at - begin
            last, begin = label, at
