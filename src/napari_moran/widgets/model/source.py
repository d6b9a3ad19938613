"""The pixels that a dock analyses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Layer

from napari_moran.backend.image import Array, Image
from napari_moran.backend.settings import Settings
from napari_moran.backend.stages import Stages

ASK_AXES = "The file does not say what its planes are; choose under “Planes are”."


@dataclass(frozen=True, eq=False)
class Source:
    """An image and its region. A new one is made whenever either changes."""

    # For the GUI thread only.
    layer: Layer
    image: Image
    read_region: Callable[[], Array] | None = None
    # For the dock's main thread of work only.
    stages: Stages = field(default_factory=Stages)
    # The last result found in chunks and its labels' folder, so that an export need not run again.
    stored: dict[Settings, tuple[Any, Path]] = field(default_factory=dict)

    @property
    def axes(self) -> str:
        """The letters of the layer's dimensions."""
        return self.image.axes.replace("S", "")

    def position(self, viewer: Viewer) -> dict[str, int]:
        """Return the pixel at the middle of the view, by axis."""
        world = np.array(viewer.dims.point)
        world[list(viewer.dims.displayed[-2:])] = viewer.scene.camera.center[-2:]
        last = np.array(self.image.data.shape[: len(self.axes)]) - 1
        pixel = np.clip(np.round(self.layer.world_to_data(world)), 0, last)
        return dict(zip(self.axes, map(int, pixel), strict=True))

    def go_to(self, viewer: Viewer, position: dict[str, int]) -> None:
        """Move the viewer's sliders to a position along some of the image's axes."""
        position = self.position(viewer) | position
        world = self.layer.data_to_world([position[axis] for axis in self.axes])
        viewer.dims.point = (*viewer.dims.point[: -len(world)], *world)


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
