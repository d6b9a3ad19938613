"""The layers of found objects, and which objects are chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from psygnal import Signal

from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress
from napari_moran.io.figures.charts import BLUE, GREY, YELLOW
from napari_moran.widgets.model.cell_views import cell_rings
from napari_moran.widgets.model.layers import MOST_LIVE_POINTS, is_image
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.outlines import MOST_OUTLINES, Rings, outlines
from napari_moran.widgets.model.request import Shown
from napari_moran.widgets.model.selection import (
    large_enough,
    look_at,
    on_click,
    show_rings,
    value_at,
)

_CENTRES = {
    "size": 1.5,
    "face_color": YELLOW,
    "border_width": 0,
    # Zoomed out, napari's least size and soft rim would bury a crowded image under grey dots.
    "border_color": YELLOW,
    "antialiasing": 0,
    "canvas_size_limits": (0, 6),
    "blending": "translucent_no_depth",
}
_POLYGONS = {"face_color": "transparent", "opacity": 0.9, "blending": "translucent_no_depth"}


@dataclass
class LayerOption:
    """A layer that the user can tick. `draw` it on `rested` if it is `due`.

    It is hidden from a new result until then, unless it is `live`: drawn anew at once.
    """

    text: str
    help: str
    on: bool = False
    live: bool = False
    # What its colours mean.
    key: dict[str, str] = field(default_factory=dict)


class ObjectViews:
    """Draws a model's objects. Add to `options`, by role, to offer a further layer."""

    # `rows` has changed.
    chosen = Signal()
    # The user has removed this role's layer, which so is no longer wanted.
    dropped = Signal(str)

    def __init__(self, model: LiveModel[Shown], noun: str) -> None:
        self._model, self._layers, self._noun = model, model.layers, noun
        self._centrer = model.new_follower()
        # One layer is traced at a time, and none while one is drawn: both want the interpreter.
        self._tracer = model.new_follower()
        self._traced: set[str] = set()
        self._to_trace: dict[str, Callable[[], None]] = {}
        # The roles whose layers of this result the user has removed, or has taken over.
        self._removed: set[str] = set()
        self._edited: set[str] = set()
        # The rows of the table that have been chosen, in any view.
        self.rows: Array = np.arange(0)
        self.options = {
            "centres": LayerOption("Centres", "Points with each object's measurements.", on=True),
            "outlines": LayerOption("Outlines", "Shapes, drawn once the sliders rest.", on=True),
            "cells": LayerOption("Cell outlines", "Edit one to correct it.", on=True),
        }
        model.changed.connect(self._show)
        model.rested.connect(self._rested)
        model.runner.busy_changed.connect(self._stop)
        for runner in (self._centrer, self._tracer):
            runner.busy_changed.connect(lambda: model.soon(self._trace_next))
        model.subscriptions.listen(model.viewer.dims.events.ndisplay, self._display_changed)
        on_click(model, self._clicked)

    @property
    def can_outline(self) -> bool:
        """Whether the objects are few enough for polygons."""
        table = self._shown.result.table
        slices = table["z_max"] - table["z_min"] + 1 if "z_max" in table else np.ones(len(table))
        return bool(slices.sum() <= MOST_OUTLINES)

    def want(self, role: str, on: bool) -> None:
        """Tick or untick a layer."""
        self.options[role].on = on
        self._removed.discard(role)
        self._edited.discard(role)
        if not on:
            self._stop()
            self._layers.remove(role)
        self._model.rest(0)

    def due(self, role: str) -> bool:
        """Tell whether a layer is ticked, and has not been drawn for this result."""
        drawn = self._layers.get(role) and self._layers.result_of(role) is self._shown.result
        return self.options[role].on and not drawn and role not in self._removed | self._edited

    def draw(self, role: str, kind: Any, data: Any, *, name: str = "", **options: Any) -> Any:
        """Show a layer of the result on screen, named after its image and its role."""
        return self._layers.show(role, kind, data, **self._described(name or role) | options)

    def draw_polygons(
        self, role: str, trace: Callable[[Any, Progress], Rings], colour: str, width: float = 0.6
    ) -> None:
        """If it is due, show a Shapes layer of `trace(result, progress)`, with no stall."""
        self._traced.add(role)
        shown, runner = self._shown, self._tracer
        if not self.due(role) or self._model.viewer.dims.ndisplay > 2:
            return
        # `width` is in pixels of a 512² image; a smaller one is shown magnified.
        width *= np.clip(max(shown.result.labels.shape[-2:]) / 512, 0.25, 1)
        options = self._described(role) | {"style": _POLYGONS | {"edge_color": colour}}

        def work(progress: Progress) -> Rings:
            rings, owners = trace(shown.result, progress)
            return [shown.place.points(ring) for ring in rings], owners

        def done(traced: Rings) -> None:
            rings, features = traced[0], {"label": np.array(traced[1], int)}
            runner.step_through(self._layers.show_polygons(role, rings, features, width, **options))

        self._to_trace[role] = partial(runner.submit, work, done)
        self._trace_next()

    def choose(self, rows: Sequence[int] | Array, *, look: bool = True) -> None:
        """Ring these rows' objects on the canvas; a single one is also brought into view."""
        shown, viewer, self.rows = self._shown, self._model.viewer, np.asarray(rows, int)
        picked = shown.result.table.iloc[self.rows]
        sides = [picked[f"{axis}_max"] - picked[f"{axis}_min"] for axis in "yx"]
        points = shown.place.centres(picked)
        sizes = large_enough(viewer, shown.place, np.hypot(*sides).to_numpy() + 8)
        rings = show_rings(self._layers, shown.place, points, sizes)
        if look and len(rows) == 1:
            look_at(viewer, rings, points[0])
        self.chosen.emit()

    def layer_removed(self, role: str) -> None:
        """Untick a layer that the user removes, unless its image goes with it."""
        self._removed.add(role)
        self._model.soon(self._untick_removed)

    def layer_edited(self, role: str) -> None:
        """Do not cover a layer that the user is editing with the same result again."""
        self._edited.add(role)

    @property
    def _shown(self) -> Shown:
        assert self._model.shown is not None
        return self._model.shown

    def _show(self) -> None:
        """Show a new result in the layers that are quick."""
        self._removed, self._edited, self._to_trace = set(), set(), {}
        if (shown := self._model.shown) is None:
            if any(map(is_image, self._model.viewer.layers)):
                self._layers.outdate()
            else:
                self._layers.release()  # their image is gone, and they are left to the user
            return
        placed = shown.place.array(shown.labels)
        layer = self.draw("labels", Labels, placed, name=f"{self._noun}s", style={"opacity": 0.35})
        layer.metadata["image"] = shown.name
        if shown.left_out is not None:
            grey = {
                "colormap": CyclicLabelColormap(colors=["transparent", GREY, GREY]),
                "opacity": 0.7,
            }
            self.draw(
                "left out",
                Labels,
                shown.place.array((shown.left_out > 0).view(np.uint8)),
                style=grey,
            )
        self._layers.raise_above(shown.request.source.layer)
        few = len(shown.result.table) <= MOST_LIVE_POINTS and not self._model.dragged()
        live = [role for role, option in self.options.items() if option.live]
        self._layers.outdate(
            but=[
                "labels",
                "chosen",
                *live,
                *["centres"] * few,
                *["left out"] * (shown.left_out is not None),
            ]
        )
        self.choose([])
        # To add their layer now would make one long stall with that of the labels.
        if few and self._layers.get("centres") is not None:
            self._model.soon(self._show_centres)

    def _stop(self) -> None:
        self._to_trace.clear()
        for runner in (self._centrer, self._tracer):
            runner.cancel()

    def _trace_next(self) -> None:
        while self._to_trace and not (self._centrer.busy or self._tracer.busy):
            start = self._to_trace.pop(role := next(iter(self._to_trace)))
            if self.due(role):
                start()

    def _described(self, name: str) -> dict[str, Any]:
        shown = self._shown
        described = {"place": shown.place, "result": shown.result, "settings": shown.settings}
        return described | {"name": f"{name} · {shown.name}"}

    def _untick_removed(self) -> None:
        if self._model.shown and self._shown.request.source.layer in self._model.viewer.layers:
            for role in self._removed & self.options.keys():
                self.dropped.emit(role)

    def _display_changed(self, _: object) -> None:
        """In 3-D, the polygons of all the slices would bury the objects under a mesh."""
        self._stop()
        for role in self._traced:
            if self._model.viewer.dims.ndisplay > 2:
                self._layers.hide(role)
            elif self._model.shown:
                self._layers.unhide(role, self._shown.result)
        self._model.rest()

    def _rested(self) -> None:
        self._show_centres()
        if self._shown.result.outlines is not None:
            self.draw_polygons("cells", cell_rings, BLUE, 1.5)
        if self.can_outline:
            self.draw_polygons("outlines", lambda r, progress: outlines(r.labels, progress), YELLOW)

    def _show_centres(self) -> None:
        if (shown := self._model.shown) is not None and self.due("centres"):
            table = shown.result.table
            options = self._described("centres") | {"style": _CENTRES, "features": table}
            steps = self._layers.show_points("centres", shown.place.centres(table), **options)
            self._centrer.step_through(steps)

    def _clicked(self, position: Array) -> None:
        layer = self._layers.get("labels")
        if self._model.shown is not None and layer is not None and layer.visible:
            table, place = self._shown.result.table, self._shown.place
            rows = np.flatnonzero(table["label"] == value_at(layer, position))
            # Labels from elsewhere can have one number in several frames.
            apart = place.centres(table.iloc[rows]) - layer.world_to_data(position)
            self.choose(rows[np.argsort(np.abs(apart[:, :-2]).sum(axis=1))[:1]], look=False)
