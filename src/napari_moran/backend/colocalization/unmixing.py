"""Taking bleed-through off the pixels, before objects are found in them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from napari_moran.backend.colocalization.bleed import control_share
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import (
    ONE_FRAME,
    Source,
    check_same_shape,
    finders_for,
)
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Image
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import ImageLike, Stack, plan_stack


@dataclass(frozen=True, eq=False, repr=False)
class Unmixed(Image):
    """An image with `bleed_percent` of another channel subtracted from one of its own."""

    bleed_percent: float = 0.0


def measure_bleed_through(
    first: ImageLike,
    second: ImageLike,
    *,
    channels: Sequence[str | int] | None = None,
    settings: ColocalizeSettings | None = None,
    first_settings: Finder | None = None,
    second_settings: Finder | None = None,
) -> ColocalizeSettings:
    """Measure bleed-through on a control that has only one of the two stains.

    Parameters
    ----------
    first, second
        The control's two channels, taken as the experiment's were. An image of both may be
        given twice.
    channels, first_settings, second_settings
        Which channels and planes are meant, as in `colocalize`.
    settings
        To add the measured value to; so a control for each stain gives both.

    Returns
    -------
    ColocalizeSettings
        With `bleed_into_second_percent` or `bleed_into_first_percent` set.

    Examples
    --------
    >>> from napari_moran.samples.puncta import puncta
    >>> stained = puncta(size=128).image.data
    >>> measure_bleed_through(stained, 100 + 0.03 * stained).bleed_into_second_percent
    3.0
    """
    finders = finders_for(first, second, (first_settings, second_settings), channels)
    one, other = map(plan_stack, (first, second), finders)
    check_same_shape(one.shape, other.shape)
    if one.stepped:
        raise InputError(ONE_FRAME)
    into, share = control_share(one.frame().pixels, other.frame().pixels)
    name = ("bleed_into_first_percent", "bleed_into_second_percent")[into]
    return ColocalizeSettings.merged(settings, **{name: round(100 * share, 2)})


def unmixed(
    sources: Sequence[Source], finders: Sequence[Finder], settings: ColocalizeSettings, side: int
) -> Source:
    """Return channel 0 or 1 without what the settings say that the other bleeds into it."""
    own, percent = sources[side], settings.bleed_percents[side]
    image = own.stack.image if isinstance(own, Objects) else own
    if not percent or (isinstance(image, Unmixed) and image.bleed_percent == percent):
        return own
    if not (isinstance(own, Image) and isinstance(other := sources[1 - side], Image | Objects)):
        raise InputError(
            "Bleed-through is taken off the pixels before objects are found; give the channels "
            "as images, not as results, labels or points."
        )
    source = other.stack if isinstance(other, Objects) else plan_stack(other, finders[1 - side])
    return _subtracted(plan_stack(own, finders[side]), source, percent, finders[side].channel)


def _subtracted(target: Stack, source: Stack, percent: float, channel: str | None) -> Unmixed:
    """Subtract lazily, so that only the planes that are analysed are ever read."""
    import dask.array as da

    if target.channel.convert or source.channel.convert:
        raise InputError("Bright-field stains are unmixed already; set the bleed-through to 0.")

    def lazy(image: Image) -> da.Array:
        planes = tuple(-1 if axis in "YXS" else 1 for axis in image.axes)
        return da.from_array(image.data, planes, name=False, meta=np.empty(0, image.data.dtype))

    def alone(stack: Stack) -> da.Array:
        at = stack.channel.position
        return lazy(stack.image)[tuple(at.get(axis, slice(None)) for axis in stack.image.axes)]

    image, light = target.image, alone(source).astype(np.float32)
    check_same_shape(alone(target).shape, light.shape)
    # A grey picture that was saved as RGB names no channel, and stays grey.
    at = {} if channel is None else target.channel.position
    shares = np.zeros([image.sizes[a] if a in "CS" else 1 for a in image.axes], np.float32)
    shares[tuple(at.get(axis, slice(None)) for axis in image.axes)] = percent / 100
    light = light[tuple(None if axis in "CS" else slice(None) for axis in image.axes)]
    rest = lazy(image).astype(np.float32) - da.where(shares > 0, shares * light, np.float32(0))
    kept = {each.name: getattr(image, each.name) for each in fields(Image)}
    return Unmixed(**kept | {"data": rest}, bleed_percent=percent)
