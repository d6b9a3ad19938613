"""Turning a file's marks into an annotation of an image."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.backend.processing.labelling import label_sizes, relabel
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.source.regions import Regions
from napari_moran.io.annotations.choosing import of_kind, to_use
from napari_moran.io.annotations.marks import ANNOTATION, Marks
from napari_moran.io.annotations.outlines import MAX_PIXELS, Runs, paint, runs_inside
from napari_moran.io.annotations.parents import are_parents
from napari_moran.io.annotations.planes import on_planes, stack_sizes, with_named_planes
from napari_moran.io.annotations.regions import drawn_regions
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.io.annotations.units import in_pixels
from napari_moran.io.images.scene import MAX_SIDE

# Beyond MAX_PIXELS, or this, outlines are read as their centres.
MAX_PIXELS_WITH_NO_IMAGE = 50_000_000
# How `write_roi_set` names the slices of one object: its label, perhaps its frame, and the slice.
_SLICE_NAME = re.compile(r"(\d+(?:-t\d+)?)-z\d+")
_PIXEL_RING = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, 0.5], [0.5, -0.5]])


def placed(path: Path, raw: Marks, image: Image | None, settings: AnnotationSettings) -> Annotation:
    """Return the marks as points or, if any is an outline, as labels."""
    every = of_kind(path, raw, settings)
    parents = are_parents(every)
    raw = to_use(path, every.where(~parents), settings)
    marks, how = in_pixels(path, raw, image, settings)
    if parents.any():
        how.append(f"parent annotations ({parents.sum():,}) are regions, not objects")
    marks = on_planes(marks, image, settings)
    axes = "".join(marks.planes) + "YX"
    if image:
        inside = _inside(marks, image)
        if 2 * inside.sum() < len(inside):
            raise InputError(
                f"{(~inside).sum():,} of the {len(inside):,} marks in {path.name} fall outside "
                f"the image; {_likely_cause(path, raw, image, settings)}."
            )
        marks = marks.where(inside, "marks outside the image")
        marks = replace(marks, warnings=marks.warnings + _doubts(marks, image, settings))
    sizes = (stack_sizes(image) | {a: image.sizes[a] for a in "YX"}) if image else {}
    labels = None
    if marks.outlined.any():
        marks, labels = _painted(marks, sizes)
    if not len(marks.yx) and marks.left_out:
        raise InputError(f"{path.name} has only {_losses(marks)}; choose a file with marks in it.")

    names = marks.kinds if marks.names is None else marks.names
    losses = (f"Left out of {path.name}: {_losses(marks)}.",) if marks.left_out else ()
    details: dict[str, Any] = {
        "axes": axes,
        "name": path.stem,
        "names": () if names is None else tuple(names),
        "scores": marks.scores,
        "observers": marks.observers,
        "reading": f"{marks.program}: {', '.join(filter(None, how))}",
        "unused": sum(marks.left_out.values()),
        "warnings": marks.warnings + losses,
    }
    extent = sizes if labels is None else sizes or dict(zip(axes, labels.shape, strict=True))
    if extent and every.outlined.any():
        details["regions"] = partial(_regions, _outlines(path, every, image, settings), extent)
    if labels is not None:
        return Annotation.of_labels(labels, split=False, **details)
    shape = tuple(sizes[axis] for axis in axes) if set(axes) <= set(sizes) else None
    return Annotation(np.column_stack([*marks.planes.values(), marks.yx]), shape=shape, **details)


def placed_regions(path: Path, raw: Marks, image: Image, *, cells: bool) -> Regions:
    """Return the outlines as regions; see `read_region`."""
    settings = AnnotationSettings()
    marks = of_kind(path, raw, settings)
    if not marks.outlined.any():
        raise InputError(f"{path.name} has no outlines; choose a file that has.")
    outlines = _outlines(path, marks, image, settings)
    inside = _inside(replace(outlines, planes={}), image)
    if 2 * inside.sum() < len(inside):
        raise InputError(
            f"{(~inside).sum():,} of the {len(inside):,} outlines in {path.name} fall outside "
            "the image; check that they belong to it."
        )
    return _regions(outlines, stack_sizes(image) | {a: image.sizes[a] for a in "YX"}, cells)


def _outlines(path: Path, raw: Marks, image: Image | None, settings: AnnotationSettings) -> Marks:
    marks, _ = in_pixels(path, raw.where(raw.outlined), image, settings)
    return with_named_planes(marks, image, settings)


def _regions(outlines: Marks, sizes: dict[str, int], cells: bool) -> Regions:
    """Of QuPath's objects, the annotations are the regions and the detections the cells."""
    drawn = np.asarray(outlines.roles == ANNOTATION)
    if drawn.any() and not drawn.all():
        outlines = outlines.where(drawn != cells)
    return drawn_regions(outlines, sizes)


def _losses(marks: Marks) -> str:
    return "; ".join(f"{cause} ({count:,})" for cause, count in marks.left_out.items())


def _inside(marks: Marks, image: Image) -> Array:
    """Return which marks lie in the image; an outline does if its bounds reach into it."""
    low, high = marks.bounds()
    plane = np.array([image.sizes["Y"], image.sizes["X"]])
    inside = ((high >= -0.5) & (low < plane - 0.5)).all(axis=1)
    for axis, places in marks.planes.items():
        inside &= (places >= -0.5) & (places < stack_sizes(image).get(axis, math.inf) - 0.5)
    return inside


