"""The controls that say which cells are ranked: the open layers, a folder, or both."""

from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QLineEdit

from napari_moran.backend.progress import Progress
from napari_moran.batch.collection import Source, file_sources
from napari_moran.widgets.model.images import image_of
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.shared.actions import ask_for_folder, button
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import Form, row, tooltip

# Layers arrive in bursts.
_WAIT_MS = 100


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
        self.where = Choice("cells", {"layers": "Open layers"})
        self.pattern = QLineEdit()
        self.pattern.setObjectName("pattern")
        self.pattern.setPlaceholderText("any, or such as _GFP")
        cells = row(self.where, button(model, "Folder…", "Rank a folder's images.", self._ask))
        cells.layout().setStretch(0, 1)
        self.add("Cells", cells, "The images to rank. Subfolders are the groups.")
        self.add("Files named", self.pattern, "Only files whose name holds this; * is anything.")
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
        layers = [] if self.where.value == "folder" else list(map(self._source, self._versions))

        def sources(progress: Progress) -> list[Source]:
            if folder is None:
                return layers
            if pattern not in listed:
                listed[pattern] = file_sources(folder, pattern, progress)
            paths = {source.path for source in listed[pattern]}
            return [each for each in layers if each.path not in paths] + listed[pattern]

        self._model.list_sources = sources
        self._model.invalidate(_WAIT_MS)

    def _source(self, layer: Layer) -> Source:
        image = image_of(layer)
        # A layer that is all of a file would only match that file.
        path = layer.metadata.get("path") if layer.metadata.get("channel_count") == 1 else None
        version = self._versions[layer], tuple(image.spacing_um.items())
        return Source(layer.name, "", lambda: image, version, Path(path) if path else None)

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
        self._versions = {layer: before.get(layer, object()) for layer in layers}
        names, self._names = self._names, [layer.name for layer in layers]
        if names != self._names or before != self._versions:
            self._tell()

    def _replaced(self, event: Any) -> None:
        self._versions[event.source] = object()

    def _tell(self) -> None:
        if self.where.value != "folder":
            self._hand_over()
