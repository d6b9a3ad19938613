"""Which of a frame's pixels are padding."""

import cv2
import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, erode
from napari_moran.backend.processing.labelling import label_pieces, label_sizes
from napari_moran.backend.source.frame import Frame, as_rows

_FLAT_PATCH = 5
# On a cleared surround, an island of this many pixels is a cell or a nucleus, and no spot.
LEAST_SPECIMEN = 500
# Clipped light fades out, so its first pixel has at most a third of what the third has.
_STEP = 0.36


def existing(frame: Frame, padded: bool) -> Array | None:
    """Return the pixels in which objects are sought; None if that is all of them."""
    padding = find_padding(frame, certain=True) if padded else None
    if padding is None:
        return frame.valid
    return ~padding if frame.valid is None else frame.valid & ~padding


def find_padding(frame: Frame, *, certain: bool = False, islands: bool = True) -> Array | None:
    """Return where the picture was padded or cleared to zero (or its lowest value), if it was.

    Unless `certain`, flat patches count only if they surround a specimen. They are the
    background itself when photons are few or objects lie on a perfectly dark field.
    With `islands`, many separate things are objects, and no specimens, however large.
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
    if not flat.any() or not (certain or _surrounds_specimen(frame, blank, flat, islands)):
        return None
    # Padding also runs into corners and strips too narrow for a patch.
    wide = [2 * side - 1 for side in box]
    return blank & dilate(flat.view(np.uint8), wide).view(bool)


def _surrounds_specimen(frame: Frame, blank: Array, flat: Array, islands: bool) -> bool:
    rest = ~flat if frame.valid is None else frame.valid & ~flat
    size = np.count_nonzero(rest)
    if size == 0 or np.count_nonzero(blank & rest) > size / 20:
        return False  # noise reaches this value all the time
    sizes = label_sizes(*label_pieces(rest))
    several = not islands and sizes[sizes >= LEAST_SPECIMEN].sum() > size / 2
    if not several and sizes.max() < max(size / 3, min(LEAST_SPECIMEN, frame.count / 10)):
        return False  # small islands are the objects
    pixels = as_rows(frame.pixels)
    pairs = as_rows(rest)[:, 1:] & as_rows(rest)[:, :-1]
    if np.count_nonzero(pairs & (pixels[:, 1:] != pixels[:, :-1])) <= size / 10:
        return False  # a drawing, with no noise
    depth = cv2.distanceTransform(as_rows(~flat).view(np.uint8), cv2.DIST_C, 3)
    level = np.float64(frame.pixels.flat[flat.argmax()])
    rim, inner = (np.abs(pixels[(depth == n) & as_rows(rest)] - level) for n in (1, 3))
    usual = np.abs(frame.pixels[rest][:: max(1, size // 10_000)] - level)
    if not (rim.size and inner.size):
        return False
    return bool(np.median(rim) > np.median(usual) / 6 and rim.mean() > _STEP * inner.mean())
