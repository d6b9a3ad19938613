"""ImageJ's calibration of space, time and values, read as ImageJ reads it."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tifffile

from napari_moran.backend.image import Array, FijiScale
from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import Acquisition, Level, Scene
from napari_moran.io.images.times import in_seconds

# ImageJ converts finer steps to µm as it opens a file: another program's, or its own.
_FINEST_KEPT_IN_CM, _FINEST_OWN_IN_CM = 0.001, 0.0001
_ABSURDLY_FLAT = 100
_OPTICAL_DENSITY = 21
# The curves of Analyze > Calibrate, by the number that the file gives as `cf`.
_CURVES: dict[int, Callable[..., Array]] = {
    0: lambda x, a, b, *_: a + b * x,
    1: lambda x, *c: np.polyval(c[2::-1], x),
    2: lambda x, *c: np.polyval(c[3::-1], x),
    3: lambda x, *c: np.polyval(c[4::-1], x),
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: np.where(x > 0, a * x**b, 0),
    6: lambda x, a, b, *_: a * np.where(x > 0, np.log(b * x), -1000),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    8: lambda x, a, b, c, d, *_: np.where(x > a, b * (x - a) ** c * np.exp((a - x) / d), 0),
    9: lambda x, a, b, c, *_: a + b * np.log(x - c),
    10: lambda x, a, b, c, d, *_: np.where(
        (a <= x) & (x < d), c * ((x - a) / (d - x)) ** (1 / b), 0
    ),
    11: lambda x, a, b, c, *_: a * np.exp(-b * x) + c,
    12: lambda x, a, b, c, d, *_: a + (b - a) * np.exp(-((x - c) ** 2) / (2 * d**2)),
    13: lambda x, a, b, c, *_: a * (1 - np.exp(-b * x)) + c,
}


def tag_step(page: tifffile.TiffPage, axis: str) -> float | None:
    """Return a pixel's length by the resolution tag, in whatever unit."""
    pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 1))
    return length / pixels if pixels else None


def fiji_scale(tiff: tifffile.TiffFile) -> FijiScale:
    """Return the scale that Fiji measures a file by, in any unit and believable or not."""
    page, metadata = tiff.pages.first, tiff.imagej_metadata
    if metadata is None:
        steps = {axis: tag_step(page, axis) or 1.0 for axis in "YX"}
        unit = page.tags.valueof("ResolutionUnit")
        in_inches = unit == 2 and steps["X"] not in (1, 1 / 72)  # ImageJ passes over 72 dpi
        in_centimetres = unit == 3 and steps["X"] > _FINEST_KEPT_IN_CM
        return FijiScale(steps if in_inches or in_centimetres else {})
    steps, _ = _steps(tiff)
    y, x = (float(metadata.get(f"{axis}origin", 0)) for axis in "yx")
    y_up = metadata.get("inverty") is True
    return FijiScale(steps, (y or (page.imagelength - 1) * y_up, x), y_up)


def imagej_spacing(tiff: tifffile.TiffFile) -> dict[str, float | None]:
    """Return the steps in µm."""
    steps, unit = _steps(tiff)
    if not _text(tiff, "spacing") and steps["X"] > _ABSURDLY_FLAT:
        del steps["Z"]  # 1 Å beside pixels of 2,000 Å is a step that nobody set
    return {
        axis: in_micrometres(step, _text(tiff, f"{axis.lower()}unit") or unit)
        for axis, step in steps.items()
        if axis == "Z" or tag_step(tiff.pages.first, axis)
    }


def is_in_tag_units(tiff: tifffile.TiffFile) -> bool:
    """Tell a calibration that Fiji may have taken over from a print resolution."""
    return _text(tiff, "unit") in ("inch", "inches", "cm")


def imagej_acquisition(tiff: tifffile.TiffFile) -> Acquisition:
    """Return the frame interval; `fps` is only the speed of playback."""
    interval = in_seconds(_text(tiff, "finterval"), _text(tiff, "tunit") or "sec")
    return Acquisition("ImageJ's", interval_s=interval)


def with_calibrated_values(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    """Return the scene with the values that ImageJ shows and measures."""
    table = _value_table(scene, tiff)
    if table is None:
        return scene

    def calibrated(level: Level) -> Level:
        return replace(level, read=lambda window: table[level.read(window)])

    note = f"Values are in ImageJ's calibration ({_text(tiff, 'vunit'):.40})."
    return replace(
        scene,
        dtype=table.dtype,
        levels=tuple(map(calibrated, scene.levels)),
        notes=scene.notes + (note,) * (table.dtype.kind == "f"),
    )


def _value_table(scene: Scene, tiff: tifffile.TiffFile) -> Array | None:
    metadata, page = tiff.imagej_metadata or {}, tiff.pages.first
    bits = 8 * scene.dtype.itemsize
    if "vunit" not in metadata or scene.dtype.kind != "u" or bits > 16 or page.samplesperpixel > 1:
        return None
    stored, curve = np.arange(2.0**bits), metadata.get("cf")
    terms = [float(metadata[f"c{n}"]) for n in range(5) if f"c{n}" in metadata]
    if (curve, terms, bits) == (0, [-32768, 1], 16):  # how ImageJ holds signed integers
        return (stored - 32768).astype(np.int16)
    if curve == _OPTICAL_DENSITY and bits == 8:
        inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        light = np.maximum(stored[::-1] if inverted else stored, 0.5)
        return np.log10(255 / light).astype(np.float32)
    if curve not in _CURVES or len(terms) < 2:
        return None
    with np.errstate(all="ignore"):
        table = _CURVES[curve](stored, *terms).astype(np.float32)
    return np.maximum(table, 0) if metadata.get("zeroclip") and bits == 8 else table


def _steps(tiff: tifffile.TiffFile) -> tuple[dict[str, float], str]:
    """Return the steps and their unit, which is the description's and not the tag's."""
    page, unit = tiff.pages.first, _text(tiff, "unit")
    steps = {axis: tag_step(page, axis) or 1.0 for axis in "YX"}
    depth = abs(float(_text(tiff, "spacing") or 1)) or 1.0  # a step of 1 is not written
    fine = unit == "cm" and steps["X"] <= _FINEST_OWN_IN_CM
    if fine or (unit == "um" and page.tags.valueof("ResolutionUnit") == 3):
        steps, unit = {axis: step * 1e4 for axis, step in steps.items()}, "um"
    return steps | {"Z": depth * 1e4 if fine and depth != 1 else depth}, unit


def _text(tiff: tifffile.TiffFile, key: str) -> str:
    """Return an entry of the description, in which Java escapes all but ASCII."""
    text = str((tiff.imagej_metadata or {}).get(key, ""))
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
