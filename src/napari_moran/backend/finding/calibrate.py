"""Choosing the automatic settings once, for all the images of an experiment."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeVar, cast

import numpy as np

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.compiled import beside
from napari_moran.backend.engine import method as engine
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finders import CALIBRATED, Finder
from napari_moran.backend.finding.cell_choice import OF_NUCLEI, calibrate_cells, hold_the_spots
from napari_moran.backend.finding.cells import (
    Cells,
    cell_stack,
    cells_in,
    given_cells,
    outlines_itself,
)
from napari_moran.backend.finding.methods import method_of
from napari_moran.backend.finding.motion import spots_move
from napari_moran.backend.image import Array, refuse_path
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.acquisition import SAMPLE_IMAGES, Acquisition, evenly, spread
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Box, ImageLike, Stack, plan_stack
from napari_moran.backend.stages import NO_REUSE, Stages

S = TypeVar("S", bound=FinderSettings)

# A larger frame is sampled in parts, which together are no larger.
LARGEST_SAMPLE = 4096**2
_PART_PIXELS = LARGEST_SAMPLE // SAMPLE_IMAGES


@dataclass(frozen=True, eq=False)
class Sample:
    """A frame to calibrate on.

    Attributes
    ----------
    cell_frame, cells
        The same frame in the channel where cells are sought, or the cells that were given.
    averaged
        Whether it is the average of a movie; None if there was no such choice.
    corner
        Where it begins in the whole frame, if it is a part.
    """

    frame: Frame
    cell_frame: Frame | None
    cells: Array | None
    averaged: bool | None
    corner: tuple[int, ...]


def calibrate(
    images: Iterable[ImageLike] | ImageLike,
    settings: S | None = None,
    *,
    groups: Sequence[Hashable] | None = None,
    progress: Progress = silent,
    **options: object,
) -> S:
    """Choose size, contrast level and whether cells are outlined, once for an experiment.

    Counts can be compared only if all images are held to the same values. Noise is still
    measured on each.

    Parameters
    ----------
    images
        `Image`s or (Y, X) arrays of one stain, from all groups. About eight, evenly spread
        over the list, are read.
    settings, **options
        `SegmentSettings` (the default) or `DetectSettings`, and fields that override them.
        A value that is set stays as it is.
    groups
        One for each image; each group then gets an equal share of the sample.
    progress
        Called with (done, total) as images are read.

    Returns
    -------
    SegmentSettings or DetectSettings
        The same settings with the automatic values fixed.

    Examples
    --------
    >>> import napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> images = [puncta(seed, size=128).image for seed in range(3)]
    >>> settings = nm.calibrate(images)
    >>> nm.segment(images[0], settings=settings).settings == settings
    True
    """
    if not isinstance(settings, FinderSettings | None):
        raise InputError(
            "Give settings as SegmentSettings or DetectSettings; tracks have calibrate_tracking."
        )
    start: S = settings or SegmentSettings()  # type: ignore[assignment]
    start = start.merged(start, **options)
    listed = listed_images(images)
    if groups is not None and len(groups) != len(listed):
        raise InputError(f"Give one group for each of the {len(listed)} images.")
    chosen = spread(range(len(listed)), [None] * len(listed) if groups is None else list(groups))
    samples: list[Sample] = []
    kinds: list[Acquisition] = []
    for done, at in enumerate(chosen):
        progress(done, len(chosen))
        kinds.append(Acquisition.of(image := listed[at], start))
        if differing := kinds[0].differences(kinds[-1]):
            one, other = (kind.describe(differing) for kind in (kinds[0], kinds[-1]))
            raise InputError(
                f"The images were acquired differently ({one}; {other}), so one calibration "
                "cannot serve them; calibrate each kind apart."
            )
        samples += sample_frames(image, start, images=len(chosen))
    return calibrate_frames(samples, start)


def listed_images(images: Iterable[ImageLike] | ImageLike) -> Sequence[ImageLike]:
    """Return one image or several as a sequence, reading none that is in one already."""
    refuse_path(images, "read_image")
    if not isinstance(images, Iterable) or getattr(images, "ndim", 0) == 2:
        return [cast(ImageLike, images)]
    if not len(listed := images if isinstance(images, Sequence) else list(images)):
        raise InputError("Give at least one image.")
    return listed


def sample_frames(
    image: ImageLike,
    settings: FinderSettings,
    *,
    images: int = 1,
    region: object = None,
    cells: object = None,
    stages: Stages = NO_REUSE,
    progress: Progress = silent,
) -> list[Sample]:
    """Read one image's share of a sample that is spread over so many `images`."""
    stack, averaged = plan_stack(image, settings, region), None
    if _may_average(stack, settings):
        assert isinstance(settings, DetectSettings)
        averaged = not _moves(plan_stack(image, settings.replace(average=False), region), settings)
        stack = plan_stack(image, settings.replace(average=averaged), region)
    given = given_cells(cells, stack, settings)
    of_cells = cell_stack(stack, settings) if given is None else None
    places = list(product(stack.indices, _parts(stack)))
    chosen = evenly(range(len(places)), math.ceil(SAMPLE_IMAGES / images))
    samples: list[Sample] = []
    blank: list[Sample] = []
    # A blank frame says nothing, so another takes its place.
    for at in dict.fromkeys([*chosen, *range(len(places))]):
        index, box = places[at]
        read = partial(Stack.kept_frame, index=index, box=box, stages=stages, progress=progress)
        frame = read(stack)
        cell_frame = frame if of_cells is stack else read(of_cells) if of_cells else None
        own = None if given is None else np.broadcast_to(given.labels, stack.shape)[index][box]
        corner = tuple(side.start for side in box) or (0,) * frame.pixels.ndim
        sample = Sample(frame, cell_frame, own, averaged, corner)
        if frame.limits[0] < frame.limits[1]:
            samples.append(sample)
        elif frame.count:
            blank = [sample]
        if len(samples) == len(chosen):
            break
    return samples or blank


