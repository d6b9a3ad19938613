"""Teaching a finder dock: the questions, and what clicks on the canvas say."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points
from napari.utils.events import Event
from psygnal import Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finders import CALIBRATED
from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.source.channels import channels
from napari_moran.backend.teaching.size import diameter_at, diameter_of, with_diameter
from napari_moran.backend.teaching.teacher import Question, Teacher
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.regions import grid_matrix, region_reader
from napari_moran.widgets.model.request import Shown
from napari_moran.widgets.model.scope import THIS_IMAGE

KEYS = {"yes": "Y", "no": "N", "skip": "K", "undo": "U"}
# What teaching fixes, so that the model means the same on every image.
_FIXED = (*CALIBRATED, "taught")
# Settings that leave the candidates as they are.
_LATER = ("taught", "sensitivity", "split", "min_size", "keep", "positive", "cut_cells")
# A pointer that moves less than this many screen pixels has clicked.
_SLIP = 4


class Lesson:
    """A `Teacher` that follows the dock's images and settings while it is in use."""

    changed = Signal()

    def __init__(self, model: FinderModel) -> None:
        self.model = model
        self.teacher: Teacher[Any] | None = None
        self.question: Question | None = None
        self.in_use = self.sizing = False
        self._runner = model.new_runner(bar=True)
        # The inputs that the teacher stands for, before and after it has fixed the settings.
        self._inputs: list[object] = []
        callbacks = model.viewer.mouse_drag_callbacks
        callbacks.append(pressed := self._pressed)
        model.subscriptions.on_close(lambda: pressed in callbacks and callbacks.remove(pressed))

    def use(self, in_use: bool) -> None:
        """Take the keys and the clicks, and have a question ready; or let go of them."""
        self.in_use, self.sizing = in_use, self.sizing and in_use
        self._bind()
        if not in_use or (shown := self.model.shown) is None or self.model.stale:
            return
        if shown.request.window.keys() & {*shown.request.plan.frame_axes} - {*"YX"}:
            self.model.run_all()  # a slice alone has other candidates than the volume
            return
        taught = self.model.settings.taught
        if self._key() in self._inputs and (
            not self.teacher or self.teacher.settings.taught == taught
        ):
            return
        self.teacher = self.question = None
        self._inputs = [self._key()]
        self._runner.submit(self._preparation(shown), self._prepared)
        self.changed.emit()

    def act(self, action: str) -> None:
        """Do one of `KEYS`."""
        if (teacher := self.teacher) is None:
            return
        if action == "undo":
            teacher.undo()
        elif self.question is None:
            return
        elif action == "skip":
            teacher.skip(self.question)
        else:
            teacher.answer(self.question, action == "yes")
        self._apply()

    def forget(self) -> None:
        """Drop all answers; undo brings them back."""
        self._ready().forget()
        self._apply()

    def set_sizing(self, sizing: bool) -> None:
        """Let the next click or loop on the canvas set the size."""
        self.sizing = sizing
        self.changed.emit()

    def learn_from(self, marks: Layer | None, part: Layer | None) -> None:
        """Let a layer of marks on the open image answer, within the `part` that was annotated."""
        teacher, layer, shown = self._ready(), self.model.layer, self._shown()
        if marks is None or layer is None:
            raise InputError("Choose the Points, Labels or Shapes layer that marks the objects.")
        whole = self.model.whole_request()
        read_part = None if part is None else region_reader(part, layer)
        read: Callable[[], object] = (
            partial(Annotation, _points_on(marks, layer, shown), axes=whole.plan.axes)
            if isinstance(marks, Points)
            else partial(lambda outlines: whole.cut(outlines()).labels, region_reader(marks, layer))
        )

        def work(_: Progress) -> Teacher[Any]:
            teacher.learn_from({0: read()}, {0: whole.cut(read_part())} if read_part else None)
            return teacher

        def done(_: object) -> None:
            self.teacher = teacher
            self._apply()

        def failed(error: Exception) -> None:
            self._prepared(teacher)
            self.model.fail(error)

        self.teacher = None  # no key may reach it meanwhile
        self._runner.submit(work, done, failed)
        self.changed.emit()

    def _key(self) -> object:
        return self.model.source, self.model.calibration, self.model.settings.without(*_LATER)

    def _preparation(self, shown: Shown) -> Callable[[Progress], Teacher[Any]]:
        """Teach under the values on screen, on this image and all that they were chosen on."""
        whole, calibration = self.model.whole_request(), self.model.calibration
        automatic = [name for name, spec in whole.settings.specs().items() if spec.automatic]
        settings = whole.settings.replace(**{n: getattr(shown.settings, n) for n in automatic})

        def work(progress: Progress) -> Teacher[Any]:
            source, local = whole.source.resolved(settings)
            readers = {"region": source.read_region, "cells": source.read_cells}
            each = [{name: whole.cut(read()) for name, read in readers.items() if read}]
            others = (
                [] if calibration.on == THIS_IMAGE else calibration.images(whole.source, settings)
            )
            each += [
                _where_in(image, settings if calibration.inputs else local) for image in others
            ]
            return Teacher([source.image, *others], local, each=each, progress=progress)

        return work

    def _prepared(self, teacher: Teacher[Any]) -> None:
        self.teacher = teacher
        if teacher.settings.taught != self.model.settings.taught:  # refitted at a new size
            self._apply()
        else:
            self.question = teacher.ask()
            self.changed.emit()

    def _apply(self) -> None:
        teacher = self._ready()
        values = {name: value for name, value in vars(teacher.settings).items() if name in _FIXED}
        if teacher.settings.taught != self.model.settings.taught:
            self.model.update(**values)
            self._inputs.append(self._key())
        self.question = teacher.ask()
        self.changed.emit()

    def _ready(self) -> Teacher[Any]:
        if self.teacher is None:
            raise InputError("The candidates are still being gathered; try again in a moment.")
        return self.teacher

    def _shown(self) -> Shown:
        if self.model.shown is None:
            raise InputError("There is nothing to teach on yet; open an image first.")
        return self.model.shown

    def _bind(self) -> None:
        """Give the keys to every layer, since the selected one hears them first."""
        self.model.subscriptions.drop(self)
        for layer in self.model.viewer.layers if self.in_use else ():
            for action, key in KEYS.items():
                layer.bind_key(key, self.model.guarded(partial(self.act, action)), overwrite=True)
                unbind = partial(layer.bind_key, key, None, overwrite=True)
                self.model.subscriptions.on_close(unbind, self)

    def _pressed(self, viewer: Viewer, event: Event) -> Iterator[None]:
        active, camera = viewer.layers.selection.active, viewer.scene.camera
        drawing = active is not None and active.mode != "pan_zoom"
        if not self.in_use or event.button != 1 or drawing or viewer.dims.ndisplay > 2:
            return
        start, path, slip, could_pan = np.array(event.pos), [event.position], 0, camera.mouse_pan
        camera.mouse_pan = could_pan and not self.sizing
        try:
            yield
            while event.type == "mouse_move":
                slip = max(slip, np.abs(event.pos - start).sum())
                path.append(event.position)
                yield
        finally:
            camera.mouse_pan = could_pan
        if self.sizing or slip < _SLIP:
            self.model.guarded(partial(self._drawn, path if slip >= _SLIP else path[:1]))()

    def _drawn(self, path: list[Array]) -> None:
        shown, layer = self._shown(), self.model.layers.get("labels")
        if layer is None:
            return
        axes = [shown.place.axes.index(axis) for axis in shown.place.result_axes]
        places = np.array([layer.world_to_data(position) for position in path])[:, axes]
        if ((places[0] < -0.5) | (places[0] + 0.5 > shown.result.labels.shape)).any():
            return
        if not self.sizing:
            yes = self._ready().point_at(shown.automatic, places[0])
            self._apply()
            self.model.mention("Taught: that is an object." if yes else "Taught: that is none.")
            return
        stack, settings = shown.result.stack, self.model.settings
        stepped = len(stack.stepped)
        frame = stack.frame(tuple(np.rint(places[0, :stepped]).astype(int)))
        across = (
            diameter_of(places)
            if len(places) > 2
            else diameter_at(frame, places[0, stepped:], dark=settings.dark)
        )
        self.set_sizing(False)
        self.model.tune(with_diameter(settings, across))


