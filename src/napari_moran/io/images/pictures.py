"""PNG and JPEG files."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.images.calibration import RESOLUTION_TAG, in_micrometres
from napari_moran.io.images.scene import Level, Scene, refuse_absurd

# These formats can only be decoded whole.
MAX_PIXELS = 500_000_000
# The mean step between neighbouring colours of a look-up table stays below this.
_RAMP_STEP = 8


def scenes(path: Path) -> Iterator[Scene]:
    """Yield the picture, with the values that it stores."""
    with path.open("rb") as file:
        start = file.read(25)
    is_png = start.startswith(b"\x89PNG")
    # Pillow's own `open` would refuse, by a limit of its own, sizes that slide scanners export.
    opened = PngImageFile if is_png else JpegImageFile
    dtype = np.dtype(np.uint16 if is_png and start[24] == 16 else np.uint8)
    with opened(path) as picture:
        width, height = picture.size
        mode, dpi = _mode(picture), picture.info.get("dpi", (0, 0))
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path.name} claims {height:,} × {width:,} pixels, and the limit for PNG and JPEG "
            f"is {MAX_PIXELS:,}; export it as TIFF or OME-Zarr."
        )
    shape = (height, width, 3) if mode == "RGB" else (height, width)
    refuse_absurd(path, shape, dtype, path.stat().st_size)

    @cache
    def pixels() -> Array:
        if dtype == np.uint16:  # Pillow would drop the low byte of colours
            samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return samples[..., :3] if samples.shape[2] > 2 else samples[..., 0]
        with opened(path) as picture:
            picture.info.pop("transparency", None)
            return np.array(picture if picture.mode == mode else picture.convert(mode))

    if dtype == np.uint16 and pixels().ndim == 2:  # Pillow takes grey with opacity for colour
        shape = shape[:2]
    steps = [in_micrometres(1 / float(each), "inch") if each else None for each in dpi]
    level = Level(shape, lambda window: pixels()[window], shape)
    spacing = dict(zip("XY", steps, strict=True))
    yield Scene("", "YXS"[: len(shape)], dtype, (level,), spacing, RESOLUTION_TAG, may_be_dpi=True)


def _mode(picture: ImageFile) -> str:
    """Return the mode to read: grey, RGB, or a palette's indices if it is a look-up table."""
    if picture.mode == "P" and picture.palette:
        colours = np.array(list(picture.palette.palette), int).reshape(-1, 3)
        if len(colours) == 256 and np.abs(np.diff(colours, axis=0)).mean() < _RAMP_STEP:
            steps = np.diff(colours, axis=0).any(axis=1)
            if steps.mean() > 0.5:  # not a few colours padded with black
                return "P"
    return "L" if picture.mode[0] in "1LI" else "RGB"
