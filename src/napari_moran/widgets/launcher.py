"""Opening napari with the Moran Segmentation dock showing a result."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from napari_moran.backend.errors import InputError

if TYPE_CHECKING:
    from napari import Viewer
    from qtpy.QtWidgets import QDockWidget

_LEAST_WINDOW = 1400, 850
_INSTEAD = "to analyse files with no window, use: napari-moran segment FILE -o OUT"


def launch(paths: Sequence[str | Path] = ()) -> None:
    """Show these files, or a sample, until the user closes the window."""
    viewer = open_viewer(paths)
    import napari

    napari.run()
    del viewer  # held until now, or the window would be collected


def open_viewer(paths: Sequence[str | Path] = ()) -> "Viewer":
    """Return a viewer with the files or a sample open, and the dock at work."""
    _check_window_can_open()

    from napari_moran.widgets import reader, sample_data
    from napari_moran.widgets.model.layers import is_image
    from napari_moran.widgets.model.selection import bring_into_view
    from napari_moran.widgets.segmentation.dock import SegmentationDock
    from napari_moran.widgets.shared.compiling import warm_up_all

    # Read first, so that a bad file is one sentence in the terminal and no window.
    layers = [layer for path in paths for layer in reader.file_layers(Path(path))]
    # After installing, the kernels compile while napari builds its window.
    threading.Thread(target=warm_up_all, name="napari-moran-warm-up").start()
    viewer = new_viewer()
    for data, options, kind in layers or sample_data.puncta():
        getattr(viewer, f"add_{kind}")(data, **options)
    images = [layer for layer in viewer.layers if is_image(layer)]
    viewer.layers.selection.active = images[0] if images else None
    _make_room(viewer, SegmentationDock(viewer).add_to_window())
    viewer.fit_to_view()
    if images:
        bring_into_view(viewer, images[0])
    return viewer


def new_viewer() -> "Viewer":
    """Return an empty viewer, large enough for an image between two docks."""
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_moran.widgets.model.napari_private import main_window

    viewer = napari.Viewer(title="napari-moran")
    room = QApplication.primaryScreen().availableGeometry()
    _, _, width, height = viewer.window.geometry()
    wanted = max(width, _LEAST_WINDOW[0]), max(height, _LEAST_WINDOW[1])
    viewer.window.resize(min(wanted[0], room.width()), min(wanted[1], room.height()))
    if wanted[0] >= room.width() or wanted[1] >= room.height():
        main_window(viewer).showMaximized()
    # A full collection, as on each removal of a layer, would walk the libraries for 200 ms.
    gc.freeze()
    return viewer


def _make_room(viewer: "Viewer", dock: "QDockWidget") -> None:
    """Give the image most of the window: narrow the panels, or else put them behind the dock."""
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QApplication

    from napari_moran.widgets.model.napari_private import layer_panels, main_window

    window, panels = main_window(viewer), layer_panels(viewer)
    window.centralWidget().layout().setContentsMargins(0, 0, 0, 0)
    QApplication.processEvents()
    narrowest = [panel.minimumSizeHint().width() for panel in (dock, *panels)]
    window.resizeDocks([dock, *panels], narrowest, Qt.Orientation.Horizontal)
    QApplication.processEvents()
    if viewer.canvas.size[1] <= window.width() / 2:
        for panel in panels:
            window.tabifyDockWidget(dock, panel)
        dock.raise_()
        QApplication.processEvents()


def _check_window_can_open() -> None:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise InputError(f"There is no display to open napari on; {_INSTEAD}")
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'Qt cannot be loaded ({error}); run pip install "napari[pyqt6]", or, {_INSTEAD}'
        ) from error
