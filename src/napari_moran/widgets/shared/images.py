"""Moved."""

from napari_moran.widgets.model.images import *  # noqa: F403
