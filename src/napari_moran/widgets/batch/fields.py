"""Text fields for folders and for parts of file names."""

from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QHBoxLayout, QLineEdit, QWidget

from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.shared.actions import ask_for_folder, button


def text_field(name: str, example: str) -> QLineEdit:
    """Return a field that shows an example, or what it means to leave it empty."""
    field = QLineEdit()
    field.setObjectName(name)
    field.setPlaceholderText(example)
    return field


class FolderField(QWidget):
    """A folder that can be typed or chosen."""

    changed = Signal()

    def __init__(self, model: DockModel, name: str, title: str) -> None:
        super().__init__()
        self.field = text_field(name, title)
        self.field.textChanged.connect(self.changed)

        def choose() -> None:
            if folder := ask_for_folder(model, title):
                self.field.setText(str(folder))

        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.field)
        layout.addWidget(dots := button(model, "…", title, choose))
        dots.setObjectName(f"choose_{name}")

    @property
    def path(self) -> Path | None:
        """The folder, less any quotes that came with pasting it; None if the field is empty."""
        text = self.field.text().strip().strip('"')
        return Path(text).expanduser().absolute() if text else None
