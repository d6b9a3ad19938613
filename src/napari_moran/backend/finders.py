"""The two classes of settings that find objects. Quick to import, like them."""

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.moran.settings import SegmentSettings

Finder = SegmentSettings | DetectSettings

# What a calibration chooses once it knows the size, and all that it chooses for the objects.
OF_SIZE = ("fibres", "level", "threshold", "min_snr")
CALIBRATED = ("order", "spot_size", *OF_SIZE)
