"""Reading the files of one field as the channels of one image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.io.images.read import read_image


def read_images(paths: Sequence[Path], series: int, stains: Sequence[str] = ()) -> list[Image]:
    """Read one scene of each file; files that are `stains` of one field give one image."""
    return as_one([read_image(path, series) for path in paths], stains)


def as_one(images: list[Image], stains: Sequence[str]) -> list[Image]:
    """Return the images as the channels of one, if they are `stains`."""
    if len(images) == 1 and images[0].sizes.get("C", 1) * images[0].sizes.get("S", 1) > 1:
        return images
    return [as_channels(images, stains)] if stains else images


def as_channels(images: Sequence[Image], names: Sequence[str]) -> Image:
    """Return images of one channel each as the channels of one."""
    first = images[0]
    if len(images) == 1:
        return replace(first, channel_names=tuple(names))
    planes = [only_channel(image) for image in images]
    for image, plane in zip(images, planes, strict=True):
        if plane.shape != planes[0].shape:
            raise InputError(
                f"{first.name} has shape {planes[0].shape} and {image.name} {plane.shape}; "
                "the channels of a field must fit each other."
            )
    stated = [image.exposures_ms[0] for image in images if image.exposures_ms]
    return replace(
        first,
        data=_stacked(planes),
        axes="C" + first.axes.replace("C", "").replace("S", ""),
        channel_names=tuple(names),
        exposures_ms=tuple(stated) if len(stated) == len(images) else (),
        bit_depth=first.bit_depth if len({each.bit_depth for each in images}) == 1 else None,
    )


def with_channel(image: Image, other: Image, name: str) -> Image:
    """Return an image with another file's only channel added to its own."""
    if "C" not in image.axes:
        own = image.channel_names[:1] or ("image",)
        return as_channels([image, other], (*own, name))
    at, data = image.axes.index("C"), image.data
    data = data if isinstance(data, np.ndarray) else _chunked(data)
    axes, count = image.axes.replace("C", ""), image.sizes["C"]
    parts = [replace(image, data=data[(slice(None),) * at + (c,)], axes=axes) for c in range(count)]
    names = image.channel_names or tuple(map(str, range(count)))
    return replace(as_channels([*parts, other], (*names, name)), exposures_ms=())


def _stacked(planes: Sequence[Array]) -> Array:
    """Join arrays along a new first axis; what is still on disk stays there."""
    if all(isinstance(plane, np.ndarray) for plane in planes):
        return np.stack(planes)
    import dask.array as da

    return da.stack([_chunked(plane) for plane in planes])  # type: ignore[no-any-return]


def _chunked(data: Array) -> Array:
    import dask.array as da

    if isinstance(data, da.Array):
        return data  # type: ignore[return-value]
    chunks = (*(1 for _ in data.shape[:-2]), 4096, 4096)
    return da.from_array(data, chunks, name=False, meta=np.empty((0,) * len(chunks), data.dtype))  # type: ignore[no-any-return]


def only_channel(image: Image) -> Array:
    """Return the pixels with no axis C or S; a channel may have been exported in a colour."""
    data, axes = image.data, image.axes
    if image.sizes.get("C", 1) > 1:
        raise InputError(
            f"{image.name} has several channels, and its name says that it is one; "
            "say how the files are named (--names)."
        )
    if "S" in axes:
        colours = np.moveaxis(np.asarray(data), axes.index("S"), 0)
        data, axes = colours[: 3 if len(colours) > 2 else 1].max(axis=0), axes.replace("S", "")
    if "C" in axes:
        data = data if isinstance(data, np.ndarray) else _chunked(data)
        data = data[(slice(None),) * axes.index("C") + (0,)]
    return data  # type: ignore[no-any-return]
