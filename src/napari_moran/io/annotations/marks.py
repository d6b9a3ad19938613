"""What an annotation file holds, still in its own units and numbering."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from napari_moran.backend.image import Array

PIXELS, IMAGE_UNIT = "px", "image"
# What QuPath calls an area that a person drew, and an object that it found.
ANNOTATION, DETECTION = "annotation", "detection"


@dataclass(frozen=True, kw_only=True)
class Marks:
    """Points and outlines; every array and list has one entry a mark.

    Attributes
    ----------
    yx
        A point's place; for an outline, that of its first vertex.
    rings
        Each outline's closed paths as rows of y, x, and none for a point. None if all are points.
    origin
        The coordinate that the file gives to the centre of the first pixel, in pixels.
    planes
        Places along "Z" and "T", or along "I", ImageJ's one count through channels, slices and
        frames. NaN where a mark has none.
    unit, z_unit
        PIXELS, IMAGE_UNIT or a unit of length.
    by_position
        Whether `planes` are only an array's first axes, "Q", "T" and "Z" in that order.
    from_fiji_origin
        Whether x and y count from the origin of the image's calibration, as in Fiji's Results.
    kinds
        Each mark's class, counter type or channel.
    roles
        ANNOTATION, DETECTION or nothing.
    left_out
        How many rows or ROIs were of no use, by cause.
    """

    program: str
    yx: Array
    origin: Array
    rings: list[list[Array]] | None = None
    planes: dict[str, Array] = field(default_factory=dict)
    first_plane: int = 0
    unit: str = PIXELS
    z_unit: str = PIXELS
    by_position: bool = False
    from_fiji_origin: bool = False
    names: Array | None = None
    kinds: Array | None = None
    roles: Array | None = None
    scores: Array | None = None
    observers: Array | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def outlined(self) -> Array:
        """True for an outline, False for a point."""
        return (
            np.array(list(map(bool, self.rings)), bool)
            if self.rings
            else np.zeros(len(self.yx), bool)
        )

    def name(self, at: int) -> str:
        """Return what to call a mark: its name, else its class, else its number from 1."""
        given = (texts[at] for texts in (self.names, self.kinds) if texts is not None)
        return str(next(filter(None, given), at + 1))

    def bounds(self) -> tuple[Array, Array]:
        """Return each mark's lowest and highest y and x."""
        if not self.rings or not (outlined := self.outlined).any():
            return self.yx, self.yx
        vertices = np.concatenate([ring for outline in self.rings for ring in outline])
        lengths = [sum(map(len, outline)) for outline in self.rings if outline]
        starts = np.cumsum(lengths) - lengths
        low, high = self.yx.copy(), self.yx.copy()
        low[outlined] = np.minimum.reduceat(vertices, starts)
        high[outlined] = np.maximum.reduceat(vertices, starts)
        return low, high

    def where(self, keep: Array, cause: str = "") -> "Marks":
        """Return some of the marks; with a cause, the others are counted as left out."""
        if keep.all():
            return self
        arrays = {
            name: value[keep] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        lost = {cause: self.left_out.get(cause, 0) + int((~keep).sum())} if cause else {}
        return replace(
            self,
            **arrays,  # type: ignore[arg-type]
            rings=self.rings and list(compress(self.rings, keep)),
            planes={axis: places[keep] for axis, places in self.planes.items()},
            left_out=self.left_out | lost,
        )


class Mark(NamedTuple):
    """One point, as y and x, or one outline, as a list of rings."""

    shape: tuple[float, float] | list[Array]
    origin: float
    planes: dict[str, float]
    name: str = ""
    kind: str = ""
    role: str = ""


def gathered(program: str, found: Iterable[Mark | str], *, first_plane: int = 0) -> Marks:
    """Return marks that were read one at a time; a string is the cause of leaving one out."""
    marks, left_out = [], dict[str, int]()
    for each in found:
        if isinstance(each, str):
            left_out[each] = left_out.get(each, 0) + 1
        else:
            marks.append(each)
    rings = [mark.shape if isinstance(mark.shape, list) else [] for mark in marks]
    places = [own[0][0] if own else mark.shape for mark, own in zip(marks, rings, strict=True)]
    names, kinds = [mark.name for mark in marks], [mark.kind for mark in marks]
    roles = [mark.role for mark in marks]
    return Marks(
        program=program,
        yx=np.array(places, float).reshape(-1, 2),
        origin=np.array([mark.origin for mark in marks], float),
        rings=rings if any(rings) else None,
        planes={
            axis: np.array([mark.planes.get(axis, np.nan) for mark in marks], float)
            for axis in "QTZI"
            if any(axis in mark.planes for mark in marks)
        },
        first_plane=first_plane,
        names=np.array(names, object) if any(names) else None,
        kinds=np.array(kinds, object) if any(kinds) else None,
        roles=np.array(roles, object) if any(roles) else None,
        left_out=left_out,
    )
