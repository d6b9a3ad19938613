"""Bringing layers onto the pixels of a result, through world coordinates.

Each reader is made on the GUI thread, and returns a function for any thread.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes

from napari_moran.backend.comparison.marks import Marks, marks_of
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.annotation import Annotation
from napari_moran.io.annotations.outlines import ellipse, fill
from napari_moran.widgets.model.images import axes_of, full_resolution
from napari_moran.widgets.model.layers import origin_of, result_in
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import grid_matrix, labels_reader, region_reader

# Set in the metadata of a layer made by Draw, where each separate stroke is an object.
DRAWN = "drawn"


@dataclass(frozen=True, eq=False)
class Grid:
    """The pixels on which layers are compared: those of `layer`.

    `shape` is that layer's, and None if there are only points and no image.
    """

    layer: Layer
    place: Placement
    shape: tuple[int, ...] | None

    @classmethod
    def of(cls, result: Layer, *fallbacks: Layer | None) -> "Grid":
        """Return a Labels result's own grid, or else that of the first layer that fits."""
        others = [each for each in fallbacks if each is not None and each.ndim == result.ndim]
        layer = result if isinstance(result, Labels) else next(iter(others), result)
        if isinstance(layer, Shapes):
            raise InputError("Shapes have no pixels of their own; open their image too.")
        if layer.ndim > 4:
            raise InputError("Layers of more than four dimensions cannot be compared.")
        shape = None if isinstance(layer, Points) else full_resolution(layer).shape[: layer.ndim]
        axes = axes_of(layer)
        place = Placement.on(layer, axes=axes if set(axes) <= set("TZYX") else "TZYX"[-len(axes) :])
        if result_in(layer) is not None and (origin := origin_of(layer)) is not None:
            place = replace(origin.place, transform=place.transform)
        return cls(layer, place, shape)

    @property
    def key(self) -> tuple[Any, ...]:
        """All that a layer's marks on this grid depend on."""
        place = self.place
        transform = (np.asarray(value).tolist() for value in place.transform.values())
        return self.shape, place.axes, place.result_axes, *map(str, transform)

    @property
    def is_window(self) -> bool:
        """Whether this is a preview of part of a large plane."""
        return "X" in self.place.fixed


def found_reader(layer: Layer, grid: Grid) -> Callable[[], Marks]:
    """Read the result; one of our own keeps its scores and its sub-pixel centres."""
    if (result := result_in(layer)) is not None:
        # The layer lies in the analysed plane, which is so the first on its grid.
        plane = dict.fromkeys(grid.place.fixed, 0)
        return lambda: replace(marks_of(result), plane=plane)
    read = marks_reader(layer, grid)
    return lambda: marks_of(read())


def marks_reader(layer: Layer, grid: Grid) -> Callable[[], Annotation]:
    """Read a Labels, Points or Shapes layer."""
    shared = min(layer.ndim, grid.layer.ndim)
    own = grid.place.axes
    extra = [axis for axis in "TZ" if axis not in own]
    if layer.ndim - shared > len(extra) or (layer.ndim > shared and not isinstance(layer, Points)):
        raise InputError(
            f"“{layer.name}” has {layer.ndim} dimensions and the result {shared}; "
            "analyse the plane that was annotated, or annotate the projection."
        )
    axes = "".join(extra[: layer.ndim - shared]) + own[-shared:]
    matrix = grid_matrix(layer, grid.layer, shared)
    if isinstance(layer, Points):
        return _points_reader(layer, matrix, axes, grid)
    if grid.shape is None:
        raise InputError(f"“{layer.name}” cannot be laid over points; open their image too.")
    if isinstance(layer, Shapes):
        rings = [_moved(vertices, matrix) for vertices in layer.data]
        return partial(_outlined, rings, list(layer.shape_type), grid.shape[-shared:], axes)
    return _labels_reader(layer, matrix, axes, grid)


def scored_reader(region: Layer | None, marks: list[Layer], grid: Grid) -> Callable[[], Any]:
    """Read what is to be scored: inside the region, and under every Labels annotation."""
    if grid.shape is None:
        if region is not None:
            raise InputError("A region needs the pixels of an image; open the points' image.")
        return lambda: None
    read = region and region_reader(region, grid.layer)
    parts: list[Callable[[], Any]] = [lambda: read().labels] if read else []
    for layer in marks:
        if isinstance(layer, Labels):
            matrix = grid_matrix(grid.layer, layer, layer.ndim)
            extent = full_resolution(layer).shape
            parts.append(partial(_covered, matrix, extent, grid.shape[-layer.ndim :]))
    return partial(_common, parts, grid.place)


def differs_only_in_scale(layer: Layer, grid: Grid) -> bool:
    """Tell whether Labels have the grid's shape but not its pixel size, as when opened bare."""
    if not isinstance(layer, Labels) or grid.shape is None or grid.is_window:
        return False
    linear = grid_matrix(layer, grid.layer, 2)[:2, :2]
    same_shape = full_resolution(layer).shape[-2:] == grid.shape[-2:]
    return bool(same_shape and not np.isclose(abs(np.linalg.det(linear)), 1, rtol=0.01))


