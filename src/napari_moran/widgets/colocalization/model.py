"""Which layers are colocalized, and the result as it follows them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from napari import Viewer
from napari.layers import Labels, Layer, Points
from napari.utils.events import Event
from psygnal import Signal

from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import POINT_DISTANCE, ColocalizeSettings
from napari_moran.backend.colocalization.sources import SIDES
from napari_moran.backend.colocalization.wording import UNDEFINED
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import Settings
from napari_moran.widgets.colocalization.calibrating import PairCalibration
from napari_moran.widgets.colocalization.merge import Merge
from napari_moran.widgets.colocalization.overlay import Overlay
from napari_moran.widgets.colocalization.pair import Pair
from napari_moran.widgets.colocalization.pick import Pick, proposed
from napari_moran.widgets.colocalization.selection import Selection
from napari_moran.widgets.colocalization.shown import Shown
from napari_moran.widgets.model.fields import stain_name
from napari_moran.widgets.model.layers import is_image, origin_of
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.regions import is_region
from napari_moran.widgets.model.runner import Later
from napari_moran.widgets.model.scope import Scope

_ONE_PART = "This is the one plane or part that was analysed, not the whole image."


class ColocalizationModel(LiveModel[Shown]):
    """Two channels, where they are counted, and which of their objects sit on each other."""

    kind = ColocalizeSettings

    # `picks` or `pair` has changed.
    repicked = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.values["within_px"] = POINT_DISTANCE
        self.picks = dict.fromkeys(SIDES, Pick())
        self.areas: dict[str, Layer | None] = dict.fromkeys(("region", "cells"))
        self.typed: Mapping[str, float | None] = dict.fromkeys(("pixel_size_um", "z_step_um"))
        self.calibration = PairCalibration(self.viewer)
        self.pair: Pair | None = None
        # Once the user has chosen a channel, new layers no longer replace the choice.
        self.chosen_by_user = False
        self.overlay, self.selection = Overlay(self), Selection(self)
        self._removed: set[str] = set()
        self.aside = self.new_runner(bar=True)
        self._merge = Merge(self, lambda: [pick.image for pick in self.picks.values()])
        self.repicked.connect(lambda: self.soon(self._merge.show))
        self.changed.connect(self._report)
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            self.subscriptions.listen(event, self._layers_changed)
        self._propose()
        self.invalidate()

    @property
    def result(self) -> Colocalization | None:
        """The result on screen."""
        return self.shown.result if self.shown else None

    @property
    def pixel_um(self) -> float | None:
        """The pixel size, if it is known."""
        stated = [each.spacing_um.get("X") for each in self.pair.channels] if self.pair else []
        return next(filter(None, [self.typed["pixel_size_um"], *stated]), None)

    @property
    def slider(self) -> str:
        """The one setting of overlap or distance that applies."""
        association, points = self.values["association"], self.pair and self.pair.has_points
        if association == "overlap" or (association == "auto" and not points):
            return "min_overlap_percent"
        return "within_um" if self.pixel_um else "within_px"

    @property
    def settings(self) -> ColocalizeSettings:
        """What the controls say; those that are hidden do not count."""
        unused = {"min_overlap_percent": 0, "within_um": None, "within_px": None}
        return self.kind().replace(
            **self.values | unused | {self.slider: self.values[self.slider] or 0}
        )

    @property
    def all_settings(self) -> dict[str, Settings]:
        """The settings by role, with each channel's analysis where it is known."""
        found = {role: finder for role in SIDES if (finder := self._finder(role))}
        found = {
            role: finder.replace(cells_from=self._cells_from or finder.cells_from)
            for role, finder in found.items()
        }
        return {**found, "colocalize": self.settings}

    @property
    def scope(self) -> Scope:
        """The layers in use, and where the values are chosen."""
        region, cells = self.areas.values()
        return Scope(self.picks["first"].image, region, cells, self.calibration.on)

    def accepts(self, layer: Layer) -> bool:
        """Tell whether a layer can be a channel."""
        origin = origin_of(layer)
        if origin is not None and (origin.model is self or origin.role in ("chosen", "left out")):
            return False
        return is_image(layer) or isinstance(layer, Labels | Points)

    def accepts_area(self, layer: Layer) -> bool:
        """Tell whether a layer can be the region, or outline the cells."""
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.model is not self)

    def choose(self, role: str, layer: Layer | None) -> None:
        """Choose a channel's layer, the region or the cells."""
        if role in self.areas:
            self.areas[role] = layer
            self.soon(self._propose)
        elif layer is not self.picks[role].layer:
            other = next(pick for side, pick in self.picks.items() if side != role)
            taken = other.finder.channel if layer is other.layer else None
            self.picks[role] = self.picks[role].of_layer(layer, taken)
        self._replaced()

    def take_intensity(self, role: str, layer: Layer | None) -> None:
        """Choose the image under a channel's labels."""
        self.picks[role] = replace(self.picks[role], intensity=layer)
        self._replaced()

    def analyse(self, role: str, finder: Finder) -> None:
        """Find a channel's objects another way, or in another of its layer's channels."""
        pick = self.picks[role]
        channel = finder.channel if finder.channel in pick.channels else pick.finder.channel
        self.picks[role] = replace(pick, finder=finder.replace(channel=channel, cells_from=None))
        self.repicked.emit()
        self.update()

    def type_pixel_size(self, typed: Mapping[str, float | None]) -> None:
        """Override the layers' pixel size."""
        self.typed = dict(typed)
        self.invalidate()

    def calibrate_on(self, where: str | Path) -> None:
        """Choose both channels' automatic values on other images."""
        self.calibration.on = where
        self.invalidate()

    def swap(self) -> None:
        """Exchange the channels, each with its own settings."""
        self.chosen_by_user = True
        self.picks = dict(zip(SIDES, reversed(self.picks.values()), strict=True))
        rule = {
            name: self.values[name] for name in ("within_um", "within_px", "min_overlap_percent")
        }
        self._replaced()
        self.update(**self.settings.swapped().as_dict() | rule)

    def keep(self) -> None:
        """Copy the groups and overlaps to layers that later runs leave alone."""
        if self.result is None or not self.layers.keep("first", "second", "overlaps"):
            raise InputError("There is nothing to keep yet; choose two channels first.")
        self.mention("Kept as copies, hidden for now.")

    def apply(self, loaded: Mapping[str, Settings]) -> None:
        """Take over settings by role, as `all_settings` gives them."""
        values = loaded["colocalize"].as_dict()
        microns, pixels = values["within_um"], values["within_px"]
        if values["association"] == "auto" and (microns, pixels) != (None, None):
            values["association"] = "distance"
        if microns is not None and not self.pixel_um:
            raise InputError("These settings have a distance in µm; type the pixel size first.")
        if pixels is not None and self.pixel_um:
            values["within_um"] = pixels * self.pixel_um
        for role in SIDES:
            if isinstance(finder := loaded.get(role), Finder):
                self.analyse(role, finder)
        self.update(**values | {"within_px": POINT_DISTANCE if pixels is None else pixels})

    def plan(self) -> Callable[[Progress], Shown] | None:
        first, second = picks = list(self.picks.values())
        same = first.layer is second.layer and first.finder.channel == second.finder.channel
        if first.layer is None or second.layer is None or same:
            self.say("Open two channels, or choose two different layers.")
            return None
        if self.pair is None:
            self.pair = Pair.of(first, second, **self.areas)
            self.repicked.emit()
        if self.pixel_um and self.values["within_um"] is None:
            self.values["within_um"] = POINT_DISTANCE * self.pixel_um
        self.updated.emit()
        pair, settings, spacing = self.pair, self.settings, self.pair.spacing(self.typed)
        asked = [self._finder(role) if self.picks[role].is_raw else None for role in SIDES]
        place = pair.placement(asked)
        calibrated = self.calibration.plan(picks, self._cells_from, self.scope.files.get("region"))

        def work(progress: Progress) -> Shown:
            finders, rule, where = calibrated(asked, settings, progress)
            return Shown.of(pair.colocalize(rule, finders, spacing, progress), pair, place, where)

        if self.shown is None:
            self.say("Analysing…")
        return work

    def layer_removed(self, role: str) -> None:
        super().layer_removed(role)
        self._removed.add(role)
        self.soon(self._untick_removed)

    def _untick_removed(self) -> None:
        """Untick the layers that the user has removed, unless the channels went with them."""
        removed, self._removed = self._removed, set()
        if self.shown is not None and self.shown.pair is self.pair:
            self.overlay.untick(removed)

    @property
    def _cells_from(self) -> str | None:
        """What a batch calls the cells: their channel, or the file that goes with each image."""
        scope = self.scope
        if scope.image is None or scope.cells is None or not is_image(scope.cells):
            return scope.files.get("cells")
        return scope.cells.metadata.get("channel") or stain_name(scope.cells, scope.image)

    def _finder(self, role: str) -> Finder | None:
        pick = self.picks[role]
        return pick.finder.replace(**self.typed) if pick.is_raw else pick.settings

    def _replaced(self) -> None:
        """Read the layers anew, and follow those that are now chosen."""
        self.pair = None
        for role, pick in self.picks.items():
            self.subscriptions.follow(role, pick.layer, self._edited)
            self.subscriptions.follow((role, "intensity"), pick.intensity, self._edited)
        for role, layer in self.areas.items():
            self.subscriptions.follow(role, layer, self._edited)
        self.repicked.emit()
        self.invalidate()

    def _edited(self) -> None:
        self.pair = None
        self.invalidate()

    def _layers_changed(self, event: Event) -> None:
        if self.accepts(event.value):
            self.soon(self._propose)

    def _propose(self) -> None:
        first, second = (pick.layer for pick in self.picks.values())
        if not self.chosen_by_user or first is second:
            free = [layer for layer in self.viewer.layers if layer not in self.areas.values()]
            layers = proposed([*filter(self.accepts, free)])
            for role, layer in zip(SIDES, layers, strict=False):
                if layer is not self.picks[role].layer:
                    self.choose(role, layer)
        if self.calibration.follows_layers:
            self.invalidate()

    def _report(self) -> None:
        if (shown := self.shown) is not None:
            said = [text for text in shown.result.warnings if not text.endswith(UNDEFINED)]
            self.say(shown.result.describe(), said, [_ONE_PART] * bool(shown.place.fixed))
