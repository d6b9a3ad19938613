"""A Shapes or Labels layer as a region on another layer's pixels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from napari.layers import Labels, Layer, Shapes

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.widgets.model.images import full_resolution


def is_region(layer: Layer) -> bool:
    """Tell whether a layer can limit an analysis."""
    return isinstance(layer, Shapes | Labels)


def grid_matrix(source: Layer, target: Layer, ndim: int) -> Array:
    """Return the affine matrix from `source`'s last `ndim` data coordinates to `target`'s."""
    return np.asarray(np.linalg.inv(_to_world(target, ndim)) @ _to_world(source, ndim))


def region_reader(region: Layer, target: Layer) -> Callable[[], Array]:
    """Return a function for any thread that gives labels on `target`'s last dimensions.

    Shapes are numbered from 1, and apply to every plane.
    """
    shape = full_resolution(target).shape[: target.ndim]
    if isinstance(region, Shapes):
        matrix = grid_matrix(region, target, 2)
        rings = [vertices[:, -2:] @ matrix[:2, :2].T + matrix[:2, 2] for vertices in region.data]
        return partial(_filled, rings, list(region.shape_type), shape[-2:])
    ndim = min(region.ndim, target.ndim)
    data = full_resolution(region)
    return partial(_resampled, data, grid_matrix(target, region, ndim), shape[-ndim:])


def _to_world(layer: Layer, ndim: int) -> Array:
    corners = np.eye(layer.ndim + 1, layer.ndim)[-ndim - 1 :]
    world = np.array([layer.data_to_world(corner) for corner in corners])[:, -ndim:]
    world *= [
        (1 * unit).m_as("micrometer") if unit.is_compatible_with("micrometer") else 1
        for unit in layer.units[-ndim:]
    ]
    matrix = np.eye(ndim + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = (world[:-1] - world[-1]).T, world[-1]
    return matrix


def _filled(rings: list[Array], kinds: list[str], shape: tuple[int, ...]) -> Array:
    from napari_moran.io.annotations.outlines import ellipse, fill

    labels = np.zeros(shape, np.int32)
    for number, (ring, kind) in enumerate(zip(rings, kinds, strict=True), 1):
        if kind != "line" and len(ring) > 2:
            window, inside = fill([ellipse(ring) if kind == "ellipse" else ring], shape)
            labels[window][inside] = number
    return labels


def _resampled(labels: Array, matrix: Array, shape: tuple[int, ...]) -> Array:
    if labels.ndim > len(shape):
        raise InputError(
            "The region has more dimensions than the image; draw it as Shapes, or in 2-D."
        )
    if labels.shape == shape and np.allclose(matrix, np.eye(len(matrix)), atol=1e-6):
        return np.array(labels)
    from scipy import ndimage as ndi

    options = {"output_shape": shape, "order": 0, "mode": "grid-constant"}
    return np.asarray(ndi.affine_transform(np.asarray(labels), matrix, **options))
