"""The base of the docks that find objects in an image, live."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.settings import SourceSettings
from napari_moran.io.settings import load_settings
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.actions import button, menu_button, settings_button
from napari_moran.widgets.shared.calibrate import CalibrationRows
from napari_moran.widgets.shared.cells import CELL_SETTINGS, CellsTab, RegionsTab
from napari_moran.widgets.shared.cells_from import CellsRow
from napari_moran.widgets.shared.compiling import warm_up
from napari_moran.widgets.shared.correct_tab import CorrectTab
from napari_moran.widgets.shared.dock import Dock, open_docks
from napari_moran.widgets.shared.exports import object_exports
from napari_moran.widgets.shared.filter import FilterTab
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.large import run_large
from napari_moran.widgets.shared.object_tabs import LayersTab, TableTab
from napari_moran.widgets.shared.source import SourcePicker
from napari_moran.widgets.shared.source_options import stack_modes
from napari_moran.widgets.shared.tabs import Tab, Tabs
from napari_moran.widgets.shared.teach_tab import TeachTab

# The tabs of every finder, which stand before its own.
COMMON_TABS: tuple[type[Tab[FinderModel]], ...] = (
    TableTab,
    TeachTab,
    FilterTab,
    CorrectTab,
    CellsTab,
    RegionsTab,
)
_CARRIED = (*SourceSettings.specs(), *CELL_SETTINGS, "cells_from", "polarity")


class ObjectsDock(Dock):
    """Source, controls, tabs, export and settings files; a subclass fills in the attributes."""

    overlays_image = True
    model: FinderModel
    visible: ClassVar[Sequence[str]]
    sliders: ClassVar[Mapping[str, tuple[float, float]]] = {}
    own_tabs: ClassVar[Sequence[type[Tab[FinderModel]]]] = ()

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        modes = partial(stack_modes, average_time=model.kind().averages_time)
        self.picker = SourcePicker(model, modes=modes)
        self.form = SettingsForm(
            model.kind,
            self.visible,
            sliders=self.sliders,
            skip=[*SourceSettings.specs(), *CELL_SETTINGS, "cells_from", "keep"],
        )
        self.form.bind(model)
        self.cells = CellsRow(model)
        self.form.layout().insertWidget(1, self.cells)
        if "method" in model.values:
            self.calibration = CalibrationRows(model)
            self.form.layout().insertWidget(2, self.calibration)
        self.tabs = Tabs(*(tab(model) for tab in (*COMMON_TABS, *self.own_tabs, LayersTab)))
        exports = object_exports(model) | self.tabs.exports()
        more = {
            "Fix the automatic values": self.fix_settings,
            "Back to the defaults": lambda: model.tune(model.kind()),
        }
        self._run = button(model, "Run", "Analyse all of the image, not just this part.", self._all)
        buttons = (
            self._run,
            button(model, "Keep", "Copy the objects to a layer that stays.", model.keep),
            menu_button(model, "Export", "Save the result of the whole image.", exports),
            settings_button(model, self._load, more, lambda: self.settings),
        )
        self.arrange(self.picker, self.form, self.picker.details, tabs=self.tabs, buttons=buttons)
        self._run.hide()

        self.picker.changed.connect(model.guarded(lambda: model.pick(self.picker.picked)))
        model.applied.connect(self.picker.apply)
        model.changed.connect(self._show)
        model.working.connect(self._offer_run)
        if earlier := open_docks(self.viewer, ObjectsDock):
            self._take_over(earlier[-1])
        if self.picker.layer is None and "method" in model.values:
            model.runner.warm_up(partial(warm_up, model.analysis))

    @property
    def settings(self) -> FinderSettings:
        source, settings = self.model.source, cast(FinderSettings, self.model.settings)
        return source.for_batch(settings) if source else settings

    def fix_settings(self) -> None:
        """Keep the values chosen on this image, so that other images are treated alike."""
        if self.model.shown is None:
            raise InputError("Nothing has been chosen yet; open an image first.")
        self.model.tune(self.model.result.settings)

    def _take_over(self, other: "ObjectsDock") -> None:
        """Begin with the pixels, cells and calibration that were chosen in another dock."""
        theirs, model = other.model, self.model
        self.picker.images.choose(other.picker.layer)
        self.picker.regions.choose(other.picker.regions.layer)
        with suppress(InputError):  # something is half typed there
            model.apply(model.kind(**{name: getattr(theirs.settings, name) for name in _CARRIED}))
            if theirs.cells_layer is not None:
                model.use_cells(theirs.cells_layer)
            model.calibrate_on(theirs.calibration.on)

    def _all(self) -> None:
        if self.model.whole_request().is_large:
            run_large(self.model)
        else:
            self.model.run_all()

    def _load(self, path: Path) -> None:
        self.model.apply(load_settings(path, self.model.kind))

    def _show(self) -> None:
        if (shown := self.model.shown) is not None:
            self.form.show_chosen(shown.result.settings)
            self._run.setEnabled(bool(shown.request.window))

    def _offer_run(self, working: bool) -> None:
        if working and (asked := self.model.asked) is not None:
            self._run.setVisible(bool(asked.around(dict.fromkeys(asked.source.axes, 0)).window))
            self._run.setEnabled(True)
