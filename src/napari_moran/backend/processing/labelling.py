"""Numbering connected pieces, and dropping some of them."""

import cv2
import numpy as np
import scipy

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array

_BLOCK = 1 << 15


def label_pieces(mask: Array, *, diagonal: bool = True) -> tuple[Array, int]:
    """Return int32 labels of a 2-D or 3-D mask's connected pieces, and their number."""
    if mask.ndim == 2:
        flags = np.ascontiguousarray(mask, bool).view(np.uint8)
        count, labels = cv2.connectedComponents(flags, connectivity=8 if diagonal else 4)
        return labels, count - 1
    labels, count = scipy.ndimage.label(mask, np.ones((3,) * mask.ndim) if diagonal else None)
    return labels, int(count)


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
    for start in range(0, old.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        numbers.take(old[block], out=new[block], mode="clip")
    return new.reshape(labels.shape)


@kernel
def _count(labels: Array, sizes: Array) -> None:
    for label in labels:
        if 0 < label < len(sizes):
            sizes[label] += 1
