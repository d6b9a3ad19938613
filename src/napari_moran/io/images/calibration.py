"""Units of length, and telling a pixel size from what only looks like one."""

import math
import re

from napari_moran.io.images.scene import Scene

_MICROMETRES = {
    1e-6: r"pm|picomet(er|re)s?",
    1e-4: r"å|[aå]ngstr[oö]ms?",
    1e-3: r"nm|nano(met(er|re)s?)?",
    # The µ is lost when a table is saved in a Windows code page.
    1.0: r"(u|µ|μ|\ufffd)m|microns?|micro(met(er|re)s?)?",
    1e3: r"mm|millimet(er|re)s?",
    1e4: r"cm|centimet(er|re)s?",
    25400.0: r"in|inch|inches",
    1e6: r"m|met(er|re)s?",
}
_MICROMETRES_PER_INCH = 25400
# Screens' resolutions are often rounded to whole pixels a centimetre, hence the wide margin.
_SCREEN_DPI, _SCREEN_MARGIN = (72, 96), 0.025
_PRINT_DPI, _PRINT_MARGIN = (100, 120, 144, 150, 192, 200, 220, 240, 300, 400, 600), 0.0015
_FINEST_PRINT_DPI = 2400
RESOLUTION_TAG = "the file's resolution tag"


def micrometres(unit: object) -> float | None:
    """Return the length of a unit in µm, or None if it is not a unit of length."""
    name = str(unit).strip().lower()
    return next((size for size, names in _MICROMETRES.items() if re.fullmatch(names, name)), None)


def in_micrometres(length: object, unit: object) -> float | None:
    """Return a length from a file's metadata in µm, or None if it is not one."""
    try:
        return abs(float(str(length))) * (micrometres(unit) or 0) or None
    except ValueError:
        return None


def believable_spacing(scene: Scene) -> tuple[dict[str, float], str]:
    """Return the pixel size and where it came from, or none and why."""
    claimed = {
        axis: float(f"{step:.12g}")
        for axis, step in scene.spacing_um.items()
        if axis in scene.axes and step and 0 < step < math.inf
    }
    sizes = [claimed[axis] for axis in "XY" if axis in claimed]
    if not sizes:
        return {}, ""
    for size in sizes:
        if doubt := _doubt(size, scene.may_be_dpi):
            return {}, f"the file's {size:.4g} µm is {doubt}, and was ignored"
    if "Z" in claimed and _is_placeholder(claimed["Z"]):
        del claimed["Z"]
    return claimed, scene.spacing_source


def _doubt(size: float, from_tag: bool) -> str:
    # Bio-Formats fills the tag with 1 µm when it knows no better.
    if _is_placeholder(size) or (from_tag and size == 1):
        return "a placeholder"
    dpi = _MICROMETRES_PER_INCH / size
    for usual in _SCREEN_DPI:
        if math.isclose(dpi, usual, rel_tol=_SCREEN_MARGIN):
            return f"a screen resolution ({usual} dpi)"
    # Converted to µm, a print resolution is still a round number; 127 dpi are a round 200 µm.
    is_round = from_tag or (round(dpi) % 10 == 0 and round(dpi) % 127 != 0)
    whole = is_round and dpi <= _FINEST_PRINT_DPI and abs(dpi - round(dpi)) < 0.02
    if whole or any(math.isclose(dpi, usual, rel_tol=_PRINT_MARGIN) for usual in _PRINT_DPI):
        return f"a print resolution ({dpi:.0f} dpi)"
    return ""


def _is_placeholder(size: float) -> bool:
    return not 1e-6 < size < 1000 or math.isclose(size, 1e-3, rel_tol=1e-6)
