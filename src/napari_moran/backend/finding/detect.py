"""Cluster detection: the entry point."""

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.finding.find import find_with
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.stacks import ImageLike
from napari_moran.backend.stages import Stages


def detect_clusters(
    image: ImageLike,
    method: str | None = None,
    spot_size: float | None = None,
    region: object = None,
    *,
    cells: object = None,
    settings: DetectSettings | None = None,
    stages: Stages | None = None,
    progress: Progress = silent,
    **options: object,
) -> Clusters:
    """Outline the cells, then find and measure their clusters (doi:10.3390/app14177958).

    Parameters
    ----------
    image
        An `Image`, or a (Y, X) array. A movie is averaged, unless its spots move.
    method, spot_size, **options
        Fields of `DetectSettings`. One left as None comes from `settings`, or else has
        its default: "adaptive", and a size (FWHM in pixels) chosen from the image.
    region
        A mask, labels or regions. Pixels outside it do not exist.
    cells
        The same, to use in place of the automatic outline, such as a corrected `result.cells`.
        Unlike a region, it only decides which clusters count.
    settings
        Values to start from, such as `calibrate` returns for an experiment.
    stages
        Keeps costly stages between calls on the same image and region.
    progress
        Called with (done, total) as frames are read or analysed.

    Returns
    -------
    Clusters
        The labels, with a row for each cluster in `.table` and for each cell in `.summary`.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.mgrid[:64, :64]
    >>> light = 100 + 200 * np.exp(-((y - 20.3) ** 2 + (x - 40) ** 2) / 8)
    >>> table = detect_clusters(np.random.default_rng(0).poisson(light)).table
    >>> table[["y", "x"]].round().to_numpy().tolist()
    [[20.0, 40.0]]
    """
    used = DetectSettings.merged(settings, method=method, **options)
    if spot_size is not None:
        used = used.replace(spot_size=spot_size)
    found = find_with(used, image, region=region, cells=cells, stages=stages, progress=progress)
    assert isinstance(found, Clusters)
    return found
