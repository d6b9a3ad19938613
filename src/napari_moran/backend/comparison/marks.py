"""Either side of a comparison in one form, and bringing two sides onto one grid."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_sizes
from napari_moran.backend.results.annotation import (
    Annotation,
    as_labels,
    centres,
    doubts,
    nearest_pixels,
)
from napari_moran.backend.results.objects import Objects


@dataclass(frozen=True, eq=False)
class Marks:
    """Outlined objects or points; make them with `marks_of`.

    Attributes
    ----------
    labels
        int32, from 1 without gaps; None for points.
    numbers
        What the source calls each object: its label, or a point's row from 1.
    separate
        The axes along which objects of different planes have nothing to do with each other.
    plane
        Where along T and Z a result of one plane lies in its stack.
    """

    labels: Array | None
    numbers: Array
    axes: str
    shape: tuple[int, ...] | None
    given_points: Array | None = None
    scores: Array | None = None
    separate: str = "T"
    plane: dict[str, int] = field(default_factory=dict)
    region: Array | None = None
    warnings: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        """The number of objects or points."""
        return len(self.numbers)

    @cached_property
    def points(self) -> Array:
        """Each object's centre."""
        if self.given_points is not None:
            return self.given_points
        assert self.labels is not None
        return centres(self.labels, self.count)

    @cached_property
    def sizes(self) -> Array:
        """Each object's number of pixels; a point has one."""
        if self.labels is None:
            return np.ones(self.count, np.int64)
        return label_sizes(self.labels, self.count)

    def within(self, region: Array) -> Array:
        """Tell which centres lie in a mask of the image's shape."""
        pixels, inside = nearest_pixels(self.points, region.shape)
        inside[inside] = region[pixels]
        return inside

    def some_points(self, keep: Array) -> "Marks":
        """Return the chosen centres, as points."""
        return replace(
            self,
            labels=None,
            numbers=self.numbers[keep],
            given_points=self.points[keep],
            scores=None if self.scores is None else self.scores[keep],
        )

    def warned(self, warning: str) -> "Marks":
        """Return the same marks with one more warning."""
        return replace(self, warnings=(*self.warnings, warning))


def marks_of(source: Any) -> Marks:
    """Return the marks of labels, a mask, a result or an annotation."""
    if isinstance(source, Marks):
        return source
    marks = _marks_of(source)
    return replace(marks, warnings=doubts(source, marks.labels))


def _marks_of(source: Any) -> Marks:
    if isinstance(source, Annotation) and source.labels is None:
        rows = np.arange(1, len(source.points) + 1)
        return Marks(None, rows, source.axes, source.shape, source.points, source.scores)
    labels, count, numbers = as_labels(source)
    if isinstance(source, Objects):
        used = source.settings
        return Marks(
            labels,
            numbers,
            source.axes,
            labels.shape,
            source.table[list(source.axes.lower())].to_numpy(float),
            source.table["score"].fillna(np.inf).to_numpy(float),  # added by hand, so surest
            separate="TZ" if used.stack == "each" else "T",
            plane={"T": used.t, "Z": used.z} if used.stack == "plane" else {},
            region=source.region,
        )
    if isinstance(source, Annotation) and len(source.points) == count:
        return Marks(labels, numbers, source.axes, labels.shape, source.points, source.scores)
    return Marks(labels, numbers, "TZYX"[-labels.ndim :], labels.shape)


def aligned(found: Marks, truth: Marks) -> tuple[Marks, Marks]:
    """Give both sides the same axes and shape, or say why they cannot have them."""
    truth = _without_extra_axes(truth, found)
    found = _without_extra_axes(found, truth)
    outlined = [side.shape for side in (found, truth) if side.labels is not None]
    if len(set(outlined)) > 1:
        turned = outlined[0] == tuple(reversed(outlined[1] or ()))
        raise InputError(
            f"The result has shape {found.shape} and the annotation {truth.shape}; "
            + ("its x and y look swapped." if turned else "give one drawn on this image.")
        )
    shape = next(iter(outlined), found.shape or truth.shape)
    # A bare array's third axis is only assumed to be Z.
    axes = truth.axes if "T" in truth.axes and found.given_points is None else found.axes
    found, truth = _on_image(found, shape, "found points"), _on_image(truth, shape, "marks")
    found, truth = (
        side if (side.axes, side.shape) == (axes, shape) else replace(side, axes=axes, shape=shape)
        for side in (found, truth)
    )
    return found, truth


def _without_extra_axes(marks: Marks, other: Marks) -> Marks:
    while len(marks.axes) > len(other.axes):
        axis = next(axis for axis in marks.axes if axis not in other.axes)
        marks = _without_axis(marks, axis, other.plane.get(axis), other)
    return marks


def _without_axis(marks: Marks, axis: str, plane: int | None, other: Marks) -> Marks:
    at, axes = marks.axes.index(axis), marks.axes.replace(axis, "")
    if marks.labels is not None:
        length = marks.labels.shape[at]
        if length > 1 and (plane is None or plane >= length):
            raise InputError(
                f"One side has shape {marks.shape} ({marks.axes}) and the other only "
                f"{other.axes}; analyse the plane that was annotated, or annotate the stack."
            )
        taken = np.take(marks.labels, plane or 0 if length > 1 else 0, at)
        labels, _, kept = as_labels(Annotation(np.empty((0, len(axes))), taken))
        scores = None if marks.scores is None else marks.scores[kept - 1]
        numbers = marks.numbers[kept - 1]
        return Marks(labels, numbers, axes, labels.shape, scores=scores, warnings=marks.warnings)
    places = np.floor(marks.points[:, at] + 0.5)
    if plane is not None and (elsewhere := np.count_nonzero(places != plane)):
        marks = marks.some_points(places == plane)
        marks = marks.warned(f"{elsewhere} points in other planes along {axis} are left out.")
    elif (planes := len(np.unique(places))) > 1:
        marks = marks.warned(f"Points of {planes} planes along {axis} are compared as one plane.")
    shape = marks.shape and marks.shape[:at] + marks.shape[at + 1 :]
    return replace(marks, axes=axes, shape=shape, given_points=np.delete(marks.points, at, 1))


def _on_image(marks: Marks, shape: tuple[int, ...] | None, name: str) -> Marks:
    if marks.labels is not None or shape is None:
        return marks
    inside = nearest_pixels(marks.points, shape)[1]
    outside = marks.count - np.count_nonzero(inside)
    if 2 * outside > marks.count:
        raise InputError(
            f"{outside} of the {marks.count} {name} lie outside the image of shape {shape}; "
            "check their unit, the order of x and y, and that they belong to this image."
        )
    if not outside:
        return marks
    return marks.some_points(inside).warned(f"{outside} {name} outside the image are left out.")
