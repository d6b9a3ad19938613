"""Opening a result folder that was dropped on napari."""

from pathlib import Path

import napari

from napari_moran.backend.errors import InputError


def open_result_folder(path: Path) -> None:
    """Show a finished run in the current viewer's Batch dock."""
    viewer = napari.current_viewer()
    if viewer is None:
        raise InputError(f"{path.name} is a result folder; open it with open_results.")
    holder, dock = viewer.window.add_plugin_dock_widget("napari-moran", "Batch", tabify=True)
    holder.show()
    holder.raise_()
    dock.model.open_results(path)
