"""Segmentation by Local Moran's I: the entry point."""

from napari_moran.backend.finding.find import find_with
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import ImageLike
from napari_moran.backend.stages import Stages


def segment(
    image: ImageLike,
    method: str | None = None,
    order: int | None = None,
    polarity: str | None = None,
    region: object = None,
    *,
    cells: object = None,
    settings: SegmentSettings | None = None,
    stages: Stages | None = None,
    progress: Progress = silent,
    **options: object,
) -> Objects[SegmentSettings]:
    """Find and measure objects by Local Moran's I (doi:10.7554/eLife.89361).

    Parameters
    ----------
    image
        An `Image`, or a (Y, X) array.
    method, order, polarity, **options
        Fields of `SegmentSettings`. One left as None comes from `settings`, or else has
        its default: "refined", an order chosen from the image, and "bright".
    region
        A mask, labels or regions. Pixels outside it do not exist.
    cells
        A mask, labels or regions to count in, in place of `cells_from`.
    settings
        Values to start from, such as `calibrate` returns for an experiment.
    stages
        Keeps costly stages between calls on the same image and region.
    progress
        Called with (done, total) as frames are analysed.

    Returns
    -------
    Objects
        The labels, with a row for each object in `.table` and for each cell in `.summary`.

    Examples
    --------
    >>> import numpy as np
    >>> pixels = np.random.default_rng(0).normal(size=(128, 128))
    >>> pixels[40:56, 40:56] += 3
    >>> len(segment(pixels).table)
    1
    """
    used = SegmentSettings.merged(
        settings, method=method, order=order, polarity=polarity, **options
    )
    return find_with(used, image, region=region, cells=cells, stages=stages, progress=progress)
