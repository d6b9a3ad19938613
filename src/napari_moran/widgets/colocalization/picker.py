"""Choosing one channel: an image with how to analyse it, or labels or points as they are."""

from collections.abc import Mapping

from napari.layers import Labels, Layer
from qtpy.QtCore import QObject
from superqt.utils import signals_blocked

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.colocalization.sources import in_prose
from napari_moran.backend.finders import Finder
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.widgets.colocalization.model import ColocalizationModel
from napari_moran.widgets.detection.dock import DetectionDock
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.segmentation.dock import SegmentationDock
from napari_moran.widgets.shared.choice import Choice, LayerChoice
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.style import Fold, Form, column

_ANALYSES = {SegmentSettings: "Moran segmentation", DetectSettings: "Cluster detection"}
_IN_VIEW: dict[type[Finder], tuple[tuple[str, ...], Mapping[str, tuple[float, float]]]] = {
    SegmentSettings: (("order", "sensitivity", "alpha", "min_size"), SegmentationDock.sliders),
    DetectSettings: (("spot_size", "sensitivity"), DetectionDock.sliders),
}
# What the dock sets for both channels at once, or has no use for.
_SKIPPED = (
    *("channel", "pixel_size_um", "z_step_um", "positive"),
    *("cells_from", "cells_are", "nuclei_order", "nuclei_level", "nuclei_sensitivity"),
)


class ChannelPicker(QObject):
    """Adds its rows to `form`; `details` holds how the channel is analysed."""

    def __init__(self, model: ColocalizationModel, form: Form, role: str, help: str) -> None:
        super().__init__(form)
        self._model, self._form, self._role = model, form, role
        self.layers = LayerChoice(model, role, model.accepts)
        self.channel = Choice(f"{role}_channel")
        self.analysis = Choice(f"{role}_analysis", _ANALYSES)
        self.intensity = LayerChoice(model, f"{role}_intensity", is_image, none="No image")
        form.add(role.title(), self.layers, help)
        form.add("", self.channel, "The colour, stain or channel of that image.")
        self._options = Form()
        self._options.add("Find with", self.analysis, "How this channel's objects are found.")
        self._options.add("Intensity from", self.intensity, "The image that was segmented.")
        self.forms: dict[type, SettingsForm] = {}
        self._settings = column(self._options)
        self.details = Fold("", self._settings)

        self.layers.changed.connect(model.guarded(lambda: model.choose(role, self.layer)))
        self.layers.activated.connect(lambda _: setattr(model, "chosen_by_user", True))
        self.intensity.changed.connect(lambda: model.take_intensity(role, self.intensity.layer))
        edited = model.guarded(self._edited)
        self.channel.currentIndexChanged.connect(edited)
        self.analysis.currentIndexChanged.connect(edited)
        model.repicked.connect(self._show_pick)
        model.changed.connect(self._show_result)
        self.details.button.toggled.connect(lambda _: self._show_details())
        self._show_details()

    @property
    def layer(self) -> Layer | None:
        """The chosen layer."""
        return self.layers.layer

    def _form_of(self, kind: type[Finder]) -> SettingsForm:
        """Make a finder's many controls on first use, so that the dock opens quickly."""
        if kind not in self.forms:
            visible, sliders = _IN_VIEW[kind]
            form = self.forms[kind] = SettingsForm(kind, visible, sliders=sliders, skip=_SKIPPED)
            if isinstance(finder := self._model.picks[self._role].finder, kind):
                form.apply(finder)
            form.changed.connect(self._model.guarded(self._edited))
            self._settings.layout().addWidget(form)
        return self.forms[kind]

    def _edited(self) -> None:
        finder = self._form_of(self.analysis.value).settings
        self._model.analyse(self._role, finder.replace(channel=self.channel.value or None))

    def _show_details(self) -> None:
        self._show_pick()
        self._show_result()

    def _show_pick(self) -> None:
        pick = self._model.picks[self._role]
        self.channel.offer({name: name for name in pick.channels}, pick.finder.channel)
        chosen = {self.layers: pick.layer, self.intensity: pick.intensity}
        for choice, value in (chosen | {self.analysis: type(pick.finder)}).items():
            with signals_blocked(choice):
                choice.choose(value)
        kind, unfolded = type(pick.finder), self.details.button.isChecked()
        form = self._form_of(kind) if unfolded else self.forms.get(kind)
        if form and form.settings.replace(channel=pick.finder.channel) != pick.finder:
            with signals_blocked(form):
                form.apply(pick.finder)
        self._form.show_row(self.channel, self.channel.count() > 1)
        self._options.show_row(self.analysis, pick.is_raw)
        self._options.show_row(self.intensity, not pick.is_raw)
        for each in self.forms.values():
            each.setVisible(pick.is_raw and each is form)
        self.details.setVisible(pick.is_raw or isinstance(pick.layer, Labels))

    def _show_result(self) -> None:
        side = self._model.result.sides[self._role] if self._model.result else None
        name = in_prose(side.name if side else self._role)
        self.details.setText(f"Objects of {name}".replace("&", "&&"))
        if side and side.result and (form := self.forms.get(type(side.result.settings))):
            form.show_chosen(side.result.settings)
