"""Figures by which an image stands out from the rest of its experiment."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from napari_moran.backend.image import Array

# Where a run repeats its main result, to show whether a comparison depends on the threshold.
SENSITIVITIES = (-1.0, -0.5, 0.0, 0.5, 1.0)
_SIDE = 1024
_SD_PER_MEAN_DEVIATION = math.sqrt(math.pi / 2)


def quality_of(pixels: Array, others: Mapping[str, Array] | None = None) -> dict[str, float]:
    """Measure a plane, or a volume's maximum; of a large one, the middle.

    Returns
    -------
    dict
        `background` is the lower quartile, `noise` the SD between neighbours in the dimmer half,
        `saturated` the share of pixels at the highest value beyond the one that must be, and
        `focus` the fine detail over the coarse, less what noise gives to each. Those of
        the `others` channels are named like "noise of post".
    """
    figures = _measured(pixels)
    for channel, own in (others or {}).items():
        figures |= {f"{name} of {channel}": value for name, value in _measured(own).items()}
    return figures


def _measured(pixels: Array) -> dict[str, float]:
    ys, xs = (slice(max(0, (n - _SIDE) // 2), (n + _SIDE) // 2) for n in pixels.shape[-2:])
    part = pixels[..., ys, xs]
    plane = np.array(np.fmax.reduce(part) if part.ndim == 3 else part, np.float32)
    exists = np.isfinite(plane)
    if min(plane.shape) < 16 or not (sample := plane[::3, ::3][exists[::3, ::3]]).size:
        return {}
    background, median = np.percentile(sample, [25, 50])
    plane[~exists] = background
    fine, medium, coarse = (cv2.GaussianBlur(plane, (0, 0), sigma) for sigma in (1, 2, 4))
    # The mixed second difference cancels slopes and edges, and has twice the noise's SD.
    grain = (plane[:-1:2, :-1:2] + plane[1::2, 1::2] - plane[1::2, :-1:2] - plane[:-1:2, 1::2]) / 2
    brightness = coarse[:-1:2, :-1:2]
    dim = (brightness <= max(median, np.median(brightness[::3, ::3]))) & exists[:-1:2, :-1:2]
    noise = _SD_PER_MEAN_DEVIATION * float(np.abs(grain[dim]).mean()) if dim.any() else 0.0
    # White noise leaves this share of its variance between blurs of 1 and 2, and a quarter as
    # much between those of 2 and 4.
    of_noise = float(np.mean(grain**2)) * (1 + 1 / 4 - 4 / 5) / (4 * math.pi)
    sharp = float(np.var(fine - medium)) - of_noise
    soft = float(np.var(medium - coarse)) - of_noise / 4
    figures = {
        "background": float(background),
        "noise": noise,
        "saturated": (np.count_nonzero(plane == plane.max()) - 1) / plane.size,
        "focus": math.sqrt(max(sharp, 0) / soft) if soft > of_noise / 4 else math.nan,
    }
    return {name: float(value) for name, value in figures.items() if math.isfinite(value)}
