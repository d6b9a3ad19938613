"""Two grey images, one of which would hide the other, shown as green and magenta."""

from collections.abc import Callable

from napari.layers import Layer

from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.selection import bring_into_view

_COLOURS = ("green", "magenta")


class Merge:
    """Colours the `images` while the model's dock is in front, and then gives their looks back."""

    def __init__(self, model: DockModel, images: Callable[[], list[Layer | None]]) -> None:
        self._model, self._images, self._covered = model, images, False
        # Each layer's own blending, and the colour that it was given.
        self._changed: dict[Layer, tuple[str, str]] = {}
        model.covered.connect(self._cover)
        model.subscriptions.on_close(self._restore)

    def show(self) -> None:
        """Follow the choice of images."""
        layers = self._model.viewer.layers
        images = (
            [] if self._covered else [each for each in self._images() if each and each in layers]
        )
        if images == [*self._changed]:
            return
        self._restore()
        if len(set(images)) == 2 and all(map(_is_plain, images)):
            for layer, colour in zip(images, _COLOURS, strict=True):
                self._changed[layer], layer.colormap = (layer.blending, colour), colour
            lower, upper = sorted(images, key=layers.index)
            for layer in (lower, upper):
                bring_into_view(self._model.viewer, layer)
            upper.blending = "additive"

    def _cover(self, covered: bool) -> None:
        self._covered = covered
        self.show()

    def _restore(self) -> None:
        while self._changed:
            layer, (blending, colour) = self._changed.popitem()
            layer.blending = blending
            if layer.colormap.name == colour:  # or else the user has since chosen their own
                layer.colormap = "gray"


def _is_plain(layer: Layer) -> bool:
    return not layer.rgb and layer.colormap.name == "gray" and layer.blending != "additive"
