"""Bleed-through: one channel's light that shows, as a faint copy, in the other."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array

# A stronger copy is taken for a second label on the same objects.
_STRONGEST = 0.25
_LEAST_PEAKS, _MOST_PEAKS = 12, 300
# A copy's strength varies by this share, with focus and with the place in the field.
_UNEVENNESS = 0.05
# What a channel shows with no copy is read on a ring of places, this many widths from a peak.
_RING = 6 * np.exp(2j * np.pi * np.arange(16) / 16)


class Copies(NamedTuple):
    """Both channels, band-passed, with a row for each bright peak of the `source`.

    The first column is at the peak, and the others on a ring around it.
    """

    source: Array
    target: Array

    def rest(self, share: float) -> Array:
        """Return what is left of the target without that share of the source."""
        return self.target - share * self.source


def copies_between(first: Array, second: Array, width: float) -> tuple[Copies, Copies]:
    """Return what the second channel shows at the first's brightest peaks, and the reverse.

    `width` is the objects' Gaussian sigma in pixels, roughly. A volume is summed over Z.
    """
    planes = [
        np.asarray(each.mean(axis=0) if each.ndim == 3 else each, np.float32)
        for each in (first, second)
    ]
    one, other = (_band_pass(plane, width) for plane in planes)
    return _copies(one, other, planes[0], width), _copies(other, one, planes[1], width)


def signature(images: Sequence[Copies]) -> float:
    """Return the share of a channel that seems to bleed into the other, or 0 if none does.

    Bleed-through copies every object at one strength, and real partners can only add to that.
    So the ratios have a sharp lower edge above 0, which real association does not give.
    """
    images = [each for each in images if len(each.source)]
    if sum(len(each.source) for each in images) < _LEAST_PEAKS:
        return 0.0
    pooled = Copies(*map(np.concatenate, zip(*images, strict=True)))
    heights = pooled.source[:, :1]
    ratios = pooled.target[:, 0] / heights[:, 0]
    share = float(np.percentile(ratios, 20, method="lower"))
    for _ in range(8):  # from below, to the middle of the lowest group of ratios
        if not 0 < share <= _STRONGEST:
            return 0.0
        noise = np.vstack([np.full((len(e.source), 1), _noise(e.rest(share))) for e in images])
        # The copy brings shot noise of its own.
        off = pooled.rest(share) / np.hypot(1.2 * noise, _UNEVENNESS * share * heights)
        share = float(np.percentile(ratios[np.abs(off[:, 0]) < 2], 50, method="lower"))
    visible = np.median(share * heights - 2.5 * noise) > 0
    below, dips = off[off[:, 0] <= 0, 0], (off < -3).mean(axis=0)
    sharp = below.size and np.median(below) > -0.9 and dips[0] <= dips[1:].mean() + 0.06
    return share if visible and sharp else 0.0


def control_share(first: Array, second: Array) -> tuple[int, float]:
    """Return the unstained channel of a control, 0 or 1, and the share that bleeds into it.

    The channel with the higher peaks is the stained one.
    """
    both = copies_between(first, second, 1.5)
    heights = [np.median(each.source[:, 0]) if len(each.source) else 0 for each in both]
    stained = int(np.argmax(heights))
    bright, dark = both[stained], both[1 - stained]
    if not heights[stained] or heights[stained] < 8 * min(
        map(_noise, (bright.source, bright.target))
    ):
        raise InputError("The control shows no bright objects; give an image with one stain.")
    share = max(float(np.median(bright.target[:, 0] / bright.source[:, 0])), 0)
    # The other channel's brightest peaks must be copies, or noise.
    own = dark.source[:, 0] - 1.5 * share * dark.target[:, 0] > 8 * _noise(bright.rest(share))
    if own.sum() > len(own) / 2 or share > 0.9:
        raise InputError("The control shows objects in both channels; give one with one stain.")
    return 1 - stained, share


def _noise(values: Array) -> float:
    """Return the robust SD on the rings."""
    return float(1.4826 * np.median(np.abs(values[:, 1:])))


def _band_pass(plane: Array, width: float) -> Array:
    if not (finite := np.isfinite(plane)).all():
        plane = np.where(finite, plane, np.median(plane[finite]) if finite.any() else 0)
    narrow, wide = (cv2.GaussianBlur(plane, (0, 0), s * width) for s in (0.75, 1.5))
    return np.asarray(narrow - wide)


def _copies(source: Array, target: Array, pixels: Array, width: float) -> Copies:
    window = np.ones((2 * round(width) + 3,) * 2, np.uint8)
    peaks = (source == cv2.dilate(source, window)) & (source > 0)
    if np.count_nonzero(clipped := pixels == np.nanmax(pixels, initial=-np.inf)) > 2:
        peaks &= cv2.dilate(clipped.view(np.uint8), window) == 0  # their height is unknown
    at = np.flatnonzero(peaks)
    at = at[np.argsort(-source.flat[at])[:_MOST_PEAKS]]
    at = at[source.flat[at] >= source.flat[at[:5]].min(initial=np.inf) / 4]
    y, x = np.divmod(at[:, None], source.shape[1])
    ring = np.r_[0, width * _RING].round()
    places = (y + ring.imag.astype(int)) % len(source), (x + ring.real.astype(int)) % len(source.T)
    return Copies(source[places], target[places])