def calibrate_frames(samples: Sequence[Sample], settings: S, stages: Stages = NO_REUSE) -> S:
    """Fix the automatic settings on a sample; `stages` serve a sample of one frame."""
    if choices := [sample.averaged for sample in samples if sample.averaged is not None]:
        settings = settings.replace(average=(average := all(choices)))
        samples = [sample for sample in samples if sample.averaged in (None, average)]
    if not samples:
        return settings
    alone = len(samples) == 1
    own = [cell_stages(stages if alone else Stages(), settings) for _ in samples]
    stages = stages if alone else NO_REUSE
    sought = [(s.cell_frame, kept) for s, kept in zip(samples, own, strict=True) if s.cell_frame]
    undecided = (
        bool(sought) and outlines_itself(settings) and vars(settings)["outline_cells"] is None
    )
    if alone and sought and isinstance(settings, DetectSettings) and outlines_itself(settings):
        # The spots' filter needs no outline, and its stages are kept for later. Both are long.
        frame = samples[0].frame
        ahead = partial(engine.prepare, frame, settings, stages)
        beside(partial(cells_in, frame, settings, own[0]), ahead, 2 * frame.pixels.size)
    if sought:
        settings = calibrate_cells(sought, settings)
    if not isinstance(settings, Finder):
        return settings

    cells = [cells_of(sample, settings, kept) for sample, kept in zip(samples, own, strict=True)]
    # A frame with no cell is not counted, so it has no say either, unless none has any.
    counted = [at for at, labels in enumerate(cells) if labels is None or labels.any()]
    frames = [samples[at].frame for at in counted or range(len(samples))]
    parts = [cells[at] for at in counted]
    calibrated: S = method_of(settings).calibrate(
        frames, settings, stages, parts or [None] * len(frames)
    )
    if (
        undecided
        and vars(settings)["outline_cells"]
        and not hold_the_spots([sample.frame for sample in samples], cells, calibrated, stages)
    ):
        return calibrate_frames(samples, cast(S, settings.replace(outline_cells=False)), stages)
    return calibrated


def cells_of(sample: Sample, settings: FinderSettings, stages: Stages = NO_REUSE) -> Array | None:
    """Return the `Cells.compartments` of a sample; None if it is analysed whole."""
    labels = sample.cells
    whole = outlines_itself(settings) and vars(settings)["outline_cells"] is False
    if sample.cell_frame is not None and not whole:
        labels = cells_in(sample.cell_frame, settings, stages)
    if labels is None:
        return None
    return Cells.grown(Regions(labels), settings.grow, sample.frame.aspect).compartments


def cell_stages(stages: Stages, settings: FinderSettings) -> Stages:
    """Return the stages of seeking cells, apart from those of the objects."""
    return stages.within("cells", settings.cells_from)


def is_calibrated(stack: Stack, settings: FinderSettings, *, cells_given: bool) -> bool:
    """Tell whether the settings leave nothing to choose for this image."""
    names = [*CALIBRATED]
    if settings.published:
        names = ["order"]
    if not cells_given and cell_stack(stack, settings):
        of_nuclei = [] if settings.cells_are == "footprints" else OF_NUCLEI
        names += ["outline_cells"] if outlines_itself(settings) else ["cells_are", *of_nuclei]
    unset = any(vars(settings).get(name, 0) is None for name in names)
    return not (unset or _may_average(stack, settings))


def _may_average(stack: Stack, settings: FinderSettings) -> bool:
    undecided = isinstance(settings, DetectSettings) and settings.average is None
    default = not settings.published and settings.stack == "auto"
    return undecided and default and stack.projected == "T"


def _moves(frames: Stack, settings: DetectSettings) -> bool:
    parts = _parts(frames)
    early, late = (
        frames.frame(index, box=parts[len(parts) // 2])
        for index in (frames.indices[0], frames.middle)
    )
    return spots_move(early, late, settings)


def _parts(stack: Stack) -> list[Box]:
    """Return the boxes that a frame is sampled in: the whole of it, unless it is very large."""
    shape = stack.shape[len(stack.stepped) :]
    if math.prod(shape) <= LARGEST_SAMPLE:
        return [()]
    cuts = [1] * len(shape)
    while math.prod(shape) > _PART_PIXELS * math.prod(cuts):
        cuts[int(np.argmax(np.array(shape) * stack.aspect / cuts))] += 1
    sides = (
        [slice(length * at // count, length * (at + 1) // count) for at in range(count)]
        for length, count in zip(shape, cuts, strict=True)
    )
    boxes = list(product(*sides))
    # In the order of the rows, an even spread can fall on one column.
    return [boxes[at] for at in np.random.default_rng(0).permutation(len(boxes))]
