"""Masks and label images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.backend.results.annotation import Annotation, is_picture
from napari_moran.io.annotations.choosing import is_named
from napari_moran.io.annotations.outlines import MAX_PIXELS
from napari_moran.io.annotations.planes import stack_sizes
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.io.images.read import read_image

_WHITE = 0xFFFFFF
# What covers this share of a mask's border is its background.
_SURROUND = 0.9


def read_mask(path: Path, image: Image | None, settings: AnnotationSettings) -> Annotation:
    """Return the objects of a mask or label image, by its stored values, not its look-up table."""
    mask = read_image(path, lazy=True)
    if mask.data.size > MAX_PIXELS:
        raise InputError(
            f"{path.name} has over {MAX_PIXELS:,} pixels, the limit for a mask; crop it."
        )
    if image and "S" in mask.axes:  # tifffile stores three or four planes as the colours of one
        sizes = stack_sizes(image) | {axis: image.sizes[axis] for axis in "YX"}
        if mask.data.shape == tuple(sizes.values()):
            mask = replace(mask, axes="".join(sizes), channel_names=())
    values = _values(path, mask, settings)
    axes = "".join(stack_sizes(mask)) + "YX"
    if settings.swap_xy:
        values = values.swapaxes(-1, -2)
    if settings.merge_planes:
        values, axes = values.reshape(-1, *values.shape[-2:]).max(axis=0), "YX"
    if image:
        axes = _fitted_axes(path, values.shape, axes, image)
    warnings = []
    if path.suffix.lower() in (".jpg", ".jpeg"):
        values = values > 127
        warnings.append(
            f"JPEG blurs a mask, so {path.name} is cut at half white; prefer TIFF or PNG."
        )
    low, high = values.min(), values.max()
    if low < high and ((values == low) | (values == high)).all():
        rim = np.concatenate([values[..., [0, -1], :], values[..., [0, -1]]], axis=None)
        inverted = np.mean(rim == high) > _SURROUND if settings.invert is None else settings.invert
        marked = low if inverted else high
        values, how = values == marked, f"mask: objects have the value {float(marked):g}"
        if inverted and not settings.invert:
            warnings.append(
                f"{path.name} has its higher value along its border, so the lower is taken as "
                "the objects; if that is the background, switch Invert mask off (invert=False)."
            )
        elif (share := np.mean(rim == marked)) > 0.5:
            warnings.append(
                f"The objects of {path.name} cover {share:.0%} of its border; "
                "if they are the background, invert the mask (invert)."
            )
    elif settings.invert and low < high:
        raise InputError(f"{path.name} has more than two values, so it cannot be inverted.")
    else:
        how = "label image: each value above 0 is one object"
        if is_picture(values):
            raise InputError(
                f"{path.name} changes from pixel to pixel, like a picture; choose a mask or labels."
            )
    try:
        return Annotation.of_labels(
            values, axes=axes, name=mask.name, reading=how, warnings=tuple(warnings)
        )
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _values(path: Path, mask: Image, settings: AnnotationSettings) -> Array:
    """Return one value a pixel, along (T,) (Z,) Y, X."""
    values, axes = np.asarray(mask.data), mask.axes
    if "C" in axes:
        names = mask.channel_names or tuple(map(str, range(mask.sizes["C"])))
        chosen = [at for at, name in enumerate(names) if is_named(name, settings.only or "\0")]
        if not chosen:
            raise InputError(
                f"{path.name} has several channels; set `only` to one of: {', '.join(names):.200}."
            )
        values, axes = values.take(chosen[0], axes.index("C")), axes.replace("C", "")
    if "S" in axes:
        samples = np.moveaxis(values, axes.index("S"), 0)[:3]
        grey = len(samples) < 3 or (samples == samples[0]).all() or path.suffix.lower()[1:3] == "jp"
        values, axes = samples[0] if grey else _colours(samples), axes.replace("S", "")
    if len(axes) != len(stack_sizes(mask)) + 2:
        raise InputError(f"{path.name} has the axes {mask.axes}; save a mask of at most TZYX.")
    if "Q" in axes:
        for axis in stack_sizes(mask):
            axes = axes if axis in axes else axes.replace("Q", axis, 1)
    return values.transpose([axes.index(axis) for axis in "TZYX" if axis in axes])


def _colours(samples: Array) -> Array:
    """Return a number for each colour; the background is black, or else white."""
    red, green, blue = samples.astype(np.int64)
    base = 256**samples.dtype.itemsize if samples.dtype.itemsize <= 2 else 2**16
    packed = (red * base + green) * base + blue
    if np.count_nonzero(packed == _WHITE) > np.count_nonzero(packed == 0):
        packed = _WHITE - packed
    numbers = np.unique(np.append(packed, 0))
    return np.searchsorted(numbers, packed)


def _fitted_axes(path: Path, shape: tuple[int, ...], axes: str, image: Image) -> str:
    """Return the image's names for the mask's axes; a stack's planes go by either name."""
    sizes = stack_sizes(image) | {axis: image.sizes[axis] for axis in "YX"}
    for named in (axes, "TYX", "ZYX"):
        if tuple(sizes.get(axis) for axis in named) == shape:
            return named
    advice = "choose a mask made on this image, with no cropping or scaling"
    if shape[-2:] == (sizes["X"], sizes["Y"]) != (sizes["Y"], sizes["X"]):
        advice = "it fits with x and y swapped, so change swap_xy if it belongs to this image"
    raise InputError(
        f"{path.name} has shape {shape} and the image {tuple(sizes.values())}; {advice}."
    )
