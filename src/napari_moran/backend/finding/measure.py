"""Measuring labels from anywhere: the entry point."""

from dataclasses import replace

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import MeasureSettings
from napari_moran.backend.finding.find import Search
from napari_moran.backend.finding.measuring import Measured, measure_frame
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.annotation import Annotation, doubts
from napari_moran.backend.results.found import Found
from napari_moran.backend.results.numbering import numbered, split_mask, whole_numbers
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import ImageLike, Index, Stack
from napari_moran.backend.stages import Stages


def measure(
    labels: ImageLike | Objects | Annotation,
    image: ImageLike,
    channel: str | int | None = None,
    cells: object = None,
    *,
    region: object = None,
    settings: MeasureSettings | None = None,
    stages: Stages | None = None,
    progress: Progress = silent,
    **options: object,
) -> Objects[MeasureSettings]:
    """Measure any labels on an image, with the columns that the finders give.

    Parameters
    ----------
    labels
        Labels, a mask, a result or an annotation with outlines, in 2-D, 3-D or time. Their
        numbers are kept; a mask's connected pieces are numbered from 1. Labels with fewer axes
        than the image hold for each of its planes.
    image
        An `Image`, or a (Y, X) array.
    channel, **options
        Fields of `MeasureSettings`. Every other channel gets a column of mean intensities.
    cells
        Labels, a mask or regions to count the objects in. Those in no cell have cell 0.
    region
        A mask, labels or regions. Pixels outside it do not exist, so it cuts the objects.
    settings, stages, progress
        As in `segment`.

    Returns
    -------
    Objects
        With a row for each label in `.table`, and for each cell in `.summary`.

    Examples
    --------
    >>> pixels = np.full((16, 16), 10)
    >>> pixels[4:6, 4:7] = 50
    >>> table = measure(7 * (pixels > 10), pixels).table
    >>> table[["label", "area_px", "contrast"]].to_numpy(int).tolist()
    [[7, 6, 40]]
    """
    if isinstance(labels, Objects) and settings is None:
        settings = measure_settings(labels)
    used = MeasureSettings.merged(settings, channel=channel, **options)
    search = Search.of(image, used, region, cells, stages, progress)
    values = _checked(labels, search.stack)

    def analyse(index: Index, progress: Progress) -> Measured:
        frame, own = search.frame(index, progress), numbered(values[index])
        found, cells = Found(own.labels, own.count), search.cells(frame)
        measured = measure_frame(search.stack, frame, found, cells, search.settings, search.stages)
        return replace(measured, table=measured.table.assign(label=own.numbers))

    objects = search.result(search.each_frame(analyse, progress), values)
    return replace(objects, warnings=objects.warnings + doubts(labels, values)).filtered()


def measure_settings(result: Objects) -> MeasureSettings:
    """Return the settings that measure other labels as a result's were measured."""
    names = MeasureSettings.specs().keys() & result.settings.specs().keys() - {"taught"}
    shared = {name: getattr(result.settings, name) for name in names}
    averaged = result.settings.stack == "auto" and result.stack.projected == "T"
    return MeasureSettings().replace(**shared | {"average": averaged})


def _checked(source: ImageLike | Objects | Annotation, stack: Stack) -> Array:
    """Return a copy of the labels in the result's shape."""
    given = source.labels if isinstance(source, Objects | Annotation) else source
    if given is None:
        raise InputError("The annotation holds only points; give outlines or a mask to measure.")
    values = whole_numbers(given)
    while values.ndim > len(stack.shape) and 1 in values.shape[:-2]:
        values = values.squeeze(values.shape.index(1))
    if values.shape != stack.shape[-values.ndim :]:
        raise InputError(
            f"The labels have shape {values.shape} and the image {stack.shape} ({stack.axes}); "
            "give labels made on this image, and say how its stack was treated (--stack)."
        )
    if (top := int(values.max())) >= 2**63:
        raise InputError("The labels' numbers pass 2⁶³; number the objects from 1.")
    if given is source:
        values = split_mask(values, len(stack.frame_axes))
    if stack.region is not None:
        values = values * (stack.region > 0)
    return np.array(
        np.broadcast_to(values, stack.shape), np.int32 if top < 2**31 else np.int64, order="C"
    )
