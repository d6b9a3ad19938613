"""Comparing found objects with annotations: the entry point."""

from typing import Any

import numpy as np

from napari_moran.backend.comparison import candidates
from napari_moran.backend.comparison.candidates import Pairs
from napari_moran.backend.comparison.marks import Marks, aligned, marks_of
from napari_moran.backend.comparison.observers import panel_of
from napari_moran.backend.comparison.result import Comparison
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.source.regions import checked_region


def compare(
    found: Any,
    truth: Any,
    region: Any = None,
    *,
    settings: CompareSettings | None = None,
    **options: Any,
) -> Comparison:
    """Score found objects against marks, by pixel and by object.

    Parameters
    ----------
    found, truth
        Labels, a mask, a result or an annotation. The truth may also be several observers':
        a list of these, a dict of them by name, or points with an observer each. Their
        majority is then the truth.
    region
        A mask of the part that was annotated. Nothing is scored outside it, or outside
        the region that a result was found in.
    settings, **options
        A `CompareSettings`, and fields that override it.

    Examples
    --------
    >>> import numpy as np
    >>> truth = np.zeros((8, 8), int)
    >>> truth[:2, :2] = truth[5:, 5:] = 1
    >>> compare(np.triu(truth, -1), truth)
    <2 hits, 0 false alarms, 0 misses>
    """
    used = CompareSettings.merged(settings, **options)
    ours = marks_of(found)
    if (panel := panel_of(truth, ours, used.distance)) is not None:
        used = used.replace(votes=panel.checked_votes(used.votes))
        truth = panel.majority(used.votes)
    ours, theirs = aligned(ours, marks_of(truth))
    used = used.replace(match=_rule(used.match, ours, theirs))
    if used.match == "circles" and theirs.labels is not None:
        theirs = theirs.some_points(np.ones(theirs.count, bool))
    warnings = list(dict.fromkeys([*ours.warnings, *theirs.warnings]))
    scored = _region(ours, region)
    if ours.region is not None:
        analysed = _region(ours, ours.region)
        scored = analysed if scored is None else scored & analysed
        if analysed is not None and (beyond := np.count_nonzero(~theirs.within(analysed))):
            warnings.append(f"{beyond} marks outside the analysed region are not scored.")
    pairs = _candidates(ours, theirs, used)
    if used.match == "distance":
        warnings += _off_centre(ours, theirs, used.distance)
    return Comparison(ours, theirs, pairs, scored, used, tuple(warnings))


def _rule(match: str, found: Marks, truth: Marks) -> str:
    outlines = found.labels is not None and truth.labels is not None
    if match == "auto":
        # A click on a large object is seldom near its centre.
        return "iou" if outlines else "distance" if found.labels is truth.labels else "inside"
    if (match == "iou" and not outlines) or (match == "circles" and found.labels is None):
        raise InputError("Points have no area to overlap; match them by distance instead.")
    return match


def _region(found: Marks, region: Any) -> Array | None:
    if region is None:
        return None
    shape = found.shape or np.shape(region)
    if len(shape) != len(found.axes):
        raise InputError(f"Give a region with the points' axes, {found.axes}.")
    return np.broadcast_to(checked_region(region, shape) > 0, shape)


def _candidates(found: Marks, truth: Marks, settings: CompareSettings) -> Pairs:
    if settings.match == "iou":
        return candidates.overlapping(found, truth)
    if settings.match == "circles":
        return candidates.overlapping_circles(found, truth, settings.radius)
    close = candidates.nearby(found, truth, settings.distance)
    if settings.match == "distance":
        return close
    return Pairs(*map(np.concatenate, zip(close, candidates.containing(found, truth), strict=True)))


def _off_centre(found: Marks, truth: Marks, distance: float) -> list[str]:
    """Warn when objects are so large that clicks on them miss their centres."""
    apart = candidates.containing(found, truth).value
    if 4 * (far := np.count_nonzero(apart > distance)) <= len(apart):
        return []
    return [
        f"{far} points lie inside an object but over {distance:g} px from its centre; "
        'to count them, match by "inside".'
    ]
