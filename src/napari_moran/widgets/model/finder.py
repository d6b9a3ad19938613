"""The model of the docks that find objects in an image, live."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from napari import Viewer
from napari.layers import Layer
from psygnal import Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.channels import channels
from napari_moran.io.wording import counted, describe_objects
from napari_moran.widgets.model.calibration import Calibration
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.model.fields import (
    channel_layers,
    field_image,
    field_of,
    file_of,
    fits,
    stain_name,
)
from napari_moran.widgets.model.layers import is_image, own_labels
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.object_views import ObjectViews
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import region_reader
from napari_moran.widgets.model.request import Analysis, Request, Shown
from napari_moran.widgets.model.runner import Later
from napari_moran.widgets.model.scope import OPEN_IMAGES, Scope
from napari_moran.widgets.model.source import ASK_AXES, Picked, Source

_ASK_IMAGE = "Open an image: drag a file here, or use File > Open Sample."
_ASK_REGION = "The region is empty so far: hold the mouse button down and draw round it."
_IN_THE_LINE = "Objects left out by the rule"


class FinderModel(LiveModel[Shown]):
    """The source, the settings and the objects found, with their layers in `views`."""

    kind: ClassVar[type[FinderSettings]]
    # The function to call in the background, such as `segment`.
    analysis: Analysis
    noun: ClassVar[str] = "object"
    # What to try when nothing is found.
    if_nothing: ClassVar[str]

    # Settings from elsewhere have been taken over, with their choice of pixels.
    applied = Signal(SourceSettings)
    # `calibration` has changed.
    recalibrated = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.picked = Picked()
        # The latest request, whose result may be still to come.
        self.asked: Request | None = None
        self._completed: Source | None = None
        self.cells_layer: Layer | None = None
        self.calibration = Calibration()
        self.views = ObjectViews(self, self.noun)
        self._darkened = False
        self.changed.connect(self._report)
        for event in (self.viewer.dims.events.point, self.viewer.scene.camera.events.center):
            self.subscriptions.listen(event, lambda _: self.soon(self._view_moved))
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            self.subscriptions.listen(event, self._layers_changed)

    @property
    def source(self) -> Source | None:
        """The picked image with its cells; the same object until any of that changes."""
        return self._completed or self.picked.source

    @property
    def other_channels(self) -> list[str]:
        """The names of the image's channels besides the one that is analysed."""
        names = (
            [each.name for each in channels(self.picked.source.image)] if self.picked.source else []
        )
        return [name for name in names if name and name != self.values["channel"]]

    @property
    def layer(self) -> Layer | None:
        """The Image layer that is analysed."""
        return self.source.layer if self.source else None

    @property
    def scope(self) -> Scope:
        """The layers in use, and where the values are chosen."""
        if (source := self.picked.source) is None:
            return Scope(calibrated_on=self.calibration.on)
        stain = channel_layers(source.layer, self.viewer.layers).get(self.values["cells_from"])
        return Scope(source.layer, source.region, self.cells_layer or stain, self.calibration.on)

    @property
    def result(self) -> Any:
        """The objects on screen, which may be a preview; None if there are none."""
        return self.shown and self.shown.result

    @property
    def settings(self) -> Any:
        one_plane = self.source is not None and self.values["stack"] == "plane"
        plane = self.source.position(self.viewer) if self.source and one_plane else {}
        return super().settings.replace(z=plane.get("Z", 0), t=plane.get("T", 0))

    def describe(self, result: Objects[Any]) -> str:
        """Return the line that says what was found."""
        line = describe_objects(result, self.noun)
        if result.outlines is not None and len(result.levels) == 1:
            line += f", in {counted(len(result.summary), 'cell')}"
        return line + (f"; {len(result.left_out.table):,} filtered out" if result.left_out else "")

    def pick(self, picked: Picked) -> None:
        """Analyse other pixels. A stain is dark: it sets the polarity, until another image."""
        old, new, self.picked = self.picked.source, picked.source, picked
        stain = picked.suggests_dark or (self._darkened and new is old)
        if stain != self._darkened:
            self.values["polarity"], self._darkened = "dark" if stain else "bright", stain
        self.values |= picked.values
        # A layer of cells suits the other channels of its field, and no other image: that has a
        # file of its own.
        if (
            self.cells_layer is not None
            and old
            and (not new or field_of(old.layer) != field_of(new.layer))
        ):
            cells = self.values["cells_from"]
            named = cells or Scope(old.layer, cells=self.cells_layer).files.get("cells")
            self.use_cells(self._picture_of(cells) or (named if new and new.file else None))
        elif new is not old:
            self.renew_source()
        else:
            self.update()

    def use_cells(self, cells: Layer | str | bool | None) -> None:
        """Count in a layer's cells or those of `cells_from`; else this is `outline_cells`."""
        self.cells_layer = layer = cells if isinstance(cells, Layer) else None
        if layer is not None and self.picked.source is not None and is_image(layer):
            cells = stain_name(layer, self.picked.source.layer)
        self.values["cells_from"] = cells if isinstance(cells, str) else None
        if "outline_cells" in self.values:
            self.values["outline_cells"] = cells if isinstance(cells, bool) else None
        self.follow("cells", layer, self.renew_source)
        self.renew_source()

    def calibrate_on(self, on: str | Path) -> None:
        """Choose the automatic values on `THIS_IMAGE`, the `OPEN_IMAGES` or a folder."""
        self.calibration = Calibration.of(on, self.viewer)
        self.recalibrated.emit()
        self.invalidate()

    def renew_source(self) -> None:
        """Read the layers anew."""
        source = self.picked.source
        if source and (files := self.scope.files):
            source = replace(source, files=files)
        self._completed = source and self.completed(source)
        self.update()

    def completed(self, source: Source) -> Source:
        """Return the picked source with what the model's own layers add to it."""
        if (cells := self.cells_layer) is None:
            return source
        if not is_image(cells):
            return replace(source, read_cells=region_reader(cells, source.layer))
        named = channel_layers(source.layer, self.viewer.layers) | {
            self.values["cells_from"]: cells
        }
        stain = stain_name(source.layer, cells) if source.file and "" in named else None
        return replace(source, image=field_image(source.layer, named, source.axes), stain=stain)

    def lacking(self) -> str:
        """Return what the user has to do before there can be a result, if anything."""
        return _ASK_IMAGE if self.source is None else _ASK_REGION * self.picked.awaits_drawing

    def apply(self, settings: FinderSettings) -> None:
        """Take over settings from a file or another dock, and what fits of their source."""
        self.applied.emit(settings)
        self.tune(settings)

    def tune(self, settings: FinderSettings) -> None:
        """Take over settings, on the same pixels."""
        source = SourceSettings.specs()
        if settings.cells_from != self.values["cells_from"]:
            self.use_cells(self._picture_of(settings.cells_from))
        self.update(
            **{key: value for key, value in settings.as_dict().items() if key not in source}
        )

    def plan(self) -> Callable[[Progress], Shown] | None:
        """Analyse what is in view. A volume that was run in 3-D stays in 3-D."""
        before, self.asked = self.asked, None
        if (lack := self.lacking()) or self.source is None:
            self.say(lack)
            return None
        request = self._request(self.source)
        in_3d = before is not None and before.source is request.source and not before.window
        whole = in_3d and before and before.plan.axes == request.plan.axes == "ZYX"
        return self._work(request, None if whole else self.source.position(self.viewer))

    def whole_request(self) -> Request:
        """Return the latest request, for all of the image."""
        if self.picked.needs_axes:
            raise InputError(ASK_AXES)
        if self.asked is None:
            raise InputError("There is no result yet; open an image first.")
        return replace(self.asked, window={})

    def whole_result(self) -> Callable[[Progress], Objects[Any]]:
        """Return a function for any thread that gives the objects of `whole_request`."""
        request, analysis, shown = self.whole_request(), self.analysis, self.shown
        ready = (
            shown if shown and shown.request is self.asked and not shown.request.window else None
        )

        def work(progress: Progress) -> Objects[Any]:
            whole = ready.result if ready else request.run_whole(analysis, progress)
            return replace(whole, settings=request.restated(whole.settings))

        return work

    def run_all(self) -> None:
        """Show the objects of the whole image."""
        request = self.whole_request()
        self.start(lambda: self._work(request))

    def rerun(self) -> None:
        """Refresh on the same part of the image, as after an edit."""
        if (asked := self.asked) is None or asked.source is not self.source:
            self.refresh()
        else:
            self.start(lambda: self._work(replace(asked, edits=self._request(asked.source).edits)))

    def keep(self) -> None:
        """Copy the labels to a layer that later runs leave alone."""
        if self.shown is None or self.layers.get("labels") is None:
            raise InputError(f"There are no {self.noun}s to keep yet.")
        (copy,) = self.layers.keep("labels", note=f"kept {len(self.result.table)}")
        self.mention(f"Kept as “{copy.name}”, hidden for now.")

    def cancel(self) -> None:
        super().cancel()
        self.asked = None if self.shown is None else self.shown.request
        if self.shown is not None:
            self.say(f"Cancelled. Still shown: {self.describe(self.result)}")
            self.rest()

    def layer_removed(self, role: str) -> None:
        super().layer_removed(role)
        self.views.layer_removed(role)

    def layer_edited(self, role: str) -> None:
        super().layer_edited(role)
        self.views.layer_edited(role)
        if role == "cells":
            self.values["grow"] = 0.0  # these outlines are grown already
            self.use_cells(self.layers.last_edited)

    def _picture_of(self, stain: str | None) -> Layer | None:
        """Return the open file of another stain of the picked image's field."""
        own = self.picked.source.layer if self.picked.source else None
        fitting = [each for each in self.viewer.layers if own and file_of(each) and fits(own, each)]
        return next((each for each in fitting if stain_name(each, own) == stain), None)

    def _request(self, source: Source) -> Request:
        edits = corrections_on(source.corrected_layer, settings := self.settings).edits
        return replace(Request.whole(source, settings, self.calibration), edits=edits)

    def _work(
        self, request: Request, position: dict[str, int] | None = None
    ) -> Callable[[Progress], Shown]:
        """Return the work on all of a request, or on its part at a position."""
        source, analysis, name = request.source, self.analysis, request.source.layer.name
        # Only the calibration will tell whether a movie is shown as its mean or by frame.
        ways = [request, request.otherwise(average=False)] if request.may_average else [request]
        ways = [way if position is None else way.around(position) for way in ways]
        places = [
            Placement.on(source.layer, way.result_axes, axes=source.axes, fixed=way.corner)
            for way in ways
        ]
        self.asked = ways[0]

        def work(progress: Progress) -> Shown:
            at = int(len(ways) > 1 and ways[0].fixed(progress).get("average") is False)
            automatic = ways[at].run(analysis, progress)
            progress(0, 0)
            result = ways[at].corrected(automatic)
            drawn = [own_labels(each.labels) for each in (result, result.left_out) if each]
            return Shown(result, automatic, ways[at], places[at], name, *drawn)

        if self.shown is None:
            self.say("Analysing…")
        return work

    def _report(self) -> None:
        if (shown := self.shown) is None:
            return
        self.asked = self.asked if self.stale else shown.request
        line = self.describe(shown.result)
        advice = [] if len(shown.result.table) or shown.result.left_out else [self.if_nothing]
        self.say(
            shown.request.describe(line, axes_known=not self.picked.needs_axes),
            [*self.picked.questions, *shown.result.warnings, *advice],
            [note for note in shown.result.notes if not note.startswith(_IN_THE_LINE)],
        )

    def _layers_changed(self, event: Any) -> None:
        if self.calibration.on == OPEN_IMAGES and is_image(event.value):
            self.calibrate_on(OPEN_IMAGES)

    def _view_moved(self) -> None:
        asked = self.asked
        if asked is None or asked.source.layer not in self.viewer.layers:
            return
        position = asked.source.position(self.viewer)
        moved = any(position[axis] != at for axis, at in asked.plan.fixed.items())
        if moved or (asked.window and asked.around(position).window != asked.window):
            self.refresh()
