"""The Cluster Tracking dock."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from napari import Viewer
from napari.layers import Layer

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import Settings, SourceSettings
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.io.figures.charts import write_charts
from napari_moran.io.figures.tracking import all_charts
from napari_moran.io.settings import load_all_settings
from napari_moran.io.trackmate import write_trackmate
from napari_moran.io.tracks import write_tables, write_track_labels
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.layers import origin_of
from napari_moran.widgets.model.regions import is_region
from napari_moran.widgets.shared.actions import (
    FIGURES,
    TABLES,
    button,
    menu_button,
    save_as,
    settings_button,
)
from napari_moran.widgets.shared.calibrate import HELP, CalibrateOn
from napari_moran.widgets.shared.choice import Choice, LayerChoice
from napari_moran.widgets.shared.controls import NumberBox
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.objects_dock import ObjectsDock
from napari_moran.widgets.shared.source import SourcePicker
from napari_moran.widgets.shared.style import Form, legend, legend_text
from napari_moran.widgets.shared.tabs import Tabs
from napari_moran.widgets.tracking import tabs
from napari_moran.widgets.tracking.inputs import holds_spots, stack_modes
from napari_moran.widgets.tracking.model import TrackingModel
from napari_moran.widgets.tracking.views import colouring

_UNUSED = ("average", "positive", "cut_cells", "padded")


class TrackingDock(Dock):
    """Follows clusters through a movie, and shows how they move and how long they live."""

    title = "Cluster Tracking"
    suits = "For movies: motion, lifetimes and bleaching."
    overlays_image = True
    model: TrackingModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := TrackingModel(napari_viewer, Later()))
        self.picker = SourcePicker(model, "Movie", modes=stack_modes)
        self.spots = LayerChoice(model, "spots", self._holds_spots, none="Find in the movie")
        self._source = Form()
        self._source.add(
            "Spots", self.spots, "Points or labels to link, in place of finding spots."
        )
        self.calibrate_on = CalibrateOn(model)
        self.linking = SettingsForm(
            TrackSettings, ("frame_interval_s", "keep_tracks"), fold_title="More about linking"
        )
        self.finding = SettingsForm(
            DetectSettings,
            ("spot_size", "sensitivity"),
            sliders={"spot_size": (1.5, 12.0), "sensitivity": (-1.0, 1.0)},
            skip=(*SourceSettings.specs(), *_UNUSED, "taught"),
            fold_title="More about finding",
        )
        self.cells = LayerChoice(model, "cells", self._holds_cells, none="Automatic")
        self.finding.more.add(
            "Cells drawn in", self.cells, "A Shapes or Labels layer of the cells."
        )
        self.finding.layout().insertWidget(1, calibration := Form())
        calibration.add("Calibrate on", self.calibrate_on, HELP)
        self.linking.bind(model)
        self.finding.bind(model)
        self.colour_by, self.key, looks = Choice("colour_by"), legend({}), Form()
        looks.add(
            "Colour by", self.colour_by, "Any column of the tracks; Keep tracks takes them too."
        )
        pages = (
            tabs.TracksTab,
            tabs.MotionTab,
            tabs.LifetimesTab,
            tabs.IntensityTab,
            tabs.CellsTab,
        )
        self.tabs = Tabs(*(page(model) for page in pages))
        exports: dict[str, Call] = {
            "Tables…": partial(self._export, "tracks.csv", TABLES, write_tables),
            "TrackMate file…": self._export_trackmate,
            "Labels by track…": self._export_labels,
            "Figure…": partial(self._export, "tracks.pdf", FIGURES, _write_figure),
        }
        more: dict[str, Call] = {
            "Fix the automatic values": self._fix,
            "Back to the defaults": partial(self._tune, DetectSettings(), TrackSettings()),
        }
        buttons = (
            button(model, "Keep", "Copy the tracks to a layer that stays.", model.keep),
            menu_button(model, "Export", "Save the tracks that are shown.", exports),
            settings_button(model, self._load, more, current=lambda: model.all_settings),
        )
        controls = self.picker, self._source, self.finding, self.linking, self.picker.details
        self.arrange(*controls, looks, self.key, tabs=self.tabs, buttons=buttons)

        self.picker.changed.connect(model.guarded(lambda: model.pick(self.picker.picked)))
        self.calibrate_on.changed.connect(lambda: model.calibrate_on(self.calibrate_on.value))
        for choice in (self.spots, self.cells):
            choice.changed.connect(model.guarded(self._layers_chosen))
        self.colour_by.currentIndexChanged.connect(model.guarded(self._colour))
        model.changed.connect(self._show)
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            model.subscriptions.listen(event, lambda _: model.soon(self._offer_spots))
        self._offer_spots()
        for earlier in open_docks(self.viewer, ObjectsDock)[-1:]:
            self._take_over(earlier)

    @property
    def all_settings(self) -> dict[str, Settings]:
        """What Batch takes over."""
        return self.model.all_settings

    def _take_over(self, other: ObjectsDock) -> None:
        """Begin with a finder's movie and all that goes with it, and detection's settings."""
        if (layer := other.picker.layer) is None or layer.ndim < 3:
            return
        self.picker.images.choose(layer)
        self.picker.regions.choose(other.scope.region)
        self.cells.choose(other.scope.cells)
        self.calibrate_on.choose_value(other.scope.calibrated_on)
        with suppress(InputError):  # something is half typed there
            theirs = other.model.settings.replace(stack="auto")
            self.picker.apply(theirs)
            if isinstance(theirs, DetectSettings):
                self._tune(theirs.without(*_UNUSED))
            else:
                self.model.update(polarity=theirs.polarity)

    def _holds_spots(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        foreign = origin is None or not (
            isinstance(origin.result, Tracks) or origin.role == "chosen"
        )
        return holds_spots(layer) and foreign

    def _holds_cells(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.model is not self.model)

    def _offer_spots(self) -> None:
        self._source.setVisible(self.spots.count() > 1)
        if self.picker.layer is None and self.spots.layer is None:
            self.spots.setCurrentIndex(min(1, self.spots.count() - 1))

    def _layers_chosen(self) -> None:
        self.finding.setVisible(self.spots.layer is None)
        self.model.take(self.spots.layer, self.cells.layer)

    def _colour(self) -> None:
        self.model.colour(column := self.colour_by.value or "track")
        shown = self.model.shown
        key = {} if shown is None else colouring(shown.result.tracks, column)[2]
        self.key.setText(legend_text(key))
        self.key.setVisible(bool(key))

    def _show(self) -> None:
        if self.model.shown is None:
            return
        result = self.model.shown.result
        self.linking.show_chosen(result.settings)
        if isinstance(result.detection, DetectSettings):
            self.finding.show_chosen(result.detection)
        interval, source = result.recording.interval_s, result.recording.time_source
        if source != "typed":
            box = self.linking.findChild(NumberBox, "frame_interval_s")
            box.setSpecialValueText(f"{interval:.4g} s ({source})" if interval else "unknown")
        self.colour_by.offer({name: name for name in result.tracks}, self.model.colour_by)
        self._colour()

    def _fix(self) -> None:
        """Keep the values learned on this movie, so that other movies are treated alike."""
        result = self.model.result
        found = [result.detection] if isinstance(result.detection, DetectSettings) else []
        self._tune(*found, result.settings.replace(keep_tracks=self.model.values["keep_tracks"]))

    def _tune(self, *settings: Settings) -> None:
        values = {name: value for each in settings for name, value in each.as_dict().items()}
        self.model.update(**{name: values[name] for name in values.keys() - SourceSettings.specs()})

    def _load(self, path: Path) -> None:
        if not (loaded := [*load_all_settings(path, DetectSettings, TrackSettings).values()]):
            raise InputError(f"{path.name} has no settings for detection or tracking.")
        for settings in loaded:
            if isinstance(settings, DetectSettings):
                self.picker.apply(settings)
        self._tune(*loaded)

    def _export(self, ending: str, kinds: str, write: Callable[[Path, Tracks], object]) -> None:
        result, shown = self.model.result, self.model.shown
        assert shown is not None
        save_as(self.model, "tracks", f"{shown.name}.{ending}", kinds, lambda to: write(to, result))

    def _export_trackmate(self) -> None:
        write = partial(
            write_trackmate, image_path=self.model.shown.path if self.model.shown else ""
        )
        self._export("trackmate.xml", "TrackMate file (*.xml)", write)

    def _export_labels(self) -> None:
        if self.model.result.labels is None:
            raise InputError("Points have no outlines; track in the movie to get labels.")
        self._export("tracks.labels.tif", "TIFF image (*.tif)", write_track_labels)


def _write_figure(path: Path, result: Tracks) -> None:
    if not (charts := all_charts(result)):
        raise InputError("There are no tracks to plot.")
    write_charts(path, charts, 2)
