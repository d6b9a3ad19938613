"""The layers of the cells that objects are counted in: outlines, colours, and a copy to paint."""

from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, ensure_colormap

from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.summaries import frame_numbers
from napari_moran.widgets.model.layers import new_layer
from napari_moran.widgets.model.outlines import Rings, outlines
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.request import Shown

SHADES = 64
# How far a cell's polygon may stray from its pixels; fewer corners are easier to drag.
_TOLERANCE_PX = 0.75
_BRUSHES_ACROSS = 20


def cell_rings(result: Objects[Any], progress: Progress) -> Rings:
    """Return the cells' outlines as polygons of few corners."""
    from skimage.measure import approximate_polygon

    rings, owners = outlines(result.cells, progress)
    for at, ring in enumerate(rings):
        corners = approximate_polygon(np.r_[ring, ring[:1]][:, -2:], _TOLERANCE_PX)[:-1]
        if len(corners) > 2:
            rings[at] = np.c_[ring[: len(corners), :-2], corners]
    return rings, owners


def shaded_cells(result: Objects[Any], values: pd.Series) -> tuple[Array, float, float]:
    """Return each cell in a shade from 1 to `SHADES`, and the values at those two ends."""
    numbers = values.to_numpy(float)
    known = np.isfinite(numbers)
    low, high = (numbers[known].min(), numbers[known].max()) if known.any() else (0, 0)
    low, high = (0, 1) if values.dtype == bool else (low, high)
    shades = np.where(known, 1 + np.round((SHADES - 1) * (numbers - low) / (high - low or 1)), 0)
    picture = np.zeros(result.cells.shape, np.uint8)
    frames, cells = frame_numbers(result, result.summary), result.summary["cell"].to_numpy()
    for at, frame in enumerate(result.frames):
        own, labels = frames == at, result.cells[frame.index]
        # A cell's number can be too large to index with; one with no row is at -1.
        rows = pd.Index(cells[own]).get_indexer(labels[labels > 0])
        picture[frame.index][labels > 0] = np.r_[shades[own], 0][rows]
    picture[result.labels > 0] = 0  # the objects stay in view
    return picture, float(low), float(high)


def shades_colormap() -> CyclicLabelColormap:
    """Return the colours of `shaded_cells`."""
    colours = ensure_colormap("viridis").map(np.linspace(0, 1, SHADES))
    return CyclicLabelColormap(colors=np.vstack([np.zeros(4), colours]))


def paintable_cells(shown: Shown) -> Labels:
    """Return the cells on screen as a layer of the user's own, in no viewer yet."""
    cells, source = shown.result.cells, shown.request.source
    plane = cells.reshape(-1, *cells.shape[-2:]).max(axis=0)
    corner = {axis: at for axis, at in shown.request.corner.items() if axis in "YX"}
    place = Placement.on(source.layer, "YX", axes=source.axes, fixed=corner)
    layer = new_layer(Labels, np.array(place.array(plane)), place, opacity=0.25)
    layer.name = f"corrected cells · {shown.name}"
    layer.brush_size = max(plane.shape) // _BRUSHES_ACROSS or 1
    _brush_follows_cells(layer)
    return layer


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
