"""Two layers and a region, read so that any thread can colocalize them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from napari.layers import Labels, Layer, Points

from napari_moran.backend.colocalization.bivariate import bivariate_moran
from napari_moran.backend.colocalization.colocalize import colocalize
from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import (
    Source,
    common_shape,
    common_spacing,
    telling_parts,
)
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import MeasureSettings
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.image import Array, Image, as_image
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.channels import channels as offered
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.backend.stages import Stages
from napari_moran.widgets.colocalization.pick import Pick
from napari_moran.widgets.model.images import axes_of, full_resolution, image_of, spacing_of
from napari_moran.widgets.model.layers import is_image, origin_of, result_in
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import grid_matrix, region_reader

_CELL_SETTINGS = (
    "stack",
    "z",
    "t",
    "cells_are",
    "nuclei_order",
    "nuclei_level",
    "nuclei_sensitivity",
    "nuclei_threshold",
)


@dataclass(frozen=True, eq=False)
class _Read:
    """One channel as `colocalize` takes it, with its image if that is known."""

    name: str
    source: Source
    image: Image | None
    spacing_um: Mapping[str, float]

    @property
    def is_raw(self) -> bool:
        """Whether the objects have yet to be found."""
        return isinstance(self.source, Image)


@dataclass(frozen=True, eq=False)
class Pair:
    """What is colocalized; a new one is made whenever a layer changes.

    `grid` is the layer in whose pixels the results are, and is for the GUI thread only.
    """

    channels: tuple[_Read, _Read]
    grid: Layer
    read_region: Callable[[], object] | None
    # The cells' outlines, or the channel to find them in.
    cells: Callable[[], object] | Image | None
    stages: Stages = field(default_factory=Stages)

    @classmethod
    def of(cls, first: Pick, second: Pick, region: Layer | None, cells: Layer | None) -> "Pair":
        """Read the chosen layers; points are brought onto the other channel's pixels."""
        layers = [each.layer for each in (first, second) if each.layer]
        rasters = [layer for layer in layers if not isinstance(layer, Points)]
        grid = (rasters or layers)[0]
        if len(rasters) == 2:
            _check_aligned(*rasters)
        channels = _read(first, grid), _read(second, grid)
        if (region or cells) and not rasters:
            # A region needs pixels to be drawn on.
            shape = common_shape(channels[0].source, channels[1].source, None)
            grid = Labels(np.zeros(shape, np.uint8), **Placement.on(grid).transform)
        shown = cells and (image_of(cells) if is_image(cells) else region_reader(cells, grid))
        return cls(channels, grid, region and region_reader(region, grid), shown)

    @property
    def stand_in(self) -> Image:
        """An image with the pair's axes and pixel size, and where that came from."""
        first, second = self.channels
        axes = "TZYX"[-self.grid.ndim :] if self.grid.ndim < 5 else "YX"
        origin = first.image.spacing_source if first.image else "the layer's scale"
        spacing = {**second.spacing_um, **first.spacing_um}
        return Image(
            np.zeros((2,) * len(axes)), axes, spacing, spacing_source=origin * bool(spacing)
        )

    @property
    def has_points(self) -> bool:
        """Whether either channel is points."""
        return any(isinstance(each.source, Annotation) for each in self.channels)

    def spacing(self, typed: Mapping[str, float | None]) -> dict[str, float]:
        """Return the layers' pixel size, or what was `typed` over it."""
        size, step = typed["pixel_size_um"], typed["z_step_um"]
        if size:
            stated = {**self.channels[1].spacing_um, **self.channels[0].spacing_um}
            spacing = stated | {"Y": size, "X": size}
        else:
            spacing = common_spacing(*self.channels, None)
        return spacing | {"Z": step} if step else spacing

    def placement(self, finders: Sequence[Finder | None]) -> Placement:
        """Return where the results lie."""
        origin = origin_of(self.grid)
        if origin is not None and result_in(self.grid):
            return origin.place
        if is_image(self.grid):
            at = int(isinstance(self.channels[0].source, Annotation))
            plan = plan_stack(as_image(self.channels[at].source), finders[at] or SegmentSettings())
            axes = plan.image.axes.strip("S")
            return Placement.on(self.grid, plan.axes, axes=axes, fixed=plan.fixed)
        return Placement.on(self.grid, axes="TZYX"[-self.grid.ndim :])

    def colocalize(
        self,
        settings: ColocalizeSettings,
        finders: Sequence[Finder | None],
        spacing: Mapping[str, float],
        progress: Progress,
    ) -> Colocalization:
        """Run, reusing every stage that these settings leave as it was."""
        region = self.stages.reuse("region", (), self.read_region or (lambda: None))
        # A layer may be painted on while its labels are in use.
        first, second = self.stages.reuse(
            "sources", (), lambda: [_own(each.source) for each in self.channels]
        )
        one, other = self.stages.reuse(
            "intensities", (), lambda: [_intensities(each) for each in self.channels]
        )
        # The cells are sought in the plane or projection that the objects are.
        found = [each.settings for each in (first, second) if isinstance(each, Objects)]
        like = next(filter(None, [*finders, *found]), SegmentSettings())
        where = MeasureSettings(**{name: getattr(like, name) for name in _CELL_SETTINGS})
        kept = self.stages.within("colocalize", (tuple(spacing.items()), self.cells and where))
        return colocalize(
            first,
            second,
            region,
            settings=settings,
            first_settings=finders[0],
            second_settings=finders[1],
            spacing_um=spacing,
            intensities=(one, other),
            cells=kept.reuse("cells", (), lambda: self._cells(where)),
            names=self._names,
            stages=kept,
            progress=progress,
        )

    def bivariate_classes(self, result: Colocalization, progress: Progress) -> Array:
        """Return the classes of the bivariate Moran map, in the result's region."""
        stacks = [side.channel.stack for side in result.sides.values()]
        if not (stacks[0] and stacks[1]):
            raise InputError(
                "The Moran map needs both channels' pixels; choose images as the channels, "
                "or under “Intensity from”."
            )
        first, second = (Image(s.frame().pixels, s.axes, result.spacing_um) for s in stacks if s)
        order = getattr(result.second.result and result.second.result.settings, "order", None)
        return bivariate_moran(
            first, second, order, result.region, shift=result.correction, progress=progress
        ).classes

    @property
    def _names(self) -> tuple[str, str] | None:
        """The layers' names, if one has no image or result to name it."""
        if all(isinstance(each.source, Image | Objects) for each in self.channels):
            return None
        one, other = self.channels
        stains = [
            each.source.channel if isinstance(each.source, Objects) else ""
            for each in self.channels
        ]
        parts = telling_parts(one.name, other.name)
        return stains[0] or parts[0], stains[1] or parts[1]

    def _cells(self, settings: MeasureSettings) -> object:
        if not isinstance(self.cells, Image):
            return self.cells and self.cells()
        image = replace(self.cells, channel_names=self.cells.channel_names or (self.cells.name,))
        stain = offered(image)[0].name
        settings = settings.replace(channel=stain, cells_from=stain)
        return measure(
            np.zeros(plan_stack(image, settings).shape, np.uint8), image, settings=settings
        ).outlines


