"""Saving corrections, and asking before they would be lost with their image or the window."""

from pathlib import Path

from napari import Viewer
from napari.layers import Layer
from napari.utils.events import Event
from napari.utils.notifications import show_warning
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QMessageBox

from napari_moran.backend.errors import InputError
from napari_moran.io.edits import ENDING, save_edits
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.corrections import Corrections, all_corrections
from napari_moran.widgets.model.napari_private import main_window
from napari_moran.widgets.shared.actions import ask_to_save
from napari_moran.widgets.shared.dock import Later

KINDS = "Corrections (*.json)"
_Button = QMessageBox.StandardButton


def save_corrections(model: DockModel, layer: Layer, corrections: Corrections) -> Path | None:
    """Ask where, and save at once; return the file unless the user cancels."""
    if path := ask_to_save(model, "Save corrections", layer.name + ENDING, KINDS):
        save_edits(path, corrections.edits)
        corrections.saved = corrections.edits
    return path


def guard_corrections(viewer: Viewer) -> None:
    """Watch over a window for good, as corrections outlive their dock."""
    if main_window(viewer).findChild(_Guard) is None:
        _Guard(viewer)


class _Guard(QObject):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__(main_window(viewer))
        self._model = DockModel(viewer, Later())
        self.parent().installEventFilter(self)
        viewer.layers.events.removed.connect(self._removed)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:
            for layer in filter(_unsaved, list(self._model.viewer.layers)):
                if not self._settled(layer, self._question(layer, "Keep napari open").exec()):
                    event.ignore()
                    return True
        return False

    def _removed(self, event: Event) -> None:
        """A removal cannot be stopped, nor held up by a dialog; it can be taken back."""
        layer, index, layers = event.value, event.index, self._model.viewer.layers

        def answered(answer: int) -> None:
            if not self._settled(layer, answer) and layer not in layers:
                layers.insert(min(index, len(layers)), layer)

        if _unsaved(layer):
            question = self._question(layer, "Put the layer back")
            question.finished.connect(answered)
            question.open()

    def _question(self, layer: Layer, go_back: str) -> QMessageBox:
        question = QMessageBox(self.parent())
        question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        question.setWindowTitle("Unsaved corrections")
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setText(f"Your corrections of “{layer.name}” have not been saved.")
        question.setStandardButtons(_Button.Save | _Button.Discard | _Button.Cancel)
        question.button(_Button.Cancel).setText(go_back)
        return question

    def _settled(self, layer: Layer, answer: int) -> bool:
        """Tell whether the user has saved the layer's corrections, or has given them up."""
        if answer != _Button.Save:
            return bool(answer == _Button.Discard)
        try:
            return all(save_corrections(self._model, layer, each) for each in _unsaved(layer))
        except InputError as error:
            show_warning(str(error))
            return False


def _unsaved(layer: Layer) -> list[Corrections]:
    return [each for each in all_corrections(layer).values() if each.unsaved]
