"""A Shapes or Labels layer as a region on another layer's pixels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from napari.layers import Labels, Layer, Shapes

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.source.regions import Region, Regions
from napari_moran.widgets.model.images import full_resolution


def is_region(layer: Layer) -> bool:
    """Tell whether a layer can limit an analysis."""
    return isinstance(layer, Shapes | Labels)


def grid_matrix(source: Layer, target: Layer, ndim: int) -> Array:
    """Return the affine matrix from `source`'s last `ndim` data coordinates to `target`'s."""
    return np.asarray(np.linalg.inv(_to_world(target, ndim)) @ _to_world(source, ndim))


def region_reader(region: Layer, target: Layer) -> Callable[[], Regions]:
    """Return a function for any thread that gives regions on `target`'s last dimensions.

    Shapes are numbered from 1, named by their feature "name", and apply to every plane. They,
    and the outlines of a file that were not painted on, stay whole where they overlap.
    """
    if isinstance(region, Shapes):
        matrix = grid_matrix(region, target, 2)
        rings = [vertices[:, -2:] @ matrix[:2, :2].T + matrix[:2, 2] for vertices in region.data]
        names = [str(name) for name in region.features.get("name", ())]
        shape = full_resolution(target).shape[: target.ndim][-2:]
        return partial(_filled, rings, list(region.shape_type), names, shape)
    return partial(_as_opened, labels_reader(region, target), region.metadata.get("annotation"))


def labels_reader(labels: Layer, target: Layer) -> Callable[[], Array]:
    """Return a function for any thread that gives Labels on `target`'s last dimensions."""
    ndim = min(labels.ndim, target.ndim)
    shape = full_resolution(target).shape[: target.ndim][-ndim:]
    return partial(_resampled, full_resolution(labels), grid_matrix(target, labels, ndim), shape)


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


def _filled(
    rings: list[Array], kinds: list[str], names: list[str], shape: tuple[int, ...]
) -> Regions:
    from napari_moran.io.annotations.outlines import ellipse, fill

    outlines = []
    for ring, kind, name in zip(rings, kinds, names or [""] * len(rings), strict=True):
        box, inside = (slice(0, 0),) * 2, np.zeros((0, 0), bool)
        if kind != "line" and len(ring) > 2:
            box, inside = fill([ellipse(ring) if kind == "ellipse" else ring], shape)
        outlines.append(Region(name, box, inside))
    regions = Regions.of(outlines, shape)
    return regions if names else replace(regions, names={})


def _as_opened(read: Callable[[], Array], marks: Annotation | None) -> Regions:
    """A layer has lost its file's names and overlaps; they hold until it is changed."""
    labels = read()
    opened = None if marks is None else marks.labels
    if (
        marks is not None
        and opened is not None
        and np.array_equal(labels.squeeze(), opened.squeeze())
    ):
        return marks.as_regions()
    return Regions(labels)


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
