"""Whether the spots of a movie stay in place, so that its frames may be averaged."""

import numpy as np

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.finding.methods import method_of
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import blur
from napari_moran.backend.progress import silent
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

# A spot has stayed if this share of its height is found in its place in the other frame.
_STAYED = 0.5
# Fewer spots than this may be noise, and say nothing.
_LEAST_SPOTS = 3
_FWHM = 2.355


def spots_move(early: Frame, late: Frame, settings: DetectSettings) -> bool:
    """Tell whether most spots of each frame are missing from their places in the other.

    Spots that only bleach, or only appear, pass in one of the two directions. So does a movie
    that is too dim for spots to be found in single frames, which needs its average most.
    """
    if not (early.count and late.count):
        return False
    method, frames = method_of(settings), (early, late)
    size = method.calibrate(frames, settings, NO_REUSE, None).spot_size
    settings = settings.replace(spot_size=size, level=None)
    heights = [_band_pass(frame, settings) for frame in frames]
    shares = []
    for frame, own, other in zip(frames, heights, heights[::-1], strict=True):
        # Each frame has a level of its own here, since the later one may have faded.
        alone = method.calibrate([frame], settings, stages := Stages(), None)
        found = method.find(frame, alone, stages, cells=None, survey=None, progress=silent)
        if found.count >= _LEAST_SPOTS:
            inside = found.labels > 0
            weights, owners = np.maximum(own[inside], 0), found.labels[inside]
            here, there = (np.bincount(owners, weights * each[inside])[1:] for each in (own, other))
            shares.append(np.mean(there >= _STAYED * here))
    return bool(shares and max(shares) < 0.5)


def _band_pass(frame: Frame, settings: DetectSettings) -> Array:
    values = frame.floats.astype(np.float32)
    if frame.valid is not None:
        values[~frame.valid] = np.median(values[frame.valid])
    sigmas = (settings.spot_size or _FWHM) / _FWHM / np.array(frame.aspect)
    heights = blur(values, tuple(sigmas)) - blur(values, tuple(3 * sigmas))
    return np.asarray(-heights if settings.dark else heights)
