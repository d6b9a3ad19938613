"""The controls that say which cells are ranked: the open layers, a folder, or both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QLineEdit

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress
from napari_moran.batch.collection import Source, file_sources
from napari_moran.widgets.model.corrections import all_corrections, corrections_on
from napari_moran.widgets.model.fields import channel_layers, field_image
from napari_moran.widgets.model.images import image_of
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.shared.actions import ask_for_folder, button
from napari_moran.widgets.shared.cells_from import OWN_OUTLINE, CellsFrom
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import Form, row, tooltip

# Layers arrive in bursts.
_WAIT_MS = 100


@dataclass(frozen=True, kw_only=True)
class _Layer(Source):
    """A layer, whose field is the other open channels of its image."""

    whole: Image

    def read_field(self) -> Image:
        return self.whole


def _with_stains(layers: list[Source]) -> list[Source]:
    """Give layers the stains that their files' names hold, so that each is calibrated apart."""
    paths = {each.path for each in layers if each.path and not each.stain}
    with suppress(InputError):  # there are none, or one was moved since
        stains = {each.path: each.stain for each in file_sources(sorted(paths)) if each.stain}
        return [
            replace(each, stain=stain, siblings={stain: Path()})
            if (stain := stains.get(each.path))
            else each
            for each in layers
        ]
    return layers


class SourcesForm(Form):
    """Tells the model when the set of images, or one of them, changes."""

    def __init__(self, model: RankingModel) -> None:
        super().__init__()
        self._model = model
        self.folder: Path | None = None
        self._listed: dict[str, list[Source]] = {}
        # A new object stands for each state of a layer's pixels.
        self._versions: dict[Layer, object] = {}
        self._names: list[str] = []
        # As last listed, with the channels in the folder's first file.
        self._offered: list[Source] = []
        self._in_files: Sequence[str] = ()
        self.where = Choice("cells", {"layers": "Open layers"})
        self.pattern = QLineEdit()
        self.pattern.setObjectName("pattern")
        self.pattern.setPlaceholderText("any, or such as _GFP")
        cells = row(self.where, button(model, "Folder…", "Rank a folder's images.", self._ask))
        cells.layout().setStretch(0, 1)
        self.add("Images", cells, "The images to rank. Subfolders are the groups.")
        self.add("Files named", self.pattern, "Only files whose name holds this; * is anything.")
        self.cells = CellsFrom(model, first=OWN_OUTLINE)
        self.add("Cells from", self.cells, "Another channel, or a file beside each image.")
        self.cells.changed.connect(model.guarded(self._cells_chosen))
        model.updated.connect(self._show_cells)
        model.changed.connect(self._show_cells)
        self.show_row(self.pattern, False)
        self.where.currentIndexChanged.connect(self._edited)
        self.pattern.editingFinished.connect(self._edited)
        events = model.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            model.subscriptions.listen(event, lambda _: model.soon(self._layers_changed))
        self._layers_changed()
        self._hand_over()

    def use_folder(self, folder: Path) -> None:
        """Rank a folder, listing its files afresh."""
        self.folder, self._listed = folder, {}
        name = folder.name or str(folder)
        options = {"layers": "Open layers", "folder": f"Folder {name}", "both": "Both"}
        self.where.offer(options, "both" if self.where.value == "both" else "folder")
        self.where.setToolTip(tooltip(str(folder)))
        self._edited()

    def relist(self) -> None:
        """Look at the folder again."""
        self._listed = {}
        self._hand_over()

    def _hand_over(self) -> None:
        folder = None if self.where.value == "layers" else self.folder
        pattern, listed = self.pattern.text(), self._listed
        opened = list(map(self._source, self._versions))
        layers = [] if self.where.value == "folder" else opened
        edits = {(each.path, each.series): each.edits for each in opened if each.edits}

        def sources(progress: Progress) -> list[Source]:
            if folder is not None and pattern not in listed:
                listed[pattern] = file_sources(folder, pattern, progress)
            files = [] if folder is None else listed[pattern]
            files = [replace(s, edits=edits.get((s.path, s.series), ())) for s in files]
            paths, self._in_files = {source.path for source in files}, ()
            with suppress(InputError):
                names = files[0].peek().channel_names if files and files[0].peek else ()
                self._in_files = names if len(names) > 1 else ()
            self._offered = (
                _with_stains([each for each in layers if each.path not in paths]) + files
            )
            return self._offered

        self._model.list_sources = sources
        self._model.invalidate(_WAIT_MS)

    def _source(self, layer: Layer) -> Source:
        image = image_of(layer)
        # A layer that is all of a file would only match that file.
        path = layer.metadata.get("path") if layer.metadata.get("channel_count") == 1 else None
        channels = channel_layers(layer, self._versions)
        version = (
            *image.spacing_um.items(),
            *(self._versions[each] for each in (layer, *channels.values())),
        )
        siblings, field = dict.fromkeys(channels, Path()), field_image(layer, channels)
        stain, file = layer.metadata.get("channel") or "", Path(path) if path else None
        return _Layer(
            layer.name,
            "",
            lambda: image,
            version,
            file,
            series=layer.metadata.get("series", 0),
            edits=corrections_on(layer, DetectSettings(channel=stain or None)).edits,
            peek=lambda: image,
            stain=stain,
            siblings=siblings,
            whole=field,
        )

    def _cells_chosen(self) -> None:
        name, outline = (
            value if isinstance(value := self.cells.value, kind) else None for kind in (str, bool)
        )
        self._model.update(cells_from=name, outline_cells=outline)

    def _show_cells(self) -> None:
        sources, values = self._offered, self._model.values
        self.cells.images = [each.path for each in sources if each.path]
        names = dict.fromkeys(
            name for each in sources if len(each.siblings) > 1 for name in each.siblings
        )
        self.cells.show_value(
            values["cells_from"] or values["outline_cells"], [*names, *self._in_files]
        )

    def _ask(self) -> None:
        if folder := ask_for_folder(self._model, "Folder of cells"):
            self.use_folder(folder)

    def _edited(self) -> None:
        self.show_row(self.pattern, self.where.value != "layers")
        self._hand_over()

    def _layers_changed(self) -> None:
        layers, before = list(filter(is_image, self._model.viewer.layers)), self._versions
        subscriptions = self._model.subscriptions
        for layer in before.keys() - layers:
            subscriptions.drop((self, layer))
        for layer in layers - before.keys():
            subscriptions.follow((self, layer), layer, lambda: self._model.soon(self._tell))
            subscriptions.listen(layer.events.data, self._replaced, (self, layer))
            changed = all_corrections(layer).changed
            subscriptions.listen(changed, lambda *_: self._hand_over(), (self, layer))
        self._versions = {layer: before.get(layer, object()) for layer in layers}
        names, self._names = self._names, [layer.name for layer in layers]
        if names != self._names or before != self._versions:
            self._tell()

    def _replaced(self, event: Any) -> None:
        self._versions[event.source] = object()

    def _tell(self) -> None:
        if self.where.value != "folder":
            self._hand_over()