def _points_reader(layer: Layer, matrix: Array, axes: str, grid: Grid) -> Callable[[], Annotation]:
    points, features = _moved(layer.data, matrix), layer.features
    keep = np.isfinite(points).all(axis=1)
    if grid.is_window and grid.shape:
        keep &= ((points[:, -2:] >= -0.5) & (points[:, -2:] + 0.5 < grid.shape[-2:])).all(axis=1)
    scored = "score" in features and features["score"].dtype.kind in "uif"
    return partial(
        Annotation,
        points[keep],
        axes=axes,
        shape=grid.shape if axes == grid.place.axes else None,
        scores=features["score"].to_numpy()[keep] if scored else None,
        observers=features["observer"].to_numpy()[keep] if "observer" in features else None,
    )


def _labels_reader(layer: Layer, matrix: Array, axes: str, grid: Grid) -> Callable[[], Annotation]:
    assert grid.shape is not None
    data, name, drawn = full_resolution(layer), layer.name, layer.metadata.get(DRAWN)
    in_place = np.allclose(matrix[-3:, -3:], np.eye(3), atol=1e-6)
    if differs_only_in_scale(layer, grid):
        raise InputError(
            f"“{name}” has the result's shape but another pixel size, so it does not lie on "
            "it; press “Lay on the result”."
        )
    if in_place and not grid.is_window and data.shape[-2:] != grid.shape[-2:]:
        raise InputError(
            f"“{name}” has shape {data.shape} and the result {grid.shape}; choose one drawn on "
            "this image or, if it is a crop, move it into place."
        )
    resample = labels_reader(layer, grid.layer)
    whole = not in_place and not grid.is_window and data.ndim == 2

    def read() -> Annotation:
        labels = resample()
        if whole and 2 * np.count_nonzero(labels) < np.count_nonzero(data) * _area(matrix):
            raise InputError(
                f"Most of “{name}” lies outside the result; check its scale and position."
            )
        return Annotation.of_labels(_strokes(labels) if drawn else labels, axes=axes)

    return read


def _strokes(labels: Array) -> Array:
    from skimage.measure import label

    return np.asarray(label(labels))


def _area(matrix: Array) -> float:
    return abs(float(np.linalg.det(matrix)))


def _moved(points: Array, matrix: Array) -> Array:
    """Apply an affine matrix to the last columns; rounding must not tip a half pixel over."""
    moved, count = np.array(points, float), len(matrix) - 1
    moved[:, -count:] = moved[:, -count:] @ matrix[:-1, :-1].T + matrix[:-1, -1]
    return moved.round(9)


def _outlined(
    rings: list[Array], kinds: list[str], shape: tuple[int, ...], axes: str
) -> Annotation:
    labels, unused = np.zeros(shape, np.int32), 0
    for number, (ring, kind) in enumerate(zip(rings, kinds, strict=True), 1):
        plane = np.floor(ring[0, :-2] + 0.5).astype(int)
        if kind == "line" or len(ring) < 3:
            unused += 1
        elif ((plane >= 0) & (plane < shape[:-2])).all():
            flat = ellipse(ring[:, -2:]) if kind == "ellipse" else ring[:, -2:]
            window, inside = fill([flat], shape[-2:])
            labels[(*plane, *window)][inside] = number
    if len(shape) == 2 and 2 * np.count_nonzero(np.unique(labels)) < len(rings) - unused:
        raise InputError("Most of the shapes lie outside the result; check their scale.")
    warnings = (f"Lines enclose nothing; {unused} left out.",) if unused else ()
    return Annotation.of_labels(labels, split=False, axes=axes, warnings=warnings)


def _covered(matrix: Array, extent: tuple[int, ...], shape: tuple[int, ...]) -> Array | None:
    """Return which pixels of a grid lie under a layer of shape `extent`; None if all do."""

    def under(places: Any) -> Array:
        inside = np.array(True)
        for row, length in zip(matrix[:-1], extent, strict=True):
            at = row[-1] + sum(step * place for step, place in zip(row, places, strict=False))
            inside = inside & (at >= -0.5) & (at <= length - 0.5)
        return inside

    if under(np.ix_(*[[0, length - 1] for length in shape])).all():
        return None
    return under(np.ix_(*map(range, shape)))


def _common(parts: list[Callable[[], Any]], place: Placement) -> Array | None:
    common = None
    for part in parts:
        if (mask := part()) is not None:
            axes = place.axes[-mask.ndim :]
            others = tuple(at for at, axis in enumerate(axes) if axis not in place.result_axes)
            mask = (mask > 0).any(axis=others) if others else mask > 0
            common = mask if common is None else common & mask
    if common is not None and not common.any():
        raise InputError("Nothing of the result lies in the region and under the annotation.")
    return common
