"""The tools that correct a finder's objects on the canvas."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from napari import Viewer
from napari.layers import Labels
from napari.utils.events import Event
from psygnal import Signal

from napari_moran.backend.edits.anchors import anchored
from napari_moran.backend.edits.correct import TOO_LARGE
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.widgets.model.brush import Brush
from napari_moran.widgets.model.correction_marks import ROLE, show_marks
from napari_moran.widgets.model.corrections import Corrections, corrections_on
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.request import Request

KEYS = {"delete": "D", "add": "A", "split": "S", "merge": "M", "draw": "P", "erase": "E"}
# The tools that are modes of napari's own layer.
_MODES = {"draw": "paint", "erase": "erase"}
# In pixels of the screen: how far a click may slip, and by how much it may miss an object.
_SLIP, _REACH = 4, 6


class Corrector:
    """Turns clicks, lines and brush strokes into corrections, and has the model follow."""

    # The tool or the corrections have changed.
    changed = Signal()

    def __init__(self, model: FinderModel) -> None:
        self.model, self.tool, self.in_use = model, "", False
        self._layer: Labels | None = None
        self._brush = Brush(model, self.extend)
        # A merge's first object, while the second is awaited.
        self._first: tuple[tuple[int, ...], ...] = ()
        self._panning = False
        model.changed.connect(self._result_changed)
        callbacks = model.viewer.mouse_drag_callbacks
        callbacks.append(pressed := self._pressed)
        model.subscriptions.on_close(lambda: pressed in callbacks and callbacks.remove(pressed))

    @property
    def request(self) -> Request:
        """That of the objects on screen, although another image may be on its way."""
        if (request := self.model.shown.request if self.model.shown else self.model.asked) is None:
            raise InputError("There is nothing to correct yet; open an image first.")
        return request

    @property
    def corrections(self) -> Corrections:
        """Those of the objects on screen."""
        return corrections_on(self.request.source.corrected_layer, self.request.settings)

    def use(self, in_use: bool) -> None:
        """Take the keys and mark the corrections, or put all tools down."""
        if in_use != self.in_use:
            self.in_use = in_use
            self._bind()
            if not in_use:
                self.choose("")
                self.model.layers.hide(ROLE)
            elif self._layer is not None:
                self.model.viewer.layers.selection.active = self._layer
        if in_use:
            show_marks(self.model, self.corrections.edits)

    def choose(self, tool: str) -> None:
        """Take up one of `KEYS`, or none."""
        before, self.tool, self._first = self.tool, "", ()
        if tool and self._layer is not None:
            self._layer.visible = True
            self.model.viewer.layers.selection.active = self._layer
        # Only now, since selecting a layer puts its brush down.
        if self._layer is not None and (tool or before in _MODES):
            self._layer.mode = _MODES.get(tool, "pan_zoom")
        self.tool = tool
        self._brush.guide(tool)
        self.changed.emit()
        if tool:
            self._whole_frame()

    def extend(self, edits: Iterable[Edit]) -> None:
        """Make some corrections, as one step."""
        self.become((*self.corrections.edits, *edits))

    def become(self, edits: Iterable[Edit]) -> None:
        """Replace the corrections, as one step."""
        if (edits := tuple(edits)) != self.corrections.edits:
            self.corrections.become(edits)
        self._follow()

    def step(self, by: int) -> None:
        """Undo (-1) or redo (1)."""
        if self.corrections.can_step(by):
            self.corrections.step(by)
            self._follow()

    def _follow(self) -> None:
        self.model.rerun()
        self.changed.emit()

    def _whole_frame(self) -> bool:
        """Tell whether whole objects are shown; if not, have them found."""
        if (shown := self.model.shown) is None or _shows_frame(shown.request):
            return shown is not None
        if self.model.whole_request().is_large:
            raise InputError(TOO_LARGE)
        if not self.model.runner.busy:
            self.model.run_all()
        self.model.mention("All of the image is analysed first; correct it when it is shown.")
        return False

    def _result_changed(self) -> None:
        shown, self._first = self.model.shown, ()
        layer = self.model.layers.get("labels")
        self._brush.watch(layer if shown and _shows_frame(shown.request) else None)
        if layer is not self._layer:
            self._layer = layer
            self._bind()
            self.choose("")

    def _bind(self) -> None:
        """Give the layer its keys. napari's own undo knows nothing of the other tools."""
        subscriptions, layer = self.model.subscriptions, self._layer
        subscriptions.drop(self)
        if layer is None:
            return
        calls = {"Control-Z": partial(self.step, -1)}
        calls |= dict.fromkeys(["Control-Shift-Z", "Control-Y"], partial(self.step, 1))
        if self.in_use:
            tools = KEYS | {"": "Escape"}
            calls |= {key: partial(self.choose, tool) for tool, key in tools.items()}
        slots = {key: self.model.guarded(call) for key, call in calls.items()}
        for key, slot in (slots | ({"Space": self._pan} if self.in_use else {})).items():
            layer.bind_key(key, slot, overwrite=True)
            subscriptions.on_close(partial(layer.bind_key, key, None, overwrite=True), self)
        subscriptions.listen(layer.events.mode, self._mode_changed, self)

    def _pan(self, layer: Labels) -> Iterator[None]:
        """While the key is held, a drag moves the image, as with any tool of napari's."""
        mode, self._panning = layer.mode, True
        layer.mode = "pan_zoom"
        yield
        layer.mode = mode
        self._panning = False

    def _mode_changed(self, event: Event) -> None:
        if self.tool and not self._panning and event.mode != _MODES.get(self.tool, "pan_zoom"):
            self.tool = ""  # the user has taken one of napari's tools
            self._brush.guide("")
            self.changed.emit()

    def _pressed(self, viewer: Viewer, event: Event) -> Iterator[None]:
        active, camera = viewer.layers.selection.active, viewer.scene.camera
        busy = self._panning or (active is not None and active.mode != "pan_zoom")
        if event.button != 1 or busy or self.tool in ("", *_MODES) or not self._can_click():
            return
        start, path, drawn = (
            np.array(event.pos),
            [self._place(event)],
            self.tool in ("split", "merge"),
        )
        slip, could_pan = 0, camera.mouse_pan
        camera.mouse_pan = could_pan and not drawn
        try:
            yield
            while event.type == "mouse_move":
                slip = max(slip, np.abs(event.pos - start).sum())
                if drawn and self._can_click():
                    path.append(self._place(event))
                    show_marks(self.model, self.corrections.edits, np.array(path))
                yield
        finally:
            camera.mouse_pan = could_pan
        if drawn or slip < _SLIP:
            self.model.guarded(partial(self._act, np.array(path if slip >= _SLIP else path[:1])))()

    def _can_click(self) -> bool:
        layer = self.model.layers.get("labels")
        return self.model.shown is not None and layer is not None and layer.visible

    def _place(self, event: Event) -> Array:
        """Return the pointer's place along the result's axes."""
        assert self.model.shown is not None
        place, at = (
            self.model.shown.place,
            self.model.layers.get("labels").world_to_data(event.position),
        )
        return np.array([at[place.axes.index(axis)] for axis in place.result_axes])

    def _act(self, path: Array) -> None:
        model, viewer = self.model, self.model.viewer
        if viewer.dims.ndisplay > 2:
            raise InputError("Correct in the 2-D view, where a click tells the slice.")
        if not self._whole_frame() or (shown := model.shown) is None:
            return
        show_marks(model, self.corrections.edits)
        layer_axes = dict(zip(range(viewer.dims.ndim)[::-1], shown.place.axes[::-1], strict=False))
        hidden = {*"ZYX"} - {layer_axes.get(axis) for axis in viewer.dims.displayed}
        if len(hidden) > 1 or (hidden != {"Z"} and shown.result.stack.frame_axes != "ZYX"):
            raise InputError("Turn the view back to y and x to correct it.")
        on_screen = viewer.scene.camera.zoom * abs(shown.place.transform["scale"][-1])
        options = {"corner": shown.request.corner, "reach": min(_REACH / on_screen, 20)}
        if self.tool != "merge" or len(path) > 1:
            self.extend([anchored(shown.result, self.tool, path, along=hidden.pop(), **options)])
            return
        # A merge by clicks needs the points that would delete each object.
        clicked = anchored(shown.result, "delete", path, **options)
        first, self._first = self._first, () if self._first else clicked.points
        if not first:
            model.mention("Now click the object to merge it with.")
        elif first != clicked.points:
            self.extend([Edit("merge", first + clicked.points, axes=clicked.axes)])


def _shows_frame(request: Request) -> bool:
    """A slice of a volume, or the middle of a plane, shows objects that are cut."""
    return not request.window.keys() & {*request.plan.frame_axes}
