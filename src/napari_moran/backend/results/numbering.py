"""Checking labels from anywhere, and numbering them from 1 as the kernels need them."""

from typing import NamedTuple

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image, refuse_path
from napari_moran.backend.processing.labelling import label_pieces, label_sizes, relabel

_SPARE_NUMBERS = 2**16


class Labelled(NamedTuple):
    """C-contiguous int32 `labels` from 1 to `count`; `numbers` are what the source calls them."""

    labels: Array
    count: int  # type: ignore[assignment]
    numbers: Array


def whole_numbers(source: object) -> Array:
    """Return an array or an image as labels or a mask, or raise InputError."""
    refuse_path(source, "read_annotation")
    values = np.asarray(source.data if isinstance(source, Image) else source)
    if not 2 <= values.ndim <= 4 or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            "Give labels or a mask of 2 to 4 dimensions, a result or an annotation, "
            f"not {type(source).__name__} of shape {values.shape}."
        )
    if values.dtype.kind == "f":
        if not ((np.abs(values) < 2**53).all() and np.array_equal(values, np.round(values))):
            raise InputError(
                "The array holds fractions or missing values, so it is not labels or a mask; "
                "segment it first, or give points as Annotation(points)."
            )
        values = values.astype(np.int64)
    if values.dtype.kind == "i" and values.min() < 0:
        raise InputError("The labels hold negative numbers; use 0 for the background.")
    return values


def numbered(values: Array) -> Labelled:
    """Close the gaps between the numbers of any labels, keeping their order."""
    if values.dtype.kind == "i" and values.min() < 0:
        values = np.maximum(values, 0)
    if (top := int(values.max())) > values.size + _SPARE_NUMBERS:  # too large for a table
        numbers = np.unique(values[values > 0])
        ranks = np.searchsorted(numbers, values, "right")
        return Labelled(np.ascontiguousarray(ranks, np.int32), len(numbers), numbers)
    labels = np.require(values, np.int32, ["C", "W"])
    present = np.arange(top + 1) > 0
    if top > 1:
        present[1:] = label_sizes(labels, top) > 0
    if not present[1:].all():
        labels = relabel(labels, np.cumsum(present, dtype=np.int32))
    return Labelled(labels, int(present.sum()), np.flatnonzero(present))


def is_mask(values: Array) -> bool:
    """Tell a mask, whose pieces are the objects, from labels that have only one object."""
    top = int(values.max())
    return top in (1, 255, 65535) and np.count_nonzero(values) == np.count_nonzero(values == top)


def split_mask(values: Array, dimensions: int) -> Array:
    """Return labels as they are, and a mask's pieces numbered in each of its planes or volumes."""
    if not is_mask(values):
        return values
    frames = values.reshape(-1, *values.shape[-dimensions:])
    return np.reshape([label_pieces(frame > 0)[0] for frame in frames], values.shape)
