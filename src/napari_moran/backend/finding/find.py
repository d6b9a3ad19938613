"""The one loop over an image's frames: calibrate once, then find, measure and keep."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.calibrate import (
    calibrate_frames,
    cell_stages,
    is_calibrated,
    sample_frames,
)
from napari_moran.backend.finding.cells import Cells, cell_stack, cells_in, given_cells, no_cell
from napari_moran.backend.finding.gather import gather
from napari_moran.backend.finding.measuring import Measured, measure_frame
from napari_moran.backend.finding.methods import method_of
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.found import Found
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.acquisition import SAMPLE_IMAGES, evenly
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import (
    NO_PIXEL,
    ImageLike,
    Index,
    Stack,
    plan_stack,
    source_stages,
)
from napari_moran.backend.stages import NO_REUSE, Same, Stages

S = TypeVar("S", bound=FinderSettings)


@dataclass(frozen=True, eq=False)
class Search(Generic[S]):
    """An image with calibrated settings, to be analysed a frame at a time; see `Search.of`."""

    stack: Stack
    settings: S
    given: Regions | None
    stages: Stages

    @classmethod
    def of(
        cls,
        image: ImageLike,
        settings: S,
        region: object = None,
        cells: object = None,
        stages: Stages | None = None,
        progress: Progress = silent,
    ) -> "Search[S]":
        """Fix what the settings leave automatic, on a sample of the image's own frames."""
        kept = source_stages(stages or Stages(), settings)
        stack = plan_stack(image, settings, region)
        seeks = isinstance(settings, Finder) and not settings.needed_by("polarity")
        if seeks and stack.channel.convert and not settings.dark:
            raise InputError(
                f"Objects stained with {stack.channel.name} are dark, and bright ones would be "
                "the gaps between them; set polarity (--polarity) to dark."
            )
        if not is_calibrated(stack, settings, cells_given=cells is not None):
            start = settings.for_calibration()

            def calibrated() -> S:
                sample = sample_frames(
                    image, start, region=region, cells=cells, stages=kept, progress=progress
                )
                if not sample:
                    raise InputError(NO_PIXEL)
                return calibrate_frames(sample, start, kept)

            # The user's cells can change between calls.
            fixed = calibrated() if cells is not None else kept.reuse("fixed", start, calibrated)
            changed = {n: v for n, v in vars(fixed).items() if v != getattr(start, n)}
            settings = settings.replace(**changed)
            stack = plan_stack(image, settings, region)
        kept = kept if len(stack.indices) == 1 else NO_REUSE
        return cls(stack, settings, given_cells(cells, stack, settings), kept)

    def frame(self, index: Index, progress: Progress = silent) -> Frame:
        """Read one frame."""
        return self.stack.kept_frame(index, self.stages, progress)

    def cells(self, frame: Frame) -> Cells | None:
        """Return a frame's cells; None if it is analysed whole, or its method outlines them."""
        grown = partial(Cells.grown, distance=self.settings.grow, aspect=frame.aspect)
        if self.given is not None:
            labels = np.broadcast_to(self.given.labels, self.stack.shape)[frame.index]
            return grown(replace(self.given, labels=labels))
        if (stack := cell_stack(self.stack, self.settings)) is None:
            return None
        shown = frame if stack is self.stack else stack.kept_frame(frame.index, self.stages)
        labels = cells_in(shown, self.settings, cell_stages(self.stages, self.settings))
        if frame.index and stack is self.stack and not labels.any():
            labels = self._usual_cells
        key = Same(labels), self.settings.grow
        return self.stages.reuse("grown cells", key, lambda: grown(Regions(labels)))

    def analyse(
        self, index: Index, progress: Progress = silent, only: Collection[str] | None = None
    ) -> Measured:
        """Find and measure the objects of one frame; `only` some columns are quicker."""
        assert isinstance(self.settings, Finder)
        frame = self.frame(index, progress)
        if not (frame.count or index):
            raise InputError(NO_PIXEL)
        cells = self.cells(frame)
        if frame.count and (cells is None or cells.compartments.max()):
            parts = cells and cells.compartments
            find = partial(method_of(self.settings).find, survey=None, progress=progress)
            found = find(frame, self.settings, self.stages, cells=parts)
        else:
            found = Found.nothing(frame.pixels.shape)
        if cells is None and found.cells is not None and found.cells.any():
            cells = Cells(Regions(found.cells))
        return measure_frame(self.stack, frame, found, cells, self.settings, self.stages, only)

    def each_frame(
        self, analyse: Callable[[Index, Progress], Measured], progress: Progress = silent
    ) -> Iterator[Measured]:
        """Yield `analyse` of one frame after another, holding none."""
        indices = self.stack.indices
        for done, index in enumerate(indices):
            progress(done, len(indices))
            yield analyse(index, progress if len(indices) == 1 else silent)

    def result(self, frames: Iterable[Measured], labels: Array | None = None) -> Objects[S]:
        """Gather frames into one result; `labels` are those on disk, if they went there."""
        objects = gather(self.stack, self.settings, frames, labels)
        sought = self.given is None and cell_stack(self.stack, self.settings)
        if sought and not (objects.outlines and objects.outlines.labels.any()):
            raise no_cell(self.settings)
        return objects

    @cached_property
    def _usual_cells(self) -> Array:
        """The outline on the frames' mean, for a frame that is too dim to show it by itself."""
        frames = [self.stack.frame(index) for index in evenly(self.stack.indices, SAMPLE_IMAGES)]
        mean = sum(frame.floats / len(frames) for frame in frames)
        return cells_in(Frame.of(np.asarray(mean), frames[0].regions), self.settings, NO_REUSE)


def find_with(
    settings: S,
    image: ImageLike,
    *,
    region: object = None,
    cells: object = None,
    stages: Stages | None = None,
    progress: Progress = silent,
) -> Objects[S]:
    """Segment or detect, as the settings' class says."""
    search = Search.of(image, settings, region, cells, stages, progress)

    def found() -> Objects[S]:
        return search.result(search.each_frame(search.analyse, progress))

    if stages is None or cells is not None:
        return found().filtered()
    key = search.settings.for_finding()
    objects = source_stages(stages, settings).reuse("objects", key, found)
    return replace(objects, settings=search.settings).filtered()