def _read(pick: Pick, grid: Layer) -> _Read:
    layer = pick.layer
    assert layer is not None
    name = layer.name
    if pick.is_raw:
        raw = image_of(layer)
        return _Read(name, raw, raw, raw.spacing_um)
    image = pick.intensity and image_of(pick.intensity)
    if (result := result_in(layer)) is not None:
        return _Read(name, result, image, result.spacing_um)
    if "T" in axes_of(layer) or layer.ndim > 3:
        raise InputError(f"“{name}” is a time series; colocalization takes one plane or volume.")
    if not isinstance(layer, Points):
        return _Read(name, full_resolution(layer), image, spacing_of(layer, _axes(layer))[0])
    ndim = min(layer.ndim, grid.ndim)
    matrix = grid_matrix(layer, grid, ndim)
    points = Annotation(layer.data[:, -ndim:] @ matrix[:-1, :-1].T + matrix[:-1, -1])
    return _Read(name, points, None, spacing_of(layer, _axes(layer))[0] if layer is grid else {})


def _axes(layer: Layer) -> str:
    return "ZYX"[-layer.ndim :]


def _check_aligned(first: Layer, second: Layer) -> None:
    matrix = grid_matrix(second, first, 2)
    same_size = np.isclose(abs(np.linalg.det(matrix)), 1, rtol=2e-3)
    moved = np.abs(matrix[:2, 2]).max() > 0.5 or not np.allclose(
        matrix[:2, :2], np.eye(2), atol=2e-3
    )
    calibrated = ["X" in spacing_of(layer)[0] for layer in (first, second)]
    if same_size and moved:
        raise InputError(
            "One layer is moved or turned against the other; put it back, and give a shift "
            "under More settings instead."
        )
    if not same_size and not any(calibrated):
        raise InputError("The layers have different scales; give two channels of the same image.")


def _own(source: Source) -> Source:
    return source if isinstance(source, Image | Objects | Annotation) else np.array(source)


def _intensities(channel: _Read) -> Array | None:
    """Return the pixels under plain labels; results and images bring their own."""
    if channel.image is None or isinstance(channel.source, Image | Objects):
        return None
    if "S" in channel.image.axes:
        raise InputError("Take intensities from one channel, not from a colour image.")
    return np.asarray(channel.image.data)
