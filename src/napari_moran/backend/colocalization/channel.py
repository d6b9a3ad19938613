"""One channel's objects, from whatever the user has: an image, a result, labels or points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder, find_with
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.image import Array, Image, as_image, checked_spacing, refuse_path
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.measure import size_columns
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.channels import channels
from napari_moran.backend.stages import Stages

_MOST_PIXELS = 150_000_000
_ONE_FRAME = (
    "Colocalization takes one plane or volume; choose a plane or a projection (--stack plane)."
)


@dataclass(frozen=True, eq=False)
class Channel:
    """Objects as int32 `labels` from 1, a row of `table` each; points have no labels."""

    labels: Array | None
    table: pd.DataFrame
    shape: tuple[int, ...]
    result: Objects[Any] | None = field(default=None, repr=False)

    @property
    def axes(self) -> list[str]:
        """The table's columns of coordinates."""
        return list("zyx"[-len(self.shape) :])

    @property
    def centres(self) -> Array:
        """The objects' centres, in pixels."""
        return np.asarray(self.table[self.axes], float)

    @property
    def outlines(self) -> list[Array]:
        """The cells and region in which these objects were looked for, where known."""
        if self.result is None:
            return []
        return [each.labels for each in (self.result.outlines, self.result.regions) if each]

    def moved(self, shift: Array) -> "Channel":
        """Return the objects moved by `shift`; labels move by whole pixels."""
        labels = self.labels
        if labels is not None:
            shift = np.round(shift).astype(int)
            labels = translated(labels, shift)
        moved = dict(zip(self.axes, (self.centres + shift).T, strict=True))
        return replace(self, labels=labels, table=self.table.assign(**moved))


def translated(array: Array, shift: Array) -> Array:
    """Return an array moved by whole pixels, with zeros where nothing moved in."""
    if not shift.any():
        return array
    steps = np.clip(shift, np.negative(array.shape), array.shape)
    to = tuple(slice(step, None) if step >= 0 else slice(step) for step in steps)
    source = tuple(slice(-step) if step > 0 else slice(-step, None) for step in steps)
    moved = np.zeros(array.shape, array.dtype)
    moved[to] = array[source]
    return moved


def analyses_for(first: Any, second: Any, *given: Finder | None) -> list[Finder]:
    """Return each channel's settings; one image given twice means its first two channels."""
    chosen = [settings or SegmentSettings() for settings in given]
    if first is not second or not isinstance(first, Image):
        return chosen
    if any(settings.channel is not None for settings in chosen):
        return chosen
    image = as_image(first, chosen[0].axes)
    if image.sizes.get("C", 1) != 2 or len(offered := channels(image)) != 2:
        return chosen
    same_name = offered[0].name.casefold() == offered[1].name.casefold()
    names = [str(at) if same_name else channel.name for at, channel in enumerate(offered)]
    return [settings.replace(channel=name) for settings, name in zip(chosen, names, strict=True)]


def analysed(source: Any, settings: Finder, region: Any, stages: Stages, progress: Progress) -> Any:
    """Return the objects of a raw channel; anything else is returned as it is."""
    if not isinstance(source, Image):
        return source
    return find_with(settings, source, region=region, stages=stages, progress=progress)


def check_same_shape(one: tuple[int, ...] | None, other: tuple[int, ...] | None) -> None:
    """Raise InputError if both shapes are known, and differ."""
    if None not in (one, other) and one != other:
        raise InputError(
            f"The channels have shapes {one} and {other}; give two channels of the same image."
        )


def common_shape(first: Any, second: Any, region: Any) -> tuple[int, ...]:
    """Return the shape of the image that both channels lie in, or raise InputError."""
    shapes = [_shape(source) for source in (first, second)]
    check_same_shape(*shapes)
    shape = shapes[1] if shapes[0] is None else shapes[0]
    points = [source.points for source in (first, second) if isinstance(source, Annotation)]
    if len({each.shape[1] for each in points} | (set() if shape is None else {len(shape)})) > 1:
        raise InputError("One channel is 2-D and the other is not; give two of the same image.")
    if shape is None and np.ndim(region) == points[0].shape[1]:
        shape = np.shape(region)
    if shape is None:
        shape = tuple(int(far + 1.5) for far in np.concatenate(points).max(axis=0, initial=0))
    if math.prod(shape) > _MOST_PIXELS:
        raise InputError(
            f"The channels span {' × '.join(map(str, shape))} pixels, and colocalization takes "
            f"{_MOST_PIXELS // 10**6} million at most; give a crop, and points in pixels."
        )
    if not 2 <= len(shape) <= 3:
        raise InputError(
            _ONE_FRAME if len(shape) > 3 else "Give each channel as a 2-D or 3-D image."
        )
    return shape


def common_spacing(first: Any, second: Any, given: Mapping[str, float] | None) -> dict[str, float]:
    """Return the pixel size that the channels share, unless one is `given`."""
    if given:
        return checked_spacing(given)
    one, other = (dict(getattr(source, "spacing_um", {})) for source in (first, second))
    for axis in sorted(one.keys() & other.keys()):
        if not math.isclose(one[axis], other[axis], rel_tol=1e-3):
            raise InputError(
                f"The channels' pixels measure {one[axis]:g} and {other[axis]:g} µm along {axis}; "
                "give two channels of the same image, or set one pixel size for both."
            )
    return other | one


def as_channel(
    source: Any, shape: tuple[int, ...], spacing_um: Mapping[str, float], pixels: Any = None
) -> Channel:
    """Return a result's, an array's or an annotation's objects; `pixels` give intensities."""
    axes = list("zyx"[-len(shape) :])
    if "T" in getattr(source, "axes", "") or "z" in getattr(source, "levels", ()):
        raise InputError(_ONE_FRAME)
    if isinstance(source, Annotation) and source.labels is None:
        table = pd.DataFrame(source.points, columns=axes)
        table.insert(0, "label", table.index + 1)
        return Channel(None, table, shape)
    if has_pixels := isinstance(source, Objects):
        result = source
    else:
        if (has_pixels := pixels is not None) and np.shape(pixels) != shape:
            raise InputError(
                f"The intensities have shape {np.shape(pixels)} and the labels {shape}."
            )
        under = pixels if has_pixels else np.zeros(shape, np.uint8)
        result = measure(source, Image(under, "".join(axes).upper(), spacing_um))
    sizes = size_columns(result.axes, spacing_um)
    counted = result.table[next(iter(sizes))]
    table = result.table[["label", *axes]].assign(**{n: counted * one for n, one in sizes.items()})
    if has_pixels:
        table = table.join(result.table[["mean_intensity", "total_intensity"]])
    return Channel(result.consecutive().labels, table, shape, source if result is source else None)


def _shape(source: Any) -> tuple[int, ...] | None:
    refuse_path(source, "read_image")
    if isinstance(source, Annotation):
        return source.shape and tuple(source.shape)
    return np.shape(source.labels if isinstance(source, Objects) else source)
