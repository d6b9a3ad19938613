"""Zeiss CZI files."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from _pylibCZIrw import SubBlockInfo
from pylibCZIrw.czi import CziReader

from napari_moran.backend.image import Array
from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import (
    Acquisition,
    Scene,
    Window,
    by_planes,
    refuse_many_planes,
    window_shape,
)
from napari_moran.io.images.times import in_seconds
from napari_moran.io.reading import UNPARSABLE, damaged

_TYPES = {"Gray8": "u1", "Gray16": "u2", "Bgr24": "u1", "Bgr48": "u2"}
# Views, blocks and rotations are separate pictures; illuminations and phases are unexplained.
_OUTER_AXES = {"V": "R", "B": "R", "R": "R", "I": "Q", "H": "Q", "T": "T", "C": "C", "Z": "Z"}
_CHUNK = 2048
_IMAGE = "Metadata/Information/Image"
# The file's header ends with where its directories of tiles and of attachments begin.
_HEADER = struct.Struct("<84xq12xq")
_ATTACHMENT = struct.Struct("<12xq20x8s80x")
# A segment's content follows its own header and that of its kind.
_SEGMENT_HEADER, _CONTENT = 32, 288


class Tile(NamedTuple):
    """A stored piece of a plane; `box` is its left, top, right and bottom."""

    place: dict[str, int]
    box: tuple[int, int, int, int]
    pixel_type: str


def scenes(path: Path) -> Iterator[Scene]:
    """Yield each scene, with its tiles put together."""
    with path.open("rb") as raw:
        directory, attachments = _HEADER.unpack(raw.read(_HEADER.size))
    if not 0 < directory < path.stat().st_size:
        raise damaged(path, "it ends before its list of planes")
    file = CziReader(str(path))
    root = ElementTree.fromstring(file.raw_metadata or "<none/>")
    spacing = {
        distance.get("Id", ""): in_micrometres(distance.findtext("Value"), "m")
        for distance in root.iterfind("Metadata/Scaling/Items/Distance")
    }
    channels = root.findall(f"{_IMAGE}/Dimensions/Channels/*")
    listed = root.iterfind(f"{_IMAGE}/Dimensions/S/Scenes/*")
    names = {each.get("Index"): _scene_name(each) for each in listed}
    stamps = _stamps(path, attachments, root)
    interval = in_seconds(root.findtext(f"{_IMAGE}/Dimensions/T/Positions/Interval/Increment"), "s")
    bits = root.findtext(f"{_IMAGE}/ComponentBitCount", "")
    by_scene = _tiles(file)
    tiles = [tile for own in by_scene.values() for tile in own]
    spans = {
        axis: range(min(places), max(places) + 1)
        for axis in _OUTER_AXES
        if (places := {tile.place[axis] for tile in tiles if axis in tile.place})
    }
    refuse_many_planes(path, int(np.prod([float(len(span)) for span in spans.values()])))
    # A part that was cut from a larger file may list all of that file's channels and times.
    if len(channels) > spans.get("C", range(1))[-1]:
        channels = [channels[at] for at in spans.get("C", range(1))]
    if len(stamps) > spans.get("T", range(1))[-1]:
        stamps = stamps[spans.get("T", range(1)).start :]
    for number, own in sorted(by_scene.items(), key=lambda item: item[0] or 0):
        scene = _scene(file, number, own, spans)
        times = np.append(stamps, np.nan).take(scene.plane_places("T"), mode="clip")
        yield replace(
            scene,
            name=names.get(str(number), ""),
            spacing_um=spacing,
            spacing_source="CZI metadata",
            channel_names=tuple(each.get("Name", "") for each in channels),
            exposures_s=tuple(in_seconds(each.findtext("ExposureTime"), "ns") for each in channels),
            bit_depth=int(bits) if bits.isdecimal() else 0,
            acquisition=Acquisition(
                "the CZI file's", times.__getitem__, interval if "T" in spans else 0
            ),
        )


def _scene_name(scene: ElementTree.Element) -> str:
    """On a plate the name is only that of the position, so the well is put before it."""
    name, shape = scene.get("Name", ""), scene.find("Shape")
    well = "" if shape is None else shape.get("Name", "")
    return name if well in name else f"{well} {name}".strip()


def _tiles(file: CziReader) -> dict[int | None, list[Tile]]:
    """Return each scene's tiles at full resolution; the library's own bounds all start at 0."""
    found = defaultdict(list)

    def add(_: int, block: SubBlockInfo) -> bool:
        at, place = block.logicalRect, block.coordinate.to_dict()
        if block.physicalSize.w >= at.w:
            box = (at.x, at.y, at.x + at.w, at.y + at.h)
            found[place.get("S")].append(Tile(place, box, block.pixelType.name))
        return True

    file.enumerate_subblocks(add)
    return found


def _scene(
    file: CziReader, number: int | None, tiles: list[Tile], spans: dict[str, range]
) -> Scene:
    types = {tile.place.get("C"): tile.pixel_type for tile in tiles}
    dtype = np.result_type(*(_TYPES.get(each, "f4") for each in types.values()))
    samples = (3,) if any(each.startswith("Bgr") for each in types.values()) else ()
    left, top = (min(tile.box[side] for tile in tiles) for side in (0, 1))
    right, bottom = (max(tile.box[side] for tile in tiles) for side in (2, 3))

    def read_plane(index: tuple[int, ...], window: Window) -> Array:
        rows, columns = window[:2]
        height, width = window_shape(window[:2])
        part = (left + columns.start, top + rows.start, width, height)
        plane = {axis: span[at] for (axis, span), at in zip(spans.items(), index, strict=True)}
        pixels = file.read(roi=part, plane=plane, scene=number, pixel_type=types[plane.get("C")])
        if not samples:
            return np.asarray(pixels[..., 0])
        return np.broadcast_to(pixels[..., ::-1], (height, width, 3))[..., window[2]].copy()

    stored = np.zeros([len(span) for span in spans.values()], bool)
    for tile in tiles:
        stored[tuple(tile.place.get(a, span[0]) - span[0] for a, span in spans.items())] = True
    shape = (*stored.shape, bottom - top, right - left, *samples)
    level = by_planes(shape, dtype, (_CHUNK, _CHUNK, *samples), read_plane)
    axes = "".join(_OUTER_AXES[axis] for axis in spans) + "YX" + "S" * len(samples)
    return Scene("", axes, dtype, (level,)).holding(stored)


def _stamps(path: Path, attachments: int, root: ElementTree.Element) -> Array:
    """Return the frames' times from their attachment, which the library does not read."""
    with suppress(*UNPARSABLE, struct.error), path.open("rb") as file:
        file.seek(attachments + _SEGMENT_HEADER)
        (count,) = struct.unpack("<i", file.read(4)) if attachments > 0 else (0,)
        file.seek(attachments + _CONTENT)
        for place, kind in [_ATTACHMENT.unpack(file.read(_ATTACHMENT.size)) for _ in range(count)]:
            if kind.startswith(b"CZTIMS"):
                file.seek(place + _CONTENT)
                _, frames = struct.unpack("<ii", file.read(8))
                return np.frombuffer(file.read(8 * min(frames, 2**24)), "<f8")
    offsets = root.findtext(f"{_IMAGE}/Dimensions/T/Positions/List/Offsets", "")
    return np.array([in_seconds(each, "s") for each in offsets.split()])
