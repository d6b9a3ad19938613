"""Moved."""

from napari_moran.widgets.model.regions import *  # noqa: F403
