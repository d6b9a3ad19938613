"""One run of an analysis for a dock: on the part in view, or on the whole image."""

import tempfile
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.correct import TOO_LARGE, correct
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.find import Search
from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Stack, plan_stack
from napari_moran.backend.stages import NO_REUSE, Stages
from napari_moran.widgets.model.calibration import Calibration
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.scope import THIS_IMAGE
from napari_moran.widgets.model.source import Source

# Called as `segment` is: analysis(image, region=, settings=, stages=, progress=).
Analysis = Callable[..., Any]

# A larger plane is previewed on a square of `PREVIEW_SIDE` at the middle of the view.
LARGEST_LIVE_PLANE = 6000**2
PREVIEW_SIDE = 2048


@dataclass(frozen=True, eq=False)
class Request:
    """What to analyse, safe to use in any thread.

    Attributes
    ----------
    settings
        As the user asks for them, for the whole image.
    plan
        What each axis is for in the whole image.
    window
        The (start, stop) of a preview along the axes that it cuts; empty for the whole.
    """

    source: Source
    settings: Any
    plan: Stack
    window: Mapping[str, tuple[int, int]]
    calibration: Calibration | None
    edits: tuple[Edit, ...] = ()

    @classmethod
    def whole(
        cls, source: Source, settings: FinderSettings, calibration: Calibration | None
    ) -> "Request":
        """Return the request for the whole image."""
        plan = plan_stack(source.image, source.localised(settings))
        return cls(source, settings, plan, {}, calibration)

    def otherwise(self, **changes: object) -> "Request":
        """Return the request for the whole image with other settings."""
        changed = Request.whole(self.source, self.settings.replace(**changes), self.calibration)
        return replace(changed, edits=self.edits)

    @property
    def may_average(self) -> bool:
        """Whether it is left to the calibration if a movie is averaged, as `plan` has it."""
        values = vars(self.settings)
        undecided = values.get("average", True) is None and values["stack"] == "auto"
        return undecided and values["method"] != "published" and self.plan.projected == "T"

    def around(self, position: Mapping[str, int]) -> "Request":
        """Return the preview at this position: one plane, which may be a projection."""
        window = {axis: (position[axis], position[axis] + 1) for axis in self.plan.axes[:-2]}
        sizes = self.source.image.sizes
        if sizes["Y"] * sizes["X"] > LARGEST_LIVE_PLANE:
            for axis in "YX":
                # Steps of a quarter spare a new run for each small pan.
                start = round(position[axis] * 4 / PREVIEW_SIDE - 2) * PREVIEW_SIDE // 4
                start = max(0, min(start, sizes[axis] - PREVIEW_SIDE))
                window[axis] = start, min(start + PREVIEW_SIDE, sizes[axis])
        return replace(self, window=window)

    @property
    def result_axes(self) -> str:
        """The axes of the result."""
        return "YX" if self.window else self.plan.axes

    @property
    def corner(self) -> dict[str, int]:
        """Where the result starts along each axis that it does not span."""
        return self.plan.fixed | {axis: start for axis, (start, _) in self.window.items()}

    def fixed(self, progress: Progress) -> dict[str, object]:
        """Return the automatic values, unless the analysis is to choose them on what it is given.

        That is so for a whole image, and for a preview of a volume or of a very large plane.
        """
        frames = bool(self.window) and set(self.window) <= set(self.plan.stepped)
        if (given := self.calibration) is None or (
            given.on == THIS_IMAGE and not (frames or self.may_average)
        ):
            return {}
        return given.values(self.source, self.settings, progress)

    def run(self, analysis: Analysis, progress: Progress, stages: Stages | None = None) -> Any:
        """Call the analysis; by default with the source's stages."""
        source, settings = self.source.resolved(self.settings.replace(**self.fixed(progress)))
        kept = self._kept(stages)
        image = kept.reuse("image", (), lambda: self._cut_image(source.image))
        readers = {
            "region": source.read_region,
            "cells": source.read_cells,
            "labels": source.read_labels,
        }
        key = self.result_axes, tuple(self.corner.items())
        given = kept.reuse(
            "given",
            key,
            lambda: {name: self.cut(read()) for name, read in readers.items() if read},
        )
        # An outline that the user has yet to draw leaves the automatic one in place.
        drawn = {name: own for name, own in given.items() if name != "cells" or own.labels.any()}
        if self.window and settings.stack == "3d":
            settings = settings.replace(stack="each")
        return analysis(image, **drawn, settings=settings, stages=kept, progress=progress)

    def corrected(self, found: Any, stages: Stages | None = None) -> Any:
        """Return what `run` gave with the user's edits, on the same stages."""
        return correct(found, self.edits, corner=self.corner, stages=self._kept(stages))

    def run_whole(self, analysis: Analysis, progress: Progress) -> Any:
        """Call the analysis on the whole image, keeping no stage."""
        if self.is_large:
            return self.run_in_chunks(progress)[0]
        whole = replace(self, window={})
        return whole.corrected(whole.run(analysis, progress, NO_REUSE), NO_REUSE)

    @property
    def is_large(self) -> bool:
        """Whether the whole image has to be analysed in chunks."""
        from napari_moran.batch.large import needs_chunks

        given = self.source.read_cells or self.source.read_labels  # these are held whole
        return needs_chunks(
            self.plan, DetectSettings(cells_from="given") if given else self.settings
        )

    def run_in_chunks(self, progress: Progress) -> tuple[Any, Path]:
        """Return the whole result, and the folder that holds its labels until napari ends."""
        from napari_moran.batch.large import analyse_in_chunks

        if self.edits:
            raise InputError(TOO_LARGE)
        if (found := self.source.stored.get(self.settings)) is None:
            path, read = Path(_folder().name, f"{uuid.uuid4()}.zarr"), self.source.read_region
            whole = replace(self, window={})
            settings = self.source.localised(self.settings.replace(**whole.fixed(progress)))
            region = read and whole.cut(read())
            found = (
                analyse_in_chunks(
                    self.source.image, path, settings, region=region, progress=progress
                ),
                path,
            )
            self.source.stored.clear()
            self.source.stored[self.settings] = found
        return found

    def restated(self, used: SourceSettings) -> Any:
        """Return a result's settings with the fields that `run` has set aside."""
        names = ("axes", "stack", "channel", "cells_from")
        return used.replace(**{name: getattr(self.settings, name) for name in names})

    def describe(self, line: str, *, axes_known: bool) -> str:
        """Return the line, saying which part it is about unless that is the whole image."""
        if not axes_known:
            return f"Preview of this plane: {line[0].lower()}{line[1:]}"
        words = {"T": "frame", "Z": "slice"}
        parts = [f"{word} {self.corner[a]}" for a, word in words.items() if a in self.corner]
        if "X" in self.window:
            parts.append("the middle of the view")
        where = ", ".join(parts)
        if not self.window:
            return f"{line}, in {where}" if where else line
        job = "the stack in 3-D" if self.plan.frame_axes == "ZYX" else "all of it"
        return f"Preview of {where}: {line[0].lower()}{line[1:]}. Run analyses {job}."

    def _kept(self, stages: Stages | None) -> Stages:
        resolved = self.source.resolved(self.settings)[0]
        return (stages or self.source.stages).within("window", (resolved, *self.window.items()))

    def _cut_image(self, image: Image) -> Image:
        """Axes of length 1 stay."""
        return (
            replace(image, data=_Window(image.data, self._slices(image.axes)))
            if self.window
            else image
        )

    def cut(self, regions: Regions) -> Regions:
        """Return regions with the last axes of the result."""
        axes = self.source.axes[-regions.labels.ndim :]
        labels = regions.labels[self._slices(axes)]
        others = tuple(at for at, axis in enumerate(axes) if axis not in self.result_axes)
        if self.plan.fixed:
            key = [self.plan.fixed.get(axis) for axis in axes]
            labels = labels[tuple(slice(None) if at is None else slice(at, at + 1) for at in key)]
        kept = [axis for axis in axes if axis in self.result_axes]
        order = [kept.index(axis) for axis in self.result_axes if axis in kept]
        return replace(
            regions, labels=(labels.max(axis=others) if others else labels).transpose(order)
        )

    def _slices(self, axes: str) -> tuple[slice, ...]:
        return tuple(slice(*self.window.get(axis, (None,))) for axis in axes)


