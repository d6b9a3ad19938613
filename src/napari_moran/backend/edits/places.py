"""Where a correction's places lie in a result, which may show only a part of the image."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from napari_moran.backend.edits.edit import Edit, pixels_of
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.source.stacks import Box, Index, Stack

Corner = Mapping[str, int]


class Places(NamedTuple):
    """A correction's coordinates in one frame; only the stroke can leave it."""

    points: Array
    stroke: Array
    pixels: Array


@dataclass(frozen=True)
class View:
    """A result's stack, and its `corner`: where it starts in the image, if it is a preview."""

    stack: Stack
    corner: Corner

    @property
    def axes(self) -> str:
        """The image's axes that tell a place: all but those that were projected."""
        return "".join(axis for axis in "TZYX" if axis in self.stack.axes or axis in self._start)

    def in_image(self, places: Array) -> Array:
        """Return places along the result's axes as places along `axes`."""
        own = np.zeros((len(places), len(self.axes)), int)
        own[:, [self.axes.index(axis) for axis in self.stack.axes]] = places
        return own + np.array([self._start.get(axis, 0) for axis in self.axes])

    def fits(self, edit: Edit) -> bool:
        """Tell whether a correction was made with the stack treated as it is now."""
        if not edit.axes and edit.dimensions != len(self.stack.axes):
            raise InputError(
                f"The result has the axes {self.stack.axes}; give each place of a correction as "
                f"({', '.join(self.stack.axes.lower())})."
            )
        return edit.axes in ("", self.axes)

    def frames(self, edit: Edit) -> Iterator[tuple[Index, Places]]:
        """Yield each frame in which a correction that `fits` has a place."""
        shape, steps, width = self.stack.shape, len(self.stack.stepped), edit.dimensions
        runs = np.array(edit.runs, int).reshape(-1, width + 1)
        runs[:, -1] = runs[:, -1].clip(0, shape[-1] + self._start.get("X", 0))
        listed = (np.array(rows, int).reshape(-1, width) for rows in (edit.points, edit.stroke))
        points, stroke, pixels = (self._own(rows, edit) for rows in (*listed, pixels_of(runs)))
        points, pixels = (p[((p >= 0) & (p < shape)).all(axis=1)] for p in (points, pixels))
        main = {"split": stroke, "draw": pixels}.get(edit.kind, points)[:, :steps]
        main = main[((main >= 0) & (main < shape[:steps])).all(axis=1)]
        for index in np.unique(main, axis=0) if steps else main[:1]:
            own = (p[(p[:, :steps] == index).all(axis=1), steps:] for p in (points, stroke, pixels))
            yield tuple(index.tolist()), Places(*own)

    @property
    def _start(self) -> Corner:
        return {**self.stack.fixed, **self.corner}

    def _own(self, places: Array, edit: Edit) -> Array:
        """Return the places in the result's planes, along its axes."""
        if not edit.axes:
            return places
        places = places - np.array([self._start.get(axis, 0) for axis in edit.axes])
        spanned = np.array([axis in self.stack.axes for axis in edit.axes])
        return np.asarray(places[(places[:, ~spanned] == 0).all(axis=1)][:, spanned])


def box_around(pixels: Array) -> Box:
    """Return the least box that holds some pixels."""
    return tuple(slice(int(along.min()), int(along.max()) + 1) for along in pixels.T)


def start_of(box: Box) -> Array:
    """Return a box's first pixel."""
    return np.array([part.start for part in box])


def innermost(pixels: Array) -> Array:
    """Return the pixel of an object that is likeliest to stay in it when its outline moves."""
    own = pixels - pixels.min(axis=0) + 1
    mask = np.zeros(own.max(axis=0) + 2, bool)
    mask[tuple(own.T)] = True
    # A slice is no thin volume: its pixels would all be equally deep.
    steps = np.where(np.ptp(own, axis=0) > 0, 1, max(mask.shape))
    depth = scipy.ndimage.distance_transform_edt(mask, steps)[tuple(own.T)]
    off_centre = np.square(own - own.mean(axis=0)).sum(axis=1)
    return np.asarray(pixels[np.lexsort((off_centre, -depth))[0]])
