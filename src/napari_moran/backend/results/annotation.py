"""Marks made by people or other programs, and the one way that anything becomes labels."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.backend.processing.labelling import label_pieces, relabel
from napari_moran.backend.results.numbering import Labelled, numbered, whole_numbers
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.frame import as_rows
from napari_moran.backend.source.regions import Regions

_FEW_PIXELS, _SAMPLE_PIXELS = 1 << 8, 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Marked points, or outlined objects; make the latter with `Annotation.of_labels`.

    Attributes
    ----------
    points
        N × dimensions, in pixels from 0, a pixel's centre on the integer. Where there are
        labels, these are their centres, in the order of the label numbers.
    labels
        The outlined objects, or None where only points were marked.
    axes
        One letter a column of `points` and a dimension of `labels`: YX, ZYX, TYX or TZYX.
    names, scores, observers
        One for each of `points`, where the file has them.
    shape
        The shape of the annotated image along `axes`, where it is known.
    reading
        How the file was read, in the user's words.
    unused
        The number of rows or ROIs that could not be used.
    regions
        Makes what `as_regions` returns, where the file says more than `labels` can hold.
    """

    points: Array
    labels: Array | None = None
    _: KW_ONLY
    axes: str = ""
    name: str = ""
    names: tuple[str, ...] = ()
    scores: Array | None = None
    observers: Array | None = None
    shape: tuple[int, ...] | None = None
    reading: str = ""
    unused: int = 0
    warnings: tuple[str, ...] = ()
    regions: Callable[[bool], Regions] | None = None
    _made: dict[bool, Regions] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        points = np.asarray(self.points, float)
        if points.ndim == 1 and not points.size:
            points = points.reshape(0, len(self.axes) or 2)
        if points.ndim != 2 or not 2 <= points.shape[1] <= 4 or not np.isfinite(points).all():
            raise InputError("Give points as finite numbers, one row of (z,) y, x for each.")
        axes = self.axes.upper() or "TZYX"[-points.shape[1] :]
        if len(axes) != points.shape[1]:
            raise InputError(f"The axes {axes} do not fit points of {points.shape[1]} columns.")
        for name in ("scores", "observers"):
            if (values := getattr(self, name)) is not None:
                if np.shape(values) != (len(points),):
                    raise InputError(f"Give {name} as one value for each of the points.")
                object.__setattr__(self, name, np.asarray(values))
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "axes", axes)
        if self.labels is not None:
            object.__setattr__(self, "shape", self.labels.shape)

    @classmethod
    def of_labels(
        cls, labels: ArrayLike | Image, *, split: bool = True, **details: Any
    ) -> "Annotation":
        """Annotate with labels or a mask; without `split`, a lone label stays one object."""
        objects = _objects(labels, split)
        kept = objects.labels
        if objects.count and objects.numbers[-1] != objects.count:
            kept = relabel(kept, np.r_[0, objects.numbers])
        return cls(centres(objects.labels, objects.count), kept, **details)

    def as_regions(self, *, cells: bool = False) -> Regions:
        """Return the outlines as named regions, whole also where they overlap.

        With `cells`, QuPath's detections are taken, and not the annotations around them.
        """
        if self.regions:
            if cells not in self._made:
                self._made[cells] = self.regions(cells)
            return self._made[cells]
        if self.labels is None:
            raise InputError("The annotation holds only points; give outlines or a mask.")
        numbers = numbered(self.labels).numbers.tolist() if self.names else []
        return Regions(self.labels, dict(zip(numbers, self.names, strict=False)))

    def __repr__(self) -> str:
        kind = "points" if self.labels is None else "outlines"
        return f"<{len(self.points)} {kind} in {self.axes}>"


def as_labels(source: object, shape: tuple[int, ...] | None = None) -> Labelled:
    """Return the objects of an array, a result or an annotation, numbered without gaps.

    A two-valued array is a mask, and is split into 8-connected objects. A marked point
    becomes one pixel of an image of `shape`, or of the shape that the annotation knows.
    """
    if isinstance(source, Objects):
        return source.consecutive()
    if not isinstance(source, Annotation):
        return _objects(source, split=True)
    if source.labels is not None:
        return _objects(source.labels, split=False)
    shape = shape or source.shape
    if shape is None or len(shape) != len(source.axes):
        raise InputError(
            f"The points have axes {source.axes} and no image that fits them; "
            "read them with read_annotation(path, image)."
        )
    pixels, inside = nearest_pixels(source.points, shape)
    labels = np.zeros(shape, np.int32)
    labels[pixels] = np.flatnonzero(inside) + 1
    return numbered(labels)


def nearest_pixels(points: Array, shape: tuple[int, ...]) -> tuple[tuple[Array, ...], Array]:
    """Return the index of the pixels under the points that lie in an image, and which do."""
    nearest = np.floor(points + 0.5)
    inside = np.asarray(((nearest >= 0) & (nearest < shape)).all(axis=1))
    return tuple(nearest[inside].astype(np.intp).T), inside


def centres(labels: Array, count: int) -> Array:
    """Return the centre of each of labels 1 to `count`, as rows of coordinates."""
    pixels = np.flatnonzero(labels > 0)
    owners = labels.ravel()[pixels].astype(np.intp) - 1
    sums = [np.bincount(owners, along, count) for along in np.unravel_index(pixels, labels.shape)]
    return np.stack(sums, axis=1) / np.bincount(owners, minlength=count)[:, None]


def doubts(source: object, labels: Array | None) -> tuple[str, ...]:
    """Return what went wrong in reading an annotation, or that an array seems to be no labels."""
    if isinstance(source, Annotation):
        return source.warnings
    if isinstance(source, Objects) or labels is None or not is_picture(labels):
        return ()
    return ("An array of intensities seems to have been taken for labels; segment it first.",)


def is_picture(values: Array) -> bool:
    """Tell intensities from labels, which neighbouring pixels nearly always share."""
    rows = as_rows(values)[:: max(1, values.size // _SAMPLE_PIXELS)]
    left, right = rows[:, :-1], rows[:, 1:]
    changes = np.count_nonzero((left != right) & (left > 0) & (right > 0))
    return values.size >= _FEW_PIXELS and bool(3 * changes > left.size)


def _objects(source: object, split: bool) -> Labelled:
    objects = numbered(whole_numbers(source))
    if split and objects.count in (1, 2) and objects.count + (not objects.labels.all()) == 2:
        labels, count = label_pieces(objects.labels == objects.count)
        return Labelled(labels, count, np.arange(1, count + 1))
    return objects
