"""The layer that shows where a result was corrected."""

from collections.abc import Iterable

import numpy as np
from napari.layers import Points

from napari_moran.backend.edits.cutting import line
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.edits.places import View
from napari_moran.backend.image import Array
from napari_moran.widgets.model.finder import FinderModel

ROLE = "corrections"
COLOURS = {"deleted": "#ff4f9a", "edited": "#3ddcff"}
_STYLE = {
    "border_width": 0,
    "antialiasing": 0.5,
    "canvas_size_limits": (3, 14),
    "blending": "translucent_no_depth",
}


def show_marks(model: FinderModel, edits: Iterable[Edit], stroke: Array | None = None) -> None:
    """Mark deleted and edited objects, and the line that is being drawn."""
    if (shown := model.shown) is None:
        return
    result, view = shown.result, View(shown.result.stack, shown.request.corner)
    table, width = result.table, len(result.axes)
    deletions = [view.frames(edit) for edit in edits if edit.kind == "delete" and view.fits(edit)]
    places = [(*at, *p) for frames in deletions for at, found in frames for p in found.points]
    deleted = np.array([place for place in places if not result.labels[place]]).reshape(-1, width)
    edited = table[table["edited"]] if "edited" in table else table[:0]
    centres = edited[[*result.axes.lower()]].to_numpy(float)
    drawn = deleted[:0] if stroke is None else line(stroke, result.labels.shape)
    counts, size = [*map(len, (deleted, centres, drawn))], max(result.labels.shape[-2:]) / 50
    points = shown.place.points(np.vstack([deleted, centres, drawn]))
    looks = {
        "symbol": np.repeat(["x", "cross", "disc"], counts),
        "size": np.repeat([size, size, 0.7], counts),
        "face_color": np.repeat([*COLOURS.values(), "white"], counts).tolist(),
    }
    model.views.draw(ROLE, Points, points, style=_STYLE, **(looks if len(points) else {}))
