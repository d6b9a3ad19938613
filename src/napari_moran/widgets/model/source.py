"""The pixels that a dock analyses."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from napari import Viewer
from napari.layers import Layer

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Image
from napari_moran.backend.settings import Settings
from napari_moran.backend.source.channels import channels
from napari_moran.backend.source.regions import Regions, as_regions
from napari_moran.backend.stages import Stages
from napari_moran.widgets.model.images import full_resolution
from napari_moran.widgets.model.scope import names_of, stain_file, stain_in

ASK_AXES = "The file does not say what its planes are; choose under “Planes are”."
_CHOOSE_CELLS = "choose under “Cells from”."

Reader = Callable[[], Regions]
S = TypeVar("S", bound=FinderSettings)


@dataclass(frozen=True, eq=False)
class Source:
    """An image with its region and cells. A new one is made whenever any of them changes."""

    # For the GUI thread only.
    layer: Layer
    # With the layer as its first channel, if there are others beside it.
    image: Image
    read_region: Reader | None = None
    read_cells: Reader | None = None
    read_labels: Reader | None = None
    # The Labels layer that is measured, if any.
    labels: Layer | None = None
    # The path and the scene that it was read from.
    file: tuple[str, int] | None = None
    # What its file's name calls it, where another file of the field gives the cells.
    stain: str | None = None
    # The layer behind `read_region`, for the GUI thread only.
    region: Layer | None = None
    # As in `Scope`.
    files: dict[str, str] = field(default_factory=dict)
    # For the dock's main thread of work only.
    stages: Stages = field(default_factory=Stages, init=False)
    # The last result found in chunks and its labels' folder, so that an export need not run again.
    stored: dict[Settings, tuple[Any, Path]] = field(default_factory=dict, init=False)
    calibrated: dict[Hashable, dict[str, object]] = field(default_factory=dict, init=False)
    _with_file: dict[Hashable, tuple["Source", dict[str, object]]] = field(
        default_factory=dict, init=False
    )

    @property
    def corrected_layer(self) -> Layer:
        """The layer that keeps the corrections; those of one set of labels fit no other."""
        return self.layer if self.labels is None else self.labels

    @property
    def axes(self) -> str:
        """The letters of the layer's dimensions."""
        return self.image.axes.replace("S", "")[-self.layer.ndim :]

    def for_batch(self, settings: S) -> S:
        """Return the settings as they apply to a folder, where a field's files are its channels."""
        cells = self.files.get("cells", settings.cells_from)
        own = stain_in(Path(self.file[0])) if self.file and self._stain_file(cells) else self.stain
        return settings.replace(channel=settings.channel or own, cells_from=cells)

    def localised(self, settings: S) -> S:
        """Return settings that were made for the file as they apply to `image`."""
        stacked = "C" in self.image.axes and "C" not in self.axes
        return settings.replace(axes=None, channel=settings.channel or ("0" if stacked else None))

    def resolved(self, settings: S) -> tuple["Source", S]:
        """Localise the settings, and read the file of cells if they name one, as a batch does."""
        settings = self.localised(settings)
        if (path := self._cell_file(settings.cells_from)) is None:
            return self, settings
        from napari_moran.batch.cell_files import cells_of

        key = path, path.stat().st_mtime_ns, settings.channel, settings.pixel_size_um
        if key not in self._with_file:
            image, used, cells = cells_of(self.image, settings.replace(cells_from=None), path)
            source = replace(
                self, image=image, read_cells=(lambda: as_regions(cells)) if cells else None
            )
            self._with_file.clear()
            self._with_file[key] = source, {"channel": used.channel, "cells_from": used.cells_from}
        source, changes = self._with_file[key]
        return source, settings.replace(**changes)

    def position(self, viewer: Viewer) -> dict[str, int]:
        """Return the pixel at the middle of the view, by axis."""
        world = np.array(viewer.dims.point)
        world[list(viewer.dims.displayed[-2:])] = viewer.scene.camera.center[-2:]
        last = np.array(full_resolution(self.layer).shape[: self.layer.ndim]) - 1
        pixel = np.clip(np.round(self.layer.world_to_data(world)), 0, last)
        return dict(zip(self.axes, map(int, pixel), strict=True))

    def go_to(self, viewer: Viewer, position: dict[str, int]) -> None:
        """Move the viewer's sliders to a position along some of the image's axes."""
        position = self.position(viewer) | position
        world = self.layer.data_to_world([position[axis] for axis in self.axes])
        viewer.dims.point = (*viewer.dims.point[: -len(world)], *world)

    def _stain_file(self, cells_from: str | None) -> Path | None:
        lone = len(channels(self.image)) == 1
        return (
            stain_file(Path(self.file[0]), cells_from)
            if self.file and cells_from and lone
            else None
        )

    def _cell_file(self, cells_from: str | None) -> Path | None:
        if cells_from is None or cells_from in self.image.channel_names:
            return None
        if file := self._stain_file(cells_from):
            return file
        from napari_moran.batch.companions import named_files
        from napari_moran.batch.recipe import Recipe

        if (pattern := Recipe(DetectSettings(cells_from=cells_from)).cells) is None:
            if len(channels(self.image)) == 1 and cells_from != "0":
                raise InputError(f"This image has no channel {cells_from}; {_CHOOSE_CELLS}")
            return None
        own = Path(self.file[0] if self.file else self.image.name)
        found = (named_files(pattern, own.parent, name) for name in names_of(own))
        if len(files := next(filter(None, found), list[Path]())) != 1:
            raise InputError(f"This image needs one file {pattern} beside it; {_CHOOSE_CELLS}")
        return files[0]


@dataclass(frozen=True)
class Picked:
    """What the user has said of the pixels to analyse."""

    source: Source | None = None
    # Fields of SourceSettings.
    values: dict[str, object] = field(default_factory=dict)
    # What the user should check or answer, as sentences.
    questions: tuple[str, ...] = ()
    # The region is a layer of Shapes with the lasso in hand, and none is drawn yet.
    awaits_drawing: bool = False
    # The objects are known to be dark: in a stain, or in a sample that says so.
    suggests_dark: bool = False

    @property
    def needs_axes(self) -> bool:
        """Whether the user has yet to say what an axis is; until then it is only previewed."""
        return ASK_AXES in self.questions
