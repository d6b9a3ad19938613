"""Every use of napari's private attributes; a test fails when napari drops one."""

import weakref
from typing import Any

from napari import Viewer
from napari.layers import Labels, Layer


def undone_strokes(layer: Labels) -> int:
    """Return how many strokes can be redone."""
    return len(layer._redo_history)


def is_painted(layer: Labels) -> bool:
    """Tell whether the layer has strokes to undo."""
    return bool(layer._undo_history)


def forget_strokes(layer: Labels) -> None:
    """Empty the layer's own undo and redo."""
    layer._reset_history()


def main_window(viewer: Viewer) -> Any:
    """Return the viewer's QMainWindow."""
    return viewer.window._qt_window


def layer_panels(viewer: Viewer) -> list[Any]:
    """Return the QDockWidgets of the layer controls and the layer list."""
    return [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]


def add_quietly(viewer: Viewer, layer: Layer) -> None:
    """Add a layer on top without selecting it, which would take the user's brush away.

    napari builds a Labels layer's drawing aids at once, a third of the stall; they wait for a tool.
    """
    aids = [overlay for overlay in layer._overlays.values() if overlay.visible]
    for aid in aids:
        aid.visible = False
    before, viewer.layers._activate_on_insert = viewer.layers._activate_on_insert, False
    try:
        viewer.layers.append(layer)
    finally:
        viewer.layers._activate_on_insert = before

    def tool_chosen(_: object) -> None:
        for aid in aids:
            aid.visible = True

    layer.events.mode.connect(tool_chosen)


def make_canvas_current(viewer: Viewer) -> None:
    """Call this before a layer is removed.

    napari then frees the layer's graphics in whichever OpenGL context is current. After the
    window has painted that is Qt's own, and Mesa crashes when the canvas is next drawn.
    """
    viewer.window._qt_viewer.canvas.native.makeCurrent()


def guard_removals(viewer: Viewer) -> None:
    """Make the canvas current before each removal, for good: layers outlive their dock."""
    if not main_window(viewer).property("moran_guarded"):
        main_window(viewer).setProperty("moran_guarded", True)
        weak = weakref.proxy(viewer)
        viewer.layers.events.removing.connect(lambda _: make_canvas_current(weak))
