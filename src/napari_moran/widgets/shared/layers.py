"""Moved."""

from napari_moran.widgets.model.layers import *  # noqa: F403
