"""Which of a frame's pixels are padding."""

import math

import cv2
import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, erode
from napari_moran.backend.processing.labelling import label_pieces, label_sizes
from napari_moran.backend.source.frame import Frame, as_rows

_FLAT_PATCH = 5


def existing(frame: Frame, padded: bool) -> Array | None:
    """Return the pixels in which objects are sought; None if that is all of them."""
    padding = find_padding(frame, certain=True) if padded else None
    if padding is None:
        return frame.valid
    return ~padding if frame.valid is None else frame.valid & ~padding


def find_padding(
    frame: Frame, *, certain: bool = False, specimen: float = math.inf
) -> Array | None:
    """Return where the picture was padded or cleared to zero (or its lowest value), if it was.

    Unless `certain`, flat patches count only if they surround a specimen. They are the
    background itself when photons are few or objects lie on a perfectly dark field.
    Islands of `specimen` pixels or more are taken for specimens, however large the frame.
    """
    low = frame.limits[0]
    blank = frame.pixels == frame.pixels.dtype.type(low)
    if low < 0:
        blank |= frame.pixels == 0
    if frame.valid is not None:
        blank &= frame.valid
    if np.count_nonzero(blank) < _FLAT_PATCH**2:
        return None
    box = (1, _FLAT_PATCH, _FLAT_PATCH)[-blank.ndim :]
    flat = dilate(erode(blank.view(np.uint8), box), box).view(bool)
    if not flat.any() or not (certain or _surrounds_specimen(frame, blank, flat, specimen)):
        return None
    # Padding also runs into corners and strips too narrow for a patch.
    wide = [2 * side - 1 for side in box]
    return blank & dilate(flat.view(np.uint8), wide).view(bool)


def _surrounds_specimen(frame: Frame, blank: Array, flat: Array, specimen: float) -> bool:
    rest = ~flat if frame.valid is None else frame.valid & ~flat
    size = np.count_nonzero(rest)
    if size == 0 or np.count_nonzero(blank & rest) > size / 5:
        return False  # noise reaches this value all the time
    islands = label_sizes(*label_pieces(rest))
    large = islands[islands >= specimen].sum() > size / 2
    if not large and islands.max() < max(size / 3, frame.count / 10):
        return False  # small islands are the objects
    pixels = as_rows(frame.pixels)
    pairs = as_rows(rest)[:, 1:] & as_rows(rest)[:, :-1]
    if np.count_nonzero(pairs & (pixels[:, 1:] != pixels[:, :-1])) <= size / 10:
        return False  # a drawing, with no noise
    beside = cv2.dilate(as_rows(flat).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    level = float(frame.pixels.flat[flat.argmax()])
    rim = np.abs(pixels[beside & as_rows(rest)] - np.float64(level))
    usual = np.abs(frame.pixels[rest][:: max(1, size // 10_000)] - np.float64(level))
    fading = 6 if large else 3  # a cut leaves a step, and clipped light fades out
    return bool(rim.size and np.median(rim) > np.median(usual) / fading)
