"""Replaying corrections on a result's labels, in the frames that they touch."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from napari_moran.backend.edits.canvas import Canvas, Numbers
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.edits.outlining import outline, outliner
from napari_moran.backend.edits.places import Places, View
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.summaries import frame_numbers
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.stacks import Index
from napari_moran.backend.stages import Stages


class Replay:
    """All of a result's objects, also those that its rule left out, and their corrections.

    Attributes
    ----------
    table
        The rows as they were before.
    canvases
        The frames that a correction has touched.
    """

    def __init__(self, result: Objects[FinderSettings], stages: Stages) -> None:
        self.result, self.stages, self.table = result, stages, result.table
        if result.left_out is not None:
            self.table = pd.concat([result.table, result.left_out.table], ignore_index=True)
        self.canvases: dict[Index, Canvas] = {}
        self._numbers = Numbers(self.table["label"].to_numpy())
        self._places = frame_numbers(result, self.table)
        self._read: dict[Index, Frame] = {}

    def rows(self, index: Index) -> Array:
        """Return the places in `table` of a frame's rows."""
        shape = self.result.labels.shape[: len(index)]
        return np.flatnonzero(self._places == (np.ravel_multi_index(index, shape) if index else 0))

    def frame(self, index: Index) -> Frame:
        """Read a frame; only the last is held."""
        if index not in self._read:
            self._read = {index: self.result.stack.kept_frame(index, self.stages)}
        return self._read[index]

    def labels(self, index: Index = ()) -> Array:
        """Return a copy of the labels as they were before, of all frames or one."""
        labels, left_out = self.result.labels[index], self.result.left_out
        return labels.copy() if left_out is None else labels + left_out.labels[index]

    def canvas(self, index: Index) -> Canvas:
        """Return a frame as it is now."""
        if index not in self.canvases:
            rows = self.table.iloc[self.rows(index)]
            left_out = set(rows["label"][self.rows(index) >= len(self.result.table)].tolist())
            self.canvases[index] = Canvas(self.labels(index), rows, left_out, self._numbers)
        return self.canvases[index]

    def apply(self, edits: Iterable[Edit], view: View) -> int:
        """Make corrections that fit the view, and return how many found nothing to change."""
        idle = 0
        for edit in edits:
            done = [self._apply(edit, index, places) for index, places in view.frames(edit)]
            whole = not (view.corner or view.stack.fixed)
            idle += not any(done) and (bool(done) or whole)
        return idle

    @cached_property
    def _outliner(self) -> Finder:
        return outliner(self.result)

    def _apply(self, edit: Edit, index: Index, places: Places) -> bool:
        canvas = self.canvas(index)
        match edit.kind:
            case "delete":
                return canvas.delete(places.points)
            case "merge":
                return canvas.merge(places.points)
            case "split":
                return canvas.split(places.stroke, "ZYX".index(edit.along), places.points)
            case "add":
                return sum(self._add(index, point) for point in places.points) > 0
        return canvas.draw(self._existing(index, places.pixels), places.points, edit.label)

    def _add(self, index: Index, point: Array) -> bool:
        canvas = self.canvas(index)
        if there := canvas.at(point[None]):
            return canvas.spare(there[0])

        def outlined() -> Array:
            if not len(self._existing(index, point[None])):
                return point[None][:0]
            return self._existing(index, outline(self.frame(index), self._outliner, point))

        kept = self.stages.within("added", self._outliner)
        return canvas.add(kept.reuse(f"outline at {index} {point}", (), outlined))

    def _existing(self, index: Index, pixels: Array) -> Array:
        valid = self.frame(index).valid
        return pixels if valid is None else pixels[valid[tuple(pixels.T)]]
