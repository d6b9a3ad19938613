"""Nikon ND2 files."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import nd2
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
from napari_moran.io.images.times import in_seconds

_EXPOSURE = re.compile(r"Exposure: ([\d.,]+) (\w+)")


def scenes(path: Path) -> Iterator[Scene]:
    """Yield the experiment, with its stage positions along one axis."""
    opened = KeptOpen(path, nd2.ND2File(path))
    file = opened.file

    def read_frame(index: tuple[int, ...], window: Window) -> Array:
        number = int(np.ravel_multi_index(index, shape[: len(index)])) if index else 0
        with opened.lock:
            frame = file.read_frame(number).reshape(shape[len(index) :])
            # The frame is a view of the file, with colours as blue, green, red.
            return np.array((frame[..., ::-1] if file.is_rgb else frame)[window])

    def stamp(number: int) -> float:
        with opened.lock:
            details = file.frame_metadata(number)
        # Files of the oldest kind give a dictionary, with no stamp.
        return (
            math.nan
            if isinstance(details, dict)
            else details.channels[0].time.relativeTimeMs / 1000
        )

    shape, axes = tuple(file.shape), "".join(file.sizes)
    refuse_absurd(path, shape, file.dtype, path.stat().st_size)
    frame_shape = tuple(length for axis, length in file.sizes.items() if axis in "CYXS")
    level = by_planes(shape, file.dtype, frame_shape, read_frame)
    channels = [] if file.is_legacy else file.metadata.channels or []
    spacing = {}
    if channels:
        volume = channels[0].volume
        steps = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        spacing = {axis: step for axis, step, calibrated in steps if calibrated}
    names = tuple(each.channel.name for each in channels)
    loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
    places = tuple(point.name or "" for loop in loops for point in loop.parameters.points)
    periods = [loop.parameters.periodMs for loop in file.experiment if loop.type == "TimeLoop"]
    exposures = _EXPOSURE.findall(file.text_info.get("capturing", ""))
    scene = Scene(
        "",
        axes.replace("P", "R"),
        file.dtype,
        (level,),
        spacing,
        "ND2 metadata",
        names,
        places,
        acquisition=Acquisition("the ND2 file's", stamp, sum(periods[:1]) / 1000),
        exposures_s=tuple(in_seconds(time.replace(",", "."), unit) for time, unit in exposures),
        bit_depth=file.attributes.bitsPerComponentSignificant,
    )
    outer = shape[: -len(frame_shape)]
    refuse_many_planes(path, count := math.prod(outer))
    # nd2 gives zeros for a frame that is not in this list, and has no public way to ask.
    held = range(count) if file.is_legacy else file._rdr._frame_offsets  # type: ignore[attr-defined]
    yield scene.holding(np.isin(np.arange(count), list(held)).reshape(outer))
