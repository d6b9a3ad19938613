"""Moved."""

from napari_moran.widgets.model.selection import *  # noqa: F403
