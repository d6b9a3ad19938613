"""Segmentation as in Dávid et al. 2024: objects are the pixels of one Moran class."""

from napari_moran.backend.image import Array
from napari_moran.backend.moran.histogram import Histogram
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.significance import HIGH_HIGH, LOW_LOW
from napari_moran.backend.moran.statistic import frame_statistic
from napari_moran.backend.processing.labelling import keep_labels, label_pieces, label_sizes
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages


def segment_published(
    frame: Frame,
    settings: SegmentSettings,
    stages: Stages,
    progress: Progress = silent,
    *,
    whole: Histogram | None = None,
) -> Found:
    """Return the connected pieces of the high-high class, or of low-low for dark objects.

    `progress` follows the shuffles, if any. `whole` is as in `frame_statistic`.
    """

    def pieces() -> tuple[Array, int]:
        classes = frame_statistic(frame, settings, stages, progress, whole=whole).classes
        return label_pieces(classes == (LOW_LOW if settings.polarity == "dark" else HIGH_HIGH))

    labels, count = stages.reuse("published pieces", settings.without("min_size", "keep"), pieces)
    if settings.min_size > 1:
        large = label_sizes(labels, count) >= settings.min_size
        labels, count = keep_labels(labels, large), int(large.sum())
    return Found(labels, count)
