"""The TIRF Cluster Detection dock."""

from typing import ClassVar

from napari import Viewer

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.finding.detect import detect_clusters
from napari_moran.io.wording import counted
from napari_moran.widgets.detection.cells import CellsTab
from napari_moran.widgets.detection.outline import OutlineChoice
from napari_moran.widgets.detection.plots import PlotsTab
from napari_moran.widgets.detection.shapes import add_shapes
from napari_moran.widgets.detection.steps import StepsTab
from napari_moran.widgets.detection.time_course import TimeTab
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.controls import NumberBox
from napari_moran.widgets.shared.dock import Later
from napari_moran.widgets.shared.objects_dock import ObjectsDock


class DetectionModel(FinderModel):
    """Outlines the cells in an image and finds their clusters."""

    kind = DetectSettings
    analysis = staticmethod(detect_clusters)
    noun = "cluster"
    if_nothing = "If you see clusters, set the spot size to their width, or raise the sensitivity."

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        add_shapes(self)

    def describe(self, result: Clusters) -> str:
        line = super().describe(result)
        if len(result.levels) > 1:
            return line
        cells = int((result.summary["cell"] > 0).sum())
        line += f", in {counted(cells, 'cell')}" if cells else ", in the whole image"
        if left_out := result.outside:
            line += f"; {left_out:,} on the coverslip left out"
        return line


class DetectionDock(ObjectsDock):
    """Shows the clusters, with the paper's plots and steps."""

    title = "TIRF Cluster Detection"
    own_tabs = (CellsTab, PlotsTab, StepsTab, TimeTab)
    visible = ("method", "spot_size", "sensitivity", "kernel", "rule", "outline_cells")
    sliders: ClassVar = {"spot_size": (1.5, 12.0), "sensitivity": (-1.0, 1.0)}

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(DetectionModel(napari_viewer, Later()))
        self.form.findChild(NumberBox, "kernel").setSingleStep(2)  # it is odd
        self.outline = OutlineChoice(self.model)
        self.form.layout().insertWidget(1, self.outline)