def _where_in(image: Image, settings: FinderSettings) -> dict[str, Any]:
    """Return how to read another image, which may lack this one's channels."""
    names = [channel.name for channel in channels(image)]
    known = settings.channel in names or (settings.channel or "").isdecimal()
    cells = settings.cells_from if settings.cells_from in names else None
    return {
        "axes": settings.axes,
        "channel": settings.channel if known else "0",
        "cells_from": cells,
    }


def _points_on(marks: Points, layer: Layer, shown: Shown) -> Array:
    """Return a layer's points along the axes that are analysed."""
    plan, axes = shown.request.plan, shown.request.source.axes
    ndim = min(marks.ndim, layer.ndim)
    matrix = grid_matrix(marks, layer, ndim)
    places = dict(
        zip(
            axes[-ndim:],
            (marks.data[:, -ndim:] @ matrix[:-1, :-1].T + matrix[:-1, -1]).T,
            strict=True,
        )
    )
    if missing := [axis for axis in plan.axes if axis not in places]:
        raise InputError(f"The points have no {missing[0]}; mark the planes that are analysed.")
    here = np.ones(len(marks.data), bool)
    for axis, at in plan.fixed.items():
        here &= np.rint(places.get(axis, at)) == at
    return np.column_stack([places[axis] for axis in plan.axes])[here]
