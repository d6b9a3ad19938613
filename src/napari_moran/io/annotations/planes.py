"""Putting marks on an image's slices and frames."""

from dataclasses import replace

import numpy as np

from napari_moran.backend.image import Array, Image
from napari_moran.io.annotations.marks import Marks
from napari_moran.io.annotations.settings import AnnotationSettings


def stack_sizes(image: Image) -> dict[str, int]:
    """Return the lengths of T and Z, in that order; an unexplained axis stands in for either."""
    sizes = {axis: length for axis, length in image.sizes.items() if axis in "TZ" and length > 1}
    for axis, length in reversed(list(zip(image.axes, image.data.shape, strict=True))):
        if axis == "Q" and length > 1:
            sizes.setdefault("T" if "Z" in sizes else "Z", length)
    return dict(sorted(sizes.items()))


def on_planes(marks: Marks, image: Image | None, settings: AnnotationSettings) -> Marks:
    """Return the marks that have a place along each of the axes that matter."""
    marks = with_named_planes(marks, image, settings)
    placed = np.ones(len(marks.yx), bool)
    for places in marks.planes.values():
        placed &= np.isfinite(places)
    return marks.where(placed, "marks with no slice or frame")


def with_named_planes(marks: Marks, image: Image | None, settings: AnnotationSettings) -> Marks:
    """Return marks whose `planes` are those of T and Z that matter, in that order."""
    if settings.merge_planes:
        return replace(marks, planes={})
    sizes = stack_sizes(image) if image else {}
    channels = settings.channel_count or (image.sizes.get("C", 1) if image else 1)
    planes = _unflattened(_without_channels(marks, image), channels, sizes)
    varying = [axis for axis, places in planes.items() if _varies(places)]
    warnings = marks.warnings
    if image is None:
        planes = {axis: places for axis, places in planes.items() if np.nan_to_num(places).any()}
        if planes and "I" in marks.planes and not settings.channel_count:
            warnings += (
                "Fiji counts channels among its planes, and one channel is assumed; "
                "if there were more, give the image or set channel_count.",
            )
    elif len(sizes) == 1 and len(varying) <= 1 and planes:
        # ImageJ calls a movie's frames slices, and trackers call any planes frames.
        (axis,) = sizes
        telling = varying or [a for a, places in planes.items() if np.nan_to_num(places).any()]
        source = (
            axis
            if axis in telling or (not telling and axis in planes)
            else (telling or list(planes))[0]
        )
        planes = {axis: planes[source]}
    else:
        planes = {axis: planes[axis] for axis in planes if axis in sizes or axis in varying}
        if planes.keys() - sizes.keys():
            warnings += (
                "The marks lie on slices or frames that the image does not have; "
                "if it is a projection, merge the planes (merge_planes).",
            )
    return replace(marks, planes=dict(sorted(planes.items())), warnings=warnings)


def _without_channels(marks: Marks, image: Image | None) -> dict[str, Array]:
    """Name the axes of marks on an array that has all its channels, as napari's reader gives."""
    columns = [marks.planes[axis] for axis in "QTZ" if axis in marks.planes]
    leading = image.axes.removesuffix("S").removesuffix("YX") if image else ""
    if not (image and marks.by_position and len(columns) == len(leading) and {*"CS"} & {*leading}):
        return {axis: places for axis, places in marks.planes.items() if axis != "Q"}
    for axis in stack_sizes(image):
        leading = leading if axis in leading else leading.replace("Q", axis, 1)
    return {axis: places for axis, places in zip(leading, columns, strict=True) if axis in "TZ"}


def _unflattened(
    planes: dict[str, Array], channels: int, sizes: dict[str, int]
) -> dict[str, Array]:
    """Turn ImageJ's count, which runs through channels, then slices, then frames, into Z and T."""
    planes = dict(planes)
    if "I" in planes:
        counted = np.floor(planes.pop("I") / channels)
        parts = {"T" if list(sizes) == ["T"] else "Z": counted}
        if len(sizes) == 2:
            frames = np.floor(counted / sizes["Z"])
            parts = {"T": frames, "Z": counted - frames * sizes["Z"]}
        for axis, places in parts.items():
            planes[axis] = np.where(np.isnan(places), planes.get(axis, np.nan), places)
    return planes


def _varies(places: Array) -> bool:
    known = places[np.isfinite(places)]
    return bool(known.size and known.min() < known.max())
