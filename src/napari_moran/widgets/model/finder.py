"""The model of the docks that find objects in an image, live."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from napari import Viewer
from napari.layers import Layer
from psygnal import Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.settings import SourceSettings
from napari_moran.io.wording import describe_objects
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.model.layers import own_labels
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.object_views import ObjectViews
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.request import Analysis, Request, Shown
from napari_moran.widgets.model.runner import Later
from napari_moran.widgets.model.source import ASK_AXES, Picked, Source

_ASK_IMAGE = "Open an image: drag a file here, or use File > Open Sample."
_ASK_REGION = "The region is empty so far: hold the mouse button down and draw round it."


class FinderModel(LiveModel[Shown]):
    """The source, the settings and the objects found, with their layers in `views`."""

    kind: ClassVar[type[Finder]]
    # The function to call in the background, such as `segment`.
    analysis: Analysis
    noun: ClassVar[str] = "object"
    # What to try when nothing is found.
    if_nothing: ClassVar[str]

    # Settings from elsewhere have been taken over, with their choice of pixels.
    applied = Signal(SourceSettings)

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.picked = Picked()
        # The latest request, whose result may be still to come.
        self.asked: Request | None = None
        self.read_cells: Callable[[], Array] | None = None
        self.views = ObjectViews(self, self.noun)
        self._darkened = False
        self.changed.connect(self._report)
        for event in (self.viewer.dims.events.point, self.viewer.scene.camera.events.center):
            self.subscriptions.listen(event, lambda _: self.soon(self._view_moved))

    @property
    def source(self) -> Source | None:
        """The image with its region; the same object until either changes."""
        return self.picked.source

    @property
    def layer(self) -> Layer | None:
        """The Image layer that is analysed."""
        return self.source.layer if self.source else None

    @property
    def result(self) -> Any:
        """The objects on screen, which may be a preview; None if there are none."""
        return self.shown and self.shown.result

    @property
    def settings(self) -> Any:
        one_plane = self.source is not None and self.values["stack"] == "plane"
        plane = self.source.position(self.viewer) if self.source and one_plane else {}
        return self.kind(**self.values | {"z": plane.get("Z", 0), "t": plane.get("T", 0)})

    def describe(self, result: Any) -> str:
        """Return the line that says what was found."""
        return describe_objects(result, self.noun)

    def pick(self, picked: Picked) -> None:
        """Analyse other pixels. A stain is dark: it sets the polarity, until another image."""
        stain = picked.suggests_dark or (self._darkened and picked.source is self.source)
        turned = "polarity" in self.values and stain != self._darkened
        self.picked, self._darkened = picked, stain
        self.update(
            **picked.values | ({"polarity": "dark" if stain else "bright"} if turned else {})
        )

    def apply(self, settings: Finder) -> None:
        """Take over settings from a file or another dock, and what fits of their source."""
        self.applied.emit(settings)
        self.tune(settings)

    def tune(self, settings: Finder) -> None:
        """Take over settings, on the same pixels."""
        source = SourceSettings.specs()
        self.update(
            **{key: value for key, value in settings.as_dict().items() if key not in source}
        )

    def plan(self) -> Callable[[Progress], Shown] | None:
        """Analyse what is in view. A volume that was run in 3-D stays in 3-D."""
        before, self.asked = self.asked, None
        if self.source is None or self.picked.awaits_drawing:
            self.say(_ASK_IMAGE if self.source is None else _ASK_REGION)
            return None
        request = self._request(self.source)
        in_3d = before is not None and before.source is request.source and not before.window
        if not (in_3d and before and before.plan.axes == request.plan.axes == "ZYX"):
            request = request.around(self.source.position(self.viewer))
        return self._work(request)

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
        if (asked := self.asked) is None:
            self.refresh()
        else:
            self.start(
                lambda: self._work(replace(self._request(asked.source), window=asked.window))
            )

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

    def _request(self, source: Source) -> Request:
        edits = corrections_on(source.layer, settings := self.settings).edits
        return replace(Request.whole(source, settings, self.read_cells), edits=edits)

    def _work(self, request: Request) -> Callable[[Progress], Shown]:
        source, analysis, self.asked = request.source, self.analysis, request
        name = source.layer.name
        place = Placement.on(
            source.layer, request.result_axes, axes=source.axes, fixed=request.corner
        )

        def work(progress: Progress) -> Shown:
            automatic = request.run(analysis, progress)
            progress(0, 0)
            result = request.corrected(automatic)
            return Shown(result, automatic, request, place, name, own_labels(result.labels))

        if self.shown is None:
            self.say("Analysing…")
        return work

    def _report(self) -> None:
        if (shown := self.shown) is None:
            return
        line = self.describe(shown.result)
        advice = [] if len(shown.result.table) else [self.if_nothing]
        self.say(
            shown.request.describe(line, axes_known=not self.picked.needs_axes),
            [*self.picked.questions, *shown.result.warnings, *advice],
            shown.result.notes,
        )

    def _view_moved(self) -> None:
        asked = self.asked
        if asked is None or asked.source.layer not in self.viewer.layers:
            return
        position = asked.source.position(self.viewer)
        moved = any(position[axis] != at for axis, at in asked.plan.fixed.items())
        if moved or (asked.window and asked.around(position).window != asked.window):
            self.refresh()
