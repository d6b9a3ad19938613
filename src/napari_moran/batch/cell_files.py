"""Cells that are given in a file of their own: ROIs, labels, or a picture to find them in."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Image
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.fields import only_channel, with_channel
from napari_moran.io.images.read import read_image
from napari_moran.io.images.sets import is_image

S = TypeVar("S", bound=FinderSettings)

_CELLS = "cells"
# Of the neighbouring pixels of labels, at most this share differ, where objects touch.
_MOST_STEPS = 0.15


def cells_of(image: Image, finder: S, path: Path | None) -> tuple[Image, S, object]:
    """Return the image as the settings have it, the settings, and the cells that the file gives.

    A picture of the cells becomes one more channel, in which the settings then find them.
    """
    stack = plan_stack(image, finder)
    # Marks in µm need the pixel size and the axes as the settings have them.
    image = replace(stack.image, spacing_um=stack.spacing_um)
    shown = read_image(path) if path and is_image(path) else None
    if shown and "S" in shown.axes and shown.data.shape == stack.shape:
        shown = replace(shown, axes=stack.axes)  # three planes, stored as the colours of one
    if path is None:
        return image, finder, None
    if shown is None or holds_labels(shown):
        from napari_moran.io.annotations.read import read_region

        return image, finder, read_region(path, image, cells=True)
    image = with_channel(image, shown, _CELLS)
    own = image.channel_names[stack.channel.position["C"]]
    return image, finder.replace(channel=own, cells_from=_CELLS, axes=None), None


def holds_labels(image: Image) -> bool:
    """Tell labels or a mask from a photograph, in which few pixels equal their neighbour."""
    if image.sizes.get("C", 1) > 1:
        return False
    pixels = np.asarray(only_channel(image))
    marked = (pixels[..., 1:] > 0) & (pixels[..., :-1] > 0)
    steps = np.count_nonzero((pixels[..., 1:] != pixels[..., :-1]) & marked)
    return bool(steps <= _MOST_STEPS * np.count_nonzero(marked))
