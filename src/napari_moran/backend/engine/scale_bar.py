"""A burnt-in scale bar and its caption, which are no part of the picture."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import dilate, erode
from napari_moran.backend.source.frame import Frame, as_volume

# A bar is at least so many pixels long, and so many times as long as it is thick.
_SHORTEST, _SLENDER = 24, 4
# Its edges rise by this share of the picture's range within two pixels.
_STEP = 0.2
# It lies within this share of the picture's height from the top or the bottom.
_MARGIN = 0.2
# Resizing and compression blur a drawing by up to so many pixels.
_BLUR = 3
# With more level edges than this, they are the picture's own.
_MOST_EDGES = 50


class _Edge(NamedTuple):
    y: int
    left: int
    right: int
    sign: int


def scale_bar(frame: Frame, limits: tuple[float, float]) -> Array | None:
    """Return the pixels of a frame's scale bar and caption; None if it has none.

    A bar is a level, slender rectangle of one tone near the top or bottom, and the only one.
    """
    if frame.whole:  # the margins of a chunk are not the picture's
        return None
    plane = as_volume(frame.pixels)[0]
    with np.errstate(over="ignore", invalid="ignore"):  # only in pixels that do not exist
        edges = list(_level_edges(plane, _STEP * (limits[1] - limits[0])))
        pairs = combinations(edges, 2) if len(edges) <= _MOST_EDGES else ()
        bars = [pair for pair in pairs if _bound_a_bar(plane, *pair)]
    if not bars or np.ptp([top.left for top, _ in bars]) > _BLUR:
        return None
    top, bottom = bars[0]
    middle, length = (top.y + bottom.y) // 2, top.right - top.left
    tone = float(plane[middle, top.left + length // 2])
    measured = limits[0] <= tone <= limits[1]  # or else it is a strip of missing data
    if not (measured and _is_drawn_in(plane, plane[middle, top.left : top.right])):
        return None
    # The caption stands above or below, in the bar's tone.
    rows = np.s_[max(top.y - length // 2, 0) : bottom.y + length // 2]
    box = rows, np.s_[max(top.left - length // 3, 0) : top.right + length // 3]
    away = abs(plane[box] - np.float64(tone))
    drawn = np.zeros(plane.shape, np.uint8)
    drawn[box] = away < np.nanmedian(away) / 3
    return np.broadcast_to(dilate(drawn, (2 * _BLUR + 1,) * 2) > 0, frame.pixels.shape)


def _is_drawn_in(plane: Array, bar: Array) -> bool:
    """Tell whether the plane has a noise that a row of the bar lacks; a drawing has none at all."""
    steps, own = (abs(np.diff(each.astype(float))) for each in (plane[::8], bar[_BLUR:-_BLUR]))
    noise = steps[steps > 0]
    return bool(noise.size > steps.size / 20 and np.median(own) < np.median(noise) / 2)


def _level_edges(plane: Array, step: float) -> Iterator[_Edge]:
    """Yield the long stretches of rows in the margins where the picture rises or falls steeply."""
    height, width = plane.shape
    shortest, margin = max(_SHORTEST, width // 40), int(_MARGIN * height)
    if width < 2 * shortest or margin < 3:
        return
    for first, band in ((1, plane[:margin]), (height - margin + 1, plane[-margin:])):
        # Six samples of any such stretch show which rows are worth a closer look.
        samples = band[:, :: shortest // 6].astype(np.float32)
        least = erode(cv2.absdiff(samples[2:], samples[:-2]), (1, 6))[:, 3:-3]
        for y in first + np.flatnonzero(least.max(axis=1) > step):
            rise = plane[y + 1] - plane[y - 1].astype(float)
            signs = (rise > step).astype(int) - (rise < -step)
            ends = np.flatnonzero(np.diff(signs, prepend=0, append=0))
            for at in np.flatnonzero(np.diff(ends) >= shortest):
                if sign := signs[ends[at]]:
                    yield _Edge(int(y), ends[at], ends[at + 1], sign)


def _bound_a_bar(plane: Array, top: _Edge, bottom: _Edge) -> bool:
    """A rod may have level edges too, but it has round ends and is not of one tone."""
    if (
        top.sign == bottom.sign
        or not 0 < _SLENDER * (bottom.y - top.y) <= top.right - top.left
        or max(abs(top.left - bottom.left), abs(top.right - bottom.right)) > _BLUR
        or not _BLUR < top.left < top.right < plane.shape[1] - _BLUR
    ):
        return False
    rows = np.s_[max(top.y - _BLUR, 0) : bottom.y + _BLUR + 1]
    box = top.sign * plane[rows, top.left - _BLUR : top.right + _BLUR].astype(float)
    inner = box[len(box) // 2, 2 * _BLUR : -2 * _BLUR]
    contrast = inner.min() - np.median(box[[0, -1]])
    widths = (box > inner.min() - contrast / 2).sum(axis=1)
    widths = widths[widths > len(inner)]
    square = widths.size > 0 and np.ptp(widths) <= 2 and widths.max() < box.shape[1]
    return bool(square and np.ptp(inner) < contrast / 4)
