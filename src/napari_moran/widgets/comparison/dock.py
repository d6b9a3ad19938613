"""The Compare with Annotations dock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from napari import Viewer
from qtpy.QtWidgets import QSlider
from superqt.utils import signals_blocked

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.io.figures.charts import write_charts
from napari_moran.io.settings import load_all_settings, load_settings
from napari_moran.io.tables import write_table
from napari_moran.widgets.comparison.charts import curve_chart, plane_chart, sweep_chart
from napari_moran.widgets.comparison.fit import FitTab
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.comparison.observers import ObserversTab
from napari_moran.widgets.comparison.overlay import VIEWS, key_of
from napari_moran.widgets.comparison.picker import Picker
from napari_moran.widgets.comparison.reading import Reading
from napari_moran.widgets.comparison.scores import ScoresTab
from napari_moran.widgets.comparison.tour import Tour
from napari_moran.widgets.segmentation.dock import SegmentationDock
from napari_moran.widgets.shared.actions import (
    FIGURES,
    TABLES,
    button,
    menu_button,
    save_as,
    settings_button,
)
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.objects_dock import ObjectsDock
from napari_moran.widgets.shared.style import legend, legend_text
from napari_moran.widgets.shared.tabs import Tabs

# By entry of the menu: the file's name, the model's attribute, and the rows that it gives.
_TABLES: dict[str, tuple[str, str, Callable[[Any], pd.DataFrame]]] = {
    "Scores…": ("scores", "result", lambda result: pd.DataFrame([result.summary()])),
    "Hits, false alarms and misses…": ("matches", "result", lambda result: result.table),
    "Curves…": ("curves", "result", lambda result: result.curve()),
    "Observers…": ("observers", "agreement", lambda agreement: agreement.table),
    "Trials of the fit…": ("trials", "fit", lambda fit: fit.trials),
}


class ComparisonDock(Dock):
    """Shows and scores where a result and an annotation agree, as either changes."""

    title = "Compare with Annotations"
    suits = "For checking a result against people's marks, and fitting settings to them."
    overlays_image = True
    model: ComparisonModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := ComparisonModel(napari_viewer, Later()))
        self.reading, self.tour = Reading(model), Tour(model)
        self.picker = Picker(model, self.reading.ask)
        self.view = Choice("view", VIEWS)
        self.picker.add("Show", self.view, "Colour whole objects, single pixels, or the votes.")
        sliders = {"iou": (0.01, 1), "distance": (0, 20), "votes": (1, 2)}
        self.form = SettingsForm(CompareSettings, tuple(sliders), sliders=sliders)
        self.form.bind(model)
        self.key = legend({})
        self.tabs = Tabs(ScoresTab(model), self.tour, ObserversTab(model), FitTab(model))
        back, on = (partial(self.tour.step, by) for by in (-1, 1))
        exports = {entry: partial(self._save_table, *how) for entry, how in _TABLES.items()}
        self.footer.setSpacing(4)
        buttons = (
            button(model, "◀", "Show the disagreement before.", back),
            button(model, "Next disagreement", "Show the next one.", on),
            menu_button(
                model,
                "Export",
                "Save a table or the figure.",
                exports | {"Figure…": self._save_figure},
            ),
            settings_button(model, self._load, current=lambda: model.all_settings),
        )
        self.arrange(
            self.picker, self.form, self.reading.widget, self.key, tabs=self.tabs, buttons=buttons
        )
        self.footer.setStretch(1, 1)

        self.view.currentIndexChanged.connect(lambda _: model.look_at(self.view.value))
        model.rechosen.connect(self.check_covering)
        model.changed.connect(self._show_controls)
        model.soon(self._find_objects, 20)  # in a later turn than the first plot

    @property
    def all_settings(self) -> dict[str, Any]:
        """What Batch takes over."""
        return self.model.all_settings

    def _load(self, path: Path) -> None:
        own, finder = load_settings(path, CompareSettings), self.model.finder
        for settings in load_all_settings(path, SegmentSettings, DetectSettings).values():
            if finder is not None and isinstance(settings, finder.kind):
                finder.apply(settings)
        self.model.update(**own.as_dict())

    def _save_table(self, name: str, attribute: str, rows: Callable[[Any], pd.DataFrame]) -> None:
        if (source := getattr(self.model, attribute)) is None:
            raise InputError(f"There are no {name} to export yet.")
        save_as(self.model, name, f"{name}.csv", TABLES, lambda to: write_table(to, rows(source)))

    def _save_figure(self) -> None:
        result, fit = self.model.result, self.model.fit
        if result is None:
            raise InputError("There are no scores to export yet.")
        charts = [sweep_chart(fit, fit.chosen), plane_chart(fit, key=True)] if fit else []

        def write(path: Path) -> None:
            curve = curve_chart(result, result.curve(), key=True)
            write_charts(path, [curve, *charts], 1 + len(charts))

        save_as(self.model, "figure", "comparison.pdf", FIGURES, write)

    def _find_objects(self) -> None:
        """Give a user who has only an image something to compare."""
        lacking = self.model.chosen["result"] is None and self.model.image is not None
        if lacking and not open_docks(self.viewer, ObjectsDock):
            SegmentationDock(self.viewer).add_to_window()
            if (frame := self.parentWidget()) is not None:
                frame.raise_()

    def _show_controls(self) -> None:
        """Show only the controls that bear on these marks."""
        result, panel = self.model.result, self.model.shown.panel if self.model.shown else None
        self.key.setText(legend_text(key_of(result, panel, self.model.view)) if result else "")
        by_overlap = result is None or result.by_overlap
        self.form.show_setting("iou", by_overlap)
        self.form.show_setting("distance", not by_overlap or bool(panel and not panel.outlined))
        self.form.show_setting("radius", self.model.values["match"] == "circles")
        self.form.show_setting("votes", panel is not None)
        applies = {"object": True, "pixel": by_overlap, "votes": panel is not None}
        views = {view: words for view, words in VIEWS.items() if applies[view]}
        if list(views.values()) != [self.view.itemText(at) for at in range(self.view.count())]:
            self.view.offer(views)
            self.model.view = self.view.value
        self.picker.show_row(self.view, len(views) > 1)
        if panel is not None:
            with signals_blocked(slider := self.form.findChild(QSlider, "votes")):
                slider.setMaximum(len(panel.observers))
            self.form.controls["votes"].display(result.settings.votes)
