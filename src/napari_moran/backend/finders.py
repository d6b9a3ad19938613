"""The two classes of settings that find objects. Quick to import, like them."""

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.moran.settings import SegmentSettings

Finder = SegmentSettings | DetectSettings
