"""The TIRF Cluster Detection dock."""

from typing import ClassVar

from napari import Viewer

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.finding.detect import detect_clusters
from napari_moran.widgets.detection.plots import PlotsTab
from napari_moran.widgets.detection.shapes import offer_boxes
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
        offer_boxes(self)


class DetectionDock(ObjectsDock):
    """Shows the clusters, with the paper's plots and steps."""

    title = "TIRF Cluster Detection"
    suits = "For small spots, also in confocal. For larger objects, Moran Segmentation."
    own_tabs = (PlotsTab, StepsTab, TimeTab)
    visible = ("method", "spot_size", "sensitivity", "polarity", "kernel", "rule")
    sliders: ClassVar = {"spot_size": (1.5, 12.0), "sensitivity": (-1.0, 1.0)}

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(DetectionModel(napari_viewer, Later()))
        self.form.controls["kernel"].findChild(NumberBox).setSingleStep(2)  # it is odd
