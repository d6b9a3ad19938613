"""Pixels with their axes and physical size."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_moran.backend.errors import InputError

Array = NDArray[Any]

AXES = "TZCYXSQ"


@dataclass(frozen=True)
class FijiScale:
    """The coordinates that Fiji gives to a file's pixels, in the file's own unit.

    Attributes
    ----------
    steps
        Along X, Y and Z, believable or not; if there are none, the pixel size in µm is used.
    origin
        The y and x, in pixels, from which Fiji's Results count.
    y_up
        Whether their y grows towards the top.
    """

    steps: Mapping[str, float] = field(default_factory=dict)
    origin: tuple[float, float] = (0, 0)
    y_up: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """An image of any number of dimensions.

    Parameters
    ----------
    data
        A NumPy array, or a lazy one (dask, zarr, memory map) that is read a plane at a time.
    axes
        One letter a dimension: T, Z, C, Y, X, S for RGB samples, Q for an unexplained one.
    spacing_um
        The step along X, Y and Z, where it is known.
    spacing_source
        Where the pixel size came from, in the user's words.
    fiji_scale
        How Fiji measures this file; tables made in Fiji are read with it.
    times_s
        When each frame was taken, in seconds after the first; empty if that is not known.
        With no T axis they belong to the slices, as which many movies are saved.
    time_source
        Where the times came from, in the user's words.
    bit_depth
        The bits that the camera or detector filled, where the file states them.
    exposures_ms
        The exposure of each channel, where the file states them all.
    warnings, notes
        What to act on, and what to know, about how the file was read.

    Examples
    --------
    >>> Image(np.zeros((5, 64, 64)), "ZYX", {"Z": 0.5, "X": 0.1}).sizes
    {'Z': 5, 'Y': 64, 'X': 64}
    """

    data: Any
    axes: str = "YX"
    spacing_um: Mapping[str, float] = field(default_factory=dict)
    _: KW_ONLY
    spacing_source: str = ""
    channel_names: tuple[str, ...] = ()
    name: str = ""
    fiji_scale: FijiScale = field(default_factory=FijiScale)
    times_s: tuple[float, ...] = ()
    time_source: str = ""
    bit_depth: int | None = None
    exposures_ms: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        axes = "".join(self.axes or "YX").upper()
        object.__setattr__(self, "data", _pixels(self.data))
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "spacing_um", checked_spacing(self.spacing_um))

        if np.dtype(self.data.dtype).kind not in "buif":
            raise InputError(
                f"The image holds {self.data.dtype} values; give integers or real numbers."
            )
        repeated = any(axes.count(axis) > 1 for axis in "TZCYXS")
        if repeated or not {"Y", "X"} <= set(axes) <= set(AXES):
            raise InputError(
                f"The axes {axes!r} must hold Y and X and may hold T, Z, C, S or Q, as in ZYX."
            )
        if len(axes) != len(self.data.shape):
            raise InputError(
                f"The image has shape {tuple(self.data.shape)}, which the axes {axes} do not "
                'fit; give one letter a dimension, as in Image(array, axes="ZYX") or --axes ZYX.'
            )
        if 0 in self.data.shape:
            raise InputError(f"The image is empty: its shape is {tuple(self.data.shape)}.")

    def __repr__(self) -> str:
        steps = "".join(f", {axis} {step:g} µm" for axis, step in self.spacing_um.items())
        return f"<Image {self.axes} {tuple(self.data.shape)} {self.data.dtype}{steps}>"

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each axis, by letter."""
        return dict(zip(self.axes, self.data.shape, strict=True))


def as_image(image: object, axes: str | None = None) -> Image:
    """Return an Image; a bare array is 2-D unless `axes` says otherwise."""
    if not isinstance(image, Image):
        return Image(image, axes or "YX")
    if axes is None:
        return image
    return replace(image, axes=axes)


def checked_spacing(given: object) -> dict[str, float]:
    """Return the steps by axis letter; pixels are square unless both Y and X are given."""
    steps = {} if given is None else given
    if not isinstance(steps, Mapping) or not all(
        str(axis).upper() in tuple(AXES)
        and isinstance(step, numbers.Real)
        and 0 < float(step) < math.inf
        for axis, step in steps.items()
    ):
        raise InputError(
            'Pixel sizes must be positive numbers by axis, as in {"Z": 0.5, "Y": 0.1, "X": 0.1}, '
            f"not {given!r:.60}."
        )
    spacing = {axis.upper(): float(step) for axis, step in steps.items()}
    for known, other in ("XY", "YX"):
        if known in spacing:
            spacing.setdefault(other, spacing[known])
    return spacing


def refuse_path(source: object, reader: str) -> None:
    """Raise InputError if a file's name was given in place of its content."""
    if isinstance(source, str | os.PathLike):
        raise InputError(f"This takes no file names; open the file with {reader}(path) first.")


def _pixels(data: object) -> object:
    refuse_path(data, "read_image")
    if hasattr(data, "shape") and hasattr(data, "dtype"):
        return data
    try:
        pixels = np.asarray(data)
    except ValueError as error:
        raise InputError("The image's rows differ in length; give a rectangular array.") from error
    if pixels.dtype == object and not pixels.ndim:
        raise InputError(f"Give an array of pixels or an Image, not {type(data).__name__}.")
    return pixels
