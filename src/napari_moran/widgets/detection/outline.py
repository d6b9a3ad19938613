"""Choosing the cells' outline: the automatic one, a corrected one, or the user's own."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from napari_moran.backend.errors import InputError
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import new_layer, origin_of
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import is_region, region_reader
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.style import Form, row

_BRUSHES_ACROSS = 20
_CORRECT_HELP = "Paint from a cell to extend it, or on the coverslip to add one; the eraser trims."


class OutlineChoice(Form):
    """The row "Cell outline", below the switch that turns outlining off."""

    def __init__(self, model: FinderModel) -> None:
        super().__init__()
        self._model = model
        self._image: Layer | None = None
        self._wanted = True
        self.layers = LayerChoice(model, "cells", self._is_outline, none="Automatic")
        controls = row(self.layers, button(model, "Correct", _CORRECT_HELP, self.correct))
        controls.layout().setStretch(0, 1)
        self.add("Cell outline", controls, "A Labels or Shapes layer, one label a cell.")
        self.layers.changed.connect(model.guarded(self._chosen))
        model.updated.connect(self._updated)
        model.views.edited.connect(self._edited)

    def correct(self) -> None:
        """Put the outline on screen into a layer of the user's, and hand them the brush."""
        model, shown = self._model, self._model.shown
        if shown is None:
            raise InputError("There is no outline to correct yet; open an image first.")
        layer = self.layers.layer
        if not isinstance(layer, Labels):
            cells = shown.result.cells
            plane = cells.reshape(-1, *cells.shape[-2:]).max(axis=0)
            request = shown.request
            corner = {axis: at for axis, at in request.corner.items() if axis in "YX"}
            place = Placement.on(request.source.layer, "YX", axes=request.source.axes, fixed=corner)
            layer = new_layer(Labels, np.array(place.array(plane)), place, opacity=0.25)
            layer.name = f"corrected cells · {shown.name}"
            layer.brush_size = max(plane.shape) // _BRUSHES_ACROSS or 1
            _brush_follows_cells(layer)
            model.viewer.layers.append(layer)
            self.layers.choose(layer)
        layer.visible = True
        model.viewer.layers.selection.active = layer
        layer.mode = "paint"

    def _is_outline(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.model is not self._model)

    def _chosen(self) -> None:
        self._image = self._model.layer
        self._model.follow("outline", self.layers.layer, self._changed)
        self._changed()

    def _changed(self) -> None:
        layer, image = self.layers.layer, self._model.layer
        given = self._wanted and layer is not None and image is not None
        self._model.read_cells = region_reader(layer, image) if given else None
        self._model.invalidate()

    def _edited(self, role: str) -> None:
        if role == "cells":
            self.layers.choose(self._model.layers.last_edited)

    def _updated(self) -> None:
        """An outline suits the other channels of its file, and no other field."""
        old, new = (
            layer and (layer.metadata.get("path") or layer, layer.metadata.get("series"))
            for layer in (self._image, self._model.layer)
        )
        if old != new:
            self.layers.choose(None)
        if self._wanted != (wanted := self._model.values["outline_cells"] is not False):
            self._wanted = wanted
            self.setVisible(wanted)
            self._changed()


def _brush_follows_cells(layer: Labels) -> None:
    """Let a stroke extend the cell that it starts at, or on the bare coverslip begin a new one.

    napari's brush would give every stroke to cell 1. A label that the user picks is kept.
    """
    given = layer.selected_label

    def pressed(layer: Labels, event: Any) -> None:
        nonlocal given
        if layer.mode != "paint" or layer.selected_label != given:
            return
        plane = layer.data.reshape(-1, *layer.data.shape[-2:])[0]
        cells = np.argwhere(plane)
        apart = np.linalg.norm(cells - layer.world_to_data(event.position)[-2:], axis=1)
        near = len(cells) and apart.min() <= layer.brush_size
        given = int(plane[tuple(cells[apart.argmin()])] if near else plane.max() + 1)
        layer.selected_label = given

    layer.mouse_drag_callbacks.insert(0, pressed)
