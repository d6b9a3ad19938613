"""Moved."""

from napari_moran.backend.finding.detect import detect_clusters as detect_clusters
