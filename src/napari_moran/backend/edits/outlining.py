"""The outline of an object that is added with a click."""

import math

import numpy as np

from napari_moran.backend.clusters.settings import MAX_SPOT_SIZE, MIN_SPOT_SIZE, DetectSettings
from napari_moran.backend.edits.places import start_of
from napari_moran.backend.engine.method import outline_at
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, MAX_ORDER, SegmentSettings
from napari_moran.backend.moran.window import largest_order
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE

# The finder sees so many diameters, and at least so many pixels, to each side of a click.
_DIAMETERS, _LEAST_REACH = 5, 48
# In pixels, where no object tells the size.
_USUAL_DIAMETER = 5.0


def outliner(result: Objects[FinderSettings]) -> Finder:
    """Return all that an outline depends on, so that a slider for sensitivity redraws none.

    The published methods cannot outline what they reject, and given labels have no method.
    The default method stands in, at the size of their objects.
    """
    used = vars(result.settings)
    own = used.get("method", "published") != "published"
    sides = [result.table[f"{a}_max"] - result.table[f"{a}_min"] + 1 for a in "yx"]
    diameter = float(np.median(sides)) if len(result.table) else _USUAL_DIAMETER
    polarity = "dark" if result.settings.dark else "bright"
    if isinstance(result.settings, DetectSettings):
        size = (own and used["spot_size"]) or min(max(diameter, MIN_SPOT_SIZE), MAX_SPOT_SIZE)
        return DetectSettings(spot_size=size, polarity=polarity)
    largest = min(MAX_ORDER, largest_order(result.labels.shape[-2:]))
    order = (own and used["order"]) or max(min(round(diameter / DIAMETER_PER_ORDER), largest), 1)
    return SegmentSettings(order=order, polarity=polarity, split=not own or used["split"])


def outline(frame: Frame, settings: Finder, point: Array) -> Array:
    """Return the pixels of the object at a point, however faint it is."""
    diameter = vars(settings).get("spot_size") or DIAMETER_PER_ORDER * vars(settings)["order"]
    reach = [math.ceil(max(_DIAMETERS * diameter, _LEAST_REACH) / step) for step in frame.aspect]
    near = tuple(
        slice(max(at - far, 0), at + far + 1) for at, far in zip(point, reach, strict=True)
    )
    crop = Frame.of(
        frame.pixels[near], None if frame.valid is None else frame.valid[near], frame.aspect
    )
    box, mask = outline_at(crop, settings, NO_REUSE, (point - start_of(near)).tolist())
    return np.asarray(np.argwhere(mask) + start_of(box) + start_of(near))
