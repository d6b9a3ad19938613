"""The bivariate Local Moran map: one channel's pixels against the other's neighbourhoods."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.sources import check_same_shape, common_spacing
from napari_moran.backend.errors import InputError
from napari_moran.backend.moran.local import LocalMoran, published_settings
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.statistic import frame_statistic
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.stacks import ImageLike, plan_stack


def bivariate_moran(
    first: ImageLike,
    second: ImageLike,
    order: int | None = None,
    region: object = None,
    *,
    second_channel: str | None = None,
    shift: Alignment | ArrayLike | None = None,
    settings: SegmentSettings | None = None,
    progress: Progress = silent,
    **options: object,
) -> LocalMoran:
    """Return maps in which z is the first channel's, and lag and p are the second's.

    Class 1 marks bright pixels of the first channel in bright surroundings of the second.

    Parameters
    ----------
    first, second
        Each an `Image`, or a (Y, X) array.
    second_channel
        The channel of `second`, as the option `channel` is that of `first`.
    shift
        Where the second channel lies from the first, in pixels by axis or as a result's
        `.correction`; it is moved back.
    order, region, settings, progress, **options
        As in `local_moran`.

    Returns
    -------
    LocalMoran
        The maps of z, lag, I, p and classes.

    Examples
    --------
    >>> pixels = np.random.default_rng(0).normal(size=(64, 64))
    >>> pixels[20:30, 20:30] += 5
    >>> int(bivariate_moran(pixels, pixels.T, order=2).classes[25, 25])
    1
    """
    used = published_settings(settings, order=order, **options)
    ours = plan_stack(first, used, region)
    theirs = plan_stack(second, used.replace(channel=second_channel))
    check_same_shape(ours.shape, theirs.shape)
    common_spacing(ours, theirs, None)
    if shift is not None and not isinstance(shift, Alignment):
        shift = Alignment(np.asarray(shift, float))
    frames = []
    for index in ours.indices:
        own, other = ours.frame(index), theirs.frame(index)
        exists = np.ones(own.pixels.shape, bool) if other.valid is None else other.valid
        if shift is not None:
            steps = np.array(ours.aspect)
            other = replace(other, pixels=shift.array_back(other.pixels, steps))
            exists = shift.array_back(exists, steps)
        exists = exists if own.valid is None else exists & own.valid
        if not exists.any() and not ours.stepped:
            raise InputError("The channels have no finite pixel in common; check the region.")
        own, other = (
            replace(each, valid=None if exists.all() else exists) for each in (own, other)
        )
        frames.append(frame_statistic(other, used, progress=progress, own=own))
    return LocalMoran(used, ours.axes, ours.shape, frames)
