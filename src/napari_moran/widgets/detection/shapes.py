"""The Shapes layers of a detection: the cells' outlines and the clusters' bounding boxes."""

import numpy as np

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.progress import Progress
from napari_moran.io.figures.charts import BLUE, GREEN
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.object_views import LayerOption
from napari_moran.widgets.model.outlines import MOST_OUTLINES, Rings, outlines

# How far a cell's polygon may stray from its pixels; fewer corners are easier to drag.
_TOLERANCE_PX = 0.75


def add_shapes(model: FinderModel) -> None:
    """Offer both layers, and draw those that are ticked whenever the sliders rest."""

    def draw() -> None:
        if len(model.result.table) <= MOST_OUTLINES:
            model.views.draw_polygons("boxes", _boxes, GREEN)
        if model.result.cells.any():
            model.views.draw_polygons("cells", _cell_rings, BLUE, 1.5)

    model.views.options["boxes"] = LayerOption(
        "Bounding boxes", "Shapes, as in the paper's figures."
    )
    model.views.options["cells"] = LayerOption("Cell outlines", "Edit one to correct it.", on=True)
    model.rested.connect(draw)


def _cell_rings(result: Clusters, progress: Progress) -> Rings:
    from skimage.measure import approximate_polygon

    rings, owners = outlines(result.cells, progress)
    for at, ring in enumerate(rings):
        corners = approximate_polygon(np.r_[ring, ring[:1]][:, -2:], _TOLERANCE_PX)[:-1]
        if len(corners) > 2:
            rings[at] = np.c_[ring[: len(corners), :-2], corners]
    return rings, owners


def _boxes(result: Clusters, progress: Progress) -> Rings:
    """Return each box along its pixels' outer edges; in a volume, on its centre's slice."""
    table = result.table
    corners = np.empty((len(table), 4, len(result.axes)))
    corners[..., :-2] = table[list(result.axes[:-2].lower())].round().to_numpy()[:, None]
    corners[..., -2] = table[["y_min", "y_min", "y_max", "y_max"]] + [-0.5, -0.5, 0.5, 0.5]
    corners[..., -1] = table[["x_min", "x_max", "x_max", "x_min"]] + [-0.5, 0.5, 0.5, -0.5]
    return list(corners), list(table["label"])
