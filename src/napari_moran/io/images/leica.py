"""Leica LIF files."""

import math
from collections.abc import Iterator
from pathlib import Path

import liffile
import numpy as np

from napari_moran.backend.image import Array
from napari_moran.io.images.scene import (
    Acquisition,
    KeptOpen,
    Scene,
    Window,
    by_planes,
    refuse_absurd,
    refuse_many_planes,
)

# Emission and excitation wavelengths, and the tiles of a mosaic.
_AXES = {"λ": "E", "Λ": "E", "M": "R"}


def scenes(path: Path) -> Iterator[Scene]:
    """Yield each image; raw photon streams of lifetime imaging are not images."""
    opened = KeptOpen(path, liffile.LifFile(path))
    for image in opened.file.images:
        if isinstance(image, liffile.LifImage) and image.ndim >= 2:
            refuse_absurd(path, image.shape, image.dtype, path.stat().st_size)
            yield _scene(opened, image)


def _scene(opened: KeptOpen[liffile.LifFile], image: liffile.LifImage) -> Scene:
    frame_shape = tuple(image.frames.frame_shape)

    def read_frame(index: tuple[int, ...], window: Window) -> Array:
        with opened.lock:
            place = dict(zip(image.dims, index, strict=False))
            return image.frame(out=None, **place)[window]

    steps = {
        axis: abs(places[-1] - places[0]) / (len(places) - 1)
        for axis, places in image.coords.items()
        if axis in ("X", "Y", "Z", "T") and len(places) > 1
    }
    channels = image.xml_element.findall("Data/Image/ImageDescription/Channels/*")
    # A look-up table's name tells channels apart, and says nothing of a lone one.
    names = tuple(channel.get("LUTName", "") for channel in channels if len(channels) > 1)
    axes = "".join(_AXES.get(axis, axis if len(axis) == 1 else "Q") for axis in image.dims)
    outer = tuple(image.shape[: -len(frame_shape)])
    refuse_many_planes(opened.path, count := math.prod(outer))
    # A series that was stopped keeps its planned size, and other series' bytes follow its own.
    held = image.memory_block.size // (image.nbytes // count)
    stamps, stamp = image.timestamps, None
    if stamps is not None and len(stamps) in (held, count) and held:
        stamp = ((stamps - stamps[0]) / np.timedelta64(1, "s")).__getitem__
    scene = Scene(
        image.path,
        axes,
        image.dtype,
        (by_planes(tuple(image.shape), image.dtype, frame_shape, read_frame),),
        {axis: step * 1e6 for axis, step in steps.items() if axis != "T"},
        "LIF metadata",
        names,
        acquisition=Acquisition("the LIF file's", stamp, steps.get("T", 0)),
        bit_depth=max((int(channel.get("Resolution", 0)) for channel in channels), default=0),
    )
    return scene.holding((np.arange(count) < held).reshape(outer))
