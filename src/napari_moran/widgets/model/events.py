"""Listening to napari, and letting go when a dock closes."""

from collections.abc import Callable, Hashable
from typing import Any

from napari.layers import Labels, Layer

from napari_moran.widgets.model.napari_private import undone_strokes

MOVES = ("scale", "translate", "rotate", "shear", "affine", "units")


class Subscriptions:
    """Connections to napari's events, in named groups."""

    def __init__(self) -> None:
        self._undo: dict[Hashable, list[Callable[[], Any]]] = {}

    def listen(self, emitter: Any, call: Callable[[Any], Any], group: Hashable = None) -> None:
        """Call `call(event)` on each event."""
        emitter.connect(call)
        self.on_close(lambda: emitter.disconnect(call), group)

    def on_close(self, undo: Callable[[], Any], group: Hashable = None) -> None:
        """Make a call when the group is dropped."""
        self._undo.setdefault(group, []).append(undo)

    def follow(self, group: Hashable, layer: Layer | None, call: Callable[[], Any]) -> None:
        """Make a call when a layer is replaced, edited or moved; the group starts afresh."""
        self.drop(group)
        if layer is None:
            return

        def changed(event: Any) -> None:
            if not str(getattr(event, "action", "")).endswith("ing"):  # "added" follows "adding"
                call()

        for name in ("data", "paint", *MOVES):
            if hasattr(layer.events, name):
                self.listen(getattr(layer.events, name), changed, group)
        if isinstance(layer, Labels):
            self._follow_undo(group, layer, call)

    def drop(self, group: Hashable) -> None:
        """Disconnect one group."""
        for undo in self._undo.pop(group, []):
            undo()

    def close(self) -> None:
        """Disconnect everything."""
        for group in list(self._undo):
            self.drop(group)

    def _follow_undo(self, group: Hashable, layer: Labels, call: Callable[[], Any]) -> None:
        """Undo and redo have no event of their own: they only redraw the layer."""
        undone = undone_strokes(layer)

        def redrawn(_: Any) -> None:
            nonlocal undone
            before, undone = undone, undone_strokes(layer)
            if undone != before:
                call()

        self.listen(layer.events.set_data, redrawn, group)
