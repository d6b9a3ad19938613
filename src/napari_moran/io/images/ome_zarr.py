"""OME-Zarr folders: single images, plates and converted files with several series."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import zarr

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import (
    HARMLESS_BYTES,
    MAX_COMPRESSION,
    MAX_PLANES,
    Acquisition,
    Level,
    Scene,
    is_specimen,
    refuse_absurd,
)
from napari_moran.io.images.times import in_seconds
from napari_moran.io.reading import JsonObject

# A field lies in a column, in a row, in the plate.
_DEEPEST = 3
_AXIS_TYPES = {"time": "T", "channel": "C"}


def scenes(path: Path) -> Iterator[Scene]:
    """Yield each image, with its pyramid; a slide's label and overview are left out."""
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        scene = Scene("", "Q" * (root.ndim - 2) + "YX", root.dtype, (_level(root),))
        yield _as_stored(scene, path, root)
        return
    listed = _listed_names(path)
    found = [
        (_scene(path, group, attributes), _title(attributes) or listed.get(group.path, ""), group)
        for group, attributes in _images(root, _DEEPEST)
    ]
    if not found:
        raise InputError(f"{path.name} holds no OME-Zarr image; choose the folder of an image.")
    specimens = [
        (scene, title, group)
        for scene, title, group in found
        if is_specimen(title) and not group.path.startswith("labels/")
    ]
    for scene, title, group in specimens or found:
        yield replace(scene, name=f"{group.path} {title}".strip())


def _images(group: zarr.Group, depth: int) -> Iterator[tuple[zarr.Group, JsonObject]]:
    attributes: JsonObject = dict(group.attrs)
    attributes = attributes.get("ome", attributes)
    if "multiscales" in attributes:
        yield group, attributes
    elif depth:
        for _, child in sorted(group.groups(), key=lambda item: (len(item[0]), item[0])):
            yield from _images(child, depth - 1)


def _title(attributes: JsonObject) -> str:
    return str(attributes["multiscales"][0].get("name") or "").strip("/")


def _listed_names(path: Path) -> dict[str, str]:
    """Return the names that bioformats2raw keeps apart from its numbered series."""
    with suppress(OSError, ElementTree.ParseError):
        images = ElementTree.parse(path / "OME" / "METADATA.ome.xml").findall("{*}Image")
        return {str(number): image.get("Name", "") for number, image in enumerate(images)}
    return {}


def _scene(path: Path, group: zarr.Group, attributes: JsonObject) -> Scene:
    pyramid = attributes["multiscales"][0]
    stored = (group[dataset["path"]] for dataset in pyramid["datasets"])
    arrays = [array for array in stored if isinstance(array, zarr.Array)]
    # The first versions of the format had no axes, and the next ones only their names.
    listed = pyramid.get("axes", "tczyx"[-arrays[0].ndim :])
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in listed]
    axes = "".join(map(_letter, described))
    scale = np.ones(len(axes))
    for holder in (pyramid, pyramid["datasets"][0]):
        for transform in holder.get("coordinateTransformations") or []:
            scale *= transform.get("scale", 1)
    steps = {
        letter: (step, axis.get("unit"))
        for letter, axis, step in zip(axes, described, scale, strict=True)
    }
    channels = (attributes.get("omero") or {}).get("channels", [])
    scene = Scene(
        "",
        axes,
        arrays[0].dtype,
        tuple(map(_level, arrays)),
        {letter: in_micrometres(*steps[letter]) for letter in "ZYX" if letter in steps},
        "OME-Zarr metadata",
        tuple(str(channel.get("label") or "") for channel in channels),
        acquisition=Acquisition("OME-Zarr's", interval_s=in_seconds(*steps.get("T", (0, "s")))),
    )
    # Chunks of zeros are not stored, and labels may have little else.
    return scene if "image-label" in attributes else _as_stored(scene, path, arrays[0])


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return name if name in tuple("TCZYX") else _AXIS_TYPES.get(axis.get("type", ""), "Q")


def _level(array: zarr.Array) -> Level:
    return Level(array.shape, lambda window: np.asarray(array[window]), array.chunks)


def _as_stored(scene: Scene, path: Path, array: zarr.Array) -> Scene:
    """Hold the declared shape against the chunks that are there."""
    refuse_absurd(path, scene.shape, scene.dtype)
    folder = path / array.path
    sizes = accumulate(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if scene.nbytes > HARMLESS_BYTES and all(n * MAX_COMPRESSION < scene.nbytes for n in sizes):
        problem = (
            f"claims {' × '.join(f'{n:,}' for n in scene.shape)} pixels, and the limit is "
            f"{MAX_COMPRESSION:,} times what it stores; copy or export it again"
        )
        return replace(scene, problem=problem)
    if not scene.axes.startswith("T") or not 1 < math.prod(scene.shape[:-2]) <= MAX_PLANES:
        return scene
    return scene.holding(_written_planes(folder, array))


def _written_planes(folder: Path, array: zarr.Array) -> Array:
    """Tell where a time-lapse stopped. Earlier planes with no chunk are true zeros."""
    outer, steps = array.shape[:-2], (array.shards or array.chunks)[:-2]
    last = tuple((length - 1) // step for length, step in zip(outer, steps, strict=True))
    written = np.zeros(outer, bool)
    if (folder / array.metadata.encode_chunk_key((*last, 0, 0))).exists():
        return ~written
    for file in folder.rglob("*"):
        place = [int(n) for n in re.findall(r"\d+", str(file.relative_to(folder)))]
        if len(place) == array.ndim:
            written[tuple(slice(n * k, n * k + k) for n, k in zip(place, steps, strict=False))] = 1
    frames = np.flatnonzero(written.reshape(len(written), -1).any(axis=1))
    if not len(frames):
        return ~written
    end = frames[-1]
    written[: end if end and written[:end].all() else end + 1] = True
    return written
