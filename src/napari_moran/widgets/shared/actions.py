"""Buttons whose errors go to the status line, and the dialogs that ask for files."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton

from napari_moran.backend.settings import Settings
from napari_moran.io.settings import save_settings
from napari_moran.widgets.model.base import Call, DockModel
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.napari_private import main_window
from napari_moran.widgets.shared.style import tooltip

TABLES = "CSV table (*.csv)"
FIGURES = "Figure (*.pdf *.svg *.png)"
SETTINGS = "Settings (*.json)"


def button(model: DockModel, text: str, help: str, call: Call = lambda: None) -> QPushButton:
    """Return a button, named after its text (`find_best_settings`)."""
    made = QPushButton(text)
    made.setObjectName(text.rstrip("…").lower().replace(" ", "_"))
    made.setToolTip(tooltip(help))
    made.clicked.connect(model.guarded(call))
    return made


def menu_button(model: DockModel, text: str, help: str, entries: Mapping[str, Call]) -> QPushButton:
    """Return a button that opens a menu."""
    made = button(model, text, help)
    made.setMenu(menu := QMenu(made))
    for entry, call in entries.items():
        menu.addAction(entry).triggered.connect(model.guarded(call))
    return made


def settings_button(
    model: LiveModel[Any],
    load: Callable[[Path], object],
    more: Mapping[str, Call] | None = None,
    current: Callable[[], Settings | Mapping[str, Settings]] | None = None,
) -> QPushButton:
    """Return the Settings menu; `current()` gives what to save in place of the model's settings."""

    def save() -> None:
        write = partial(save_settings, settings=current() if current else model.settings)
        save_as(model, "settings", f"{model.kind.analysis}.settings.json", SETTINGS, write)

    def ask_and_load() -> None:
        if path := ask_to_open(model, "Load settings", SETTINGS):
            load(path)

    entries = {"Save…": save, "Load…": ask_and_load, **(more or {})}
    return menu_button(model, "Settings", "Reuse the settings on other images.", entries)


def save_as(
    model: DockModel, what: str, name: str, kinds: str, write: Callable[[Path], object]
) -> None:
    """Ask where, then call `write(path)` in the background and say that it is saved."""
    if path := ask_to_save(model, f"Save {what}", name, kinds):
        model.save(path, lambda _: write(path))


def ask_to_save(model: DockModel, title: str, name: str, kinds: str) -> Path | None:
    """Ask where to save; `name` is the suggestion, and `kinds` reads "CSV (*.csv)"."""
    name = "".join("_" if letter in '\\/:*?"<>|' else letter for letter in name)
    path = next(iter(_ask(model, QFileDialog.getSaveFileName, title, name, kinds)), None)
    if path is None or path.suffix:
        return path
    # The dialog has not asked about replacing the file with the suffix added.
    named = path.with_suffix(Path(name).suffix)
    return ask_to_save(model, title, named.name, kinds) if named.exists() else named


def ask_to_open(model: DockModel, title: str, kinds: str = "") -> Path | None:
    """Ask for an existing file."""
    return next(iter(_ask(model, QFileDialog.getOpenFileName, title, "", kinds)), None)


def ask_to_open_several(model: DockModel, title: str, kinds: str = "") -> list[Path]:
    """Ask for any number of existing files."""
    return _ask(model, QFileDialog.getOpenFileNames, title, "", kinds)


def ask_for_folder(model: DockModel, title: str) -> Path | None:
    """Ask for a folder."""
    return next(iter(_ask(model, QFileDialog.getExistingDirectory, title, "")), None)


def _ask(model: DockModel, dialog: Any, title: str, name: str, *kinds: str) -> list[Path]:
    """Start where the last dialog ended, or else where the top image came from."""
    window = main_window(model.viewer)
    files = filter(None, (layer.metadata.get("path") for layer in reversed(model.viewer.layers)))
    folder = Path(window.property("moran_last_file") or str(next(files, ""))).parent
    answer = dialog(window, title, str(folder / name), *kinds)
    answer = answer[0] if kinds else answer
    paths = [Path(each) for each in ([answer] if isinstance(answer, str) else answer) if each]
    if paths:
        window.setProperty("moran_last_file", str(paths[0]))
    return paths
