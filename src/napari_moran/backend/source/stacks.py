"""Turning an image of any axes into the planes or volumes that are analysed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image, as_image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.channels import Channel, choose_channel
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import Regions, regions_for
from napari_moran.backend.stages import NO_REUSE, Stages

Index = tuple[int, ...]
Box = tuple[slice, ...]

# An `Image`, or an array of (Y, X) pixels.
ImageLike = Image | ArrayLike

NO_PIXEL = "The image has no finite pixel to analyse; check it and the region."


@dataclass(frozen=True, eq=False)
class Stack:
    """A plan for reading frames one at a time; make one with `plan_stack`.

    Each of T and Z is `fixed` at one position, `stepped` through, `projected`, or part
    of the frame (`frame_axes`). If `tamed`, frames come without their wild pixels.
    """

    image: Image
    channel: Channel
    fixed: dict[str, int]
    stepped: str
    projected: str
    maximum: bool
    frame_axes: str
    spacing_um: dict[str, float]
    regions: Regions | None
    tamed: bool

    @property
    def region(self) -> Array | None:
        """The regions' labels."""
        return None if self.regions is None else self.regions.labels

    @property
    def axes(self) -> str:
        """The axes of the result."""
        return self.stepped + self.frame_axes

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return tuple(self.image.sizes[axis] for axis in self.axes)

    @cached_property
    def indices(self) -> list[Index]:
        """Each frame's place in the result; a single frame has the empty index."""
        return list(product(*map(range, self.shape[: len(self.stepped)])))

    @property
    def middle(self) -> Index:
        """The index of the frame that stands for all."""
        return self.indices[len(self.indices) // 2]

    @cached_property
    def aspect(self) -> tuple[float, ...]:
        """The step along each axis of a frame, in pixel widths."""
        return aspect_of(self.frame_axes, self.spacing_um)

    def frame(self, index: Index = (), progress: Progress = silent, box: Box = ()) -> Frame:
        """Read one frame, or a box of it, and nothing else of the image."""
        box = box or (slice(None),) * len(self.frame_axes)
        key: tuple[Any, ...] = (*index, *box)
        position: dict[str, Any] = {**self.fixed, **dict(zip(self.axes, key, strict=True))}
        pixels = self._project(position, progress) if self.projected else self._read(position)
        regions = None if self.region is None else np.broadcast_to(self.region, self.shape)[key]
        timed = self.image.sizes.get("T", 1) > 1 and self.projected != "T"
        frame = replace(Frame.of(pixels, regions, self.aspect), index=index, timed=timed)
        return frame.without_wild_pixels() if self.tamed else frame

    def kept_frame(
        self, index: Index, stages: Stages, progress: Progress = silent, box: Box = ()
    ) -> Frame:
        """Read a frame; if it is all of the image, keep it in the `source_stages`."""
        if index or box:
            return self.frame(index, box=box)
        stage = f"frame of {self.channel.name}, tamed {self.tamed}, whole {self.regions is None}"
        return stages.reuse(stage, (), lambda: self.frame(progress=progress))

    def _read(self, position: dict[str, Any]) -> Array:
        position = position | self.channel.position
        kept = self.frame_axes + ("S" if self.channel.convert else "")
        axes = self.image.axes
        key = tuple(
            slice(None) if axis == "S" and axis in kept else position.get(axis, 0) for axis in axes
        )
        block = self.image.data[key]
        if isinstance(block, np.ma.MaskedArray):
            block = np.ma.filled(block.astype(float), np.nan)
        stored = [axis for axis in axes if axis in kept]
        pixels = np.asarray(block).transpose([stored.index(axis) for axis in kept])
        return self.channel.convert(pixels) if self.channel.convert else pixels

    def _project(self, position: dict[str, Any], progress: Progress) -> Array:
        """Take the mean or maximum a frame at a time, passing over NaNs."""
        length = self.image.sizes[self.projected]
        shape = [len(range(self.image.sizes[axis])[position[axis]]) for axis in self.frame_axes]
        result = np.full(shape, np.nan) if self.maximum else np.zeros(shape)
        missing: Any = 0
        for step in range(length):
            progress(step, length)
            pixels = self._read(position | {self.projected: step})
            if self.maximum:
                np.fmax(result, pixels, out=result, where=np.isfinite(pixels))
                continue
            if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
                pixels, missing = np.where(finite, pixels, 0), missing + ~finite
            result += pixels
        with np.errstate(invalid="ignore"):
            return result if self.maximum else result / (length - missing)


def aspect_of(axes: str, spacing_um: Mapping[str, float]) -> tuple[float, ...]:
    """Return the step along each axis, in pixel widths; 1 where it is unknown."""
    width = spacing_um.get("X")
    return tuple(spacing_um.get(axis, width) / width if width else 1.0 for axis in axes)


def source_stages(stages: Stages | None, settings: SourceSettings) -> Stages:
    """Return the stages that last while the same pixels are chosen."""
    source = tuple(getattr(settings, name) for name in SourceSettings.specs())
    return stages.within("source", (source, settings.averages_time)) if stages else NO_REUSE


def plan_stack(image: ImageLike, settings: SourceSettings, region: object = None) -> Stack:
    """Decide what each axis is for, reading no pixels.

    With `stack="auto"` Z is analysed in 3-D, and T as the settings' `averages_time` says.
    Axes of length 1 are dropped.
    """
    image = _explain_axes(as_image(image, settings.axes), settings.stack)
    extra = "".join(axis for axis in "TZ" if image.sizes.get(axis, 1) > 1)
    mode = settings.stack
    if mode == "3d" and "Z" not in extra:
        raise InputError(
            f"True 3-D needs a Z axis, and the image has {image.axes}; "
            "choose another way to treat the stack, or name the axes (--axes ZYX)."
        )
    fixed = {axis: getattr(settings, axis.lower()) for axis in extra if mode == "plane"}
    for axis, position in fixed.items():
        if position >= image.sizes[axis]:
            raise InputError(
                f"There is no plane {position} along {axis}; "
                f"choose one from 0 to {image.sizes[axis] - 1}."
            )
    frame_axes = "ZYX" if mode in ("auto", "3d") and "Z" in extra else "YX"
    projected = ""
    if mode in ("mean", "max"):
        projected = extra[-1:]
    elif mode == "auto" and settings.averages_time and "T" in extra:
        projected = "T"
    stepped = "".join(axis for axis in extra if axis not in (*fixed, *frame_axes, projected))
    return Stack(
        image,
        choose_channel(image, settings.channel),
        fixed,
        stepped,
        projected,
        mode == "max",
        frame_axes,
        _spacing(image, settings),
        None if region is None else regions_for(region, image, stepped + frame_axes, fixed),
        # The papers' methods take every pixel as it is.
        getattr(settings, "method", None) != "published",
    )


def _explain_axes(image: Image, mode: str) -> Image:
    """Name an unexplained axis where the user's choice of mode says what it is."""
    lengths = image.data.shape
    unknown = [at for at, axis in enumerate(image.axes) if axis == "Q" and lengths[at] > 1]
    if not unknown:
        return image
    free = [axis for axis in "ZT" if axis not in image.axes]
    if mode == "auto" or len(unknown) > 1 or not free:
        example = image.axes
        for axis in "TZC" if len(unknown) > 1 else "ZTC":
            example = example if axis in example else example.replace("Q", axis, 1)
        raise InputError(
            f"The file does not say what its axis of length {lengths[unknown[0]]} is; "
            f"set axes (--axes {example}) with Z for slices, T for frames or C for channels."
        )
    return as_image(image, image.axes[: unknown[0]] + free[0] + image.axes[unknown[0] + 1 :])


def _spacing(image: Image, settings: SourceSettings) -> dict[str, float]:
    spacing = {axis: step for axis, step in image.spacing_um.items() if axis in "ZYX"}
    size = settings.pixel_size_um
    if size is not None and not math.isclose(size, spacing.get("X", 0)):
        spacing |= {"Y": size, "X": size}
    if settings.z_step_um is not None:
        spacing["Z"] = settings.z_step_um
    return spacing
