"""Moved."""

from napari_moran.widgets.model.placement import *  # noqa: F403
