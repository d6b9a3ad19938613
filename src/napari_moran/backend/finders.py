"""Running whichever analysis some settings are for. Quick to import, like the settings."""

from typing import TYPE_CHECKING, Any

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.moran.settings import SegmentSettings

if TYPE_CHECKING:
    from napari_moran.backend.results.objects import Objects

Finder = SegmentSettings | DetectSettings


def find_with(settings: Finder, image: Any, **options: Any) -> "Objects[Any]":
    """Call `segment` or `detect_clusters`."""
    from napari_moran.backend.finding.find import find_with

    return find_with(settings, image, **options)
