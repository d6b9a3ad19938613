"""Choosing an object on the canvas, and showing there what was chosen elsewhere."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.layers import Layer, Points

from napari_moran.backend.image import Array
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.layers import ResultLayers, is_image
from napari_moran.widgets.model.placement import Placement

_LEAST_ON_SCREEN = 20
_RING = {
    "face_color": "transparent",
    "border_color": "cyan",
    "border_width": 0.1,
    "blending": "translucent_no_depth",
}


def on_click(model: DockModel, call: Callable[[Array], Any]) -> None:
    """Call `call(world position)` when the canvas is clicked while no drawing tool is in use."""

    def pressed(viewer: Any, event: Any) -> Iterator[None]:
        start, position = np.array(event.pos), np.array(event.position)
        active = viewer.layers.selection.active
        if event.button != 1 or (active is not None and active.mode != "pan_zoom"):
            return
        yield
        while event.type == "mouse_move":
            yield
        if np.abs(event.pos - start).sum() < 4:
            call(position)

    callbacks = model.viewer.mouse_drag_callbacks
    callbacks.append(pressed)
    model.subscriptions.on_close(lambda: pressed in callbacks and callbacks.remove(pressed))


def value_at(layer: Layer, position: Array, data: Array | None = None) -> int:
    """Return the label at a world position, in the layer's data or in `data`; 0 outside."""
    data = layer.data if data is None else data
    pixel = np.round(layer.world_to_data(position)).astype(int)
    return int(data[tuple(pixel)]) if ((pixel >= 0) & (pixel < data.shape)).all() else 0


def look_at(viewer: Any, layer: Layer, point: Array, *, always: bool = False) -> None:
    """Go to the plane of a point in a layer's data, and pan to it if it is out of view."""
    dims, camera = viewer.dims, viewer.scene.camera
    world = np.array(dims.point)
    world[-layer.ndim :] = layer.data_to_world(np.r_[np.round(point[:-2]), point[-2:]])
    hidden = list(dims.not_displayed)
    dims.set_point(hidden, world[hidden])
    target = world[list(dims.displayed)]
    reach = 0.45 * np.array(viewer.canvas.size) / camera.zoom
    if always or (np.abs(target[-2:] - camera.center[-2:]) > reach).any():
        camera.center = tuple(target)


def bring_into_view(viewer: Any, layer: Layer) -> None:
    """Show a plane of an image above any that would hide it; fit the view if its size is new."""
    layers = viewer.layers
    layer.visible = True
    others = [each for each in layers if is_image(each) and each is not layer]
    if layers.selection.active in others:
        layers.selection.active = layer  # so that napari's contrast controls are for this one
    opaque = [each for each in others if each.visible and each.blending != "additive"]
    top = max(map(layers.index, opaque), default=0)
    if top > layers.index(layer):
        layers.move(layers.index(layer), top + 1)
    dims = viewer.dims
    for axis, (low, high) in enumerate(layer.extent.world.T[:-2], dims.ndim - layer.ndim):
        if not low <= dims.point[axis] <= high:
            dims.set_point(axis, low)
    box = layer.extent.world[:, -2:]
    flat = tuple(dims.displayed) == (dims.ndim - 2, dims.ndim - 1)
    if flat and not all(np.allclose(box, each.extent.world[:, -2:]) for each in others):
        sides = box[1] - box[0] + layer.extent.step[-2:]
        viewer.scene.camera.center = tuple(box.mean(axis=0))
        viewer.scene.camera.zoom = 0.95 * (viewer.canvas.size / sides).min()


def large_enough(viewer: Any, place: Placement, sizes: Array) -> Array:
    """Return rings' diameters in pixels, none too small to see at this zoom."""
    on_screen = viewer.scene.camera.zoom * abs(place.transform["scale"][-1])
    return np.maximum(sizes, _LEAST_ON_SCREEN / on_screen)


def show_rings(layers: ResultLayers, place: Placement, points: Array, sizes: Array) -> Any:
    """Ring some positions of a result, each with its diameter in pixels; none clears them."""
    rings = layers.get("chosen")
    if not len(points) and (rings is None or not len(rings.data)):
        return None
    sized: dict[str, Any] = {"size": sizes} if len(points) else {}
    return layers.show("chosen", Points, points, name="chosen", place=place, style=_RING, **sized)
