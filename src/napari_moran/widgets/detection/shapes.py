"""The clusters' bounding boxes as a Shapes layer."""

import numpy as np

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.progress import Progress
from napari_moran.io.figures.charts import GREEN
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.object_views import LayerOption
from napari_moran.widgets.model.outlines import MOST_OUTLINES, Rings


def offer_boxes(model: FinderModel) -> None:
    """Offer the layer, and if it is ticked draw it whenever the sliders rest."""

    def draw() -> None:
        if len(model.result.table) <= MOST_OUTLINES:
            model.views.draw_polygons("boxes", _boxes, GREEN)

    model.views.options["boxes"] = LayerOption(
        "Bounding boxes", "Shapes, as in the paper's figures."
    )
    model.rested.connect(draw)


def _boxes(result: Clusters, progress: Progress) -> Rings:
    """Return each box along its pixels' outer edges; in a volume, on its centre's slice."""
    table = result.table
    corners = np.empty((len(table), 4, len(result.axes)))
    corners[..., :-2] = table[list(result.axes[:-2].lower())].round().to_numpy()[:, None]
    corners[..., -2] = table[["y_min", "y_min", "y_max", "y_max"]] + [-0.5, -0.5, 0.5, 0.5]
    corners[..., -1] = table[["x_min", "x_max", "x_max", "x_min"]] + [-0.5, 0.5, 0.5, -0.5]
    return list(corners), list(table["label"])
