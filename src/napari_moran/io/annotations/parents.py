"""Telling QuPath's parent annotations, which are regions, from the objects inside them."""

import re

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.io.annotations.marks import ANNOTATION, DETECTION, Marks

# Among annotations alone, parents are looked for among so many of the largest.
_CANDIDATES = 1000


def role_of(object_type: object) -> str:
    """Return the role of one of QuPath's types of object."""
    name = re.sub(r"path|object|[_ ]", "", str(object_type).lower())
    if name in ("annotation", "tmacore"):
        return ANNOTATION
    return DETECTION if name in ("detection", "cell", "tile") else ""


def are_parents(marks: Marks) -> Array:
    """Return which marks are annotations beside detections, or around other marks."""
    if marks.roles is None:
        return np.zeros(len(marks.yx), bool)
    drawn = np.asarray(marks.roles == ANNOTATION)
    if (marks.roles == DETECTION).any():
        return drawn
    from skimage.measure import points_in_poly

    low, high = marks.bounds()
    areas = np.prod(high - low, axis=1)
    parents = np.zeros(len(drawn), bool)
    for at in np.argsort(-areas * drawn)[: min(_CANDIDATES, drawn.sum())]:
        within = ((low >= low[at]) & (high <= high[at])).all(axis=1) & (areas < areas[at])
        for places in marks.planes.values():
            within &= places == places[at]
        if marks.rings and within.any():
            centres = (low[within] + high[within]) / 2
            crossings = sum(points_in_poly(centres, ring) for ring in marks.rings[at])
            parents[at] = np.any(crossings % 2)
    return parents
