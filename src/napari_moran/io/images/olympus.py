"""Olympus OIB and OIF files, which hold one TIFF a plane."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
import oiffile

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import KeptOpen, Scene, Window, by_planes, refuse_many_planes

# Planes are named as s_C001Z002T003.tif; reference pictures and thumbnails are not.
_PLANE = re.compile(r".*?_((?:[A-Z]\d{3,})+)\.tif")


def scenes(path: Path) -> Iterator[Scene]:
    """Yield the acquisition."""
    folder, is_oif = path.with_name(f"{path.name}.files"), path.suffix.lower() == ".oif"
    if is_oif and not folder.is_dir():
        raise InputError(
            f"{path.name} has its pixels in {folder.name}; put that folder beside it, "
            "or export it as OIB."
        )
    opened = KeptOpen(path, oiffile.OifFile(path))
    # oiffile lists the folder by an unescaped pattern, which brackets in the path defeat.
    listed = map(str, folder.iterdir()) if is_oif else opened.file.glob()
    series: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for name in listed:
        if match := _PLANE.fullmatch(PurePath(name).name):
            place = tuple(map(int, re.findall(r"\d+", match[1])))
            series[re.sub(r"\d", "", match[1])][place] = name
    if not series:
        return
    axes, planes = max(series.items(), key=lambda item: len(item[1]))
    along_axes = zip(axes, zip(*planes, strict=True), strict=True)
    # Channels are numbered by their detectors, of which some may be off.
    numbers = [sorted({*n}) if a == "C" else range(min(n), max(n) + 1) for a, n in along_axes]
    refuse_many_planes(path, math.prod(map(len, numbers)))
    stored = np.zeros([len(along) for along in numbers], bool)
    for place in planes:
        stored[tuple(along.index(n) for along, n in zip(numbers, place, strict=True))] = True
    first = opened.file.asarray(next(iter(planes.values())))

    def read_plane(index: tuple[int, ...], window: Window) -> Array:
        place = tuple(along[at] for along, at in zip(numbers, index, strict=True))
        with opened.lock:
            return np.asarray(opened.file.asarray(planes[place])[window])

    header = opened.file.mainfile
    picture = header["Reference Image Parameter"]
    spacing = {
        axis: in_micrometres(picture.get(f"{side}ConvertValue"), picture.get(f"{side}Unit"))
        for axis, side in (("X", "Width"), ("Y", "Height"))
    }
    for section in header.values():
        if section.get("AxisCode") == "Z" and "Interval" in section:
            spacing["Z"] = in_micrometres(section["Interval"], section.get("PixUnit"))
    channels = numbers[axes.index("C")] if "C" in axes else []
    dyes = [header.get(f"Channel {n} Parameters", {}).get("DyeName", "") for n in channels]
    names = tuple("" if dye in ("None", "(null)") else str(dye) for dye in dyes)
    level = by_planes(stored.shape + first.shape, first.dtype, first.shape, read_plane)
    axes = axes.replace("L", "E") + "YXS"[: first.ndim]
    bits = int(picture.get("ValidBitCounts", 0))
    scene = Scene(
        "", axes, first.dtype, (level,), spacing, "Olympus metadata", names, bit_depth=bits
    )
    yield scene.holding(stored)
