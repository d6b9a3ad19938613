"""One correction, tied to places in the image and not to objects' numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array

Rows = tuple[tuple[int, ...], ...]

# The field that each kind cannot do without, and its least number of rows.
_NEEDS = {
    "delete": ("points", 1),
    "add": ("points", 1),
    "split": ("stroke", 2),
    "merge": ("points", 2),
    "draw": ("runs", 1),
    "cut": ("points", 1),
    "join": ("points", 2),
}
# These change tracks, and name spots by their centres; the others change objects' pixels.
TRACK_KINDS = ("cut", "join")
_AXES = ("", "YX", "ZYX", "TYX", "TZYX")
_LARGEST = 2**30


@dataclass(frozen=True)
class Edit:
    """A correction; make one with `delete`, `add`, `split`, `merge`, `draw`, `cut` or `join`.

    Attributes
    ----------
    kind
        The name of one of these seven.
    points
        A pixel of each object that is meant. For a split, one in each part, or none.
    stroke
        The corners of the line that splits.
    runs
        The pixels that were drawn: the first of each run along x, and then its length.
    axes
        What the coordinates are, such as "TYX"; by default the result's axes.
    along
        The axis along which a stroke cuts through a volume.
    label
        The number that a newly drawn object gets, if no other has it.

    Examples
    --------
    >>> Edit.delete((40, 12.3)).points
    ((40, 12),)
    """

    kind: str
    points: Rows = ()
    stroke: Rows = ()
    runs: Rows = ()
    axes: str = ""
    along: str = "Z"
    label: int = 0

    def __post_init__(self) -> None:
        if self.kind not in [*_NEEDS]:
            raise InputError(f"{self.kind!r:.40} is no correction; use {', '.join(_NEEDS)}.")
        if self.axes not in _AXES or self.along not in ("Z", "Y", "X"):
            raise InputError(
                f"A correction's axes are one of {', '.join(_AXES[1:])}, and it cuts along Z, Y "
                "or X."
            )
        if not (isinstance(self.label, int) and 0 <= self.label < _LARGEST):
            raise InputError(f"A drawn object's label is a whole number below {_LARGEST:,}.")
        for name in ("points", "stroke", "runs"):
            object.__setattr__(self, name, _rows(getattr(self, name), self.kind in TRACK_KINDS))
        name, least = _NEEDS[self.kind]
        if len(getattr(self, name)) < least:
            raise InputError(f"To {self.kind}, give at least {least} of its {name}.")
        if self.kind in TRACK_KINDS and len(self.points) > least:
            raise InputError(f"To {self.kind} tracks, give no more than {least} of its points.")
        widths = {*map(len, self.points + self.stroke), *(len(run) - 1 for run in self.runs)}
        if widths != {len(self.axes) or self.dimensions}:
            raise InputError("Give every place of a correction along the same axes: (t, z,) y, x.")

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a place."""
        return len(self.runs[0]) - 1 if self.runs else len((self.points or self.stroke)[0])

    @classmethod
    def delete(cls, *points: ArrayLike) -> Self:
        """Delete the object at each point."""
        return cls("delete", _rows(points))

    @classmethod
    def add(cls, *points: ArrayLike) -> Self:
        """Add an object at each point; the finder draws its outline."""
        return cls("add", _rows(points))

    @classmethod
    def split(cls, *stroke: ArrayLike) -> Self:
        """Split the object at the middle of a line through these points, in all its slices."""
        return cls("split", stroke=_rows(stroke))

    @classmethod
    def merge(cls, *points: ArrayLike) -> Self:
        """Make one object of those at the points."""
        return cls("merge", _rows(points))

    @classmethod
    def draw(cls, mask: ArrayLike) -> Self:
        """Make a mask, shaped like the labels, one object, in place of any it mostly covers."""
        return cls("draw", runs=_rows(runs_of(np.argwhere(np.asarray(mask)))))

    @classmethod
    def cut(cls, spot: ArrayLike) -> Self:
        """Start a new track with the spot at this t, (z,) y and x."""
        return cls("cut", _rows([spot], exact=True))

    @classmethod
    def join(cls, spot: ArrayLike, other: ArrayLike) -> Self:
        """Make one track of those that hold these spots."""
        return cls("join", _rows([spot, other], exact=True))


def runs_of(pixels: Array) -> Array:
    """Return the runs of pixels that are listed row by row."""
    follows = (np.diff(pixels, axis=0) == np.eye(pixels.shape[1])[-1]).all(axis=1)
    starts = np.flatnonzero(np.r_[True, ~follows][: len(pixels)])
    return np.column_stack([pixels[starts], np.diff(np.r_[starts, len(pixels)])])


def pixels_of(runs: Array) -> Array:
    """Undo `runs_of`."""
    lengths = runs[:, -1]
    pixels = np.repeat(runs[:, :-1], lengths, axis=0)
    pixels[:, -1] += np.arange(len(pixels)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return pixels


def _rows(places: object, exact: bool = False) -> Rows:
    try:
        rows = np.array(places, float)
    except (TypeError, ValueError, OverflowError):
        rows = np.array(np.nan)
    if rows.size and not (rows.ndim == 2 and (np.abs(rows) < _LARGEST).all()):
        raise InputError("Give each place of a correction in pixels, as (y, x) or (t, z, y, x).")
    rounded = rows.round(3) if exact else np.floor(rows + 0.5).astype(int)
    return tuple(map(tuple, rounded.tolist()))
