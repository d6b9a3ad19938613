"""Taking what napari's brush does to a finder's labels as corrections."""

from collections.abc import Callable

import numpy as np
from napari.layers import Labels
from napari.utils.events import Event
from scipy import ndimage as ndi

from napari_moran.backend.edits.difference import edits_between
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.edits.places import box_around, innermost
from napari_moran.backend.image import Array
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.napari_private import forget_strokes
from napari_moran.widgets.model.selection import value_at

_NAPARIS_SIZE = 10


class Brush:
    """Calls `extend(edits)` after each stroke, fill or polygon on the layer that it watches."""

    def __init__(self, model: FinderModel, extend: Callable[[list[Edit]], None]) -> None:
        self._model, self._extend = model, extend
        self._layer: Labels | None = None
        self._guided = False
        # The labels after the last stroke, until the result has followed.
        self._known: Array | None = None
        # A pixel of the object that was last painted, whose number the brush goes on with.
        self._last: tuple[int, ...] | None = None

    def watch(self, layer: Labels | None) -> None:
        """Start from the layer's new result. With None, painting makes the layer the user's."""
        model, last = self._model, self._last
        self._layer, self._known, self._last = layer, None, None
        model.subscriptions.drop(self)
        if layer is None:
            model.layers.painted.discard("labels")
            return
        model.layers.painted.add("labels")
        forget_strokes(layer)
        # A result that arrived during a stroke would wipe out its beginning.
        model.subscriptions.listen(layer.events.labels_update, lambda _: model.interrupt(), self)
        model.subscriptions.listen(layer.events.paint, self._painted, self)
        layer.mouse_drag_callbacks.insert(0, pressed := self._pressed)
        model.subscriptions.on_close(lambda: layer.mouse_drag_callbacks.remove(pressed), self)
        labels = model.result.labels
        if last and len(last) == labels.ndim and np.less(last, labels.shape).all() and labels[last]:
            layer.selected_label = int(labels[last])

    def guide(self, tool: str) -> None:
        """For "draw", let each stroke extend the object that it starts on, or begin a new one."""
        self._guided, layer = tool == "draw", self._layer
        if tool in ("draw", "erase") and layer is not None and layer.brush_size == _NAPARIS_SIZE:
            widths = self._model.result.table["diameter_px"]
            layer.brush_size = max(round(widths.median() / 3), 1) if len(widths) else 3

    def _pressed(self, layer: Labels, event: Event) -> None:
        if self._guided and layer.mode == "paint":
            layer.selected_label = value_at(layer, event.position) or int(layer.data.max()) + 1

    def _painted(self, _: Event) -> None:
        self._model.interrupt()
        self._model.soon(self._take)  # napari tells of a change before it makes it

    def _take(self) -> None:
        if (shown := self._model.shown) is None or self._layer is None:
            return
        result, place = shown.result, shown.place
        before = result.labels if self._known is None else self._known
        own = self._layer.data[tuple(slice(None) if a in result.axes else 0 for a in place.axes)]
        order = [axis for axis in place.axes if axis in result.axes]
        self._known = np.array(
            own.transpose([*map(order.index, result.axes)]), before.dtype, order="C"
        )
        after = self._known.copy()
        pixels = np.argwhere((after != before) & (after > 0))
        if len(pixels):
            self._last = tuple(innermost(pixels).tolist())
            if not _touches_its_object(pixels, before, after, len(result.stepped)):
                after[tuple(pixels.T)] = before.max() + 1
        self._extend(edits_between(before, after, result, corner=shown.request.corner))


def _touches_its_object(pixels: Array, before: Array, after: Array, steps: int) -> bool:
    """napari starts with label 1, and a dab far from that object is not meant as a part of it."""
    near = box_around(pixels)
    near = (*near[:steps], *(slice(max(part.start - 1, 0), part.stop + 1) for part in near[steps:]))
    painted = (after[near] != before[near]) & (after[near] > 0)
    beside = ndi.binary_dilation(painted, np.ones((3,) * painted.ndim))
    filled = before[near][painted].all()  # filling one object with another's label merges them
    return bool(filled or (before[near][beside] == after[tuple(pixels[0])]).any())
