"""Positions in time, arranged for linking, and the chains that links make of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaincinv, ndtri

from napari_moran.backend.image import Array

NONE = -1
_SAMPLED_FRAMES = 8
_NEIGHBOUR = 3


@dataclass(frozen=True, eq=False)
class Spots:
    """Spots in the order of their frames.

    Attributes
    ----------
    frame
        Each spot's frame.
    clock
        Its time, in typical frame intervals.
    position
        Its z, y and x in pixel widths; z is 0 in a plane.
    brightness
        Its intensity, or NaN.
    dims
        2 or 3.
    size
        The spots' width at half their height; 0 if it is unknown.
    field
        The area or volume that was searched; 0 if it is unknown.
    density
        The spots in a unit of area or volume, around a typical spot; measured if it is left at 0.
    """

    frame: Array
    clock: Array
    position: Array
    brightness: Array
    dims: int
    size: float = 0.0
    field: float = 0.0
    density: float = 0.0

    def __post_init__(self) -> None:
        if len(self) and not self.density:
            object.__setattr__(self, "density", self._typical_density())

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Array) -> "Spots":
        """Return some of the spots."""
        return replace(
            self,
            frame=self.frame[rows],
            clock=self.clock[rows],
            position=self.position[rows],
            brightness=self.brightness[rows],
        )

    def shifted(self, drift: Array) -> "Spots":
        """Return the spots less a shift for each of `frames`."""
        return replace(self, position=self.position - drift[self.slot])

    @cached_property
    def starts(self) -> Array:
        """The first row of each frame that has spots, and then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.frame, prepend=-1)), len(self))

    @cached_property
    def frames(self) -> Array:
        """The frames that have spots."""
        return self.frame[self.starts[:-1]]

    @cached_property
    def slot(self) -> Array:
        """The place of each spot's frame among `frames`."""
        return np.repeat(np.arange(len(self.frames)), np.diff(self.starts))

    @cached_property
    def inner(self) -> tuple[Array, Array]:
        """Which spots have spots in the frame before them, and which in the frame after."""
        follows = np.diff(self.frames) == 1
        return np.append(False, follows)[self.slot], np.append(follows, False)[self.slot]

    def at(self, slot: int) -> Array:
        """Return the positions in one of `frames`."""
        return self.position[self.starts[slot] : self.starts[slot + 1]]

    @cached_property
    def brightness_score(self) -> Array:
        """The brightness as a normal score, which frees it of units and of its distribution."""
        known, score = np.isfinite(self.brightness), np.zeros(len(self))
        _, level, counts = np.unique(
            self.brightness[known], return_inverse=True, return_counts=True
        )
        score[known] = ndtri((counts.cumsum() - counts / 2) / max(known.sum(), 1))[level]
        return score

    @cached_property
    def nearest_steps(self) -> Array:
        """How far spots lie from the nearest one in the next frame."""
        slots = _spread(np.arange(len(self.frames) - 1))
        distances = [KDTree(self.at(slot + 1)).query(self.at(slot))[0] for slot in slots]
        return np.concatenate(distances) if distances else np.ones(1)

    def _typical_density(self) -> float:
        slots = _spread(np.flatnonzero(np.diff(self.starts) > _NEIGHBOUR))
        reach = [KDTree(self.at(s)).query(self.at(s), [_NEIGHBOUR + 1])[0] for s in slots]
        if reach and (radius := float(np.median(np.concatenate(reach)))) > 0:
            ball = math.pi * radius**2 * (4 / 3 * radius if self.dims == 3 else 1)
            return float(gammaincinv(_NEIGHBOUR, 0.5)) / ball
        # Too few to have neighbours: they have the field, or at least ample room, to themselves.
        side = max(np.ptp(self.position, axis=0).max(), 30 * np.median(self.nearest_steps)) or 1
        return len(self) / len(self.frames) / (self.field or float(side) ** self.dims)

    @property
    def spacing(self) -> float:
        """The side of the square or cube that each spot has to itself."""
        return float(self.density ** (-1 / self.dims))


def _spread(slots: Array) -> Array:
    return slots[:: -(-len(slots) // _SAMPLED_FRAMES) or 1]


def reversed_links(after: Array) -> Array:
    """Return each spot's predecessor, given each one's successor."""
    before, linked = np.full(len(after), NONE), np.flatnonzero(after != NONE)
    before[after[linked]] = linked
    return before


def track_numbers(after: Array) -> Array:
    """Return each spot's track, numbered from 1 in the order of their first spots."""
    before = reversed_links(after)
    first = np.where(before == NONE, np.arange(len(after)), before)
    while not np.array_equal(earlier := first[first], first):
        first = earlier
    return np.cumsum(before == NONE)[first]
