"""Laying a result over the layer that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_moran.backend.image import Array
from napari_moran.widgets.model.images import axes_of, full_resolution


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a result lies; make one with `Placement.on`. Safe to use in any thread.

    A result layer has its source's dimensions. It is one plane thick along `fixed` axes,
    and repeats along those that were projected, which it lacks if they come first.

    Attributes
    ----------
    axes
        The letters of the result layer's dimensions.
    transform
        Keyword arguments for a layer: scale, translate, units and so on.
    """

    transform: Mapping[str, Any]
    axes: str = ""
    result_axes: str = ""
    sizes: Mapping[str, int] = field(default_factory=dict)
    fixed: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def on(
        cls,
        layer: Layer,
        result_axes: str | None = None,
        *,
        axes: str | None = None,
        fixed: Mapping[str, int] | None = None,
    ) -> "Placement":
        """Place a result with `result_axes` on a layer; by default it has the layer's own."""
        axes, fixed = axes or axes_of(layer), fixed or {}
        if result_axes is None:
            return cls(_transform(layer, 0, np.zeros(layer.ndim)), axes, axes)
        shape = full_resolution(layer).shape
        first = min(at for at, axis in enumerate(axes) if axis in result_axes or axis in fixed)
        sizes = {axis: 1 if axis in fixed else n for axis, n in zip(axes, shape, strict=False)}
        corner = np.array([fixed.get(axis, 0) for axis in axes])
        return cls(_transform(layer, first, corner), axes[first:], result_axes, sizes, fixed)

    def array(self, data: Array) -> Array:
        """Return an array of the result's axes as the layer's data, without copying."""
        if self.axes == self.result_axes:
            return data
        order = [self.result_axes.index(axis) for axis in self.axes if axis in self.result_axes]
        key = tuple(slice(None) if axis in self.result_axes else None for axis in self.axes)
        placed = data.transpose(order)[key]
        sizes = dict(self.sizes) | dict(zip(self.result_axes, data.shape, strict=True))
        shape = tuple(sizes[axis] for axis in self.axes)
        return placed if placed.shape == shape else np.broadcast_to(placed, shape)

    def points(self, coordinates: Array) -> Array:
        """Return rows of coordinates along the result's axes as the layer's data."""
        if self.axes == self.result_axes:
            return coordinates
        placed = np.zeros((len(coordinates), len(self.axes)))
        placed[:, [self.axes.index(axis) for axis in self.result_axes]] = coordinates
        return placed

    def centres(self, table: Any) -> Array:
        """Return the positions in a table of objects as the layer's data."""
        columns = [table[axis].to_numpy(float) for axis in self.result_axes.lower()]
        return self.points(np.column_stack(columns))


def _transform(layer: Layer, first: int, corner: Array) -> dict[str, Any]:
    """Return the layer's transform from dimension `first` on, with its origin at `corner`."""
    translate = layer.translate
    if corner.any():
        translate = layer.affine.inverse(layer.data_to_world(corner))
    shear = np.eye(layer.ndim)
    if np.ndim(layer.shear) == 1:
        shear[np.triu_indices(layer.ndim, 1)] = layer.shear
    else:
        shear = layer.shear
    return {
        "scale": np.array(layer.scale[first:]),
        "rotate": np.array(layer.rotate[first:, first:]),
        "shear": shear[first:, first:],
        "translate": np.array(translate[first:]),
        "affine": np.array(layer.affine.affine_matrix[first:, first:]),
        "units": layer.units[first:],
        "axis_labels": layer.axis_labels[first:],
    }
