"""When a scene's frames were taken."""

import re
from contextlib import suppress

import numpy as np

from napari_moran.io.images.scene import Scene
from napari_moran.io.reading import UNPARSABLE

_SECONDS = {
    1e-9: r"ns|nsecs?|nanoseconds?",
    1e-6: r"[uµμ](s|secs?)|microseconds?",
    1e-3: r"ms|msecs?|millisec(ond)?s?",
    1.0: r"s|secs?|seconds?",
    60.0: r"m|mins?|minutes?",
    3600.0: r"h|hrs?|hours?",
    86400.0: r"d|days?",
}


def in_seconds(time: object, unit: object) -> float:
    """Return a time from a file's metadata in seconds, or NaN if it is not one."""
    name = str(unit).strip().lower()
    size = next((size for size, names in _SECONDS.items() if re.fullmatch(names, name)), np.nan)
    try:
        return float(str(time)) * size
    except ValueError:
        return np.nan


def frame_times(scene: Scene) -> tuple[tuple[float, ...], str]:
    """Return the seconds since the first frame and where they came from, or nothing.

    Time stamps go before a stated interval, which is only what was planned. With no T axis,
    the slices are taken for the frames.
    """
    axis = next((scene.axes.index(letter) for letter in "TZQ" if letter in scene.axes), None)
    if axis is None:
        return (), ""
    count, stated = scene.shape[axis], scene.acquisition
    if stated.stamps_s and scene.planes is not None:
        firsts = np.moveaxis(scene.planes, axis, 0).reshape(scene.planes.shape[axis], -1)[:, 0]
        with suppress(*UNPARSABLE):
            stamps = np.array([stated.stamps_s(plane) for plane in firsts.tolist()], float)
            if len(stamps) == count and (np.diff(stamps) > 0).all():
                return tuple((stamps - stamps[0]).round(9).tolist()), f"{stated.source} time stamps"
    if not 0 < stated.interval_s < np.inf:
        return (), ""
    frames = np.array(scene.frames if scene.frames and "T" in scene.axes else range(count))
    times = (frames - frames[0]) * stated.interval_s
    return tuple(times.round(9).tolist()), f"{stated.source} frame interval"
