"""The model of the Cluster Tracking dock."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from napari import Viewer
from napari.layers import Layer, Points
from napari.utils.events import Event
from psygnal import Signal

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import Settings
from napari_moran.backend.stages import Same, Stages
from napari_moran.backend.tracking.follow import follow, part_of
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.io.tracks import describe_tracks
from napari_moran.io.wording import counted
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.calibration import Calibration
from napari_moran.widgets.model.corrections import Corrections, corrections_on
from napari_moran.widgets.model.layers import is_image, origin_of
from napari_moran.widgets.model.live import REST_MS, LiveModel
from napari_moran.widgets.model.runner import Later
from napari_moran.widgets.model.scope import OPEN_IMAGES, Scope
from napari_moran.widgets.model.selection import large_enough, look_at, on_click, show_rings
from napari_moran.widgets.model.source import ASK_AXES, Picked
from napari_moran.widgets.tracking import views
from napari_moran.widgets.tracking.inputs import Input, calibrated, from_pixels, from_points
from napari_moran.widgets.tracking.views import Shown

_ASK_MOVIE = "Open a movie: drag a file here, or use File > Open Sample > Moving clusters."
_IF_NOTHING = "If you see clusters, set the spot size to their width, or raise the sensitivity."


class TrackingModel(LiveModel[Shown]):
    """The spots, the settings, the edits, and the tracks that follow from them."""

    kind = TrackSettings

    # Another track is `chosen`, or `joining` has changed.
    chose = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.values |= DetectSettings().as_dict()
        self.picked, self.colour_by = Picked(), "track"
        self.spots: Layer | None = None
        self.cells: Layer | None = None
        # The layer that the tracks lie on, which keeps their cuts and joins.
        self.layer: Layer | None = None
        self.corrections = Corrections(lambda: None)
        # A spot of the chosen track, by which it is known again when the numbers change.
        self._spot: tuple[float, ...] = ()
        self.chosen: int | None = None
        # Whether the next track to be chosen is to be joined to this one.
        self.joining = False
        self.calibration = Calibration()
        self._stages = Stages()
        self._drawing = self.new_follower()
        self.changed.connect(self._report)
        on_click(self, self._clicked)
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            self.subscriptions.listen(event, self._layers_changed)

    @property
    def settings(self) -> TrackSettings:
        return TrackSettings(**{name: self.values[name] for name in TrackSettings.specs()})

    @property
    def detection(self) -> DetectSettings:
        """What the controls say of finding the spots."""
        return DetectSettings(**{name: self.values[name] for name in DetectSettings.specs()})

    @property
    def all_settings(self) -> dict[str, Settings]:
        """Both kinds of settings, as a file and a batch hold them."""
        cells = self.scope.files.get("cells", self.values["cells_from"])
        both = self.detection.replace(cells_from=cells), self.settings
        return {each.analysis: each for each in both}

    @property
    def scope(self) -> Scope:
        """The layers in use, and where the values are chosen."""
        source = self.picked.source
        image, region = (source.layer, source.region) if source else (None, None)
        return Scope(image, region, self.cells, self.calibration.on, self.spots)

    @property
    def result(self) -> Tracks:
        """The tracks on screen."""
        if self.shown is None or self.stale:
            raise InputError("There are no tracks yet; open a movie, and wait for them.")
        return self.shown.result

    def pick(self, picked: Picked) -> None:
        """Track in other pixels."""
        self._stages = self._stages if picked.source is self.picked.source else Stages()
        self.picked = picked
        self.update(**picked.values)

    def take(self, spots: Layer | None, cells: Layer | None) -> None:
        """Take the spots and the cells from layers; with None, they are found in the image."""

        def renew() -> None:
            self._stages = Stages()
            self.invalidate(REST_MS)

        self.spots, self.cells = spots, cells
        self.subscriptions.follow("spots", spots, renew)
        self.subscriptions.follow("cells", cells, renew)
        renew()

    def calibrate_on(self, on: str | Path) -> None:
        """Learn spots and motion on `THIS_IMAGE`, the `OPEN_IMAGES` or a folder."""
        self.calibration = Calibration.of(on, self.viewer)
        self.invalidate()

    def plan(self) -> Callable[[Progress], Shown] | None:
        finder, settings, stages = self.detection, self.settings, self._stages
        if (given := self._input(finder)) is None:
            self.say(_ASK_MOVIE)
            return None
        self._spot = self._spot if given.layer is self.layer else ()
        self.layer, self.corrections = given.layer, self.corrections_on(given.layer)
        edits = self.corrections.edits
        name, path = given.layer.name, given.layer.metadata.get("path", "")
        calibration, source = self.calibration, self.picked.source
        source = replace(source, files=self.scope.files) if source and not self.spots else None

        def work(progress: Progress) -> Shown:
            asked = finder, settings.replace(keep_tracks=None)
            finding, linking = stages.reuse(
                "values",
                (calibration, *asked),
                lambda: calibrated(calibration, source, *asked, progress) if source else asked,
            )
            first = part_of(progress, 0, 0.6)
            found = stages.reuse("spots", finding, lambda: given.read(finding, first))
            last = part_of(progress, 0.6, 1)
            linked = stages.reuse(
                "links", (Same(found), linking), lambda: follow(found, linking, last)
            )
            key = Same(linked), edits
            result = stages.reuse("edits", key, lambda: linked.corrected(edits, progress=progress))
            result = result.subset(settings.keep_tracks) if settings.keep_tracks else result
            _ = result.summary, result.survival, result.cohorts  # not on the GUI thread
            return Shown(result, given.place, name, path)

        if self.shown is None:
            self.say("Tracking…")
        return work

    def colour(self, column: str) -> None:
        """Colour the tracks by one of their columns."""
        self.colour_by = column
        if self.shown is not None:
            views.recolour(self.layers, self.shown.result, column)

    def choose(self, track: int | None, *, go: bool = True) -> None:
        """Ring a track's spots, and `go` to it; while `joining`, join it to the chosen one."""
        if self.joining and track not in (None, self.chosen):
            self._join(track)
            return
        self.chosen, self.joining = track, False
        if (shown := self.shown) is not None:
            places = shown.places(rows := self._rows(track))
            self._spot = self._place(rows) if len(rows) else ()
            sizes = large_enough(self.viewer, shown.place, np.full(len(rows), 1.3 * shown.ring))
            show_rings(self.layers, shown.place, places, sizes)
            if go and len(rows):
                self.go_to(self.frame)
        self.chose.emit()

    @property
    def frame(self) -> int:
        """The frame in view."""
        layer = self.layers.get("tracks")
        return 0 if layer is None else round(layer.world_to_data(self.viewer.dims.point)[0])

    def go_to(self, frame: float) -> None:
        """Show the chosen track's spot that is nearest in time to a frame."""
        rows, layer = self._rows(self.chosen), self.layers.get("tracks")
        if self.shown is not None and layer is not None and len(rows):
            look_at(self.viewer, layer, self.shown.places(rows)[(rows["t"] - frame).abs().argmin()])

    def cut(self) -> None:
        """Cut the chosen track before the frame in view."""
        rows = self._chosen_rows()
        later = rows[rows["t"] >= self.frame]
        if len(later) in (0, len(rows)):
            raise InputError(
                f"Go to a frame after {rows['t'].min()} and up to {rows['t'].max()}; "
                "the new track starts there."
            )
        self._edit(Edit.cut(self._place(later)))

    def start_join(self) -> None:
        """Wait for the track that the chosen one is to be joined to, or stop waiting."""
        self.joining = not self.joining and len(self._chosen_rows()) > 0
        if self.joining:
            self.mention(f"Now choose the track to join to track {self.chosen}.")
        self.chose.emit()

    def undo(self) -> None:
        """Take back the last cut or join."""
        self.become(self.corrections.edits[:-1])

    def become(self, edits: Iterable[Edit]) -> None:
        """Replace the cuts and joins."""
        self.corrections.become(edits)
        self.refresh()

    def corrections_on(self, layer: Layer) -> Corrections:
        """Return the cuts and joins that a layer keeps for the channel that is tracked."""
        return corrections_on(layer, self.detection, self.kind.analysis)

    def keep(self) -> None:
        """Copy the Tracks layer to one that later runs leave alone."""
        for copy in self.layers.keep("tracks", note=f"kept {len(self.result.tracks)}"):
            self.mention(f"Kept as “{copy.name}”, hidden for now.")

    def builds_on(self, other: DockModel) -> bool:
        origin = None if self.spots is None else origin_of(self.spots)
        return origin is not None and origin.model is other

    def _input(self, finder: DetectSettings) -> Input | None:
        source = self.picked.source
        if isinstance(self.spots, Points):
            return from_points(self.spots, source, finder)
        if source is None or self.picked.awaits_drawing:
            return None
        if self.picked.needs_axes and len(source.axes) > 3:
            raise InputError(ASK_AXES)
        return from_pixels(source, self.spots, self.cells, finder)

    def _layers_changed(self, event: Event) -> None:
        if self.calibration.on == OPEN_IMAGES and is_image(event.value):
            self.calibrate_on(OPEN_IMAGES)

    def _rows(self, track: int | None) -> pd.DataFrame:
        table = pd.DataFrame({"track": []}) if self.shown is None else self.shown.result.table
        return table[table["track"] == track]

    def _chosen_rows(self) -> pd.DataFrame:
        if self.chosen not in self.result.tracks["track"].to_numpy():
            raise InputError("Choose a track first, in the table or on the canvas.")
        return self._rows(self.chosen)

    def _place(self, rows: pd.DataFrame) -> tuple[float, ...]:
        assert self.shown is not None
        return tuple(rows[["t", *self.shown.result.recording.axes.lower()]].iloc[0].tolist())

    def _join(self, other: int | None) -> None:
        self.joining = False
        self.chose.emit()
        rows, others = self._chosen_rows(), self._rows(other)
        if rows["t"].min() <= others["t"].max() and others["t"].min() <= rows["t"].max():
            raise InputError(f"Tracks {self.chosen} and {other} share frames; cut one first.")
        self._edit(Edit.join(self._place(rows), self._place(others)))

    def _edit(self, edit: Edit) -> None:
        self.become((*self.corrections.edits, edit))

    def _clicked(self, world: Array) -> None:
        shown, layer = self.shown, self.layers.get("tracks")
        if shown is None or layer is None or not layer.visible:
            return
        position = dict(zip(shown.place.axes, layer.world_to_data(world), strict=True))
        place = [position[axis] for axis in shown.place.result_axes or shown.place.axes]
        reach = float(large_enough(self.viewer, shown.place, np.array(shown.ring)))
        self.guarded(lambda: self.choose(shown.result.track_at(place, reach / 2), go=False))()

    def _report(self) -> None:
        self.joining = False
        if (shown := self.shown) is None:
            self.layers.outdate()
            self.choose(None)
            return
        result = shown.result
        self.colour_by = self.colour_by if self.colour_by in result.tracks else "track"
        self._drawing.step_through(views.draw(self.layers, shown, self.colour_by))
        self.choose(result.track_at(self._spot, 1), go=False)
        line = describe_tracks(result)
        if edits := self.corrections.edits:
            line += f"; {counted(len(edits), 'correction')}"
        warnings = [text for text in self.picked.questions if text != ASK_AXES]
        warnings += [_IF_NOTHING] * result.recording.table.empty
        self.say(line, [*warnings, *result.warnings], result.notes)
