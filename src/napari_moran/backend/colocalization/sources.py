"""What may be given as a channel, and what two of them must have in common."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Image, as_image, checked_spacing, refuse_path
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.channels import channels, choose_channel
from napari_moran.backend.source.regions import as_regions

# A raw channel, a result, marked points or outlines, or an array of labels or a mask.
Source = Image | Objects | Annotation | ArrayLike

SIDES = "first", "second"
ONE_FRAME = (
    "Colocalization takes one plane or volume; choose a plane or a projection (--stack plane)."
)
_MOST_PIXELS = 150_000_000


def finders_for(
    first: Source,
    second: Source,
    given: Sequence[Finder | None],
    chosen: Sequence[str | int] | None = None,
    cells_from: str | None = None,
) -> list[Finder]:
    """Return each channel's settings; one image given twice means the two channels that it has.

    A channel that shows the cells is not counted among these.
    """
    if chosen is not None and (isinstance(chosen, str) or len(chosen) != 2):
        raise InputError('Give two channels, by name or number, as in channels=("PSD95", 0).')
    finders = []
    for settings, channel in zip(given, chosen or (None, None), strict=True):
        changes = {"channel": channel, "cells_from": cells_from}
        finder = settings or SegmentSettings()
        finders.append(finder.replace(**{n: v for n, v in changes.items() if v is not None}))
    if first is not second or not isinstance(first, Image):
        return finders
    if any(finder.channel is not None for finder in finders):
        return finders
    image = as_image(first, finders[0].axes)
    offered = dict(enumerate(channels(image)))
    if len(offered) == 3 and finders[0].cells_from:
        of_cells = choose_channel(image, finders[0].cells_from, "cells_from")
        offered = {at: each for at, each in offered.items() if each != of_cells}
    if len(offered) != 2:
        return finders
    same_name = len({each.name.casefold() for each in offered.values()}) == 1
    names = [str(at) if same_name else each.name for at, each in offered.items()]
    return [finder.replace(channel=name) for finder, name in zip(finders, names, strict=True)]


def names_of(first: Source, second: Source) -> tuple[str, str]:
    """Return the channels' names, or what tells their files apart, or "first" and "second"."""
    stains = [each.channel if isinstance(each, Objects) else "" for each in (first, second)]
    files = telling_parts(*map(_file_name, (first, second)))
    either = [stain or file for stain, file in zip(stains, files, strict=True)]
    one, other = next(n for n in (either, files, SIDES) if all(n) and n[0] != n[1])
    return one, other


def telling_parts(one: str, other: str) -> tuple[str, str]:
    """Return two names without the words that both begin or end with.

    >>> telling_parts("cell 1_PSD95.tif", "cell 1_VGlut1.tif")
    ('PSD95', 'VGlut1')
    """
    words = [re.split(r"([\W_]+)", name) for name in (one, other)]
    start = _alike(*words)
    end = _alike(*(each[start:][::-1] for each in words))
    parts = ["".join(each[start : len(each) - end]).strip("_-. ") for each in words]
    return (parts[0], parts[1]) if all(parts) else (one, other)


def in_prose(name: str) -> str:
    """Return a channel's name as a sentence needs it."""
    if name in SIDES:
        return f"the {name} channel"
    return f"channel {name}" if name.isdecimal() else name


def check_same_shape(one: tuple[int, ...] | None, other: tuple[int, ...] | None) -> None:
    """Raise InputError if both shapes are known, and differ."""
    if None not in (one, other) and one != other:
        raise InputError(
            f"The channels have shapes {one} and {other}; give two channels of the same image."
        )


def common_shape(first: Source, second: Source, region: object) -> tuple[int, ...]:
    """Return the shape of the image that both channels lie in, or raise InputError."""
    shapes = [_shape(source) for source in (first, second)]
    check_same_shape(*shapes)
    shape = shapes[1] if shapes[0] is None else shapes[0]
    points = [source.points for source in (first, second) if isinstance(source, Annotation)]
    if len({each.shape[1] for each in points} | (set() if shape is None else {len(shape)})) > 1:
        raise InputError("One channel is 2-D and the other is not; give two of the same image.")
    drawn = () if region is None else as_regions(region).labels.shape
    if shape is None and len(drawn) == points[0].shape[1]:
        shape = drawn
    if shape is None:
        shape = tuple(int(far + 1.5) for far in np.concatenate(points).max(axis=0, initial=0))
    if math.prod(shape) > _MOST_PIXELS:
        raise InputError(
            f"The channels span {' × '.join(map(str, shape))} pixels, and colocalization takes "
            f"{_MOST_PIXELS // 10**6} million at most; give a crop, and points in pixels."
        )
    if not 2 <= len(shape) <= 3:
        raise InputError(
            ONE_FRAME if len(shape) > 3 else "Give each channel as a 2-D or 3-D image."
        )
    return shape


def common_spacing(
    first: object, second: object, given: Mapping[str, float] | None
) -> dict[str, float]:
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


def _alike(one: list[str], other: list[str]) -> int:
    return len([*takewhile(bool, map(str.__eq__, one, other))])


def _file_name(source: Source) -> str:
    named = source.stack.image if isinstance(source, Objects) else source
    return named.name if isinstance(named, Image | Annotation) else ""


def _shape(source: Source) -> tuple[int, ...] | None:
    refuse_path(source, "read_image")
    if isinstance(source, Annotation):
        return source.shape and tuple(source.shape)
    return np.shape(source.labels if isinstance(source, Objects) else source)  # type: ignore[arg-type]
