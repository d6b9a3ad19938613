"""Two layers and a region, read so that any thread can colocalize them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points

from napari_moran.backend.colocalization.bivariate import bivariate_moran
from napari_moran.backend.colocalization.colocalize import colocalize
from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import common_shape, common_spacing
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.backend.stages import Stages
from napari_moran.widgets.colocalization.picker import ChannelPicker
from napari_moran.widgets.shared.images import axes_of, full_resolution, image_of, spacing_of
from napari_moran.widgets.shared.layers import origin_of, result_in
from napari_moran.widgets.shared.placement import Placement
from napari_moran.widgets.shared.regions import grid_matrix, region_reader
from napari_moran.widgets.shared.source import is_image


@dataclass(frozen=True, eq=False)
class _Read:
    """One channel as `colocalize` takes it, with its image if that is known."""

    name: str
    source: Any
    image: Image | None
    spacing_um: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Pair:
    """What is colocalized; a new one is made whenever a layer changes.

    `grid` is the layer in whose pixels the results are, and is for the GUI thread only.
    """

    channels: tuple[_Read, _Read]
    grid: Layer
    read_region: Callable[[], Array] | None
    stages: Stages = field(default_factory=Stages)

    @classmethod
    def of(cls, first: ChannelPicker, second: ChannelPicker, region: Layer | None) -> "Pair":
        """Read the chosen layers; points are brought onto the other channel's pixels."""
        rasters = [each.layer for each in (first, second) if not isinstance(each.layer, Points)]
        grid = rasters[0] if rasters else first.layer
        if len(rasters) == 2:
            _check_aligned(*rasters)
        channels = _read(first, grid), _read(second, grid)
        if region is not None and not rasters:
            # A region needs pixels to be drawn on.
            shape = common_shape(channels[0].source, channels[1].source, None)
            grid = Labels(np.zeros(shape, np.uint8), **Placement.on(grid).transform)
        return cls(channels, grid, None if region is None else region_reader(region, grid))

    @property
    def has_points(self) -> bool:
        """Whether either channel is points."""
        return any(isinstance(each.source, Annotation) for each in self.channels)

    def spacing(self, typed: Mapping[str, Any]) -> dict[str, float]:
        """Return the layers' pixel size, or what was `typed` over it."""
        size, step = typed["pixel_size_um"], typed["z_step_um"]
        if size:
            stated = {**self.channels[1].spacing_um, **self.channels[0].spacing_um}
            spacing = stated | {"Y": size, "X": size}
        else:
            spacing = common_spacing(*self.channels, None)
        return spacing | {"Z": step} if step else spacing

    def placement(self, analyses: list[Any]) -> Placement:
        """Return where the results lie."""
        origin = origin_of(self.grid)
        if origin is not None and result_in(self.grid):
            return origin.place
        if is_image(self.grid):
            at = int(isinstance(self.channels[0].source, Annotation))
            plan = plan_stack(self.channels[at].source, analyses[at])
            axes = plan.image.axes.strip("S")
            return Placement.on(self.grid, plan.axes, axes=axes, fixed=plan.fixed)
        return Placement.on(self.grid, axes="TZYX"[-self.grid.ndim :])

    def colocalize(
        self,
        settings: ColocalizeSettings,
        analyses: list[Any],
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
        return colocalize(
            first,
            second,
            region,
            settings=settings,
            first_settings=analyses[0],
            second_settings=analyses[1],
            spacing_um=spacing,
            intensities=(one, other),
            stages=self.stages.within("colocalize", tuple(spacing.items())),
            progress=progress,
        )

    def bivariate_classes(self, result: Colocalization, progress: Progress) -> Array:
        """Return the classes of the bivariate Moran map, in the result's region."""
        images, orders = [], []
        for each, side in zip(self.channels, (result.first, result.second), strict=True):
            if each.image is None:
                raise InputError(
                    "The Moran map needs both channels' pixels; choose images as the channels, "
                    "or under “Intensity from”."
                )
            used: Finder | None = side.result.settings if side.result else None
            pixels = plan_stack(each.image, used).frame().pixels if used else _intensities(each)
            images.append(Image(pixels, "TZYX"[-pixels.ndim :], result.spacing_um))
            orders.append(getattr(used, "order", None))
        first, second = images
        return bivariate_moran(
            first, second, orders[1], result.region, shift=result.correction, progress=progress
        ).classes


def _read(picker: ChannelPicker, grid: Layer) -> _Read:
    layer, name = picker.layer, picker.layer.name
    if picker.is_raw:
        image = image_of(layer)
        return _Read(name, image, image, image.spacing_um)
    image = picker.intensity.layer and image_of(picker.intensity.layer)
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


def _own(source: Any) -> Any:
    return source if isinstance(source, Image | Objects | Annotation) else np.array(source)


def _intensities(channel: _Read) -> Any:
    """Return the pixels under plain labels; results and images bring their own."""
    if channel.image is None or isinstance(channel.source, Image | Objects):
        return None
    if "S" in channel.image.axes:
        raise InputError("Take intensities from one channel, not from a colour image.")
    return np.asarray(channel.image.data)
