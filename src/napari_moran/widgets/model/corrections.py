"""An image's corrections, with undo. They stay on its layer, and so outlive any dock."""

from collections.abc import Iterable

from napari.layers import Layer
from psygnal import SignalInstance

from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.settings import SourceSettings

# The corrections of some layer have changed.
corrected = SignalInstance()


class Corrections:
    """Every state that the corrections have been in, and which of them is on disk."""

    def __init__(self) -> None:
        self.start_from(())

    def start_from(self, saved: Iterable[Edit]) -> None:
        """Begin with what is on disk, and nothing to undo."""
        self.saved = tuple(saved)
        self._states, self._now = [self.saved], 0

    @property
    def edits(self) -> tuple[Edit, ...]:
        """The corrections that hold now."""
        return self._states[self._now]

    @property
    def unsaved(self) -> bool:
        """Whether work would be lost with the layer."""
        return self.edits != self.saved

    def become(self, edits: Iterable[Edit]) -> None:
        """Take a step that can be undone."""
        self._now += 1
        self._states[self._now :] = [tuple(edits)]
        corrected.emit()

    def can_step(self, by: int) -> bool:
        """Tell whether there is something to undo (-1) or to redo (1)."""
        return 0 <= self._now + by < len(self._states)

    def step(self, by: int) -> None:
        """Undo (-1) or redo (1), if possible."""
        self._now += by * self.can_step(by)
        corrected.emit()


def all_corrections(layer: Layer) -> dict[tuple[str, object], Corrections]:
    """Return an image layer's corrections by analysis and channel."""
    kept: dict[tuple[str, object], Corrections] = vars(layer).setdefault("moran_corrections", {})
    return kept


def corrections_on(layer: Layer, settings: SourceSettings) -> Corrections:
    """Return the corrections of what these settings find in an image layer."""
    channel = None if settings.channel == layer.metadata.get("channel") else settings.channel
    return all_corrections(layer).setdefault((settings.analysis, channel), Corrections())
