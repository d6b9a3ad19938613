"""The answers that an existing annotation gives."""

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.annotation import Annotation, as_labels
from napari_moran.backend.source.regions import checked_region
from napari_moran.backend.source.stacks import Stack
from napari_moran.backend.teaching.pool import Page


def verdicts(page: Page, stack: Stack, truth: object, region: object, reach: float) -> Array:
    """Return 1 for each candidate that is marked, 0 if it is not, and NaN if the marks are silent.

    A marked point goes to the nearest candidate within `reach`. Nothing is known of the others
    within that, nor outside the annotated `region`.
    """
    index = page.frame.index
    places = np.c_[np.tile(index, (len(page.positions), 1)), page.positions + page.corner].astype(
        int
    )

    def under(marks: Array) -> Array:
        return np.asarray(np.broadcast_to(marks, stack.shape)[tuple(places.T)] > 0)

    if isinstance(truth, Annotation) and truth.labels is None:
        said = _near_points(page, stack, truth, reach)
    else:
        labels = as_labels(truth).labels
        said = (
            under(checked_region(labels, stack.shape, name="annotation", may_be_empty=True)) * 1.0
        )
    if region is not None:
        said[~under(checked_region(region, stack.shape))] = np.nan
    return said


def _near_points(page: Page, stack: Stack, truth: Annotation, reach: float) -> Array:
    from scipy.spatial import KDTree

    if truth.points.shape[1] != len(stack.axes):
        raise InputError(
            f"The marks have axes {truth.axes} and the image {stack.axes}; "
            "give marks made on the planes that are analysed."
        )
    stepped = len(stack.stepped)
    here = (np.rint(truth.points[:, :stepped]) == page.frame.index).all(axis=1)
    marks = (truth.points[here, stepped:] - page.corner) * stack.aspect
    said = np.zeros(len(page.positions))
    if len(marks) and len(said):
        candidates = page.positions * stack.aspect
        said[KDTree(marks).query(candidates)[0] <= reach] = np.nan
        away, nearest = KDTree(candidates).query(marks)
        said[nearest[away <= reach]] = 1
    return said
