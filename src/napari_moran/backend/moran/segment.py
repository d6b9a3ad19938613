"""Moved."""

from napari_moran.backend.finding.segment import segment as segment
