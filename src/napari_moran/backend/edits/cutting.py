"""Cutting one object along a stroke."""

from itertools import pairwise

import numpy as np
from scipy import ndimage as ndi

from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_pieces

# How far back along a stroke, in pixels, the direction of its end is taken from.
_END = 4


def line(stroke: Array, shape: tuple[int, ...]) -> Array:
    """Return the pixels within a shape that a stroke passes through, in its order."""
    pixels = [stroke[:1]]
    for start, stop in pairwise(stroke):
        count = min(int(np.abs(stop - start).max()), 8 * max(shape) + 2**12)
        pixels.append(np.linspace(start, stop, count + 1)[1:])
    passed = np.floor(np.concatenate(pixels) + 0.5).astype(int)
    return np.asarray(passed[((passed >= 0) & (passed < shape)).all(axis=1)])


def cut(mask: Array, stroke: Array, along: int, parts: Array | None = None) -> Array:
    """Return a mask's parts, numbered from 1, losing no pixel; a volume is cut `along` an axis.

    With `parts`, a pixel in each, the stroke is prolonged where it no longer reaches across.
    """
    pieces, count = _pieces(mask, stroke, along)
    if parts is not None:
        wanted = np.unique(pieces[tuple(parts.T)])
        if np.count_nonzero(wanted) < len(parts):
            pieces, count = _pieces(mask, prolonged(stroke, sum(mask.shape)), along)
            wanted = np.unique(pieces[tuple(parts.T)])
        wanted = wanted[wanted > 0]
        pieces, count = (
            np.searchsorted(wanted, pieces, "right") * np.isin(pieces, wanted),
            len(wanted),
        )
    if count < 2:
        return mask.astype(np.int32)
    nearest = ndi.distance_transform_edt(pieces == 0, return_distances=False, return_indices=True)
    return np.asarray(pieces[tuple(nearest)] * mask)


def prolonged(stroke: Array, length: int) -> Array:
    """Return a stroke that goes straight on at both ends."""
    ends = []
    for corners in (stroke, stroke[::-1]):
        away = np.linalg.norm(corners - corners[0], axis=1)
        back = np.argmax(away >= min(_END, away.max()))
        ends.append(corners[0] + (corners[0] - corners[back]) * length / max(away[back], 1))
    return np.vstack([ends[0], stroke, ends[1]])


def _pieces(mask: Array, stroke: Array, along: int) -> tuple[Array, int]:
    """Number what is left beside the stroke; specks that hung on by a corner are no parts."""
    flat = [axis for axis in range(mask.ndim) if mask.ndim == 2 or axis != along]
    knife = np.zeros([mask.shape[axis] for axis in flat], bool)
    knife[tuple(line(stroke[:, flat], knife.shape).T)] = True
    knife = knife if mask.ndim == 2 else np.expand_dims(knife, along)
    pieces, _ = label_pieces(mask & ~knife, diagonal=False)
    beside = np.unique(pieces[ndi.binary_dilation(mask & knife) & (pieces > 0)])
    return np.searchsorted(beside, pieces, "right") * np.isin(pieces, beside), len(beside)
