"""Moved."""

from napari_moran.widgets.model.napari_private import make_canvas_current  # noqa: F401
