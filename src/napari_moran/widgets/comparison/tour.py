"""The list of disagreements, and moving the camera from one to the next."""

from bisect import bisect_left
from typing import Any

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.selection import look_at, on_click, show_rings
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab

# The camera zooms in until the ring fills at least this share of the canvas.
_LEAST_SHARE = 1 / 10


class Tour(Tab[ComparisonModel]):
    """Remembers a place and not a row, so that correcting one object skips no other."""

    title = "List"

    def __init__(self, model: ComparisonModel) -> None:
        super().__init__(model)
        self._last: list[float] = []
        self.table = Table()
        self.add(self.table)
        self.table.chosen.connect(self.go_to)
        model.changed.connect(self._renew)
        on_click(model, self._clicked)

    def _renew(self) -> None:
        result = self.model.result
        if result is None:
            self.table.show_table(None)
            return
        columns = ["outcome", *result.found.axes.lower()[::-1]]
        self.table.show_table(result.disagreements[columns].round(1))
        if (ring := self.model.layers.get("chosen")) is not None and len(ring.data):
            places = self._places()
            same_axes = places.shape[1] == len(self._last)
            still: Any = np.flatnonzero((places == self._last).all(axis=1)) if same_axes else []
            if len(still):
                self.table.choose(int(still[0]))
            else:
                self._ring(None)

    def step(self, by: int) -> None:
        """Go to the next disagreement, or with -1 to the one before, and start over at the end."""
        if self.model.result is None:
            raise InputError("Compare a result with an annotation first.")
        places, row = self._places(), self.table.row
        if not len(places):
            self.model.report("There is no disagreement.")
            return
        if row is None:
            row = bisect_left(places.tolist(), self._last) - (by > 0)
        self.go_to((row + by) % len(places))

    def go_to(self, row: int) -> None:
        """Ring one disagreement, and bring it to the middle of the view."""
        viewer, rings = self.model.viewer, self._ring(row)
        look_at(viewer, rings, rings.data[0], always=True)
        across = rings.size[0] * abs(rings.scale[-1])
        camera = viewer.scene.camera
        camera.zoom = max(camera.zoom, _LEAST_SHARE * min(viewer.canvas.size) / across)
        wrong = self.model.result.disagreements
        self.model.report(f"Disagreement {row + 1:,} of {len(wrong):,}: a {wrong.outcome[row]}.")

    @property
    def _place(self) -> Placement:
        assert self.model.shown is not None
        return self.model.shown.place

    def _places(self) -> Array:
        result = self.model.result
        return np.asarray(result.disagreements[list(result.found.axes.lower())], float)

    def _ring(self, row: int | None) -> Any:
        result, place = self.model.result, self._place
        rows, sizes = [] if row is None else [row], []
        if row is not None:
            self._last = self._places()[row].tolist()
            found, mark = result.disagreements.loc[row, ["found", "mark"]]
            side, number = (result.found, found) if found else (result.truth, mark)
            pixels = side.sizes[np.searchsorted(side.numbers, number)]
            sizes = [2 * pixels ** (1 / (2 + ("Z" in side.axes))) + 14]
        self.table.choose(row)
        points = place.points(self._places()[rows])
        return show_rings(self.model.layers, place, points, np.array(sizes))

    def _clicked(self, position: Array) -> None:
        layer = self.model.overlay.layer
        if layer is None or not self.table.isVisible() or not len(places := self._places()):
            return
        apart = self._place.points(places) - layer.world_to_data(position)
        self._ring(int(np.linalg.norm(apart, axis=1).argmin()))
