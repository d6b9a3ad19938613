"""Analysing an image that is larger than memory, with its labels going to OME-Zarr."""

import math
from pathlib import Path
from typing import Any

from napari_moran.backend.chunks import limits
from napari_moran.backend.chunks.find import find_in_chunks, why_not_in_chunks
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.find import Search
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import ImageLike, Stack
from napari_moran.io.atomic import atomic_path
from napari_moran.io.images.read import read_image
from napari_moran.io.results.zarr_labels import LabelPyramid


def analyse_in_chunks(
    image: ImageLike,
    path: str | Path,
    settings: Finder | None = None,
    *,
    region: object = None,
    chunk_pixels: int | None = None,
    client: object = None,
    progress: Progress = silent,
) -> Objects[Any]:
    """Segment an image, or detect its clusters, without ever holding it or its labels whole.

    The result is that of `segment` or `detect_clusters` with its `.settings`, except that
    objects are numbered by their first pixel, and that `.labels` is read from disk when sliced.

    Parameters
    ----------
    image
        An `Image` whose data is lazy, as `read_image` gives it for a large file.
    path
        The OME-Zarr folder to write the labels to, which must not exist yet.
    settings
        `SegmentSettings` (the default) or `DetectSettings`.
    chunk_pixels
        Cut frames into chunks of about this size. By default only very large ones are cut.
    client
        A dask.distributed client to send the chunks to; by default this machine's cores.

    Returns
    -------
    Objects
        With lazy labels.
    """
    settings, path = settings or SegmentSettings(), Path(path).expanduser().absolute()
    if path.exists():
        raise InputError(f"{path} is there already; choose another name for the labels.")
    _refuse(settings)
    search = Search.of(image, settings, region)
    _refuse(search.settings)  # the calibration may have found cells to outline
    stack = search.stack
    block = _block(stack, chunk_pixels or limits.CHUNK_PIXELS)
    layout = stack.axes, stack.shape, (1,) * len(stack.stepped) + block, stack.spacing_um
    with atomic_path(path) as partial:
        labels: Any = LabelPyramid.create(partial, *layout)
        result = find_in_chunks(
            search, labels, block, chunk_pixels=chunk_pixels, client=client, progress=progress
        )
    stored = read_image(path, lazy=True).data
    return result.relabelled(stored, result.table).filtered()


def needs_chunks(stack: Stack, settings: Finder, *, related: bool = False) -> bool:
    """Tell whether to use `analyse_in_chunks`; raise InputError if it is needed and cannot be.

    Objects that are then `related` to others must be in memory.
    """
    frame, whole = math.prod(stack.shape[len(stack.stepped) :]), math.prod(stack.shape)
    if frame <= limits.LARGEST_FRAME and whole <= limits.LARGEST_STACK:
        return False
    import psutil

    cause = why_not_in_chunks(settings)
    if related:
        cause = "relating objects needs all of it at once; analyse a part of it"
    needed = limits.BYTES_PER_PIXEL * frame + limits.BYTES_PER_STORED_PIXEL * (whole - frame)
    if cause and needed > psutil.virtual_memory().available:
        raise InputError(f"The image needs {needed / 1e9:.0f} GB of free memory, since {cause}.")
    return not cause


def _refuse(settings: Finder) -> None:
    if cause := why_not_in_chunks(settings):
        raise InputError(f"The image cannot be analysed in chunks, since {cause}.")


def _block(stack: Stack, chunk_pixels: int) -> tuple[int, ...]:
    """Return the unit that chunks are made of, and that the labels are stored in."""
    if len(stack.frame_axes) == 2:
        return (min(1024, max(16, 2 ** int(math.log2(chunk_pixels) / 2 - 1))),) * 2
    side = min(256, max(16, 2 ** int(math.log2(chunk_pixels) / 3 + 0.1)))
    return min(8, stack.shape[-3]), side, side
