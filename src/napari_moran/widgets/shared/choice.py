"""Drop-down lists: of values, and of the viewer's layers."""

from collections.abc import Callable, Mapping
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox
from superqt.utils import signals_blocked

from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.shared.style import tamed


class Choice(QComboBox):
    """A list of Python values, each shown by a name."""

    def __init__(self, name: str, options: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.setObjectName(name)
        self._values: list[Any] = []
        self._offered: list[tuple[object, str]] = []
        self.offer(options or {})
        tamed(self)

    @property
    def value(self) -> Any:
        """The chosen value; None if there is none."""
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def offer(self, options: Mapping[Any, str], *preferred: Any) -> None:
        """Replace the list, emitting nothing; choose a preferred value, or as before."""
        wanted = [*preferred, self.value]
        with signals_blocked(self):
            if [*options.items()] != self._offered:  # or a list that is open would close
                self._values, self._offered = [*options], [*options.items()]
                self.clear()
                self.addItems([*options.values()])
            self.choose(
                next((value for value in (*wanted, None, *options) if value in options), None)
            )

    def choose(self, value: Any) -> None:
        """Choose a value as the user would, if it is on offer."""
        if value in self._values:
            self.setCurrentIndex(self._values.index(value))


class LayerChoice(Choice):
    """The layers that `accepts` lets through, kept up to date.

    `changed` is emitted when another layer is chosen, also because this one was removed.
    With `none`, the list starts with that entry, whose layer is None.
    """

    changed = Signal()

    def __init__(
        self, model: DockModel, name: str, accepts: Callable[[Layer], bool], *, none: str = ""
    ) -> None:
        super().__init__(name)
        self._viewer, self._accepts, self._none = model.viewer, accepts, none
        layers = model.viewer.layers
        self._fill(*([] if none else [layers.selection.active]))
        self.currentIndexChanged.connect(self._picked)
        for event in ("inserted", "removed", "moved", "renamed"):
            model.subscriptions.listen(getattr(layers.events, event), self._layers_changed)

    @property
    def layer(self) -> Any:
        """The chosen layer, or None."""
        return self.value

    def _fill(self, *preferred: object) -> None:
        layers = [layer for layer in reversed(self._viewer.layers) if self._accepts(layer)]
        self.offer(self._options({layer: layer.name for layer in layers}), *preferred)

    def _options(self, layers: Mapping[Layer, str]) -> dict[object, str]:
        return {**({None: self._none} if self._none else {}), **layers}  # type: ignore[dict-item]

    def _picked(self) -> None:
        self.changed.emit()

    def _layers_changed(self, _: Any) -> None:
        before = self.layer
        self._fill()
        if self.layer != before:
            self.changed.emit()
