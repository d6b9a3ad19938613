"""One channel's objects, from whatever the user has: a result, labels or points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.sources import ONE_FRAME, Source, common_shape, names_of
from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.image import Array, Image
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.measure import size_columns
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import Stack, aspect_of


@dataclass(frozen=True, eq=False)
class Channel:
    """Objects as int32 `labels` from 1, a row of `table` each; points have no labels.

    Attributes
    ----------
    result
        The analysis that found them, if there was one.
    stack
        Their image, if it is known.
    """

    name: str
    labels: Array | None
    table: pd.DataFrame
    shape: tuple[int, ...]
    spacing_um: Mapping[str, float]
    warnings: tuple[str, ...] = ()
    result: Objects | None = field(default=None, repr=False)
    stack: Stack | None = field(default=None, repr=False)

    @property
    def axes(self) -> list[str]:
        """The table's columns of coordinates."""
        return list("zyx"[-len(self.shape) :])

    @property
    def centres(self) -> Array:
        """The objects' centres, in pixels."""
        return np.asarray(self.table[self.axes], float)

    @property
    def steps(self) -> Array:
        """The step along z, y and x, in pixel widths."""
        return np.array(aspect_of("ZYX", self.spacing_um))

    def moved_back(self, alignment: Alignment) -> "Channel":
        """Return the objects with a misalignment taken off; labels move by whole pixels."""
        if not alignment.any():
            return self
        labels = None if self.labels is None else alignment.array_back(self.labels, self.steps)
        centres = alignment.points_back(self.centres, self.shape, self.steps)
        table = self.table.assign(**dict(zip(self.axes, centres.T, strict=True)))
        return replace(self, labels=labels, table=table)


def as_channels(
    sources: Sequence[Source],
    spacing_um: Mapping[str, float],
    region: object = None,
    intensities: Sequence[ArrayLike | None] = (None, None),
    names: Sequence[str] | None = None,
) -> tuple[Channel, Channel]:
    """Return the objects of two results, arrays or annotations of one image."""
    first, second = sources
    names, shape = names or names_of(first, second), common_shape(first, second, region)
    if isinstance(names, str) or len(names) != 2 or str(names[0]) == str(names[1]):
        raise InputError('Give the channels two different names, as in names=("pre", "post").')
    one, other = (
        _as_channel(source, str(name), shape, spacing_um, pixels)
        for source, name, pixels in zip(sources, names, intensities, strict=True)
    )
    return one, other


def _as_channel(
    source: Source,
    name: str,
    shape: tuple[int, ...],
    spacing_um: Mapping[str, float],
    pixels: ArrayLike | None,
) -> Channel:
    axes = "zyx"[-len(shape) :]
    if "T" in getattr(source, "axes", "") or getattr(source, "stepped", None):
        raise InputError(ONE_FRAME)
    if isinstance(source, Annotation) and source.labels is None:
        table = pd.DataFrame(source.points, columns=list(axes))
        table.insert(0, "label", table.index + 1)
        return Channel(name, None, table, shape, spacing_um, source.warnings)
    if pixels is not None and np.shape(pixels) != shape:
        raise InputError(f"The intensities have shape {np.shape(pixels)} and the labels {shape}.")
    result = source if isinstance(source, Objects) else None
    under = np.zeros(shape, np.uint8) if pixels is None else pixels
    objects = result or measure(source, Image(under, axes, spacing_um))
    stack = objects.stack if result or pixels is not None else None
    sizes = size_columns(objects.axes, spacing_um)
    counted = objects.table[next(iter(sizes))]
    table = objects.table[["label", *axes]].assign(**{n: counted * one for n, one in sizes.items()})
    if stack:
        table = table.join(objects.table.filter(regex="^(mean|total)_intensity|^edited$"))
    labels = objects.consecutive().labels
    return Channel(name, labels, table, shape, spacing_um, objects.warnings, result, stack)
