"""A dock for correcting one image of a batch, and saving that into its result folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QEvent

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.batch.corrected_files import correction_files, redrawn
from napari_moran.batch.correcting import automatic_objects, update_results
from napari_moran.batch.results import Results
from napari_moran.io.edits import load_edits, save_edits
from napari_moran.widgets.model.base import Call, DockModel
from napari_moran.widgets.model.corrections import corrections_on
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.images import image_of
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

Found = Objects[FinderSettings]


class BatchImageModel(FinderModel):
    """The objects as a batch found them, whose settings no slider can move, and their file."""

    if_nothing = "Add what was missed."

    def __init__(
        self, viewer: Viewer, layer: Layer, found: Found, results: Results, file: Path
    ) -> None:
        vars(self).update(
            kind=type(found.settings),
            analysis=lambda *_, **__: found,
            noun="cluster" if isinstance(found, Clusters) else "object",
        )
        super().__init__(viewer, Later())
        self.image, self.found, self.results, self.file = layer, found, results, file
        self.corrections = corrections_on(layer, found.settings)
        self.picked = Picked(Source(layer, image_of(layer)))

    @property
    def settings(self) -> FinderSettings:
        return self.found.settings

    def plan(self) -> Callable[[Progress], Shown] | None:
        return self._work(self._request(self.source)) if self.source else None

    def save_to_results(self, saved: Call) -> None:
        """Store the corrections, and then have the tables and the report follow."""
        known, stored = self.corrections.saved, _stored(self.file)
        # A run may have added what another program did to the labels meanwhile.
        if stored != known and stored[: len(known)] == known:
            self.corrections.become((*self.corrections.edits, *stored[len(known) :]))
        save_edits(self.file, self.corrections.edits)
        self.corrections.saved = self.corrections.edits
        self.rerun()

        def write(progress: Progress) -> None:
            update_results(self.results, progress)
            self.later(0, saved)

        self.save(self.results.out / "summary.csv", write)

    def clear_away(self) -> None:
        """Remove the layers, but only hide an image with corrections that are not saved."""
        self.layers.remove()
        if (layer := self.image) in self.viewer.layers:
            layer.visible = False
            if not self.corrections.unsaved:
                self.viewer.layers.remove(layer)

    def _request(self, source: Source) -> Request:
        return Request(
            source, self.settings, self.found.stack, {}, None, edits=self.corrections.edits
        )


class BatchImageDock(Dock):
    """The Correct tab for one channel of a batch's image."""

    title = "Correct"
    overlays_image = True
    model: BatchImageModel

    def __init__(self, model: BatchImageModel, saved: Call) -> None:
        super().__init__(model)
        self.tabs = Tabs(CorrectTab(model), TableTab(model), LayersTab(model))
        where = text_label(f"{model.image.name}, in {model.results.out}", MUTED)
        help = "Keep the corrections in the result folder; its tables and report follow."
        save = button(model, "Save to results", help, partial(model.save_to_results, saved))
        self.arrange(where, tabs=self.tabs, buttons=[save])
        model.subscriptions.listen(self.viewer.layers.events.removed, self._removed)
        model.covered.connect(self._cover)
        self._covered = False
        model.refresh()

    def event(self, event: QEvent) -> bool:
        closing = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if closing and not self.model.closed:
            self.model.clear_away()
            self.deleteLater()
        return super().event(event)

    def _cover(self, covered: bool) -> None:
        """The image must not lie over that of another channel, or of the review."""
        if covered and not self._covered:
            self.model.image.visible = False
        elif self._covered and not covered:
            bring_into_view(self.viewer, self.model.image)
        self._covered = covered

    def _removed(self, _: object) -> None:
        if self.model.image not in self.viewer.layers:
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
            role: (found, _stored(correction_files(results.folder, name, role).edits))
            for role, found in each
        }

    def show(channels: dict[str, tuple[Found, tuple[Edit, ...]]]) -> None:
        viewer = model.viewer
        for dock in open_docks(viewer, BatchImageDock):
            viewer.window.remove_dock_widget(dock)
        for role, (found, edits) in reversed(channels.items()):
            file = correction_files(results.folder, name, role).edits
            channel = role and (found.channel or role[1:])
            layer = _layer(viewer, found, f"{alias or name} {channel}".strip(), file)
            if not (corrections := corrections_on(layer, found.settings)).unsaved:
                corrections.start_from(edits)
            dock = BatchImageDock(BatchImageModel(viewer, layer, found, results, file), saved)
            viewer.window.add_dock_widget(dock, name=f"Correct {channel}".strip(), tabify=True)

    model.new_runner(bar=True).submit(find, show)


def _stored(file: Path) -> tuple[Edit, ...]:
    return load_edits(file) if file.exists() else ()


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