@dataclass(frozen=True, eq=False)
class Shown:
    """A result on screen, with what was asked and where it lies."""

    # After the user's edits, and before them.
    result: Any
    automatic: Any
    request: Request
    place: Placement
    name: str
    # Copies for the layers to own.
    labels: Array
    left_out: Array | None = None

    @property
    def settings(self) -> Any:
        """The values used, with the choice of pixels as the user made it for the whole file."""
        return self.request.restated(self.result.settings)

    def search(self, progress: Progress, stages: Stages) -> Search[Any]:
        """Return, in any thread, what reads the frames and cells that the result was found in."""

        def search(
            image: Image, *, settings: object, labels: object = None, **options: Any
        ) -> Search[Any]:
            return Search.of(image, self.result.settings, **options)

        return cast(Search[Any], self.request.run(search, progress, stages))


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="napari-moran-", ignore_cleanup_errors=True)


class _Window:
    """A box of a lazy array that stays lazy, so that a projection reads a plane at a time."""

    def __init__(self, data: Any, box: tuple[slice, ...]) -> None:
        self._data = data
        self._ranges = [range(length)[part] for length, part in zip(data.shape, box, strict=True)]
        self.ndim = len(box)
        self.shape, self.dtype = tuple(map(len, self._ranges)), data.dtype

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        key += (slice(None),) * (len(self.shape) - len(key))
        parts = [along[part] for along, part in zip(self._ranges, key, strict=True)]
        inner = [slice(p.start, p.stop) if isinstance(p, range) else p for p in parts]
        return np.asanyarray(self._data[tuple(inner)])
