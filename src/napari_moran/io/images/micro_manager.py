"""Micro-Manager's stack files, put together from the index of planes that each one holds.

tifffile finds a set's files by an unescaped pattern, and fills what is missing with zeros.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from napari_moran.backend.image import Array
from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import (
    Acquisition,
    KeptOpen,
    Scene,
    Window,
    by_planes,
    refuse_absurd,
    refuse_many_planes,
)
from napari_moran.io.images.tiff_pixels import page_window
from napari_moran.io.images.times import in_seconds
from napari_moran.io.reading import UNPARSABLE, JsonObject, damaged

_MARK = "_MMStack"
# These tell one acquisition from another that was saved under the same name.
_IDENTITY = ("Prefix", "UUID", "StartTime", "Width", "Height")
_FILES_KEPT_OPEN = 4
# This number follows the TIFF header, in either byte order.
_INDEX_MARKS = ((54773648).to_bytes(4, "little"), (54773648).to_bytes(4, "big"))


class StackFile(NamedTuple):
    """A file of a set; `planes` has a row of position, frame, slice, channel and offset a plane."""

    path: Path
    summary: JsonObject
    planes: Array


def stack_files(path: Path) -> list[StackFile]:
    """Return the files of the set that a file belongs to; none if it is no such stack."""
    own = _stack_file(path)
    if own is None or _MARK not in path.name:
        return [own] if own else []
    prefix = path.name.rpartition(_MARK)[0] + _MARK
    named = [each for each in path.parent.iterdir() if each.name.startswith(prefix)]
    members, taken = [], set[tuple[int, ...]]()
    # A copy has a longer name than its original, and the same planes: it stands alone.
    for each in sorted(named, key=lambda each: (len(each.name), each.name)):
        file = own if each == path else _stack_file(each)
        if file and all(file.summary.get(key) == own.summary.get(key) for key in _IDENTITY):
            places = set(map(tuple, file.planes[:, :4].tolist()))
            if taken.isdisjoint(places):
                members.append(file)
                taken |= places
    return members if any(file is own for file in members) else [own]


def _stack_file(path: Path) -> StackFile | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        if file.read(12)[8:] not in _INDEX_MARKS:
            return None
        header = tifffile.read_micromanager_metadata(file, {"Summary", "IndexMap"})
        if header.get("MajorVersion") == 0 and "Frames" in header.get("Summary", {}):
            index = header.get("IndexMap", np.empty((0, 5)))[:, [3, 2, 1, 0, 4]].astype(np.int64)
            index = index[index[:, 4] > 0]  # room that was kept for planes never taken
            return StackFile(path, header["Summary"], index) if len(index) else None
    return None


def stack_scene(path: Path, files: list[StackFile]) -> Scene:
    """Return a set's planes, with its stage positions along one axis."""

    @lru_cache(_FILES_KEPT_OPEN)
    def opened(number: int) -> KeptOpen[tifffile.TiffFile]:
        return KeptOpen(files[number].path, tifffile.TiffFile(files[number].path))

    def page_of(plane: int) -> tuple[tifffile.TiffPage, KeptOpen[tifffile.TiffFile]]:
        held, offset = opened(int(owners[plane])), int(index[plane, 4])
        if offset >= held.file.filehandle.size:
            raise damaged(held.path, "it ends before planes that it lists")
        with held.lock:
            held.file.filehandle.seek(offset)
            return tifffile.TiffPage(held.file, 0), held

    def read_plane(place: tuple[int, ...], window: Window) -> Array:
        return page_window(*page_of(planes[place]), window)

    def details(plane: int) -> JsonObject:
        page, held = page_of(plane)
        with held.lock:
            return dict(page.tags.valueof("MicroManagerMetadata") or {})

    index = np.concatenate([file.planes for file in files])
    owners = np.repeat(np.arange(len(files)), [len(file.planes) for file in files])
    shape = tuple((index[:, :4].max(axis=0) + 1).tolist())
    refuse_many_planes(path, math.prod(shape))
    planes = np.full(shape, -1)
    planes[tuple(index[:, :4].T)] = np.arange(len(index))
    first, held = page_of(0)
    dtype = np.dtype(first.dtype)
    refuse_absurd(path, first.shape, dtype, held.file.filehandle.size)
    level = by_planes(shape + first.shape, dtype, first.shape, read_plane)
    scene = Scene("", "RTZC" + first.axes, dtype, (level,)).with_planes(planes)
    summary = files[0].summary
    with suppress(*UNPARSABLE):
        channels, firsts = np.unique(index[:, 3], return_index=True)
        by_channel = dict(zip(channels.tolist(), map(details, firsts), strict=True))
        acquisition = Acquisition(
            "Micro-Manager's",
            stamps_s=lambda plane: in_seconds(details(plane)["ElapsedTime-ms"], "ms"),
            interval_s=in_seconds(summary.get("Interval_ms"), "ms") if shape[1] > 1 else 0,
        )
        scene = described(replace(scene, acquisition=acquisition), summary, by_channel)
    with suppress(*UNPARSABLE):
        scene = _against_plan(scene, path, summary, index)
    return scene


def described(scene: Scene, summary: JsonObject, planes: dict[int, JsonObject]) -> Scene:
    """Add what a summary says, and the details of a plane of each channel."""
    plane, count = planes[min(planes)], max(planes) + 1
    size = in_micrometres(plane.get("PixelSizeUm") or summary.get("PixelSize_um"), "um")
    exposures = (planes.get(channel, {}).get("Exposure-ms") for channel in range(count))
    return replace(
        scene,
        spacing_um={"Z": in_micrometres(summary.get("z-step_um"), "um"), "Y": size, "X": size},
        spacing_source="Micro-Manager metadata",
        channel_names=tuple(str(name).strip() for name in summary.get("ChNames") or [])[:count],
        exposures_s=tuple(in_seconds(each, "ms") for each in exposures),
        bit_depth=int(plane.get("BitDepth") or summary.get("BitDepth") or 0),
    )


def _against_plan(scene: Scene, path: Path, summary: JsonObject, index: Array) -> Scene:
    """Name the positions, and say which of the planned ones and frames are not there."""
    listed = summary.get("StagePositions") or summary.get("InitialPositionList") or []
    names = [str(position["Label"]) for position in listed]
    planned, present = int(summary.get("Positions", 1)), set(index[:, 0].tolist())
    scene = replace(scene, position_names=tuple(names[: scene.shape[0]]))
    if planned > 1 == scene.shape[0]:
        scene = replace(scene, name=names[0] if names else "position 1")
    if len(present) < planned and _MARK in path.name:
        lacking = next(at for at in range(planned) if at not in present)
        name = names[lacking] if lacking < len(names) else f"position {lacking + 1}"
        warning = (
            f"The set has {len(present):,} of its {planned:,} positions; if {name:.40} was "
            "taken, put its file beside the others."
        )
        scene = replace(scene, warnings=(warning,))
    if scene.shape[1] < int(summary["Frames"]):
        note = f"The acquisition ends at frame {scene.shape[1]:,} of {int(summary['Frames']):,}."
        scene = replace(scene, notes=(note,))
    return scene
