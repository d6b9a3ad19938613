"""The Colocalization dock."""

from itertools import product
from weakref import WeakSet

from napari import Viewer
from napari.layers import Layer

from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import SIDES
from napari_moran.backend.finders import Finder
from napari_moran.backend.settings import Settings
from napari_moran.widgets.colocalization.exports import file_menus
from napari_moran.widgets.colocalization.model import ColocalizationModel
from napari_moran.widgets.colocalization.overlay import GROUPS
from napari_moran.widgets.colocalization.picker import ChannelPicker
from napari_moran.widgets.colocalization.tabs import LayersTab, PlotsTab, SummaryTab, TableTab
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.calibrate import HELP, CalibrateOn
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.objects_dock import ObjectsDock
from napari_moran.widgets.shared.pixel_size import PixelSize
from napari_moran.widgets.shared.style import Fold, Form, legend, legend_text
from napari_moran.widgets.shared.tabs import Tabs

_SLIDERS = {"min_overlap_percent": (0, 100), "within_um": (0, 2), "within_px": (0, 20)}


class ColocalizationDock(Dock):
    """Which objects of one channel sit on the other's, and whether that is more than chance."""

    title = "Colocalization"
    suits = "For two stains of one field, as at a synapse."
    overlays_image = True
    model: ColocalizationModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := ColocalizationModel(napari_viewer, Later()))
        channels, source = Form(), Form()
        self.first = ChannelPicker(model, channels, "first", "The objects to divide in two groups.")
        self.second = ChannelPicker(model, channels, "second", "The objects that they may sit on.")
        self.calibrate_on = CalibrateOn(model)
        channels.add("Calibrate on", self.calibrate_on, HELP)
        self.form = SettingsForm(
            ColocalizeSettings, ("association", *_SLIDERS, "correct_shift"), sliders=_SLIDERS
        )
        self.form.bind(model)
        self.regions = LayerChoice(model, "region", model.accepts_area, none="Automatic")
        self.cells = LayerChoice(
            model,
            "cells_from",
            lambda layer: is_image(layer) or model.accepts_area(layer),
            none="None",
        )
        source.add("Region", self.regions, "Count and move objects inside this layer only.")
        source.add("Cells from", self.cells, "A channel of nuclei or cells, or their outlines.")
        self.pixel_size = PixelSize(source)
        self._details, self._key = Fold("", source), legend({})
        self._described: WeakSet[Layer | None] = WeakSet()
        self.tabs = Tabs(*(tab(model) for tab in (PlotsTab, SummaryTab, TableTab, LayersTab)))
        buttons = (
            button(model, "Swap", "Exchange the first and second channel.", model.swap),
            button(model, "Keep", "Copy the result to layers that stay.", model.keep),
            *file_menus(model),
        )
        folds = self.first.details, self.second.details, self._details
        self.arrange(channels, self.form, *folds, self._key, tabs=self.tabs, buttons=buttons)

        self.calibrate_on.changed.connect(lambda: model.calibrate_on(self.calibrate_on.value))
        self.regions.changed.connect(lambda: model.choose("region", self.regions.layer))
        self.cells.changed.connect(lambda: model.choose("cells", self.cells.layer))
        self.pixel_size.changed.connect(lambda: model.type_pixel_size(self.pixel_size.values))
        model.repicked.connect(self._describe_pixels)
        model.updated.connect(self._show_controls)
        model.changed.connect(self._show_result)
        self._take_over()
        model.updated.emit()

    @property
    def all_settings(self) -> dict[str, Settings]:
        """What Batch takes over."""
        return self.model.all_settings

    def _take_over(self) -> None:
        """Begin with what a finder's dock has for either channel."""
        for dock, role in product(open_docks(self.viewer, ObjectsDock), SIDES):
            pick, theirs = self.model.picks[role], dock.model.shown
            if theirs is None or dock.model.layer is not pick.layer:
                continue
            scope = dock.scope
            self.regions.choose(scope.region)
            self.cells.choose(scope.cells)
            if all(each.is_raw for each in self.model.picks.values()):
                self.calibrate_on.choose_value(scope.calibrated_on)
            asked = dock.model.kind(**dock.model.values)
            if isinstance(asked, Finder) and pick.finder.channel in (None, asked.channel):
                self.model.analyse(role, asked.without(*self.model.typed, "positive"))
            if asked.pixel_size_um:
                self._described |= {pick.layer}
                self.pixel_size.apply(asked)
                self.model.type_pixel_size(self.pixel_size.values)

    def _describe_pixels(self) -> None:
        if (pair := self.model.pair) is not None:
            layers, before = {pick.layer for pick in self.model.picks.values()}, self._described
            self._described = WeakSet(layers)
            self.pixel_size.describe(pair.stand_in, same_file=not layers.isdisjoint(before))
            self.model.typed = dict(self.pixel_size.values)

    def _show_controls(self) -> None:
        model = self.model
        for name in _SLIDERS:
            self.form.show_setting(name, name == model.slider)
        self.form.show_setting("shift_z", model.pair is not None and model.pair.grid.ndim > 2)
        places = [f"In {layer.name}" for layer in model.areas.values() if layer]
        title = " · ".join([*(places or ["Region, cells"]), self.pixel_size.summary])
        self._details.setText(title.replace("&", "&&"))

    def _show_result(self) -> None:
        if (result := self.model.result) is None:
            self._key.clear()
            return
        self.form.show_chosen(result.settings)
        associated = int(result.first.associated.sum())
        groups = zip(GROUPS.values(), (associated, result.first.count - associated), strict=True)
        self._key.setText(legend_text({f"{n:,} {group}": colour for (group, colour), n in groups}))
