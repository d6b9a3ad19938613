"""The object that is chosen in the table, the plot or the canvas."""

import numpy as np
from psygnal import Signal

from napari_moran.backend.image import Array
from napari_moran.widgets.colocalization.shown import Shown
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.selection import (
    large_enough,
    look_at,
    on_click,
    show_rings,
    value_at,
)

_CLICK_PIXELS = 5
_POINT_AREA = 40


class Selection:
    """Rings one `row` of the result's table of objects, or none."""

    changed = Signal()

    def __init__(self, model: LiveModel[Shown]) -> None:
        self._model = model
        self.row: int | None = None
        model.changed.connect(lambda: self.choose(None))
        on_click(model, self.click)

    def choose(self, row: int | None, *, look: bool = True) -> None:
        """Ring an object, and with `look` bring it into view."""
        self.row = row
        if (shown := self._model.shown) is None:
            return
        picked = shown.result.table.iloc[[] if row is None else [row]]
        areas = picked["area_px"].fillna(1).to_numpy() if "area_px" in picked else _POINT_AREA
        self.ring(picked[shown.result.first.channel.axes].to_numpy(float), areas, look=look)
        self.changed.emit()

    def ring(
        self, centres: Array, areas: Array | float = _POINT_AREA, *, look: bool = True
    ) -> None:
        """Ring places of the result."""
        assert self._model.shown is not None
        place, viewer = self._model.shown.place, self._model.viewer
        points, sizes = place.points(centres), np.broadcast_to(2 * np.sqrt(areas) + 8, len(centres))
        rings = show_rings(self._model.layers, place, points, large_enough(viewer, place, sizes))
        if look and len(points):
            look_at(viewer, rings, points[0])

    def click(self, position: Array) -> None:
        """Choose the object at a position of the canvas, among the channels that are shown."""
        if (shown := self._model.shown) is None:
            return
        result = shown.result
        for (role, side), before in zip(result.sides.items(), (0, result.first.count), strict=True):
            layer = self._model.layers.get(role)
            if layer is None or not layer.visible or not side.count:
                continue
            if side.labels is None:
                apart = np.linalg.norm(layer.data - layer.world_to_data(position), axis=1)
                hits = np.flatnonzero(apart <= min(apart.min(), _CLICK_PIXELS))
            else:
                label = value_at(layer, position, shown.place.array(side.labels))
                hits = np.flatnonzero(side.shapes.kept == label - 1)
            if len(hits):
                self.choose(before + int(hits[0]), look=False)
                return
        self.choose(None)
