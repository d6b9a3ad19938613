"""The Colocalization dock."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import POINT_DISTANCE, ColocalizeSettings
from napari_moran.backend.colocalization.wording import UNDEFINED
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import Settings
from napari_moran.widgets.colocalization.exports import ROLES, file_menus
from napari_moran.widgets.colocalization.pair import Pair
from napari_moran.widgets.colocalization.picker import ChannelPicker
from napari_moran.widgets.colocalization.views import Shown, Views
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.dock import Dock
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.layers import origin_of, result_in
from napari_moran.widgets.shared.pixel_size import PixelSize
from napari_moran.widgets.shared.regions import is_region
from napari_moran.widgets.shared.source import is_image
from napari_moran.widgets.shared.style import Fold, Form

_SLIDERS = {"min_overlap_percent": (0, 100), "within_um": (0, 2), "within_px": (0, 20)}


class ColocalizationDock(Dock):
    """Which objects of one channel sit on the other's, and whether that is more than chance."""

    title = "Colocalization"
    overlays_image = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._pair: Pair | None = None
        # Once the user has chosen a channel, new layers no longer replace the choice.
        self._chosen = False
        self._pixel_um: float | None = None
        self._has_points = self._outdated = False
        self._removed: set[str] = set()
        self.views = Views(self)
        channels, source = Form(), Form()
        self.first = ChannelPicker(self, channels, "first", "The objects to divide in two groups.")
        self.second = ChannelPicker(self, channels, "second", "The objects that they may sit on.")
        self.form = SettingsForm(
            ColocalizeSettings, ("association", *_SLIDERS, "correct_shift"), sliders=_SLIDERS
        )
        self.regions = LayerChoice(self, "region", self._is_region, none="Automatic")
        source.add("Region", self.regions, "Count and move objects inside this layer only.")
        self.pixel_size = PixelSize(source)
        self._details = Fold("", source)
        for widget in (channels, self.form, self.first.details, self.second.details, self._details):
            self.body.addWidget(widget)
        self.body.addWidget(self.views.key)
        self.body.addWidget(self.views, 1)
        for button in (
            self.button("Swap", "Exchange the first and second channel.", self.swap),
            self.button("Keep", "Copy the result to layers that stay.", self.keep),
            *file_menus(self),
        ):
            self.footer.addWidget(button)
        self.form.controls["within_px"].set(POINT_DISTANCE)

        for picker in (self.first, self.second):
            picker.replaced.connect(self._stale)
            picker.changed.connect(self._request)
            picker.layers.activated.connect(lambda _: setattr(self, "_chosen", True))
        self.regions.changed.connect(self._stale)
        self.pixel_size.changed.connect(self._request)
        self.form.changed.connect(self._request)
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            self.subscriptions.listen(event, self._layers_changed)
        self._propose()
        self._stale()

    @property
    def result(self) -> Colocalization | None:
        """The result on screen."""
        return self.views.shown.result if self.views.shown else None

    @property
    def settings(self) -> ColocalizeSettings:
        """What the controls say; those that are hidden do not count."""
        values = {name: control.value for name, control in self.form.controls.items()}
        slider = self._slider
        values |= {"min_overlap_percent": 0, "within_um": None, "within_px": None} | {
            slider: values[slider] or 0
        }
        return ColocalizeSettings(**values)

    @property
    def all_settings(self) -> dict[str, Settings]:
        """The settings by role, with each channel's analysis where it is known."""
        found = {role: self._analysis(getattr(self, role)) for role in ROLES}
        return {role: each for role, each in found.items() if each} | {"colocalize": self.settings}

    def swap(self) -> None:
        """Exchange the channels, each with its own settings."""
        self._chosen = True
        pickers = self.first, self.second
        states = [(p.layer, p.is_raw and p.settings, p.intensity.layer) for p in pickers]
        for picker, (layer, settings, intensity) in zip(pickers, states[::-1], strict=True):
            picker.layers.choose(layer)
            picker.renew()
            picker.intensity.choose(intensity)
            if settings:
                picker.apply(settings)
        for control in (self.form.controls[f"shift_{axis}"] for axis in "zyx"):
            control.set(control.value and -control.value)
        self._stale()

    def keep(self) -> None:
        """Copy the groups and overlaps to layers that later runs leave alone."""
        if self.result is None or not self.views.layers.keep("first", "second", "overlaps"):
            raise InputError("There is nothing to keep yet; choose two channels first.")
        self.status.say("Kept as copies, hidden for now.")

    def apply_settings(self, loaded: Mapping[str, Any]) -> None:
        """Set the controls from settings by role, as `all_settings` gives them."""
        rule = loaded["colocalize"]
        if rule.association == "auto" and (rule.within_um, rule.within_px) != (None, None):
            rule = rule.replace(association="distance")
        if rule.within_um is not None and not self._pixel_um:
            raise InputError("These settings have a distance in µm; type the pixel size first.")
        if rule.within_px is not None and self._pixel_um:
            rule = rule.replace(within_px=None, within_um=rule.within_px * self._pixel_um)
        for role in loaded.keys() & ROLES:
            getattr(self, role).apply(loaded[role])
        self.form.apply(rule)

    def fail(self, error: Exception) -> None:
        """Report an error; a result that the controls no longer describe is taken away."""
        super().fail(error)
        if self._outdated and not self.runner.busy:
            self._show(None)

    def layer_removed(self, role: str) -> None:
        super().layer_removed(role)
        self._removed.add(role)
        self.soon(self._untick_removed)

    def _untick_removed(self) -> None:
        """Untick the layers that the user has removed, unless the channels went with them."""
        removed, self._removed = self._removed, set()
        if self.views.shown is not None and self.views.shown.pair is self._pair:
            for role in removed & self.views.toggles.keys():
                self.views.toggles[role].setChecked(False)

    @property
    def _slider(self) -> str:
        association = self.form.controls["association"].value
        if association == "overlap" or (association == "auto" and not self._has_points):
            return "min_overlap_percent"
        return "within_um" if self._pixel_um else "within_px"

    def _analysis(self, picker: ChannelPicker) -> Any:
        settings = picker.settings
        return (
            settings.replace(**self.pixel_size.values) if settings and picker.is_raw else settings
        )

    def _is_region(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.dock is not self)

    def _layers_changed(self, event: Any) -> None:
        if self.first.accepts(event.value):
            self.soon(self._propose)

    def _propose(self) -> None:
        """Choose the last two channels' results, or else images, or else labels or points."""
        layers = list(filter(self.first.accepts, self.viewer.layers))
        if self._chosen and self.first.layer is not self.second.layer:
            return
        images = list(filter(is_image, layers))
        marks = [layer for layer in layers if layer not in images and origin_of(layer) is None]
        # Two results of one channel would only be found to sit on each other.
        results = {_channel_of(layer): layer for layer in layers if result_in(layer)}
        kinds = [list(results.values()), images, marks]
        # A lone image may hold both channels as its colours.
        pair = next((kind[-2:] for kind in kinds if len(kind) > 1), (images or layers) * 2)
        for picker, layer in zip((self.first, self.second), pair, strict=False):
            picker.layers.choose(layer)

    def _stale(self) -> None:
        self._pair = None
        self.runner.cancel()
        self._request()

    def _request(self) -> None:
        self._outdated = True
        self.soon(self._refresh)

    def _refresh(self) -> None:
        self.runner.cancel()
        if self._pair is None:
            self.first.renew()
            self.second.renew(self.first.channel.value if self._same_layer else None)
            self.subscriptions.follow("region", self.regions.layer, self._stale)
        same = self._same_layer and self.first.channel.value == self.second.channel.value
        if self.first.layer is None or same:
            self._show(None)
            self._show_controls({})
            self.status.say("Open two channels, or choose two different layers.")
            return
        if self._pair is None:
            self._pair = Pair.of(self.first, self.second, self.regions.layer)
            self._describe_pixels(self._pair)
        pair, spacing = self._pair, self._pair.spacing(self.pixel_size.values)
        self._has_points = pair.has_points
        self._show_controls(spacing)
        settings, analyses = self.settings, [self._analysis(p) for p in (self.first, self.second)]
        place = pair.placement(analyses)

        def work(progress: Progress) -> Shown:
            return Shown.of(pair.colocalize(settings, analyses, spacing, progress), pair, place)

        if self.views.shown is None:
            self.status.say("Analysing…")
        self.run(work, self._show)

    @property
    def _same_layer(self) -> bool:
        return self.first.layer is self.second.layer

    def _describe_pixels(self, pair: Pair) -> None:
        first, second = pair.channels
        axes = "TZYX"[-pair.grid.ndim :] if pair.grid.ndim < 5 else "YX"
        origin = first.image.spacing_source if first.image else "the layer's scale"
        spacing = {**second.spacing_um, **first.spacing_um}
        image = Image(
            np.zeros((2,) * len(axes)), axes, spacing, spacing_source=origin * bool(spacing)
        )
        shown = self.views.shown
        self.pixel_size.describe(image, same_file=bool(shown and shown.pair.grid is pair.grid))

    def _show_controls(self, spacing: dict[str, float]) -> None:
        before, self._pixel_um = self._pixel_um, spacing.get("X")
        distance = self.form.controls["within_um"]
        if self._pixel_um and not before and distance.value is None:
            distance.set(POINT_DISTANCE * self._pixel_um)
        for name in _SLIDERS:
            self.form.show_setting(name, name == self._slider)
        self.form.show_setting("shift_z", self._pair is not None and self._pair.grid.ndim > 2)
        region = f"In {self.regions.layer.name}" if self.regions.layer else "Automatic region"
        title = f"{region} · {self.pixel_size.summary}"
        self._details.setText(title.replace("&", "&&"))

    def _show(self, shown: Shown | None) -> None:
        self._outdated = False
        self.views.show_result(shown)
        if shown is None:
            return
        result = shown.result
        for picker, side in ((self.first, result.first), (self.second, result.second)):
            if picker.is_raw and side.result is not None:
                picker.forms[type(side.result.settings)].show_chosen(side.result.settings)
        self.form.show_chosen(result.settings)
        said = [text for text in result.warnings if not text.endswith(UNDEFINED)]
        if shown.place.fixed:
            said.append("This is the one plane or part that was analysed, not the whole image.")
        self.status.say(result.describe(), said)


def _channel_of(layer: Layer) -> tuple[str, str]:
    """Return the names of the image and the channel that a result is of."""
    result: Any = result_in(layer)
    return layer.metadata.get("image", layer.name), result.channel
