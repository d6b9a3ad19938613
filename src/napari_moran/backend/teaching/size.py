"""The size setting that suits one typical object, which the user points at or outlines."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy import ndimage as ndi

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import OF_SIZE, Finder
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, SegmentSettings
from napari_moran.backend.source.frame import Frame

S = TypeVar("S", bound=Finder)

_SIGMAS = 2 ** np.arange(0, 6.6, 0.125)
# A Laplacian of Gaussian answers most to a disc that is this many sigmas across.
_DIAMETER_PER_SIGMA = math.sqrt(8)
# A spot's outline, at 30% of its height, is wider than the spot at half its height.
_SPOT_SIZE_PER_DIAMETER = 0.8


def diameter_at(frame: Frame, point: Sequence[float] | Array, *, dark: bool = False) -> float:
    """Return the width of the blob that stands out most among those that cover a point."""
    *plane, y, x = np.clip(np.rint(point).astype(int), 0, np.array(frame.pixels.shape) - 1)
    pixels = frame.floats[(*plane, ...)]
    exists = np.ones(pixels.shape, bool) if frame.valid is None else frame.valid[(*plane, ...)]
    sigmas, answers = _SIGMAS[max(min(pixels.shape), 4) >= _SIGMAS * 4], []
    for sigma in sigmas:
        step, far = max(int(sigma / 2), 1), math.ceil(5 * sigma)
        box = tuple(slice(max(at - far, 0), at + far + 1) for at in (y, x))
        crop = np.where(exists[box], pixels[box], np.nan).astype(float)
        crop = np.nan_to_num(crop - np.median(crop[exists[box]] if exists[box].any() else 0))
        crop = ndi.uniform_filter(crop, step)[::step, ::step]
        blobs = ndi.gaussian_laplace(crop, sigma / step) * (sigma / step) ** 2 * (1 if dark else -1)
        rows, columns = np.indices(crop.shape) * step
        near = np.hypot(rows + box[0].start - y, columns + box[1].start - x) <= max(sigma, 2)
        answers.append(blobs[near].max())
    if max(answers) <= 0:
        raise InputError("Nothing stands out there; click the middle of a typical object.")
    # The first clear maximum, so that a spot is not taken for the cell that it lies in.
    tops = [at for at, own in enumerate(answers) if own >= max(answers[max(at - 6, 0) : at + 7])]
    first = next(at for at in tops if answers[at] >= 0.5 * max(answers))
    return float(_DIAMETER_PER_SIGMA * sigmas[first])


def diameter_of(outline: Array) -> float:
    """Return the width of the disc that has the area of a polygon's (y, x) corners."""
    y, x = np.asarray(outline, float)[:, -2:].T
    return math.sqrt(2 * abs(y @ np.roll(x, 1) - x @ np.roll(y, 1)) / math.pi)


def with_diameter(settings: S, across: float) -> S:
    """Return settings for objects of this width, with what depends on the size left to choose."""
    name, size = "spot_size", _SPOT_SIZE_PER_DIAMETER * across
    if isinstance(settings, SegmentSettings):
        name, size = "order", across / DIAMETER_PER_ORDER
    spec = settings.specs()[name]
    size = round(min(max(size, spec.low), spec.high), 1)
    return settings.without(*OF_SIZE).replace(**{name: size})  # type: ignore[return-value]
