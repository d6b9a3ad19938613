"""The Moran Segmentation dock."""

from typing import ClassVar

from napari import Viewer

from napari_moran.backend.finding.segment import segment
from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER, MAX_ORDER, SegmentSettings
from napari_moran.io.wording import rounded
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.segmentation.maps import ScatterplotTab
from napari_moran.widgets.shared.dock import Later
from napari_moran.widgets.shared.objects_dock import ObjectsDock


class SegmentationModel(FinderModel):
    """Finds objects by Local Moran's I."""

    kind = SegmentSettings
    analysis = staticmethod(segment)
    if_nothing = "If you see objects, check Bright or Dark, and set the order to their size."


class SegmentationDock(ObjectsDock):
    """Shows the objects, and the statistic on request."""

    title = "Moran Segmentation"
    suits = "For objects of any size and shape. For small spots, TIRF Cluster Detection."
    own_tabs = (ScatterplotTab,)
    visible = ("method", "order", "sensitivity", "alpha", "polarity")
    # Half the range leaves room to hit the small orders, which are the usual ones.
    sliders: ClassVar = {"order": (1, MAX_ORDER // 2), "sensitivity": (-1, 1)}

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(SegmentationModel(napari_viewer, Later()))
        self.model.updated.connect(self._explain_order)
        self.model.changed.connect(self._explain_order)

    def _explain_order(self) -> None:
        result = self.model.result
        order = self.form.controls["order"].value or (result and result.settings.order)
        note = ""
        if order:
            diameter = order * DIAMETER_PER_ORDER
            note = f"suits objects about {diameter:.0f} px"
            if result and "X" in result.spacing_um:
                note += f" / {rounded(diameter * result.spacing_um['X'], 2)} µm"
        self.form.set_note("order", note)
