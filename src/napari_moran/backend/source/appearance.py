"""What a colour picture looks like: fluorescence or bright field, and with which stain."""

import numpy as np

from napari_moran.backend.image import Array

COLOURS = ("red", "green", "blue")
_SAMPLES_ACROSS = 256
# A brown pixel lets through at most this much blue for its red; dirt is grey.
_BROWN = 0.75
# About one nucleus in a field.
_LEAST_SHARE = 5e-4


def likely_channel(plane: Array) -> str | None:
    """Return the colour or stain to propose for an RGB plane; None if it is grey.

    Haematoxylin is on nearly every slide, so DAB is what was stained for wherever it shows.
    """
    rgb = _sample(plane)
    if _is_grey(rgb):
        return None
    if not is_bright_field(plane):
        return COLOURS[int(rgb.std(axis=0).argmax())]
    # The lamp's tint is that of the brightest pixels.
    red, green, blue = (rgb / np.quantile(rgb, 0.98, axis=0)).T
    # Haematoxylin, eosin and blood all absorb green most; only DAB absorbs blue most.
    brown = (blue < green) & (blue < _BROWN * red)
    return "dab" if brown.mean() > _LEAST_SHARE else "haematoxylin"


def is_bright_field(plane: Array) -> bool:
    """Tell whether an RGB plane shows dark objects on a lit background."""
    rgb = _sample(plane)
    if not _is_grey(rgb):  # fluorescence leaves some colour dark in most of the picture
        return bool(np.median(rgb.min(axis=1)) > rgb.max() / 3)
    # Most of a picture is background, which lies at one end of the range. Black may be padding.
    grey = rgb[:, 0]
    middle, high = np.quantile(grey, [0.5, 0.999])
    return bool(middle > 0 and middle - np.quantile(grey[grey > 0], 0.001) > 3 * (high - middle))


def _sample(plane: Array) -> Array:
    step = 1 + max(plane.shape[:2]) // _SAMPLES_ACROSS
    return np.nan_to_num(np.asarray(plane[::step, ::step, :3], float).reshape(-1, 3))


def _is_grey(rgb: Array) -> bool:
    return bool((rgb == rgb[:, :1]).all())