def _likely_cause(path: Path, raw: Marks, image: Image, settings: AnnotationSettings) -> str:
    """Return the advice of the first other reading under which the marks fit."""
    others: list[tuple[dict[str, Any], str]] = [
        ({"first_plane": 1}, "they fit if planes count from 1, so set first_plane to 1"),
        ({"first_plane": 0}, "they fit if planes count from 0, so set first_plane to 0"),
        ({"merge_planes": True}, "they lie on planes that it lacks, so give the whole stack"),
        ({"swap_xy": not settings.swap_xy}, "they fit with x and y swapped, so change swap_xy"),
        ({"unit": "px"}, "they fit if they are in pixels, so set the unit to px"),
        ({"unit": "um"}, "they fit if they are in µm, so set the unit to um"),
        ({"unit": "nm"}, "they fit if they are in nm, so set the unit to nm"),
    ]
    for change, advice in others:
        other = settings.replace(**change)
        try:
            marks = on_planes(in_pixels(path, raw, image, other)[0], image, other)
        except InputError:
            continue
        if _inside(marks, image).all() and not _huddled(marks, image):
            return f"{advice}, or check that they belong to this image"
    return "check that they belong to this image, and their unit and the pixel size"


def _huddled(marks: Marks, image: Image) -> bool:
    """Tell whether all marks are in the top left corner, as when µm are taken for pixels."""
    corner = np.array([image.sizes["Y"], image.sizes["X"]]) / 4
    return len(marks.yx) >= 4 and bool((marks.yx.max(axis=0) < corner).all())


def _doubts(marks: Marks, image: Image, settings: AnnotationSettings) -> tuple[str, ...]:
    if marks.rings or settings.unit != "auto" or not _huddled(marks, image):
        return ()
    return ("All marks lie in the image's top left corner; if they should not, set their unit.",)


def _painted(marks: Marks, sizes: dict[str, int]) -> tuple[Marks, Array | None]:
    """Return the marks that cover a pixel, with their labels unless those would be too large."""
    count = len(marks.yx)
    outlines = [
        outline or [np.floor(point + 0.5) + _PIXEL_RING]
        for outline, point in zip(marks.rings or [], marks.yx, strict=True)
    ]
    runs = runs_inside(outlines, (sizes.get("Y", MAX_SIDE), sizes.get("X", MAX_SIDE)))
    areas = runs.areas(count)
    planes = {axis: np.floor(places + 0.5).astype(np.intp) for axis, places in marks.planes.items()}
    for places in planes.values():
        areas[places < 0] = 0
    reach = {axis: places + 1 for axis, places in planes.items()} | {
        "Y": runs.row + 1,
        "X": runs.stop,
    }
    shape = tuple(sizes.get(axis) or int(ends.max(initial=1)) for axis, ends in reach.items())
    empty = "outlines that cover no pixel of their own"
    if math.prod(shape) > (limit := MAX_PIXELS if sizes else MAX_PIXELS_WITH_NO_IMAGE):
        warning = (
            f"The outlines span {' × '.join(f'{n:,}' for n in shape)} pixels, over the limit of "
            f"{limit:,}{'' if sizes else ' with no image'}, so only their centres are read."
        )
        marks = replace(marks, yx=runs.centres(count), warnings=(*marks.warnings, warning))
        return marks.where(areas > 0, empty), None

    labels = np.zeros(shape, np.int32)
    flat = np.zeros(count, np.intp)
    for places, length in zip(planes.values(), shape, strict=False):
        flat = flat * length + places
    # The largest go first, so that a nucleus is not lost under its cell.
    order = np.argsort(-areas[runs.outline], kind="stable")[: np.count_nonzero(areas[runs.outline])]
    ordered = Runs(*(each[order] for each in runs))
    rows = flat[ordered.outline] * shape[-2] + ordered.row
    paint(labels.reshape(-1, shape[-1]), rows, ordered.start, ordered.stop, ordered.outline + 1)
    shown = label_sizes(labels, count)
    if covered := np.count_nonzero(shown < areas):
        warning = (
            f"Outlines overlap: as objects, {covered:,} of them give up pixels to smaller ones; "
            "as regions or cells they stay whole."
        )
        marks = replace(marks, warnings=(*marks.warnings, warning))
    return _slices_joined(marks.where(shown > 0, empty), labels, np.flatnonzero(shown) + 1)


def _slices_joined(marks: Marks, labels: Array, numbers: Array) -> tuple[Marks, Array]:
    """Make one object of the slices that we exported it in; `numbers` are the marks' labels."""
    names = [] if marks.names is None else [_SLICE_NAME.fullmatch(name) for name in marks.names]
    objects = [name[1] for name in names if name]
    if not objects or len(objects) < len(names):
        return marks, labels
    _, firsts, owners = np.unique(objects, return_index=True, return_inverse=True)
    joined = np.zeros(numbers[-1] + 1, np.int32)
    joined[numbers] = numbers[firsts[owners]]
    return marks.where(joined[numbers] == numbers), relabel(labels, joined)
