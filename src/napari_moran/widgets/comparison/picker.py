"""The controls that say which layers are compared, and where."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes
from superqt.utils import signals_blocked

from napari_moran.backend.errors import InputError
from napari_moran.io.figures.charts import YELLOW
from napari_moran.widgets.comparison.grid import DRAWN, differs_only_in_scale
from napari_moran.widgets.comparison.model import ComparisonModel, holds_marks, is_annotation
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.images import full_resolution
from napari_moran.widgets.model.layers import new_layer, origin_of
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import is_region
from napari_moran.widgets.shared.actions import button, menu_button
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.style import Form, row

_RINGS = {"size": 7, "face_color": "transparent", "border_color": YELLOW, "border_width": 0.15}
_EDGES = {"face_color": "transparent", "edge_color": YELLOW, "edge_width": 1}


class Picker(Form):
    """Result, annotation and region; it proposes new layers where they plainly belong."""

    def __init__(self, model: ComparisonModel, open_files: Call) -> None:
        super().__init__()
        self._model, self._viewer = model, model.viewer
        self.results = LayerChoice(model, "result", holds_marks, none="Choose…")
        self.annotations = LayerChoice(model, "annotation", holds_marks, none="Choose…")
        self.regions = LayerChoice(model, "region", self._is_region, none="Whole image")
        drawings = {
            "Paint objects": self.draw_labels,
            "Click on objects": self.draw_points,
            "Outline objects": self.draw_shapes,
            "Outline the part to score": self.draw_region,
        }
        draw = menu_button(model, "Draw", "Make an annotation, or a region, by hand.", drawings)
        open_ = button(model, "Open…", "Open annotations; several are observers.", open_files)
        self._lay = button(model, "Lay on the result", "Give it the result's scale.", self.lay_on)
        self.add("Result", self.results, "What was found.")
        self.add("Annotation", self.annotations, "What should have been found.")
        self.add("", row(draw, open_))
        self.add("", self._lay)
        self.add("Score in", self.regions, "The part that was annotated, as Shapes or Labels.")
        self._choices = {
            "result": self.results,
            "annotation": self.annotations,
            "region": self.regions,
        }
        for role, choice in self._choices.items():
            choice.changed.connect(
                lambda role=role, choice=choice: model.choose(role, choice.layer)
            )
        for layer in self._viewer.layers:
            self._propose(layer)
        model.rechosen.connect(self._show)
        model.changed.connect(self._offer_laying)
        inserted = self._viewer.layers.events.inserted
        model.subscriptions.listen(inserted, lambda event: self._arrived(event.value))
        self._new: list[Layer] = []

    def lay_on(self) -> None:
        """Give each annotation of the result's shape the transform of its image."""
        target: Any = self._model.image if self._model.finder else self._model.grid().layer
        for layer in self._misplaced():
            place = Placement.on(target, "TZYX"[-layer.ndim :], axes="CTZYX"[-target.ndim :])
            for name, value in place.transform.items():
                setattr(layer, name, value)

    def draw_labels(self) -> None:
        """Start an annotation to paint."""
        place, shape = self._canvas()
        layer = new_layer(Labels, np.zeros(shape, np.uint16), place, metadata={DRAWN: True})
        self._start(layer, "annotation", "paint", self.annotations)

    def draw_points(self) -> None:
        """Start an annotation to click."""
        layer = new_layer(Points, None, self._canvas()[0], **_RINGS)
        self._start(layer, "annotation", "add", self.annotations)

    def draw_shapes(self) -> None:
        """Start an annotation to outline freehand."""
        layer = new_layer(Shapes, None, self._canvas()[0], **_EDGES)
        self._start(layer, "annotation", "add_polygon_lasso", self.annotations)

    def draw_region(self) -> None:
        """Start a region."""
        layer = new_layer(Shapes, None, self._canvas()[0], **_EDGES | {"edge_color": "white"})
        self._start(layer, "scored region", "add_rectangle", self.regions)

    def _show(self) -> None:
        for role, choice in self._choices.items():
            with signals_blocked(choice):
                choice.choose(self._model.chosen[role])

    def _misplaced(self) -> list[Layer]:
        """Return the annotations that lack only the result's scale."""
        masks = [layer for layer in self._model.observers if isinstance(layer, Labels)]
        masks *= isinstance(self.results.layer, Labels | Points)
        return [layer for layer in masks if differs_only_in_scale(layer, self._model.grid())]

    def _offer_laying(self) -> None:
        self.show_row(self._lay, self._model.shown is None and bool(self._misplaced()))

    def _canvas(self) -> tuple[Placement, tuple[int, ...]]:
        """Return where to draw: on the whole stack, though the result may be one plane of it."""
        source, result = self._model.finder, self.results.layer
        if source is not None and source.shown is not None:
            request = source.shown.request
            axes, plan = request.source.axes, request.plan
            kept = "".join(axis for axis in axes if axis in plan.axes or axis in plan.fixed)
            place = Placement.on(request.source.layer, kept, axes=axes)
            return place, tuple(place.sizes[axis] for axis in place.axes)
        layer = result if isinstance(result, Labels) else self._model.image
        if layer is None:
            raise InputError("Open an image to draw on.")
        return Placement.on(layer), full_resolution(layer).shape[: layer.ndim]

    def _start(self, layer: Any, name: str, mode: str, choice: LayerChoice) -> None:
        layer.name = name
        self._viewer.layers.append(layer)
        self._new.remove(layer)
        choice.choose(layer)
        self._viewer.layers.selection.active = layer
        layer.mode = mode

    def _is_region(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.role == "cells")

    def _arrived(self, layer: Layer) -> None:
        if holds_marks(layer):
            self._new.append(layer)
            self._model.soon(self._propose_new)

    def _propose_new(self) -> None:
        arrived, self._new = self._new, []
        for layer in arrived:
            chosen = (self.results.layer, self.regions.layer, *self._model.observers)
            if layer in self._viewer.layers and layer not in chosen:
                self._propose(layer)

    def _propose(self, layer: Layer) -> None:
        if not holds_marks(layer):
            return
        if (origin := origin_of(layer)) is not None:
            # Of two docks' results, the one in view is the one that the user is working on.
            live = origin.model and (self._model.finder is None or layer.visible)
            if self.results.layer is None or live:
                self.results.choose(layer)
        elif is_annotation(layer):
            if self.results.layer is None and not is_annotation(self.annotations.layer):
                self.results.choose(self.annotations.layer)
            self.annotations.choose(layer)
        elif self.annotations.layer is None:
            self.annotations.choose(layer)
        elif self.results.layer is None:
            self.results.choose(layer)
