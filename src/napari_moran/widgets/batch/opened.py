"""Showing one image of a batch in the viewer, with its stored results."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.io.results.overlay import CYAN, MAGENTA, YELLOW
from napari_moran.io.results.records import Record
from napari_moran.widgets.batch.stored import Stored, read_stored
from napari_moran.widgets.comparison.overlay import COLOURS as OUTCOME_COLOURS
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.layers import ResultLayers
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.selection import bring_into_view

_COLOURS = {
    "objects": [YELLOW],
    "first": [CYAN],
    "second": [YELLOW],
    "cells": [MAGENTA],
    "region": ["white"],
    "outcomes": [OUTCOME_COLOURS[outcome] for outcome in sorted(OUTCOME_COLOURS)],
}


class OpenedImage:
    """One image's layers at a time; `images` are those of its files."""

    def __init__(self, model: DockModel) -> None:
        self._viewer, self._opener = model.viewer, model.new_runner()
        self.layers = ResultLayers(model)
        self.images: list[Layer] = []
        self._put_away: list[Layer] = []
        self._view_before: tuple[Any, float] | None = None

    def show(self, folder: Path, record: Record, alias: str = "") -> None:
        """Open a record's files; with an `alias`, no layer or message names them."""

        def read(_: Progress) -> Stored:
            try:
                return read_stored(folder, record)
            except InputError as error:
                if record.problem:
                    return Stored([], {})  # its row gives the cause
                if alias:
                    raise InputError(f"{alias} cannot be read; untick Blind to see why.") from error
                raise

        self._opener.submit(
            read, lambda stored: self._opener.step_through(self._show(record, stored, alias))
        )

    def close(self) -> None:
        """Take the layers out of the viewer."""
        self._opener.cancel()
        self._remove()

    def step_aside(self, covered: bool, in_use: list[Layer | None]) -> None:
        """Give the canvas back to a dock that comes in front, unless it works on our image."""
        if not covered:
            back = [layer for layer in self._put_away if layer in self._viewer.layers]
            self._put_away = []
            for layer in back:
                layer.visible = True
            if back:
                self._look_at(back[0])
            return
        if self._view_before is None or any(layer in in_use for layer in self.images):
            return
        self._put_away = [layer for layer in self.images if layer.visible]
        for layer in self._put_away:
            layer.visible = False
        camera = self._viewer.scene.camera
        (camera.center, camera.zoom), self._view_before = self._view_before, None

    def _remove(self) -> None:
        self.layers.remove()
        while self.images:
            if (layer := self.images.pop()) in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _show(self, record: Record, stored: Stored, alias: str) -> Iterator[None]:
        """Replace the last image's layers, one a turn, since each keeps napari busy."""
        self._remove()
        for at, (data, details, kind) in enumerate(stored.images, 1):
            yield
            if alias:
                details |= {"name": f"{alias}, channel {at}" if stored.images[1:] else alias}
            self.images.append(self._viewer.add_layer(Layer.create(data, details, kind)))
        for layer in [layer for layer in self.images if layer.visible][:1]:
            layer.blending = "translucent_no_depth"  # no other image may shine through
            self._look_at(layer)
        for role, data in stored.labels.items():
            yield
            place = Placement.on(self.images[0], stored.axes, fixed=stored.fixed)
            hidden = role == "region" or (role == "objects" and "outcomes" in stored.labels)
            colours = CyclicLabelColormap(colors=["transparent", *_COLOURS.get(role, [MAGENTA])])
            style = {"opacity": 0.35, "visible": not hidden, "colormap": colours}
            placed = data if isinstance(data, list) else place.array(data)
            name = f"{stored.titles.get(role, role)} · {alias or record.name}"
            layer = self.layers.show(role, Labels, placed, name=name, place=place, style=style)
            layer.metadata["settings"] = record.used["settings"]
            if role != "outcomes" and not isinstance(data, list):
                layer.contour, layer.opacity = 1, 0.9

    def _look_at(self, layer: Layer) -> None:
        camera = self._viewer.scene.camera
        self._view_before = self._view_before or (camera.center, camera.zoom)
        bring_into_view(self._viewer, layer)
