"""Cutting one object along a stroke."""

from itertools import pairwise

import numpy as np
import scipy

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


def cut(mask: Array, stroke: Array, along: int, points: Array) -> Array | None:
    """Return a mask's two parts as 1 and 2, losing no pixel; a volume is cut `along` an axis.

    The parts are those that hold the two `points` or, with none, the largest. A stroke that
    does not reach across goes straight on.
    """
    for knife in (stroke, _prolonged(stroke, sum(mask.shape))):
        pieces = _pieces(mask, knife, along)
        wanted = pieces[tuple(points.T)]
        if not len(points):
            wanted = np.argsort(-np.bincount(pieces.ravel())[1:], kind="stable")[:2] + 1
        if len({*wanted} - {0}) == 2:
            # The line itself, and the specks that it shaves off a ragged rim, go to the nearer.
            parts = (pieces == wanted[0]) + 2 * (pieces == wanted[1])
            nearest = scipy.ndimage.distance_transform_edt(parts == 0, return_indices=True)[1]
            return np.asarray(parts[tuple(nearest)] * mask)
    return None


def _prolonged(stroke: Array, length: int) -> Array:
    """Return a stroke that goes straight on at both ends."""
    ends = []
    for corners in (stroke, stroke[::-1]):
        away = np.linalg.norm(corners - corners[0], axis=1)
        back = np.argmax(away >= min(_END, away.max()))
        ends.append(corners[0] + (corners[0] - corners[back]) * length / max(away[back], 1))
    return np.vstack([ends[0], stroke, ends[1]])


def _pieces(mask: Array, stroke: Array, along: int) -> Array:
    """Number what is left on the two sides of the stroke, and nothing that was apart before."""
    flat = [axis for axis in range(mask.ndim) if mask.ndim == 2 or axis != along]
    knife = np.zeros([mask.shape[axis] for axis in flat], bool)
    knife[tuple(line(stroke[:, flat], knife.shape).T)] = True
    knife = knife if mask.ndim == 2 else np.expand_dims(knife, along)
    pieces, _ = label_pieces(mask & ~knife, diagonal=False)
    beside = np.unique(pieces[scipy.ndimage.binary_dilation(mask & knife) & (pieces > 0)])
    return np.asarray(np.searchsorted(beside, pieces, "right") * np.isin(pieces, beside))
