"""An image's corrections, with undo. They stay on its layer, and so outlive any dock."""

from collections.abc import Callable, Iterable

from napari.layers import Layer
from psygnal import Signal

from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.settings import SourceSettings
from napari_moran.widgets.model.images import axes_of


class Corrections:
    """Every state that the corrections have been in, and which of them is on disk."""

    def __init__(self, tell: Callable[[], object]) -> None:
        self._tell = tell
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
        self._tell()

    def add_saved(self, edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
        """Return these corrections with a file's, so that none is lost."""
        if not (own := self.edits):
            self.saved = edits
        return edits if edits[: len(own)] == own else (*own, *edits)

    def can_step(self, by: int) -> bool:
        """Tell whether there is something to undo (-1) or to redo (1)."""
        return 0 <= self._now + by < len(self._states)

    def step(self, by: int) -> None:
        """Undo (-1) or redo (1), if possible."""
        self._now += by * self.can_step(by)
        self._tell()


class LayerCorrections(dict[tuple[str, str | None], Corrections]):
    """A layer's corrections by analysis and channel."""

    changed = Signal()


def all_corrections(layer: Layer) -> LayerCorrections:
    """Return what has been corrected on a layer."""
    kept: LayerCorrections = vars(layer).setdefault("moran_corrections", LayerCorrections())
    return kept


def corrections_on(layer: Layer, settings: SourceSettings, analysis: str = "") -> Corrections:
    """Return the corrections of what these settings find in a layer, or of a later analysis."""
    # A layer of one channel may go by several names, or by none.
    several = getattr(layer, "rgb", False) or "C" in axes_of(layer) + (settings.axes or "")
    chosen = several and settings.channel != layer.metadata.get("channel")
    kept = all_corrections(layer)
    key = analysis or settings.analysis, settings.channel if chosen else None
    return kept.setdefault(key, Corrections(kept.changed.emit))
