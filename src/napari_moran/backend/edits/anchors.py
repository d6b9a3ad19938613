"""Turning a click or a stroke into a correction that still fits when the outlines move."""

from collections.abc import Sequence

import numpy as np

from napari_moran.backend.edits.cutting import line
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.edits.places import Corner, View, innermost
from napari_moran.backend.edits.replay import Replay
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.stages import NO_REUSE

_MISSED = {
    "delete": "There is no object here; click on one.",
    "add": "There is an object here already; click on one that was missed.",
    "split": "The line splits no object; draw it across one, from side to side.",
    "merge": "Draw a line over two or more objects, or click one and then the other.",
}
_OUTSIDE = "This lies outside what was analysed; click within the image and its region."


def anchored(
    result: Objects[FinderSettings],
    kind: str,
    path: Array,
    *,
    corner: Corner | None = None,
    along: str = "Z",
    reach: float = 0,
) -> Edit:
    """Return what the user means by a path along a result's axes, or raise InputError.

    A delete may miss its object by `reach` pixels. A merge takes all that its path passes over.
    """
    view, steps = View(result.stack, corner or {}), len(result.stepped)
    path = np.floor(np.asarray(path) + 0.5).astype(int)
    passed = line(path, result.labels.shape)
    if not len(passed):
        raise InputError(_OUTSIDE)
    index = tuple(passed[0, :steps].tolist())
    canvas, passed = Replay(result, NO_REUSE).canvas(index), passed[:, steps:]
    stroke = path[:, steps:] if kind == "split" else path[:0, steps:]
    if kind == "split" and not np.ptp(stroke, axis=0).any():
        raise InputError(_MISSED[kind])
    if kind == "add":
        region = result.region
        if region is not None and np.broadcast_to(region, result.labels.shape)[*path[0]] <= 0:
            raise InputError(_OUTSIDE)
        points = [] if any(map(canvas.counts, canvas.at(passed[:1]))) else [passed[0]]
    elif kind == "split":
        points = [*map(innermost, canvas.parts(stroke, "ZYX".index(along), stroke[:0]))]
    else:
        numbers = canvas.at(passed) or canvas.at(_near(passed[0], reach, canvas.labels.shape))[:1]
        points = [innermost(canvas.pixels(number)) for number in numbers]
    if len(points) < (2 if kind == "merge" else 1):
        raise InputError(_MISSED[kind])

    def placed(places: Sequence[Array] | Array) -> tuple[tuple[int, ...], ...]:
        rows = np.array([(*index, *place) for place in places]).reshape(-1, path.shape[1])
        return tuple(map(tuple, view.in_image(rows)))

    return Edit(kind, placed(points), placed(stroke), axes=view.axes, along=along)


def _near(point: Array, reach: float, shape: tuple[int, ...]) -> Array:
    """Return the pixels of a point's plane within reach, the nearest first."""
    far = int(reach)
    steps = np.mgrid[-far : far + 1, -far : far + 1].reshape(2, -1).T
    away = np.hypot(*steps.T)
    steps = steps[np.argsort(away, kind="stable")][: np.count_nonzero(away <= reach)]
    pixels = point + np.pad(steps, ((0, 0), (len(shape) - 2, 0)))
    return np.asarray(pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)])
