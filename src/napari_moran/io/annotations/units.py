"""Bringing marks from their file's unit and origin to pixels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image
from napari_moran.io.annotations.marks import IMAGE_UNIT, PIXELS, Marks
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.io.images.calibration import micrometres

_ORIGINS = {"centre": 0.0, "corner": 0.5, "one": 1.0}
_SHOWN = {1.0: "µm", 1e-3: "nm"}


def in_pixels(
    path: Path, marks: Marks, image: Image | None, settings: AnnotationSettings
) -> tuple[Marks, list[str]]:
    """Return marks with a pixel's centre on the integer and planes from 0, and how so."""
    unit = marks.unit if settings.unit == "auto" else settings.unit
    steps = _steps(path, unit, image, settings)
    if "X" not in steps:
        raise InputError(
            f"{path.name} is in {_shown(unit)}, and the pixel size is unknown; "
            "give a calibrated image, or set the pixel size (pixel_size_um)."
        )
    scale = np.array([steps["Y"], steps["X"]])
    origin = marks.origin
    if settings.origin != "auto":
        origin = np.full(len(origin), _ORIGINS[settings.origin])
    order = slice(None, None, -1 if settings.swap_xy else 1)
    corner = np.zeros(2)
    if marks.from_fiji_origin and unit != PIXELS and image:
        corner = np.array(image.fiji_scale.origin)
        scale[0] *= -1 if image.fiji_scale.y_up else 1
    rings = marks.rings and [
        [ring[:, order] / scale - shift for ring in outline]
        for outline, shift in zip(marks.rings, origin, strict=True)
    ]

    first = marks.first_plane if settings.first_plane is None else settings.first_plane
    planes = {axis: places - first for axis, places in marks.planes.items()}
    z_unit = unit if marks.z_unit == marks.unit != PIXELS else marks.z_unit
    warnings = marks.warnings
    if unit == IMAGE_UNIT and image is None and not settings.pixel_size_um:
        warnings += (
            f"{path.name} is in its image's unit, taken as pixels; give the image if that is µm.",
        )
    if z_unit != PIXELS and "Z" in planes:
        del planes["Z"]
        depths, step = marks.planes["Z"], _steps(path, z_unit, image, settings).get("Z")
        is_volume = image is not None and image.sizes.get("Z", 1) > 1
        has_depth = np.nan_to_num(depths).any()
        if step and (is_volume or image is None):
            planes["Z"] = depths / step
        elif has_depth and is_volume:
            raise InputError(
                f"{path.name} gives z in {_shown(z_unit)}, and the slice spacing is unknown; "
                "give a calibrated image, or set it (z_step_um)."
            )
        elif has_depth:
            warnings += (f"The z of {path.name} is not used: there are no slices to put it on.",)

    centre = " or ".join(f"{each:g}" for each in (0, 0.5, 1) if (origin == each).any())
    how = [
        f"x and y {'swapped, ' * settings.swap_xy}{_unit_words(unit, steps['X'], image)}",
        f"first pixel's centre at {centre}" if centre else "",
        f"planes counted from {first}"
        if any(np.nan_to_num(p).any() for p in planes.values())
        else "",
    ]
    yx = marks.yx[:, order] / scale + corner - origin[:, None]
    return replace(marks, yx=yx, rings=rings, planes=planes, warnings=warnings), how


def _steps(
    path: Path, unit: str, image: Image | None, settings: AnnotationSettings
) -> dict[str, float]:
    """Return the size of a pixel in `unit`, along the axes where it is known."""
    ones = dict.fromkeys("ZYX", 1.0)
    if unit == PIXELS:
        return ones
    spacing = dict(image.spacing_um) if image else {}
    if unit == IMAGE_UNIT and image and image.fiji_scale.steps:
        spacing = dict(image.fiji_scale.steps)
    if settings.pixel_size_um:
        spacing |= dict.fromkeys("YX", settings.pixel_size_um)
    if settings.z_step_um:
        spacing["Z"] = settings.z_step_um
    if unit == IMAGE_UNIT:  # Fiji takes an unknown step as 1
        return ones | spacing
    size = micrometres(unit)
    if size is None:
        raise InputError(
            f"{path.name} gives its coordinates in {unit!r:.20}, which is not a known unit; "
            "set the unit (px, um or nm)."
        )
    return {axis: step / size for axis, step in spacing.items()}


def _shown(unit: str) -> str:
    return _SHOWN.get(micrometres(unit) or 0, unit)


def _unit_words(unit: str, step: float, image: Image | None) -> str:
    if unit == IMAGE_UNIT and step == 1:
        return "in the image's unit, taken as pixels" + (" for lack of an image" * (image is None))
    if unit == IMAGE_UNIT:
        return f"in the image's unit ({step:.4g} a pixel)"
    return "in pixels" if unit == PIXELS else f"in {_shown(unit)} ({step:.4g} a pixel)"
