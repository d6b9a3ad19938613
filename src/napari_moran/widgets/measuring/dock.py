"""The Measure Labels dock."""

from dataclasses import replace
from typing import Any

from napari import Viewer
from napari.layers import Labels, Layer

from napari_moran.backend.finder_settings import MeasureSettings
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.image import Image
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.regions import Regions
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import origin_of
from napari_moran.widgets.model.regions import labels_reader
from napari_moran.widgets.model.source import Source
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.dock import Later
from napari_moran.widgets.shared.objects_dock import ObjectsDock


def _measure(image: Image, *, labels: Regions, **options: Any) -> Objects[MeasureSettings]:
    return measure(labels.labels, image, **options)


class MeasuringModel(FinderModel):
    """Measures a Labels layer, wherever it came from, as it is painted on."""

    kind = MeasureSettings
    analysis = staticmethod(_measure)
    if_nothing = "The layer holds no label on this image; choose another under “Labels”."
    labels: Labels | None = None

    def use_labels(self, layer: Labels | None) -> None:
        """Choose the layer to measure."""
        self.labels = layer
        self.follow("labels", layer, self.renew_source)
        self.renew_source()

    def lacking(self) -> str:
        ask = "Open or paint a Labels layer to measure, such as one from Cellpose."
        return super().lacking() or ask * (self.labels is None)

    def completed(self, source: Source) -> Source:
        if self.labels is None:
            return source
        read = labels_reader(self.labels, source.layer)
        return replace(
            super().completed(source), read_labels=lambda: Regions(read()), labels=self.labels
        )


class MeasuringDock(ObjectsDock):
    """The finders' table, filter and cells, for labels from anywhere."""

    title = "Measure Labels"
    suits = "For objects that are outlined already: by hand, by Cellpose, or as a mask."
    visible = ("polarity",)
    model: MeasuringModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := MeasuringModel(napari_viewer, Later()))
        self.labels = LayerChoice(model, "labels", self._is_labels)
        self.picker.add("Labels", self.labels, "The Labels layer to measure; its numbers are kept.")
        self.labels.changed.connect(model.guarded(lambda: model.use_labels(self.labels.layer)))
        model.use_labels(self.labels.layer)

    def _is_labels(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return isinstance(layer, Labels) and (
            origin is None or (origin.model is not self.model and origin.role == "labels")
        )
