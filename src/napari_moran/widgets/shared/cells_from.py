"""The one box that says where the cells come from."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from napari.layers import Layer
from superqt.utils import signals_blocked

from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.fields import channel_layers, fits
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import origin_of
from napari_moran.widgets.model.regions import is_region
from napari_moran.widgets.model.scope import pattern_of
from napari_moran.widgets.shared.actions import ask_to_open
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.source_options import channel_words
from napari_moran.widgets.shared.style import Form

HELP = (
    "Count in each cell: nuclei or footprints found in another channel, a Labels or Shapes "
    "layer, or a file of ROIs or labels."
)
# For a method that can outline cells itself, by the value of `outline_cells`.
OWN_OUTLINE = {None: "Automatic", True: "This channel's outline", False: "None: the whole image"}
_ASK = object()


class CellsFrom(LayerChoice):
    """`value` is a key of `first`, a channel's name, a file's name as in `cells_from`, or a layer.

    Set `images` to the images' paths, so that a file beside one stands for the like of each.
    """

    def __init__(
        self,
        model: DockModel,
        accepts: Callable[[Layer], bool] = lambda _: False,
        first: Mapping[bool | None, str] | None = None,
    ) -> None:
        self._model, self._first = model, first or {None: OWN_OUTLINE[False]}
        self._names: list[str] = []
        self._value: object = None
        self.images: list[Path] = []
        super().__init__(model, "cells_from", accepts, none=" ")

    def show_value(self, value: object, channels: Iterable[str] | None = None) -> None:
        """Choose, perhaps among other channels, emitting nothing."""
        self._value, self._names = value, self._names if channels is None else [*channels]
        self._fill(value)

    def _options(self, layers: Mapping[Layer, str]) -> dict[object, str]:
        names = [*self._names, *[self._value] * isinstance(self._value, str)]
        named = {name: channel_words(str(name)) for name in names}
        return {**self._first, **named, **layers, _ASK: "A file…"}  # type: ignore[dict-item]

    def _picked(self) -> None:
        value = self.value
        if value is _ASK:
            path = ask_to_open(self._model, "Cells: ROIs, labels, or a picture of them")
            with signals_blocked(self):
                self.show_value(value := self._value if path is None else self._pattern(path))
        self._value = value
        self.changed.emit()

    def _pattern(self, path: Path) -> str:
        patterns = filter(None, (pattern_of(path, image) for image in self.images))
        return min(patterns, key=len, default=str(path))


class CellsRow(Form):
    """A finder's Cells from."""

    def __init__(self, model: FinderModel) -> None:
        super().__init__()
        self._model = model
        own = OWN_OUTLINE if "outline_cells" in model.values else None
        self.choice = CellsFrom(model, self._accepts, own)
        self.add("Cells from", self.choice, HELP)
        self.choice.changed.connect(model.guarded(lambda: model.use_cells(self.choice.value)))
        model.updated.connect(self._show)

    def _accepts(self, layer: Layer) -> bool:
        image, origin = self._model.layer, origin_of(layer)
        if is_region(layer):
            return origin is None or origin.model is not self._model
        siblings = channel_layers(image, self._model.viewer.layers).values() if image else ()
        return image is not None and fits(image, layer) and layer not in siblings

    def _show(self) -> None:
        model, source = self._model, self._model.picked.source
        self.choice.images = [Path(source.file[0])] if source and source.file else []
        value = model.cells_layer or model.values["cells_from"] or model.values.get("outline_cells")
        self.choice.show_value(value, model.other_channels)
