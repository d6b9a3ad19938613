"""A dock for correcting one image of a batch, and saving that into its result folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QEvent

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.tracking.recording import from_objects
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.batch.corrected_files import correction_files, redrawn
from napari_moran.batch.correcting import automatic_objects, update_results
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.results import Results
from napari_moran.io.edits import stored_edits
from napari_moran.widgets.correction.stored import InResults
from napari_moran.widgets.model.base import Call, DockModel
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.images import image_of
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.request import Request, Shown
from napari_moran.widgets.model.selection import bring_into_view
from napari_moran.widgets.model.source import Picked, Source
from napari_moran.widgets.reader import image_layers
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.correct_tab import CorrectTab
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.object_tabs import LayersTab, TableTab
from napari_moran.widgets.shared.style import MUTED, text_label
from napari_moran.widgets.shared.tabs import Tabs
from napari_moran.widgets.tracking.inputs import Input
from napari_moran.widgets.tracking.model import TrackingModel
from napari_moran.widgets.tracking.tabs import TracksTab

Found = Objects[FinderSettings]


class BatchImageModel(FinderModel):
    """The objects as a batch found them, whose settings no slider can move."""

    if_nothing = "Add what was missed."

    def __init__(self, viewer: Viewer, layer: Layer, found: Found) -> None:
        vars(self).update(
            kind=type(found.settings),
            analysis=lambda *_, **__: found,
            noun="cluster" if isinstance(found, Clusters) else "object",
        )
        super().__init__(viewer, Later())
        self.found, self.corrections = found, corrections_on(layer, found.settings)
        self.picked = Picked(Source(layer, image_of(layer)))

    @property
    def settings(self) -> FinderSettings:
        return self.found.settings

    def plan(self) -> Callable[[Progress], Shown] | None:
        return self._work(self._request(self.source)) if self.source else None

    def _request(self, source: Source) -> Request:
        return Request(
            source, self.settings, self.found.stack, {}, None, edits=self.corrections.edits
        )


class BatchMovieModel(TrackingModel):
    """The tracks as a batch linked them."""

    def __init__(self, viewer: Viewer, layer: Layer, found: Found, used: TrackSettings) -> None:
        super().__init__(viewer, Later())
        self.values |= used.as_dict()
        self.corrections = self.corrections_on(layer)
        place = Placement.on(layer, found.axes)
        self._given = Input(layer, place, lambda *_: from_objects(found))

    def _input(self, finder: DetectSettings) -> Input:
        return self._given


class BatchImageDock(Dock):
    """The Correct tab for one channel of a batch's image, or the Tracks tab for a movie."""

    title = "Correct"
    overlays_image = True

    def __init__(self, model: BatchImageModel | BatchMovieModel, stored: InResults) -> None:
        super().__init__(model)
        self.stored = stored
        if isinstance(model, BatchMovieModel):
            self.tabs = Tabs(TracksTab(model))
        else:
            self.tabs = Tabs(CorrectTab(model), TableTab(model), LayersTab(model))
        where = text_label(f"{stored.image.name}, in {stored.results.out}", MUTED)
        help = "Keep the corrections in the result folder; its tables and report follow."
        save = button(model, "Save to results", help, partial(stored.save, model))
        self.arrange(where, tabs=self.tabs, buttons=[save])
        model.subscriptions.listen(self.viewer.layers.events.removed, self._removed)
        model.covered.connect(self._cover)
        self._covered = False
        model.refresh()

    def event(self, event: QEvent) -> bool:
        closing = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if closing and not self.model.closed:
            self.stored.clear_away(self.model)
            self.deleteLater()
        return super().event(event)

    def _cover(self, covered: bool) -> None:
        """The image must not lie over that of another channel, or of the review."""
        if covered and not self._covered:
            self.stored.image.visible = False
        elif self._covered and not covered:
            bring_into_view(self.viewer, self.stored.image)
        self._covered = covered

    def _removed(self, _: object) -> None:
        if self.stored.image not in self.viewer.layers:
            self.model.soon(partial(self.viewer.window.remove_dock_widget, self))


def open_correction(
    model: DockModel, results: Results, name: str, saved: Call, *, alias: str = ""
) -> None:
    """Open an image of a result folder with a dock for each of its channels that was analysed.

    The work is `model`'s. `saved()` is called whenever the tables and the report have followed.
    For a blind review, `alias` is shown in place of the name.
    """

    def find(progress: Progress) -> dict[str, tuple[Found, tuple[Edit, ...]]]:
        # Labels that another program has changed become corrections, to be shown with the rest.
        if (record := results.folder.record(name)) and redrawn(results.folder, record):
            update_results(results, progress)
            model.later(0, saved)
        each = automatic_objects(results, name, progress).items()
        return {
            role: (found, stored_edits(correction_files(results.folder, name, role).edits))
            for role, found in each
        }

    def show(channels: dict[str, tuple[Found, tuple[Edit, ...]]]) -> None:
        viewer, record = model.viewer, next(each for each in results.done if each.name == name)
        linking = Recipe.stored(record.used["settings"], results.run.files).steps[-1]
        for dock in open_docks(viewer, BatchImageDock):
            viewer.window.remove_dock_widget(dock)
        for role, (found, edits) in reversed(channels.items()):
            file = correction_files(results.folder, name, role).edits
            channel = role and (found.channel or role[1:])
            layer = _layer(viewer, found, f"{alias or name} {channel}".strip(), file)
            own = (
                BatchMovieModel(viewer, layer, found, linking)
                if isinstance(linking, TrackSettings)
                else BatchImageModel(viewer, layer, found)
            )
            if not own.corrections.unsaved:
                own.corrections.start_from(edits)
            dock = BatchImageDock(own, InResults(layer, own.corrections, results, file, saved))
            viewer.window.add_dock_widget(dock, name=f"Correct {channel}".strip(), tabify=True)

    model.new_runner(bar=True).submit(find, show)


def _layer(viewer: Viewer, found: Found, name: str, file: Path) -> Layer:
    """Return the layer of the pixels that were analysed; an earlier one may hold corrections."""
    layer = next((each for each in viewer.layers if each.metadata.get("corrects") == file), None)
    if layer is None:
        stack = found.stack
        channels = image_layers(replace(stack.image, spacing_um=stack.spacing_um))
        data, details, _ = channels[stack.channel.position.get("C", 0)]
        details["metadata"]["corrects"] = file
        looks = {"visible": True, "blending": "translucent"}
        layer = viewer.add_image(
            data, **details | looks | ({} if details["rgb"] else {"colormap": "gray"})
        )
    layer.name = name
    bring_into_view(viewer, layer)
    return layer
